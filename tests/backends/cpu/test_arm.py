"""The Arm targets on emulated cores, each of which refuses the instructions that it lacks."""

import pickle
import subprocess
from unittest.mock import patch

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu.target import TARGETS
from onert_py.exec import Execution
from tests.backends.cpu.functions import BOUNDS, assert_within_bound, function_case
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.sweeps import sweep_case, sweep_names
from tests.support.cases import Case, assert_same, case_names, make_case, random_values
from tests.support.samples import DIGITS, ROOT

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
    names = sweep_names()[list(CORES).index(core) :: 3] + [name for name in sweep_names() if "extremes" in name]
    jobs = cross_compiled({name: sweep_case(name, TARGETS[CORES[core]]) for name in names})
    assert_all_match(jobs, emulated_outputs(core, jobs, tmp_path), "reference", subtests)


def test_the_shared_cases(core, tmp_path, subtests):
    setup = Setup(CORES[core], threads=2, strict=False)
    jobs = cross_compiled({name: (make_case(name), setup) for name in case_names()[list(CORES).index(core) :: 15]})
    assert_all_match(jobs, emulated_outputs(core, jobs, tmp_path), "reference", subtests)


def test_whole_models_give_what_they_give_here(core, tmp_path, subtests):
    rng, jobs = np.random.default_rng(0), {}
    for path in MODELS:
        inputs = [random_values(rng, np.abs(x.shape), x.dtype) for x in onert_py.Session(path, "reference").inputs]
        jobs[path.name] = Case(path.read_bytes(), inputs, 1e-4), Setup(CORES[core], threads=2, cache_bytes=1 << 18)
    cross_compiled(dict(list(jobs.items())[1:]))  # the first is left to Arm's own llvmlite
    assert_all_match(jobs, emulated_outputs(core, jobs, tmp_path), "cpu", subtests)


@pytest.mark.parametrize("core", ["cortex-a53"])
def test_the_functions_keep_their_error_bounds(core, tmp_path):
    jobs = cross_compiled({code: (function_case(code, 20_000), Setup(CORES[core])) for code in BOUNDS})
    for code, [result] in emulated_outputs(core, jobs, tmp_path).items():
        assert_within_bound(code, jobs[code][0].inputs[0], result)
