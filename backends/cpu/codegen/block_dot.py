"""Sums of inputs times weights of 2, 4 or 8 bits, which stay packed until they are in registers.

A weight is held as a code. A byte has a field for each of several steps, and the bytes of a tile's columns lie side by
side, `group` to a column. So one mask or shift of a register gives the weights of a whole step.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from onert_py.backends.cpu.codegen.dot import Dot, added_in_pairs, byte_dot, multiplied_in_pairs
from onert_py.backends.cpu.codegen.values import F32, I8, I16, I32, I64, Type, Value
from onert_py.backends.cpu.codegen.vectors import split, x86
from onert_py.backends.cpu.target import Target


@dataclass(frozen=True)
class BlockDot(ABC):
    """Products are added into partial sums, which may be narrow or in an order of their own."""

    bits: int

    group: ClassVar[int] = 4
    """The values of a row that one step takes."""

    @property
    def fields(self) -> int:
        return 8 // self.bits

    @property
    def code_offset(self) -> int:
        """What is added to a weight to make its code. With 0, codes are in two's complement."""
        return 0

    @property
    def factor(self) -> int:
        """The sums come out this many times too large."""
        return 1

    @property
    def most_steps(self) -> int:
        """How many the partial sums can hold."""
        return 1 << 12

    @abstractmethod
    def weights(self, codes: Value, field: int) -> Value:
        """From the bytes of all the tile's columns."""

    @abstractmethod
    def add(self, partial: Value, inputs: Value, weights: Value) -> Value: ...

    def partial_type(self, target: Target) -> Type:
        return I32 * target.lanes

    def inputs(self, rows: list[Value], offset: int) -> list[Value]:
        """For each row of partial sums, the group of values at this offset, repeated to meet each column."""
        target, scalar = rows[0].f.target, Type("i", 8 * self.group)
        if not target.is_arm:
            return [(row + offset).load(scalar).splat(target.lanes).bits_as(I8) for row in rows]
        # Arm multiplies by one lane of a register, so a load serves several steps.
        start, within = divmod(offset, 16)
        loaded = [(row + 16 * start).load(scalar * (16 // self.group)) for row in rows]
        return [vector.shuffle([within // self.group] * target.lanes).bits_as(I8) for vector in loaded]

    def partials_for(self, rows: int, vectors: int) -> tuple[int, int]:
        """How many rows of partial sums a tile needs, and how many registers across."""
        return rows, vectors

    def totals(self, partials: list[list[Value]]) -> list[list[Value]]:
        """As int32, by row and column."""
        return partials


class UnsignedQuads(BlockDot):
    """VNNI."""

    @property
    def code_offset(self) -> int:
        return 1 << (self.bits - 1)

    def weights(self, codes: Value, field: int) -> Value:
        if self.bits == 8:
            return codes
        shifted = codes.bits_as(I16).binary("lshr", field * self.bits).bits_as(I8) if field else codes
        return shifted & ((1 << self.bits) - 1)

    def add(self, partial: Value, inputs: Value, weights: Value) -> Value:
        return Dot.U8I8.add(partial, weights, inputs)


class UnsignedPairs(UnsignedQuads):
    """x86 without VNNI. Codes of 2 or 4 bits are too small to saturate pmaddubsw."""

    @property
    def most_steps(self) -> int:
        return (2**15 - 1) // (2 * 128 * ((1 << self.bits) - 1))

    def partial_type(self, target: Target) -> Type:
        return I16 * (2 * target.lanes)

    def add(self, partial: Value, inputs: Value, weights: Value) -> Value:
        return partial + multiplied_in_pairs(weights, inputs)

    def totals(self, partials: list[list[Value]]) -> list[list[Value]]:
        return [[added_in_pairs(partial) for partial in row] for row in partials]


class SignedPairs(BlockDot):
    """x86 without VNNI, for 8 bits. The inputs, which are never -128, take over the weights' signs."""

    def weights(self, codes: Value, field: int) -> Value:
        return codes

    def add(self, partial: Value, inputs: Value, weights: Value) -> Value:
        if weights.type.size == 64:
            signed = (weights < 0).select(-inputs, inputs)
        else:
            signed = x86("psign.b", I8, inputs, weights, since="ssse3")
        return partial + added_in_pairs(multiplied_in_pairs(abs(weights), signed))


class SignedQuads(BlockDot):
    """SDOT. A field is moved to the top of its byte and left there, which spares extending its sign."""

    @property
    def factor(self) -> int:
        return 1 << (8 - self.bits)

    def weights(self, codes: Value, field: int) -> Value:
        raised = codes << (8 - self.bits * (field + 1)) if field + 1 < self.fields else codes
        return raised & -self.factor if field else raised

    def add(self, partial: Value, inputs: Value, weights: Value) -> Value:
        return Dot.I8I8.add(partial, inputs, weights)


class SignedMatrices(SignedQuads):
    """SMMLA. A register holds two rows by two columns."""

    group = 8

    def inputs(self, rows: list[Value], offset: int) -> list[Value]:
        start, within = divmod(offset, 16)
        loaded = [(row + 16 * start).load(I64 * 2) for row in rows]
        pairs = zip(loaded[::2], [*loaded[1::2], loaded[-1]])
        return [upper.shuffle([within // 8, 2 + within // 8], lower).bits_as(I8) for upper, lower in pairs]

    def partials_for(self, rows: int, vectors: int) -> tuple[int, int]:
        return (rows + 1) // 2, 2 * vectors

    def add(self, partial: Value, inputs: Value, weights: Value) -> Value:
        return Dot.I8MM.add(partial, inputs, weights)

    def totals(self, partials: list[list[Value]]) -> list[list[Value]]:
        return [
            [left.shuffle([at, at + 1, at + 4, at + 5], right) for left, right in zip(pair[::2], pair[1::2])]
            for pair in partials
            for at in (0, 2)
        ]


class WideningPairs(BlockDot):
    """NEON without a dot product: SMLAL on bytes, and SADDLP when the 16 bits are full."""

    group = 2

    @property
    def most_steps(self) -> int:
        return 2 if self.bits == 8 else (2**15 - 1) // (128 << (self.bits - 1))  # 8 bits never meet an input of -128

    def partial_type(self, target: Target) -> Type:
        return I16 * 8

    def weights(self, codes: Value, field: int) -> Value:
        return (codes << (8 - self.bits * (field + 1))) >> (8 - self.bits)

    def add(self, partial: Value, inputs: Value, weights: Value) -> Value:
        return partial + inputs.to(I16) * weights.to(I16)

    def totals(self, partials: list[list[Value]]) -> list[list[Value]]:
        return [[added_in_pairs(partial) for partial in row] for row in partials]


def block_dot(target: Target, bits: int) -> BlockDot:
    """The fastest exact one."""
    dot = byte_dot(target, matrices=True)
    if dot is Dot.U8I8:
        return UnsignedQuads(bits)
    if not target.is_arm:
        return SignedPairs(bits) if bits == 8 else UnsignedPairs(bits)
    return SignedMatrices(bits) if dot is Dot.I8MM else SignedQuads(bits) if dot is Dot.I8I8 else WideningPairs(bits)


def real_weights(codes: Value, bits: int, position: int) -> list[Value]:
    """For inputs that stay floats: registers of the weights at this position in a word, from signed codes by fours."""
    field, byte = divmod(position, 4)
    raised = codes.bits_as(I32) << (32 - bits - 8 * byte - bits * field)
    return split((raised >> (32 - bits)).to(F32), codes.f.target.lanes)
