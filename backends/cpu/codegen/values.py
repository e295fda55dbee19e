"""Typed values of LLVM IR. Python's operators on them write instructions; integers count as signed."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from onert_py.backends.cpu.codegen.rounding import ROUNDINGS

if TYPE_CHECKING:
    from onert_py.backends.cpu.codegen.function import Function


@dataclass(frozen=True)
class Type:
    kind: str
    """'i' for integers, 'f' for floats, 'p' for pointers."""
    bits: int
    lanes: int = 0
    """0 for a scalar."""

    @classmethod
    def of(cls, dtype: DTypeLike, lanes: int = 0) -> Type:
        """Of a float16, only the bits."""
        dtype = np.dtype(dtype)
        return cls("f" if dtype.kind == "f" and dtype.itemsize > 2 else "i", 8 * dtype.itemsize, lanes)

    def __mul__(self, lanes: int) -> Type:
        return Type(self.kind, self.bits, lanes)

    @property
    def size(self) -> int:
        return self.bits * max(self.lanes, 1) // 8

    @property
    def suffix(self) -> str:
        """As it appears in the name of an overloaded intrinsic."""
        return f"{f'v{self.lanes}' if self.lanes else ''}{self.kind}{self.bits}"

    def __str__(self) -> str:
        scalar = _SCALAR_NAMES.get((self.kind, self.bits)) or f"i{self.bits}"
        return f"<{self.lanes} x {scalar}>" if self.lanes else scalar


_SCALAR_NAMES = {("f", 16): "half", ("f", 32): "float", ("f", 64): "double", ("p", 0): "ptr"}
I1, I8, I16, I32, I64 = (Type("i", bits) for bits in (1, 8, 16, 32, 64))
F16, F32, F64 = (Type("f", bits) for bits in (16, 32, 64))
POINTER = Type("p", 0)


class Value:
    __slots__ = ("f", "name", "type")

    def __init__(self, f: Function, type: Type, name: str) -> None:
        self.f = f
        self.type = type
        self.name = name

    @classmethod
    def literal(cls, f: Function, type: Type, number: float) -> Value:
        if type.kind == "f":
            with np.errstate(over="ignore"):  # a bound beyond the type's range is no bound
                exact = float(np.array(number, f"float{type.bits}"))
            text = "0x" + struct.pack(">d", exact).hex()
        else:
            text = str(int(number))
        return cls(f, type, f"splat ({type * 0} {text})" if type.lanes else text)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def lanes(self) -> int:
        return self.type.lanes

    @property
    def is_float(self) -> bool:
        return self.type.kind == "f"

    def like(self, other: Value | float) -> Value:
        """A number or a scalar, with this value's type and lanes."""
        if not isinstance(other, Value):
            return Value.literal(self.f, self.type, other)
        return other.splat(self.lanes) if self.lanes and not other.lanes else other

    def binary(self, instruction: str, other: Value | float) -> Value:
        return self.f.emit(self.type, f"{instruction} {self}, {self.like(other).name}")

    def __add__(self, other: Value | float) -> Value:
        """A pointer moves by bytes."""
        if self.type.kind == "p":
            offset = other if isinstance(other, Value) else f"i64 {other}"
            return self.f.emit(POINTER, f"getelementptr i8, {self}, {offset}") if other else self
        return self.binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.binary("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.binary("fdiv", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.f.emit(self.type, f"fneg {self}") if self.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.is_float else (self < 0).select(-self, self)

    def __lshift__(self, other: Value | int) -> Value:
        return self.binary("shl", other)

    def __rshift__(self, other: Value | int) -> Value:
        return self.binary("ashr", other)

    def __and__(self, other: Value | int) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Value | int) -> Value:
        return self.binary("or", other)

    def __xor__(self, other: Value | int) -> Value:
        return self.binary("xor", other)

    def __lt__(self, other: Value | float) -> Value:
        return self._compare("fcmp olt" if self.is_float else "icmp slt", other)

    def __le__(self, other: Value | float) -> Value:
        return self._compare("fcmp ole" if self.is_float else "icmp sle", other)

    def __gt__(self, other: Value | float) -> Value:
        return self.like(other) < self

    def __ge__(self, other: Value | float) -> Value:
        return self.like(other) <= self

    def equals(self, other: Value | float) -> Value:
        return self._compare("fcmp oeq" if self.is_float else "icmp eq", other)

    def differs(self, other: Value | float) -> Value:
        return self._compare("fcmp une" if self.is_float else "icmp ne", other)

    def _compare(self, instruction: str, other: Value | float) -> Value:
        return self.f.emit(I1 * self.lanes, f"{instruction} {self}, {self.like(other).name}")

    def select(self, chosen: Value, otherwise: Value | float) -> Value:
        return self.f.emit(chosen.type, f"select {self}, {chosen}, {chosen.like(otherwise)}")

    def intrinsic(self, name: str, *others: Value | float, flags: str = "") -> Value:
        """An LLVM intrinsic whose arguments and result all have this value's type."""
        if name in ROUNDINGS and self.f.target.is_armv7:
            return ROUNDINGS[name](self)
        return self.f.call(f"llvm.{name}.{self.type.suffix}", self.type, self, *map(self.like, others), flags=flags)

    def fma(self, factor: Value | float, addend: Value | float) -> Value:
        """self * factor + addend, fused where the target can."""
        return self.intrinsic("fmuladd", factor, addend) if self.is_float else self * factor + addend

    def at_least(self, bound: Value | float) -> Value:
        """Keeps a NaN of this value, but not one of the bound: on x86 that takes one instruction."""
        if self.is_float and not self.f.target.is_arm:
            return (self < bound).select(self.like(bound), self)
        return self.maximum(bound)

    def at_most(self, bound: Value | float) -> Value:
        if self.is_float and not self.f.target.is_arm:
            return (self > bound).select(self.like(bound), self)
        return self.minimum(bound)

    def maximum(self, other: Value | float) -> Value:
        return self.intrinsic("maximum", other, flags="nsz") if self.is_float else self.intrinsic("smax", other)

    def minimum(self, other: Value | float) -> Value:
        return self.intrinsic("minimum", other, flags="nsz") if self.is_float else self.intrinsic("smin", other)

    def to(self, scalar: Type, signed: bool = True) -> Value:
        """The same numbers in another type. Floats are truncated, and must fit."""
        source, wanted = self.type, scalar * self.lanes
        if source == wanted:
            return self
        if source * 0 == I64 and signed and wanted.kind == "f" and self.f.target.is_armv7:
            return self._by_halves_to(scalar)
        if source.kind != wanted.kind:
            instruction = "fptosi" if self.is_float else "sitofp" if signed else "uitofp"
        elif wanted.bits < source.bits:
            instruction = "fptrunc" if self.is_float else "trunc"
        else:
            instruction = "fpext" if self.is_float else "sext" if signed else "zext"
        return self.f.emit(wanted, f"{instruction} {self} to {wanted}")

    def _by_halves_to(self, floats: Type) -> Value:
        """From int64, which 32-bit Arm has no instruction to convert."""
        exact = self
        if floats != F64:  # the bits that float64 would round away only count as one, so that nothing is rounded twice
            sticky = (self | ((self & 0x7FF) + 0x7FF)) & ~0x7FF
            exact = ((self < -(1 << 53)) | (self > 1 << 53)).select(sticky, self)
        high, low = (exact >> 32).to(I32).to(F64), exact.to(I32).to(F64, signed=False)
        return (high * 2.0**32 + low).to(floats)

    def bits_as(self, scalar: Type) -> Value:
        """The same bits, as a vector of another type."""
        wanted = scalar * (self.type.size // scalar.size)
        return self if wanted == self.type else self.f.emit(wanted, f"bitcast {self} to {wanted}")

    def splat(self, lanes: int) -> Value:
        return self.f.emit(self.type * 1, f"insertelement {self.type * 1} poison, {self}, i32 0").shuffle([0] * lanes)

    def lane(self, index: int) -> Value:
        return self.f.emit(self.type * 0, f"extractelement {self}, i32 {index}")

    def shuffle(self, indices: Sequence[int], other: Value | None = None) -> Value:
        """Lanes of this vector followed by `other`. An index of -1 is a lane that does not matter."""
        mask = ", ".join(f"i32 {'poison' if index < 0 else index}" for index in indices)
        second = other or f"{self.type} poison"
        return self.f.emit(self.type * len(indices), f"shufflevector {self}, {second}, {I32 * len(indices)} <{mask}>")

    def load(self, type: Type) -> Value:
        return self.f.emit(type, f"load {type}, {self}, align {type.bits // 8 or 8}")

    def store(self, value: Value) -> None:
        self.f.do(f"store {value}, {self}, align {value.type.bits // 8 or 8}")
