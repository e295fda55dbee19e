"""The library under other compilers, C libraries and sanitizers, and real models on each architecture."""

import os
import pickle
import subprocess
from functools import cache

import numpy as np
import pytest

import onert_py
from onert_py.tools.cli import main
from tests.backends.bulk.board import packed, unpacked
from tests.backends.bulk.packages import compiled
from tests.c_library.board import python_results
from tests.c_library.building import (
    SANITIZED,
    Build,
    assert_agrees_with_python,
    assert_same_bytes,
    compiled_by_command,
    drive,
    require_tools,
)
from tests.c_library.fuzzing import campaign
from tests.c_library.models import MODELS, package_and_runs
from tests.support.cases import random_values
from tests.support.onnx_text import parse
from tests.support.samples import DIGITS, ROOT, blocks

pytestmark = pytest.mark.toolchains
CORPUS = ROOT.parent / "shared" / "models"
BOARDS = {
    "cortex-a53": ("aarch64-linux-gnu-gcc", "qemu-aarch64-static", "cortex-a53"),
    "armv7": ("arm-linux-gnueabihf-gcc", "qemu-arm-static", "cortex-a9"),
}
REAL_MODELS = {
    "classifier": "mlperf_tiny_vww_96_int8.tflite",
    "detector": "ssd_mobilenet_v1_coco_uint8.tflite",
    "streaming": "wakeword_okay_nabu_int8.tflite",
    "minilm": "minilm_l6_v2_hybrid.onnx",
}
LENGTHS = (2, 5, 9)


@pytest.fixture(scope="module")
def driver_for(tmp_path_factory):
    @cache
    def command(target):
        if target == "host":
            return [Build(tmp_path_factory.mktemp(target), ["-O2"]).driver()]
        compiler, emulator, core = BOARDS[target]
        require_tools(emulator)
        return [emulator, "-cpu", core, Build(tmp_path_factory.mktemp(target), ["-O2"], compiler).driver("-static")]

    return command


def emulated_python_results(target, package, runs, threads):
    files = package.with_name("jobs"), package.with_name("results")
    files[0].write_bytes(pickle.dumps((str(package), list(map(packed, runs)), threads)))
    command = [ROOT / "scripts" / "emulated_arm", BOARDS[target][2], "-m", "tests.c_library.board", *files]
    subprocess.run(command, check=True)
    return list(map(unpacked, pickle.loads(files[1].read_bytes())))


def runs_of(name):
    rng = np.random.default_rng(0)
    if name == "minilm":
        tokens = [rng.integers(30000, size=(1, length)) for length in LENGTHS]
        return [[each, np.ones_like(each), np.zeros_like(each)] for each in tokens]
    (info,) = onert_py.Session(CORPUS / REAL_MODELS[name], "reference").inputs
    shape = [max(extent, 1) for extent in info.shape]
    return [[random_values(rng, shape, info.dtype)] for _ in range(40 if name == "streaming" else 1)]


@pytest.mark.parametrize("name", REAL_MODELS)
@pytest.mark.parametrize("target", ["host", *BOARDS])
def test_a_real_model_gives_the_bytes_of_python(target, name, driver_for, tmp_path):
    """Floats differ between architectures, so for those Python is emulated too."""
    package, runs = tmp_path / "package", runs_of(name)
    limits = str([x for at in range(3) for x in (at, [1, max(LENGTHS)])])
    flags = ["--shape_limit", limits] if name == "minilm" else []
    compiled_by_command(CORPUS / REAL_MODELS[name], package, "--target", target, *flags)
    if target == "host":
        expected = python_results(package, runs, 2)
    elif name in ("classifier", "streaming"):
        expected = python_results(CORPUS / REAL_MODELS[name], runs, 2)
    else:
        expected = emulated_python_results(target, package, runs, 2)
    for threads in (1, 2):
        assert_same_bytes(drive(driver_for(target), package, runs, expected, threads)[0], expected)


@pytest.mark.parametrize("target", BOARDS)
def test_control_flow_and_large_pages_on_a_board(target, driver_for, sample, tmp_path):
    """32-bit Arm has only small pages."""
    emulator, *rest = driver_for(target)
    for name, page in ("stacking_loop", 16384), ("steered_slice", 65536), ("state_in_a_loop", 65536):
        here, runs = sample(name)
        package, expected = package_and_runs(name, tmp_path, target)[0], python_results(here, runs, 1)
        command = [emulator, "-p", str(4096 if target == "armv7" else page), *rest]
        assert_same_bytes(drive(command, package, runs, expected)[0], expected)


def test_armv7_rounds_int64_to_float_once(driver_for, tmp_path):
    """MiniLM's mask needs this cast. The values lie on the ties of float32, and next to them."""
    ties = [(1 << bits) + (odd << (bits - 24)) for bits in range(24, 63) for odd in (1, 3)]
    near = [sign * (x + step) for x in (0, 1 << 32, 1 << 53, *ties) for step in (-1, 0, 1) for sign in (1, -1)]
    values = np.array([*near, -(2**63), 2**63 - 1])
    model = parse(f"m (int64[{values.size}] x) => (float[{values.size}] y) {{ y = Cast <to = 1> (x) }}")
    package, expected = compiled(model.SerializeToString(), tmp_path / "package", "armv7"), [[values.astype("f4")]]
    assert_same_bytes(drive(driver_for("armv7"), package, [[values]], expected)[0], expected)


def test_a_core_without_a_feature_refuses_the_package(driver_for, tmp_path):
    package = compiled(MODELS["state"]()[0], tmp_path / "package", "cortex-a76")
    for target, problem in ("cortex-a53", "needs dotprod, which this CPU lacks"), ("armv7", "runs on armv7"):
        with pytest.raises(AssertionError, match=problem):
            drive(driver_for(target), package, [], [])


@pytest.mark.parametrize(
    ("compiler", "flags"), [("cc", SANITIZED), ("cc", ["-O1", "-g", "-fsanitize=thread"]), ("musl-gcc", ["-O2"])]
)
def test_sanitizers_and_musl(compiler, flags, sample, tmp_path):
    build = Build(tmp_path, flags, compiler)
    driver = build.driver(*(["-static"] if compiler == "musl-gcc" else []))
    for name in MODELS:
        package, runs = sample(name)
        assert_agrees_with_python([driver], package, runs * 2, threads=2, sessions=3)
    if flags == SANITIZED:
        totals = campaign(build, [sample(name)[0] for name in MODELS], range(1000, 4000))
        assert not [verdict for verdict in totals if verdict.startswith("FAULT")]


def test_the_program_in_the_manual(tmp_path, monkeypatch):
    require_tools("cc")
    monkeypatch.chdir(tmp_path)
    (source,), (command,) = (blocks("docs/c-library.md", language) for language in ("c", "sh"))
    (tmp_path / "app.c").write_text(source)
    compiled_by_command(DIGITS, "digits_package")
    assert main(["c-library", "-o", "onert"]) == 0
    subprocess.run(command, shell=True, check=True)


def test_cmake_installs_a_small_library_that_pkg_config_finds_for_c_and_cpp(sample, tmp_path):
    require_tools("cmake", "make", "pkg-config", "c++")
    assert main(["c-library", "-o", str(tmp_path / "onert")]) == 0
    script = f"""
        cmake -S onert -B build -DCMAKE_INSTALL_PREFIX=$PWD/usr -DCMAKE_INSTALL_LIBDIR=lib
        cmake --build build
        cmake --install build
        echo '#include <nnfw_experimental.h>
              int main() {{ return nnfw_close_session(nullptr); }}' >app.cc
        c++ -Wall -Werror app.cc $(pkg-config --cflags --libs onert) -o app
        ./app
        build/run_package {sample("digits")[0]}"""
    paths = {"PKG_CONFIG_PATH": "usr/lib/pkgconfig", "LD_LIBRARY_PATH": "usr/lib"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | paths, check=True)
    code_and_data = subprocess.check_output(["size", tmp_path / "usr/lib/libonert.so"], text=True).split()[-3]
    assert int(code_and_data) < 50_000
