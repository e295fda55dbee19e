"""From a camera's frame to an image of the size that a model wants. It is all in integers, so every backend agrees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import clamped

MAX_SIDE = 1 << 14
"""Offsets into a frame then fit 32 bits."""
WEIGHT_BITS, COLOR_BITS = 11, 20
FITS = ("stretch", "crop", "letterbox")


class Plane(NamedTuple):
    """Rows of equal groups of bytes. A group serves `pixels` pixels of each of `rows` rows."""

    group: str
    """A letter for each byte: R, G, B, Y, U, V, or L for grey."""
    pixels: int = 1
    rows: int = 1


FORMATS = {
    "rgb": (Plane("RGB"),),
    "bgr": (Plane("BGR"),),
    "grey": (Plane("L"),),
    "nv12": (Plane("Y"), Plane("UV", 2, 2)),
    "nv21": (Plane("Y"), Plane("VU", 2, 2)),
    "i420": (Plane("Y"), Plane("U", 2, 2), Plane("V", 2, 2)),
    "yuyv": (Plane("YUYV", 2),),
    "uyvy": (Plane("UYVY", 2),),
}


class YuvMatrix(NamedTuple):
    """The level of Y that is black, and what each step of Y, U and V adds, in units of 2**-COLOR_BITS."""

    black: int
    gain: int
    v_to_red: int
    u_to_green: int
    v_to_green: int
    u_to_blue: int


def _fixed(*factors: float) -> list[int]:
    return [round(factor * 2**COLOR_BITS) for factor in factors]


COLOR_SPACES = {
    "bt601": YuvMatrix(16, *_fixed(1.164, 1.596, -0.391, -0.813, 2.018)),
    "bt709": YuvMatrix(16, *_fixed(1.164, 1.793, -0.213, -0.533, 2.112)),
    "jpeg": YuvMatrix(0, *_fixed(1, 1.402, -0.344, -0.714, 1.772)),
}
GREY_SHARES = tuple(_fixed(0.299, 0.587, 0.114))


class Component(NamedTuple):
    """The pixel at (x, y) has its byte at start + y // rows * row_bytes + x // pixels * step."""

    start: int
    rows: int
    row_bytes: int
    pixels: int
    step: int


class Fitting(NamedTuple):
    """Along one axis: the part of the frame that is shown, and the part of the image that shows it."""

    source_start: int
    source_size: int
    start: int
    size: int

    def samples(self, count: int) -> Array:
        """For each pixel of the image, as [2, count]: the first of the two that it blends, and the second's weight.

        Pixel centres are matched. A weight of -1 marks the border.
        """
        at = np.arange(count, dtype=np.int64) - self.start
        halves = ((2 * at + 1) * self.source_size - self.size) << WEIGHT_BITS
        positions = ((halves + self.size) // (2 * self.size)).clip(0, (self.source_size - 1) << WEIGHT_BITS)
        first, weights = np.divmod(positions, 1 << WEIGHT_BITS)
        is_inside = (at >= 0) & (at < self.size)
        return np.stack([self.source_start + first, np.where(is_inside, weights, -1)]).astype(np.int32)


def frame_shape(format: str, height: int, width: int) -> Shape:
    """As OpenCV holds it. The planes of colour follow the rows of Y."""
    first, *others = FORMATS[format]
    if others:
        return height + height // 2, width
    depth = len(first.group) // first.pixels
    return (height, width, depth) if depth > 1 else (height, width)


def frame_extents(format: str, shape: Shape) -> tuple[int, int]:
    """The height and width of a frame of this shape."""
    planes, example = FORMATS[format], frame_shape(format, 1080, 1920)
    if len(shape) == len(example):
        height, width = shape[0] // 3 * 2 if len(planes) > 1 else shape[0], shape[1]
        if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
            raise ValueError(f"a frame needs 1 to {MAX_SIDE} pixels each way, and this has the shape {list(shape)}")
        if width % planes[-1].pixels == 0 and frame_shape(format, height, width) == shape:
            return height, width
    even = {(2, 2): "; its width and height are even", (2, 1): "; its width is even"}.get(planes[-1][1:], "")
    raise ValueError(f"no {format} frame has the shape {list(shape)}: one of 1920x1080 has {list(example)}{even}")


def plane_starts(format: str, height: int, width: int) -> list[tuple[int, int]]:
    """The offset of each plane, and the bytes in its rows."""
    places, start = [], 0
    for plane in FORMATS[format]:
        row_bytes = width // plane.pixels * len(plane.group)
        places.append((start, row_bytes))
        start += height // plane.rows * row_bytes
    return places


def components(format: str, height: int, width: int) -> list[Component]:
    """Y, U and V, or else red, green and blue, which in a grey frame are one."""
    found = {}
    for plane, (start, row_bytes) in zip(FORMATS[format], plane_starts(format, height, width)):
        for letter in plane.group:
            count, first = plane.group.count(letter), start + plane.group.index(letter)
            found[letter] = Component(first, plane.rows, row_bytes, plane.pixels // count, len(plane.group) // count)
    return [found[letter] for letter in ("YUV" if "Y" in found else "LLL" if "L" in found else "RGB")]


def fittings(fit: str, frame: Shape, image: Shape) -> list[Fitting]:
    """For the rows and for the columns, given the height and width of each."""

    def along(extent: int, across: int, count: int, count_across: int) -> Fitting:
        shown = _proportional(count, across, count_across, extent) if fit == "crop" else extent
        size = _proportional(extent, count_across, across, count) if fit == "letterbox" else count
        return Fitting((extent - shown) // 2, shown, (count - size) // 2, size)

    return [along(*frame, *image), along(*frame[::-1], *image[::-1])]


def _proportional(length: int, numerator: int, denominator: int, most: int) -> int:
    return clamped((2 * length * numerator + denominator) // (2 * denominator), 1, most)


@dataclass(frozen=True)
class FitFrame(Op):
    """A frame as a uint8 image, [1, height, width, channels]: converted to RGB, and then resized bilinearly."""

    format: str
    color_space: str
    fit: str
    extents: Shape
    """The image's height and width."""
    channels: str
    """RGB, BGR, or L for grey."""
    fill: int
    """The level of a letterbox's border."""

    @property
    def matrix(self) -> YuvMatrix | None:
        return COLOR_SPACES[self.color_space] if "Y" in FORMATS[self.format][0].group else None

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if any(each and each.dtype != np.uint8 for each in (*inputs, out)):
            raise ValueError("frames and their images are uint8")

    def infer(self, frame: Tensor) -> Shape:
        frame_extents(self.format, frame.shape)
        return (1, *self.extents, len(self.channels))

    def evaluate(self, out: Element, frame: Tensor) -> Array:
        extents, content = frame_extents(self.format, frame.shape), frame.data.ravel()
        axes = zip(fittings(self.fit, extents, self.extents), self.extents)
        (rows, down), (pixels, across) = (fitting.samples(count) for fitting, count in axes)
        rows, down = rows[:, None], down[:, None]

        def colors(y: Array, x: Array) -> Array:
            parts = components(self.format, *extents)
            values = [
                content[each.start + y // each.rows * each.row_bytes + x // each.pixels * each.step] for each in parts
            ]
            return self._rgb(*np.array(values, np.int32))

        def line(y: Array) -> Array:
            return _between(colors(y, pixels), colors(y, pixels + (across > 0)), across)

        rgb = _rounded(_between(line(rows), line(rows + (down > 0)), down), 2 * WEIGHT_BITS)
        levels = dict(zip("RGB", rgb), L=_rounded(sum(map(np.multiply, rgb, GREY_SHARES)), COLOR_BITS))
        image = np.stack([levels[letter] for letter in self.channels], -1)
        return np.where(((down < 0) | (across < 0))[..., None], self.fill, image)[None]

    def _rgb(self, *values: Array) -> Array:
        if (matrix := self.matrix) is None:
            return np.stack(values)
        y = np.maximum(values[0] - matrix.black, 0) * matrix.gain
        u = values[1] - 128
        v = values[2] - 128
        tints = v * matrix.v_to_red, u * matrix.u_to_green + v * matrix.v_to_green, u * matrix.u_to_blue
        return _rounded(y + np.stack(tints), COLOR_BITS).clip(0, 255)


def _between(first: Array, second: Array, weight: Array) -> Array:
    return np.asarray((first << WEIGHT_BITS) + (second - first) * weight)


def _rounded(values: Array | int, bits: int) -> Array:
    return np.asarray((values + (1 << (bits - 1))) >> bits)
