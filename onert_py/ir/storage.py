"""Where a tensor lies: in an arena, or within another tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from onert_py.ir.types import Element, Shape

if TYPE_CHECKING:
    from onert_py.ir.graph import Operand


@dataclass(frozen=True)
class Storage:
    """A row-major tensor at a byte offset. Aliases are storages with one offset and different shapes."""

    offset: int
    element: Element
    shape: Shape
    room: Shape | None = None
    """If there are gaps: the shape of a row-major tensor in whose corner it lies."""


class Part(NamedTuple):
    """A tensor that lies in a larger one, so that no copy need join them or split them."""

    whole: Operand
    offset: int
    """In bytes."""
    pitch: int | None
    """The values from the start of one row to the next, if there are gaps. See IFunction.takes_pitch."""
