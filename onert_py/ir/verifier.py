"""Checks that a graph is well formed. Shapes are checked when they are inferred, before any kernel sees them."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from functools import cache

import numpy as np

from onert_py.errors import ModelError
from onert_py.ir.dims import maximum
from onert_py.ir.graph import Graph, Node, Operand
from onert_py.ir.op import Op
from onert_py.ir.types import DYNAMIC, Shape, Tensor

MAX_RANK = 16
MAX_TENSOR_BYTES = 1 << 34


def verify(graph: Graph) -> None:
    """Raise ModelError unless each operand is sound and defined once before its use, and each node's types fit."""
    defined: set[Operand] = set()

    def define(operand: Operand) -> None:
        if operand in defined or operand.is_constant:
            raise ModelError(f"tensor {operand.name!r} is written twice, or is a constant that is written")
        _verify_operand(operand)
        defined.add(operand)

    def use(operand: Operand, user: object) -> None:
        if operand not in defined:
            if not operand.is_constant:
                raise ModelError(f"{user} reads tensor {operand.name!r}, which nothing has written")
            _verify_operand(operand)
            defined.add(operand)

    for operand in graph.inputs:
        define(operand)
    for node in graph.nodes:
        for operand in node.present_inputs:
            use(operand, node)
        for operand in node.outputs:
            define(operand)
        _verify_node(node)
    for operand in graph.outputs:
        use(operand, "the list of outputs")


def is_too_large(shape: Shape, item_bytes: int) -> bool:
    """An empty axis counts as 1, since loops over the other axes still take their time."""
    return math.prod(maximum(extent, 1) for extent in shape) * item_bytes > MAX_TENSOR_BYTES


def _verify_node(node: Node) -> None:
    try:
        if node.op.subgraphs:
            node.op.check_calls([x.element for x in node.present_inputs], [x.element for x in node.outputs])
        elif node.op.pure:
            _verify_arity(node)
            inputs = [operand.element if operand else None for operand in node.inputs]
            for output in node.outputs if node.op.outputs_alike else node.outputs[:1]:
                node.op.check(inputs, output.element)
    except ValueError as error:
        raise ModelError(f"{node}: {error}") from None


def _verify_arity(node: Node) -> None:
    required, most = _arity(type(node.op))
    absent = (at for at, operand in enumerate(node.inputs) if operand is None)
    is_counted_right = required <= len(node.inputs) <= most and node.outputs
    if not is_counted_right or not all(_may_be_absent(type(node.op), at) for at in absent):
        raise ModelError(
            f"{node} has {len(node.present_inputs)} inputs and {len(node.outputs)} outputs, which is wrong"
        )


@cache
def _arity(op_type: type[Op]) -> tuple[int, float]:
    """How many leading inputs must be present, and how many there may be, read from evaluate(self, out, ...)."""
    parameters = _parameters(op_type.evaluate)[2:]
    named = [parameter for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
    optional = (index for index, parameter in enumerate(named) if "None" in str(parameter.annotation))
    return next(optional, len(named)), len(named) if len(named) == len(parameters) else math.inf


@cache
def _may_be_absent(op_type: type[Op], position: int) -> bool:
    """Not if infer() or evaluate() annotates that input as a plain Tensor."""
    signatures = _parameters(op_type.infer)[1:], _parameters(op_type.evaluate)[2:]
    return all(each[min(position, len(each) - 1)].annotation not in ("Tensor", Tensor) for each in signatures if each)


def _parameters(method: Callable[..., object]) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(method).parameters.values() if each.kind is not each.VAR_KEYWORD]


def _verify_operand(operand: Operand) -> None:
    if problem := _shape_problem(operand) or _quantization_problem(operand):
        raise ModelError(f"tensor {operand.name!r} {problem}")


def _shape_problem(operand: Operand) -> str | None:
    shape = operand.shape or ()
    if len(shape) > MAX_RANK:
        return f"has {len(shape)} dimensions; the limit is {MAX_RANK}"
    if min(shape, default=0) < DYNAMIC:
        return f"has the impossible shape {list(shape)}"
    if is_too_large(shape, operand.element.dtype.itemsize):
        return f"of shape {list(shape)} is past the limit of {MAX_TENSOR_BYTES >> 30} GiB"
    if operand.data is not None and operand.data.dtype != operand.element.dtype:
        return f"is declared as {operand.element.dtype} but holds {operand.data.dtype}"
    return None


def _quantization_problem(operand: Operand) -> str | None:
    quantization = operand.element.quantization
    if quantization is None:
        return None
    if quantization.scales.shape != quantization.zero_points.shape:
        return f"has {quantization.scales.size} scales but {quantization.zero_points.size} zero points"
    if not np.isfinite(quantization.scales).all():
        return "has a scale that is not a finite number"
    (low, high), points = operand.element.limits, quantization.zero_points
    if outside := [point for point in (points.min(initial=0), points.max(initial=0)) if not low <= point <= high]:
        return f"has the zero point {outside[0]}, which {operand.element.dtype} cannot hold"
    if quantization.per_tensor:
        if not (operand.is_constant or quantization.scale > 0):
            return f"has the impossible scale {quantization.scale}"
    elif operand.shape is not None and not quantization.block_size:
        extent = operand.shape[quantization.axis : quantization.axis + 1]
        if extent not in ((quantization.scales.size,), (DYNAMIC,)):
            return f"of shape {list(operand.shape)} has {quantization.scales.size} scales on axis {quantization.axis}"
    return None
