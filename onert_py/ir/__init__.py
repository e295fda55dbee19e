"""The format-neutral representation of a model."""

from typing import TYPE_CHECKING

from onert_py.support.lazy_names import lazy_names

if TYPE_CHECKING:
    from onert_py.ir.graph import Graph, Links, Node, Operand
    from onert_py.ir.model import Model, Signature
    from onert_py.ir.op import Op
    from onert_py.ir.quantization import Quantization
    from onert_py.ir.storage import Storage
    from onert_py.ir.types import BOOL, DYNAMIC, FLOAT32, INT32, INT64, Array, Element, Shape, Tensor
else:
    __getattr__ = lazy_names(
        __name__,
        graph="Graph Links Node Operand",
        model="Model Signature",
        op="Op",
        quantization="Quantization",
        storage="Storage",
        types="BOOL DYNAMIC FLOAT32 INT32 INT64 Array Element Shape Tensor",
    )

__all__ = [
    "BOOL",
    "DYNAMIC",
    "FLOAT32",
    "INT32",
    "INT64",
    "Array",
    "Element",
    "Graph",
    "Links",
    "Model",
    "Node",
    "Op",
    "Operand",
    "Quantization",
    "Shape",
    "Signature",
    "Storage",
    "Tensor",
]
