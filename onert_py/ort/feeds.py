"""Finding the Session that takes a feed. ONNX Runtime accepts some that a compiled model has no place for."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onert_py.errors import ExecutionError, ModelError
from onert_py.interface import TensorInfo, misnamed
from onert_py.ir import DYNAMIC
from onert_py.ort.errors import InvalidArgument
from onert_py.ort.file import Model, ModelFile
from onert_py.ort.values import OrtValue
from onert_py.session import Session

Feed = Mapping[str, Any]
_MOST_VARIANTS = 4
"""Each has its own copy of the weights."""


@dataclass(frozen=True)
class _Form:
    """How a feed departs from the model's declared inputs."""

    defaults: tuple[str, ...] = ()
    """Those that it replaces."""
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """For scalars that it gives as arrays, which ONNX Runtime lets through as they are."""


class Variants:
    """The model as declared, and once more for each form of feed. `open_session` takes Session's model and inputs."""

    def __init__(self, model: Model, file: ModelFile, open_session: Callable[..., Session]) -> None:
        self._file, self._open_session = file, open_session
        self._stamp = _stamp(model)
        self._model = model if isinstance(model, bytes) else os.path.abspath(model)
        self.declared = self.latest = self._opened(model, _Form())
        self._names = [info.name for info in self.declared.inputs]
        self._scalars = [info.name for info in self.declared.inputs if info.shape == ()]
        self._variants: dict[_Form, Session] = {}

    def taking(self, feed: Feed) -> tuple[Session, list[Any]]:
        """A Session, and the values in its order."""
        try:
            values = [feed[name] for name in self._names]
        except KeyError:
            raise InvalidArgument(self._misnamed(feed)) from None
        except (TypeError, IndexError):
            raise InvalidArgument(f"a feed is a dict of inputs by name, not {type(feed).__name__}") from None
        if len(values) == len(feed):
            for value in values:
                if type(value) is not np.ndarray:
                    break
            else:
                if not (self._scalars and any(feed[name].ndim for name in self._scalars)):
                    self.latest = self.declared
                    return self.declared, values
        self.latest = session = self._session_for(self._form_of(feed))
        return session, [_accepted(feed[info.name], info) for info in session.inputs]

    def _form_of(self, feed: Feed) -> _Form:
        defaults = tuple(name for name in self._file.defaults if name in feed) if len(feed) > len(self._names) else ()
        if len(feed) != len(self._names) + len(defaults):
            raise InvalidArgument(self._misnamed(feed))
        scalars = [*self._scalars, *(name for name in defaults if not self._file.defaults[name].shape)]
        shapes = ((name, _widened_shape(feed[name])) for name in scalars)
        return _Form(defaults, tuple((name, shape) for name, shape in shapes if shape))

    def _misnamed(self, feed: Feed) -> str:
        return misnamed(feed, [*self._names, *(name for name in self._file.defaults if name in feed)])

    def _session_for(self, form: _Form) -> Session:
        if not (form.defaults or form.shapes):
            return self.declared
        variants = self._variants
        if form in variants:
            return variants[form]
        try:
            self._require_unchanged()
            session = self._opened(self._model, form)
        except (ModelError, ExecutionError):
            if not form.shapes or any(DYNAMIC in shape for _, shape in form.shapes):
                raise
            session = self._session_for(_Form(form.defaults))  # the model needs true scalars, and one value makes one
        # A new dict, since other threads may be reading the old one.
        self._variants = dict([*variants.items(), (form, session)][-_MOST_VARIANTS:])
        return session

    def _opened(self, model: Model, form: _Form) -> Session:
        overridden = self._file.overridden_shapes.items()
        shapes = {name: shape for name, shape in overridden if name in form.defaults or name not in self._file.defaults}
        return self._open_session(model, extra_inputs=form.defaults, input_shapes=shapes | dict(form.shapes) or None)

    def _require_unchanged(self) -> None:
        if _stamp(self._model) != self._stamp:
            raise ModelError(
                f"this feed needs {self._model!r} read again, but it has changed or gone; load it as bytes"
            )


def _stamp(model: Model) -> tuple[int, int] | None:
    if isinstance(model, bytes) or not os.path.isfile(model):
        return None
    status = os.stat(model)
    return status.st_size, status.st_mtime_ns


def _widened_shape(value: Any) -> tuple[int, ...]:
    """One form serves all the arrays of a rank that hold one value, and another the rest."""
    try:
        array = np.asarray(value)
    except ValueError:  # the run reports it
        return ()
    return array.shape if array.size == 1 else (DYNAMIC,) * array.ndim


def _accepted(value: Any, info: TensorInfo) -> Any:
    """A list takes the input's type, whatever it holds, as in ONNX Runtime."""
    if isinstance(value, OrtValue):
        value = value.numpy()
    elif isinstance(value, list):
        try:
            value = np.array(value, info.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise InvalidArgument(f"input {info} got a list that does not fit: {error}") from None
    return np.reshape(np.asarray(value), ()) if info.shape == () and _widened_shape(value) else value
