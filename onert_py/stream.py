"""A series of runs with a state of its own, over the weights and code of a Session."""

from __future__ import annotations

import threading
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from onert_py.carried import Carried, Feedback, zeros
from onert_py.entry_points import EntryPoint
from onert_py.errors import InputError, OnertError
from onert_py.exec import Execution, IExecutor
from onert_py.exec.execution import GivenUp, Shortcut
from onert_py.exec.memory import place_of
from onert_py.exec.stage import arena_bytes
from onert_py.exec.stopping import stop_loops_soon
from onert_py.interface import InputChecker, Inputs, TensorInfo, position_of, shapes_agree
from onert_py.ir import Array, Shape
from onert_py.state import State
from onert_py.support.siblings import Siblings

if TYPE_CHECKING:
    from onert_py.exec import Observer

_MAX_CHOICES_OF_OUTPUTS = 16


class _Running(NamedTuple):
    """What close() lets go of."""

    executor: IExecutor
    execution: Execution
    state: State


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
        carried = Carried(feedback, {}, inputs, outputs)
        self._start(executor, execution, State(None, execution, carried, lock), carried, inputs, outputs)
        self._siblings: Siblings[Stream] = Siblings(self, None, None)

    @classmethod
    def _at(
        cls, entry: EntryPoint, execution: Execution, state: State, carried: Carried, first: Siblings[Stream] | None
    ) -> Stream:
        """One that knows its model's other signatures."""
        stream = cls.__new__(cls)
        stream._start(entry.executor, execution, state, carried, entry.inputs, entry.outputs)
        stream._siblings = Siblings(stream, entry.signature, first)
        return stream

    def _start(
        self,
        executor: IExecutor,
        execution: Execution,
        state: State,
        carried: Carried,
        inputs: Sequence[TensorInfo],
        outputs: Sequence[TensorInfo],
    ) -> None:
        self._running: _Running | None = _Running(executor, execution, state)
        self._release = weakref.finalize(self, execution.release)
        self._release.atexit = False
        self._lock = state.lock
        self._shortcut: Shortcut | None = None
        self._pruned: dict[tuple[tuple[int, ...], GivenUp], IExecutor] = {}
        self._carried = carried
        self.inputs = [info for at, info in enumerate(inputs) if at not in carried.slots]
        self.outputs = list(outputs)
        self._positions = {key: at for at, x in reversed(list(enumerate(self.outputs))) for key in (at, x.name)}
        self._checker = InputChecker(self.inputs)

    @property
    def variables(self) -> Mapping[str, Array]:
        """The model's variables, by name. The arrays are live: what is written to them is what the next run finds."""
        return self._open().execution.variables

    def for_signature(self, name: str) -> Stream:
        """A stream at that entry point which shares this one's variables, and by name the values that are fed back."""
        state = self._open().state
        entry = state.entry_point(name)

        def joined(first: Siblings[Stream]) -> Stream:
            carried = state.carried.for_signature(entry.inputs, entry.outputs)
            with self._lock:
                return Stream._at(entry, state.join(entry), state, carried, first)

        return self._siblings.get(name, joined)

    def run(self, inputs: Inputs, out: Sequence[Array | None] | None = None) -> list[Array]:
        """The outputs: written into the arrays of `out`, and fresh where it has None.

        An array that is both an input and in `out` is updated in place, where the model allows that.
        """
        if out is not None or self._carried.infos:
            return self._run(inputs, range(len(self.outputs)), out)
        with self._lock:
            if self._shortcut and (results := self._shortcut(inputs)):
                return results
            executor, execution, _ = self._open()
            arrays = self._checker.arrays(inputs)
            results = executor.execute(execution, arrays)
            self._shortcut = executor.shortcut(execution, arrays)
            return results

    def run_only(
        self, inputs: Inputs, outputs: Sequence[str | int], out: Sequence[Array | None] | None = None
    ) -> list[Array]:
        """As run(), but it gives only these outputs, and computes nothing else that the state does not need.

        A cache that is fed back, and is not among them, is not even copied.
        """
        known = self._positions
        wanted = [known[key] if key in known else position_of(key, self.outputs, "output") for key in outputs]
        if out is None and not self._carried.infos and len(set(wanted)) == len(self.outputs):
            return list(map(self.run(inputs).__getitem__, wanted))
        return self._run(inputs, wanted, out)

    def _run(self, inputs: Inputs, wanted: Sequence[int], out: Sequence[Array | None] | None) -> list[Array]:
        with self._lock:
            execution, fed = self._open().execution, self._carried.outputs
            arrays, needed = self._with_feedback(inputs), tuple(sorted({*wanted, *fed}))
            if out is None:
                results = dict(zip(needed, self._executor(needed, self._carried.given_up).execute(execution, arrays)))
                self._carried.keep(results, are_own=True)
                return [results[at].copy() if at in fed else results[at] for at in wanted]
            infos = [self.outputs[at] for at in wanted]
            _check_targets(out, infos)
            overwritten = _overwritten(arrays, {at: x for at, x in zip(wanted, out) if x is not None and at not in fed})
            results = dict(zip(needed, self._executor(needed, overwritten).borrow(execution, arrays)))
            self._carried.keep(results)
            return [_delivered(results[at], target, info) for at, target, info in zip(wanted, out, infos)]

    def _executor(self, needed: tuple[int, ...], given_up: GivenUp) -> IExecutor:
        executor, execution, _ = self._open()
        if len(needed) == len(self.outputs) and not given_up:
            return executor
        if (needed, given_up) not in self._pruned:
            if len(self._pruned) == _MAX_CHOICES_OF_OUTPUTS:
                self._pruned.clear()
                execution.release()
            self._pruned[needed, given_up] = executor.pruned(needed, given_up)
        return self._pruned[needed, given_up]

    def observe(self, inputs: Inputs, observer: Observer) -> list[Array]:
        """A run, one operation at a time, that shows `observer` each with its inputs and outputs."""
        with self._lock:
            execution = self._open().execution
            results = execution.observed_by(observer).call(execution.model.main, self._with_feedback(inputs))
            self._carried.keep(results)
            return results

    def allocate(self, shapes: Sequence[Shape]) -> list[Shape | None]:
        """Plan for inputs of these shapes, without running. Returns each output's, or None if only a run can tell."""
        with self._lock:
            executor, execution, _ = self._open()
            stand_ins = [np.broadcast_to(np.zeros((), x.dtype), shape) for x, shape in zip(self.inputs, shapes)]
            given = [array.shape for array in self._with_feedback(stand_ins)]
            found = executor.warm_up(execution, given)
            if found is not None and None not in found:
                return found
            from onert_py.ir.shapes import output_shapes  # a start from the cache seldom needs it

            return output_shapes(execution.model.main, given)

    def arena_bytes(self) -> dict[str, int]:
        """How much is set aside for tensors so far, by the name of the memory."""
        return arena_bytes(self._open().execution)

    def close(self) -> None:
        """Wait for a run that is in progress, then give up the stream's memory. A loop that goes on is stopped."""
        self._siblings.close()
        if running := self._running:
            stop_loops_soon(running.execution)
        with self._lock:
            self._pruned.clear()
            self._running = self._shortcut = None
            self._release()

    def warm_up(self, inputs: Inputs | None = None) -> None:
        """Do whatever the first run on such inputs would have to, such as compiling. The state stays as it is."""
        state = self.save()
        try:
            self.run([zeros(info, "pass inputs to warm_up()") for info in self.inputs] if inputs is None else inputs)
        finally:
            self.restore(state)

    def reset(self) -> None:
        with self._lock:
            self._open().state.reset()

    def save(self) -> dict[str, Array]:
        """A copy of the state."""
        with self._lock:
            return self._open().state.save()

    def restore(self, state: Mapping[str, ArrayLike]) -> None:
        """Go on from what save() returned, in any stream of the same model and feedback."""
        with self._lock:
            self._open().state.restore(state)

    def _open(self) -> _Running:
        if self._running is None:
            raise OnertError("this Session is closed, or this stream of it; make a new one")
        return self._running

    def _with_feedback(self, inputs: Inputs) -> list[Array]:
        return self._carried.insert_into(self._checker.arrays(inputs))


def _check_targets(out: Sequence[Array | None], infos: Sequence[TensorInfo]) -> None:
    if not isinstance(out, list | tuple) or len(out) != len(infos):
        raise InputError(f"out takes a list with an array or None for each of {', '.join(map(str, infos))}")
    for target, info in zip(out, infos):
        if target is None:
            continue
        if not (isinstance(target, np.ndarray) and target.flags.writeable and target.dtype == info.dtype):
            raise InputError(f"output {info} needs a writable array of {info.dtype} in out")
        if target.shape != info.shape and not shapes_agree(target.shape, info.shape):
            raise InputError(f"output {info} does not fit the array of shape {list(target.shape)} in out")


def _overwritten(inputs: Sequence[Array], targets: Mapping[int, Array]) -> GivenUp:
    """The outputs whose target is the memory of an input, and of only one."""
    places = list(map(place_of, inputs))
    uses = Counter(place.address for place in places)
    sole = {place: at for at, place in enumerate(places) if uses[place.address] == 1}
    return tuple((at, sole[place]) for at, target in targets.items() if (place := place_of(target)) in sole)


def _delivered(result: Array, target: Array | None, info: TensorInfo) -> Array:
    if target is None:
        return result.copy()
    if target.shape != result.shape:
        raise InputError(f"output {info} came out as {list(result.shape)}, but out has {list(target.shape)} for it")
    target[...] = result  # NumPy skips this where the result was made in place
    return target
