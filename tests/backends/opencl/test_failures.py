import multiprocessing
import os
import subprocess
import sys
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import platformdirs
import pytest

import onert_py
from onert_py.backends.opencl import drivers
from onert_py.errors import BackendError, ExecutionError, OptionError
from onert_py.tools.cli import main
from tests.backends.opencl.networks import Network, assert_matches_reference, on_device, residual_block
from tests.support.cases import assert_same, one_op
from tests.support.graphs import chain
from tests.support.models import T, const

cl = pytest.importorskip("pyopencl")
devices = pytest.importorskip("onert_py.backends.opencl.device")


def assert_falls_back(cause):
    case = residual_block()
    with pytest.warns(UserWarning, match=cause) as warned:
        session = onert_py.Session(case.model, "opencl;reference")
        assert_same(session.run(case.inputs), onert_py.Session(case.model, "reference").run(case.inputs))
    assert len(warned) == 1
    assert all(placed.backend == "reference" and cause in placed.reason for placed in session.placement())
    with pytest.raises(BackendError, match=cause):
        onert_py.Session(case.model, "opencl;reference", strict=True)


def refuse(*_):
    raise cl.LogicError("PLATFORM_NOT_FOUND_KHR")


def test_without_pyopencl(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    monkeypatch.delitem(sys.modules, devices.__name__)
    assert_falls_back("pyopencl cannot be imported")


@pytest.fixture
def system(monkeypatch, tmp_path):
    """Empty folders in place of those of .icd files and of libraries."""
    monkeypatch.setattr(drivers, "VENDORS", tmp_path)
    monkeypatch.setattr(drivers, "LIBRARY_FOLDERS", [tmp_path])
    return tmp_path


def test_a_driver_that_the_loader_misses_is_told_from_none(monkeypatch, system, capsys):
    driver = system / "libOpenCL_adreno.so.1"
    (system / "old.icd").write_text(f"{system / 'gone.so'}\n")
    assert "old.icd names the driver" in drivers.why_no_platform()
    driver.touch()
    monkeypatch.setattr(devices, "is_gpu", lambda handle: False)
    main(["devices"])
    assert f"register it with echo {driver} > {system / 'gpu.icd'}" in capsys.readouterr().out
    monkeypatch.setattr(cl, "get_platforms", refuse)
    assert_falls_back("loader cannot see it")
    (system / "adreno.icd").write_text("libOpenCL_adreno.so\r\n")
    assert_falls_back("installed and registered")


def test_a_cache_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    unwritable = {name: str(tmp_path / "file" / "cache") for name in ("XDG_CACHE_HOME", "ONERT_PY_CACHE")}
    program = """
import numpy, onert_py, sys
print(onert_py.Session(sys.stdin.buffer.read(), "opencl", strict=True).run([numpy.ones(1, "f")])[0])
"""
    environment = {"POCL_CACHE_DIR": str(platformdirs.user_cache_path("pocl") / "kcache"), **os.environ, **unwritable}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, input=chain("NEG", shape=(1,)), env=environment, capture_output=True)
    assert done.stdout == b"[-1.]\n", done.stderr


def test_new_shapes_reuse_the_kernel_objects(monkeypatch):
    session = onert_py.Session(chain("NEG", shape=(1,), dynamic=(0,)), "opencl", strict=True)
    for size in range(1, 20):
        session.run([np.ones(size, np.float32)])
    monkeypatch.setattr(cl, "Kernel", refuse)
    for size in range(20, 60):
        assert_same(session.run([np.ones(size, np.float32)]), [-np.ones(size, np.float32)])


def test_without_a_driver(monkeypatch, system):
    monkeypatch.setattr(cl, "get_platforms", refuse)
    assert_falls_back("there is no OpenCL driver")


@pytest.mark.parametrize("get_devices", [list, refuse])
def test_without_a_device(monkeypatch, get_devices):
    monkeypatch.setattr(cl, "get_platforms", lambda: [SimpleNamespace(name="Clover", get_devices=get_devices)])
    assert_falls_back("have no device")


def test_a_kernel_that_fails_to_build(device, monkeypatch):
    monkeypatch.setattr(device, "_programs", {})
    monkeypatch.setattr(devices, "source_of", lambda kernel: "#error out of registers")
    assert_falls_back("out of registers")


@pytest.mark.parametrize("limit", [1000, 12000], ids=["weights", "arena"])
def test_an_allocation_over_the_limit(device, monkeypatch, limit):
    monkeypatch.setattr(device, "max_buffer_bytes", limit)
    assert_falls_back("is past the limit")


def test_an_input_that_outgrows_the_limit_leaves_the_session_usable(device, monkeypatch):
    network = Network()
    x = network.image(1, 5, 9, 12)
    x.dynamic = (0,)
    case = network.case(network.conv(x, 12))
    session = assert_matches_reference(case)
    before = session.run(case.inputs)
    monkeypatch.setattr(device, "max_buffer_bytes", 50000)
    with pytest.raises(BackendError, match="past the limit of 50,000"):
        session.run([np.zeros((100, 5, 9, 12), np.float32)])
    assert_same(session.run(case.inputs), before)


def test_an_arena_that_fits_the_limit_does_not_grow_past_it(device, monkeypatch):
    monkeypatch.setattr(device, "max_buffer_bytes", 10_000)
    session = onert_py.Session(chain("NEG", shape=(1,), dynamic=(0,)), "opencl", strict=True)
    for size in 1000, 1100:
        assert_same(session.run([np.ones(size, np.float32)]), [-np.ones(size, np.float32)])


def test_float_kernels_need_no_64_bit_integers(device, monkeypatch):
    source_of = devices.source_of
    monkeypatch.setattr(device, "_programs", {})
    monkeypatch.setattr(devices, "source_of", lambda kernel: "#define long absent\n" + source_of(kernel))
    assert_matches_reference(residual_block())


def in_forked_child(check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads, which is the point
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_new_session_after_fork():
    in_forked_child(partial(assert_falls_back, "forked"))


def test_an_inherited_session_after_fork():
    case = residual_block()
    session = assert_matches_reference(case)

    def check():
        with pytest.raises(BackendError, match="spawn"):
            session.run(case.inputs)

    in_forked_child(check)


def test_an_index_out_of_range_is_an_error():
    table = const(np.arange(12, dtype=np.float32).reshape(4, 3))
    case = one_op(None, "GATHER", [table, T((2,), np.int32)], T((2, 3)), values=[np.array([3, 0], np.int32)])
    session = assert_matches_reference(case)
    assert on_device(session) == ["Gather"]
    with pytest.raises(ExecutionError, match="index 4 is outside the range 0 to 3"):
        session.run([np.array([1, 4], np.int32)])


def test_choosing_a_device(device):
    for choice in device.number, str(device.number), device.name.upper():
        assert devices.open_device(choice) is device
    for choice in 99, -1, "no such board":
        with pytest.raises(OptionError, match="choose a number or part of a name from 0: "):
            onert_py.Session(residual_block().model, "acl_cl", device=choice)


def test_binaries_are_cached_and_a_bad_one_is_rebuilt(device, monkeypatch, tmp_path):
    sources, program = [], cl.Program
    monkeypatch.setattr(devices, "has_src_build_cache", lambda handle: False)
    monkeypatch.setattr(devices, "probe", lambda new: new.program("probe", {}) and device.abilities)
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path))
    monkeypatch.setattr(cl, "Program", lambda *given: sources.extend(given[1:2] * (len(given) == 2)) or program(*given))
    for _ in range(2):
        devices.Device(device.handle)
    assert len(sources) == 1

    monkeypatch.setattr(cl.Device, "driver_version", "newer")
    devices.Device(device.handle)
    assert len(sources) == 2

    monkeypatch.setattr(devices.DiskCache, "fetch", lambda *_: b"the binary of another driver")
    assert "probe" in devices.Device(device.handle).program("probe", {}).kernel_names
    assert len(sources) == 3
