"""Other runtimes, to compare with. Each runs in a child process, because some crash on models they dislike."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from onert_py.errors import BackendError
from onert_py.ir import Array
from onert_py.loaders.formats import model_format
from onert_py.loaders.manifest import plain_model
from onert_py.loaders.package import open_package

Run = Callable[[], Sequence[Array]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class PeerSetup:
    model: bytes
    inputs: list[Array]
    threads: int
    path: str | None = None
    """Of a bare model, whose weights may lie in files beside it."""
    sessions: int = 1
    exact: bool = False
    """Use the kernels that define the right answer, if the runtime has such a set."""

    @classmethod
    def of(cls, args: Namespace, inputs: list[Array], sessions: int = 1, exact: bool = False) -> PeerSetup:
        model = plain_model(args.model)
        if model is None or args.signature:
            raise BackendError("other runtimes are only run on a single model, without --signature")
        path = None if open_package(args.model) else args.model
        return cls(model, inputs, args.threads or 1, path, sessions, exact)

    @property
    def format(self) -> str:
        return model_format(self.model)


def _litert(job: PeerSetup) -> Run:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_REF if job.exact else OpResolverType.AUTO
    interpreter = Interpreter(model_content=job.model, num_threads=job.threads, experimental_op_resolver_type=kernels)
    inputs = [(detail["index"], array) for detail, array in zip(interpreter.get_input_details(), job.inputs)]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]
    for index, array in inputs:
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()

    def run() -> list[Array]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def _onnxruntime(job: PeerSetup) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(job.path or job.model, options, ["CPUExecutionProvider"])
    feed = {detail.name: array for detail, array in zip(session.get_inputs(), job.inputs)}
    return lambda: session.run(None, feed)


def _onert(job: PeerSetup) -> Run:
    os.environ.update(NUM_THREADS=str(job.threads), BACKENDS="cpu")
    from onert.native.libnnfw_api_pybind import infer, prepare_config

    # The native calls, because the wheel's infer() fails on uint8 inputs.
    with tempfile.NamedTemporaryFile(suffix=f".{job.format}") as file:
        Path(file.name).write_bytes(job.model)
        session = infer.nnfw_session(file.name, "cpu")
    inputs = [array.copy(order="C") for array in job.inputs]  # it ignores strides
    for index, array in enumerate(inputs):
        info = session.input_tensorinfo(index)
        if tuple(info.dims) != array.shape:
            info.dims = list(array.shape)
            session.set_input_tensorinfo(index, info)
    session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    session.prepare()

    def run() -> list[Array]:
        for index, array in enumerate(inputs):
            session.set_input(index, array)
        session.run()
        return [session.get_output(index) for index in range(session.output_size())]

    return run


@dataclass(frozen=True)
class Runtime:
    package: str
    formats: tuple[str, ...]
    load: Callable[[PeerSetup], Run]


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
        self._job = job
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(name, theirs), daemon=True)
        # The child inherits the blocked signal, so Ctrl-C reaches only us.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self._process.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()

    def first_outputs(self) -> list[Array]:
        """Load the model and run it once."""
        return self._ask(self._job)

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
    try:
        job = pipe.recv()
        runs = [PEERS[name].load(job) for _ in range(job.sessions)]
        pipe.send(list(runs[0]()))
        while True:
            pipe.send(pipe.recv()(runs))
    except Exception as error:
        pipe.send(BackendError(f"{name} failed on this model: {' '.join(str(error).split())}"))
