import threading

import numpy as np
import pytest

from onert_py import ExecutionError, Session
from onert_py.backends.builtin.permute import PermuteLayer
from onert_py.backends.reference import ReferenceLayer
from onert_py.options import EXECUTORS
from tests.cases.control import handle, repeat
from tests.support.cases import assert_same
from tests.support.depth import how_many
from tests.support.graphs import apply
from tests.support.mock_device import DeviceLayer
from tests.support.models import ModelBuilder, T, const
from tests.support.opencl import working_device

pytestmark = pytest.mark.usefixtures("mock_devices")


def random_model(rng):
    """Branches, aliases, state and loops, over tensors of shape [batch, 8]. Values stay near 1."""
    builder = ModelBuilder()
    values = [builder.input((1, 8), dynamic=(0,)) for _ in range(2)]

    def pick():
        return values[-min(rng.geometric(0.3), len(values))]

    def stateful(x):
        variable = handle(builder, "state")
        old = builder.add("READ_VARIABLE", [variable], T((8,)))
        builder.add("ASSIGN_VARIABLE", [variable, builder.add("MEAN", [x, const([0])], T((8,)))], [])
        return apply(builder, "SUB", x, old)

    def dense(x):
        weights = const(rng.standard_normal((8, 8)) / 3, np.float32)
        return apply(builder, "FULLY_CONNECTED", x, weights, None, options="FullyConnectedOptions")

    makers = {
        lambda x: apply(builder, rng.choice(["TANH", "RELU", "NEG", "LOGISTIC"]), x): 6,
        lambda x: apply(builder, rng.choice(["ADD", "SUB", "MAXIMUM"]), x, pick()): 8,
        lambda x: apply(builder, "RESHAPE", x, const([-1, 8])): 2,
        lambda x: apply(builder, "RESHAPE", x, builder.add("SHAPE", [pick()], T((2,), np.int32))): 1,
        lambda x: repeat(builder, builder, const(2), [x], lambda graph, x: [apply(graph, "LOGISTIC", x)])[0]: 0.5,
        dense: 2,
        stateful: 1.5,
    }
    odds = np.array(list(makers.values()))
    for _ in range(rng.integers(5, 25)):
        values.append(rng.choice(list(makers), p=odds / odds.sum())(pick()))
    return builder.build(values[-1], pick(), values[rng.integers(len(values))]), len(builder.operators)


@pytest.mark.filterwarnings("ignore:these")
@pytest.mark.parametrize("seed", range(how_many(9, 504)))
def test_random_graphs_under_random_placements_match_reference(seed):
    rng = np.random.default_rng(seed)
    model, count = random_model(rng)
    names = ["reference", "mock", "other", *["cpu"] * (seed % 4 == 0)]
    if seed >= 60:
        working_device()
        names = ["cpu", "opencl"]
    pins = {index: rng.choice(names) for index in range(count) if rng.random() < 0.6}
    session = Session(model, list(rng.permutation(names)), op_backends=pins, executor=EXECUTORS[seed % 3])
    reference = Session(model, "reference")
    for batch in (1, 5, 1, 5):
        inputs = list(rng.standard_normal((2, batch, 8), np.float32))
        outputs = session.profile(inputs).outputs if rng.random() < 0.2 else session.run(inputs)
        for ours, theirs in zip(outputs, reference.run(inputs), strict=True):
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def two_branches(executor):
    """Tanh and Abs on the host, in file order before Neg and Sin on the device."""
    builder = ModelBuilder()
    x = builder.input((4,))
    host = apply(builder, "ABS", apply(builder, "TANH", x))
    device = apply(builder, "SIN", apply(builder, "NEG", x))
    pins = {"Neg": "mock", "Sin": "mock"}
    return Session(builder.build(apply(builder, "ADD", device, host)), "reference", op_backends=pins, executor=executor)


X = np.arange(4, dtype=np.float32)
EXPECTED = [np.sin(-X) + np.tanh(X)]


def test_dataflow_feeds_the_device_first_and_waits_for_it_last():
    order = [timed.op for timed in two_branches("Dataflow").profile([X]).ops]
    assert order == ["Permute", "Neg", "Sin", "Tanh", "Abs", "Permute", "Add"]


def intercept(monkeypatch, owner, method, op, action):
    original = getattr(owner, method)

    def intercepted(layer, *arguments):
        if layer.node.op.name == op:
            action()
        return original(layer, *arguments)

    monkeypatch.setattr(owner, method, intercepted)


def test_parallel_runs_both_branches_at_once(monkeypatch):
    both_running = threading.Barrier(2, timeout=60)
    intercept(monkeypatch, ReferenceLayer, "compute", "Abs", both_running.wait)
    intercept(monkeypatch, DeviceLayer, "work", "Sin", both_running.wait)
    assert_same(two_branches("Parallel").run([X]), EXPECTED)


def test_parallel_keeps_an_input_until_the_device_has_taken_it(monkeypatch):
    host_is_done, convert = threading.Event(), PermuteLayer.convert
    monkeypatch.setattr(PermuteLayer, "convert", lambda *arguments: host_is_done.wait(60) and convert(*arguments))
    run = ReferenceLayer.run

    def run_and_tell(layer, frame):
        run(layer, frame)
        if layer.node.op.name == "Abs":
            host_is_done.set()

    monkeypatch.setattr(ReferenceLayer, "run", run_and_tell)
    assert_same(two_branches("Parallel").run([X]), EXPECTED)


@pytest.mark.parametrize("where", [(ReferenceLayer, "compute", "Tanh"), (DeviceLayer, "work", "Sin")])
def test_a_failure_in_either_lane_ends_the_run_and_not_the_session(monkeypatch, where):
    def fail():
        raise ExecutionError("out of luck")

    session, threads = two_branches("Parallel"), threading.active_count()
    with monkeypatch.context() as patch, pytest.raises(ExecutionError, match="out of luck"):
        intercept(patch, *where, fail)
        session.run([X])
    assert threading.active_count() <= threads
    assert_same(session.run([X]), EXPECTED)
