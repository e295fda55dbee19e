"""Measuring runs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np

from onert_py.ir import Array
from onert_py.support.integers import ceil_div

Run = Callable[[], Sequence[Array]]
Feeder = Callable[[list[Array]], Run]
"""Gets a runtime ready for some inputs."""

_SETTLING_SECONDS = 0.02
"""For threads to start, or to stop spinning."""


def in_turn(feeder: Feeder, feeds: Sequence[list[Array]]) -> Run:
    """Each call runs the next feed. If there are several, getting ready for one is part of its run."""
    if len(feeds) == 1:
        return feeder(feeds[0])
    turns = cycle(feeds)
    return lambda: feeder(next(turns))()


def burst_ms(runs: Sequence[Callable[[], object]], seconds: float, feeds: int = 1) -> float:
    """The median time of back-to-back runs, after one that wakes the threads and fills the caches.

    A run that goes through several feeds is timed in whole rounds, so that every runtime meets the same sizes.
    """
    (run,) = runs
    one_round = run if feeds == 1 else partial(_repeat, run, feeds)
    one_round()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        one_round()
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1000 / feeds


def _repeat(run: Callable[[], object], times: int) -> None:
    for _ in range(times):
        run()


@dataclass(frozen=True)
class Paced:
    latencies_ms: list[float]
    """From when a frame was due until its results were there."""
    dropped: int
    cpu_ms: float
    """Of the whole process, so with what its threads spend between frames."""


def paced(runs: Sequence[Callable[[], object]], seconds: float, fps: float) -> Paced:
    """Each run gets a thread and the same frames. As with a camera, a frame is lost once the next is there."""
    from concurrent.futures import ThreadPoolExecutor

    def wait_for(frame: int) -> None:
        time.sleep(max(start + frame / fps - time.perf_counter(), 0))

    def serve(run: Callable[[], object]) -> list[float]:
        latencies, frame = [], 0
        while frame < frames:
            wait_for(frame)
            run()
            now = time.perf_counter() - start
            latencies.append((now - frame / fps) * 1000)
            frame = max(frame + 1, math.floor(now * fps))
        wait_for(frames)
        return latencies

    for run in runs:
        run()
    time.sleep(_SETTLING_SECONDS)
    frames, start, cpu = max(round(seconds * fps), 1), time.perf_counter() + _SETTLING_SECONDS, time.process_time()
    with ThreadPoolExecutor(len(runs)) as pool:
        latencies = [ms for each in pool.map(serve, runs) for ms in each]
    return Paced(latencies, frames * len(runs) - len(latencies), (time.process_time() - cpu) * 1000)


def statistics(times: Sequence[float]) -> dict[str, float]:
    ordered = np.sort(times)
    values = {"mean": ordered.mean(), "max": ordered[-1], "min": ordered[0], "geomean": np.exp(np.log(ordered).mean())}
    ranks = {f"p{percent}": ordered[ceil_div(percent * len(ordered), 100) - 1] for percent in (50, 90, 99)}
    return {name: float(value) for name, value in (values | ranks).items()}
