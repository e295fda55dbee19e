"""Looking values up in a table, lane by lane."""

from __future__ import annotations

import numpy as np

from onert_py.backends.cpu.codegen.values import I8, I16, Type, Value
from onert_py.backends.cpu.codegen.vectors import join, per_register, split, x86
from onert_py.backends.cpu.target import Target
from onert_py.ir import Array

_QUARTERS = 0, 64, 128, 192


def arranged_table(table: Array, target: Target) -> Array:
    """The 256 bytes as look_up reads them. For PSHUFB that is [eighth of a half, half, 16], each XOR the one before."""
    if not _is_shuffled(target):
        return table
    eighths = table.view(np.uint8).reshape(2, 8, 16).swapaxes(0, 1)
    return np.concatenate([eighths[:1], eighths[1:] ^ eighths[:-1]])


def held_table(address: Value) -> Value:
    """A table for look_up. 64-bit Arm looks up in registers, so there they are loaded once for many look-ups."""
    return address.load(I8 * 256) if address.f.target.architecture == "aarch64" else address


def look_up(indices: Value, table: Value) -> Value:
    """table[index] for unsigned bytes, from a held_table that was arranged."""
    f, size = indices.f, indices.f.target.vector_bytes

    def neon(index: Value) -> Value:
        first, *others = (split(quarter, 16) for quarter in split(table, 64))
        result = f.call("llvm.aarch64.neon.tbl4.v16i8", index.type, *first, index)
        for start, quarter in zip(_QUARTERS[1:], others):
            result = f.call("llvm.aarch64.neon.tbx4.v16i8", index.type, result, *quarter, index ^ (start ^ 128) - 128)
        return result

    def neon_32(index: Value) -> Value:
        result = index
        for start in range(0, 256, 32):
            eighth = [(table + (start + at)).load(index.type) for at in range(0, 32, 8)]
            result = f.call("llvm.arm.neon.vtbx4", index.type, result, *eighth, index ^ (start ^ 128) - 128)
        return result

    def vbmi(index: Value) -> Value:
        a, b, c, d = ((table + start).load(index.type) for start in range(0, 256, 64))
        low, high = (f.call("llvm.x86.avx512.vpermi2var.qi.512", index.type, x, index, y) for x, y in ((a, b), (c, d)))
        return (index < 0).select(high, low)

    def in_words(index: Value) -> Value:
        """Each word of the table holds two entries."""
        a, b, c, d = ((table + start).load(I16 * 32) for start in _QUARTERS)
        wide = index.to(I16)
        low, high = (
            f.call("llvm.x86.avx512.vpermi2var.hi.512", wide.type, x, wide >> 1, y) for x, y in ((a, b), (c, d))
        )
        return (wide < 0).select(high, low).binary("lshr", (wide & 1) << 3).to(I8)

    def shuffles(index: Value) -> Value:
        def spread(half: int) -> list[Value]:
            parts = ((table + (start + half)).load(I8 * 16) for start in range(0, 256, 32))
            return [part.shuffle([lane % 16 for lane in range(size)]) for part in parts]

        return _in_half(index, spread(0)) ^ _in_half(index ^ -128, spread(16))

    def shuffles_side_by_side(index: Value) -> Value:
        """Few indices leave room to search a half of the table in each half of the register."""
        parts = [(table + start).load(I8 * 32) for start in range(0, 256, 32)]
        low, high = split(_in_half(join([index, index ^ -128]), parts), 16)
        return low ^ high

    if f.target.is_armv7:
        return per_register(neon_32, indices, size=8)
    if f.target.has("avx512bw") and not f.target.has("avx512vbmi"):
        return per_register(in_words, indices, size=32)
    if _is_shuffled(f.target) and size == 32 and indices.lanes <= 16:
        return per_register(shuffles_side_by_side, indices, size=16)
    return per_register(neon if f.target.is_arm else vbmi if f.target.has("avx512vbmi") else shuffles, indices)


def gather(table: Value, indices: Value, scalar: Type) -> Value:
    """table[index], lane by lane."""
    result = Value(table.f, scalar * indices.lanes, "poison")
    for lane in range(indices.lanes):
        entry = (table + indices.lane(lane).to(table.f.word) * scalar.size).load(scalar)
        result = table.f.emit(result.type, f"insertelement {result}, {entry}, i32 {lane}")
    return result


def _is_shuffled(target: Target) -> bool:
    return not target.is_arm and not target.has("avx512bw")


def _in_half(index: Value, differences: list[Value]) -> Value:
    """PSHUFB gives 0 for a negative index. So the differences up to the index's own eighth add up to its entry."""
    result = x86("pshuf.b", I8, differences[0], index, since="ssse3")
    for difference in differences[1:]:
        index = index.intrinsic("ssub.sat", 16)
        result ^= x86("pshuf.b", I8, difference, index, since="ssse3")
    return result
