"""What ONNX Runtime's optimizer and quantizers write beyond the standard, spelled with the ops that we have."""

from onert_py.loaders.onnx.contrib import (  # noqa: F401  (they register their converters)
    activations,
    attention,
    blockwise,
    codebooks,
    dynamic_range,
    embedding,
    fused,
    grouped_attention,
    legacy,
    machine_layouts,
    normalization,
    qlinear,
)
