"""Packages that are compiled here, on emulated boards. Integers must be equal to the bit."""

import pickle
import re
import subprocess

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu.target import PROCESSORS
from tests.backends.bulk.board import packed, unpacked
from tests.backends.bulk.packages import compiled, compiled_case
from tests.backends.cpu.attentions import SPELLINGS, attention_case
from tests.backends.cpu.block_products import PRODUCTS, block_product_case
from tests.backends.cpu.sweeps import sweep_case, sweep_names
from tests.backends.cpu.test_onnx_operators import onnx_runtime
from tests.support.cases import Case, assert_same, case_names, make_case, random_values
from tests.support.depth import sample
from tests.support.samples import DIGITS, ROOT

pytestmark = pytest.mark.emulated
CORES = {"cortex-a53": "cortex-a53", "cortex-a76": "cortex-a76", "armv7": "cortex-a9"}
"""Of the cores that armv7 covers, the Cortex-A9 has least: no integer division and no fused multiply-add."""
MODELS = [DIGITS / "digits.tflite", *sorted(ROOT.parent.glob("shared/models/mlperf_tiny_*.tflite"))]


def emulate(core, *arguments):
    return subprocess.run([ROOT / "scripts" / "emulated_arm", core, *arguments], capture_output=True, text=True)


@pytest.fixture
def assert_board_agrees(tmp_path, subtests):
    def check(target, cases, compile=True, oracle=None):
        def model(number, case):
            return str(compiled_case(case, tmp_path / str(number), target, (1, 2))) if compile else case.model

        jobs = {name: (model(at, x), packed(x.inputs), x.runs) for at, (name, x) in enumerate(cases.items())}
        files = tmp_path / "jobs", tmp_path / "results"
        files[0].write_bytes(pickle.dumps(jobs))
        process = emulate(CORES.get(target, "max"), "-m", "tests.backends.bulk.board", *files)
        assert process.returncode == 0, f"{process.stdout[-200:]}\n{process.stderr}"
        assert ("cpu backend is unavailable" in process.stderr) != compile
        for name, runs in pickle.loads(files[1].read_bytes()).items():
            with subtests.test(name):
                assert not isinstance(runs, str), runs
                case = cases[name]
                run = oracle(case.model) if oracle else onert_py.Session(case.model, "reference").run
                for outputs in runs:
                    assert_same(unpacked(outputs), run(case.inputs), case.tolerance)

    return check


def whole_models():
    rng, cases = np.random.default_rng(0), {}
    for path in MODELS:
        inputs = [random_values(rng, np.abs(x.shape), x.dtype) for x in onert_py.Session(path, "reference").inputs]
        cases[path.name] = Case(path.read_bytes(), inputs, 1e-4)
    return cases


@pytest.mark.parametrize("target", CORES)
def test_whole_models(target, assert_board_agrees):
    assert_board_agrees(target, whole_models())


@pytest.mark.parametrize(("turn", "target"), list(enumerate([*CORES, "cortex-a710"])))
def test_attention_and_blocks_agree_with_onnx_runtime(turn, target, assert_board_agrees):
    """Each target takes every integer product, a share of the others, and each attention at two lengths."""
    names = [name for at, name in enumerate(PRODUCTS) if "level 4" in name or at // 4 % 4 == turn]
    cases = {name: block_product_case(name, turn) for name in names}
    for number, name in enumerate(SPELLINGS):
        cases |= {f"{name} {at}": attention_case(name, number + at) for at in (2 * turn, 2 * turn + 9)}
    assert_board_agrees(target, cases, oracle=onnx_runtime)


def test_the_armv7_kernels(assert_board_agrees):
    names = sample(sweep_names()[::4], 8) + [name for name in sweep_names() if "extremes" in name]
    assert_board_agrees("armv7", {name: sweep_case(name, PROCESSORS["armv7"][0])[0] for name in names})


def test_the_shared_cases_on_armv7(assert_board_agrees):
    assert_board_agrees("armv7", {name: make_case(name) for name in sample(case_names()[::5], 3)})


def test_plain_models_run_through_reference_on_armv7(assert_board_agrees):
    """Its NumPy has 32-bit indices, and an inexact float32 square root."""
    names = case_names()[1::10] + [name for name in case_names() if re.match("densify|quantized_unary.*int16", name)]
    cases = whole_models() | {name: make_case(name) for name in names}
    assert_board_agrees("armv7", cases, compile=False)


@pytest.mark.parametrize(
    ("target", "core", "complaint"),
    [
        ("cortex-a76", "cortex-a53", "needs dotprod, fullfp16, which this CPU lacks"),
        ("cortex-a53", "cortex-a9", "is compiled for aarch64, but this Python runs on armv7"),
        ("armv7", "cortex-a53", "is compiled for armv7, but this Python runs on aarch64"),
        ("armv7", "cortex-a7", None),
    ],
)
def test_the_command_line_on_a_board(target, core, complaint, tmp_path):
    package = compiled(MODELS[0].read_bytes(), tmp_path / "package", target)
    program = "import sys; from onert_py.tools.cli import main; sys.exit(main())"
    process = emulate(core, "-c", program, "run", package, "--allow-native")
    assert process.returncode == (2 if complaint else 0), process.stderr
    assert complaint in process.stderr if complaint else "EXECUTE" in process.stdout
