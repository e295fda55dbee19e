"""What compiled packages compute."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu import host
from onert_py.backends.cpu.target import PROCESSORS
from tests.backends.bulk.packages import compiled, compiled_case, program_of, refusing, trusted
from tests.backends.opencl.networks import residual_block
from tests.cases.control import accumulator, branch
from tests.support.cases import assert_same, case_names, make_case, random_values
from tests.support.depth import sample
from tests.support.graphs import apply, backends_of, chain, floats
from tests.support.models import ModelBuilder, T, const
from tests.support.oracles import litert
from tests.support.samples import DIGITS

DIGITS_MODEL = (DIGITS / "digits.tflite").read_bytes()
RUNNABLE = [name for name, (target, _) in PROCESSORS.items() if target in host.runnable_targets()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "package"


def random_inputs(session):
    rng = np.random.default_rng(0)
    return [random_values(rng, x.shape, x.dtype) for x in session.inputs]


@pytest.mark.parametrize("name", sample(case_names(), 48))
def test_a_case_matches_its_oracle(name, path):
    case = make_case(name)
    session, oracle = trusted(compiled_case(case, path)), case.expected or litert(case.model)
    for _ in range(case.runs):
        assert_same(session.run(case.inputs), oracle(case.inputs), case.tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_a_host_package_gives_the_bytes_of_generated_code_on_any_threads(dtype, path):
    case = residual_block(dtype)
    compiled(case.model, path, threads=(1, 2, 4))
    expected = onert_py.Session(case.model).run(case.inputs)
    for threads in (1, 2, 3, 5):
        session = trusted(path, threads=threads)
        assert backends_of(session) == ["bulk"]
        assert_same(session.run(case.inputs), expected, tolerance=0)


@pytest.mark.parametrize("target", RUNNABLE)
def test_each_target_that_runs_here(target, path):
    session = trusted(compiled(DIGITS_MODEL, path, target))
    inputs = random_inputs(session)
    assert_same(session.run(inputs), litert(DIGITS_MODEL)(inputs))


def tangle(rng):
    """Operators that read any earlier tensors, aliases and a variable. Outputs may repeat, or be inputs or constant."""
    builder = ModelBuilder()
    state, tensors = T((2, 3), variable=True), [builder.input((2, 3)), builder.input((2, 3))]
    for _ in range(12):
        a, b = (tensors[at] for at in rng.integers(len(tensors), size=2))
        match rng.integers(6):
            case 0:
                tensors.append(apply(builder, "RESHAPE", a, builder.add("SHAPE", [b], T((2,), np.int32))))
            case 1:
                tensors.append(apply(builder, "NEG", const(random_values(rng, (2, 3)))))
            case 2:
                tensors.append(apply(builder, "SUB", a, state))
                builder.add("ABS", [b], state)
            case _:
                tensors.append(apply(builder, rng.choice(["ADD", "SUB", "MAXIMUM"]), a, b))
    return builder.build(*(tensors[at] for at in [*rng.integers(len(tensors), size=3), -1]))


@pytest.mark.parametrize("seed", sample(list(map(str, range(200))), 24))
def test_any_operators_can_run_round_the_bulk_ops(seed, path):
    rng = np.random.default_rng(int(seed))
    model = tangle(rng)
    with refusing(rng.integers(16, size=rng.integers(5)).tolist()):
        compiled(model, path)
    session = trusted(path, executor=rng.choice(["Linear", "Dataflow", "Parallel"]))
    reference = onert_py.Session(model, "reference")
    for _ in range(3):
        inputs = [random_values(rng, (2, 3)) for _ in range(2)]
        assert_same(session.run(inputs), reference.run(inputs), tolerance=0)


def test_only_an_operator_without_a_kernel_is_left_to_other_backends(path):
    with refusing([2]):
        compiled(chain("NEG", "EXP", "SQRT", "NEG", "EXP"), path)
    placed = [(each.backend, each.origin) for each in trusted(path).placement()]
    assert placed == [("bulk", (0, 1)), ("reference", (2,)), ("bulk", (3, 4))]
    assert backends_of(trusted(path, backends="cpu")) == ["bulk", "cpu", "bulk"]


def test_a_bad_index_fails_the_run_and_the_next_one_works(path):
    builder = ModelBuilder()
    rows = builder.add("GATHER", [const([[1.0], [2.0]]), builder.input((1,), np.int32)], T((1, 1)), "GatherOptions")
    session = trusted(compiled(builder.build(apply(builder, "NEG", rows)), path))
    assert backends_of(session) == ["bulk"]
    with pytest.raises(onert_py.ExecutionError, match=r"Gather \(operator 0\).* out of range"):
        session.run([[2]])
    assert session.run([[1]])[0].tolist() == [[-2]]


def test_an_operator_that_would_call_a_library_on_the_target_is_left_out(path):
    builder = ModelBuilder()
    scores = builder.add("SOFTMAX", [builder.input((4,))], T((4,)), "SoftmaxOptions", beta=1.0)
    model = builder.build(builder.add("CAST", [scores], T((4,), np.int64)))
    description = program_of(compiled(model, path, "armv7")).description
    assert [op["operators"] for op in description["ops"]] == [[0]]


def test_shapes_that_the_caller_steers_are_not_left_to_guesses(path):
    case = make_case("slice_at_run_time")
    assert_same(trusted(compiled_case(case, path)).run(case.inputs), litert(case.model)(case.inputs))


def test_control_flow_is_compiled(path):
    builder = ModelBuilder()
    chooser, x = builder.input((1,), np.bool_), builder.input((2,))
    branches = (lambda graph, x, code=code: [apply(graph, code, x)] for code in ("NEG", "SQUARE"))
    y = branch(builder, builder, chooser, [apply(builder, "ADD", x, x)], *branches)
    session = trusted(compiled(builder.build(y), path))
    assert backends_of(session) == ["bulk"]
    assert [session.run([[choice], [1, 2]])[0].tolist() for choice in (True, False)] == [[-2, -4], [4, 16]]


@pytest.mark.parametrize(("in_loop", "after"), [(False, [11, 22]), (True, [13, 26])])
def test_state_starts_initialized_persists_and_resets(in_loop, after, path):
    session = trusted(compiled(accumulator(in_loop), path))
    for _ in range(2):
        assert [each.tolist() for each in session.run([floats(1, 2)])] == [[10, 20], after]
        assert session.run([floats(1, 2)])[0].tolist() == after
        assert session.stream().run([floats(1, 2)])[0].tolist() == [10, 20]
        session.reset()


def test_the_interface_is_that_of_the_source(path):
    session, source = (
        trusted(compiled(DIGITS_MODEL, path), float_io=True),
        onert_py.Session(DIGITS_MODEL, float_io=True),
    )
    assert session.metadata == source.metadata
    assert [(x.name, x.dtype) for x in session.outputs] == [(x.name, x.dtype) for x in source.outputs]
    inputs = random_inputs(session)
    assert_same(session.profile(inputs).outputs, source.run(inputs), tolerance=0)


def test_running_imports_neither_llvm_nor_a_model_reader(path):
    compiled(DIGITS_MODEL, path)
    program = f"import sys, onert_py; onert_py.Session({str(path)!r}, 'cpu', allow_native=True); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "onert_py.backends.bulk" in modules
    unwanted = {"llvmlite", "tflite", "flatbuffers", "onert_py.backends.cpu.layers", "onert_py.compiler.passes"}
    assert not unwanted & set(modules)


@pytest.mark.skipif(host.architecture() != "x86_64", reason="the package holds x86-64 code")
def test_a_package_of_version_1_still_runs():
    """It adds its input to a state of ones and takes the root on `reference`. It must never be made again."""
    session = trusted(Path(__file__).with_name("version_1.zip"), threads=2)
    assert backends_of(session)[:2] == ["bulk", "reference"]
    values = np.full((4096,), 3, np.float32)
    assert [set(session.run([values])[0].tolist()) for _ in range(2)] == [{2}, {float(np.sqrt(np.float32(7)))}]
