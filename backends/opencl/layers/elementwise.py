"""Elementwise ops, with broadcasting."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import FLOATS, NARROW_INTEGERS, Argument, KernelRun, Layer, OpType, is_float
from onert_py.backends.opencl.layers.rescale import rescale_words
from onert_py.backends.opencl.layers.tables import evaluated, table_of
from onert_py.backends.opencl.layers.walk import Walk
from onert_py.backends.opencl.sources import functions
from onert_py.ir import FLOAT32, Array, Node, Op, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ops.elementwise import Binary, Clamp, Unary, product_rescale, sum_rescales
from onert_py.ops.logic import Select
from onert_py.ops.quantized import UNBOUNDED, Rounding, stored_bounds

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")


class _ElementwiseLayer(Layer[OpType]):
    def launch(self, kernel: str, defines: dict[str, object], shapes: list[Shape], *arguments: Argument) -> KernelRun:
        """`shapes` begins with the output's."""
        walk = Walk.broadcasting(shapes, self.tuning.span)
        return KernelRun(kernel, defines, walk.items, [walk.table, self.node.output, *arguments])

    def shapes(self, tensors: Tensors) -> list[Shape]:
        return [tensors[operand].shape for operand in (self.node.output, *self.node.present_inputs)]


class ElementwiseLayer(_ElementwiseLayer[Op]):
    types = (*FLOATS, "int32")

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        x = node.input(0)
        if any(operand.element.quantized for operand in (*node.present_inputs, node.output)):
            return "it has no rule for these quantized values"
        if any(other.element != x.element for other in node.present_inputs) or (
            node.output.element != x.element and node.output.element.dtype != np.bool_
        ):
            return "its inputs and output must have one type"
        return None if function_of(node) else f"no {node.op.name} kernel for {x.element}"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, inputs, out = self.op, self.node.present_inputs, self.node.output
        defines = self.type_defines(inputs[0], out) | {"FUNCTION": function_of(self.node)}
        activation = op.bounds if isinstance(op, Clamp) else op.activation if isinstance(op, Binary) else UNBOUNDED
        if is_float(inputs[0]):
            bounds = np.array(activation, np.float32)
        else:
            bounds = np.array(stored_bounds(inputs[0].element, activation), np.int32)
        if len(inputs) == 2:
            which = _ARITHMETIC.index(op.name) if op.name in _ARITHMETIC else 0
            yield self.launch("elementwise", defines | {"IS_BINARY": 1}, self.shapes(tensors), *inputs, which, bounds)
        else:
            yield self.launch("elementwise", defines, self.shapes(tensors), *inputs, *parameters_of(self.node), bounds)


def function_of(node: Node) -> str | None:
    """The macro of kernels/functions.h that computes the node."""
    if isinstance(node.op, Clamp):
        return "UNARY_Identity"
    if is_float(node.input(0)) and node.op.name in _ARITHMETIC:
        return "ARITHMETIC"
    if is_float(node.input(0)):
        prefixes = ["BINARY", "FLOAT_BINARY"] if len(node.inputs) == 2 else ["UNARY"]
    else:
        prefixes = ["BINARY"] if len(node.inputs) == 2 else []
    return next((f"{prefix}_{node.op.name}" for prefix in prefixes if node.op.name in functions(prefix)), None)


def parameters_of(node: Node) -> list[float]:
    """p and q of a unary function."""
    given = node.op.parameters if isinstance(node.op, Unary) else ()
    return [float(value) for value in (*given, 1, 1)[:2]]


class LookupLayer(_ElementwiseLayer[Op]):
    """Any function of one or two 8-bit inputs, or of one 16-bit input."""

    types = (*NARROW_INTEGERS, "bool")

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        return "its results do not fit a table" if table_of(node) is None else None

    def pack(self) -> None:
        table = table_of(self.node)
        assert table is not None
        is_shift = table.nbytes == 256 and (np.diff(table.view(np.uint8)) == 1).all()
        shift = int(table.view(np.uint8)[0]) if is_shift else -1
        self._arguments: list[Argument] = [shift, self.memory.upload(self.memory.as_stored(table))]

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        inputs = self.node.present_inputs
        row_length = 256 if len(inputs) == 2 else 0
        defines = self.copying_defines(self.node.output) | {"INPUT": self.copying_defines(inputs[0])["INPUT"]}
        yield self.launch("lookup", defines, self.shapes(tensors), inputs[0], inputs[-1], row_length, *self._arguments)


class RescaledBinaryLayer(_ElementwiseLayer[Binary]):
    """Sums, differences and products of int16 values, for which a table would be too large."""

    types = ("int16",)

    @classmethod
    def why_unsupported(cls, node: Node, op: Binary) -> str | None:
        elements = [operand.element for operand in (*node.present_inputs, node.output)]
        is_alike = all(element.quantized and element.dtype == np.int16 for element in elements)
        return None if is_alike and op.rounding is Rounding.TWICE else "it has no rule for these int16 values"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, inputs, y = self.op, self.node.present_inputs, self.node.output
        a, b, out = (operand.element for operand in (*inputs, y))
        if op.kind == "Mul":
            headroom, rescales = 0, [product_rescale(a, b, out)] * 3
        else:
            headroom, *rescales = sum_rescales(a, b, out)
        words = np.ravel(list(map(rescale_words, rescales)))
        numbers = [*words, a.zero_point, b.zero_point, out.zero_point, headroom, *stored_bounds(out, op.activation)]
        defines = self.type_defines(y, y) | {"FUNCTION": f"BINARY_{op.kind}", "ROUNDING": op.rounding.name}
        yield self.launch("rescaled_binary", defines, self.shapes(tensors), *inputs, np.array(numbers, np.int32))


class QuantizeLayer(_ElementwiseLayer[Op]):
    types = FLOATS

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        out = node.output.element
        return None if out.quantized and out.dtype.name in NARROW_INTEGERS else f"no Quantize kernel to {out}"

    def pack(self) -> None:
        """Bisects, for each result, over all floats in order. Results never fall as the input grows."""
        lowest, highest = self.node.output.element.limits
        results = np.arange(lowest, highest + 1)
        infinity = int(np.float32(np.inf).view(np.int32))
        below = np.full(results.size, -infinity - 1, np.int64)
        above = np.full(results.size, infinity, np.int64)
        while (above - below > 1).any():
            middle = (below + above + 1) // 2
            reaches = self._quantized(_nth_floats(middle)) >= results
            below = np.where(reaches, below, middle)
            above = np.where(reaches, middle, above)
        of_nan = int(self._quantized(np.array([np.nan], np.float32))[0])
        self._arguments: list[Argument] = [self.memory.upload(_nth_floats(above)), lowest, of_nan]

    def _quantized(self, values: Array) -> Array:
        return evaluated(self.op, [FLOAT32], [values], self.node.output.element)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        x = self.node.input(0)
        yield self.launch("quantize", self.type_defines(x, self.node.output), self.shapes(tensors), x, *self._arguments)


def _nth_floats(ranks: Array) -> Array:
    """Counting from zero, in both directions."""
    return np.copysign(np.abs(ranks).astype(np.int32).view(np.float32), ranks.astype(np.float32))


class CastLayer(_ElementwiseLayer[Op]):
    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        x, out = self.node.input(0), self.node.output
        defines = self.type_defines(x, out) | {"TO_BOOL": int(out.element.dtype == np.bool_)}
        if not is_float(x):
            defines["NUMBER"] = self.c_type(x)
        yield self.launch("cast", defines, self.shapes(tensors), x)


class SelectLayer(_ElementwiseLayer[Select]):
    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, inputs = self.op, self.node.present_inputs
        shapes = self.shapes(tensors)
        shapes[1] = op.condition_shape(tensors[inputs[0]], tensors[inputs[1]])
        yield self.launch("choose", self.copying_defines(self.node.output), shapes, *inputs)
