"""Cutting an axis into parts, for threads or for the cache, whether its extent is a number or a Dim."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from onert_py.backends.cpu.runtime.plan import TASK, Choice, Fork, KernelSpec, Task, repeated, when
from onert_py.ir.dims import bounds, clamped, common_factor, is_fixed, maximum, minimum, reaches, same
from onert_py.support.integers import ceil_div


class Span(NamedTuple):
    """A range whose ends may be Dims."""

    start: int
    size: int

    @classmethod
    def of(cls, positions: range) -> Span:
        return cls(positions.start, len(positions))

    @property
    def stop(self) -> int:
        return self.start + self.size


def parts(whole: range, count: int, granule: int = 1) -> list[range]:
    """At most `count` nearly equal parts, none empty, cut at multiples of `granule` from the start."""
    granules = ceil_div(len(whole), granule)
    count = max(min(count, granules), 1)
    cuts = [ceil_div(granules * index, count) * granule for index in range(count + 1)]
    return [whole[start:stop] for start, stop in pairwise(cuts)]


def part_of(extent: int, count: int, index: int, granule: int = 1) -> Span:
    """As parts()[index], where there are no more parts than granules."""
    unit = math.gcd(common_factor(extent), granule)  # counted in these, the size stays a plain multiple
    extent, granule = extent // unit, granule // unit
    start, stop = (ceil_div(ceil_div(extent, granule) * at, count) * granule for at in (index, index + 1))
    return Span(start * unit, maximum((minimum(stop, extent) if granule > 1 else stop) - start, 1) * unit)


def forked(tasks: Sequence[Task]) -> Task:
    """A phase of these tasks."""
    tasks = [task for task in tasks if task]
    return [Fork(tasks, len(tasks))] if len(tasks) > 1 else [each for task in tasks for each in task]


def shared_out(extent: int, count: int, task: Callable[[Span], Task], granule: int = 1) -> Task:
    """A phase with a task for each of at most `count` parts of the axis."""
    count = clamped(ceil_div(extent, granule), 1, count)
    if same(count, 1):
        return when(extent, lambda: task(Span(0, extent)))
    if is_fixed(extent, count):
        return forked([task(Span.of(part)) for part in parts(range(extent), count, granule)])
    return when(extent, lambda: [Fork([task(part_of(extent, count, TASK, granule))], count)])


def in_pieces(whole: Span, size: int, body: Callable[[Span], Task]) -> Task:
    """The body for one piece of this size after another. The last is what is left."""
    if is_fixed(whole.size, size):
        count, rest = divmod(whole.size, size)
        pieces = repeated(count, lambda at: body(Span(whole.start + at * size, size)))
        return pieces + when(rest, lambda: body(Span(whole.stop - rest, rest)))

    def piece(at: int) -> Task:
        return body(Span(whole.start + at * size, clamped(whole.size - at * size, 1, size)))

    return repeated(ceil_div(whole.size, size), piece)


def fitting(extent: int, widths: Sequence[int]) -> tuple[list[int], int]:
    """Of rising widths: those that can be the largest to fit a non-empty axis, and the position of the one that is."""
    least, most = max(bounds(extent)[0], common_factor(extent)), bounds(extent)[1]
    surely = max(width for width in widths if width <= max(least, 1))
    possible = [width for width in dict.fromkeys(widths) if surely <= width <= max(most, surely)]
    return possible, sum(reaches(extent, width) for width in possible[1:])


def chosen(kernels: Sequence[KernelSpec], number: int) -> KernelSpec | Choice:
    return kernels[number] if is_fixed(number) else Choice(tuple(kernels), number)
