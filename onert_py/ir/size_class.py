"""The sizes that one plan serves, and quick ways to tell whether some sizes are among them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from onert_py.ir.arithmetic import DIVIDE, MAX, MIN, SIZE, SUM, Arithmetic, Evaluator
from onert_py.ir.dims import (
    Atom,
    Condition,
    Dim,
    Oracle,
    Terms,
    Undecided,
    common_factor,
    dim_of,
    floor_divided,
    oracle_in_charge,
    substituted,
    terms_of,
)

_OPERATORS: dict[object, str] = {min: MIN, max: MAX, floor_divided: DIVIDE}
_COMPARISONS = {(True, True): "==", (True, False): "!=", (False, True): ">=", (False, False): "<"}
"""By whether a condition is an equation, and whether it holds."""


class Sizes:
    """A number for each symbol."""

    def __init__(self, numbers: dict[Atom, int]) -> None:
        self.numbers = numbers
        self._memo: dict[object, int] = {}

    def of(self, extent: int) -> int:
        return substituted(extent, self.numbers, self._memo)


class SizeClass(Oracle):
    """Answers as an example of the sizes would. What is planned on those answers holds wherever they all do."""

    def __init__(self, example: Mapping[Atom, int]) -> None:
        self.example = Sizes(dict(example))
        self.answers: dict[Condition, bool] = {}

    def decide(self, condition: Condition) -> bool:
        if condition not in self.answers:
            number = self.example.of(condition.value)
            if isinstance(number, Dim):  # it depends on the round of a loop
                raise Undecided
            self.answers[condition] = condition.holds_for(number)
        return self.answers[condition]

    def pinned(self, extent: int) -> int:
        """The example's number, to which the class is narrowed."""
        number = self.example.of(extent)
        if extent != number:
            raise Undecided
        return number

    def solved(self) -> dict[Atom, int]:
        """The symbols that its equations give in terms of the others."""
        solutions: dict[Atom, int] = {}
        for condition, holds in self.answers.items():
            if holds and condition.is_equation and (found := _solution(substituted(condition.value, solutions, {}))):
                memo: dict[object, int] = {}
                solutions = {atom: substituted(value, found, memo) for atom, value in solutions.items()} | found
        return solutions


def size_class_in_charge() -> SizeClass:
    oracle = oracle_in_charge()
    assert isinstance(oracle, SizeClass)
    return oracle


def typical(extent: int) -> int:
    """The number in the example that is being planned. It may guide choices that are right for any number."""
    return size_class_in_charge().example.of(extent) if isinstance(extent, Dim) else extent


def _solution(zero: Any) -> dict[Atom, int]:
    """Only as a sum of positive terms, whose bounds then still show that it is no negative extent."""
    if not isinstance(zero, Dim):
        return {}
    zero //= common_factor(zero)
    alone = [product[0] for product, factor in zero.terms.items() if len(product) == abs(factor) == 1]
    for atom in sorted((atom for atom in alone if atom.function is None), reverse=True):
        value = dim_of(atom) - zero * zero.terms[atom,]
        is_positive = all(factor > 0 for product, factor in terms_of(value).items() if product)
        if not isinstance(value, Dim) or (is_positive and atom not in value.symbols):
            return {atom: value}
    return {}


class ArithmeticWriter:
    """`keys` says where the sizes have each symbol's number. Without it, they have it under the symbol itself."""

    def __init__(self, keys: Mapping[Atom, int] | None = None) -> None:
        self._keys = keys
        self._instructions: list[list[Any]] = []
        self._positions: dict[object, int] = {}

    def require(self, answers: Mapping[Condition, bool]) -> None:
        for (value, is_equation), holds in answers.items():
            self._add(_COMPARISONS[is_equation, holds], self._position(value), self._position(0))

    def require_size(self, key: int, extent: int) -> None:
        self._add("==", self._add(SIZE, key), self._position(extent))

    def giving(self, extents: Iterable[int]) -> Arithmetic:
        return Arithmetic(self._instructions, list(map(self._position, extents)))

    def _position(self, value: Any) -> int:
        if isinstance(value, Dim) and value.atom:
            value = value.atom
        if value not in self._positions:
            self._positions[value] = self._atom(value) if isinstance(value, Atom) else self._sum(terms_of(value))
        return self._positions[value]

    def _sum(self, terms: Terms) -> int:
        return self._add(SUM, *([int(factor), *map(self._position, product)] for product, factor in terms.items()))

    def _atom(self, atom: Atom) -> int:
        if atom.function is None:
            return self._add(SIZE, atom if self._keys is None else self._keys[atom])
        return self._add(_OPERATORS.get(atom.function, atom.function), *map(self._position, atom.arguments))

    def _add(self, *instruction: object) -> int:
        self._instructions.append(list(instruction))
        return len(self._instructions) - 1


def evaluator(extents: Iterable[int], answers: Mapping[Condition, bool] | None = None) -> Evaluator:
    """A function from the symbols' numbers to the extents', or to None unless the conditions come out as answered.

    It is some thirty times as quick as Sizes.
    """
    writer = ArithmeticWriter()
    writer.require(answers or {})
    return writer.giving(extents).compiled()
