"""The random numbers of ops.random, each lane working out the block that holds its own."""

from __future__ import annotations

import math

from onert_py.backends.cpu.codegen import transcendental
from onert_py.backends.cpu.codegen.values import F32, I32, I64, Value
from onert_py.ops.random import PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS


def _halves(number: Value) -> tuple[Value, Value]:
    return number.to(I32), (number >> 32).to(I32)


def _block(counter: Value, stream: Value, key: Value) -> list[Value]:
    state = [*_halves(counter), *_halves(stream), *_halves(key)]
    for _ in counter.f.range(PHILOX_ROUNDS, carried=state):
        c0, c1, c2, c3, *keys = state
        (a_low, a_high), (b_low, b_high) = (
            _halves(word.to(I64, signed=False) * factor) for word, factor in zip((c0, c2), PHILOX_MULTIPLIERS)
        )
        state[:4] = b_high ^ c1 ^ keys[0], b_low, a_high ^ c3 ^ keys[1], a_low
        state[4:] = (half + (step - 2**32) for half, step in zip(keys, PHILOX_KEY_STEPS))
    return state[:4]


def word_pair(counter: Value, stream: Value, key: Value, pair: int) -> Value:
    """Two words of a block, as one int64."""
    low, high = (word.to(I64, signed=False) for word in _block(counter, stream, key)[2 * pair :][:2])
    return high << 32 | low


def _uniform_pair(index: Value, first_block: Value, stream: Value, key: Value) -> list[Value]:
    """The values at the even index at or below this one, and at the next."""
    words = _block(first_block + (index >> 2).to(I64), stream, key)
    is_late = (index & 2).differs(0)
    return [(is_late.select(late, early) & 0x7FFFFF).to(F32) * 2.0**-23 for early, late in zip(words, words[2:])]


def uniform(index: Value, first_block: Value, stream: Value, key: Value) -> Value:
    return (index & 1).equals(0).select(*_uniform_pair(index, first_block, stream, key))


def normal(index: Value, first_block: Value, stream: Value, key: Value) -> Value:
    distance, turns = _uniform_pair(index, first_block, stream, key)
    radius = (transcendental.log(distance.at_least(1e-7)) * -2).intrinsic("sqrt")
    quarter_turn_if_odd = (index & 1).to(F32) * 0.25
    return radius * transcendental.sin((turns + quarter_turn_if_odd) * math.tau)
