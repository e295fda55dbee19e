"""Measuring runs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.support.integers import ceil_div

_SETTLING_SECONDS = 0.02
"""For threads to start, or to stop spinning."""


def burst_ms(runs: Sequence[Callable[[], object]], seconds: float) -> float:
    """The median time of back-to-back runs, after one that wakes the threads and fills the caches."""
    (run,) = runs
    run()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1000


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
