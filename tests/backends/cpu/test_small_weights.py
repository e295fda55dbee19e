"""The size of what `compile` writes."""

import numpy as np
import pytest

from onert_py.backends.cpu.convolution.direct import DenseConvolution
from onert_py.backends.cpu.target import TARGETS
from onert_py.ir import FLOAT32, Element, Node, Operand
from onert_py.ops.convolution import Conv
from onert_py.ops.window import Window


def packed_share(values, element, target):
    """The bytes of a pointwise convolution's packed weights, over those of `values`."""
    image = Element.of(values.dtype, 1) if element.quantized else FLOAT32
    weights = Operand.constant(values.astype(element.dtype), element)
    node = Node(Conv(Window.valid((1, 1)), groups=1), [Operand(image), weights], [Operand(image)])
    return DenseConvolution([node], TARGETS[target], few_pixels=False, is_small=True).weight_bytes / values.nbytes


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, 0), (np.uint8, 0), (np.uint8, 150)])
def test_bytes_stay_bytes(target, dtype, zero_point):
    values = np.random.default_rng(0).integers(256, size=(256, 1, 1, 256)).astype(dtype)
    assert packed_share(values, Element.of(dtype, 1, zero_point), target) < 1.05


@pytest.mark.parametrize("target", [name for name, target in TARGETS.items() if target.converts_halves])
def test_halves_stay_halves(target):
    values = np.random.default_rng(0).normal(size=(256, 1, 1, 256)).astype(np.float16)
    assert packed_share(values, FLOAT32, target) < 1.05
