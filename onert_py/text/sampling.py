"""Choosing the next token from its logits."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np

from onert_py.errors import ExecutionError, OptionError
from onert_py.ir import Array

_BLOCK = 512
_LEAST_TEMPERATURE = 1e-30
"""float32 cannot divide by much less, and the choice is greedy long before."""


def require_count(name: str, value: object, lowest: int) -> None:
    if value is not None and not (isinstance(value, int | Integral) and int(value) >= lowest):
        raise OptionError(f"{name} takes a whole number of at least {lowest}, not {value!r}")


class Sampler:
    """Applies the temperature, then top-k, then top-p. Tokens that tie with the last one kept are kept too."""

    def __init__(self, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None) -> None:
        if temperature is None:
            temperature = 0 if top_k is None and top_p is None else 1
        if not (isinstance(temperature, float | Real) and 0 <= temperature < math.inf):
            raise OptionError(f"temperature takes a number of at least 0, not {temperature!r}")
        if top_p is not None and not (isinstance(top_p, float | Real) and 0 < top_p <= 1):
            raise OptionError(f"top_p takes a number above 0 and at most 1, not {top_p!r}")
        require_count("top_k", top_k, 0)
        require_count("seed", seed, 0)
        self._is_greedy = temperature < _LEAST_TEMPERATURE or top_k == 1
        self._temperature = min(float(temperature), 1 / _LEAST_TEMPERATURE)
        self._top_k = top_k or 0
        self._top_p = float(top_p or 1)
        self._random = np.random.default_rng(seed)

    def choose(self, logits: Array) -> int:
        logits = logits.astype(np.float32, copy=False)
        best = int(logits.argmax())  # or the first NaN
        if not math.isfinite(logits[best]):
            raise ExecutionError(f"the model's logits hold {logits[best]}; if it is float16, try a float32 export")
        if self._is_greedy:
            return best
        if not 0 < self._top_k < len(logits):
            return self._sample(logits, logits[best])
        tokens = np.flatnonzero(logits >= np.partition(logits, -self._top_k)[-self._top_k])
        return int(tokens[self._sample(logits[tokens], logits[best])])

    def _sample(self, logits: Array, highest: float) -> int:
        with np.errstate(over="ignore", under="ignore"):
            weights = logits - highest
            weights /= self._temperature
            np.exp(weights, out=weights)
        if self._top_p == 1:
            return self._draw(weights)
        nucleus = _nucleus(weights, self._top_p)
        return int(nucleus[self._draw(weights[nucleus])])

    def _draw(self, weights: Array) -> int:
        """A block first and then one of its tokens, since a running sum over a whole vocabulary is slow."""
        start = _BLOCK * self._pick(np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK)))
        return start + self._pick(weights[start : start + _BLOCK])

    def _pick(self, weights: Array) -> int:
        sums = weights.cumsum(dtype=np.float64)
        return int(sums.searchsorted((1 - self._random.random()) * sums[-1]))


def _nucleus(weights: Array, share: float) -> Array:
    """The positions of the fewest weights that make up this share of the total."""
    total = float(weights.sum())
    # All that lie below this floor weigh too little together to be needed, so they are not sorted.
    floor = min((1 - share) * total / len(weights), 1)
    candidates = np.flatnonzero(weights >= floor)
    descending = np.sort(weights[candidates])[::-1]
    last = descending.cumsum(dtype=np.float64)[:-1].searchsorted(share * total)
    return candidates[weights[candidates] >= descending[last]]
