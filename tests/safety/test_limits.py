"""The limits of docs/limits.md. Refusals happen under a cap on memory, so they come before the allocation."""

import concurrent.futures
import multiprocessing
import os
import signal
import threading
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO

import numpy as np
import pytest

from onert_py import OnertError, Session, ort
from onert_py.exec import stopping
from onert_py.ir.model import MAX_NESTING
from onert_py.ir.verifier import MAX_RANK
from tests.cases.control import subgraph
from tests.safety.fuzzing import confine
from tests.support.graphs import apply, chain, floats
from tests.support.models import ModelBuilder, T, const
from tests.support.onnx_text import parse


def shaped_in_the_run(code, shape):
    builder = ModelBuilder()
    x, target = builder.input((1,)), builder.input((len(shape),), np.int32)
    return builder.build(builder.add(code, [x, target], T((1,)))), [floats(1), np.int32(shape)]


def all_alive_at_once(count, shape):
    builder = ModelBuilder()
    x = builder.input(shape)
    return builder.build(*(apply(builder, "ADD", x, const(float(number + 1))) for number in range(count)))


def nested_ifs(depth, innermost_first=False):
    """Graph n runs graph n + 1. If the main graph calls the innermost first, each is already known when reached."""
    builder = ModelBuilder()
    graphs = [builder, *(builder.subgraph()[0] for _ in range(depth))]
    for number, graph in enumerate(graphs):
        chooser, x = graph.input((1,), np.bool_), graph.input((1,))
        for callee in range(depth, 0, -1) if innermost_first and not number else range(depth + 1)[number + 1 :][:1]:
            indices = {"then_subgraph_index": callee, "else_subgraph_index": callee}
            x = graph.add("IF", [chooser, chooser, x], T((1,)), "IfOptions", **indices)
        graph.outputs = [apply(graph, "NEG", x)]
    return builder.build()


def onnx_functions(depth, calls):
    body = " ".join(f"x{at + 1} = local.F{{next}}(x{at})" for at in range(calls))
    bodies = [body.format(next=number + 1) for number in range(depth - 1)] + [f"x{calls} = Neg(x0)"]
    head = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    functions = " ".join(f"{head} F{number} (x0) => (x{calls}) {{ {text} }}" for number, text in enumerate(bodies))
    return parse(f"g (float[1] x) => (float[1] y) {{ y = local.F0(x) }} {functions}").SerializeToString()


def zip_that_claims(count, size):
    with zipfile.ZipFile(content := BytesIO(), "w") as archive:
        for number in range(count):
            archive.writestr(f"{number}.tflite", b"")
            archive.infolist()[-1].file_size = size
    return content.getvalue()


def folded(shape):
    builder = ModelBuilder()
    filled = builder.add("FILL", [const(list(shape)), const(1.0)], T(shape))
    return builder.build(builder.add("ADD", [builder.input((1,)), filled], T(shape)))


def pooled_over(side):
    builder, window = ModelBuilder(), {"filter_height": side, "filter_width": side, "stride_h": 1, "stride_w": 1}
    return builder.build(apply(builder, "MAX_POOL_2D", builder.input((1, 2, 2, 1)), options="Pool2DOptions", **window))


def spread_over(shape):
    builder = ModelBuilder()
    return builder.build(builder.add("BROADCAST_TO", [builder.input((1,)), const(list(shape))], T(shape)))


PAST_A_LIMIT = {
    "declared rank": (chain("NEG", shape=(1,) * (MAX_RANK + 1)), [], "the limit is 16"),
    "computed rank": (*shaped_in_the_run("RESHAPE", [1] * (MAX_RANK + 1)), "limit of 16 dimensions"),
    "declared size": (chain("NEG", shape=(2**16, 2**16 + 1)), [], "limit of 16 GiB"),
    "declared size, though empty": (chain("NEG", shape=(2**30, 0, 2**30)), [], "limit of 16 GiB"),
    "computed size": (*shaped_in_the_run("BROADCAST_TO", [2**16, 2**16 + 1]), "and 16 GiB"),
    "folded size": (folded((2**20, 2**20)), [], "limit of 16 GiB"),
    "arena": (all_alive_at_once(5, (2**16, 2**16)), [], "the limit is 64 GiB"),
    "window": (pooled_over(2**15), [], "past the limit for an image"),
    "nesting": (nested_ifs(MAX_NESTING + 1), [], "more than 64 deep"),
    "nesting of known graphs": (nested_ifs(MAX_NESTING + 1, innermost_first=True), [], "more than 64 deep"),
    "nesting of functions": (onnx_functions(MAX_NESTING + 1, 1), [], "more than 64 deep"),
    "unzipped size": (zip_that_claims(5, 2**30), [], "the limit for a zip is 4 GiB"),
    "free memory for the arena": (chain("NEG", "LOG_SOFTMAX", shape=(2**15, 2**15)), [], "cannot allocate"),
    "free memory for the outputs": (spread_over((2**13, 5000)), [floats(1)], "or free memory"),
    "free memory for a constant": (folded((2**13, 9000)), [floats(1)], "^(?!.*fit together).*or free memory"),
}


def load_and_run(model, inputs, backend):
    Session(model, backend, threads=1).run(inputs)


@pytest.fixture(scope="module")
def capped_process():
    """A forked one would gain room as it frees what the tests before have left behind."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), confine) as pool:
        yield pool


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused(name, backend, capped_process):
    model, inputs, message = PAST_A_LIMIT[name]
    with pytest.raises(OnertError, match=message):
        capped_process.submit(load_and_run, model, inputs, backend).result()


def test_functions_cannot_multiply_without_end(monkeypatch):
    monkeypatch.setattr("onert_py.loaders.onnx.context.MAX_EXPANDED_NODES", 500)
    with pytest.raises(OnertError, match="expand to more than 500"):
        Session(onnx_functions(40, 2))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_model_at_the_limits_runs(backend):
    assert Session(nested_ifs(MAX_NESTING), backend).run([[True], floats(3)])[0] == -3
    assert Session(onnx_functions(MAX_NESTING - 1, 1), backend).run([floats(3)])[0] == -3
    x = np.arange(2**MAX_RANK, dtype=np.float32).reshape((2,) * MAX_RANK)
    np.testing.assert_array_equal(Session(chain("NEG", shape=x.shape), backend).run([x])[0], -x)


def endless_while():
    builder = ModelBuilder()
    count, x = builder.input((), np.int32), builder.input((1,))
    go_on = subgraph(builder, [count, x], lambda graph, count, _: [graph.add("CAST", [count], T((), np.bool_))])
    body = subgraph(builder, [count, x], lambda graph, count, x: [count, apply(graph, "NEG", x)])
    indices = {"cond_subgraph_index": go_on, "body_subgraph_index": body}
    return builder.build(builder.add("WHILE", [count, x], [T((), np.int32), T((1,))], "WhileOptions", **indices)[1])


ENDLESS_LOOP = """g (int32 count, float[1] x) => (float[1] y) {
    go = Cast<to = 9>(count)
    y = Loop<body = b (int64 i, bool c, float[1] a) => (bool d, float[1] z) { d = Identity(c) z = Neg(a) }>(, go, x)
}"""


ENDLESS = pytest.mark.parametrize(
    "model", [endless_while(), parse(ENDLESS_LOOP).SerializeToString()], ids=["WHILE", "Loop"]
)


@pytest.fixture
def ctrl_c_soon():
    """After 50 ms of this process's own work, however busy the machine is. It repeats, as Python can lose one."""
    handlers = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGVTALRM: lambda *_: os.kill(os.getpid(), signal.SIGINT),
    }
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 2)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    for number, handler in previous.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("executor", ["Linear", "Dataflow", "Parallel"])
@ENDLESS
def test_an_endless_loop_stops_on_ctrl_c_and_the_session_still_works(model, executor, ctrl_c_soon):
    session = Session(model, "cpu", executor=executor)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        session.run([1, floats(3)])
    assert session.run([0, floats(3)])[0] == 3


def started(session):
    future = session.run_async([1, floats(3)])
    while not future.running():
        time.sleep(0.001)
    return future


@ENDLESS
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_cancelling_stops_an_endless_loop(model, backend):
    with Session(model, backend) as session:
        future = started(session)
        assert future.cancel()
        assert session.run_async([0, floats(3)]).result(60)[0] == 3
        assert future in concurrent.futures.wait([future], 60).done


@ENDLESS
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_closing_stops_an_endless_loop(model, backend, monkeypatch):
    monkeypatch.setattr(stopping, "GRACE_SECONDS", 0.01)
    with Session(model, backend) as session:
        future = started(session)
    with pytest.raises(OnertError, match="still running when its Session was closed"):
        future.result(0)


def test_run_options_terminate_an_endless_loop():
    session, options = ort.InferenceSession(parse(ENDLESS_LOOP).SerializeToString()), ort.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(OnertError, match="cancelled"):
        session.run(None, {"count": np.array(1, np.int32), "x": floats(3)}, options)
