"""Tensors that are only other ways to look at stored ones: transposed, sliced, repeated or reshaped."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Ref
from onert_py.ir import Shape
from onert_py.ir.dims import is_fixed, same
from onert_py.ir.size_class import typical


class Run(NamedTuple):
    """Places at even distances, in bytes."""

    extent: int
    stride: int


Axis = tuple[Run, ...]
"""Nested runs, the outermost first. A repeat or a reshaped transpose gives several, and an extent of 1 none."""


class Layout(NamedTuple):
    ref: Ref
    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, view: View, shape: Shape) -> Layout:
        return cls(view.ref, tuple(_joined([Run(*axis)]) for axis in zip(shape, view.strides)))

    @property
    def shape(self) -> Shape:
        return tuple(math.prod(run.extent for run in axis) for axis in self.axes)

    def view(self) -> View | None:
        """If each axis has a single stride."""
        is_plain = all(len(axis) < 2 for axis in self.axes)
        return View(self.ref, tuple(axis[0].stride if axis else 0 for axis in self.axes)) if is_plain else None

    def walk(self) -> tuple[Shape, View]:
        """Its values in row-major order, with an axis for each run."""
        runs = [run for axis in self.axes for run in axis]
        return tuple(run.extent for run in runs), View(self.ref, tuple(run.stride for run in runs))

    def transposed(self, permutation: Sequence[int]) -> Layout:
        return Layout(self.ref, tuple(self.axes[at] for at in permutation))

    def repeated(self, counts: Shape) -> Layout:
        """Each axis so many times over, as by Tile."""
        return Layout(self.ref, tuple(_joined([Run(count, 0), *axis]) for count, axis in zip(counts, self.axes)))

    def broadcast_to(self, shape: Shape) -> Layout:
        axes = ((),) * (len(shape) - len(self.axes)) + self.axes
        own = Layout(self.ref, axes).shape
        kept = (
            axis if same(n, wanted) or (axis and n == wanted) else None for axis, n, wanted in zip(axes, own, shape)
        )
        return Layout(self.ref, tuple(_joined([Run(n, 0)]) if axis is None else axis for axis, n in zip(kept, shape)))

    def reshaped(self, shape: Shape) -> Layout | None:
        """None if an axis would end in the middle of a run."""
        runs = list(_joined([run for axis in self.axes for run in axis]))
        outer = list(shape)
        axes: list[Axis] = []
        while len(runs) > 1:
            extent = outer.pop()
            if all(same(each, 1) for each in outer):
                return Layout(self.ref, (*[()] * len(outer), tuple(runs), *axes))
            if (axis := _take_inner(runs, extent)) is None:
                return None
            axes.insert(0, axis)
        rest = Layout.of(View.dense(self.ref, tuple(outer), runs[0].stride if runs else 0), tuple(outer))
        return Layout(self.ref, (*rest.axes, *axes))


def common_walk(walks: Sequence[Sequence[Run]]) -> tuple[Shape, list[Shape]] | None:
    """For nests of runs over equally many places: extents that serve all of them, and the strides of each nest."""
    stacks, extents, steps = [list(_joined(runs)) for runs in walks], [], []
    while all(stacks):
        tops = [stack[-1].extent for stack in stacks]
        tried = ((unit, [divide(top, unit) for top in tops]) for divide in (_quotient, _ratio) for unit in tops)
        if not (found := next(((unit, counts) for unit, counts in tried if None not in counts), None)):
            return None
        unit, counts = found
        extents.append(unit)
        steps.append([_split_inner(stack, count or 1, unit).stride for stack, count in zip(stacks, counts)])
    return tuple(reversed(extents)), [tuple(each[at] for each in reversed(steps)) for at in range(len(walks))]


def _joined(runs: Sequence[Run]) -> Axis:
    """In as few runs as can be."""
    result: list[Run] = []
    for run in (run for run in runs if not same(run.extent, 1)):
        if result and same(result[-1].stride, run.extent * run.stride):
            run = Run(result.pop().extent * run.extent, run.stride)
        result.append(run)
    return tuple(result)


def _take_inner(runs: list[Run], extent: int) -> Axis | None:
    """Removes from the nest its innermost places, so many."""
    taken: list[Run] = []
    while not same(extent, 1):
        if not runs:
            return None
        if (count := _quotient(runs[-1].extent, extent)) is not None:
            return _split_inner(runs, count, extent), *taken
        if (rest := _quotient(extent, runs[-1].extent)) is None:
            return None
        extent, taken = rest, [runs.pop(), *taken]
    return tuple(taken)


def _split_inner(runs: list[Run], count: int, extent: int) -> Run:
    """Sees the innermost run as `count` runs of this extent, and takes off the inner of those two axes."""
    last = runs.pop()
    runs += [] if same(count, 1) else [Run(count, last.stride * extent)]
    return Run(extent, last.stride)


def _quotient(a: int, b: int) -> int | None:
    """If it is whole as written. Only two Dims that show no such thing either way are compared by the oracle."""
    if same(a // b * b, a):
        return a // b
    is_open = not is_fixed(a) and not is_fixed(b) and not same(b // a * a, b)
    return 1 if is_open and a == b else None


def _ratio(a: int, b: int) -> int | None:
    """The whole number that it is in the example. The class of sizes is narrowed to those where it is that."""
    ratio = typical(a) // typical(b)
    return ratio if a == ratio * b else None
