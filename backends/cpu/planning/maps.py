"""Planning calls of the Map kernel over tensors of any rank and strides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from onert_py.backends.cpu.kernels.elementwise import OUTER_LOOPS, Map
from onert_py.backends.cpu.kernels.formula import BoundFormula, Formula, Recorder
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.spans import Span, chosen, fitting, shared_out
from onert_py.backends.cpu.planning.views import View, merged, merged_axes
from onert_py.backends.cpu.runtime.plan import Call, Choice, KernelSpec, Ref, Task, nested, when
from onert_py.backends.cpu.target import Target
from onert_py.ir import Shape
from onert_py.ir.dims import bounds, is_fixed, minimum, same
from onert_py.ir.size_class import typical
from onert_py.support.integers import power_of_two_below

_SHORT_LOOP = 8
_SHORT_FORMULA = 4
_SURE_TO_SHARE = 16


@cache
def copier(item_size: int) -> BoundFormula:
    recorder = Recorder()
    return recorder.finish(recorder.input(f"i{item_size}"), f"i{item_size}")


def map_kernel(
    formula: Formula,
    columns: int,
    broadcast: tuple[bool, ...],
    target: Target,
    indexed: tuple[tuple[int, int], ...] = (),
) -> KernelSpec | Choice:
    """With a register of the narrowest type, or two of 32-bit values; with fewer lanes where the rows are short."""
    widest = max(target.vector_bytes // min(formula.result_size, *formula.input_sizes, 4), 2 * target.lanes)
    if target.is_arm and len(formula.steps) <= _SHORT_FORMULA:  # else counting the loop would take as long
        widest *= 2
    if is_fixed(columns):
        lanes = min(widest, power_of_two_below(columns))
        return Map(formula, lanes, broadcast, lanes == columns, indexed)
    widths, number = fitting(columns, (1, 4, widest))
    return chosen([Map(formula, lanes, broadcast, False, indexed) for lanes in widths], number)


def map_calls(formula: BoundFormula, shape: Shape, views: Sequence[View], target: Target) -> Task:
    """Apply the formula at every index of `shape`. The last view is the output."""

    def calls() -> Task:
        kernel, counts, strides, further = _loops(formula.code, tuple(shape), tuple(x.strides for x in views), target)

        def call(index: Shape) -> Task:
            streams: list[Ref | int] = []
            for number, view in enumerate(views):
                offset = sum(at * steps[number] for at, (_, steps) in zip(index, further))
                streams += view.ref.at(offset), *strides[number]
            return [Call(kernel, [formula.constants, *counts, *streams])]

        return nested(tuple(extent for extent, _ in further), call)

    return when(has_values(shape), calls)


def has_values(shape: Shape) -> int:
    """Above 0 unless the shape is empty."""
    return minimum(1, *shape)


class _Loops(NamedTuple):
    kernel: KernelSpec | Choice
    counts: Shape
    strides: list[Shape]
    """Of each view, in the kernel's outer loops."""
    further: list[tuple[int, Shape]]
    """The axes that the kernel has no loop for: the extent, and the stride of each view."""


@lru_cache(maxsize=256)  # networks repeat their blocks, and chains their bands
def _loops(formula: Formula, shape: Shape, strides_of_views: tuple[Shape, ...], target: Target) -> _Loops:
    axes = list(zip(*merged_axes(shape, strides_of_views)))
    columns, steps = 1, (*formula.input_sizes, formula.result_size)
    if axes and all(same(step, 0) or same(step, size) for step, size in zip(axes[-1][1], steps)):
        columns, steps = axes.pop()
    if len(axes) > 1 and bounds(axes[-1][0])[1] < _SHORT_LOOP and same(columns, 1):
        axes[-2:] = axes[-1], axes[-2]
    axes[:0] = [(1, (0,) * len(strides_of_views))] * (OUTER_LOOPS - len(axes))
    kernel = map_kernel(formula, columns, tuple(step == 0 for step in steps[:-1]), target)
    counts, strides = zip(*axes[-OUTER_LOOPS:])
    return _Loops(kernel, (*counts, columns), list(zip(*strides)), axes[:-OUTER_LOOPS])


def map_cycles(formula: Formula, target: Target) -> float:
    """For each value."""
    return (len(formula.steps) + 2 * len(formula.input_sizes)) / (2 * target.lanes)


def axis_to_share(shape: Shape, count: int) -> int:
    """The outermost that is long enough for this many tasks, or else the longest."""
    extents = list(map(typical, shape))
    least = 4 * count if is_fixed(count) else _SURE_TO_SHARE
    return next((at for at, extent in enumerate(extents) if extent >= least), extents.index(max(extents)))


def map_tasks(formula: BoundFormula, shape: Shape, views: Sequence[View], machine: Machine) -> Task:
    """`map_calls`, shared out among the threads."""
    shape, views = merged(shape, views)
    count = machine.task_count(math.prod(shape), map_cycles(formula.code, machine.target))
    if same(count, 1) or not shape:
        return map_calls(formula, shape, views, machine.target)
    axis = axis_to_share(shape, count)

    def task(part: Span) -> Task:
        return map_calls(formula, *narrowed(shape, views, axis, part), machine.target)

    return shared_out(shape[axis], count, task, 64 if axis == len(shape) - 1 else 1)


def narrowed(shape: Shape, views: Sequence[View], axis: int, part: Span) -> tuple[Shape, list[View]]:
    """The same walk over a part of one axis."""
    return (*shape[:axis], part.size, *shape[axis + 1 :]), [view.at(*[0] * axis, part.start) for view in views]
