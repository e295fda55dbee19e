"""Sequences and optionals, as the tensors that stand for them. An optional is a sequence of at most one item."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import DYNAMIC, INT64, Element, Operand, Shape
from onert_py.loaders.onnx.declare import common
from onert_py.loaders.onnx.operator import Bundle, Operator, integers, require_tensors
from onert_py.loaders.onnx.shapes import extents, joined, reshaped

if TYPE_CHECKING:
    from onert_py.loaders.onnx.scope import Scope


@dataclass(eq=False, kw_only=True)
class Listed(Bundle):
    """Its items are known at load, so it costs nothing."""

    items: tuple[Operand, ...]
    home: Scope = field(repr=False)
    """Where it was made. It is packed there, and not in each pass of a loop that reads it."""

    @classmethod
    def of(cls, operator: Operator, element: Element, items: Iterable[Operand], is_optional: bool = False) -> Listed:
        return cls(element, items=tuple(items), home=operator.scope, is_optional=is_optional)

    @property
    def item_shapes(self) -> list[Shape | None]:
        return [item.shape for item in self.items]


@dataclass(eq=False, kw_only=True)
class Packed(Bundle):
    """Three tensors, whatever the number of its items and their shapes."""

    values: Operand
    """Those of all items, in a row."""
    extents: Operand
    """The shapes of all items, in a row."""
    starts: Operand
    """[items + 1, 2]: where each item starts in `values` and in `extents`, and then where those end."""
    item_shapes: list[Shape | None]
    """Each item fits one of these. There are none if it cannot have items."""

    @property
    def item_shape(self) -> Shape | None:
        return common(self.item_shapes)


def packed(operator: Operator, bundle: Operand) -> Packed:
    if isinstance(bundle, Packed):
        return bundle
    if not isinstance(bundle, Listed):
        raise ValueError("it got a tensor where a sequence belongs")
    if any(isinstance(item, Bundle) for item in bundle.items):
        raise UnsupportedError("an optional sequence that enters or leaves a branch or a loop")
    operator = replace(operator, scope=replace(operator.scope, nodes=bundle.home.nodes))
    rows = [reshaped(operator, item, -1) for item in bundle.items]
    shapes = [extents(operator, item) for item in bundle.items]
    starts = [integers([0, 0])]
    for row, shape in zip(rows, shapes):
        starts.append(operator.apply("Add", starts[-1], lengths_of(operator, row, shape)))
    return Packed(
        bundle.element,
        is_optional=bundle.is_optional,
        values=joined(operator, rows) if rows else Operand.constant(np.empty(0, bundle.element.dtype)),
        extents=joined(operator, shapes),
        starts=reshaped(operator, joined(operator, starts), -1, 2),
        item_shapes=bundle.item_shapes,
    )


def lengths_of(operator: Operator, *vectors: Operand) -> Operand:
    return joined(operator, [extents(operator, vector, 0, 1) for vector in vectors])


def as_tensors(operator: Operator, values: Iterable[Operand]) -> list[Operand]:
    """What enters or leaves a subgraph for these values."""
    tensors = []
    for value in values:
        if isinstance(value, Bundle):
            value = packed(operator, value)
            tensors += [value.values, value.extents, value.starts]
        else:
            tensors.append(value)
    return tensors


def any_of(alternatives: Sequence[Operand]) -> Operand:
    """A new value, of which is declared what holds for all of these."""
    first, bundles = alternatives[0], [x for x in alternatives if isinstance(x, Listed | Packed)]
    if len(bundles) < len(alternatives):
        return Operand(first.element, common([x.shape for x in require_tensors(list(alternatives))]))
    shapes = [shape for bundle in bundles for shape in bundle.item_shapes]
    return Packed(
        first.element,
        is_optional=bundles[0].is_optional,
        values=Operand(first.element, (DYNAMIC,)),
        extents=Operand(INT64, (DYNAMIC,)),
        starts=Operand(INT64, (DYNAMIC, 2)),
        item_shapes=[common(shapes)] if shapes else [],
    )


def declared_shapes(value: Operand) -> list[Shape | None]:
    return value.item_shapes if isinstance(value, Listed | Packed) else [value.shape]
