"""Writing graphs as one writes NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike

from onert_py.ir import BOOL, DYNAMIC, FLOAT32, INT64, Element, Node, Op, Operand, Shape
from onert_py.ir.facts import Facts
from onert_py.ir.shapes import fold
from onert_py.ir.verifier import MAX_RANK
from onert_py.ops.conversion import Cast, Dequantize
from onert_py.ops.elementwise import Binary, Clamp, Unary
from onert_py.ops.gather import Gather
from onert_py.ops.logic import Compare, Select
from onert_py.ops.movement import Concat, Pad, Transpose
from onert_py.ops.quantized import UNBOUNDED, Bounds
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import ExpandDims, Reshape
from onert_py.ops.shape import Range, ShapeOf
from onert_py.ops.slicing import Slice

Spell = TypeVar("Spell", bound=Callable[..., Any])
SPELLINGS: dict[type[Op], Callable[..., Term | list[Term]]] = {}
"""Each takes a Speller, the op, and a Term or None for each input."""
Extent = Union[int, "Term"]
"""A Term if only the run has the number: then an int64 scalar."""
_END = 2**62


def spells(*op_types: type[Op]) -> Callable[[Spell], Spell]:
    def register(spelling: Spell) -> Spell:
        SPELLINGS.update(dict.fromkeys(op_types, spelling))
        return spelling

    return register


class NotSpelled(Exception):
    """This form of the op has no spelling."""


def require(condition: object) -> None:
    if not condition:
        raise NotSpelled


class Speller:
    """Collects the nodes that stand for one. What reads only constants becomes a constant."""

    def __init__(self, node: Node, facts: Facts) -> None:
        self.node, self.facts = node, facts
        self.nodes: list[Node] = []

    @property
    def element(self) -> Element:
        """Of the spelled node's first output."""
        return self.node.output.element

    def apply(self, op: Op, *inputs: Term | None, element: Element | None = None) -> Term:
        """By default the result has the first input's type."""
        return self.apply_all(op, inputs, [element or next(filter(None, inputs)).element])[0]

    def apply_all(self, op: Op, inputs: Sequence[Term | None], elements: Sequence[Element]) -> list[Term]:
        node = Node(op, [x.operand if x else None for x in inputs], list(map(Operand, elements)), code=self.node.code)
        if not fold(node):
            self.nodes.append(node)
            self.facts.update([node])
            for out in node.outputs:
                out.shape = self.facts.shape(out)
                require(len(out.shape or ()) <= MAX_RANK)
        return [Term(out, self) for out in node.outputs]

    def constant(self, values: ArrayLike, element: Element = INT64) -> Term:
        return Term(Operand.constant(np.array(values, element.dtype), element), self)

    def term(self, value: Term | float, element: Element = INT64) -> Term:
        return value.cast(element) if isinstance(value, Term) else self.constant(value, element)

    def vector(self, entries: Sequence[Extent]) -> Term:
        if all(isinstance(entry, int) for entry in entries):
            return self.constant(np.array(entries))
        return self.concat([self.term(entry).reshape(1) for entry in entries], 0)

    def concat(self, parts: Sequence[Term], axis: int) -> Term:
        return self.apply(Concat(axis), *parts)

    def counted(self, count: Extent) -> Term:
        return self.apply(Range(), self.constant(0), self.term(count), self.constant(1))


@dataclass(frozen=True, eq=False)
class Term:
    """An operand. Its operators add nodes, and a number beside it takes its type."""

    operand: Operand
    speller: Speller

    @property
    def element(self) -> Element:
        return self.operand.element

    @property
    def declared(self) -> Shape:
        shape = self.speller.facts.shape(self.operand)
        if shape is None:
            raise NotSpelled
        return shape

    @property
    def rank(self) -> int:
        return len(self.declared)

    @property
    def shape(self) -> tuple[Extent, ...]:
        if DYNAMIC not in self.declared:
            return self.declared
        extents = self.speller.apply(ShapeOf(), self, element=INT64)
        return tuple(
            extents.take(self.speller.constant(at)) if n == DYNAMIC else n for at, n in enumerate(self.declared)
        )

    def unary(self, kind: str) -> Term:
        return self.speller.apply(Unary(kind), self)

    def binary(self, kind: str, other: Term | float) -> Term:
        return self.speller.apply(Binary(kind), self, self._like(other))

    def compare(self, kind: str, other: Term | float) -> Term:
        return self.speller.apply(Compare(kind), self, self._like(other), element=BOOL)

    def _like(self, other: Term | float) -> Term:
        return self.speller.term(other, self.element)

    def __add__(self, other: Term | float) -> Term:
        return self.binary("Add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self.binary("Sub", other)

    def __rsub__(self, other: float) -> Term:
        return self._like(other) - self

    def __mul__(self, other: Term | float) -> Term:
        return self.binary("Mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Term | float) -> Term:
        return self.binary("Div", other)

    def __floordiv__(self, other: Term | float) -> Term:
        return self.binary("FloorDiv", other)

    def __rfloordiv__(self, other: float) -> Term:
        return self._like(other) // self

    def __and__(self, other: Term) -> Term:
        return self.binary("And", other)

    def __or__(self, other: Term) -> Term:
        return self.binary("Or", other)

    def __lt__(self, other: Term | float) -> Term:
        return self.compare("Less", other)

    def __le__(self, other: Term | float) -> Term:
        return self.compare("LessEqual", other)

    def __ge__(self, other: Term | float) -> Term:
        return self.compare("GreaterEqual", other)

    def at_least(self, bound: Term | float) -> Term:
        return self.binary("Maximum", bound)

    def at_most(self, bound: Term | float) -> Term:
        return self.binary("Minimum", bound)

    def clamp(self, bounds: Bounds) -> Term:
        return self if bounds == UNBOUNDED else self.speller.apply(Clamp(bounds), self)

    def where(self, condition: Term, otherwise: Term | float) -> Term:
        return self.speller.apply(Select(), condition, self, self._like(otherwise), element=self.element)

    def cast(self, element: Element) -> Term:
        return self if element == self.element else self.speller.apply(Cast(), self, element=element)

    def real(self) -> Term:
        return self.speller.apply(Dequantize(), self, element=FLOAT32) if self.element.quantized else self

    def reduce(self, kind: str, *axes: int) -> Term:
        return self.speller.apply(Reduce(kind), self, self.speller.constant(axes))

    def reshape(self, *extents: Extent) -> Term:
        return self.speller.apply(Reshape(), self, self.speller.vector(extents))

    def with_axes(self, *axes: int) -> Term:
        return self.speller.apply(ExpandDims(), self, self.speller.constant(axes))

    def transpose(self, axes: Iterable[int]) -> Term:
        return self.speller.apply(Transpose(), self, self.speller.constant(list(axes)))

    def part(self, axis: int, start: Extent, stop: Extent = _END, step: int = 1) -> Term:
        return self.speller.apply(Slice(), self, *(self.speller.vector([x]) for x in (start, stop, axis, step)))

    def take(self, indices: Term, axis: int = 0, batch_dims: int = 0) -> Term:
        return self.speller.apply(Gather(axis, batch_dims), self, indices)

    def padded(self, amounts: Sequence[tuple[int, int]], value: float = 0) -> Term:
        """The amounts are those of the leading axes."""
        every_axis = self.speller.constant([*amounts, *[(0, 0)] * (self.rank - len(amounts))])
        return self.speller.apply(Pad(), self, every_axis, self._like(value))
