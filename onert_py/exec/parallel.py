"""The executor that gives the host and each device a thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from onert_py.exec.dataflow import DataflowExecutor
from onert_py.exec.frame import Frame
from onert_py.exec.function import IFunction
from onert_py.exec.job import Job, Schedule, dependencies, in_sequence
from onert_py.exec.memory import HOST, Memory
from onert_py.ir.shapes import Tensors


class ParallelExecutor(DataflowExecutor):
    """Each lane runs its jobs in the dataflow order, so a tensor that stays in its lane's memory is planned as ever."""

    @classmethod
    def schedule(cls, jobs: Sequence[Job]) -> Schedule:
        ordered = super().schedule(jobs)
        if len({job.lane for job in jobs}) < 2:
            return ordered
        shared = (x for job in jobs for x, memory in job.memories.items() if memory is not job.lane)
        return Schedule(ordered.jobs, ParallelFunction.of, frozenset(shared))


@dataclass(frozen=True)
class _Segment:
    """Jobs of one lane, of which only the first waits for other lanes and only the last is waited for."""

    number: int
    function: IFunction
    after: Sequence[int]


class ParallelFunction(IFunction):
    def __init__(self, lanes: Sequence[Sequence[_Segment]]) -> None:
        self._lanes = lanes

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> IFunction:
        if len({job.lane for job in jobs}) < 2:  # the others' results were known beforehand
            return in_sequence(jobs)
        waits = {job: [x for x in needs if x.lane is not job.lane] for job, needs in dependencies(jobs).items()}
        awaited = {job for needs in waits.values() for job in needs}
        position = {job: at for at, job in enumerate(jobs)}
        lanes: dict[Memory, list[list[Job]]] = {}
        for job in sorted(jobs, key=lambda job: job.lane is not HOST):  # the first lane stays on the calling thread
            groups = lanes.setdefault(job.lane, [])
            if not groups or waits[job] or groups[-1][-1] in awaited:
                groups.append([])
            groups[-1].append(job)

        def segment(group: list[Job]) -> _Segment:
            return _Segment(position[group[-1]], in_sequence(group), [position[job] for job in waits[group[0]]])

        return cls([[segment(group) for group in groups] for groups in lanes.values()])

    def specialize(self, tensors: Tensors) -> IFunction:
        return self._with_each(lambda function: function.specialize(tensors))

    def _with_each(self, change: Callable[[IFunction], IFunction]) -> IFunction:
        return ParallelFunction([[replace(x, function=change(x.function)) for x in lane] for lane in self._lanes])

    def bind(self, frame: Frame) -> IFunction:
        return self._with_each(lambda function: function.bind(frame))

    def run(self, frame: Frame) -> None:
        finished = {segment.number: threading.Event() for lane in self._lanes for segment in lane}
        failed = threading.Event()

        def work(lane: Sequence[_Segment]) -> None:
            try:
                for segment in lane:
                    for number in segment.after:
                        finished[number].wait()
                    if failed.is_set():
                        return
                    segment.function.run(frame)
                    finished[segment.number].set()
            except BaseException:
                for event in (failed, *finished.values()):
                    event.set()
                raise

        # Threads that end with the run cannot be lost to a fork.
        with ThreadPoolExecutor(len(self._lanes) - 1, "device") as pool:
            others = [pool.submit(work, lane) for lane in self._lanes[1:]]
            work(self._lanes[0])
        for future in others:
            future.result()
