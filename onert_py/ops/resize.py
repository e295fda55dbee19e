"""Resizing. Resample has every option of ONNX; the others are its common cases, on [batch, height, width, channels]."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import Undecided, is_fixed, reaches, same
from onert_py.ops.quantized import divide_by_power_of_two, round_away
from onert_py.support.integers import ceil_div


@dataclass(frozen=True)
class _Resize(Op):
    """Integers are resampled as stored, so input and output share a quantization."""

    align_corners: bool = False
    half_pixel_centers: bool = False
    shape_inputs = (1,)

    def infer(self, x: Tensor, size: Tensor) -> Shape:
        if x.rank != 4 or size.size != 2 or any(extent < 1 for extent in size.ints() + x.shape[1:3]):
            raise ValueError(f"an input of shape {list(x.shape)} cannot be resized to {list(size.ints())}")
        return (x.shape[0], *size.ints(), x.shape[3])

    def step(self, extent: int, count: int) -> tuple[int, int]:
        """The distance between output pixels, as a fraction of input pixels."""
        aligned = self.align_corners * reaches(count, 2)
        return extent - aligned, count - aligned

    def _positions(self, extent: int, count: int) -> Array:
        numerator, denominator = np.array(self.step(extent, count), np.float32)
        return (np.arange(count, dtype=np.float32) + np.float32(self.half_pixel_centers / 2)) * (
            numerator / denominator
        )


@dataclass(frozen=True)
class ResizeNearest(_Resize):
    def sources(self, extent: int, count: int) -> Array:
        """For each output index along an axis, the input index."""
        positions = self._positions(extent, count)
        return np.minimum(round_away(positions) if self.align_corners else positions, extent - 1).astype(np.int64)

    def evaluate(self, out: Element, x: Tensor, size: Tensor) -> Array:
        rows, columns = map(self.sources, x.shape[1:3], size.ints())
        return _cells(x.data, rows, columns)


@dataclass(frozen=True)
class ResizeBilinear(_Resize):
    """int8 and int16 use `integer_samples`. uint8 is computed as floats are, then rounded with ties up."""

    def samples(self, extent: int, count: int) -> tuple[Array, Array, Array]:
        """For each output index along an axis: the two input indices, and the float32 weight of the second."""
        positions = self._positions(extent, count) - np.float32(self.half_pixel_centers / 2)
        first, second = (np.clip(edge(positions), 0, extent - 1) for edge in (np.floor, np.ceil))
        return first.astype(np.int64), second.astype(np.int64), positions - first

    def integer_step(self, extent: int, count: int) -> int:
        """In 1024ths."""
        numerator, denominator = self.step(extent, count)
        return (1024 * numerator + denominator // 2) // denominator

    def integer_samples(self, extent: int, count: int) -> tuple[Array, Array, Array]:
        """As `samples`, with weights in 1024ths."""
        step = self.integer_step(extent, count)
        positions = np.arange(count, dtype=np.int64) * step + self.half_pixel_centers * (step // 2 - 512)
        first, second = (np.clip(edge >> 10, 0, extent - 1) for edge in (positions, positions + 1023))
        return first, second, positions - 1024 * first

    def evaluate(self, out: Element, x: Tensor, size: Tensor) -> Array:
        if x.dtype.kind == "i":
            return divide_by_power_of_two(self._blend(x.data.astype(np.int64), size, self.integer_samples, 1024), 20)
        blend = self._blend(x.data, size, self.samples, 1)
        return blend + np.float32(0.5) if x.dtype.kind == "u" else blend

    def _blend(
        self, image: Array, size: Tensor, samples: Callable[[int, int], tuple[Array, Array, Array]], one: int
    ) -> Array:
        """The order of the products and sums decides how uint8 ties round."""
        (top, bottom, down), (left, right, across) = map(samples, image.shape[1:3], size.ints())
        down, across = down[:, None, None], across[:, None]
        corners = (
            _cells(image, rows, columns) * row_weights * column_weights
            for columns, column_weights in ((left, one - across), (right, across))
            for rows, row_weights in ((top, one - down), (bottom, down))
        )
        return reduce(np.add, corners)


def _cells(image: Array, rows: Array, columns: Array) -> Array:
    """On a 32-bit system take() refuses int64 indices."""
    return image.take(rows.astype(np.intp), 1).take(columns.astype(np.intp), 2)


TIE = 1e-6
"""A position this near to the middle of two pixels counts as a tie, as in ONNX Runtime."""
ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5 - TIE),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5 + TIE),
}
CUBIC_COEFFICIENT = -0.75
COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)


@dataclass(frozen=True)
class Axis:
    extent: int
    count: int
    """The output's extent."""
    scale: float | None = None
    """What the count was rounded from, as a multiple of the extent."""
    crop: tuple[float, float] = (0, 1)

    @property
    def length(self) -> float:
        """The count before it was rounded."""
        return self.count if self.scale is None else self.extent * self.scale

    @property
    def is_kept(self) -> bool:
        return self.extent == self.length and self.crop == (0, 1)


@dataclass(frozen=True)
class Resample(Op):
    """Takes a region to crop, and either scales or sizes, each for `axes`: all axes, if that is empty."""

    mode: str
    """nearest, linear or cubic."""
    coordinates: str = "half_pixel"
    rounding: str = "round_prefer_floor"
    """A key of ROUNDINGS, or by_direction: up when shrinking, and down otherwise."""
    axes: Shape = ()
    policy: str = "stretch"
    """not_larger and not_smaller keep the aspect ratio."""
    antialias: bool = False
    exclude_outside: bool = False
    cubic_coefficient: float = CUBIC_COEFFICIENT
    extrapolation: float = 0
    shape_inputs = (1, 2, 3)

    @property
    def support(self) -> int:
        """How far the filter reaches to either side, before it is stretched."""
        return 2 if self.mode == "cubic" else 1

    def plan(
        self, x: Tensor, region: Tensor | None = None, scales: Tensor | None = None, sizes: Tensor | None = None
    ) -> list[Axis]:
        places = x.distinct_axes(self.axes or range(x.rank))
        extents = [x.shape[at] for at in places]
        given = sizes if sizes and sizes.size else scales
        if not given or given.size != len(places) or not all(map(_is_amount, given.data.flat)):
            raise ValueError(f"it needs {len(places)} scales or sizes that are not negative")
        factors: Sequence[float | None] = [None] * len(places)
        if given is scales:
            counts = list(map(_scaled, extents, given.data.ravel().tolist()))
            if not all(map(same, counts, extents)):  # ONNX Runtime copies what keeps its shape
                factors = given.data.ravel().tolist()
        elif self.policy == "stretch":
            counts = list(given.ints())
        else:
            ratios = map(np.divide, given.ints(), extents)
            scale = float(np.float32((min if self.policy == "not_larger" else max)(ratios)))
            counts = [int(float(np.float32(extent * scale)) + 0.5) for extent in extents]
            factors = [scale] * len(places)
        crops = [(0.0, 1.0)] * len(places)
        if region and region.size and self.coordinates == "tf_crop_and_resize":
            crops = [(start, end) for start, end in region.data.reshape(2, len(places)).T.tolist()]
        if any(not extent and count for count, extent in zip(counts, extents)):
            raise ValueError(f"an input of shape {list(x.shape)} has no values to resize")
        changed = dict(zip(places, map(Axis, extents, counts, factors, crops)))
        return [changed.get(at, Axis(extent, extent)) for at, extent in enumerate(x.shape)]

    def infer(
        self, x: Tensor, region: Tensor | None = None, scales: Tensor | None = None, sizes: Tensor | None = None
    ) -> Shape:
        return tuple(axis.count for axis in self.plan(x, region, scales, sizes))

    def positions(self, axis: Axis) -> Array:
        """Where in the input each output index lies.

        Each step rounds to float32, as in ONNX Runtime. That undoes the rounding of a scale such as 1/3, with which
        exact arithmetic would stop just short of every third pixel.
        """
        return self._float32_positions(axis).astype(np.float64)

    def _float32_positions(self, axis: Axis) -> Array:
        at, half = np.arange(axis.count, dtype=np.float32), np.float32(0.5)
        extent, count, scale, start, end = np.array(
            [axis.extent, axis.count, axis.length / axis.extent, *axis.crop], np.float32
        )
        if self.coordinates in ("align_corners", "tf_crop_and_resize"):
            last = np.float32(axis.extent - 1)
            if axis.count == 1:
                return at if self.coordinates == "align_corners" else at + half * (start + end) * last
            return np.asarray(start * last + at * (end - start) * last / np.float32(axis.count - 1))
        if self.coordinates == "asymmetric" or (self.coordinates == "pytorch_half_pixel" and axis.count == 1):
            return np.asarray(at / scale)
        if self.coordinates == "half_pixel_symmetric":  # only this sum is in float64 there
            offset = extent * half * (np.float32(1) - count / (scale * extent))
            return np.asarray(offset + (np.arange(axis.count) + 0.5) / scale - 0.5, np.float32)
        centers = np.asarray((at + half) / scale)
        return centers if self.coordinates == "tf_half_pixel_for_nn" else centers - half

    def nearest(self, axis: Axis) -> Array:
        rounding = ROUNDINGS.get(self.rounding, np.ceil if axis.length < axis.extent else np.floor)
        return np.clip(rounding(self.positions(axis)), 0, axis.extent - 1).astype(np.intp)

    def is_extrapolated(self, axis: Axis) -> Array:
        positions = self.positions(axis)
        return ((positions < 0) | (positions > axis.extent - 1)) & (self.coordinates == "tf_crop_and_resize")

    def evaluate(self, out: Element, x: Tensor, *arguments: Tensor | None) -> Array:
        axes, values = self.plan(x, *arguments), x.data
        if not all(axis.count for axis in axes):
            return np.empty([axis.count for axis in axes], out.dtype)
        for at, axis in enumerate(axes):
            if axis.is_kept:
                continue
            lines = np.moveaxis(values, at, -1)
            lines = lines.take(self.nearest(axis), -1) if self.mode == "nearest" else self._interpolated(lines, axis)
            if self.coordinates == "tf_crop_and_resize":
                lines[..., self.is_extrapolated(axis)] = self.extrapolation
            values = np.moveaxis(lines, -1, at)
        return np.rint(values).clip(*out.limits) if out.dtype.kind in "iu" and self.mode != "nearest" else values

    def taps(self, axis: Axis) -> tuple[Array, Array]:
        """The input indices that each output index reads, and their weights, as [taps, outputs]."""
        if self.mode == "nearest":
            return self.nearest(axis)[None], np.ones((1, axis.count))
        stretch = max(axis.extent / axis.length, 1) if self.antialias else 1
        reach = math.ceil(stretch * self.support)
        positions = self.positions(axis)
        taps = np.floor(positions).astype(np.intp) + np.arange(1 - reach, reach + 1)[:, None]
        distances = np.abs(taps - positions) / stretch
        weights = cubic_weights(distances, self.cubic_coefficient) if self.mode == "cubic" else (1 - distances).clip(0)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < axis.extent)
        with np.errstate(invalid="ignore"):  # all the taps of an extrapolated output may lie outside
            return taps.clip(0, axis.extent - 1), weights / weights.sum(0)

    def _interpolated(self, lines: Array, axis: Axis) -> Array:
        taps, weights = self.taps(axis)
        weights = weights.astype(np.result_type(lines.dtype, np.float32))
        return np.asarray(sum(lines.take(tap, -1) * weight for tap, weight in zip(taps, weights)))


def cubic_weights(distances: Array, a: float = CUBIC_COEFFICIENT) -> Array:
    """Keys's kernel."""
    near = ((a + 2) * distances - (a + 3)) * distances**2 + 1
    far = a * (((distances - 5) * distances + 8) * distances - 4)
    return np.where(distances <= 1, near, np.where(distances < 2, far, 0))


def _scaled(extent: int, scale: float) -> int:
    """The product is rounded to float32 first, since 0.7 as float32 times 10 is just below 7."""
    if scale % 1 == 0:
        return extent * int(scale)
    if is_fixed(extent):
        return int(np.float32(extent * scale))
    # In units of 1 / denominator, float32's spacing doubles at each power of two from 2**24 on. The rounding reaches
    # the next whole number just if that is within half a spacing.
    numerator, denominator = scale.as_integer_ratio()
    doublings = min(denominator.bit_length() - 2, 28)
    if denominator > 2**40 or extent * numerator >= 2 ** (24 + doublings):
        raise Undecided
    half_spacing = sum(
        reaches(extent, ceil_div(2 ** (24 + each), numerator)) * ceil_div(2**each, 2) for each in range(doublings)
    )
    return (extent * numerator + half_spacing) // denominator


def _is_amount(value: Any) -> bool:
    return value >= 0 and (not is_fixed(value) or math.isfinite(value))
