"""Lane-by-lane arithmetic, as data. A formula is the body of an elementwise kernel or the epilogue of a convolution.

A layer records one by computing with Exprs; a kernel replays it on Values. Numbers that differ from layer to layer
are read from a block of constants, so that such layers share their code.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onert_py.backends.cpu.codegen.values import I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import lane_numbers
from onert_py.backends.cpu.runtime.plan import Constant, Ref
from onert_py.exec import HOST


@dataclass
class EmitContext:
    """Where a formula is being replayed."""

    lanes: int
    constants: Value
    column: Value
    """The index, on the last axis, of the first lane."""
    inputs: Sequence[tuple[Value, bool]]
    """For each input its address, and whether the one value there serves all lanes."""
    accumulated: Value | None = None

    def sums(self) -> Value:
        assert self.accumulated is not None
        return self.accumulated

    def input(self, slot: int, scalar: Type) -> Value:
        address, is_broadcast = self.inputs[slot]
        return address.load(scalar).splat(self.lanes) if is_broadcast else address.load(scalar * self.lanes)

    def constant(self, offset: int, scalar: Type) -> Value:
        return (self.constants + offset).load(scalar).splat(self.lanes)

    def column_constant(self, offset: int, scalar: Type) -> Value:
        return (self.constants + self.column * scalar.size + offset).load(scalar * self.lanes)

    def positions(self) -> Value:
        """The index of each lane on the last axis, as int32."""
        first = self.column.to(I32).splat(self.lanes)
        return first + lane_numbers(first)

    def table(self, offset: int) -> Value:
        return self.constants + offset


class _Earlier(NamedTuple):
    """The result of an earlier step. Step 0 is the EmitContext."""

    step: int


class _Step(NamedTuple):
    function: Callable[..., Value]
    arguments: tuple[Hashable, ...]

    def __repr__(self) -> str:
        return f"{self.function.__module__}.{self.function.__qualname__}{self.arguments}"


@dataclass(frozen=True)
class Formula:
    """The steps, of which the last gives the result. Formulas with the same `text` generate the same code."""

    text: str
    steps: tuple[_Step, ...] = field(compare=False, repr=False)
    input_sizes: tuple[int, ...]
    """The bytes in a value of each input."""
    result_size: int

    def uses(self, functions: Collection[object]) -> bool:
        return any(step.function in functions for step in self.steps)

    def arguments_of(self, function: object, results: Mapping[int, object]) -> list[Value]:
        """Those of this function's steps that are among the results."""
        arguments = (x for step in self.steps if step.function is function for x in step.arguments)
        return [cast(Value, results[x.step]) for x in arguments if isinstance(x, _Earlier) and x.step in results]

    def invariants(self, context: EmitContext, *skipped: object) -> dict[int, object]:
        """The results of the steps that read only constants, so that a loop over rows need not repeat them."""
        return self.results(context, {}, (EmitContext.sums, EmitContext.input, *skipped))

    def row_invariants(self, context: EmitContext) -> dict[int, object]:
        """The results of the steps that are the same in every column."""
        known = {
            index: context.input(*cast(tuple[int, Type], arguments[1:]))
            for index, (function, arguments) in enumerate(self.steps, 1)
            if function is EmitContext.input and context.inputs[cast(int, arguments[1])][1]
        }
        return self.results(context, known, (EmitContext.input, EmitContext.column_constant, EmitContext.positions))

    def replay(self, context: EmitContext, invariants: Mapping[int, object] | None = None) -> Value:
        result = self.results(context, invariants or {}, ())[len(self.steps)]
        assert isinstance(result, Value)
        return result

    def results(
        self, context: EmitContext, known: Mapping[int, object], skipped: tuple[object, ...]
    ) -> dict[int, object]:
        """Of all the steps but those of the `skipped` functions, and those that wait for them."""
        results: dict[int, object] = {**known, 0: context}
        for index, (function, arguments) in enumerate(self.steps, 1):
            is_ready = all(x.step in results for x in arguments if isinstance(x, _Earlier))
            if is_ready and index not in results and function not in skipped:
                results[index] = function(*(results[x.step] if isinstance(x, _Earlier) else x for x in arguments))
        return results


class BoundFormula(NamedTuple):
    """A formula with its constants."""

    code: Formula
    constants: Ref


@dataclass(frozen=True, eq=False)
class Expr:
    """The result of a recorded step. Computing with one records further steps, which mean what they do on a Value."""

    recorder: Recorder
    step: int

    def apply(self, function: Callable[..., Value], *others: Expr | Hashable) -> Expr:
        """`function` must be a named one from codegen or kernels: the cache knows it by name and by their source."""
        return self.recorder.record(function, self, *others)

    def __add__(self, other: Expr | float) -> Expr:
        return self.apply(Value.__add__, other)

    def __sub__(self, other: Expr | float) -> Expr:
        return self.apply(Value.__sub__, other)

    def __mul__(self, other: Expr | float) -> Expr:
        return self.apply(Value.__mul__, other)

    def __truediv__(self, other: Expr | float) -> Expr:
        return self.apply(Value.__truediv__, other)

    def __lshift__(self, other: Expr | int) -> Expr:
        return self.apply(Value.__lshift__, other)

    def __rshift__(self, other: Expr | int) -> Expr:
        return self.apply(Value.__rshift__, other)

    def to(self, scalar: Type, signed: bool = True) -> Expr:
        return self.apply(Value.to, scalar, signed)

    def clamp(self, low: Expr | float, high: Expr | float) -> Expr:
        term = self if low == -np.inf else self.apply(Value.at_least, low)
        return term if high == np.inf else term.apply(Value.at_most, high)


class Recorder:
    """Collects one formula's steps and constants. Inputs are numbered in the order in which they are asked for."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._input_sizes: list[int] = []
        self._constants = bytearray()

    @property
    def _context(self) -> Expr:
        return Expr(self, 0)

    def record(self, function: Callable[..., Value], *arguments: Expr | Hashable) -> Expr:
        self._steps.append(_Step(function, tuple(_Earlier(x.step) if isinstance(x, Expr) else x for x in arguments)))
        return Expr(self, len(self._steps))

    def sums(self) -> Expr:
        """What the kernel has accumulated."""
        return self._context.apply(EmitContext.sums)

    def positions(self) -> Expr:
        return self._context.apply(EmitContext.positions)

    def input(self, dtype: DTypeLike) -> Expr:
        """The kernel's next input."""
        self._input_sizes.append(np.dtype(dtype).itemsize)
        return self._context.apply(EmitContext.input, len(self._input_sizes) - 1, Type.of(dtype))

    def constant(self, values: ArrayLike, dtype: DTypeLike) -> Expr:
        """One number, or one for each column."""
        values = np.asarray(values).astype(dtype)
        if values.size == 1:
            return self._context.apply(EmitContext.constant, self._stored(values.tobytes(), 8), Type.of(dtype))
        return self._context.apply(EmitContext.column_constant, self._stored(values.tobytes()), Type.of(dtype))

    def table(self, values: ArrayLike) -> Expr:
        """The address of these values."""
        return self._context.apply(EmitContext.table, self._stored(np.asarray(values).tobytes()))

    def _stored(self, content: bytes, alignment: int = HOST.alignment) -> int:
        self._constants += bytes(-len(self._constants) % alignment) + content
        return len(self._constants) - len(content)

    def finish(self, result: Expr, dtype: DTypeLike) -> BoundFormula:
        steps = tuple(self._steps[: result.step])
        formula = Formula(repr(steps), steps, tuple(self._input_sizes), np.dtype(dtype).itemsize)
        return BoundFormula(formula, Ref(Constant(np.frombuffer(bytes(self._constants), np.uint8))))
