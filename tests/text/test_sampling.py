import numpy as np
import pytest

from onert_py import ExecutionError
from onert_py.text.sampling import Sampler

TOKENS = [1299, 0, 511, 512, 700]
"""On both sides of the edges of the blocks that are drawn from."""
SHARES = np.array([0.4, 0.25, 0.2, 0.1, 0.05])


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "weights"),
    [
        (None, None, None, [1, 0, 0, 0, 0]),
        (1e-25, None, None, [1, 0, 0, 0, 0]),
        (None, None, 1e-9, [1, 0, 0, 0, 0]),
        (1, 5000, None, SHARES),
        (0.5, 0, None, SHARES**2),
        (None, 3, None, SHARES * [1, 1, 1, 0, 0]),
        (None, None, 0.9, SHARES * [1, 1, 1, 1, 0]),
        (None, 3, 0.7, SHARES * [1, 1, 0, 0, 0]),
        (0.5, None, 0.7, SHARES**2 * [1, 1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_their_shares(temperature, top_k, top_p, weights):
    logits = np.full(1300, -np.inf, np.float32)
    logits[TOKENS] = np.log(SHARES) + 100
    sampler = Sampler(temperature, top_k, top_p, seed=0)
    counts = np.bincount([sampler.choose(logits) for _ in range(1500)], minlength=len(logits))
    assert set(np.flatnonzero(counts)) == {token for token, weight in zip(TOKENS, weights) if weight}
    np.testing.assert_allclose(counts[TOKENS] / 1500, np.divide(weights, sum(weights)), atol=0.04)


def test_top_p_reaches_into_a_long_tail():
    logits = np.linspace(0, -1, 40, dtype=np.float16)
    shares = np.exp(np.float64(logits))
    needed = np.searchsorted(np.cumsum(shares) / shares.sum(), 0.9) + 1
    sampler = Sampler(None, None, 0.9, seed=0)
    assert {sampler.choose(logits) for _ in range(1000)} == set(range(needed))


@pytest.mark.parametrize("logits", [[1, np.nan], [1, np.inf], [-np.inf, -np.inf]])
def test_logits_that_are_not_numbers_are_an_error(logits):
    with pytest.raises(ExecutionError, match="logits hold"):
        Sampler(None, None, None, None).choose(np.float32(logits))
