"""Look for leaks and for costs that outgrow the work: `python -m scripts.soak` prints figures, and fails on either."""

import argparse
import multiprocessing
import os
import threading
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from onert_py import Session
from tests.support.graphs import apply
from tests.support.models import ModelBuilder, T, const

MAX_GROWTH_MIB = 4
MAX_COST_RATIO = 15
"""For ten times the size: linear is 10 and quadratic 100. The margin is for noise and for the cycle collector."""
WIDTH = 16
WEIGHTS = np.eye(WIDTH, dtype=np.float32)


def dense(model, x):
    return apply(model, "FULLY_CONNECTED", x, const(WEIGHTS), None, options="FullyConnectedOptions")


def tflite(body):
    def build(ops, batch):
        model = ModelBuilder()
        return model.build(body(model, model.input((batch, WIDTH)), ops))

    return build


@tflite
def residual_blocks(model, x, ops):
    for _ in range(ops // 4):
        x = apply(model, "ADD", x, apply(model, "TANH", dense(model, x)))
        x = apply(model, "SOFTMAX", x, options="SoftmaxOptions", beta=1.0)
    return x


@tflite
def elementwise_chain(model, x, ops):
    for _ in range(ops // 2):
        x = apply(model, "TANH", apply(model, "ADD", x, const([0.5])))
    return x


@tflite
def branches(model, x, ops):
    """They all read one tensor, and all their results are alive at once."""
    x = apply(model, "TANH", x)
    ends = [apply(model, "MUL", x, dense(model, x)) for _ in range(ops // 2)]
    return model.add("CONCATENATION", ends, T((x.shape[0], len(ends) * WIDTH)), "ConcatenationOptions", axis=1)


def onnx_model(block, count, shape, **constants):
    body = " ".join(block.replace("@", str(at)).replace("#", str(at + 1)) for at in range(count))
    text = f"g (float{shape} x0) => (float{shape} x{count}) {{ {body} }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    return model.SerializeToString()


def convolutions(ops, batch):
    block = "c@ = Conv<pads = [1, 1, 1, 1]>(x@, w) x# = Relu(c@)"
    return onnx_model(block, ops // 2, [batch, 4, 8, 8], w=np.full((4, 4, 3, 3), 1 / 36, np.float32))


def attention_blocks(ops, batch):
    block = """q@ = MatMul(x@, w) k@ = Transpose<perm = [0, 2, 1]>(x@) s@ = MatMul(q@, k@) p@ = Softmax(s@)
        v@ = MatMul(p@, x@) d@ = Shape(x@) r@ = Reshape(v@, d@) a@ = Add(r@, x@) n@ = LayerNormalization(a@, g)
        x# = Tanh(n@)"""
    return onnx_model(block, ops // 10, f"[{batch}, L, {WIDTH}]", w=WEIGHTS, g=np.ones(WIDTH, np.float32))


def pictures():
    block = """c@ = Conv<pads = [1, 1, 1, 1]>(x@, w) r@ = Relu(c@)
        p@ = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r@) u@ = Resize(p@, , twice) x# = Add(u@, x@)"""
    weights = np.full((WIDTH, WIDTH, 3, 3), 1 / 144, np.float32)
    return onnx_model(block, 4, f"[1, {WIDTH}, H, W]", w=weights, twice=np.float32([1, 1, 2, 2]))


def sounds():
    block = "c@ = Conv<pads = [2, 2]>(x@, w) t@ = Tanh(c@) x# = InstanceNormalization(t@, g, g)"
    weights = np.full((WIDTH, WIDTH, 5), 1 / 80, np.float32)
    return onnx_model(block, 4, f"[1, {WIDTH}, L]", w=weights, g=np.ones(WIDTH, np.float32))


def recurrences():
    block = f"h@ = LSTM<hidden_size = {WIDTH}>(x@, w, w) x# = Squeeze(h@, one)"
    weights = np.full((1, 4 * WIDTH, WIDTH), 0.01, np.float32)
    return onnx_model(block, 4, f"[L, 1, {WIDTH}]", w=weights, one=np.int64([1]))


EXTENTS = {
    "image": (pictures, 320, 1012, 1),
    "sound": (sounds, 16_000, 160_000, 1),
    "recurrence": (recurrences, 1000, 10_000, 1),
    "text": (lambda: attention_blocks(40, 1), 500, 5000, 2),
}
"""A usual extent, one that gives ten times the values, and the power of those by which the work grows."""
NETWORKS = {
    "residual": residual_blocks,
    "elementwise": elementwise_chain,
    "branches": branches,
    "convolutions": convolutions,
    "attention": attention_blocks,
}


def mebibytes(field):
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def ones(session, length=8):
    return [np.ones([length if n < 0 else n for n in x.shape], x.dtype) for x in session.inputs]


def usage():
    """Memory, threads and file handles."""
    time.sleep(0.2)  # workers end a moment after their Session
    return np.array([mebibytes("VmRSS"), threading.active_count(), len(os.listdir("/proc/self/fd"))])


def growth(step, count):
    """Over `count` steps, once caches and the allocator have settled."""
    for number in range(min(count // 5, 1000)):
        step(number)
    before = usage()
    for number in range(count):
        step(number)
    return usage() - before


def runs(backends, count):
    session = Session(convolutions(8, 8), backends, threads=2)
    inputs = ones(session)
    return growth(lambda _: session.run(inputs), count)


def new_shapes(backends, count):
    session = Session(attention_blocks(20, 2), backends, threads=2)
    return growth(lambda number: session.run(ones(session, 1 + number * 37 % 200)), count)


def loads(backends, count):
    models = convolutions(8, 64), residual_blocks(8, 4096)

    def cycle(number):
        with Session(models[number % 2], backends, threads=2) as session:
            session.run_async(ones(session)).result()

    return growth(cycle, count)


def load_cost(model, small, backends):
    """CPU seconds and peak MiB for loading a model and running it once, after a small one has done the importing."""
    session = Session(small, backends, threads=1)
    session.run(ones(session))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    start, resident = time.process_time(), mebibytes("VmRSS")
    session = Session(model, backends, threads=1)
    session.run(ones(session))
    return time.process_time() - start, mebibytes("VmHWM") - resident


def run_cost(model, extent, backends):
    """The least CPU seconds of a few runs, and their peak MiB, after a small one has done the compiling."""
    session = Session(model, backends, threads=1)
    session.run(ones(session, 64))
    Path("/proc/self/clear_refs").write_text("5")
    resident, inputs = mebibytes("VmRSS"), ones(session, extent)
    seconds = min(timeit.repeat(lambda: session.run(inputs), timer=time.process_time, repeat=5, number=1))
    return seconds, mebibytes("VmHWM") - resident


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def is_flat(trial, backends, count):
    memory, threads, files = in_new_process(trial, backends, count)
    print(f"{count:7} {trial.__name__:10} {memory:+6.1f} MiB {threads:+.0f} threads {files:+.0f} files", flush=True)
    return memory <= MAX_GROWTH_MIB and threads <= 0 and files <= 0


def is_linear(name, backends, *sizes):
    build = NETWORKS[name]
    costs = [in_new_process(load_cost, build(*size), build(20, size[1]), backends) for size in sizes]
    figures = (f"{ops:6} ops x {batch:4}: {s:6.2f} s {m:6.1f} MiB" for (ops, batch), (s, m) in zip(sizes, costs))
    print(f"{name:12}", *figures, sep="  ", flush=True)
    return is_in_proportion(*costs)


def grows_with_the_work(name, backends):
    build, *extents, power = EXTENTS[name]
    costs = [in_new_process(run_cost, build(), extent, backends) for extent in extents]
    figures = (f"extent {extent:6}: {s * 1000:8.1f} ms {m:6.1f} MiB" for extent, (s, m) in zip(extents, costs))
    print(f"{name:12}", *figures, sep="  ", flush=True)
    return is_in_proportion(*costs, power)


def is_in_proportion(usual, tenfold, power=1):
    """Memory must be linear whatever the power."""
    (seconds, memory), (more_seconds, more_memory) = usual, tenfold
    most_seconds = MAX_COST_RATIO * 10 ** (power - 1) * seconds
    return more_seconds <= most_seconds and more_memory <= MAX_COST_RATIO * max(memory, MAX_GROWTH_MIB)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", default="cpu")
    parser.add_argument("--only", choices=["leaks", "costs"])
    arguments = parser.parse_args()
    verdicts = []
    if arguments.only != "costs":
        verdicts += [
            is_flat(trial, arguments.backends, n) for trial, n in ((runs, 100_000), (new_shapes, 1000), (loads, 500))
        ]
    if arguments.only != "leaks":
        verdicts += [grows_with_the_work(name, arguments.backends) for name in EXTENTS]
        for sizes in ((1000, 1), (10_000, 1)), ((100, 100), (100, 1000)):
            verdicts += [is_linear(name, arguments.backends, *sizes) for name in NETWORKS]
    return not all(verdicts)


if __name__ == "__main__":
    raise SystemExit(main())
