"""What follows the sums of a weighted op: bias, rescale and clamp, and the nodes that are fused on to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.backends.opencl.layers.base import BYTES, NARROW_INTEGERS, Argument, is_float
from onert_py.backends.opencl.layers.elementwise import ElementwiseLayer, function_of, parameters_of
from onert_py.backends.opencl.layers.rescale import rescale_words
from onert_py.backends.opencl.layers.tables import table_of
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.ir import DYNAMIC, Array, Node, Operand, Shape
from onert_py.ops.convolution import Weighted
from onert_py.ops.elementwise import Binary, Elementwise, Unary
from onert_py.ops.quantized import UNBOUNDED, Rounding, stored_bounds


def why_unsupported_sums(node: Node) -> str | None:
    """For any weighted op."""
    op = node.op
    x = node.input(0)
    weights = node.input(1)
    bias = node.optional_input(2)
    y = node.output
    assert isinstance(op, Weighted)
    if bias and not bias.is_constant:
        return "the bias must be constant"
    if is_float(x) and is_float(y):
        return None
    if bias and is_float(bias):
        return "no kernel adds a real bias to integer sums"
    allowed = (x, NARROW_INTEGERS), (weights, BYTES), (y, NARROW_INTEGERS)
    if not all(each.element.quantized and each.element.dtype.name in names for each, names in allowed):
        return f"no {op.name} kernel from {x.element} and {weights.element} to {y.element}"
    # The kernels round 64-bit sums by one rule, and 32-bit sums by the others. Rounding twice starts by wrapping.
    has_long_sums = x.element.dtype.itemsize > 1 and not op.narrow_sums and op.rounding is not Rounding.TWICE
    if has_long_sums != (op.rounding is Rounding.ONCE_15_BIT):
        return f"no kernel rounds sums of {x.element} by the rule {op.rounding.name}"
    return None


@dataclass(frozen=True)
class Epilogue:
    """A weighted node, then perhaps the addition of a residual, then perhaps an activation function."""

    head: Node
    addition: Node | None = None
    activation: Node | None = None
    is_swish: bool = False
    """The activation is the product of a value and its logistic function."""

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> Epilogue | None:
        """For a chain of nodes, if kernels/epilogue.h can run it."""
        head, *rest = nodes
        addition = rest.pop(0) if rest and _is_addition(rest[0], head.output) else None
        if _is_swish(rest, (addition or head).output):
            return cls(head, addition, rest[-1], is_swish=True)
        activation = rest.pop(0) if rest and _is_activation(rest[0], addition or head, head) else None
        same_type = all(node.output.element.dtype == head.output.element.dtype for node in nodes)
        return cls(head, addition, activation) if same_type and not rest else None

    @property
    def residual(self) -> Operand | None:
        terms = self.addition.present_inputs if self.addition else ()
        return next((x for x in terms if x is not self.head.output), None)

    @property
    def output(self) -> Operand:
        return (self.activation or self.addition or self.head).output

    @property
    def defines(self) -> dict[str, object]:
        defines: dict[str, object] = {}
        if not is_float(self.output):
            defines["ROUNDING"] = self._op.rounding.name
            defines["NUMBER"] = "long" if self._op.rounding is Rounding.ONCE_15_BIT else "int"
        elif self.is_swish:
            defines["FUNCTION"] = "UNARY_Swish"
        elif self._slopes is not None:
            defines["HAS_SLOPES"] = 1
        elif self.activation:
            defines["FUNCTION"] = function_of(self.activation)
        return defines

    def only_shrinks(self, largest_sum: int) -> bool:
        """Whether kernels/rescale.h may take its shorter way, for sums that reach this far before the bias."""
        x = self.head.input(0)
        weights = self.head.input(1)
        bias = self.head.optional_input(2)
        if is_float(x) or self._op.rounding is not Rounding.TWICE:
            return False
        multiplier, exponent = self._op.rescale(x.element, weights.element, self.head.output.element).fixed_point()
        largest_bias = int(np.abs(bias.tensor.data.astype(np.float64)).max()) if bias else 0
        return largest_sum + largest_bias < 2**30 and bool(((exponent < 0) | (multiplier == 0)).all())

    def terms(self, channels: int, bias_offsets: Array | int = 0) -> Array:
        """The per-channel constants, as [channels, terms]. The sums are too large by `bias_offsets`."""
        x = self.head.input(0)
        weights = self.head.input(1)
        bias = self.head.optional_input(2)
        if is_float(x):
            terms = [bias.tensor.real() if bias else 0, 0 if self._slopes is None else self._slopes]
        else:
            rescale = self._op.rescale(x.element, weights.element, self.head.output.element)
            terms = [(bias.tensor.data.ravel().astype(np.int64) if bias else 0) - bias_offsets, *rescale_words(rescale)]
        is_long = self._op.rounding is Rounding.ONCE_15_BIT
        columns = [np.broadcast_to(np.ravel(term), channels) for term in terms]
        return np.stack(columns, -1).astype(np.float32 if is_float(x) else np.int64 if is_long else np.int32)

    def arguments(self, memory: DeviceMemory) -> list[Argument]:
        """EPILOGUE_PARAMETERS. Where there is no residual, the output stands in and is not read."""
        has_residual, out = self.addition is not None, self.head.output.element
        if is_float(self.output):
            last_op = self.addition.op if self.addition else None
            last_bounds = last_op.activation if isinstance(last_op, Binary) else UNBOUNDED
            parameters = parameters_of(self.activation or self.head)
            with np.errstate(over="ignore"):
                stored = np.array([has_residual, *self._op.activation, *last_bounds, *parameters], np.float32)
        else:
            has_table = self.output is not self.head.output
            numbers = [has_residual, *stored_bounds(out, self._op.activation), out.zero_point, has_table]
            stored = np.append(np.array(numbers, np.int32).view(np.uint8), self._table().view(np.uint8))
        return [self.residual or self.output, memory.upload(stored)]

    @property
    def _op(self) -> Weighted:
        assert isinstance(self.head.op, Weighted)
        return self.head.op

    @property
    def _slopes(self) -> Array | None:
        slopes = None if self.is_swish else self.activation and self.activation.optional_input(1)
        return slopes.tensor.data if slopes else None

    def _table(self) -> Array:
        """The last output, by the bytes of the residual and of the weighted node's result."""
        table = np.arange(256, dtype=np.uint8)
        if self.addition and (sums := table_of(self.addition)) is not None:
            table = sums if self.addition.input(0) is self.head.output else sums.T
        if self.activation and (results := table_of(self.activation)) is not None:
            table = results[table.view(np.uint8)]
        return table


def _is_addition(node: Node, result: Operand) -> bool:
    if not isinstance(node.op, Binary) or node.op.kind != "Add" or not _has_kernel(node):
        return False
    others = [x for x in node.present_inputs if x is not result]
    if len(others) != 1 or others[0].is_constant or others[0].element.dtype != result.element.dtype:
        return False
    return _may_be_equal(others[0].shape, result.shape)


def _may_be_equal(a: Shape | None, b: Shape | None) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(DYNAMIC in pair or pair[0] == pair[1] for pair in zip(a, b))


def _is_activation(node: Node, before: Node, head: Node) -> bool:
    if not isinstance(node.op, Elementwise) or node.input(0) is not before.output or not _has_kernel(node):
        return False
    if not is_float(before.output):
        return len(node.inputs) == 1
    if isinstance(node.op, Binary) and node.op.kind == "PRelu" and node.op.activation == UNBOUNDED:
        slopes, weights = node.input(1).data, head.input(1).tensor
        # More axes than the result has would change its shape.
        fits = slopes is not None and slopes.ndim <= (weights.rank if weights.rank > 2 else 1)
        return slopes is not None and fits and (slopes.size == 1 or slopes.size == slopes.shape[-1] == weights.shape[0])
    return isinstance(node.op, Unary)


def _is_swish(nodes: Sequence[Node], x: Operand) -> bool:
    if len(nodes) != 2 or not is_float(x) or not all(map(_has_kernel, nodes)):
        return False
    gate, product = nodes
    is_gate = isinstance(gate.op, Unary) and gate.op.kind == "Logistic" and gate.input(0) is x
    is_product = isinstance(product.op, Binary) and product.op.kind == "Mul" and product.op.activation == UNBOUNDED
    return is_gate and is_product and set(product.inputs) == {x, gate.output}


def _has_kernel(node: Node) -> bool:
    if node.output.element.dtype.name in BYTES:
        return table_of(node) is not None
    return not ElementwiseLayer.why_unsupported(node, node.op)
