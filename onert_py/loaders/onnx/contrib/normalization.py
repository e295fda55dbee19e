"""Layer and RMS normalization from before the standard had them, and with the residual add before them."""

from __future__ import annotations

from onnx import TensorProto

from onert_py.ir import FLOAT32, Operand
from onert_py.loaders.onnx.casts import FLOAT64, cast
from onert_py.loaders.onnx.contrib.arithmetic import plus
from onert_py.loaders.onnx.contrib.signature import defines, offer
from onert_py.loaders.onnx.normalization import layer_normalization_of, statistics_of
from onert_py.loaders.onnx.operator import UNOFFICIAL, Operator
from onert_py.ops.normalization import Normalize

DEFAULT_EPSILON = 1e-12
"""In com.microsoft."""
_ATTRIBUTES = {"axis": int, "epsilon": float, "stash_type": int}


@defines("LayerNormalization", inputs=3, outputs=3, attributes=_ATTRIBUTES, domain=UNOFFICIAL)
@defines("SimplifiedLayerNormalization", inputs=2, outputs=2, attributes=_ATTRIBUTES, domain=UNOFFICIAL)
def layer_normalization(operator: Operator) -> Operand:
    """The result has the type of the gain."""
    stash = operator.choice("stash_type", {TensorProto.FLOAT: FLOAT32, TensorProto.DOUBLE: FLOAT64}, TensorProto.FLOAT)
    operator.outputs = [Operand(operator.input(1).element), *(Operand(stash) for _ in operator.outputs[1:])]
    return layer_normalization_of(operator, is_centered=operator.code == "LayerNormalization")


@defines("SkipLayerNormalization", inputs=5, outputs=4, attributes={"epsilon": float})
@defines("SkipSimplifiedLayerNormalization", inputs=4, outputs=4, attributes={"epsilon": float})
def skip_layer_normalization(operator: Operator) -> Operand:
    is_centered = operator.code == "SkipLayerNormalization"
    epsilon = operator.attributes.setdefault("epsilon", DEFAULT_EPSILON)
    offset = operator.optional_input(3) if is_centered else None
    bias = operator.optional_input(4 if is_centered else 3)
    # The bias comes first, so that it folds into the dense layer that mostly writes the input.
    total = plus(operator, plus(operator, operator.input(0), bias), operator.input(1))
    offer(operator, 1, lambda: cast(operator, statistics_of(operator, total, -1, is_centered)[0], FLOAT32))
    offer(operator, 2, lambda: cast(operator, statistics_of(operator, total, -1, is_centered)[1], FLOAT32))
    offer(operator, 3, lambda: total)
    return operator.compute(Normalize((-1,), epsilon, is_centered), [total, operator.input(2), *filter(None, [offset])])
