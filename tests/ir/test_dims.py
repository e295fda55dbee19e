"""Dims against Python's own integers."""

import operator
import random

import pytest

from onert_py.ir.dims import Undecided, atom_of, bounds, maximum, minimum, same, symbol
from onert_py.ir.size_class import SizeClass, Sizes, evaluator

OPERATIONS = [(operator.add,) * 2, (operator.sub,) * 2, (operator.mul,) * 2, (minimum, min), (maximum, max)]


def random_expression(rng, leaves, depth):
    """A Dim and its number."""
    if not depth:
        return rng.choice([*leaves, (rng.randint(-9, 9),) * 2])
    (a, x), (b, y) = (random_expression(rng, leaves, rng.randrange(depth)) for _ in range(2))
    on_dims, on_numbers = rng.choice(OPERATIONS + [(operator.floordiv,) * 2, (operator.mod,) * 2] * (y != 0))
    return on_dims(a, b), on_numbers(x, y)


@pytest.mark.parametrize("seed", range(20))
def test_an_expression_has_the_value_of_its_numbers_and_stays_within_its_bounds(seed):
    rng = random.Random(seed)
    for _ in range(100):
        leaves = [(symbol(low, 1000), rng.choice([low, 1000, rng.randint(low, 40)])) for low in (0, 1, -5)]
        numbers = {atom_of(dim): number for dim, number in leaves}
        dim, number = random_expression(rng, leaves, 5)
        assert [Sizes(numbers).of(dim)] == evaluator([dim])(numbers) == [number]
        assert bounds(dim)[0] <= number <= bounds(dim)[1]


def test_two_ways_to_write_an_extent_give_one_dim():
    n, m = symbol(), symbol(1)
    assert same((n + 1) * m - m, m * n)
    assert same(((n + 1) // 2 + 1) // 2, (n + 3) // 4)
    assert same(n * m * 6 // (m * 2), 3 * n)
    assert same(n + 5 - n, 5)


def test_nothing_is_decided_on_a_guess():
    n = symbol()
    assert n + 1 > 0
    for question in (lambda: n < 48_000, lambda: bool(n), lambda: range(n)):
        with pytest.raises(Undecided):
            question()


def test_a_class_holds_the_sizes_that_answer_as_its_example_does():
    n = symbol()
    size_class = SizeClass({atom_of(n): 20})
    with size_class.in_charge():
        assert n >= 16 and n != 32
    doubled = evaluator([2 * n], size_class.answers)
    assert [doubled({atom_of(n): size}) for size in (15, 16, 32, 10**6)] == [None, [32], None, [2 * 10**6]]
