"""Running damaged models in child processes, under caps on memory and time. A case follows from its number."""

import gc
import multiprocessing
import os
import random
import re
import resource
import signal
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from onert_py import OnertError, Session
from onert_py.errors import DeviceError
from tests.backends.opencl.networks import prelu_block, residual_block
from tests.safety import mutation
from tests.support.cases import assert_same, case_names, make_case, random_values
from tests.support.graphs import apply, chain
from tests.support.metadata import tensor, with_metadata
from tests.support.models import ModelBuilder
from tests.support.onnx_text import parse

MEMORY_CAP = 256 << 20
"""Beyond what the child holds when it starts."""
MAX_VALUES = 1 << 20
"""Of an input to make or an output to compare, which must fit under the cap too."""
NO_MEMORY = "refused for want of memory"
PAST_THE_DEVICE = "refused as past a limit of the device"
KINDS = {"tflite": 40, "circle": 8, "onnx": 30, "values": 8, "bytes": 8, "manifest": 3, "zip": 3}
ONNX_BODIES = [
    "y = Conv<pads = [1, 1, 1, 1], strides = [2, 1], dilations = [1, 2], group = 1>(x, w)",
    "y = ConvTranspose<pads = [1, 0, 0, 1], strides = [2, 2], dilations = [1, 1]>(x, w)",
    "y = AveragePool<kernel_shape = [2, 3], pads = [1, 1, 0, 1], strides = [1, 2], count_include_pad = 1>(x)",
    "y = MaxPool<kernel_shape = [2, 2], dilations = [2, 1], strides = [1, 1], ceil_mode = 1>(x)",
    "p = Constant<value_ints = [0, 0, 1, 2, 0, 0, 2, 1]>() a = Pad(x, p) y = Conv(a, w)",
    "i = Constant<value_ints = [1, 0]>() a = Gather<axis = 2>(x, i) y = Softmax<axis = 1>(a)",
    "s = Constant<value_ints = [1, 2, 7, 9]>() y = Resize(x, , , s)",
    "a = Transpose<perm = [0, 1, 3, 2]>(x) b = MatMul(x, a) y = Concat<axis = 1>(b, b)",
]


@dataclass
class Seeds:
    """Sound models with their inputs, by format."""

    tflite: list
    circle: list
    onnx: list

    @classmethod
    def of_cases(cls, step=1):
        networks = [residual_block(), residual_block(np.int8), prelu_block()]
        made = [(case.model, case.inputs) for case in (*map(make_case, case_names()[::step]), *networks * (9 // step))]
        described = [tensor("x", mean=[1], std=[2], sample_rate=8000)], [tensor("y", "labels.txt")]
        made += [(with_metadata(chain("NEG"), *described, {"labels.txt": "a\nb\nc"}), [])] * 9
        builder = ModelBuilder(circle=True)
        made.append((builder.build(apply(builder, "NEG", builder.input((2, 3)))), []))
        tflite, circle = ([seed for seed in made if seed[0][4:8] == tag] for tag in (b"TFL3", b"CIR0"))
        inputs = [random_values(np.random.default_rng(0), shape) for shape in ((1, 2, 5, 6), (2, 2, 3, 3))]
        header = "g (float[1, 2, 5, 6] x, float[2, 2, 3, 3] w) => (float[a, b, c, d] y)"
        return cls(
            tflite, circle, [(parse(f"{header} {{{body}}}").SerializeToString(), inputs) for body in ONNX_BODIES]
        )

    def mutant(self, number):
        """Its kind, its bytes and the inputs to try first."""
        rng = random.Random(number)
        (kind,) = rng.choices(list(KINDS), KINDS.values())
        if kind in ("manifest", "zip"):
            return kind, mutation.package(rng, chain("NEG"), damages_zip=kind == "zip"), []
        model, inputs = rng.choice(vars(self).get(kind) or rng.choice([self.tflite, self.onnx]))
        inputs = list(map(np.asarray, inputs))
        if kind == "values":
            return kind, model, [mutation.array(rng, mutation.array(rng, x)) for x in inputs]
        if kind == "bytes":
            return kind, mutation.raw_bytes(rng, model), inputs
        return (
            kind,
            mutation.protobuf(rng, model, inputs) if kind == "onnx" else mutation.flatbuffer(rng, model),
            inputs,
        )


class OutOfTime(BaseException):
    pass


def outcome(model, inputs, backend):
    """The outputs, or else the stage at which the model stopped."""
    try:
        session = Session(model, backend, threads=1)
        assert not any("failed to build" in placed.reason for placed in session.placement())
        assert len(session.metadata.inputs) == len(session.inputs)
    except OnertError as error:
        return _refusal(error, "at load")
    shapes = [tuple(map(abs, info.shape or ())) for info in session.inputs]
    if any(np.prod([max(extent, 1) for extent in shape], dtype=object) > MAX_VALUES for shape in shapes):
        return "loaded, with inputs too large to try"
    try:
        arrays = list(_fitting_inputs(session, shapes, inputs))
    except MemoryError:
        return "loaded, with inputs too large to try"
    try:
        return session.run(arrays)
    except OnertError as error:
        return _refusal(error, "at run")


def _fitting_inputs(session, shapes, inputs):
    rng = np.random.default_rng(0)
    for info, shape, given in zip(session.inputs, shapes, [*inputs, *[None] * len(shapes)]):
        fits = given is not None and given.dtype == info.dtype and (given.shape == shape or shape != info.shape)
        yield given if fits else random_values(rng, shape, info.dtype)


def _refusal(error, when):
    if re.search("left a broken graph|failed to build", str(error)):
        raise error
    if isinstance(error, DeviceError) and re.search("past the limit|too far|too long|at most", str(error)):
        return PAST_THE_DEVICE
    return NO_MEMORY if re.search("allocate|enough memory", str(error)) else f"refused {when}"


def verdict(model, inputs, rival):
    """`rival` is the backend to hold against `reference`, if any."""
    expected = outcome(model, inputs, "reference")
    if isinstance(expected, str) and (not rival or expected != "refused at run"):
        return expected
    if not rival:
        return "ran"
    got = outcome(model, inputs, rival)
    if got is NO_MEMORY or got is PAST_THE_DEVICE:
        return got
    if isinstance(got, str) or isinstance(expected, str):
        return f"refused on {rival} too" if type(got) is type(expected) else "FAULT: only one backend refuses"
    if _agree(got, expected):
        return f"ran, and {rival} agrees"
    if not all((np.abs(x) < 1e8).all() for x in (*inputs, *expected) if x.dtype.kind == "f"):
        return f"ran, and {rival} differs round huge values or NaN"  # test_values.py is stricter
    return f"FAULT: {rival} differs" if _agree(outcome(model, inputs, "reference"), expected) else "ran, and is random"


def _agree(got, expected):
    try:
        assert [x.shape for x in got] == [x.shape for x in expected]
        assert_same(*([x.ravel()[:MAX_VALUES] for x in arrays] for arrays in (got, expected)), 2e-3)
    except AssertionError:
        return False
    return True


def guarded_verdict(model, inputs, rival, seconds):
    """Only for a child process. The second timer has no handler, so it ends a hang in native code."""

    def interrupt(*_):
        raise OutOfTime

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_PROF, 3 * seconds)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return verdict(model, inputs, rival)
    except (Exception, OutOfTime) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
        if isinstance(error, OutOfTime) and any(frame.name in ("execute", "call") for frame in frames):
            return "interrupted in a long run"
        last = [frame for frame in frames if frame.name != "interrupt"][-1]
        return f"FAULT: {type(error).__name__} in {Path(last.filename).name}, {last.name}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)


def confine(backend="cpu"):
    """Cap this process's memory, once it holds the libraries, which are not the model's to pay for."""
    import llvmlite.binding  # noqa: F401

    warnings.simplefilter("ignore")
    Session(chain("NEG", shape=(1,)), backend, threads=1, strict=True).run([np.ones(1, np.float32)])
    gc.freeze()
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + MEMORY_CAP,) * 2)


def _work(seeds, numbers, backend, every, seconds, pipe):
    confine(backend)
    for number in numbers:
        kind, model, inputs = seeds.mutant(number)
        pipe.send((number, kind, guarded_verdict(model, inputs, None if number % every else backend, seconds)))


def campaign(seeds, numbers, every=5, seconds=2.0, backend="cpu"):
    """Yields each case's number, kind and verdict. One that starts with FAULT is a bug. Every Nth runs on `backend`."""
    context = multiprocessing.get_context("spawn" if backend == "opencl" else "fork")  # a driver does not survive fork
    while numbers:
        batch = numbers[:2000]
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(seeds, batch, backend, every, seconds, writer), daemon=True)
        with patch.dict(os.environ, MALLOC_ARENA_MAX="1"):  # else each thread of a driver reserves a quarter of the cap
            child.start()
        writer.close()
        for number in batch:
            numbers = numbers[1:]
            try:
                yield reader.recv()
            except EOFError:
                child.join()
                yield number, seeds.mutant(number)[0], f"FAULT: the process died ({child.exitcode})"
                break
        child.join()
