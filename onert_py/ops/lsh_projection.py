"""Locality-sensitive hashing, and the FarmHash fingerprint that defines it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


@dataclass(frozen=True)
class LshProjection(Op):
    """A bit for each of seeds [functions, bits]: whether the weighted sum of its hashes of x's rows is positive."""

    sparse: bool
    """Packs each function's bits into one number, below the function's index."""

    def infer(self, seeds: Tensor, x: Tensor, weights: Tensor | None = None) -> Shape:
        if seeds.rank != 2 or seeds.shape[1] > 32 or not x.rank or not x.size:
            raise ValueError("it needs seeds of shape [functions, at most 32 bits] and an input with rows")
        if weights and weights.shape != x.shape[:1]:
            raise ValueError(f"weights of shape {list(weights.shape)} do not fit {x.shape[0]} rows")
        return (seeds.shape[0] if self.sparse else seeds.size,)

    def evaluate(self, out: Element, seeds: Tensor, x: Tensor, weights: Tensor | None = None) -> Array:
        rows = len(x.data)
        keys = np.hstack(
            [_bytes(seeds.data, seeds.size).repeat(rows, 0), np.tile(_bytes(x.data, rows), (seeds.size, 1))]
        )
        hashes = fingerprints(keys).view(np.int64).reshape(*seeds.shape, rows).astype(np.float64)
        bits = (hashes * (weights.real() if weights else 1)).sum(-1) > 0
        if not self.sparse:
            return bits.ravel()
        functions, width = seeds.shape
        return (np.arange(functions, dtype=np.int64) << width) + bits @ (1 << np.arange(width, dtype=np.int64)[::-1])


def fingerprints(keys: Array) -> Array:
    """FarmHash's Fingerprint64 of each row of bytes. Rows have at least 4."""
    length = keys.shape[1]
    factor = _K2 + 2 * length
    if length < 8:
        return _mix(length + (_word(keys, 0, 4) << 3), _word(keys, length - 4, 4), factor)
    if length > 64:
        return _long_fingerprints(keys)
    first, last = _word(keys, 0), _word(keys, length - 8)
    if length <= 16:
        a = first + _K2
        return _mix(_rotate(last, 37) * factor + a, (_rotate(a, 25) + last) * factor, factor)
    a, b, c = first * (_K1 if length <= 32 else _K2), _word(keys, 8), last * factor
    y = _rotate(a + b, 43) + _rotate(c, 30) + _word(keys, length - 16) * _K2
    z = _mix(y, a + _rotate(b + _K2, 18) + c, factor)
    if length <= 32:
        return z
    e, f = _word(keys, 16) * factor, _word(keys, 24)
    g = (y + _word(keys, length - 32)) * factor
    h = (z + _word(keys, length - 24)) * factor
    return _mix(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _long_fingerprints(keys: Array) -> Array:
    """Blocks of 64 bytes, of which the last ends with the key and so may overlap the one before."""
    length = keys.shape[1]
    v0 = v1 = w0 = w1 = np.zeros(len(keys), np.uint64)
    x, y = (v0 + 81) * _K2 + _word(keys, 0), (v0 + 81) * _K1 + 113
    z = _shift_mix(y * _K2 + 113) * _K2
    factor, weight = v0 + _K1, 1
    for start in range(0, length, 64):
        if start + 64 >= length:
            factor, weight = ((z & 0xFF) << 1) + _K1, 9
            v0 = v0 + w0 + (length - 1) % 64
            w0 = w0 + (length - 1) % 64 + v0
        block = keys[:, min(start, length - 64) :]
        x = _rotate(x + y + v0 + _word(block, 8), 37) * factor ^ w1 * weight
        y = _rotate(y + v1 + _word(block, 48), 42) * factor + v0 * weight + _word(block, 40)
        z = _rotate(z + w0, 33) * factor
        v0, v1 = _absorb(block, v1 * factor, x + w0)
        w0, w1 = _absorb(block[:, 32:], z + w1, y + _word(block, 16))
        x, z = z, x
    return _mix(_mix(v0, w0, factor) + _shift_mix(y) * _K0 + z, _mix(v1, w1, factor) + x, factor)


def _absorb(block: Array, a: Array, b: Array) -> tuple[Array, Array]:
    start, last = a + _word(block, 0), _word(block, 24)
    total = start + _word(block, 8) + _word(block, 16)
    return total + last, _rotate(b + start + last, 21) + _rotate(total, 44) + start


def _mix(u: Array, v: Array, factor: Array | int) -> Array:
    return _shift_mix((v ^ _shift_mix((u ^ v) * factor)) * factor) * factor


def _shift_mix(words: Array) -> Array:
    return words ^ words >> 47


def _rotate(words: Array, bits: int) -> Array:
    return words >> bits | words << (64 - bits)


def _word(keys: Array, start: int, size: int = 8) -> Array:
    return keys[:, start : start + size].copy().view(f"<u{size}")[:, 0].astype(np.uint64)


def _bytes(values: Array, rows: int) -> Array:
    return np.frombuffer(values.tobytes(), np.uint8).reshape(rows, -1)
