"""A weighted op's numbers in the terms of a dot product, and the way from its sums back to the op's result."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from onert_py.backends.cpu.codegen.dot import Dot, word_dot
from onert_py.backends.cpu.codegen.values import F32, F64, I32
from onert_py.backends.cpu.convolution.byte_weights import Product, as_bytes, fits
from onert_py.backends.cpu.formula.tensor_values import FLOAT16, NARROW, TensorValue, requantized, sign_offset
from onert_py.backends.cpu.kernels.block_quantizer import STEP
from onert_py.backends.cpu.kernels.formula import Expr
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.target import Target
from onert_py.ir import FLOAT32, INT32, Array, Node, Tensor
from onert_py.ops.convolution import Conv, FullyConnected, Weighted, bias_in_steps
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.quantized import UNBOUNDED, Rounding

SLIGHT_GROWTH = 32 << 10
"""Even where weights should stay small, a layer's may grow by so many bytes, which is about what its code takes."""


def check_numbers(node: Node) -> None:
    assert isinstance(node.op, Weighted)
    x = node.input(0).element
    out = node.output.element
    bias = node.optional_input(2)
    require(node.input(1).is_constant and (not bias or bias.is_constant), "the weights are computed in the run")
    weights = node.input(1).tensor
    require(weights.size and weights.rank > 1, "the weights have a wrong shape")
    require(not bias or bias.tensor.size == weights.shape[0], "the bias has a wrong shape")
    reach = 255
    if x != FLOAT32 or out != FLOAT32:
        for each in (x,) if out == INT32 and node.op.activation == UNBOUNDED else (x, out):
            is_plain = each.dtype.name in NARROW and each.quantization and each.quantization.per_tensor
            require(is_plain, f"no kernel for {each}")
        reach = 0 if out == INT32 else max(abs(limit - x.zero_point) for limit in x.limits)  # plain sums may wrap
        if bias and bias.element.dtype.kind != "f":
            require(np.abs(bias.tensor.data).max() < 2**37, "the bias is too large to add in float64")
    elif not node.op.dynamic_range or has_packed_blocks(node):
        return
    scales = weights.element.quantization
    by_output = scales and not scales.block_size and (scales.per_tensor or scales.axis == 0)
    require(weights.dtype.itemsize == 1 and by_output, f"no kernel for these {weights.element} weights")
    if reach * 255 * weights.size // weights.shape[0] >= 2**30:
        require(
            reach * int(_row_sums(np.abs(centered_weights(weights), dtype=np.int16)).max()) < 2**31,
            "the sums could overflow 32 bits",
        )


def has_packed_blocks(node: Node) -> bool:
    """Whether it is a dense layer on floats whose weights stay in their blocks of few bits."""
    op, weights = node.op, node.input(1).element
    blocks = weights.quantization
    if not isinstance(op, FullyConnected) or not blocks or not blocks.block_size or blocks.axis != 1:
        return False
    if weights.dtype != np.int8 or node.input(0).element != FLOAT32:
        return False
    if op.dynamic_range is None:
        return blocks.block_size * (blocks.bits or 8) % 32 == 0
    may_meet = op.dynamic_range is DynamicRange.BLOCKWISE or (
        op.dynamic_range is DynamicRange.ASYMMETRIC and blocks.bits in (2, 4)
    )
    return may_meet and blocks.block_size % STEP == 0


class Weights(ABC):
    dot: Dot
    values: Array
    biases: Array
    """What the sums start from."""
    offsets: Array | None = None
    """For each output, what its `values` lack of the true weights. It lets weights with a zero point stay bytes."""
    fill: float = 0
    """The input value that stands for zero."""
    keeps_small = False
    """The model chose narrow weights to save memory, so they are not widened for speed."""

    def __init__(self, node: Node, target: Target) -> None:
        assert isinstance(node.op, Weighted)
        self.op, self.node, self.target = node.op, node, target
        self.tensor, bias = node.input(1).tensor, node.optional_input(2)
        self.bias = bias.tensor if bias else Tensor.holding(np.zeros(self.tensor.shape[0], np.int32))

    @staticmethod
    def of(node: Node, target: Target, product: Product) -> Weights:
        assert isinstance(node.op, Weighted)
        if node.input(0).element.quantized:
            return IntegerWeights(node, target, product)
        return DynamicRangeWeights(node, target, product) if node.op.dynamic_range else FloatWeights(node, target)

    @abstractmethod
    def result(self, sums: Expr, tiles_start_even: bool) -> TensorValue: ...

    def _take_integers(self, product: Product, inputs_are_bytes: bool) -> Array:
        """Choose the dot product and the values. Returns the sum of each output's true weights."""
        centered = centered_weights(self.tensor)
        in_bytes = as_bytes(centered, self.node, self.target, product) if inputs_are_bytes else None
        self.dot, self.values, self.offsets = in_bytes or (word_dot(self.target), centered, None)
        return _row_sums(centered)

    def narrowest(self) -> str:
        """The smallest type that holds the values."""
        if self.values.dtype.kind == "f" or not fits(self.values, 8):
            return self.dot.weight
        quantization = self.tensor.element.quantization
        return "int4" if quantization and quantization.bits == 4 and fits(self.values, 4) else "int8"

    def smallest(self) -> tuple[str, int]:
        """As `narrowest`, with forms that take the kernel longer to widen: the type, and what must then be added."""
        values = self.values
        if self.dot is Dot.FLOATS and self.target.converts_halves:
            with np.errstate(over="ignore"):
                return "float16" if np.array_equal(values.astype(np.float16), values) else "float32", 0
        if self.dot.weight == "int16" and not fits(values, 8):
            low, high = min(int(values.min()), 0), max(int(values.max()), 0)  # padding is zeros
            return ("int8", low + 128) if high - low < 256 else ("int16", 0)
        return self.narrowest(), 0


class FloatWeights(Weights):
    def __init__(self, node: Node, target: Target) -> None:
        super().__init__(node, target)
        self.dot = Dot.HALVES if node.input(0).element == FLOAT16 else Dot.FLOATS
        self.biases = self.bias.real().ravel().astype(self.dot.weight)
        self.values = self.tensor.real().astype(self.dot.weight, copy=False)

    def result(self, sums: Expr, tiles_start_even: bool) -> TensorValue:
        return TensorValue.of_floats(sums.clamp(*self.op.activation), self.node.output.element)


class IntegerWeights(Weights):
    def __init__(self, node: Node, target: Target, product: Product) -> None:
        super().__init__(node, target)
        self._x = x = node.input(0).element
        row_sums = self._take_integers(product, inputs_are_bytes=x.dtype.itemsize == 1)
        self.fill = fill = x.zero_point + sign_offset(x.dtype.name, self.dot.input)
        self.keeps_small = self.narrowest() == "int4"
        wraps = x.dtype.itemsize == 1 or self.op.narrow_sums or self.op.rounding is Rounding.TWICE
        self._adds_bias_late = node.output.element.quantized and (not wraps or self.bias.dtype.kind == "f")
        early = 0 if self._adds_bias_late else self.bias.data.ravel().astype(np.int64)
        # With the zero point folded into the bias, the loop is a bare dot product. Sums may wrap on their way.
        self.biases = (early - fill * row_sums).astype(np.int32)

    def result(self, sums: Expr, tiles_start_even: bool) -> TensorValue:
        out, constant = self.node.output.element, sums.recorder.constant
        if not out.quantized:
            return TensorValue(out, sums)
        rescale = self.op.rescale(self._x, self.tensor.element, out)
        if self.bias.dtype.kind == "f":
            steps = sums.to(F32) * constant(rescale.factors, np.float32) + constant(
                bias_in_steps(self.bias, out), np.float32
            )
            return TensorValue.nearest(steps, out, self.op.activation)
        if self._adds_bias_late:
            sums = sums.to(F64) + constant(self.bias.data.ravel(), np.float64)
        return requantized(sums, rescale, out, self.op.activation, self.target, len(self.values) * tiles_start_even)


class DynamicRangeWeights(Weights):
    """The epilogue's first inputs are the scale and the zero point that the input was given."""

    keeps_small = True

    def __init__(self, node: Node, target: Target, product: Product) -> None:
        super().__init__(node, target)
        window = self.op.window if isinstance(self.op, Conv) else None
        is_unpadded = not window or not any(map(any, window.pads((1, 1), self.tensor.shape[1:3])))
        # Padding would have to hold a zero point that only the run knows, so such inputs are centered, in 16 bits.
        self._row_sums = self._take_integers(product, inputs_are_bytes=is_unpadded)
        self.centers_input = self.dot.input == "int16"
        self.biases = (-sign_offset("int8", self.dot.input) * self._row_sums).astype(np.int32)

    def result(self, sums: Expr, tiles_start_even: bool) -> TensorValue:
        recorder, quantization = sums.recorder, self.tensor.element.quantization
        assert quantization
        scale, zero_point = recorder.input(np.float32), recorder.input(np.float32)
        if not self.centers_input:
            sums -= zero_point.to(I32) * recorder.constant(self._row_sums, np.int32)
        real = sums.to(F32) * (scale * recorder.constant(quantization.scales, np.float32))
        return TensorValue(
            FLOAT32, (real + recorder.constant(self.bias.real().ravel(), np.float32)).clamp(*self.op.activation)
        )


def centered_weights(weights: Tensor) -> Array:
    assert weights.element.quantization
    zero_points = weights.element.quantization.zero_points
    if weights.dtype == np.int8 and not zero_points.any():
        return weights.data
    return weights.data.astype(np.int16) - weights.element.quantization.spread(weights.shape)[1].astype(np.int16)


def _row_sums(values: Array) -> Array:
    return values.reshape(len(values), -1).sum(axis=1, dtype=np.int64)
