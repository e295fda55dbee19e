"""Vectors of any width, over the registers of a target."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from onert_py.backends.cpu.codegen.values import I1, I8, I16, I32, I64, Type, Value


def split(vector: Value, lanes: int) -> list[Value]:
    if vector.lanes <= lanes:
        return [vector]
    return [vector.shuffle(range(start, start + lanes)) for start in range(0, vector.lanes, lanes)]


def join(parts: Sequence[Value]) -> Value:
    """One vector from a power-of-two number of equal parts."""
    while len(parts) > 1:
        parts = [low.shuffle(range(2 * low.lanes), high) for low, high in zip(parts[::2], parts[1::2])]
    return parts[0]


def resized(vector: Value, lanes: int) -> Value:
    if vector.lanes == lanes:
        return vector
    return vector.shuffle([lane if lane < vector.lanes else -1 for lane in range(lanes)])


def per_register(operation: Callable[..., Value], *vectors: Value, size: int = 0) -> Value:
    """Apply a lane-by-lane operation that only exists for registers, of `size` bytes, to vectors of any width."""
    first = vectors[0]
    lanes = 8 * (size or first.f.target.vector_bytes) // first.type.bits
    pieces = zip(*(split(resized(vector, max(lanes, first.lanes)), lanes) for vector in vectors))
    return resized(join([operation(*piece) for piece in pieces]), first.lanes)


def interleave(vectors: Sequence[Value]) -> Value:
    """a0 b0 a1 b1 ... of a power-of-two number of vectors. Done by pairs, which is what the instructions do."""
    scalar = vectors[0].type * 0
    while len(vectors) > 1:
        lanes, doubled = vectors[0].lanes, Type("i", 2 * vectors[0].type.bits)
        order = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
        vectors = [a.shuffle(order, b).bits_as(doubled) for a, b in zip(vectors[::2], vectors[1::2])]
    return vectors[0].bits_as(scalar)


def load_row(pointer: Value, type: Type, count: int) -> list[Value]:
    """Neighbouring vectors. Arm widens either half of a register, so there half-size ones are loaded in pairs."""
    together = 2 if pointer.f.target.is_arm and type.size == 8 else 1
    loads = [(pointer + at * type.size).load(type * (together * type.lanes)) for at in range(0, count, together)]
    return [vector for load in loads for vector in split(load, type.lanes)][:count]


def store_first(pointer: Value, vector: Value, count: int) -> None:
    """Store `count` lanes and touch nothing beyond them."""
    f = pointer.f
    if count == vector.lanes or count & (count - 1) == 0 or not f.target.has("avx512bw"):
        pointer.store(resized(vector, count))
    else:
        flags = ", ".join(f"i1 {int(lane < count)}" for lane in range(vector.lanes))
        mask = Value(f, I1 * vector.lanes, f"<{flags}>")
        f.call_void(f"llvm.masked.store.{vector.type.suffix}.p0", vector, pointer, mask)


def lane_numbers(like: Value) -> Value:
    """0, 1, 2 ... as int32, in as many lanes as `like` has."""
    return Value(like.f, I32 * like.lanes, f"<{', '.join(f'i32 {lane}' for lane in range(like.lanes))}>")


def fold_lanes(combine: Callable[[Value, Value], Value], vector: Value) -> Value:
    """A vector of one lane, which combines all of them."""
    while vector.lanes > 1:
        vector = combine(*split(vector, vector.lanes // 2))
    return vector


def lane_sums(vectors: Sequence[Value]) -> Value:
    """From as many vectors as each has lanes: one that holds the sum of each."""
    lanes = vectors[0].lanes
    while len(vectors) > 1:
        half = len(vectors) // 2
        low = [at + (lanes - half) * (at // half % 2) for at in range(lanes)]
        high = [at + half for at in low]
        vectors = [a.shuffle(low, b) + a.shuffle(high, b) for a, b in zip(vectors[:half], vectors[half:])]
    return vectors[0]


def narrow(vector: Value, dtype: str) -> Value:
    """From int32, or on Arm from int16, to int16, int8 or uint8, saturating."""
    target, wanted = vector.f.target, Type.of(dtype)
    if target.is_arm or vector.lanes < target.lanes:
        words = vector if vector.type.bits == 16 else vector.at_least(-(2**15)).at_most(2**15 - 1).to(I16)
        limits = np.iinfo(dtype)
        return words if wanted == I16 else words.at_least(limits.min).at_most(limits.max).to(I8)
    per_pack = 32 // wanted.bits
    registers = split(vector, target.lanes)
    packs = [_pack_x86(registers[at : at + per_pack], dtype) for at in range(0, len(registers), per_pack)]
    return resized(join(packs), vector.lanes)


def clamp_stored(vector: Value, low: Value, high: Value, dtype: str) -> Value:
    """After narrowing, when one instruction covers the most values."""
    sign = "u" if dtype == "uint8" else "s"
    return vector.intrinsic(f"{sign}max", low).intrinsic(f"{sign}min", high)


def _pack_x86(registers: list[Value], dtype: str) -> Value:
    def packed(instruction: str, result: Type, parts: list[Value]) -> list[Value]:
        pairs = zip(parts[::2], parts[1::2] or parts)
        return [x86(instruction, result, *pair) for pair in pairs]

    lanes, parts = registers[0].lanes, packed("packssdw", I16, registers)
    if dtype != "int16":
        parts = packed("packuswb" if dtype == "uint8" else "packsswb", I8, parts)
    # The instructions work within each 128 bits, so the four-value groups of the registers end up interleaved.
    group, count = (I64, 2) if dtype == "int16" else (I32, 4)
    order = [block * count + register for register in range(count) for block in range(lanes // 4)]
    return parts[0].bits_as(group).shuffle(order).bits_as(Type.of(dtype))


def x86(instruction: str, result: Type, *registers: Value, since: str = "sse2") -> Value:
    """An integer instruction that exists at every width, by its name in LLVM."""
    size = registers[0].type.size
    name = {16: f"{since}.{instruction}.128", 32: f"avx2.{instruction}", 64: f"avx512.{instruction}.512"}[size]
    return registers[0].f.call(f"llvm.x86.{name}", result * (size // result.size), *registers)
