"""The variants that `onert-py tune` has chosen, in a file for each device and driver."""

from __future__ import annotations

import hashlib
import json
import warnings
from dataclasses import asdict, replace
from typing import Any

from onert_py.backends.opencl.device import Device
from onert_py.backends.opencl.tuning import Tuning, choices
from onert_py.errors import OptionError
from onert_py.ir import Node
from onert_py.ops.fused import members_of
from onert_py.support.atomic_files import write_atomically
from onert_py.support.disk_cache import cache_folder

VERSION = 1
_MAX_BYTES = 16 << 20


class TuningTable:
    """A file that cannot be used costs a warning and some speed. It holds no code, only values among the choices."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.path = cache_folder() / "tuning" / f"{hashlib.sha256(device.identity.encode()).hexdigest()[:16]}.json"
        self.entries: dict[str, Tuning] = {}
        try:
            self.entries = self._read()
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, RecursionError) as error:
            warnings.warn(f"{self.path} is ignored ({error}); run onert-py tune again", stacklevel=1)

    def tuning_of(self, node: Node, fp16: bool) -> Tuning:
        return self.entries.get(key_of(node, fp16), self._device.tuning) if self.entries else self._device.tuning

    def save(self) -> None:
        layers = {key: self._changes(tuning) for key, tuning in sorted(self.entries.items())}
        content = {"version": VERSION, "device": self._device.identity, "layers": layers}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, json.dumps(content, indent=1).encode())
        except OSError as error:
            raise OptionError(
                f"cannot write {self.path}: {error.strerror}; set ONERT_PY_CACHE to a writable folder"
            ) from None

    def _changes(self, tuning: Tuning) -> dict[str, Any]:
        return {name: value for name, value in asdict(tuning).items() if value != getattr(self._device.tuning, name)}

    def _read(self) -> dict[str, Tuning]:
        with self.path.open("rb") as file:
            content = json.loads(file.read(_MAX_BYTES))
        if not isinstance(content, dict) or content.get("version") != VERSION:
            raise ValueError(f"it is not a tuning table of version {VERSION}")
        if content.get("device") != self._device.identity:
            raise ValueError("it was made on another device or driver")
        layers = content.get("layers")
        if not isinstance(layers, dict) or not all(isinstance(changes, dict) for changes in layers.values()):
            raise ValueError("it has no table of layers")
        return {key: self._checked(changes) for key, changes in layers.items()}

    def _checked(self, changes: dict[str, Any]) -> Tuning:
        allowed, tuning = choices(self._device.abilities), self._device.tuning
        for name, value in changes.items():
            wanted = tuple(value) if isinstance(value, list) else value
            if wanted not in allowed.get(name, ()):
                raise ValueError(f"{name!r} cannot be {value!r} on this device")
            tuning = replace(tuning, **{name: allowed[name][allowed[name].index(wanted)]})  # 4, where it says 4.0
        return tuning


def key_of(node: Node, fp16: bool) -> str:
    """The same for layers that differ only in their values, whichever model they are in."""
    head = members_of(node)[0]
    window = getattr(head.op, "window", None)
    steps = [f"stride {list(window.strides)} dilation {list(window.dilations)}"] if window else []
    operands = (*head.present_inputs, *node.outputs)
    types = [f"{x.element.dtype}{'' if x.shape is None else list(x.shape)}" for x in operands]
    return " ".join([node.op.label, *steps, *types, *["fp16"] * fp16])
