"""One entry point of a model, with its tensors by index."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onert_py.errors import InputError, OnertError
from onert_py.exec import HOST
from onert_py.exec.buffers import EXCHANGED_BYTES
from onert_py.interface import shapes_agree
from onert_py.ir import DYNAMIC, Array, Shape
from onert_py.litert.errors import TensorValueError
from onert_py.litert.file import Details, ModelFile
from onert_py.resizable import ResizableSession
from onert_py.session import Placement, Session

if TYPE_CHECKING:
    from onert_py.exec.profile import Profile

_NOT_READY = "Invoke called on model that is not ready; call allocate_tensors() first"
_VARIABLE_TENSOR = re.compile(r"\d+:\d+")
"""The loader names such a variable by its subgraph and index."""


class Resources:
    """All entry points share the resource variables, but each Session has its own, so the values are handed on."""

    def __init__(self) -> None:
        self._values: dict[str, Array] = {}
        self._holder: Session | None = None

    def hand_to(self, session: Session) -> None:
        if session is not self._holder:
            self.take_back()
            for name, variable in session.default_stream.variables.items():
                if name in self._values:
                    variable[...] = self._values[name]
            self._holder = session

    def take_back(self) -> None:
        variables = self._holder.default_stream.variables if self._holder else {}
        self._values.update({name: x.copy() for name, x in variables.items() if not _VARIABLE_TENSOR.fullmatch(name)})
        self._holder = None

    def clear(self) -> None:
        self._values, self._holder = {}, None


class Subgraph:
    """`open_session` takes Session's remaining arguments. With `keeps_all`, every computed tensor is an output."""

    def __init__(
        self,
        file: ModelFile,
        number: int,
        open_session: Callable[..., Session],
        resources: Resources,
        keeps_all: bool,
        custom_ops: frozenset[str] = frozenset(),
    ) -> None:
        file.require_graph(number)
        self._file, self._number, self._resources = file, number, resources
        self._signature = next((key for key, at in file.signature_graphs.items() if number and at == number), None)
        self._keeps_all = keeps_all
        self._inputs = {index: file.details(number, index) for index in file.inputs[number]}
        self._shapes: dict[int, Shape] = {at: tuple(each["shape"].tolist()) for at, each in self._inputs.items()}
        self._announced: dict[int, Shape] = {}
        """The shapes that were given to computed tensors since the last allocation."""
        self._outputs = list(file.outputs[number])
        if keeps_all:
            self._outputs = list(dict.fromkeys([*self._outputs, *self._computed(custom_ops)]))
        outputs = self._outputs if keeps_all or self._signature else None
        declared = list(map(self._declared_shape, self._inputs))
        self._sessions = ResizableSession(partial(open_session, signature=self._signature, outputs=outputs), declared)
        self._session: Session | None = None
        """The one whose tensors are allocated."""
        self._output_shapes: dict[int, Shape | None] = {}
        self._is_allocated = False
        self._values: dict[int, Array] = {}
        self._viewed: set[int] = set()
        self._callers: set[int] = set()
        """The tensors whose arrays are a caller's too, and so must not be written."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_open_session" in state:  # pickle format 1
            arguments = ("_file", "_number", "_open_session", "_resources", "_keeps_all")
            Subgraph.__init__(self, *map(state.pop, arguments))
            self._sessions.adopt(state["_session"], state.pop("_accepted"))
            self._output_shapes = dict.fromkeys(self._outputs)
            del state["_outputs"]
        if "_feed" in state:  # pickled before arrays were shared with callers
            self._is_allocated, self._callers = state.pop("_feed") is not None, set()
        vars(self).update(state)

    def resize(self, index: int, shape: Shape, strict: bool) -> None:
        """A tensor that is computed keeps the shape only until the next allocation works out its own."""
        if index not in range(self._file.tensor_counts[self._number]):
            raise InputError(f"there is no tensor {index!r}; the inputs are {list(self._inputs)}")
        if min(shape, default=0) < 0:
            raise InputError(f"tensor {index} cannot have the shape {list(shape)}; fill in every dimension")
        if strict and not shapes_agree(shape, declared := self._declared_shape(index)):
            raise InputError(
                f"tensor {index} is {list(declared)}; with strict, only a dimension of {DYNAMIC} can change"
            )
        if index in self._inputs:
            if shape != self._shapes[index]:
                self._shapes[index], self._is_allocated, self._values = shape, False, {}
        elif shape != tuple(self.details(index)["shape"].tolist()):
            reader = self._file.reader
            if reader.is_variable(self._number, index) or reader.constant(self._number, index) is not None:
                raise InputError(f"tensor {index} is a constant or a variable, so it keeps its shape")
            self._announced[index], self._is_allocated = shape, False

    def allocate(self) -> None:
        if self._is_allocated:
            return
        self._resources.take_back()
        kept = [self._values.get(index) for index in self._shapes]
        shapes = list(self._shapes.values())
        self._session = self._sessions.fitting(shapes)
        stream = self._session.default_stream
        stream.reset()
        self._output_shapes = dict(zip(self._outputs, stream.allocate(shapes)))
        names = (name for name in stream.variables if re.fullmatch(rf"{self._number}:\d+", name))
        self._values = {int(name.partition(":")[2]): stream.variables[name] for name in names}
        for (index, shape), info, value in zip(self._shapes.items(), stream.inputs, kept):
            self._values[index] = _zeros(shape, info.dtype) if value is None else value
        self._announced.clear()
        self._is_allocated, self._viewed = True, set()

    def invoke(self) -> None:
        session, feed = self._prepared()
        self._keep(session.default_stream.run(feed))

    def profile(self) -> Profile:
        session, feed = self._prepared()
        profile = session.profile(feed)
        self._keep([output.copy() for output in profile.outputs])
        return profile

    def placement(self) -> list[Placement]:
        """It compiles the model if need be, but allocates nothing."""
        return self._sessions.fitting(list(self._shapes.values())).placement()

    def reset(self) -> None:
        if self._session:
            self._session.reset()

    def set(self, index: int, value: ArrayLike) -> None:
        array = self._fitting(index, value)
        self._own(index)[...] = array

    def borrow(self, index: int, value: ArrayLike) -> None:
        """As set(), but a large input is read where it lies."""
        array = self._fitting(index, value)
        if array.nbytes < EXCHANGED_BYTES or index in self._viewed or index not in self._inputs:
            self._own(index)[...] = array
        else:
            self._values[index] = array.view()  # it may be read-only, or be given another shape
            self._callers.add(index)

    def hand_out(self, index: int) -> Array:
        """An output for a caller to keep. A large one is not copied, since the next run makes a new one."""
        value = self.value(index)
        is_shared = index in self._viewed or index in self._inputs or index in self._callers
        if is_shared or value.nbytes < EXCHANGED_BYTES:
            return value.copy()
        self._callers.add(index)
        return value.view()

    def view(self, index: int) -> Array:
        value = self._own(index)
        self._viewed.add(index)
        return value[...]

    def value(self, index: int) -> Array:
        if index in self._values:
            return self._values[index]
        name = self._file.details(self._number, index)["name"]
        is_end = index in self._inputs or index in self._outputs
        if not is_end and (constant := self._file.reader.constant(self._number, index)) is not None:
            return np.broadcast_to(constant, constant.shape)
        if not self._is_allocated:
            raise TensorValueError(f"tensor {index} ({name!r}) is unallocated; call allocate_tensors() first")
        if not is_end:
            cure = "" if self._keeps_all else "; make the Interpreter with experimental_preserve_all_tensors=True"
            raise TensorValueError(f"tensor {index} ({name!r}) is not kept, so it has no value{cure}")
        # Before the first run, an output is zeros: of the right shape, or of the file's where only a run can tell.
        details = self._file.details(self._number, index, self._output_shapes[index])
        return self._values.setdefault(index, _zeros(tuple(details["shape"].tolist()), details["dtype"]))

    def details(self, index: int) -> Details:
        if self._is_allocated and index in self._outputs:
            return self._file.details(self._number, index, self.value(index).shape)
        return self._file.details(self._number, index, self._shapes.get(index, self._announced.get(index)))

    def _fitting(self, index: int, value: ArrayLike) -> Array:
        target, array = self.value(index), np.asarray(value)
        is_constant = not target.flags.writeable and index not in self._callers
        if array.dtype != target.dtype or array.shape != target.shape or is_constant:
            raise TensorValueError(f"Cannot set tensor {index}: {_misfit(array, target)}")
        return array

    def _own(self, index: int) -> Array:
        """The tensor's array, to be written."""
        if index in self._callers and index in self._values:
            self._values[index] = HOST.copy_of(self._values[index])
        self._callers.discard(index)
        return self.value(index)

    def _prepared(self) -> tuple[Session, list[Array]]:
        """The Session, holding the resource variables, and its inputs."""
        if not self._is_allocated or self._session is None:
            raise OnertError(_NOT_READY)
        self._resources.hand_to(self._session)
        return self._session, [self._values[index] for index in self._file.inputs[self._number]]

    def _declared_shape(self, index: int) -> Shape:
        details = self._inputs.get(index) or self._file.details(self._number, index)
        return tuple(details["shape_signature"].tolist())

    def _keep(self, results: Sequence[Array]) -> None:
        for index, result in zip(self._outputs, results):
            if index in self._viewed and self._values[index].shape == result.shape:
                self._values[index][...] = result
            elif index not in self._inputs:
                self._values[index] = result
                self._callers.discard(index)

    def _computed(self, custom_ops: frozenset[str]) -> Sequence[int]:
        from onert_py.loaders import Request

        model = self._file.source.load(Request(self._signature, custom_ops))
        results = {out for node in model.main.nodes for out in node.outputs}
        return [int(index) for index, operand in model.tensors.items() if operand in results]


def _zeros(shape: Shape, dtype: DTypeLike) -> Array:
    """They take no memory until they are written, which an input that is borrowed never is."""
    return HOST.allocate(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)


def _misfit(array: Array, target: Array) -> str:
    if array.dtype != target.dtype:
        return f"Got value of type {array.dtype.name.upper()} but expected type {target.dtype.name.upper()}"
    if array.shape != target.shape:
        return f"Dimension mismatch. Got {list(array.shape)} but expected {list(target.shape)}"
    return "it is a constant"
