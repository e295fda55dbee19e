"""How a camera's frames become a model's input, and how the model's boxes map back. docs/camera.md describes it."""

from __future__ import annotations

import json
import math
import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onert_py.errors import InputError, ModelError, OptionError
from onert_py.ir import DYNAMIC, Array, Shape
from onert_py.metadata import Metadata, MetadataSource
from onert_py.ops.frames import COLOR_SPACES, FITS, FORMATS, MAX_SIDE, fittings, frame_extents, frame_shape

ORDERS = ("rgb", "bgr")
_SYNONYMS = {"gray": "grey", "yuy2": "yuyv"}
_PROPERTY = "onert_py.cameras.1"
"""Its number is the version of the format. Compiled packages store it with the rest of the metadata."""


@dataclass(frozen=True)
class Camera:
    """Declares that an input takes uint8 frames. Sizes are (width, height)."""

    format: str = "rgb"
    size: tuple[int, int] | None = None
    """Of the frames. With None, each run may bring another."""
    _: KW_ONLY
    fit: str = "stretch"
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    """A level p is given as (p - mean) / std, with one pair for all of the model's channels or one for each."""
    order: str = "rgb"
    """Of the model's channels."""
    fill: int = 114
    """The grey level of a letterbox's border."""
    color_space: str = "bt601"
    """What Y, U and V mean."""
    resize_to: tuple[int, int] | None = None
    """The model's own size, if its file leaves that open."""
    input: str | None = None
    """The input's name, if several could take a picture."""

    def __post_init__(self) -> None:
        """Each setting gets one spelling, so that equal Cameras have equal reprs."""
        checked = {
            "format": _choice("format", self.format, FORMATS),
            "fit": _choice("fit", self.fit, FITS),
            "order": _choice("order", self.order, ORDERS),
            "color_space": _choice("color_space", self.color_space, COLOR_SPACES),
            "fill": self._parsed("fill", _level, "a level from 0 to 255"),
            "input": self._parsed("input", _name, "the name of an input"),
        }
        for name in ("size", "resize_to"):
            checked[name] = self._parsed(name, _size, f"(width, height), each from 1 to {MAX_SIDE}")
        for name in ("mean", "std"):
            checked[name] = self._parsed(name, _numbers, "one finite number, or three")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if checked["std"] and min(map(abs, checked["std"])) < np.finfo(np.float32).tiny:
            raise OptionError("a Camera's std cannot be 0")
        last = FORMATS[self.format][-1]
        if self.size and (self.size[0] % last.pixels or self.size[1] % last.rows):
            sides = "width and height" if last.rows > 1 else "width"
            raise OptionError(f"{self.format} frames have an even {sides}, so their size cannot be {self.size}")

    @property
    def shape(self) -> Shape:
        """Of a frame's array, with -1 where the size is open."""
        if self.size:
            return frame_shape(self.format, self.size[1], self.size[0])
        return (DYNAMIC, DYNAMIC, *frame_shape(self.format, 2, 2)[2:])

    def to_frame(self, points: ArrayLike, frame: ArrayLike | None = None) -> Array:
        """From pixels of the model's image to pixels of the frame, within its edges.

        The last axis holds x and y in turn, as a box's left, top, right and bottom do. `frame` tells the size.
        """
        if self.resize_to is None:
            raise OptionError(
                "this Camera does not know the model's size; use one of session.cameras, or set resize_to"
            )
        values = np.array(points, np.float64)
        if not values.ndim or values.shape[-1] % 2:
            raise InputError(f"to_frame() takes pairs of x and y on the last axis, not the shape {list(values.shape)}")
        extents = self._extents(frame)
        for first, fitting, extent in zip((1, 0), fittings(self.fit, extents, self.resize_to[::-1]), extents):
            shown = (values[..., first::2] - fitting.start) * (fitting.source_size / fitting.size)
            values[..., first::2] = (fitting.source_start + shown).clip(0, extent)
        return values

    def _extents(self, frame: ArrayLike | None) -> tuple[int, int]:
        if frame is None and self.size is None:
            raise InputError("this Camera's frames may have any size, so to_frame() needs the frame too")
        try:
            return frame_extents(self.format, self.shape if frame is None else np.shape(frame))
        except ValueError as error:
            raise InputError(str(error)) from None

    def _parsed(self, name: str, parse: Callable[[Any], Any], expected: str) -> Any:
        value = getattr(self, name)
        try:
            return None if value is None and name != "fill" else parse(value)
        except (TypeError, ValueError, OverflowError):
            raise OptionError(f"a Camera's {name} takes {expected}, not {value!r}") from None


def cameras_in(metadata: Metadata) -> list[Camera]:
    """Those that were noted by `with_cameras`."""
    try:
        return [Camera(**fields) for fields in json.loads(metadata.properties.get(_PROPERTY, "[]"))]
    except (TypeError, ValueError, RecursionError, OptionError) as error:
        raise ModelError(f"the model's note of its cameras is damaged; compile it again: {error}") from None


def with_cameras(source: MetadataSource, cameras: Sequence[Camera], positions: Collection[int]) -> Metadata:
    """The metadata, once the inputs at these positions take frames, which nobody should scale."""
    old = source()
    note = json.dumps([asdict(camera) for camera in (*cameras_in(old), *cameras)])
    inputs = (replace(each, mean=(), std=()) if at in positions else each for at, each in enumerate(old.inputs))
    return replace(old, properties={**old.properties, _PROPERTY: note}, inputs=tuple(inputs))


def _choice(name: str, value: object, choices: Collection[str]) -> str:
    word = str(value).strip().lower()
    if (word := _SYNONYMS.get(word, word)) not in choices:
        raise OptionError(f"a Camera has no {name} {value!r}; choose from {', '.join(choices)}")
    return word


def _level(value: int) -> int:
    return range(256).index(operator.index(value))


def _name(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return str(value)


def _size(value: Sequence[int]) -> tuple[int, int]:
    width, height = map(operator.index, value)
    if not 1 <= min(width, height) <= max(width, height) <= MAX_SIDE:
        raise ValueError(value)
    return width, height


def _numbers(value: Any) -> tuple[float, ...]:
    numbers = list(value) if np.iterable(value) else [value]
    if len(numbers) not in (1, 3) or not all(isinstance(each, Real) and math.isfinite(each) for each in numbers):
        raise ValueError(value)
    return tuple(map(float, numbers if len(set(numbers)) > 1 else numbers[:1]))
