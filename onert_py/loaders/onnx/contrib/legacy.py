"""Experimental operators that left the standard early. Old exports have them, and ONNX Runtime still runs them."""

from __future__ import annotations

from onert_py.ir import Operand
from onert_py.loaders.onnx.contrib.arithmetic import plus, times
from onert_py.loaders.onnx.contrib.signature import defines
from onert_py.loaders.onnx.operator import UNOFFICIAL, Operator, integers, scalar
from onert_py.loaders.onnx.shapes import END, reshaped

_MEAN_VARIANCE = {"across_channels": int, "normalize_variance": int}


@defines("Affine", inputs=1, attributes={"alpha": float, "beta": float}, domain=UNOFFICIAL)
def affine(operator: Operator) -> Operand:
    scaled = times(operator, operator.input(0), operator.attribute("alpha", 1.0))
    return plus(operator, scaled, scalar(operator.attribute("beta", 0.0), scaled))


@defines("Scale", inputs=1, attributes={"scale": float}, domain=UNOFFICIAL)
@defines("ImageScaler", inputs=1, attributes={"scale": float, "bias": tuple}, domain=UNOFFICIAL)
def scale(operator: Operator) -> Operand:
    scaled = times(operator, operator.input(0), operator.attribute("scale", 1.0))
    bias = operator.attribute("bias", ())
    return plus(operator, scaled, reshaped(operator, scalar(bias, scaled), -1, 1, 1)) if bias else scaled


@defines("Crop", inputs=1, attributes={"border": tuple, "scale": tuple}, domain=UNOFFICIAL)
def crop(operator: Operator) -> Operand:
    """`scale` is the height and width to keep. It overrules the bottom and right borders."""
    border, size = operator.attribute("border"), operator.attribute("scale", ())
    if len(border) != 4 or len(size) not in (0, 2) or min(border + size) < 0:
        raise ValueError("it needs four borders and, if any, two sizes, none of them negative")
    left, top, right, bottom = border
    ends = (top + size[0], left + size[1]) if size else (-bottom or END, -right or END)
    return operator.apply("Slice", operator.input(0), integers([top, left]), integers(ends), integers([2, 3]))


@defines("DynamicSlice", inputs=4, domain=UNOFFICIAL)
def dynamic_slice(operator: Operator) -> Operand:
    return operator.apply("Slice", *operator.inputs)


@defines("MeanVarianceNormalization", inputs=1, attributes=_MEAN_VARIANCE, domain=UNOFFICIAL)
def mean_variance_normalization(operator: Operator) -> Operand:
    """The form from before opset 9."""
    x = operator.input(0)
    axes = (0, 1, 2, 3) if operator.attribute("across_channels", 0) else (0, 2, 3)
    if operator.attribute("normalize_variance", 1):
        return operator.apply("MeanVarianceNormalization", x, axes=axes)
    return operator.apply("Sub", x, operator.apply("ReduceMean", x, integers(axes)))
