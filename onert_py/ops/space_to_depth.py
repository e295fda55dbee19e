"""Movements that trade blocks of pixels for channels or for batch entries. Tensors are [batch, *extents, channels]."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from onert_py.ir import Array, Shape, Tensor
from onert_py.ops.movement import Move, Movement, interleave


@dataclass(frozen=True)
class DepthToSpace(Movement):
    block: int
    channel_major: bool = False
    """The depth is ordered [channel, row, column], as in PixelShuffle, and not [row, column, channel]."""

    def infer(self, x: Tensor) -> Shape:
        if x.rank != 4 or self.block < 1 or x.shape[3] % self.block**2:
            raise ValueError(f"the channels of shape {list(x.shape)} do not form square blocks of {self.block}")
        batch, height, width, depth = x.shape
        return batch, height * self.block, width * self.block, depth // self.block**2

    def moves(self, outputs: list[Array], x: Tensor) -> Iterator[Move]:
        yield _as_blocks(outputs[0], x.data, self.block, self.channel_major)


@dataclass(frozen=True)
class SpaceToDepth(Movement):
    block: int

    def infer(self, x: Tensor) -> Shape:
        if x.rank != 4 or self.block < 1 or x.shape[1] % self.block or x.shape[2] % self.block:
            raise ValueError(f"the pixels of shape {list(x.shape)} do not form square blocks of {self.block}")
        batch, height, width, channels = x.shape
        return batch, height // self.block, width // self.block, channels * self.block**2

    def moves(self, outputs: list[Array], x: Tensor) -> Iterator[Move]:
        wide, deep = _as_blocks(x.data, outputs[0], self.block, channel_major=False)
        yield deep, wide


def _as_blocks(wide: Array, deep: Array, block: int, channel_major: bool) -> Move:
    """Both arrays as [batch, height, row, width, column, channel]."""
    (batch, height, width, _), channels = deep.shape, wide.shape[3]
    if channel_major:
        deep = deep.reshape((batch, height, width, channels, block, block)).transpose((0, 1, 4, 2, 5, 3))
    else:
        deep = deep.reshape((batch, height, width, block, block, channels)).transpose((0, 1, 3, 2, 4, 5))
    return wide.reshape(deep.shape), deep


@dataclass(frozen=True)
class SpaceToBatch(Movement):
    """Pads the axes after the batch with `value`, then makes a batch entry of each position within a block."""

    shape_inputs = (1, 2)

    def infer(self, x: Tensor, block: Tensor, amounts: Tensor, value: Tensor) -> Shape:
        margins = _margins(x, block, amounts)
        padded = [extent + margin for extent, margin in zip(x.shape[1:], margins)]
        if any(extent % step for extent, step in zip(padded, block.ints())):
            raise ValueError(f"the padded extents {padded} are not multiples of the block {list(block.ints())}")
        extents = (extent // step for extent, step in zip(padded, block.ints()))
        return (x.shape[0] * math.prod(block.ints()), *extents, *x.shape[1 + block.size :])

    def moves(self, outputs: list[Array], x: Tensor, block: Tensor, amounts: Tensor, value: Tensor) -> Iterator[Move]:
        grid = _as_grid(outputs[0], block.ints())
        for axis, (step, (before, _)) in enumerate(zip(block.ints(), amounts.data.tolist()), start=1):
            for start, stop in (0, before), (before + x.shape[axis], outputs[0].shape[axis] * step):
                for _, blocks, cells in _stretches(start, stop, step):
                    yield grid[(*[slice(None)] * (2 * axis - 1), blocks, cells)], value.data.reshape(())
        yield from ((cells, pixels) for pixels, cells in _pieces(x.data, grid, block, amounts))


@dataclass(frozen=True)
class BatchToSpace(Movement):
    """The inverse of SpaceToBatch: `amounts` are cropped."""

    shape_inputs = (1, 2)

    def infer(self, x: Tensor, block: Tensor, amounts: Tensor) -> Shape:
        margins = _margins(x, block, amounts)
        batch, spare = divmod(x.shape[0], math.prod(block.ints()))
        if spare:
            raise ValueError(f"a batch of {x.shape[0]} does not form blocks of {list(block.ints())}")
        extents = (extent * step - margin for extent, step, margin in zip(x.shape[1:], block.ints(), margins))
        return (batch, *extents, *x.shape[1 + block.size :])

    def moves(self, outputs: list[Array], x: Tensor, block: Tensor, amounts: Tensor) -> Iterator[Move]:
        return _pieces(outputs[0], _as_grid(x.data, block.ints()), block, amounts)


def _margins(x: Tensor, block: Tensor, amounts: Tensor) -> list[int]:
    if block.size >= x.rank or min(block.ints(), default=0) < 1:
        raise ValueError(f"the block {list(block.ints())} does not fit shape {list(x.shape)}")
    if amounts.shape != (block.size, 2) or amounts.data.min() < 0:
        raise ValueError(f"it needs [{block.size}, 2] amounts that are not negative, not {amounts.data.tolist()}")
    return [before + after for before, after in amounts.data.tolist()]


def _as_grid(batched: Array, block: Shape) -> Array:
    """A view as [batch, (block number, position in the block) for each blocked axis, ...]."""
    count = len(block)
    split = batched.reshape((*block, batched.shape[0] // math.prod(block), *batched.shape[1:]))
    pairs = interleave(range(count + 1, 2 * count + 1), range(count))
    return split.transpose((count, *pairs, *range(2 * count + 1, split.ndim)))


def _stretches(start: int, stop: int, step: int) -> Iterator[tuple[slice, slice, slice]]:
    """A range as the end of a block, whole blocks and the start of one: each as (in range, blocks, in block)."""
    at = start
    while at < stop:
        number, position = divmod(at, step)
        width = min(step - position, stop - at)
        count = (stop - at) // step if width == step else 1
        within = slice(at - start, at - start + count * width)
        yield within, slice(number, number + count), slice(position, position + width)
        at += count * width


def _pieces(image: Array, grid: Array, block: Tensor, amounts: Tensor) -> Iterator[Move]:
    """Matching views of the image and of its place in the grid."""
    axes = zip(amounts.ints()[::2], image.shape[1:], block.ints())
    for piece in itertools.product(*(_stretches(before, before + extent, step) for before, extent, step in axes)):
        cells = grid[(slice(None), *(part for stretch in piece for part in stretch[1:]))]
        yield image[(slice(None), *(stretch[0] for stretch in piece))].reshape(cells.shape), cells
