"""Which layers `fp16` changes. test_arm.py runs them."""

from unittest.mock import patch

import numpy as np
import pytest

from onert_py.backends.cpu.host import host_target
from onert_py.backends.cpu.layers.base import NativeLayer
from tests.backends.cpu.halves import IN_HALVES, half_case
from tests.backends.cpu.machines import Setup


def ops_in_halves(model, setup):
    with patch.object(NativeLayer, "prepare", autospec=True, side_effect=NativeLayer.prepare) as prepare:
        setup.kernels(model)
    nodes = [node for (layer,), _ in prepare.call_args_list for node in layer.members]
    names = [node.op.name for node in nodes if node.output.element.dtype == np.float16]
    return sorted(name for name in names if name != "Cast")


@pytest.mark.parametrize("name", IN_HALVES)
def test_only_what_is_safe_computes_in_halves(name):
    assert ops_in_halves(half_case(name).model, Setup("neon-dot", fp16=True)) == IN_HALVES[name]


@pytest.mark.parametrize("setup", [Setup("neon-dot"), Setup("neon", fp16=True), Setup("avx2", fp16=True)])
def test_it_takes_both_the_option_and_the_instructions(setup):
    assert not ops_in_halves(half_case("residual_blocks").model, setup)


@pytest.mark.skipif(host_target().has("fullfp16"), reason="this core has half precision")
def test_other_cores_give_the_same_bits():
    case = half_case("residual_blocks")
    asked, unasked = (Setup(host_target().name, fp16=fp16).run(case.model, [case.inputs]) for fp16 in (True, False))
    np.testing.assert_array_equal(asked, unasked)
