"""The multiply-accumulate instruction at the heart of convolution, for each kind of number and target."""

from __future__ import annotations

from enum import Enum

from onert_py.backends.cpu.codegen.values import F16, F32, I16, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import split, x86
from onert_py.backends.cpu.target import Target


class Dot(Enum):
    """Adds, to each lane of a register, the products of `group` inputs and weights."""

    FLOATS = "fma", "float32", "float32", 1
    HALVES = "fma", "float16", "float16", 1
    """The sums are float16 too, so a register holds twice as many."""
    I16 = "smlal", "int16", "int16", 1
    I16_PAIRS = "pmaddwd", "int16", "int16", 2
    U8I8 = "vpdpbusd", "uint8", "int8", 4
    U8I8_PAIRS = "pmaddubsw", "uint8", "int8", 4
    """Neighbouring products are added in 16 bits, so two such weights of one sign must not pass 128 together."""
    I8 = "smull, saddw", "int8", "int8", 1
    I8_PAIRS = "smull, sadalp", "int8", "int8", 4
    """Each half of a register has two values for each lane. The halves' products are added in 16 bits."""
    I8I8 = "sdot", "int8", "int8", 4
    I8MM = "smmla", "int8", "int8", 8
    """Unlike the others, a register holds two pixels by two channels."""

    def __init__(self, instruction: str, input: str, weight: str, group: int) -> None:
        self.input = input
        """The dtype that the inputs must have in memory."""
        self.weight = weight
        self.group = group

    @property
    def sums(self) -> Type:
        return {"float32": F32, "float16": F16}.get(self.input, I32)

    def lanes(self, target: Target) -> int:
        """The sums in a register."""
        return target.vector_bytes // self.sums.size

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        f = sums.f
        if sums.is_float:
            return inputs.bits_as(self.sums).fma(weights.bits_as(self.sums), sums)
        if self in (Dot.I16, Dot.I8):
            return sums + inputs.to(I32) * weights.to(I32)
        if self is Dot.I8_PAIRS:
            low, high = map(byte_products, split(inputs, 8), split(weights, 8))
            return sums + added_in_pairs(low + high)
        if self is Dot.I8I8:
            return f.call("llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, weights, inputs)
        if self is Dot.I8MM:
            return f.call("llvm.aarch64.neon.smmla.v4i32.v16i8", sums.type, sums, inputs, weights)
        if self is Dot.U8I8_PAIRS:
            return sums + added_in_pairs(multiplied_in_pairs(inputs, weights))
        if _has_vnni(f.target):
            instruction = "vpdpbusd" if self is Dot.U8I8 else "vpdpwssd"
            return f.call(f"llvm.x86.avx512.{instruction}.{8 * sums.type.size}", sums.type, sums, inputs, weights)
        return sums + _pmaddwd(inputs, weights)


def word_dot(target: Target) -> Dot:
    """For integers that need 16 bits."""
    return Dot.I16 if target.is_arm else Dot.I16_PAIRS


def byte_dot(target: Target, matrices: bool = False) -> Dot:
    """The fastest for a matrix product of bytes. Those that add pairs in 16 bits are not exact for all weights."""
    if not target.is_arm:
        return Dot.U8I8 if _has_vnni(target) else Dot.U8I8_PAIRS
    if matrices and target.has("i8mm"):
        return Dot.I8MM
    return Dot.I8I8 if target.has("dotprod") else Dot.I8_PAIRS


def byte_products(a: Value, b: Value) -> Value:
    """On Arm, of eight signed bytes each, in 16 bits. The sum of two overflows only if all four factors are -128."""
    name = "arm.neon.vmulls" if a.f.target.is_armv7 else "aarch64.neon.smull"
    return a.f.call(f"llvm.{name}.v8i16", I16 * 8, a, b)


def multiplied_in_pairs(unsigned: Value, signed: Value) -> Value:
    """On x86, of bytes. The 16-bit sums saturate."""
    return x86("pmaddubs.w" if unsigned.type.size == 64 else "pmadd.ub.sw", I16, unsigned, signed, since="ssse3")


def added_in_pairs(words: Value) -> Value:
    """Neighbouring 16-bit lanes, in 32 bits."""
    f = words.f
    if not f.target.is_arm:
        return _pmaddwd(words, words.like(1))
    name = "arm.neon.vpaddls" if f.target.is_armv7 else "aarch64.neon.saddlp"
    return f.call(f"llvm.{name}.v4i32.v8i16", I32 * 4, words)


def _pmaddwd(a: Value, b: Value) -> Value:
    if a.type.size == 16:
        return a.f.call("llvm.x86.sse2.pmadd.wd", I32 * 4, a, b)
    return x86("pmadd.wd" if a.type.size == 32 else "pmaddw.d", I32, a, b)


def _has_vnni(target: Target) -> bool:
    return target.has("avx512vnni") or target.has("avxvnni")
