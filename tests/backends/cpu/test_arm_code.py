"""What the inner loops of matrix products are made of. Reading them needs no core of the target."""

import re

import numpy as np
import pytest

from onert_py.backends.cpu.codegen.llvm import assembly
from onert_py.backends.cpu.kernels.gemm import PackedGemm
from onert_py.backends.cpu.runtime.code import source_of
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.networks import Network

ARITHMETIC = re.compile(r"(fmla|smull|smlal2?|sadalp|sdot|smmla)\s")


def inner_loop(setup, dtype):
    """The instructions in which a large pointwise convolution spends its time."""
    network = Network(np.dtype(dtype).type)
    model = network.build(network.filter(network.image(1, 40, 42, 192), 96))
    kernels = [spec for spec in setup.kernels(model) if isinstance(spec, PackedGemm)]
    kernel, target = max(kernels, key=lambda kernel: kernel.pixels * kernel.columns), setup.tuned_target
    listing = re.sub(r"\t//.*\n", "", assembly(source_of(kernel, target), target))
    blocks = re.findall(r"^(\.LBB\w+):.*\n((?:[ \t].*\n)*?\t(?:b\.\w+|cbnz)\t.*\1)$", listing, re.MULTILINE)
    loops = [[line.strip() for line in body.splitlines() if line.startswith("\t")] for _, body in blocks]
    return max(loops, key=lambda loop: len(list(filter(ARITHMETIC.match, loop))))


@pytest.mark.parametrize(
    ("setup", "dtype", "expected"),
    [
        (Setup("neon"), "float32", r"fmla\s.*\.s\[\d]"),
        (Setup("neon", fp16=True), "float32", r"fmla\s.*\.s\[\d]"),
        (Setup("neon"), "int8", r"(smull|smlal2|sadalp)\s.*\.(8b|16b|8h)"),
        (Setup("neon"), "int16", r"smlal2?\s.*\.h\[\d]"),
        (Setup("neon-dot"), "float32", r"fmla\s.*\.s\[\d]"),
        (Setup("neon-dot", fp16=True), "float32", r"fmla\s.*\.h\[\d]"),
        (Setup("neon-dot"), "int8", r"sdot\s.*\.4b\[\d]"),
        (Setup("neon-dot", is_out_of_order=True), "int8", r"sdot\s.*\.4b\[\d]"),
        (Setup("neon-dot"), "uint8", r"sdot\s.*\.4b\[\d]"),
        (Setup("neon-dot"), "int16", r"smlal2?\s.*\.h\[\d]"),
        (Setup("neon-i8mm"), "int8", r"smmla\s.*"),
    ],
)
def test_a_matrix_product_keeps_its_tile_in_registers(setup, dtype, expected):
    loop = inner_loop(setup, dtype)
    arithmetic = list(filter(ARITHMETIC.match, loop))
    assert all(re.fullmatch(expected, line) for line in arithmetic)
    assert len(arithmetic) > 0.5 * len(loop)
    assert not [line for line in loop if re.match(r"st|dup|.*\bsp\b", line)]
    if setup.target == "neon-dot":  # a paired load would hold up the Cortex-A55
        assert any(line.startswith("ldp") for line in loop) == setup.is_out_of_order
