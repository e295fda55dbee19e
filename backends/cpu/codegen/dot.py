"""The multiply-accumulate instruction at the heart of convolution, for each kind of number and target."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.values import F32, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import x86
from onert_py.backends.cpu.target import Target


@dataclass(frozen=True)
class Dot:
    """Adds, to each 32-bit lane of a register, the products of `group` consecutive inputs and weights."""

    input: str
    """The dtype that the inputs must have in memory."""
    weight: str
    group: int

    @property
    def sums(self) -> Type:
        return F32 if self.input == "float32" else I32

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        f = sums.f
        if self is FLOATS:
            return inputs.fma(weights, sums)
        if self is I16:
            return sums + inputs.to(I32) * weights.to(I32)
        if self is I8I8:
            return f.call("llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, weights, inputs)
        if self is I8MM:
            return f.call("llvm.aarch64.neon.smmla.v4i32.v16i8", sums.type, sums, inputs, weights)
        if _has_vnni(f.target):
            instruction = "vpdpbusd" if self is U8I8 else "vpdpwssd"
            return f.call(f"llvm.x86.avx512.{instruction}.{8 * sums.type.size}", sums.type, sums, inputs, weights)
        if sums.lanes == 4:
            return sums + f.call("llvm.x86.sse2.pmadd.wd", sums.type, inputs, weights)
        return sums + x86("pmadd.wd" if sums.lanes == 8 else "pmaddw.d", I32, inputs, weights)


FLOATS = Dot("float32", "float32", 1)
I16 = Dot("int16", "int16", 1)
I16_PAIRS = Dot("int16", "int16", 2)
U8I8 = Dot("uint8", "int8", 4)
I8I8 = Dot("int8", "int8", 4)
I8MM = Dot("int8", "int8", 8)
"""Unlike the others, a register holds two pixels by two channels."""


def integer_dot(target: Target, bytes_suffice: bool, matrices: bool = False) -> Dot:
    """The fastest exact one. x86's pmaddubsw is never used, because it saturates."""
    if bytes_suffice and _has_vnni(target):
        return U8I8
    if bytes_suffice and target.has("dotprod"):
        return I8MM if matrices and target.has("i8mm") else I8I8
    return I16 if target.is_arm else I16_PAIRS


def _has_vnni(target: Target) -> bool:
    return target.has("avx512vnni") or target.has("avxvnni")
