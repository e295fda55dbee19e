"""Ops that read images, of shape [batch, channels, *extents], at computed positions between the pixels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.convolution import require_bias_fits
from onert_py.ops.gather import checked
from onert_py.ops.resize import cubic_weights
from onert_py.ops.window import Window

Taps = list[tuple[Array, Array]]
"""Along one axis: the indices that are read for each position, with their weights."""
FAR = 2.0**40
MOST_ROI_SAMPLES = 1 << 24


def _taps(positions: Array, mode: str = "linear") -> Taps:
    positions = np.nan_to_num(positions, nan=-FAR).clip(-FAR, FAR)
    if mode == "nearest":
        return [(np.rint(positions).astype(np.int64), np.ones_like(positions))]
    indices = [np.floor(positions).astype(np.int64) + step for step in ((0, 1) if mode == "linear" else (-1, 0, 1, 2))]
    distances = (np.abs(index - positions) for index in indices)
    return [(index, 1 - far if mode == "linear" else cubic_weights(far)) for index, far in zip(indices, distances)]


def _terms(image: Array, axes: Sequence[Taps]) -> Iterator[Array]:
    """Of an image [channels, *extents], each corner's share of the samples. Outside the image are zeros."""
    for corner in itertools.product(*axes):
        inside = [(index >= 0) & (index < extent) for (index, _), extent in zip(corner, image.shape[1:])]
        values = image[(slice(None), *(index * valid for (index, _), valid in zip(corner, inside)))]
        yield values * math.prod(weights * valid for (_, weights), valid in zip(corner, inside))


def _sampled(image: Array, axes: Sequence[Taps]) -> Array:
    return np.asarray(sum(_terms(image, axes)))


@dataclass(frozen=True)
class GridSample(Op):
    """The grid is [batch, *extents, axes], last axis first, and runs from -1 to 1 across the image."""

    mode: str
    """nearest, linear or cubic."""
    padding: str
    """zeros, border or reflection."""
    align_corners: bool

    def infer(self, x: Tensor, grid: Tensor) -> Shape:
        if x.rank < 3 or grid.rank != x.rank or (grid.shape[0], grid.shape[-1]) != (x.shape[0], x.rank - 2):
            raise ValueError(f"a grid of shape {list(grid.shape)} does not fit an input of shape {list(x.shape)}")
        return (*x.shape[:2], *grid.shape[1:-1])

    def evaluate(self, out: Element, x: Tensor, grid: Tensor) -> Array:
        result = np.empty(self.infer(x, grid), out.dtype)
        for image, points, target in zip(x.data, grid.data.astype(np.result_type(grid.dtype, np.float32)), result):
            target[...] = _sampled(image, list(map(self._axis, np.moveaxis(points, -1, 0)[::-1], x.shape[2:])))
        return result

    def _axis(self, coordinates: Array, extent: int) -> Taps:
        margin = 0 if self.align_corners else 0.5
        positions = (coordinates + 1) / 2 * (extent - 1) if self.align_corners else ((coordinates + 1) * extent - 1) / 2
        if self.mode != "cubic":
            positions = self._padded(positions, extent, margin)
        return [(self._padded(at, extent, margin).astype(np.int64), share) for at, share in _taps(positions, self.mode)]

    def _padded(self, positions: Array, extent: int, margin: float) -> Array:
        if self.padding == "reflection" and extent > 1:
            span = extent - 1 + 2 * margin
            positions = span - np.abs((positions + margin) % (2 * span) - span) - margin
        return positions if self.padding == "zeros" else positions.clip(0, extent - 1)


@dataclass(frozen=True)
class AffineGrid(Op):
    """The grid for GridSample that a matrix [batch, axes, axes + 1] makes of an image of the given shape."""

    align_corners: bool
    shape_inputs = (1,)

    def infer(self, matrices: Tensor, shape: Tensor) -> Shape:
        batch, _, *extents = shape.ints()
        if matrices.shape != (batch, len(extents), len(extents) + 1):
            raise ValueError(f"matrices of shape {list(matrices.shape)} do not fit the shape {list(shape.ints())}")
        return (batch, *extents, len(extents))

    def evaluate(self, out: Element, matrices: Tensor, shape: Tensor) -> Array:
        lines = [np.linspace(-1, 1, n) * (1 if self.align_corners else 1 - 1 / max(n, 1)) for n in shape.ints()[2:]]
        mesh = np.meshgrid(*lines, indexing="ij")
        return np.einsum("nij,j...->n...i", matrices.data.astype(np.float64), [*mesh[::-1], np.ones_like(mesh[0])])


@dataclass(frozen=True)
class RoiAlign(Op):
    """Pools each box [left, top, right, bottom], of the image that `owners` names, to `size`."""

    size: tuple[int, int]
    scale: float
    samples: int
    """Along each axis of a bin; 0 for one in each pixel."""
    half_pixel: bool
    takes_max: bool
    """Of the corners' weighted shares, as ONNX has it."""

    def infer(self, x: Tensor, boxes: Tensor, owners: Tensor) -> Shape:
        if x.rank != 4 or boxes.shape != (owners.size, 4):
            raise ValueError(f"it needs a 4-D input and {owners.size} boxes of 4 values, not {list(boxes.shape)}")
        return (owners.size, x.shape[1], *self.size)

    def evaluate(self, out: Element, x: Tensor, boxes: Tensor, owners: Tensor) -> Array:
        result = np.zeros(self.infer(x, boxes, owners), out.dtype)
        corners = boxes.data.astype(np.result_type(boxes.dtype, np.float32)) * self.scale - self.half_pixel / 2
        for (left, top, right, bottom), owner, target in zip(corners, checked(owners.data, x.shape[0], False), result):
            rows, columns = map(self._positions, (top, left), (bottom, right), self.size)
            if rows.size and columns.size:
                axes = list(map(_box_taps, (rows[:, :, None, None], columns[None, None]), x.shape[2:]))
                if self.takes_max:
                    target[...] = np.max(list(_terms(x.data[owner], axes)), (0, 3, 5))
                else:
                    target[...] = _sampled(x.data[owner], axes).mean((2, 4))
        return result

    def _positions(self, start: float, end: float, bins: int) -> Array:
        """As [bins, samples]."""
        step = (end - start if self.half_pixel else max(end - start, 1)) / bins
        count = self.samples if self.samples > 0 else max(math.ceil(step), 0)
        if (bins * count) ** 2 > MOST_ROI_SAMPLES:
            raise ValueError(f"a box from {start} to {end} needs more than {MOST_ROI_SAMPLES} samples")
        return start + step * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count)


def _box_taps(positions: Array, extent: int) -> Taps:
    """Up to a pixel outside the image, a sample has the value of the edge."""
    near = (positions >= -1) & (positions <= extent)
    return [(index, weights * near) for index, weights in _taps(positions.clip(0, extent - 1))]


@dataclass(frozen=True)
class DeformConv(Op):
    """A convolution whose every tap is moved by an offset and scaled by a mask, in ONNX's layouts."""

    window: Window
    offset_groups: int

    def infer(
        self, x: Tensor, weights: Tensor, offsets: Tensor, bias: Tensor | None = None, mask: Tensor | None = None
    ) -> Shape:
        counts = self.window.output_extents(x.shape[2:], weights.shape[2:])
        taps = self.offset_groups * math.prod(weights.shape[2:])
        for name, tensor, depth in (("offsets", offsets, taps * len(counts)), ("mask", mask, taps)):
            if tensor and tensor.shape != (x.shape[0], depth, *counts):
                raise ValueError(f"the {name} must have the shape {[x.shape[0], depth, *counts]}")
        require_bias_fits(bias, weights.shape[0])
        return (x.shape[0], weights.shape[0], *counts)

    def evaluate(
        self,
        out: Element,
        x: Tensor,
        weights: Tensor,
        offsets: Tensor,
        bias: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Array:
        shape = self.infer(x, weights, offsets)
        kernel = weights.shape[2:]
        groups = x.shape[1] // weights.shape[1]
        rank, cells, pixels = len(kernel), math.prod(kernel), math.prod(shape[2:])
        starts = np.indices(shape[2:]).reshape(rank, -1).T * self.window.strides
        taps = np.indices(kernel).reshape(rank, -1).T * self.window.dilations
        regular = taps[:, None] + starts - [before for before, _ in self.window.pads(x.shape[2:], kernel)]
        positions = offsets.data.reshape(-1, cells, rank, pixels).swapaxes(1, 2) + regular.transpose(2, 0, 1)
        images = x.data.reshape(len(positions), -1, *x.shape[2:])
        columns = np.stack([_sampled(image, list(map(_taps, at))) for image, at in zip(images, positions)])
        if mask:
            columns *= mask.data.reshape(-1, 1, cells, pixels)
        sums = weights.data.reshape(groups, shape[1] // groups, -1) @ columns.reshape(shape[0], groups, -1, pixels)
        return sums.reshape(shape) + (bias.data.reshape(-1, *[1] * rank) if bias else 0)
