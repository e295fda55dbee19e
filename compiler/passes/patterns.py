"""Patterns over nodes, written as the formulas that they match."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from onert_py.compiler.passes.building import rank_of
from onert_py.ir import Links, Node, Op, Operand
from onert_py.ops.elementwise import Binary, Unary

_TOLERANCE = 2e-5
"""Exporters write constants such as the root of 2 with as few as five digits."""


@dataclass(frozen=True)
class Match:
    operands: dict[str, Operand] = field(default_factory=dict)
    constant_rank: int = 0
    """The highest among the numbers matched. Past the rank of the data, they would add axes to it."""

    def __getitem__(self, name: str) -> Operand:
        return self.operands[name]


@dataclass(frozen=True)
class Pattern:
    search: Callable[[Operand, Links, Match], Iterator[Match]]
    """Each way to extend a match so that this pattern stands for the operand."""

    def match(self, operand: Operand, links: Links) -> Match | None:
        return next(self.matches(operand, links), None)

    def matches(self, operand: Operand, links: Links) -> Iterator[Match]:
        return self.search(operand, links, Match())

    def __or__(self, other: Pattern) -> Pattern:
        return Pattern(lambda *state: (match for each in (self, other) for match in each.search(*state)))

    def __add__(self, other: Pattern | float) -> Pattern:
        return applied(Binary("Add"), self, other, commutes=True)

    def __sub__(self, other: Pattern | float) -> Pattern:
        return applied(Binary("Sub"), self, other)

    def __mul__(self, other: Pattern | float) -> Pattern:
        """A product with a number may also be written as a division."""
        product = applied(Binary("Mul"), self, other, commutes=True)
        return product if isinstance(other, Pattern) else product | self / (1 / other)

    def __truediv__(self, other: Pattern | float) -> Pattern:
        return applied(Binary("Div"), self, other)

    def __pow__(self, exponent: float) -> Pattern:
        return applied(Binary("Pow"), self, exponent)


def named(name: str, inner: Pattern | None = None) -> Pattern:
    """Any operand, or one that `inner` matches. It is the same one wherever the name appears."""

    def search(operand: Operand, links: Links, match: Match) -> Iterator[Match]:
        if match.operands.get(name, operand) is operand:
            bound = Match({**match.operands, name: operand}, match.constant_rank)
            yield from inner.search(operand, links, bound) if inner else [bound]

    return Pattern(search)


def number(value: float | None = None) -> Pattern:
    """A constant with a single value: this one, if given."""

    def search(operand: Operand, links: Links, match: Match) -> Iterator[Match]:
        if operand.data is None or operand.data.size != 1 or operand.element.quantized:
            return
        tolerance = 0 if value is None or value == round(value) else _TOLERANCE
        if value is None or math.isclose(operand.data.item(), value, rel_tol=tolerance):
            yield Match(match.operands, max(match.constant_rank, rank_of(operand)))

    return Pattern(search)


def applied(op: Op | Callable[[Node], bool], *inputs: Pattern | float, commutes: bool = False) -> Pattern:
    """An output of this op, or of a node that passes this test, whose leading inputs match."""
    patterns = [each if isinstance(each, Pattern) else number(each) for each in inputs]

    def search(operand: Operand, links: Links, match: Match) -> Iterator[Match]:
        node = links.producer.get(operand)
        if not node or operand.element.quantized or not (node.op == op if isinstance(op, Op) else op(node)):
            return
        for operands in (node.present_inputs, node.present_inputs[::-1])[: 1 + commutes]:
            yield from _search_all(patterns, operands, links, match)

    return Pattern(search)


def unary(kind: str, x: Pattern) -> Pattern:
    return applied(Unary(kind), x)


def _search_all(
    patterns: Sequence[Pattern], operands: Sequence[Operand], links: Links, match: Match
) -> Iterator[Match]:
    if not patterns:
        yield match
    elif operands:
        for extended in patterns[0].search(operands[0], links, match):
            yield from _search_all(patterns[1:], operands[1:], links, extended)
