"""Every native kernel against `reference`, on every target that this CPU can run."""

import zlib

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu.host import runnable_targets
from onert_py.backends.cpu.target import TARGETS
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.sweeps import sweep_case, sweep_names
from tests.support.cases import activations, assert_same, case_names, make_case, one_op
from tests.support.depth import sample

TARGET_NAMES = [target.name for target in runnable_targets()]


def assert_matches_reference(case, setup):
    reference = onert_py.Session(case.model, "reference")
    for outputs in setup.run(case.model, [case.inputs] * max(case.runs, 2)):
        assert_same(outputs, reference.run(case.inputs), case.tolerance)


@pytest.mark.parametrize("name", sample([f"{target}:{name}" for target in TARGET_NAMES for name in sweep_names()], 64))
def test_sweep(name):
    target, name = name.split(":")
    assert_matches_reference(*sweep_case(name, TARGETS[target]))


@pytest.mark.parametrize("name", sample(case_names(), 48))
def test_a_shared_case_with_guards_on_some_target(name):
    choice = zlib.adler32(name.encode())
    setup = Setup(TARGET_NAMES[choice // 3 % len(TARGET_NAMES)], threads=1 + choice % 3, strict=False)
    assert_matches_reference(make_case(name), setup)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("target", TARGET_NAMES)
def test_every_byte_finds_its_entry_in_a_table(target, dtype):
    rng = np.random.default_rng(0)
    levels = rng.permutation(256).astype(dtype)
    model = one_op(rng, "HARD_SWISH", [activations(rng, (256,), dtype)], activations(rng, (256,), dtype)).model
    [outputs] = Setup(target).run(model, [[levels]])
    assert_same(outputs, onert_py.Session(model, "reference").run([levels]), 0)
