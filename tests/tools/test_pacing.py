import pytest

from onert_py.tools.bench import timing
from tests.support.samples import DIGITS


class Clock:
    """Time that passes only when it is slept or spent."""

    def __init__(self):
        self.now = self.cpu = 0.0

    def perf_counter(self):
        return self.now

    def process_time(self):
        return self.cpu

    def sleep(self, seconds):
        self.now += seconds

    def spend(self, seconds):
        self.now += seconds
        self.cpu += seconds


def test_a_slow_frame_delays_or_drops_those_after_it(monkeypatch):
    clock, costs = Clock(), iter([5, 0.01, 0.25, 0.01, 0.01])
    monkeypatch.setattr(timing, "time", clock)
    result = timing.paced([lambda: clock.spend(next(costs))], seconds=0.5, fps=10)
    assert result.latencies_ms == pytest.approx([10, 250, 60, 10])
    assert (result.dropped, result.cpu_ms) == (1, pytest.approx(280))


def test_bench_gives_every_session_of_every_runtime_the_same_frames(cli):
    report = cli.json("bench", DIGITS, "--fps", 100, "--sessions", 2, "--bursts", 2, "--seconds", 0.05, "--no_spin")
    frames = {each["name"]: each["frames"] + each["dropped"] for each in report["runtimes"]}
    assert frames["onert_py"] == frames["litert"] == 20


@pytest.mark.parametrize("flags", [("--sessions", 2), ("--fps", 0), ("--sessions", 99, "--fps", 30), ("--cpus", 1000)])
def test_a_bad_pace_is_refused(cli, flags):
    assert flags[0].removeprefix("--") in cli.error("bench", DIGITS, *flags)
