"""Other runtimes, to compare with. Each runs in a child process, because some crash on models they dislike."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from onert_py.errors import BackendError
from onert_py.ir import Array, Shape
from onert_py.loaders.formats import model_format
from onert_py.loaders.manifest import plain_model
from onert_py.loaders.package import open_package
from onert_py.tools.bench.timing import Feeder, Run, in_turn

Result = TypeVar("Result")


@dataclass(frozen=True)
class PeerSetup:
    model: bytes
    feeds: list[list[Array]]
    threads: int
    path: str | None = None
    """Of a bare model, whose weights may lie in files beside it."""
    sessions: int = 1
    exact: bool = False
    """Use the kernels that define the right answer, if the runtime has such a set."""

    @classmethod
    def of(cls, args: Namespace, feeds: list[list[Array]], sessions: int = 1, exact: bool = False) -> PeerSetup:
        model = plain_model(args.model)
        if model is None or args.signature:
            raise BackendError("other runtimes are only run on a single model, without --signature")
        path = None if open_package(args.model) else args.model
        return cls(model, feeds, args.threads or 1, path, sessions, exact)

    @property
    def format(self) -> str:
        return model_format(self.model)


def _litert(job: PeerSetup) -> Feeder:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_REF if job.exact else OpResolverType.AUTO
    interpreter = Interpreter(model_content=job.model, num_threads=job.threads, experimental_op_resolver_type=kernels)
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    @lru_cache(maxsize=1)
    def resize(*shapes: Shape) -> None:
        for index, shape in zip(indices, shapes):
            interpreter.resize_tensor_input(index, shape)
        interpreter.allocate_tensors()

    def run(inputs: Sequence[tuple[int, Array]]) -> list[Array]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    def feeder(feed: list[Array]) -> Run:
        resize(*(array.shape for array in feed))
        return partial(run, list(zip(indices, feed)))

    return feeder


def _onnxruntime(job: PeerSetup) -> Feeder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.add_session_config_entry("session.x64quantprecision", str(int(job.exact)))  # else 8-bit sums may saturate
    session = onnxruntime.InferenceSession(job.path or job.model, options, ["CPUExecutionProvider"])
    names = [detail.name for detail in session.get_inputs()]
    return lambda feed: partial(session.run, None, dict(zip(names, feed)))


def _onert(job: PeerSetup) -> Feeder:
    os.environ.update(NUM_THREADS=str(job.threads), BACKENDS="cpu")
    from onert.native.libnnfw_api_pybind import infer, prepare_config

    # The native calls, because the wheel's infer() fails on uint8 inputs.
    with tempfile.NamedTemporaryFile(suffix=f".{job.format}") as file:
        Path(file.name).write_bytes(job.model)
        session = infer.nnfw_session(file.name, "cpu")

    @lru_cache(maxsize=1)
    def resize(*shapes: Shape) -> None:
        for index, shape in enumerate(shapes):
            info = session.input_tensorinfo(index)
            if tuple(info.dims) != shape:
                info.dims = list(shape)
                session.set_input_tensorinfo(index, info)

    def run(inputs: Sequence[Array]) -> list[Array]:
        for index, array in enumerate(inputs):
            session.set_input(index, array)
        session.run()
        return [session.get_output(index) for index in range(session.output_size())]

    def feeder(feed: list[Array]) -> Run:
        resize(*(array.shape for array in feed))
        return partial(run, [np.asarray(array, order="C") for array in feed])  # it ignores strides

    resize(*(array.shape for array in job.feeds[0]))
    session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    session.prepare()
    return feeder


@dataclass(frozen=True)
class Runtime:
    package: str
    formats: tuple[str, ...]
    load: Callable[[PeerSetup], Feeder]


PEERS = {
    "litert": Runtime("ai_edge_litert", ("tflite",), _litert),
    "onnxruntime": Runtime("onnxruntime", ("onnx",), _onnxruntime),
    "onert": Runtime("onert", ("tflite", "circle"), _onert),
}


class Peer:
    """A job loaded into one of PEERS. Whatever goes wrong there is a BackendError here."""

    def __init__(self, name: str, job: PeerSetup) -> None:
        if job.format not in PEERS[name].formats:
            raise BackendError(f"{name} does not read {job.format} models")
        if find_spec(PEERS[name].package) is None:
            raise BackendError(f"{name} is not installed; pip install {PEERS[name].package}")
        context = multiprocessing.get_context("spawn")
        self.name = name
        self.job = job
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(name, theirs), daemon=True)
        # The child inherits the blocked signal, so Ctrl-C reaches only us.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self._process.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()

    def load(self, **changes: Any) -> list[list[Array]]:
        """Load the job afresh, with these fields changed. Returns the outputs for each of its feeds."""
        return self._ask(replace(self.job, **changes))

    def measure(self, method: Callable[[Sequence[Run]], Result]) -> Result:
        """What `method` returns for the job's sessions. It is sent to the child, so it must pickle."""
        return self._ask(method)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _ask(self, request: object) -> Any:
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise BackendError(f"{self.name} crashed on this model") from None
        if isinstance(answer, BackendError):
            raise answer
        return answer


def _serve(name: str, pipe: Connection) -> None:
    for stream in (1, 2):  # they log on every load
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    runs: list[Run] = []
    try:
        while True:
            request = pipe.recv()
            if isinstance(request, PeerSetup):
                runs = [in_turn(PEERS[name].load(request), request.feeds) for _ in range(request.sessions)]
                pipe.send([[np.array(output) for output in runs[0]()] for _ in request.feeds])
            else:
                pipe.send(request(runs))
    except Exception as error:
        pipe.send(BackendError(f"{name} failed on this model: {' '.join(str(error).split())}"))
