"""Operators that read or write at positions which a tensor gives, and those that find positions."""

from __future__ import annotations

from onert_py.ir import INT64, Op, Operand
from onert_py.loaders.onnx.casts import FLOAT64, cast
from onert_py.loaders.onnx.layout import transposed
from onert_py.loaders.onnx.operator import Operator, converts, integers, scalar
from onert_py.loaders.onnx.shapes import END, axes_from, counted, extent, extents, reshaped
from onert_py.ops.detection import SuppressByClass
from onert_py.ops.elementwise import Binary
from onert_py.ops.gather import Gather, GatherElements, GatherND, ReverseSequence
from onert_py.ops.reshape import Squeeze
from onert_py.ops.scatter import ColumnsToImage, Combiner, OneHot, ScatterElements, ScatterND
from onert_py.ops.search import NonZero, UniqueSlices
from onert_py.ops.slicing import Slice

_COMBINERS: dict[str, Combiner | None] = {
    "none": None,
    "add": "Sum",
    "mul": "Prod",
    "max": "Max",
    "min": "Min",
    "mean": "Sum",
}


@converts("Gather")
def gather(operator: Operator) -> Op | Operand:
    axis, indices = operator.attribute("axis", 0), operator.input(1).data
    if indices is None or indices.ndim:
        return Gather(axis, from_end=True)
    start, axes = int(indices), integers([axis])
    part = operator.compute(Slice(), [operator.input(0), integers([start]), integers([start + 1 or END]), axes])
    return operator.compute(Squeeze(), [part, axes])


@converts("GatherND")
def gather_nd(operator: Operator) -> Op:
    return GatherND(operator.attribute("batch_dims", 0), from_end=True)


@converts("GatherElements")
def gather_elements(operator: Operator) -> Op:
    return GatherElements(operator.attribute("axis", 0))


@converts("Scatter", "ScatterElements", "ScatterND")
def scatter(operator: Operator) -> Op | Operand:
    combiner = operator.choice("reduction", _COMBINERS, "none")
    axis = operator.attribute("axis", 0)
    op = ScatterND(combiner, from_end=True) if operator.code == "ScatterND" else ScatterElements(axis, combiner)
    if operator.attribute("reduction", "none") != "mean":
        return op
    is_integer = operator.output.element.dtype.kind in "iu"
    x, updates = (cast(operator, operator.input(at), INT64 if is_integer else FLOAT64) for at in (0, 2))
    ones = [operator.apply("Expand", scalar(1, each), extents(operator, each)) for each in (x, updates)]
    sums, counts = (operator.compute(op, [start, operator.input(1), added]) for start, added in ((x, updates), ones))
    means = operator.compute(Binary("FloorDiv" if is_integer else "Div"), [sums, counts])
    return cast(operator, means, operator.output.element)


@converts("TensorScatter")
def tensor_scatter(operator: Operator) -> None:
    cache = operator.input(0)
    update = operator.input(1)
    axis = operator.attribute("axis", -2)

    def along(vector: Operand, first: int) -> Operand:
        ones = operator.apply("Expand", integers(1), extents(operator, axes_from(operator, cache, first)))
        return operator.apply("Reshape", vector, operator.apply("ScatterElements", ones, integers([0]), integers([-1])))

    positions = along(counted(operator, extent(operator, update, axis)), axis)
    if starts := operator.optional_input(2):
        positions = operator.apply("Add", positions, along(starts, 0))
    if operator.choice("mode", {"linear": False, "circular": True}, "linear"):
        positions = operator.apply("Mod", positions, extent(operator, cache, axis))
    positions = operator.apply("Expand", positions, extents(operator, update))
    operator.emit(ScatterElements(axis), [cache, positions, update])


@converts("ReverseSequence")
def reverse_sequence(operator: Operator) -> Op:
    return ReverseSequence(operator.attribute("time_axis", 0), operator.attribute("batch_axis", 1))


@converts("OneHot")
def one_hot(operator: Operator) -> None:
    indices, depth = (cast(operator, operator.input(at), INT64) for at in (0, 1))
    off, on = (operator.apply("Gather", operator.input(2), integers(at)) for at in (0, 1))
    operator.emit(OneHot(operator.attribute("axis", -1), from_end=operator.opset >= 11), [indices, depth, on, off])


@converts("NonZero")
def non_zero(operator: Operator) -> Operand:
    return transposed(operator, operator.compute(NonZero(), operator.inputs, INT64, (-1, -1)), (1, 0))


@converts("Compress")
def compress(operator: Operator) -> None:
    x = operator.input(0) if "axis" in operator.attributes else reshaped(operator, operator.input(0), -1)
    chosen = reshaped(operator, operator.compute(NonZero(), [operator.input(1)], INT64, (-1, 1)), -1)
    operator.emit(Gather(operator.attribute("axis", 0)), [x, chosen])


@converts("Unique")
def unique(operator: Operator) -> None:
    x = operator.input(0) if "axis" in operator.attributes else reshaped(operator, operator.input(0), -1)
    operator.emit(UniqueSlices(operator.attribute("axis", 0), bool(operator.attribute("sorted", 1))), [x])


@converts("Trilu")
def trilu(operator: Operator) -> Operand:
    x, k = operator.input(0), operator.optional_input(1) or integers(0)
    comparison = "GreaterOrEqual" if operator.attribute("upper", 1) else "LessOrEqual"
    return operator.apply("Where", operator.apply(comparison, _diagonal_numbers(operator, x), k), x, scalar(0, x))


@converts("EyeLike")
def eye_like(operator: Operator) -> Operand:
    ones = operator.apply("Equal", _diagonal_numbers(operator, operator.input(0)), integers(operator.attribute("k", 0)))
    return cast(operator, ones, operator.output.element)


def _diagonal_numbers(operator: Operator, x: Operand) -> Operand:
    """For each place in x's matrices, its column less its row."""
    rows, columns = (counted(operator, extent(operator, x, axis)) for axis in (-2, -1))
    return operator.apply("Sub", columns, operator.apply("Unsqueeze", rows, integers([1])))


@converts("Col2Im")
def col2im(operator: Operator) -> Op:
    return ColumnsToImage(*(operator.attribute(name, ()) for name in ("strides", "dilations", "pads")))


@converts("NonMaxSuppression")
def non_max_suppression(operator: Operator) -> Op:
    return SuppressByClass(operator.choice("center_point_box", {0: False, 1: True}, 0))
