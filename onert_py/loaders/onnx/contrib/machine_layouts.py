"""At its highest level, ONNX Runtime's optimizer lays tensors out for the CPU that it runs on."""

from __future__ import annotations

from onert_py.loaders.onnx.contrib.signature import MICROSOFT
from onert_py.loaders.onnx.operator import Operator, converts

_POOLS = "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"


@converts("NhwcFusedConv", domain=MICROSOFT)
@converts(*_POOLS, domain="com.ms.internal.nhwc")
@converts(*_POOLS, "Conv", "ReorderInput", "ReorderOutput", "Upsample", domain="com.microsoft.nchwc")
def refuse(operator: Operator) -> None:
    """Once for them all, since they have one cure."""
    cure = "save the model with ORT_ENABLE_EXTENDED, not ORT_ENABLE_ALL"
    operator.scope.context.refuse(f"operators of {operator.proto.domain} that are laid out for one machine ({cure})")
