"""A series of runs with a state of its own, over the weights and code of a Session."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from onert_py.errors import InputError, OnertError, OptionError
from onert_py.exec import HOST, Execution, IExecutor, Observer
from onert_py.exec.buffers import EXCHANGED_BYTES
from onert_py.exec.execution import Shortcut
from onert_py.exec.stage import arena_bytes
from onert_py.exec.stopping import stop_loops_soon
from onert_py.interface import InputChecker, Inputs, TensorInfo, position_of, shapes_agree
from onert_py.ir import Array, Element, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ir.types import smallest_shape

Feedback = Mapping[str, str] | Mapping[int, int] | Mapping[str | int, str | int]
_MAX_CHOICES_OF_OUTPUTS = 16


class Stream:
    """Made by Session.stream(). `inputs` are those that a run must be given."""

    def __init__(
        self,
        executor: IExecutor,
        execution: Execution,
        lock: threading.Lock,
        inputs: Sequence[TensorInfo],
        outputs: Sequence[TensorInfo],
        feedback: Feedback,
    ) -> None:
        self._running: tuple[IExecutor, Execution] | None = executor, execution
        self._release = weakref.finalize(self, execution.release)
        self._release.atexit = False
        self._lock = lock
        self._shortcut: Shortcut | None = None
        self._pruned: dict[tuple[int, ...], IExecutor] = {}
        self._all_inputs = inputs
        self._sources = _sources(feedback, inputs, outputs)
        """For each input that is fed back, the output that feeds it, by position and in the inputs' order."""
        self._carried = self._initial_values()
        self.inputs = [info for at, info in enumerate(inputs) if at not in self._sources]
        self.outputs = list(outputs)
        self._checker = InputChecker(self.inputs)

    @property
    def variables(self) -> Mapping[str, Array]:
        """The model's variables, by name. The arrays are live: what is written to them is what the next run finds."""
        return self._open()[1].variables

    def run(self, inputs: Inputs, out: Sequence[Array | None] | None = None) -> list[Array]:
        """The outputs: written into the arrays of `out`, and fresh where it has None."""
        with self._lock:
            if out is None and self._shortcut and (results := self._shortcut(inputs)):
                return results
            executor, execution = self._open()
            arrays = self._with_feedback(inputs)
            if out is None:
                results = executor.execute(execution, arrays)
                self._shortcut = None if self._sources else executor.shortcut(execution, arrays)
            else:
                self._check_targets(out)
                results = executor.borrow(execution, arrays)
            self._carry(results)
            return results if out is None else list(map(_delivered, results, out, self.outputs))

    def run_only(self, inputs: Inputs, outputs: Sequence[str | int]) -> list[Array]:
        """As run(), but it gives only these outputs, and computes nothing else that the state does not need."""
        wanted = [position_of(key, self.outputs, "output") for key in outputs]
        needed = tuple(sorted({*wanted, *self._sources.values()}))
        if len(needed) == len(self.outputs):
            results = dict(enumerate(self.run(inputs)))
            return [results[at] for at in wanted]
        with self._lock:
            executor, execution = self._open()
            if needed not in self._pruned:
                if len(self._pruned) == _MAX_CHOICES_OF_OUTPUTS:
                    self._pruned.clear()
                    execution.release()
                self._pruned[needed] = executor.pruned(needed)
            results = dict(zip(needed, self._pruned[needed].execute(execution, self._with_feedback(inputs))))
            self._carry(results)
            return [results[at] for at in wanted]

    def observe(self, inputs: Inputs, observer: Observer) -> list[Array]:
        """A run, one operation at a time, that shows `observer` each with its inputs and outputs."""
        with self._lock:
            execution = self._open()[1]
            results = execution.observed_by(observer).call(execution.model.main, self._with_feedback(inputs))
            self._carry(results)
            return results

    def allocate(self, shapes: Sequence[Shape]) -> list[Shape | None]:
        """Plan for inputs of these shapes, without running. Returns each output's, or None if only a run can tell."""
        with self._lock:
            executor, execution = self._open()
            graph = execution.model.main
            arrays = self._with_feedback(
                [Tensor(Element(x.dtype), shape).stand_in() for x, shape in zip(self.inputs, shapes)]
            )
            tensors = Tensors((x, Tensor(x.element, array.shape)) for x, array in zip(graph.inputs, arrays))
            tensors.propagate(graph.nodes)
            executor.warm_up(execution, tensors)
            return [tensors[x].shape if x in tensors or x.is_constant else None for x in graph.outputs]

    def arena_bytes(self) -> dict[str, int]:
        """How much is set aside for tensors so far, by the name of the memory."""
        return arena_bytes(self._open()[1])

    def close(self) -> None:
        """Wait for a run that is in progress, then give up the stream's memory. A loop that goes on is stopped."""
        if running := self._running:
            stop_loops_soon(running[1])
        with self._lock:
            self._pruned.clear()
            self._running = self._shortcut = None
            self._release()

    def warm_up(self, inputs: Inputs | None = None) -> None:
        """Do whatever the first run on such inputs would have to, such as compiling. The state stays as it is."""
        state = self.save()
        try:
            self.run([_zeros(info, "pass inputs to warm_up()") for info in self.inputs] if inputs is None else inputs)
        finally:
            self.restore(state)

    def reset(self) -> None:
        with self._lock:
            self._open()[1].reset()
            self._carried = self._initial_values()

    def save(self) -> dict[str, Array]:
        """A copy of the state."""
        with self._lock:
            carried = {_input_key(at): value for at, value in self._carried.items()}
            return {key: value.copy() for key, value in (self._variables() | carried).items()}

    def restore(self, state: Mapping[str, ArrayLike]) -> None:
        """Go on from what save() returned, in any stream of the same model and feedback."""
        if isinstance(state, Mapping) and "version" in state:  # format 1, which save() writes, has no such key
            version = np.asarray(state["version"])
            raise InputError(f"this state has format {version}, of a later release; upgrade onert_py")
        variables = self._variables()
        infos = [TensorInfo(key, value.shape, value.dtype, None) for key, value in variables.items()]
        infos += [replace(self._all_inputs[at], name=_input_key(at)) for at in self._sources]
        try:
            arrays = InputChecker(infos).arrays(state)
        except InputError as error:
            raise InputError(f"this is not the state of a stream with the same model and feedback: {error}") from None
        with self._lock:
            for variable, array in zip(variables.values(), arrays):
                variable[...] = array
            self._carried = {at: array.copy() for at, array in zip(self._sources, arrays[len(variables) :])}

    def _open(self) -> tuple[IExecutor, Execution]:
        if self._running is None:
            raise OnertError("this Session is closed, or this stream of it; make a new one")
        return self._running

    def _with_feedback(self, inputs: Inputs) -> list[Array]:
        arrays = self._checker.arrays(inputs)
        for at, value in self._carried.items():
            arrays.insert(at, value)
        return arrays

    def _carry(self, results: Sequence[Array] | Mapping[int, Array]) -> None:
        for at, source in self._sources.items():
            self._carried[at] = _copy_to_carry(results[source])

    def _variables(self) -> dict[str, Array]:
        return {f"variable {at}": value for at, value in enumerate(self.variables.values())}

    def _initial_values(self) -> dict[int, Array]:
        return {at: _zeros(self._all_inputs[at], "declare it with input_shapes") for at in self._sources}

    def _check_targets(self, out: Sequence[Array | None]) -> None:
        if not isinstance(out, list | tuple) or len(out) != len(self.outputs):
            raise InputError(f"out takes a list with an array or None for each of {', '.join(map(str, self.outputs))}")
        for target, info in zip(out, self.outputs):
            if target is None:
                continue
            if not (isinstance(target, np.ndarray) and target.flags.writeable and target.dtype == info.dtype):
                raise InputError(f"output {info} needs a writable array of {info.dtype} in out")
            if target.shape != info.shape and not shapes_agree(target.shape, info.shape):
                raise InputError(f"output {info} does not fit the array of shape {list(target.shape)} in out")


def _input_key(position: int) -> str:
    return f"input {position}"


def _sources(feedback: Feedback, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> dict[int, int]:
    if not isinstance(feedback, Mapping):
        raise OptionError("feedback takes a dict from outputs to the inputs that they feed, as in {'stateN': 'state'}")
    sources = {position_of(to, inputs, "input"): position_of(of, outputs, "output") for of, to in feedback.items()}
    if len(sources) < len(feedback):
        raise OptionError(f"the feedback {dict(feedback)} feeds an input twice")
    for at, source in sources.items():
        given, wanted = outputs[source], inputs[at]
        if (given.dtype, given.quantization) != (wanted.dtype, wanted.quantization):
            is_quantized = given.quantization or wanted.quantization
            cure = "; they need the same quantization, or else float_io=True" if is_quantized else ""
            raise OptionError(f"output {given} cannot feed input {wanted}{cure}")
        if not shapes_agree(given.shape, wanted.shape):
            raise OptionError(f"output {given} cannot feed input {wanted}, whose shape differs")
    return dict(sorted(sources.items()))


def _zeros(info: TensorInfo, cure: str) -> Array:
    """Real zeros, with every dynamic dimension as 1."""
    if info.shape is None:
        raise OptionError(f"input {info} needs a shape; {cure}")
    return info.quantize(np.zeros(smallest_shape(info.shape), info.dtype))


def _delivered(result: Array, target: Array | None, info: TensorInfo) -> Array:
    if target is None:
        return result.copy()
    if target.shape != result.shape:
        raise InputError(f"output {info} came out as {list(result.shape)}, but out has {list(target.shape)} for it")
    target[...] = result
    return target


def _copy_to_carry(result: Array) -> Array:
    """Kernels read a large one where it lies."""
    return HOST.copy_of(result) if result.nbytes >= EXCHANGED_BYTES else result.copy()
