"""The sizes that one plan serves, and quick ways to tell whether some sizes are among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from onert_py.ir.dims import (
    Atom,
    Condition,
    Dim,
    Oracle,
    Undecided,
    common_factor,
    dim_of,
    oracle_in_charge,
    substituted,
    terms_of,
)

Evaluator = Callable[[Mapping[Atom, int]], Any]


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


def evaluator(extents: Iterable[int], answers: Mapping[Condition, bool] | None = None) -> Evaluator:
    """A function from the symbols' numbers to the extents', or to None unless the conditions come out as answered.

    It is straight-line Python, some thirty times as quick as Sizes.
    """
    source = _Source()
    for condition, holds in (answers or {}).items():
        test = f"{source.name(condition.value)} {'==' if condition.is_equation else '>='} 0"
        source.lines.append(f"if not {test}: return" if holds else f"if {test}: return")
    source.lines.append(f"return [{', '.join(map(source.name, extents))}]")
    exec("\n ".join(["def evaluate(numbers):", *source.lines]), source.objects)
    return source.objects.pop("evaluate")


class _Source:
    """Only whole numbers and names of our own are written into it."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.objects: dict[str, Any] = {}
        self._names: dict[object, str] = {}

    def name(self, value: Any) -> str:
        if not isinstance(value, Dim | Atom):
            return str(int(value))
        if value not in self._names:
            text = self._atom(value) if isinstance(value, Atom) else self._sum(value)
            self._names[value] = text if text.isidentifier() else f"v{len(self.lines)}"
            self.lines += [] if text.isidentifier() else [f"{self._names[value]} = {text}"]
        return self._names[value]

    def _sum(self, dim: Dim) -> str:
        products = (
            [*product] if factor == 1 and product else [factor, *product] for product, factor in dim.terms.items()
        )
        return " + ".join("*".join(map(self.name, factors)) for factors in products)

    def _atom(self, atom: Atom) -> str:
        arguments: Sequence[str] = list(map(self.name, atom.arguments))
        name = f"object{len(self.objects)}"
        self.objects[name] = atom.function or atom
        return f"{name}({', '.join(arguments)})" if atom.function else f"numbers[{name}]"
