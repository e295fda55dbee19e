"""Inputs and outputs that are named once and serve many runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from onert_py.exec.memory import place_of
from onert_py.interface import no_such
from onert_py.ir import Array
from onert_py.ort.errors import InvalidArgument
from onert_py.ort.file import NodeArg
from onert_py.ort.values import ElementType, OrtValue, require_cpu, value_at
from onert_py.ort.zip_maps import Rows


class _Described(Protocol):
    def get_inputs(self) -> list[NodeArg]: ...

    def get_overridable_initializers(self) -> list[NodeArg]: ...


class IOBinding:
    """A run reads the bound memory as it then is, and leaves its results in that of the outputs."""

    def __init__(self, session: _Described) -> None:
        self._input_names = [arg.name for arg in (*session.get_inputs(), *session.get_overridable_initializers())]
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._callers_outputs: set[str] = set()
        """Those whose memory the caller gave, so that they cannot take another shape."""

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_ortvalue_input(name, value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._input_names:
            raise InvalidArgument(no_such("input", name, self._input_names))
        self._inputs[name] = _checked(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._outputs[name] = OrtValue(None)
            self._callers_outputs.discard(name)
        elif element_type is None or shape is None:
            raise InvalidArgument(f"output {name!r} has a buffer_ptr, so it needs its element_type and shape too")
        else:
            self.bind_ortvalue_output(name, value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        if not _checked(ortvalue).numpy().flags.writeable:
            raise InvalidArgument(f"output {name!r} cannot be bound to a read-only array")
        self._outputs[name] = ortvalue
        self._callers_outputs.add(name)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Array | Rows]:
        values = self._outputs.values()
        return [x._content.copy() if isinstance(x._content, list) else x.numpy().copy() for x in values]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._callers_outputs.clear()

    def synchronize_inputs(self) -> None:
        """The host's memory is always up to date."""

    synchronize_outputs = synchronize_inputs

    def _updated_inputs(self) -> list[Array | None] | None:
        """For each output, its memory if an input is bound to that too, as a cache's past and present are."""
        given = {place_of(x.numpy()) for x in self._inputs.values() if x.is_tensor()}
        bound = (x.numpy() if name in self._callers_outputs else None for name, x in self._outputs.items())
        targets = [x if x is not None and place_of(x) in given else None for x in bound]
        return targets if any(target is not None for target in targets) else None

    def _deliver(self, results: Sequence[OrtValue]) -> None:
        for (name, target), result in zip(self._outputs.items(), results):
            if _form(target) == _form(result) and result.is_tensor():
                target.numpy()[...] = result.numpy()
            elif name in self._callers_outputs:
                raise InvalidArgument(
                    f"output {name!r} came out as {_described(result)}, but is bound to {_described(target)}"
                )
            else:
                self._outputs[name] = result


def _checked(value: object) -> OrtValue:
    if not isinstance(value, OrtValue):
        raise InvalidArgument(f"this takes an OrtValue, not {type(value).__name__}; see OrtValue.ortvalue_from_numpy")
    return value


def _form(value: OrtValue) -> object:
    return (value.numpy().dtype, value.shape()) if value.is_tensor() else None


def _described(value: OrtValue) -> str:
    return f"{value.data_type()} {value.shape()}" if value.is_tensor() else value.data_type()
