"""The kernels as other devices would run them."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from onert_py import Session
from onert_py.backends.opencl.tuning import Tuning
from onert_py.errors import BackendError
from tests.backends.opencl.networks import Network, assert_matches_reference, residual_block
from tests.support.cases import assert_same
from tests.support.depth import IS_THOROUGH
from tests.support.models import T, const
from tests.support.onnx_text import session_of
from tests.support.opencl import missing


@pytest.fixture
def launches(monkeypatch):
    """The size, work-group and offset of each."""
    import pyopencl as cl

    seen, enqueue = [], cl.enqueue_nd_range_kernel
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda *given: seen.append(given[2:]) or enqueue(*given))
    return seen


@pytest.mark.parametrize(("max_group", "group"), [(12, 8), *[(256, 64)] * IS_THOROUGH])
def test_a_gpu_s_work_groups_shrink_to_the_limit(device, monkeypatch, launches, max_group, group):
    monkeypatch.setattr(device, "tuning", Tuning.default(replace(device.abilities, is_cpu=False)))
    monkeypatch.setattr(device, "max_group", max_group)
    assert_matches_reference(residual_block())
    assert {launch[1] for launch in launches} == {(group,)}


def test_a_long_launch_is_split(device, monkeypatch, launches):
    monkeypatch.setattr(device, "abilities", replace(device.abilities, launch_steps=2**16))
    network = Network()
    assert_matches_reference(network.case(network.conv(network.image(1, 40, 40, 12), 43)), strict=True)
    multiply_adds = 40 * 40 * 12 * 43
    assert len({offset for *_, offset in launches}) >= multiply_adds / 2**16


def test_a_work_group_that_would_hang_the_device_is_refused(device, monkeypatch):
    monkeypatch.setattr(device, "abilities", replace(device.abilities, launch_steps=16))
    with pytest.raises(BackendError, match="for too long; use smaller inputs or another backend"):
        Session(residual_block().model, "opencl", strict=True)


def test_a_mean_over_a_picture_is_many_work_items(device, launches):
    network = Network()
    x = network.image(1, 1080, 1920, 3)
    case = network.case(network.add("MEAN", [x, const([1, 2])], T((1, 3)), "ReducerOptions"))
    (mean,) = Session(case.model, "opencl", strict=True).run(case.inputs)
    np.testing.assert_allclose(mean, case.inputs[0].mean((1, 2), np.float64), atol=1e-5)
    assert launches[0][0][0] >= 1080 * 1920 / 2**14


ARM_DOTS = """
int emulated_dot(char4 a, char4 b) { return a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3; }
#define arm_dot(a, b) emulated_dot(a, b)
#define arm_dot_acc(a, b, sum) emulated_dot(a, b)
"""


def test_a_dot_product_is_only_used_if_it_is_exact(device, monkeypatch):
    """Arm's functions are stood in for, and the second forgets its sum."""
    from onert_py.backends.opencl import device as devices
    from onert_py.backends.opencl.probe import is_exact

    source_of = devices.source_of
    monkeypatch.setattr(device, "_programs", {})
    assert not is_exact(device, "ARM", 4) or "cl_arm_integer_dot_product_int8" in device.handle.extensions
    monkeypatch.setattr(devices, "source_of", lambda kernel: ARM_DOTS + source_of(kernel))
    assert is_exact(device, "ARM", 4)
    assert not is_exact(device, "ARM_ACCUMULATING", 4)


def test_every_other_device_that_opens_runs_a_network(device):
    """Among them may be the PoCL of pyopencl's wheel, which overstates its vector width."""
    from onert_py.backends.opencl.device import list_devices, open_device

    for number in set(range(len(list_devices()))) - {device.number}:
        try:
            open_device(number)
        except BackendError:
            continue
        for dtype in (np.float32, np.int8):
            assert_matches_reference(residual_block(dtype), device=number, strict=True)


@pytest.mark.slow
def test_the_kernels_are_clean_under_oclgrind(tmp_path):
    """The simulator counts as a GPU without unified memory. It checks every access, and for races."""
    if not shutil.which("oclgrind"):
        missing("oclgrind is not installed")
    log = tmp_path / "log"
    checks = ["--data-races", "--uniform-writes", "--max-wgsize", "12", "--log", log]
    command = ["oclgrind", *checks, sys.executable, "-m", "tests.backends.opencl.simulated"]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert log.read_text() == ""


def test_a_new_length_only_binds_the_layers_that_it_changes(monkeypatch):
    from onert_py.backends.opencl.layers.base import Layer

    text = "g (float[3] x, float[N] cache) => (float[3] y, float[N] z) { y = Neg(x) z = Add(cache, cache) }"
    session = session_of(text, "opencl", strict=True)
    x, bound, launcher = np.float32([1, 2, 3]), [], Layer.launcher
    session.run([x, np.ones(9, np.float32)])
    monkeypatch.setattr(Layer, "launcher", lambda *given: bound.append(given[0].node.op.name) or launcher(*given))
    for length in 8, 7:
        assert_same(session.run([x * length, np.ones(length, np.float32)]), [-x * length, np.full(length, 2, "f")])
    assert bound == ["Add", "Add"]
