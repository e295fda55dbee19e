"""Spellings of ops that read an image between its pixels."""

from __future__ import annotations

import itertools
import operator
from functools import reduce
from typing import NamedTuple

from onert_py.compiler.spelling.terms import Speller, Term, require, spells
from onert_py.ir import FLOAT32, INT32
from onert_py.ops.grid_sampling import FAR, GridSample
from onert_py.ops.resize import CUBIC_COEFFICIENT, Resample

_STEPS = {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}


class _Tap(NamedTuple):
    pixel: Term
    """Within the image, as int32."""
    weight: Term


@spells(GridSample)
def grid_sample(speller: Speller, op: GridSample, x: Term, grid: Term) -> Term:
    """A Gather of whole pixels for each corner, and a weighted sum."""
    require(x.element == grid.element == FLOAT32 and grid.rank == x.rank == grid.declared[-1] + 2)
    (images, channels, *extents), last = x.shape, x.rank - 1
    pixels = x.transpose((0, *range(2, x.rank), 1)).reshape(images, reduce(operator.mul, extents), channels)
    coordinates = [grid.take(speller.constant(at), last) for at in reversed(range(len(extents)))]
    axes = [_taps(op, each, speller.term(extent, FLOAT32)) for each, extent in zip(coordinates, extents)]

    def share(corner: tuple[_Tap, ...]) -> Term:
        index, weight = corner[0]
        for tap, extent in zip(corner[1:], extents[1:]):
            index, weight = index * extent + tap.pixel, weight * tap.weight
        return pixels.take(index, axis=1, batch_dims=1) * weight.with_axes(-1)

    samples: Term = reduce(operator.add, map(share, itertools.product(*axes)))
    return samples.transpose((0, last, *range(1, last)))


def _taps(op: GridSample, coordinates: Term, extent: Term) -> list[_Tap]:
    positions = (coordinates + 1) / 2 * (extent - 1) if op.align_corners else ((coordinates + 1) * extent - 1) / 2
    if op.mode != "cubic":
        positions = _padded(op, positions, extent)
    positions = positions.where(positions.compare("Equal", positions), -FAR).clamp((-FAR, FAR))
    whole, taps = positions.unary("Round" if op.mode == "nearest" else "Floor"), []
    for step in _STEPS[op.mode]:
        index = _padded(op, whole + step, extent) if op.mode == "cubic" else whole + step
        weight = _weight(op.mode, (whole + step - positions).unary("Abs"), is_near=step in (0, 1))
        inside = index.at_least(0).at_most(extent - 1)
        taps.append(_Tap(inside.cast(INT32), weight.where(inside.compare("Equal", index), 0)))
    return taps


def _weight(mode: str, distance: Term, is_near: bool) -> Term:
    if mode != "cubic":
        return 1 - (distance if mode == "linear" else distance * 0)
    if is_near:
        return (distance * (CUBIC_COEFFICIENT + 2) - (CUBIC_COEFFICIENT + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * CUBIC_COEFFICIENT


def _padded(op: GridSample, positions: Term, extent: Term) -> Term:
    if op.padding == "reflection":
        margin = 0 if op.align_corners else 0.5
        span = (extent - 1 + 2 * margin).at_least(1)
        positions = span - ((positions + margin).binary("FloorMod", span * 2) - span).unary("Abs") - margin
    return positions if op.padding == "zeros" else positions.at_least(0).at_most(extent - 1)


@spells(Resample)
def resample_integers(speller: Speller, op: Resample, x: Term, *arguments: Term | None) -> Term:
    require(x.element.dtype.kind in "iu" and x.element.dtype.itemsize <= 2)
    return speller.apply(op, x.cast(FLOAT32), *arguments).unary("Round").clamp(speller.element.limits)
