"""Converters for softmax, the norms and rotary embedding."""

from __future__ import annotations

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import Op, Operand
from onert_py.loaders.tflite.activation import emit_activated
from onert_py.loaders.tflite.operator import Operator, converts, integers
from onert_py.ops.attention import RoPE
from onert_py.ops.elementwise import Binary, Unary
from onert_py.ops.normalization import L2Normalize, LocalResponseNorm, Normalize
from onert_py.ops.reshape import Reshape
from onert_py.ops.softmax import LogSoftmax, Softmax


@converts("SOFTMAX")
def softmax(operator: Operator) -> Op:
    return Softmax(beta=operator.options("SoftmaxOptions").Beta())


@converts("LOG_SOFTMAX")
def log_softmax(operator: Operator) -> Op:
    return LogSoftmax()


@converts("L2_NORMALIZATION")
def l2_normalization(operator: Operator) -> None:
    emit_activated(operator, L2Normalize(), operator.options("L2NormOptions").FusedActivationFunction())


@converts("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(operator: Operator) -> Op:
    options = operator.options("LocalResponseNormalizationOptions")
    return LocalResponseNorm(options.Radius(), options.Radius(), options.Bias(), options.Alpha(), options.Beta())


@converts("INSTANCE_NORM")
def instance_norm(operator: Operator) -> None:
    """An image is [batch, height, width, channels], but a sequence [batch, channels, length]."""
    options, x = operator.options("InstanceNormOptions"), operator.input(0)
    is_sequence = len(x.shape or ()) == 3
    factors = [_per_channel(operator, index, trailing_axes=is_sequence) for index in (1, 2)]
    op = Normalize((2,) if is_sequence else (1, 2), options.Epsilon() or 1e-5)
    emit_activated(operator, op, options.FusedActivationFunction(), [x, *factors])


@converts("RMS_NORM")
def rms_norm(operator: Operator) -> Op:
    return Normalize((-1,), operator.options("RmsNormOptions").Epsilon() or 1e-6, centered=False)


@converts("FusedBatchNormV3")
def fused_batch_norm(operator: Operator) -> None:
    """The defaults are TensorFlow's. Outputs after the first serve only training."""
    options, x, y = operator.custom_map, operator.input(0), operator.outputs[0]
    layout = options.get("data_format", "NHWC")
    epsilon = float(options.get("epsilon", 1e-4))
    if layout not in ("NHWC", "NCHW"):
        raise UnsupportedError(f"the data format {layout!r}")
    trailing_axes = 2 if layout == "NCHW" else 0
    gain, offset = (_per_channel(operator, index, trailing_axes) for index in (1, 2))
    if options.get("is_training", True):
        operator.emit(Normalize((0, 2, 3) if trailing_axes else (0, 1, 2), epsilon), [x, gain, offset], [y])
        return

    def binary(kind: str, a: Operand, b: Operand) -> Operand:
        return operator.compute(Binary(kind), [a, b], y.element)

    mean, variance = (_per_channel(operator, index, trailing_axes) for index in (3, 4))
    padded = binary("Add", variance, Operand.constant(np.array(epsilon, y.element.dtype)))
    factor = binary("Mul", gain, operator.compute(Unary("Rsqrt"), [padded], y.element))
    operator.emit(Binary("Add"), [binary("Mul", binary("Sub", x, mean), factor), offset], [y])


def _per_channel(operator: Operator, index: int, trailing_axes: int) -> Operand:
    values = operator.input(index)
    return operator.compute(Reshape(), [values, integers([-1] + [1] * trailing_axes)], values.element)


@converts("ROPE")
def rope(operator: Operator) -> Op:
    mode = operator.one_of("RoPEMode", operator.options("RoPEOptions").Mode(), "GPT_NEOX", "GPT_J")
    return RoPE(interleaved=mode == "GPT_J")
