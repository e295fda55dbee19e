"""What happens to attention's scores on their way to the softmax, and which keys a mask leaves in play."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.transcendental import tanh
from onert_py.backends.cpu.codegen.values import F32, I8, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import fold_lanes, lane_numbers
from onert_py.backends.cpu.runtime.plan import KernelSpec

LOWEST = float(np.finfo(np.float32).min)
HIDING_PENALTY = 1e9
"""A key whose mask is this far below the best of its row is not even read. No sane score could make up for that."""
RANGE_BYTES = 8
"""Two int32: the first key in play, and the one after the last."""


@dataclass(frozen=True)
class Scale:
    factor: float

    def apply(self, scores: Value) -> Value:
        return scores * self.factor


@dataclass(frozen=True)
class Tanh:
    def apply(self, scores: Value) -> Value:
        return tanh(scores)


@dataclass(frozen=True)
class Mask:
    """Floats that are added to the scores or, if there is a `fill`, bools that say where it takes their place."""

    fill: float | None = None
    fills_if: bool = False

    @property
    def scalar(self) -> Type:
        return F32 if self.fill is None else I8

    @property
    def can_hide(self) -> bool:
        return self.fill is None or self.fill <= -HIDING_PENALTY

    def apply(self, scores: Value, mask: Value) -> Value:
        if self.fill is None:
            return scores + mask
        return (mask.differs(0) if self.fills_if else mask.equals(0)).select(scores.like(self.fill), scores)


Step = Scale | Tanh | Mask


class EmptyRows(Enum):
    """What a query gets whose softmax is not a number, as when all its keys are masked by minus infinity."""

    NAN = auto()
    ZERO_IF_MASKED = auto()
    ZERO = auto()

    def quotient(self, mixed: Value, total: Value, inverse: Value) -> Value:
        if self is EmptyRows.NAN:
            return mixed * inverse
        is_sound = total > 0 if self is EmptyRows.ZERO else total.differs(0)
        return is_sound.select(mixed * inverse, 0)


@dataclass(frozen=True)
class Scoring:
    scale: float
    """It goes on the queries, which are fewer than the scores."""
    steps: tuple[Step, ...]
    empty_rows: EmptyRows

    @property
    def masks(self) -> list[Mask]:
        return [step for step in self.steps if isinstance(step, Mask)]

    @property
    def has_ranges(self) -> bool:
        """Whether one mask alone decides which keys count."""
        return len(self.masks) == 1 and self.steps[-1] is self.masks[0] and self.masks[0].can_hide

    def apply(self, products: Value, masks: Iterable[Value]) -> Value:
        left = iter(masks)
        return reduce(
            lambda scores, step: step.apply(scores, next(left)) if isinstance(step, Mask) else step.apply(scores),
            self.steps,
            products,
        )


def keys_in_play(f: Function, scoring: Scoring, rows: Value | int, keys: Value) -> tuple[Value, Value]:
    """The first and the count, for all the rows. With ranges, it reads two arguments: their address and stride."""
    if not scoring.has_ranges:
        return keys.like(0), keys
    ranges, stride = f.pointer_argument(), f.integer_argument()
    ends = [keys, keys.like(0)]
    for row in f.range(rows, carried=ends):
        first, stop = ((ranges + row * stride + at).load(I32).to(f.word) for at in (0, 4))
        ends[:] = ends[0].minimum(first), ends[1].maximum(stop)
    return ends[0], ends[1] - ends[0]


@dataclass(frozen=True)
class KeyRanges(KernelSpec):
    """Arguments: rows, keys; the mask and its row stride; the output: a range, never empty, for each row."""

    mask: Mask

    def emit(self, f: Function) -> None:
        rows, keys = f.integer_argument(), f.integer_argument()
        source = f.pointer_argument()
        stride = f.integer_argument()
        output = f.pointer_argument()
        for row in f.range(rows):
            for at, end in enumerate(self._range(f, source + row * stride, keys)):
                (output + row * RANGE_BYTES + 4 * at).store(end)

    def _range(self, f: Function, row: Value, keys: Value) -> list[Value]:
        floats, count = F32 * f.target.lanes, keys.to(I32)

        def penalties(start: Value) -> tuple[Value, Value]:
            mask = (row + start * self.mask.scalar.size).load(self.mask.scalar * floats.lanes)
            return self.mask.apply(f.literal(floats, 0), mask), lane_numbers(mask) + start.to(I32)

        best = [f.literal(floats, -math.inf)]
        for start in f.range(keys, floats.lanes, best):
            values, positions = penalties(start)
            best[0] = best[0].at_least((positions < count).select(values, -math.inf))
        least = fold_lanes(Value.at_least, best[0]).lane(0) - HIDING_PENALTY
        ends = [count.splat(floats.lanes), f.literal(I32 * floats.lanes, 0)]
        for start in f.range(keys, floats.lanes, ends):
            values, positions = penalties(start)
            counts = ((values < least) ^ 1) & (positions < count)  # a NaN counts
            ends[:] = counts.select(ends[0].minimum(positions), ends[0]), counts.select(positions + 1, ends[1])
        return [fold_lanes(Value.minimum, ends[0]), fold_lanes(Value.maximum, ends[1])]
