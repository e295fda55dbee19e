"""How an op that reads a transposed tensor is restated to read it as it was."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from onert_py.compiler.passes.building import constant_integers, integers, inverse
from onert_py.ir import DYNAMIC, Node, Op, Operand, Shape
from onert_py.ir.facts import Facts
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.logic import Select
from onert_py.ops.movement import BorderPad, Concat, Pad, Tile
from onert_py.ops.reduction import ArgMinMax, Reduce
from onert_py.ops.reshape import ExpandDims, Identity, Reshape, Squeeze
from onert_py.ops.slicing import Reverse, Slice, Split

_ON_EVERY_INPUT = (Elementwise, Identity, Concat)
_ON_FIRST_INPUT = (Pad, BorderPad, Tile, Slice, Split, Reverse, Reduce, ArgMinMax, Squeeze, ExpandDims, Reshape)


@dataclass(frozen=True)
class Restated:
    op: Op
    arguments: list[Operand | None]
    """The inputs that follow the data."""
    permutation: Shape
    """What is left to apply to the outputs."""


def data_inputs(node: Node) -> list[Operand]:
    """The inputs that a Transpose can sink through."""
    if isinstance(node.op, _ON_EVERY_INPUT) and not (isinstance(node.op, Select) and node.op.by_rows):
        return node.present_inputs
    return node.present_inputs[:1] if isinstance(node.op, _ON_FIRST_INPUT) else []


def restate(node: Node, permutation: Shape, facts: Facts) -> Restated | None:
    """Axis i of the node's data is axis permutation[i] of what the restated op reads."""
    op, rank = node.op, len(permutation)
    if isinstance(op, Concat):
        return Restated(replace(op, axis=permutation[op.axis]), [], permutation) if -rank <= op.axis < rank else None
    if isinstance(op, _ON_EVERY_INPUT):
        return Restated(op, [], permutation)
    if isinstance(op, Reshape):
        return _merging(op, node, permutation, facts)
    arguments = node.inputs[1:]
    if isinstance(op, Pad | BorderPad | Tile):
        by_axis = node.input(1).data
        if by_axis is None or by_axis.shape[:1] != (rank,):
            return None
        return Restated(op, [Operand.constant(by_axis[list(inverse(permutation))]), *arguments[1:]], permutation)

    at = 3 if isinstance(op, Slice) else 1
    axes = constant_integers(node.optional_input(at))
    if isinstance(op, Slice) and not node.optional_input(at) and node.input(1).is_constant:
        axes = tuple(range(node.input(1).tensor.size))
    if axes is None:
        return None
    if isinstance(op, ExpandDims):
        return _expanding(op, axes, permutation)
    if not all(-rank <= axis < rank for axis in axes):
        return None
    moved = [permutation[axis] for axis in axes]
    if isinstance(op, Reduce) and _are_neighbours({axis % rank for axis in axes}) and not _are_neighbours(set(moved)):
        return None
    if isinstance(op, Squeeze) or (isinstance(op, Reduce | ArgMinMax) and not op.keep_dims):
        permutation = _without(permutation, moved)
    return Restated(op, [*arguments[: at - 1], integers(moved), *arguments[at:]], permutation)


def _expanding(op: ExpandDims, axes: Shape, permutation: Shape) -> Restated | None:
    rank = len(permutation) + len(axes)
    old = [axis for axis in range(rank) if axis not in axes and axis - rank not in axes]
    if len(old) != len(permutation):
        return None
    moved = dict(zip(old, (old[axis] for axis in permutation)))
    return Restated(op, [integers(axes)], tuple(moved.get(axis, axis) for axis in range(rank)))


def _merging(op: Reshape, node: Node, permutation: Shape, facts: Facts) -> Restated | None:
    """A Reshape that joins the last axes, as from an image to a list of pixels, if they are neighbours anyway."""
    shape, target = facts.shape(node.input(0)), constant_integers(node.inputs[1])
    if not shape or not target or not len(target) < len(shape) == len(permutation) or target[-1] == 0:
        return None
    *leading, joined = target
    if not all(n == extent > 0 or (n == 0 and op.zero_copies) for n, extent in zip(leading, shape)):
        return None
    run = permutation[len(leading) :]
    if run != tuple(range(run[0], run[0] + len(run))):
        return None
    left = _without(permutation, run[1:])
    extents = [0 if shape[at] == DYNAMIC else shape[at] for at in range(len(leading))]
    if any(extent == 0 and not at == left[at] == permutation[at] for at, extent in enumerate(extents)):
        return None
    return Restated(Reshape(zero_copies=True), [integers([*extents, joined][at] for at in inverse(left))], left)


def _without(permutation: Shape, dropped: Collection[int]) -> Shape:
    left = [axis for axis in permutation if axis not in dropped]
    return tuple(map(sorted(left).index, left))


def _are_neighbours(axes: set[int]) -> bool:
    return not axes or max(axes) - min(axes) == len(axes) - 1
