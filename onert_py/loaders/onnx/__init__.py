"""The reader for ONNX files."""

from onert_py.loaders.onnx import (  # noqa: F401  (they register their converters)
    casts,
    contrib,
    control,
    convolution,
    einsum,
    elementwise,
    indexing,
    ml,
    movement,
    normalization,
    quantized,
    recurrent,
    reduction,
    rotary,
    sampling,
    sequences,
    shapes,
    signals,
)
from onert_py.loaders.onnx.reader import load_onnx

__all__ = ["load_onnx"]
