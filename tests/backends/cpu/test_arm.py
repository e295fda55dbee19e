"""The Arm targets on emulated cores, each of which refuses the instructions that it lacks."""

import json
import pickle
import re
import subprocess
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu.target import TARGETS
from onert_py.exec import Execution
from tests.backends.bulk.test_boards import assert_board_agrees  # noqa: F401  (a fixture)
from tests.backends.cpu.functions import BOUNDS, assert_within_bound, function_case
from tests.backends.cpu.halves import IN_HALVES, half_case
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.sweeps import sweep_case, sweep_names
from tests.support.cases import Case, assert_same, case_names, make_case, random_values
from tests.support.depth import sample
from tests.support.samples import DIGITS, ROOT
from tests.support.transforming import build

pytestmark = pytest.mark.emulated
CORES = {"cortex-a53": "neon", "cortex-a76": "neon-dot", "max": "neon-i8mm"}
MODELS = [DIGITS / "digits.tflite", *sorted(ROOT.parent.glob("shared/models/mlperf_tiny_*.tflite"))]


@pytest.fixture(params=CORES)
def core(request):
    return request.param


def emulated_outputs(core, jobs, folder):
    """For each name in `jobs`, the outputs of its case and setup."""
    files = folder / "jobs", folder / "results"
    files[0].write_bytes(pickle.dumps({name: (setup, case.model, case.inputs) for name, (case, setup) in jobs.items()}))
    command = [ROOT / "scripts" / "emulated_arm", core, "-m", "tests.backends.cpu.emulated", *files]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, f"{process.stdout[-200:]}\n{process.stderr}"
    chosen, outputs = pickle.loads(files[1].read_bytes())
    assert chosen == CORES[core]
    assert not {name: error for name, error in outputs.items() if isinstance(error, str)}
    return outputs


def cross_compiled(jobs):
    """Fills the disk cache from here, which is ten times as fast as emulating LLVM."""
    for case, setup in jobs.values():
        with setup.installed(), patch.object(Execution, "initialize"):  # that would run Arm's code here
            setup.session(case.model)
    return jobs


def assert_all_match(jobs, outputs, backend, subtests):
    for name, (case, _) in jobs.items():
        with subtests.test(name):
            assert_same(outputs[name], onert_py.Session(case.model, backend).run(case.inputs), case.tolerance)


def test_the_sweeps(core, tmp_path, subtests):
    """Each core takes another third. All of them take the cases that their different dot products could get wrong."""
    names = sample(sweep_names()[list(CORES).index(core) :: 3], 8) + [
        name for name in sweep_names() if "extremes" in name
    ]
    jobs = cross_compiled({name: sweep_case(name, TARGETS[CORES[core]]) for name in names})
    assert_all_match(jobs, emulated_outputs(core, jobs, tmp_path), "reference", subtests)


def test_the_shared_cases(core, tmp_path, subtests):
    setup = Setup(CORES[core], threads=2, strict=False)
    names = sample(case_names()[list(CORES).index(core) :: 15], 2)
    jobs = cross_compiled({name: (make_case(name), setup) for name in names})
    assert_all_match(jobs, emulated_outputs(core, jobs, tmp_path), "reference", subtests)


def test_whole_models_give_what_they_give_here(core, tmp_path, subtests):
    rng, jobs = np.random.default_rng(0), {}
    for path in MODELS:
        inputs = [random_values(rng, np.abs(x.shape), x.dtype) for x in onert_py.Session(path, "reference").inputs]
        jobs[path.name] = Case(path.read_bytes(), inputs, 1e-4), Setup(CORES[core], threads=2, cache_bytes=1 << 18)
    cross_compiled(dict(list(jobs.items())[1:]))  # the first is left to Arm's own llvmlite
    assert_all_match(jobs, emulated_outputs(core, jobs, tmp_path), "cpu", subtests)


@pytest.mark.parametrize("core", ["cortex-a76"])
def test_half_precision(core, tmp_path, subtests):
    jobs = {name: (half_case(name), Setup(CORES[core], threads=2, fp16=True)) for name in IN_HALVES}
    weighted = [name for name in sweep_names() if re.match("(pointwise|convolution|depthwise|matrix)-float32", name)]
    for name in weighted[::4]:
        case, setup = sweep_case(name, TARGETS[CORES[core]])
        jobs[name] = replace(case, tolerance=2e-2), replace(setup, fp16=True)
    assert_all_match(jobs, emulated_outputs(core, cross_compiled(jobs), tmp_path), "reference", subtests)


def test_compare_shows_what_half_precision_loses(tmp_path):
    case, path = half_case("softmax"), tmp_path / "model.tflite"
    cross_compiled({path: (case, Setup("neon-dot", fp16=True))})
    path.write_bytes(case.model)
    program = "import sys; from onert_py.tools.cli import main; sys.exit(main())"
    arguments = "compare", path, "--threads", "1", "--fp16", "--json", "--tolerance", "1e-2"
    command = [ROOT / "scripts" / "emulated_arm", "cortex-a76", "-c", program, *arguments]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    errors = {layer["op"]: layer["error"] for layer in report["results"][0]["layers"]}
    assert errors["Softmax"] < 1e-5
    assert 1e-4 < max(error for op, error in errors.items() if "Conv2D" in op) < 1e-2


def test_quantizing_in_the_run_rounds_as_a_division_does(assert_board_agrees):  # noqa: F811
    """The identity matrix hands the integers on, so that one wrong step is far beyond the tolerance."""
    body = "q, s, z = DynamicQuantizeLinear(x) i = MatMulInteger(q, w, z) f = Cast<to = 1>(i) "
    body += "k = Mul(s, one) y = Mul(f, k)"
    model = build("float[24,32] x", body, w=np.eye(32, dtype=np.int8), one=1.0)
    cases = {}
    for top in np.float32([1, 0.7, 255 - 2**-16, 3e-38, 1e-20, 1e25, 3e38]):
        ties = (np.arange(255, dtype=np.float32) + np.float32(0.5)) * (top / np.float32(255))
        values = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, top), np.float32([0, top, 0])])
        cases[str(top)] = Case(model, [values.reshape(24, 32)])
    assert_board_agrees("cortex-a53", cases)


@pytest.mark.parametrize("core", ["cortex-a53"])
def test_the_functions_keep_their_error_bounds(core, tmp_path):
    jobs = cross_compiled({code: (function_case(code, 20_000), Setup(CORES[core])) for code in BOUNDS})
    for code, [result] in emulated_outputs(core, jobs, tmp_path).items():
        assert_within_bound(code, jobs[code][0].inputs[0], result)
