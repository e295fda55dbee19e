"""What can be done with a sequence whose length, or a position in which, only a run has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from onert_py.ir import DYNAMIC, INT64, Operand, Shape
from onert_py.loaders.onnx.bundles import Packed, lengths_of
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.shapes import END, counted, extent, extents, joined, product, reshaped
from onert_py.ops.gather import Gather
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import Reshape
from onert_py.ops.scatter import ScatterND
from onert_py.ops.slicing import Slice


def length(operator: Operator, sequence: Packed) -> Operand:
    """As a vector of one."""
    return operator.apply("Sub", extent(operator, sequence.starts, 0), integers(1))


def item_at(operator: Operator, sequence: Packed, position: Operand) -> Operand:
    start, end = _bounds(operator, sequence, position)
    values, shape = (
        _part(operator, row, _entry(operator, start, at), _entry(operator, end, at))
        for at, row in enumerate((sequence.values, sequence.extents))
    )
    return _shaped(operator, values, shape, sequence.item_shape)


def appended(operator: Operator, sequence: Packed, item: Operand) -> Packed:
    values = joined(operator, [sequence.values, reshaped(operator, item, -1)])
    shapes = joined(operator, [sequence.extents, extents(operator, item)])
    starts = joined(operator, [sequence.starts, reshaped(operator, lengths_of(operator, values, shapes), 1, 2)])
    item_shapes = [*sequence.item_shapes, item.shape]
    return replace(sequence, values=values, extents=shapes, starts=starts, item_shapes=item_shapes)


def inserted(operator: Operator, sequence: Packed, item: Operand, position: Operand) -> Packed:
    at = _from_start(operator, sequence, position)
    start = operator.compute(Gather(), [sequence.starts, reshaped(operator, at)])
    added = reshaped(operator, item, -1), extents(operator, item)
    values, shapes = _spliced(operator, sequence, start, start, [[row] for row in added])
    before = _part(operator, sequence.starts, 0, operator.apply("Add", at, integers(1)))
    after = operator.apply("Add", _part(operator, sequence.starts, at, END), lengths_of(operator, *added))
    starts, item_shapes = joined(operator, [before, after]), [*sequence.item_shapes, item.shape]
    return replace(sequence, values=values, extents=shapes, starts=starts, item_shapes=item_shapes)


def erased(operator: Operator, sequence: Packed, position: Operand) -> Packed:
    at = _from_start(operator, sequence, position)
    (start, end) = _bounds(operator, sequence, position)
    values, shapes = _spliced(operator, sequence, start, end, [[], []])
    after = _part(operator, sequence.starts, operator.apply("Add", at, integers(1)), END)
    after = operator.apply("Sub", after, operator.apply("Sub", end, start))
    starts = joined(operator, [_part(operator, sequence.starts, 0, at), after])
    return replace(sequence, values=values, extents=shapes, starts=starts)


def concatenated(operator: Operator, sequence: Packed, axis: int, is_new_axis: bool) -> Operand:
    count, declared = length(operator, sequence), sequence.item_shape
    rank = integers([-1 if declared is None else len(declared)])
    shapes = _shaped(operator, sequence.extents, joined(operator, [count, rank]), (DYNAMIC, DYNAMIC))
    # If the items differ on other axes, their values do not fill the largest extents, and a Reshape says so.
    shape = operator.compute(Reduce("Max"), [shapes, integers([0])])
    if is_new_axis:
        shape = _with_extent(operator, shape, axis, integers([1]), replaces=False)
        sizes = operator.apply("Expand", integers(1), count)
    else:
        sizes = operator.apply("Gather", shapes, integers(axis), axis=1)
    total = operator.compute(Reduce("Sum", keep_dims=True), [sizes, integers([0])])
    values = sequence.values
    if axis:
        outer, inner = _around(operator, shape, axis)
        rows = _shaped(operator, values, joined(operator, [operator.apply("Mul", outer, total), inner]), (DYNAMIC,) * 2)
        values = operator.compute(Gather(), [rows, _row_numbers(operator, sizes, outer, total)])
    if declared is not None:
        at = range(len(declared) + is_new_axis)[axis]
        declared = (*declared[:at], DYNAMIC, *declared[at + (not is_new_axis) :])
    return _shaped(operator, values, _with_extent(operator, shape, axis, total), declared)


def split(operator: Operator, x: Operand, axis: int, sizes: Operand, keeps_axis: bool) -> Packed:
    shape = extents(operator, x)
    count = extent(operator, sizes, 0)
    whole = extent(operator, x, axis)
    outer, inner = _around(operator, shape, axis)
    total = operator.compute(Reduce("Sum", keep_dims=True), [sizes, integers([0])])
    # Sizes that do not add up fail in this Reshape.
    values = _shaped(operator, x, joined(operator, [outer, total, inner]), (DYNAMIC,) * 3)
    if axis:
        rows = operator.apply("Flatten", values, axis=2)
        places = operator.apply("Unsqueeze", _row_numbers(operator, sizes, outer, whole), integers([2]))
        values = operator.compute(ScatterND(), [rows, places, values])
    before, after = (_for_each(operator, part, count) for part in _beside(operator, shape, axis))
    own = [operator.apply("Unsqueeze", sizes, integers([1]))] if keeps_axis else []
    shapes = operator.apply("Concat", before, *own, after, axis=1)
    ends = operator.apply("Mul", operator.apply("CumSum", sizes, integers(0)), operator.apply("Mul", outer, inner))
    places = counted(operator, operator.apply("Add", count, integers(1)))
    columns = joined(operator, [integers([0]), ends]), operator.apply("Mul", places, extent(operator, shapes, 1))
    declared = x.shape
    if declared is not None:
        at = range(len(declared))[axis]
        declared = (*declared[:at], *[DYNAMIC] * keeps_axis, *declared[at + 1 :])
    return Packed(
        x.element,
        values=reshaped(operator, values, -1),
        extents=reshaped(operator, shapes, -1),
        starts=operator.apply("Concat", *(reshaped(operator, column, -1, 1) for column in columns), axis=1),
        item_shapes=[declared],
    )


def _row_numbers(operator: Operator, sizes: Operand, outer: Operand, total: Operand) -> Operand:
    """[outer, total]: where each row of a whole lies, once its parts of shapes [outer, size] are laid end to end."""
    ends = operator.apply("CumSum", sizes, integers(0))
    zeros = operator.apply("Expand", integers(0), operator.apply("Add", total, integers(1)))
    ones = operator.apply("Expand", integers(1), extents(operator, sizes))
    ending_here = operator.apply("ScatterElements", zeros, ends, ones, reduction="add")
    owners = operator.apply("CumSum", _part(operator, ending_here, 0, -1), integers(0))
    size, first = (operator.compute(Gather(), [x, owners]) for x in (sizes, operator.apply("Sub", ends, sizes)))
    within = operator.apply("Sub", counted(operator, total), first)
    in_first_row = operator.apply("Add", operator.apply("Mul", first, outer), within)
    rows = operator.apply("Unsqueeze", counted(operator, outer), integers([1]))
    return operator.apply("Add", operator.apply("Mul", rows, size), in_first_row)


def _bounds(operator: Operator, sequence: Packed, position: Operand) -> list[Operand]:
    """The item's start and end. The gathers check the position."""
    tables = _part(operator, sequence.starts, 0, -1), _part(operator, sequence.starts, 1, END)
    return [operator.compute(Gather(from_end=True), [table, reshaped(operator, position)]) for table in tables]


def _from_start(operator: Operator, sequence: Packed, position: Operand) -> Operand:
    at = reshaped(operator, cast(operator, position, INT64), 1)
    wrapped = operator.apply("Add", at, length(operator, sequence))
    return operator.apply("Where", operator.apply("Less", at, integers(0)), wrapped, at)


def _spliced(
    operator: Operator, sequence: Packed, start: Operand, end: Operand, added: Sequence[list[Operand]]
) -> list[Operand]:
    """The values and the extents, with what is added in place of all between start and end."""
    rows = []
    for at, row in enumerate((sequence.values, sequence.extents)):
        before = _part(operator, row, 0, _entry(operator, start, at))
        after = _part(operator, row, _entry(operator, end, at), END)
        rows.append(joined(operator, [before, *added[at], after]))
    return rows


def _shaped(operator: Operator, x: Operand, shape: Operand, declared: Shape | None) -> Operand:
    """What is declared goes into the shape as constants, so that the compiler can rely on it too."""
    if declared is not None:
        entries = [_entry(operator, shape, at) if n == DYNAMIC else integers([n]) for at, n in enumerate(declared)]
        shape = joined(operator, entries)
    return operator.compute(Reshape(), [x, shape], shape=declared)


def _with_extent(operator: Operator, shape: Operand, axis: int, size: Operand, replaces: bool = True) -> Operand:
    """`axis` is its place in the result."""
    cut = axis if axis >= 0 else axis + 1 or END
    whole = _part(operator, shape, 0, cut), _part(operator, shape, cut, END)
    before, after = _beside(operator, shape, axis) if replaces else whole
    return joined(operator, [before, size, after])


def _beside(operator: Operator, shape: Operand, axis: int) -> tuple[Operand, Operand]:
    return _part(operator, shape, 0, axis), _part(operator, shape, axis + 1 or END, END)


def _around(operator: Operator, shape: Operand, axis: int) -> list[Operand]:
    """The products of the extents before the axis, and of those after it."""
    return [product(operator, part) for part in _beside(operator, shape, axis)]


def _for_each(operator: Operator, row: Operand, count: Operand) -> Operand:
    return operator.apply("Expand", row, joined(operator, [count, integers([1])]))


def _entry(operator: Operator, vector: Operand, at: int) -> Operand:
    return operator.compute(Gather(), [vector, integers([at])], shape=(1,))


def _part(operator: Operator, x: Operand, start: Operand | int, end: Operand | int) -> Operand:
    bounds = [bound if isinstance(bound, Operand) else integers([bound]) for bound in (start, end)]
    return operator.compute(Slice(), [x, *bounds], shape=x.shape and (DYNAMIC, *x.shape[1:]))
