"""A small classifier in floats, and as ONNX Runtime's quantizer leaves it."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support.samples import onnx_model

PICTURES = np.random.default_rng(0).random((4, 1, 3, 12, 12), np.float32)
_GRAPH = """net (float[1, 3, 12, 12] x) => (float[1, 10] scores) {
    first = Conv <pads = [1, 1, 1, 1]> (x, w1)
    active = Relu (first)
    second = Conv <strides = [2, 2]> (active, w2)
    gate = Sigmoid (second)
    gated = Mul (second, gate)
    flat = Flatten (gated)
    scores = MatMul (flat, w3)
}"""


def float_classifier(name="float.onnx", outlier=0):
    """An `outlier` among the second layer's weights coarsens their scale, but only meets a channel of zeros."""
    rng, model = np.random.default_rng(1), onnx_model(_GRAPH)
    weights = {"w1": (8, 3, 3, 3), "w2": (8, 8, 3, 3), "w3": (200, 10)}
    weights = {key: rng.normal(0, 0.2, shape).astype(np.float32) for key, shape in weights.items()}
    weights["w1"][0] = 0
    weights["w2"][0, 0, 0, 0] = outlier
    model.graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in weights.items())
    onnx.save(model, name)
    return name


def quantized(source, name="quantized.onnx", form="QDQ", pictures=PICTURES):
    from onnxruntime import quantization

    feeds = iter({"x": picture} for picture in pictures)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    unsigned = quantization.QuantType.QUInt8  # ONNX Runtime's products of mixed signs saturate on some CPUs
    quantization.quantize_static(
        source, name, Reader(), quantization.QuantFormat[form], activation_type=unsigned, weight_type=unsigned
    )
    return name


def saved_pictures(folder="pictures"):
    Path(folder).mkdir()
    for at, picture in enumerate(PICTURES):
        np.save(f"{folder}/{at}.npy", picture)
    return folder
