"""Random numbers from the Philox 4x32-10 generator, which give TensorFlow's sequences for the same seeds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.support.integers import ceil_div

_WORD = 0xFFFFFFFF
STATELESS_KEY = 0x02461E29_3EC8F720
PHILOX_ROUNDS, PHILOX_MULTIPLIERS, PHILOX_KEY_STEPS = 10, (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


@dataclass(frozen=True)
class Philox:
    """A sequence of 32-bit words that can be entered at any block of four."""

    key: int
    stream: int
    """The upper half of the 128-bit counter. The lower half counts blocks."""

    def words(self, first_block: int, count: int) -> Array:
        blocks = np.arange(_blocks(count), dtype=np.uint64) + np.uint64(first_block)
        c0, c1 = blocks & _WORD, blocks >> 32
        c2, c3 = (np.full_like(blocks, half) for half in _halves(self.stream))
        k0, k1 = _halves(self.key)
        for _ in range(PHILOX_ROUNDS):
            a, b = c0 * PHILOX_MULTIPLIERS[0], c2 * PHILOX_MULTIPLIERS[1]
            c0, c1, c2, c3 = (b >> 32) ^ c1 ^ k0, b & _WORD, (a >> 32) ^ c3 ^ k1, a & _WORD
            k0, k1 = (k0 + PHILOX_KEY_STEPS[0]) & _WORD, (k1 + PHILOX_KEY_STEPS[1]) & _WORD
        return np.stack([c0, c1, c2, c3], axis=1).ravel()[:count]


class StatelessRandomUniform(Op):
    """Values in [0, 1) that depend only on the two numbers in `seed`."""

    shape_inputs = (0,)

    def infer(self, shape: Tensor, seed: Tensor) -> Shape:
        if seed.size != 2:
            raise ValueError(f"the seed must be two numbers, not {seed.size}")
        return shape.ints()

    def evaluate(self, out: Element, shape: Tensor, seed: Tensor) -> Array:
        first, second = (number % 256**seed.dtype.itemsize for number in seed.ints())
        m0, m1, m2, m3 = Philox(STATELESS_KEY, second).words(first, 4).tolist()
        words = Philox(m1 << 32 | m0, m3 << 32 | m2).words(0, math.prod(shape.ints()))
        return _uniform(words).reshape(shape.ints())


@dataclass(frozen=True)
class Draw(Op):
    """The last input is the block that the generator has reached; the second output is where the next draw starts."""

    generator: Philox


class RandomUniform(Draw):
    """Values in [0, 1)."""

    shape_inputs = (0,)

    def infer(self, shape: Tensor, position: Tensor) -> list[Shape]:
        return [shape.ints(), position.shape]

    def evaluate(self, out: Element, shape: Tensor, position: Tensor) -> list[Array]:
        count = math.prod(shape.ints())
        values = self.distribute(_uniform(self.generator.words(position.data.item(), 4 * _blocks(count))))
        return [values[:count].reshape(shape.ints()), position.data + _blocks(count)]

    def distribute(self, uniform: Array) -> Array:
        return uniform


class RandomStandardNormal(RandomUniform):
    def distribute(self, uniform: Array) -> Array:
        """The Box-Muller transform."""
        radius = np.sqrt(-2 * np.log(np.maximum(uniform[::2], 1e-7)))
        angle = 2 * math.pi * uniform[1::2]
        return np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=1).ravel()


class Multinomial(Draw):
    """Draws `samples` classes for each row of logits. A logit that is not finite is never drawn."""

    shape_inputs = (1,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if out.dtype.kind != "i":
            raise ValueError(f"classes are integers, not {out}")

    def infer(self, logits: Tensor, samples: Tensor, position: Tensor) -> list[Shape]:
        if logits.rank != 2 or not logits.shape[1] or samples.size != 1:
            raise ValueError("it needs logits of shape [batch, classes] and a single number of samples")
        return [(logits.shape[0], *samples.ints()), position.shape]

    def evaluate(self, out: Element, logits: Tensor, samples: Tensor, position: Tensor) -> list[Array]:
        batch, count = logits.shape[0], samples.data.item()
        values = np.where(np.isfinite(logits.real()), logits.real().astype(np.float64), -np.inf)
        totals = np.nan_to_num(np.exp(values - values.max(1, keepdims=True))).cumsum(1)
        words = self.generator.words(position.data.item(), 2 * batch * count)
        targets = ((words[::2] & 0xFFFFF) << 32 | words[1::2]).reshape(batch, count) / 2.0**52 * totals[:, -1:]
        classes = [np.searchsorted(row, wanted, side="right") for row, wanted in zip(totals, targets)]
        # TensorFlow sets aside far more blocks than it uses.
        return [np.reshape(classes, (batch, count)), position.data + 2048 * batch * _blocks(count)]


def _blocks(words: int) -> int:
    return ceil_div(words, 4)


def _halves(number: int) -> tuple[int, int]:
    return number & _WORD, number >> 32 & _WORD


def _uniform(words: Array) -> Array:
    return (words & 0x7FFFFF).astype(np.float32) / np.float32(2**23)
