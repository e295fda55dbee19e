"""Planning calls of the Map kernel over tensors of any rank and strides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from onert_py.backends.cpu.kernels.elementwise import OUTER_LOOPS, Map
from onert_py.backends.cpu.kernels.formula import BoundFormula, Formula, Recorder
from onert_py.backends.cpu.machine import Machine, parts
from onert_py.backends.cpu.planning.views import View, merged, merged_axes
from onert_py.backends.cpu.runtime.plan import Call, Ref, Task
from onert_py.backends.cpu.target import Target
from onert_py.ir import Shape
from onert_py.support.integers import power_of_two_below

_SHORT_LOOP = 8


@cache
def copier(item_size: int) -> BoundFormula:
    recorder = Recorder()
    return recorder.finish(recorder.input(f"i{item_size}"), f"i{item_size}")


def map_lanes(formula: Formula, columns: int, target: Target) -> int:
    """A register of the narrowest type, or two of 32-bit values; fewer where the rows are short."""
    widest = max(target.vector_bytes // min(formula.result_size, *formula.input_sizes, 4), 2 * target.lanes)
    return min(widest, power_of_two_below(columns))


def map_calls(formula: BoundFormula, shape: Shape, views: Sequence[View], target: Target) -> list[Call]:
    """Apply the formula at every index of `shape`. The last view is the output."""
    if 0 in shape:
        return []
    kernel, counts, strides, unrolled = _loops(formula.code, tuple(shape), tuple(x.strides for x in views), target)
    calls = []
    for indices in product(*(range(extent) for extent, _ in unrolled)):
        arguments: list[Ref | int] = [formula.constants, *counts]
        for slot, view in enumerate(views):
            offsets = (index * steps[slot] for index, (_, steps) in zip(indices, unrolled))
            arguments.append(view.ref.at(sum(offsets)) if unrolled else view.ref)
            arguments += strides[slot]
        calls.append(Call(kernel, arguments))
    return calls


class _Loops(NamedTuple):
    kernel: Map
    counts: Shape
    strides: list[Shape]
    """Of each view, in the kernel's outer loops."""
    unrolled: list[tuple[int, Shape]]
    """The axes that the kernel has no loop for: the extent, and the stride of each view."""


@lru_cache(maxsize=256)  # networks repeat their blocks, and chains their bands
def _loops(formula: Formula, shape: Shape, strides_of_views: tuple[Shape, ...], target: Target) -> _Loops:
    axes = list(zip(*merged_axes(shape, strides_of_views)))
    columns, steps = 1, (*formula.input_sizes, formula.result_size)
    if axes and all(step in (0, size) for step, size in zip(axes[-1][1], steps)):
        columns, steps = axes.pop()
    if len(axes) > 1 and axes[-1][0] < _SHORT_LOOP and columns == 1:
        axes[-2:] = axes[-1], axes[-2]
    axes[:0] = [(1, (0,) * len(strides_of_views))] * (OUTER_LOOPS - len(axes))
    lanes = map_lanes(formula, columns, target)
    kernel = Map(formula, lanes, tuple(step == 0 for step in steps[:-1]), lanes == columns)
    counts, strides = zip(*axes[-OUTER_LOOPS:])
    return _Loops(kernel, (*counts, columns), list(zip(*strides)), axes[:-OUTER_LOOPS])


def map_cycles(formula: Formula, count: int, target: Target) -> float:
    return count * (len(formula.steps) + 2 * len(formula.input_sizes)) / (2 * target.lanes)


def axis_to_share(shape: Shape, count: int) -> int:
    """The outermost that is long enough for this many tasks, or else the longest."""
    return next((at for at, extent in enumerate(shape) if extent >= 4 * count), shape.index(max(shape)))


def map_tasks(formula: BoundFormula, shape: Shape, views: Sequence[View], machine: Machine) -> list[Task]:
    """`map_calls`, shared out among the threads."""
    shape, views = merged(shape, views)
    count = machine.task_count(map_cycles(formula.code, math.prod(shape), machine.target))
    if count == 1 or not shape:
        return [map_calls(formula, shape, views, machine.target)]
    axis, tasks = axis_to_share(shape, count), []
    for part in parts(range(shape[axis]), count, 64 if axis == len(shape) - 1 else 1):
        starts = [view.at(*[0] * axis, part.start) for view in views]
        tasks.append(map_calls(formula, (*shape[:axis], len(part), *shape[axis + 1 :]), starts, machine.target))
    return tasks
