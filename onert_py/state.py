"""What persists between the runs of a stream, at whichever signatures they take place."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from onert_py.carried import Carried
from onert_py.entry_points import EntryPoint, EntryPoints
from onert_py.errors import InputError, ModelError, OptionError
from onert_py.exec import Execution
from onert_py.exec.affinity import confined_to
from onert_py.interface import InputChecker, TensorInfo
from onert_py.ir import Array


class State:
    """The variables and the carried values. Whoever calls a method holds `lock`."""

    def __init__(
        self, entry_points: EntryPoints | None, first: Execution, carried: Carried, lock: threading.Lock
    ) -> None:
        self._entry_points, self.carried, self.lock = entry_points, carried, lock
        self._first = first
        self._others: dict[str | None, Execution] = {}
        self._variables = dict(first.variables)

    def entry_point(self, signature: str) -> EntryPoint:
        if self._entry_points is None:
            raise OptionError("this stream knows no signatures; make it with Session.stream()")
        return self._entry_points[signature]

    def join(self, entry: EntryPoint) -> Execution:
        """A new execution, which shares each variable that an earlier one has too."""
        shared = {name: self._variables[name] for name in entry.model.variables if name in self._variables}
        for name, variable in shared.items():
            declared = entry.model.variables[name]
            if (declared.shape, declared.dtype) != (variable.shape, variable.dtype):
                raise ModelError(f"the signatures disagree on the type of the variable {name}; give each a Session")
        # A model is initialized once, though each of its signatures asks for that.
        is_initialized = any(each.model.initializers for each in self._executions())
        kept = {name: value.copy() for name, value in shared.items() if is_initialized and entry.model.initializers}
        with confined_to(self._entry_points.options.cpus if self._entry_points else None):
            execution = self._others[entry.signature] = Execution(entry.model, shared)
        for name, value in kept.items():
            shared[name][...] = value
        self._variables |= execution.variables
        return execution

    def reset(self) -> None:
        for execution in self._executions():
            execution.clear()
        for execution in self._executions():
            execution.initialize()
        self.carried.reset()

    def save(self) -> dict[str, Array]:
        variables = self._keyed(list(self._others))
        carried = {_input_key(slot): value for slot, value in self.carried.values.items()}
        return {key: value.copy() for key, value in (variables | carried).items()}

    def restore(self, state: Mapping[str, ArrayLike]) -> None:
        """Variables of a signature that the state says nothing of are as they were before its first run."""
        keys = list(state) if isinstance(state, Mapping) else []
        if "version" in keys:  # format 1, which save() writes, has no such key
            version = np.asarray(state["version"])
            raise InputError(f"this state has format {version}, of a later release; upgrade onert_py")
        known = self._entry_points.signatures if self._entry_points else []
        signatures = [name for name in known if _variable_key(0, name) in keys]
        for name in signatures:
            if name not in self._others:
                self.join(self.entry_point(name)).release()
        variables = self._keyed([*signatures])
        infos = [TensorInfo(key, value.shape, value.dtype, None) for key, value in variables.items()]
        infos += [replace(info, name=_input_key(slot)) for slot, info in self.carried.infos.items()]
        try:
            arrays = InputChecker(infos).arrays(state)
        except InputError as error:
            raise InputError(f"this is not the state of a stream with the same model and feedback: {error}") from None
        if len(variables) < len(self._keyed(list(self._others))):
            self.reset()
        for variable, array in zip(variables.values(), arrays):
            variable[...] = array
        self.carried.restore(arrays[len(variables) :])

    def _executions(self) -> list[Execution]:
        return [self._first, *self._others.values()]

    def _keyed(self, signatures: list[str | None]) -> dict[str, Array]:
        """The variables of the first signature, then those that only these others have."""
        first = self._first.variables
        keyed = {_variable_key(at): value for at, value in enumerate(first.values())}
        for signature in signatures:
            own = (value for name, value in self._others[signature].variables.items() if name not in first)
            keyed |= {_variable_key(at, signature): value for at, value in enumerate(own)}
        return keyed


def _input_key(slot: int) -> str:
    return f"input {slot}"


def _variable_key(position: int, signature: str | None = None) -> str:
    return f"variable {position}" if signature is None else f"variable {position} of {signature}"
