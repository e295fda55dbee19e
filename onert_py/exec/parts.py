"""Sparing the copies of a concat, split or slice, by laying the smaller tensors inside the larger."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from onert_py.exec.copies import copies_of
from onert_py.exec.job import Job
from onert_py.exec.memory import HOST
from onert_py.ir import Operand
from onert_py.ir.dims import Undecided, is_fixed, same
from onert_py.ir.regions import Region, pitched_strides
from onert_py.ir.shapes import Tensors
from onert_py.ir.storage import Part

_JOINING, _CUTTING = {"Concat", "Pack"}, {"Slice", "Split", "StridedSlice", "Unpack"}


def find_parts(
    jobs: Sequence[Job], tensors: Tensors, ends: Collection[Operand], aliases: Mapping[Operand, Operand]
) -> dict[Operand, Part]:
    """The stage's inputs and outputs, `ends`, stay whole. A whole is settled before its parts are."""
    joins, cuts = ([job for job in jobs if job.node.op.name in names] for names in (_JOINING, _CUTTING))
    if not (joins or cuts):
        return {}
    finder = _Finder(jobs, tensors, ends, aliases)
    for job in reversed(joins):
        finder.consider(job, joins=True)
    for job in cuts:
        finder.consider(job, joins=False)
    return finder.parts


class _Finder:
    def __init__(
        self, jobs: Sequence[Job], tensors: Tensors, ends: Collection[Operand], aliases: Mapping[Operand, Operand]
    ) -> None:
        self.parts: dict[Operand, Part] = {}
        self._tensors, self._aliases = tensors, aliases
        self._written = {out for job in jobs for out in job.node.outputs}
        self._fixed = {self._first_alias(operand) for operand in ends}
        self._users: dict[Operand, list[Job]] = defaultdict(list)
        for job in jobs:
            for operand in job.memories:
                self._users[operand].append(job)

    def consider(self, job: Job, joins: bool) -> None:
        if not job.function.takes_pitch(job.node.output):
            return
        try:
            copies = list(copies_of(job.node, self._tensors))
        except Undecided:
            return
        for target, source in copies:
            operand, region = (source.operand, target) if joins else (target.operand, source)
            first = self._first_alias(operand)
            is_free = first in self._written and first not in self._fixed and first not in self.parts
            if is_free and self._tensors[region.operand].values is None and (part := self._part(operand, region)):
                self.parts[first] = self.parts[operand] = part

    def _first_alias(self, operand: Operand) -> Operand:
        """The earliest in the stage that shares its storage."""
        while operand in self._aliases and operand in self._written:
            operand = self._aliases[operand]
        return operand

    def _part(self, operand: Operand, region: Region) -> Part | None:
        """Parts share no cache line, and are aligned like any other tensor."""
        whole, size = self._tensors[region.operand], operand.element.dtype.itemsize
        if not is_fixed(region.start) or region.start * size % HOST.alignment or not region.shape:
            return None
        outer_pitch = self.parts[region.operand].pitch if region.operand in self.parts else None
        if _walks_like(region, None) and outer_pitch is None:
            return Part(region.operand, region.start * size, None)
        width, pitch = region.shape[-1], whole.shape[-1]
        if not is_fixed(width, pitch) or region.start >= pitch or not _walks_like(region, pitch):
            return None
        is_taken = all(job.function.takes_pitch(operand) for job in self._users[operand])
        is_aligned = width * size % HOST.alignment == pitch * size % HOST.alignment == 0
        return Part(region.operand, region.start * size, outer_pitch or pitch) if is_taken and is_aligned else None


def _walks_like(region: Region, pitch: int | None) -> bool:
    axes = zip(region.shape, region.strides, pitched_strides(region.shape, pitch))
    return all(same(extent, 1) or same(stride, wanted) for extent, stride, wanted in axes)
