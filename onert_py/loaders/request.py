"""What the caller wants of a model file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from onert_py.errors import OptionError


@dataclass(frozen=True)
class Request:
    signature: str | None = None
    """The entry point. None is the first graph, with its tensors' own names."""
    custom_ops: frozenset[str] = frozenset()
    """The custom operators that the caller has kernels for."""
    input_shapes: object = None
    """Session's argument, not yet checked. If it is given, nothing may be derived from the inputs' declared extents."""
    allow_native: bool = False
    """The caller trusts the machine code in a compiled package."""
    extra_inputs: Sequence[str] = ()
    """The inputs that have a default, and that the caller will feed all the same."""

    def __post_init__(self) -> None:
        names = self.extra_inputs
        if isinstance(names, str) or not isinstance(names, Sequence) or not all(isinstance(x, str) for x in names):
            raise OptionError(f"extra_inputs takes a list of names, as in ['threshold'], not {names!r}")

    def rank_of(self, name: str, position: int) -> int | None:
        """The rank that `input_shapes` gives an input, if it gives one."""
        shapes = dict(enumerate(self.input_shapes)) if isinstance(self.input_shapes, Sequence) else self.input_shapes
        shape = shapes.get(name, shapes.get(position)) if isinstance(shapes, Mapping) else None
        return len(shape) if isinstance(shape, Sized) and np.iterable(shape) else None

    def require_inputs(self, names: Sequence[str]) -> None:
        """`names` are those of the loaded model's inputs."""
        for name in self.extra_inputs:
            if name not in names:
                raise OptionError(f"extra_inputs names {name!r}, but the model has no such input with a default")
