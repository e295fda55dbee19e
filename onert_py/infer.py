"""onert's Python API, so that `import onert_py as onert` runs an existing inference script."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from onert_py.compiler.io_adapters import resize_inputs
from onert_py.errors import InputError, OnertError, OptionError
from onert_py.ir import Array, Graph, Operand
from onert_py.ir.types import smallest_shape
from onert_py.loaders import load
from onert_py.options import environment_config
from onert_py.resizable import ResizableSession
from onert_py.session import Session

if TYPE_CHECKING:
    from concurrent.futures import Future

__all__ = ["session", "tensorinfo"]


class _CountError(InputError, ValueError):
    """onert raises ValueError for the wrong number of inputs."""


@dataclass
class tensorinfo:
    dtype: str = "float32"
    dims: list[int] = field(default_factory=list)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @rank.setter
    def rank(self, rank: int) -> None:
        self.dims = [*self.dims, *[1] * rank][:rank]


class session:
    """Loads a package or a model file. It is compiled by prepare(), or else by the first run."""

    def __init__(self, path: str | os.PathLike[str], backends: str | None = None) -> None:
        open_session = partial(Session, os.path.abspath(path), backends, config=environment_config())
        graph = load(path).main
        self._uncompiled: Graph | None = graph
        self._sessions = ResizableSession(open_session, [operand.shape for operand in graph.inputs])
        self._input_infos = _infos(graph.inputs)
        self._output_infos = _infos(graph.outputs)
        self._input_buffers: dict[int, Array] = {}
        self._output_buffers: dict[int, Array] = {}
        self._channels_first: dict[int, bool] = {}
        self._results: list[Array] | None = None
        self._pending: Future[list[Array]] | None = None
        self.inputs: list[Array] = []
        self.outputs: list[Array] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_compiled" in state:  # pickle format 1
            open_session = partial(Session, state.pop("_path"), state.pop("_backends"), config=state.pop("_config"))
            self._sessions = ResizableSession(open_session, [])
            self._sessions.adopt(state.pop("_compiled"), state.pop("_accepted"))
        vars(self).update(state)

    @property
    def session(self) -> session:
        """In onert, the native object that has the lower-level calls."""
        return self

    def infer(self, inputs_array: Sequence[ArrayLike], *, measure: bool = False) -> Any:
        """The outputs; with `measure`, also a dict of the milliseconds that each step took."""
        if len(inputs_array) != self.input_size():
            raise _CountError(f"got {len(inputs_array)} inputs, but the model takes {self.input_size()}")
        metrics: dict[str, float] = {}

        def timed(step: str, action: Callable[..., None], *arguments: object) -> None:
            start = time.perf_counter()
            action(*arguments)
            metrics[f"{step}_time_ms"] = (time.perf_counter() - start) * 1000

        timed("input", self.set_inputs, self.input_size(), inputs_array)
        if self._sessions.latest is None:
            timed("prepare", self.prepare)
        timed("run", self.run)
        timed("output", self._collect_outputs)
        return (self.outputs, metrics) if measure else self.outputs

    def set_inputs(self, size: int, inputs_array: Sequence[ArrayLike] = ()) -> None:
        """Cast and bind the first `size` inputs. Those that are not given are zeros."""
        self.inputs = []
        for index in range(size):
            info = _at(self._input_infos, index)
            given = inputs_array[index] if index < len(inputs_array) else np.zeros(smallest_shape(info.dims))
            try:
                array = np.array(given, info.dtype)
            except (ValueError, TypeError, OverflowError) as error:
                raise InputError(f"input {index} cannot be cast to {info.dtype}: {error}") from None
            if array.ndim == info.rank or not info.dims:
                axes = (0, 2, 3, 1) if self._channels_first.get(index) else range(array.ndim)
                info.dims = [array.shape[axis] for axis in axes]
            self.set_input(index, array)
            self.inputs.append(array)

    def set_outputs(self, size: int) -> None:
        """Nothing to do: every run makes its own outputs."""

    def inference(self) -> list[Array]:
        """Run on what set_inputs() bound. The outputs are flat."""
        self.run()
        self._collect_outputs()
        self.outputs = [array.ravel() for array in self.outputs]
        return self.outputs

    def input_size(self) -> int:
        return len(self._input_infos)

    def output_size(self) -> int:
        return len(self._output_infos)

    def input_tensorinfo(self, index: int) -> tensorinfo:
        return _copied(_at(self._input_infos, index))

    def output_tensorinfo(self, index: int) -> tensorinfo:
        return _copied(_at(self._output_infos, index))

    def get_inputs_tensorinfo(self) -> list[tensorinfo]:
        return list(map(_copied, self._input_infos))

    def get_outputs_tensorinfo(self) -> list[tensorinfo]:
        return list(map(_copied, self._output_infos))

    def set_input_tensorinfo(self, index: int, tensor_info: tensorinfo) -> None:
        """Change an input's shape. The type stays."""
        if any(extent < 0 for extent in tensor_info.dims):
            raise InputError(f"input {index} cannot have the shape {list(tensor_info.dims)}; fill in every dimension")
        _at(self._input_infos, index).dims = list(tensor_info.dims)

    def set_input_layout(self, index: int, layout: str = "NONE") -> None:
        if layout not in ("NONE", "NHWC", "NCHW"):
            raise OptionError(f"there is no layout {layout!r}; choose NHWC, NCHW or NONE")
        self._channels_first[index] = _at(self._input_infos, index).rank == 4 and layout == "NCHW"

    def set_prepare_config(self, config: object) -> None:
        """Nothing to do: outputs are always allocated inside, and Session.profile() needs no preparation."""

    def set_input(self, index: int, buffer: ArrayLike) -> None:
        """The array is borrowed: each run reads what it then holds."""
        _at(self._input_infos, index)
        self._input_buffers[index] = np.asarray(buffer)

    def set_output(self, index: int, buffer: Array) -> None:
        """Each run also writes its output into this array."""
        _at(self._output_infos, index)
        self._output_buffers[index] = buffer

    def prepare(self) -> None:
        """Compile, unless the shapes that are set fit what has been compiled."""
        self._prepared()

    def run(self) -> None:
        self._keep(self._prepared().run(self._bound_inputs()))

    def run_async(self) -> None:
        if self._pending:
            raise OnertError("a run is in progress; call wait() first")
        self._pending = self._prepared().run_async(self._bound_inputs())

    def wait(self) -> None:
        if self._pending is None:
            raise OnertError("there is no run to wait for; call run_async() first")
        pending, self._pending = self._pending, None
        self._keep(pending.result())

    def get_output(self, index: int) -> Array:
        if self._results is None:
            raise OnertError("there is no output yet; call run() first")
        return _at(self._results, index)

    def _prepared(self) -> Session:
        shapes = [tuple(info.dims) for info in self._input_infos]
        compiled = self._sessions.fitting(shapes)
        if self._uncompiled:
            resize_inputs(self._uncompiled, shapes)
            self._output_infos, self._uncompiled = _infos(self._uncompiled.outputs), None
        return compiled

    def _bound_inputs(self) -> list[Array]:
        arrays = []
        for index, info in enumerate(self._input_infos):
            if index not in self._input_buffers:
                raise InputError(f"input {index} has no value; call set_input() or set_inputs() first")
            buffer, dims = self._input_buffers[index], smallest_shape(info.dims)
            if buffer.size != math.prod(dims):
                raise InputError(f"input {index} is {info.dims}, but got {list(buffer.shape)}; set its tensorinfo")
            if self._channels_first.get(index):
                buffer = buffer.reshape([dims[axis] for axis in (0, 3, 1, 2)]).transpose(0, 2, 3, 1)
            arrays.append(buffer.reshape(dims))
        return arrays

    def _keep(self, results: list[Array]) -> None:
        self._results = results
        for info, array in zip(self._output_infos, results):
            info.dims = list(array.shape)
        for index, buffer in self._output_buffers.items():
            array = results[index]
            if buffer.dtype != array.dtype or buffer.size < array.size:
                raise InputError(f"output {index} needs a buffer of {array.size} {array.dtype} values")
            buffer.flat[: array.size] = array

    def _collect_outputs(self) -> None:
        self.outputs = [self.get_output(index) for index in range(self.output_size())]


def _infos(operands: Sequence[Operand]) -> list[tensorinfo]:
    return [tensorinfo(operand.element.dtype.name, list(operand.shape or ())) for operand in operands]


def _copied(info: tensorinfo) -> tensorinfo:
    return replace(info, dims=list(info.dims))


def _at(tensors: Sequence[Any], index: int) -> Any:
    if not 0 <= index < len(tensors):
        raise InputError(f"there is no tensor {index}; the model has {len(tensors)} of this kind, counted from 0")
    return tensors[index]
