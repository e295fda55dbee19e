"""Running a chain of window ops depth first, so that what one writes is still in cache when the next reads it.

A sweep goes down the image in bands of rows. Each window op reads from a small buffer of its own, which has the padding
round it and holds values in the form that its kernel wants. The window op before writes straight into that buffer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.backends.cpu.convolution.window_op import Patch, WindowOp
from onert_py.backends.cpu.kernels.formula import BoundFormula
from onert_py.backends.cpu.planning.maps import copier, map_calls
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Constant, Plan, Ref, Series, Task
from onert_py.ir import Shape
from onert_py.support.integers import ceil_div


class BoundWindowOp:
    """A window op with the shapes, as [images, rows, pixels, channels], of one binding."""

    def __init__(self, op: WindowOp, source: Shape, output: Shape, epilogue_inputs: Sequence[View]) -> None:
        self.op, self.source, self.output, self.epilogue_inputs = op, source, output, epilogue_inputs
        (self.top, _), (self.left, _) = op.window.pads(source[1:3], op.kernel)
        self.spans = op.window.spans(op.kernel)
        self.padded_pixels = max((output[2] - 1) * op.window.strides[1] + self.spans[1], self.left + source[2])
        self.item_size = np.dtype(op.input_dtype).itemsize

    def rows_read(self, rows: range) -> range:
        """The input rows under these output rows. Those outside the image are padding."""
        stride = self.op.window.strides[0]
        return range(rows.start * stride - self.top, (rows.stop - 1) * stride - self.top + self.spans[0])

    @property
    def is_padded(self) -> bool:
        read = self.rows_read(range(self.output[1]))
        return read.start < 0 or read.stop > self.source[1] or self.padded_pixels > self.source[2]

    def cycles(self, rows: int, columns: int) -> float:
        per_vector = self.op.cycles_per_vector() + len(self.op.formula.code.steps) / 4
        return rows * self.output[2] * ceil_div(columns, self.op.target.lanes) * per_vector


@dataclass
class _Buffer:
    view: View
    rows: int
    channels: int
    padding: View
    held: range = range(0)
    """The input rows at its top."""
    padded: range = range(0)
    """The input rows that its rows of padding were written for."""


@dataclass(frozen=True)
class Chain:
    """What all the tasks of a chain share."""

    steps: Sequence[BoundWindowOp]
    source: View
    output: View
    converter: BoundFormula | None
    """Brings the chain's input into the first buffer. None if the first window op reads it where it lies."""
    few_kernels: bool

    def buffer_shapes(self, band: int, block: int | None) -> list[tuple[int, int, int]]:
        """Rows, pixels and channels of each step's buffer, for bands of output rows and blocks of columns."""
        shapes = []
        for step in reversed(self.steps):
            band, channels, lanes = len(step.rows_read(range(band))), step.source[3], step.op.target.lanes
            if step.op.channelwise:
                channels = block or channels
                channels += -channels % lanes * (channels > lanes)  # keeps the vectors aligned
            shapes.append((band, step.padded_pixels, channels))
        return shapes[::-1]

    def scratch_bytes(self, band: int) -> int:
        return self.steps[-1].op.scratch_bytes(band, self.steps[-1].output[2])

    def buffer_bytes(self, band: int, block: int | None) -> int:
        shapes = self.buffer_shapes(band, block)
        return self.scratch_bytes(band) + sum(math.prod(shape) * x.item_size for shape, x in zip(shapes, self.steps))


class BandEmitter:
    """Makes the tasks of a chain. They all use the same scratch, since each thread has its own."""

    def __init__(self, chain: Chain, band: int, block: int | None, plan: Plan) -> None:
        self.chain = chain
        self._target = chain.steps[0].op.target
        self._buffers: dict[BoundWindowOp, _Buffer] = {}
        self._calls: Task = []
        self._scratch = plan.reserve(chain.scratch_bytes(band))
        for step, shape in zip(chain.steps, chain.buffer_shapes(band, block)):
            if step is not chain.steps[0] or chain.converter:
                size = step.item_size
                view = View(plan.reserve(math.prod(shape) * size), (shape[1] * shape[2] * size, shape[2] * size, size))
                padding = View(Ref(Constant(np.array(step.op.fill, step.op.input_dtype))), (0, 0, 0))
                self._buffers[step] = _Buffer(view, shape[0], shape[2], padding)

    def task(self, images: range, bands: Sequence[range], blocks: Sequence[range | None]) -> list[Series]:
        """The calls for these bands of the output. Blocks of columns are only for steps that are channelwise."""
        self._calls = []
        for step, buffer in self._buffers.items():
            buffer.padded = range(0)
            for start, stop in ((0, step.left), (step.left + step.source[2], step.padded_pixels)):
                self._pad(step, buffer.view.at(0, start), buffer.rows, stop - start)
        series = []
        for rounds in filter(None, (images[:1], images[1:])):  # the later images find padding that the first left
            self._image(bands, blocks)
            series.append(Series(self._calls, rounds))
            self._calls = []
        return series

    def _image(self, bands: Sequence[range], blocks: Sequence[range | None]) -> None:
        for block in blocks:
            for step, buffer in self._buffers.items():
                if step.op.channelwise or block is blocks[0] or len(bands) > 1:
                    buffer.held = range(0)
            for band in bands:
                output = _each_image(self.chain.output).at(band.start, 0, block.start if block else 0)
                self._compute(len(self.chain.steps) - 1, band, block, output)

    def _compute(self, index: int, rows: range, block: range | None, output: View) -> None:
        step = self.chain.steps[index]
        source = self._input(index, step.rows_read(rows), block)
        columns = block or range(step.output[3])
        epilogue_inputs = [_each_image(side).at(rows.start, 0, columns.start) for side in step.epilogue_inputs]
        part = Patch(len(rows), step.output[2], columns, source, epilogue_inputs, output, self._scratch)
        self._calls += step.op.calls(part, self.chain.few_kernels)

    def _input(self, index: int, rows: range, block: range | None) -> View:
        """Bring these rows of a step's input to the top of its buffer, computing only those that it lacks."""
        step = self.chain.steps[index]
        channels = block if block and step.op.channelwise else range(step.source[3])
        buffer = self._buffers.get(step)
        if buffer is None:
            return _each_image(self.chain.source).at(rows.start, 0, channels.start)
        view, held = buffer.view, buffer.held
        kept = max(min(held.stop, rows.stop) - rows.start, 0) if held else 0
        if kept and rows.start > held.start:
            self._move_up(step, rows.start - held.start, kept)
        is_padded = buffer.padded == rows  # by the block or image before
        buffer.held, buffer.padded, new = rows, rows, rows[kept:]
        inside = range(max(new.start, 0), min(new.stop, step.source[1]))
        for outside in (range(new.start, inside.start), range(inside.stop, new.stop)) if inside else (new,):
            if outside and not is_padded:
                self._pad(step, view.at(outside.start - rows.start), len(outside), step.padded_pixels)
        interior = view.at(inside.start - rows.start, step.left)
        if inside and index:
            self._compute(index - 1, inside, block, interior)
        elif inside and self.chain.converter:
            views = [_each_image(self.chain.source).at(inside.start, 0, channels.start), interior]
            shape = len(inside), step.source[2], len(channels)
            self._calls += map_calls(self.chain.converter, shape, views, self._target)
        return view

    def _pad(self, step: BoundWindowOp, view: View, rows: int, pixels: int) -> None:
        buffer = self._buffers[step]
        shape = rows, pixels, buffer.channels
        self._calls += map_calls(copier(step.item_size), shape, [buffer.padding, view], self._target)

    def _move_up(self, step: BoundWindowOp, distance: int, rows: int) -> None:
        """In steps of at most `distance` rows, since a copy must not overlap its source."""
        view = self._buffers[step].view
        for start in range(0, rows, distance):
            size = min(distance, rows - start) * view.strides[0]
            views = [View(view.at(row).ref, (1,)) for row in (start + distance, start)]
            self._calls += map_calls(copier(1), (size,), views, self._target)


def _each_image(images: View) -> View:
    """As [row, pixel, channel], moving to the next image in each round of a Series."""
    return images.stepping(0).inner(3)
