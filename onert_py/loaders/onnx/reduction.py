"""Operators that combine, rank or count the values along some axes."""

from __future__ import annotations

import numpy as np

from onert_py.ir import INT64, Element, Op, Operand
from onert_py.loaders.onnx.casts import cast, widened
from onert_py.loaders.onnx.declare import is_static
from onert_py.loaders.onnx.operator import Operator, converts, integers, scalar
from onert_py.loaders.onnx.shapes import all_axes, extent, extents, reshaped
from onert_py.ops.elementwise import Clamp, Unary
from onert_py.ops.linear_algebra import Determinant
from onert_py.ops.reduction import ArgMinMax, CumProd, CumSum, Reduce
from onert_py.ops.scatter import OneHot
from onert_py.ops.search import TopK

_STEPS = {
    **{f"Reduce{kind}": (None, kind, None) for kind in ("Max", "Mean", "Min", "Prod", "Sum")},
    "ReduceL1": ("Abs", "Sum", None),
    "ReduceL2": ("Square", "Sum", "Sqrt"),
    "ReduceLogSum": (None, "Sum", "Log"),
    "ReduceSumSquare": ("Square", "Sum", None),
}
"""The function of each value, the reduction, and the function of its result."""


@converts(*_STEPS)
def reduce(operator: Operator) -> Operand:
    before, kind, after = _STEPS[operator.code]
    x = _as_float(operator) if after else widened(operator, operator.input(0))
    x = operator.compute(Unary(before), [x]) if before else x
    x = operator.compute(Reduce(kind, bool(operator.attribute("keepdims", 1))), [x, _axes(operator)])
    return cast(operator, operator.compute(Unary(after), [x]) if after else x, operator.output.element)


@converts("ReduceLogSumExp")
def log_sum_exp(operator: Operator) -> Operand:
    """Relative to the largest value, so that nothing overflows."""
    x, axes = _as_float(operator), _axes(operator)
    limit = float(np.finfo(x.element.dtype).max)
    peak = operator.compute(Clamp((-limit, limit)), [operator.compute(Reduce("Max", True), [x, axes])])
    total = operator.compute(Reduce("Sum", True), [operator.apply("Exp", operator.apply("Sub", x, peak)), axes])
    result = operator.apply("Add", operator.apply("Log", total), peak)
    if not operator.attribute("keepdims", 1):
        result = operator.apply("Squeeze", result, axes)
    return cast(operator, result, operator.output.element)


def _as_float(operator: Operator) -> Operand:
    x = operator.input(0)
    return cast(operator, x, Element.of(np.promote_types(widened(operator, x).element.dtype, np.float32)))


def _axes(operator: Operator) -> Operand:
    """No axes means all of them, unless the operator says that it means none."""
    axes = operator.integers(1, "axes") or integers([])
    if operator.attribute("noop_with_empty_axes", 0) or (is_static(axes.shape) and axes.shape != (0,)):
        return axes
    every = all_axes(operator, operator.input(0))
    is_empty = operator.apply("Equal", extents(operator, axes), integers(0))
    return operator.apply("Concat", axes, operator.apply("Tile", every, cast(operator, is_empty, INT64)), axis=0)


@converts("ArgMax", "ArgMin")
def arg_extreme(operator: Operator) -> None:
    keep_dims = bool(operator.attribute("keepdims", 1))
    last = bool(operator.attribute("select_last_index", 0))
    op = ArgMinMax("Max" if operator.code == "ArgMax" else "Min", keep_dims, last)
    operator.emit(op, [operator.input(0), integers(operator.attribute("axis", 0))])


@converts("Hardmax")
def hardmax(operator: Operator) -> Operand:
    x = operator.input(0)
    axis = operator.attribute("axis", -1 if operator.opset >= 13 else 1)
    if operator.opset < 13:
        rows = operator.apply("Hardmax", operator.apply("Flatten", x, axis=axis))
        return operator.apply("Reshape", rows, extents(operator, x), allowzero=1)
    best = operator.compute(ArgMinMax("Max"), [x, integers(axis)], INT64)
    return operator.compute(OneHot(axis), [best, extent(operator, x, axis), scalar(1, x), scalar(0, x)], x.element)


@converts("CumSum", "CumProd")
def cumulative(operator: Operator) -> Operand:
    op_type = CumSum if operator.code == "CumSum" else CumProd
    op = op_type(bool(operator.attribute("exclusive", 0)), bool(operator.attribute("reverse", 0)))
    result = operator.compute(op, [widened(operator, operator.input(0)), operator.input(1)])
    return cast(operator, result, operator.output.element)


@converts("TopK")
def top_k(operator: Operator) -> Operand:
    x = widened(operator, operator.input(0))
    k = operator.integers(1, "k") or operator.input(1)
    op = TopK(operator.attribute("axis", -1), bool(operator.attribute("largest", 1)))
    values = Operand(x.element)
    operator.emit(op, [x, reshaped(operator, k)], [values, *operator.outputs[1:]])
    return cast(operator, values, operator.output.element)


@converts("Det")
def determinant(operator: Operator) -> Op:
    return Determinant()
