"""What the caller wants of a model file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from onert_py.errors import OptionError
from onert_py.ir import DYNAMIC, Shape


@dataclass(frozen=True)
class Request:
    signature: str | None = None
    """The entry point. None is the first graph, with its tensors' own names."""
    custom_ops: frozenset[str] = frozenset()
    """The custom operators that the caller has kernels for."""
    input_shapes: object = None
    """Session's argument, not yet checked."""
    allow_native: bool = False
    """The caller trusts the machine code in a compiled package."""
    extra_inputs: Sequence[str] = ()
    """The inputs that have a default, and that the caller will feed all the same."""
    is_for_part: bool = False
    """The model is connected to others, so `input_shapes` does not tell which of its inputs change."""

    def __post_init__(self) -> None:
        names = self.extra_inputs
        if isinstance(names, str) or not isinstance(names, Sequence) or not all(isinstance(x, str) for x in names):
            raise OptionError(f"extra_inputs takes a list of names, as in ['threshold'], not {names!r}")

    def certain_shape(self, declared: Shape | None, name: str, position: int) -> Shape | None:
        """What a loader may derive things from: the part of an input's shape that `input_shapes` leaves as it is."""
        if self.input_shapes is None:
            return declared
        without_extents = declared and (DYNAMIC,) * len(declared)
        shapes = dict(enumerate(self.input_shapes)) if isinstance(self.input_shapes, Sequence) else self.input_shapes
        if self.is_for_part or not isinstance(shapes, Mapping):
            return without_extents
        shape = shapes.get(name, shapes.get(position))
        if shape is None:
            return declared
        takes_rank = not declared and isinstance(shape, Sized) and np.iterable(shape)
        return (DYNAMIC,) * len(shape) if takes_rank else without_extents

    def require_inputs(self, names: Sequence[str]) -> None:
        """`names` are those of the loaded model's inputs."""
        for name in self.extra_inputs:
            if name not in names:
                raise OptionError(f"extra_inputs names {name!r}, but the model has no such input with a default")
