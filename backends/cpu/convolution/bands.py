"""Running a chain of window ops depth first, so that what one writes is still in cache when the next reads it.

A task goes down the image in bands of rows. Each op reads from a small buffer of its own, which has the padding
round it and holds values in the dtype that its kernel wants. The op before writes straight into that buffer.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.backends.cpu.convolution.window_op import Patch, WindowOp
from onert_py.backends.cpu.kernels.formula import BoundFormula
from onert_py.backends.cpu.planning.maps import copier, map_calls
from onert_py.backends.cpu.planning.spans import Span, in_pieces
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Constant, Let, Plan, Ref, Task, repeated, when
from onert_py.ir import Shape
from onert_py.ir.dims import MAX_EXTENT, clamped, is_fixed, maximum, minimum, same, symbol
from onert_py.ops.convolution import FullyConnected
from onert_py.support.integers import ceil_div

_NO_ROWS = -MAX_EXTENT, -MAX_EXTENT


class BoundWindowOp:
    """A window op with the shapes, as [images, rows, pixels, channels], of one plan."""

    def __init__(self, op: WindowOp, source: Shape, output: Shape, epilogue_inputs: Sequence[View]) -> None:
        self.op, self.source, self.output, self.epilogue_inputs = op, source, output, epilogue_inputs
        (self.top, _), (self.left, _) = op.window.pads(source[1:3], op.kernel)
        self.spans = op.window.spans(op.kernel)
        self.padded_pixels = maximum((output[2] - 1) * op.window.strides[1] + self.spans[1], self.left + source[2])
        self.item_size = np.dtype(op.input_dtype).itemsize

    def rows_read(self, rows: Span) -> Span:
        """The input rows under these output rows. Those outside the image are padding."""
        stride = self.op.window.strides[0]
        return Span(rows.start * stride - self.top, (rows.size - 1) * stride + self.spans[0])

    @property
    def is_padded(self) -> bool:
        """True too if that depends on the sizes."""
        window, extents = self.op.window, self.source[1:3]
        if not is_fixed(*extents, *self.output[1:3]):
            return not (
                window.is_valid and all(map(same, self.output[1:3], window.output_extents(extents, self.op.kernel)))
            )
        read = self.rows_read(Span(0, self.output[1]))
        return read.start < 0 or read.stop > self.source[1] or self.padded_pixels > self.source[2]

    def cycles_per_pixel(self, columns: int) -> float:
        per_vector = self.op.cycles_per_vector() + len(self.op.formula.code.steps) / 4
        return ceil_div(columns, self.op.lanes) * per_vector


@dataclass
class _Buffer:
    view: View
    rows: int
    channels: int
    padding: View
    held: tuple[int, int] = _NO_ROWS
    """The start and stop of the input rows at its top."""
    cells: tuple[int, int] | None = None
    """The symbols that keep those in place of `held`, where the bands are the rounds of a loop."""
    padded: Span | None = None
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

    @property
    def is_fixed(self) -> bool:
        """Whether the size of an image is a number."""
        return all(is_fixed(*step.source[1:], *step.output[1:]) for step in self.steps)

    @property
    def is_matrix_product(self) -> bool:
        return isinstance(self.steps[0].op.head.op, FullyConnected)

    def buffer_shapes(self, band: int, block: int | None) -> list[tuple[int, int, int]]:
        """Rows, pixels and channels of each step's buffer, for bands of output rows and blocks of columns."""
        shapes = []
        for step in reversed(self.steps):
            band, channels, lanes = step.rows_read(Span(0, band)).size, step.source[3], step.op.lanes
            if step.op.channelwise:
                channels = block or channels
                channels += -channels % lanes * (channels > lanes)  # keeps the vectors aligned
            shapes.append((band, step.padded_pixels, channels))
        return shapes[::-1]

    def scratch_bytes(self, band: int) -> int:
        """The steps take turns in it."""
        sizes = []
        for step in reversed(self.steps):
            sizes.append(step.op.scratch_bytes(band, step.output[2]))
            band = step.rows_read(Span(0, band)).size
        return maximum(0, *sizes)

    def buffer_bytes(self, band: int, block: int | None) -> int:
        shapes = self.buffer_shapes(band, block)
        return self.scratch_bytes(band) + sum(math.prod(shape) * x.item_size for shape, x in zip(shapes, self.steps))


Bands = Callable[[Callable[[Span], Task]], Task]
"""Given the calls for any band of the output's rows, those for all of one task's."""


class BandEmitter:
    """Makes the tasks of a chain. They all use the same scratch, since each thread has its own."""

    def __init__(self, chain: Chain, band: int, block: int | None, plan: Plan) -> None:
        self.chain = chain
        self._target = chain.steps[0].op.target
        self._buffers: dict[BoundWindowOp, _Buffer] = {}
        self._scratch = plan.reserve(chain.scratch_bytes(band))
        self._image = 0
        for step, shape in zip(chain.steps, chain.buffer_shapes(band, block)):
            is_first = step is chain.steps[0]
            if chain.converter or not is_first:
                view = View.dense(plan.reserve(math.prod(shape) * step.item_size), shape, step.item_size)
                padding = View(Ref(Constant(np.array(step.op.fill, step.op.input_dtype))), (0, 0, 0))
                self._buffers[step] = buffer = _Buffer(view, shape[0], shape[2], padding)
                if not (chain.is_fixed or is_first) and step.spans[0] > step.op.window.strides[0]:
                    buffer.cells = _row_symbol(), _row_symbol()

    def task(self, images: Span, bands: Bands, blocks: Sequence[range | None], is_one_band: bool = False) -> Task:
        """Blocks of columns are only for steps that are channelwise."""
        calls: Task = []
        for step, buffer in self._buffers.items():
            buffer.padded = None
            for start, stop in ((0, step.left), (step.left + step.source[2], step.padded_pixels)):
                calls += self._pad(step, buffer.view.at(0, start), buffer.rows, stop - start)

        def image(at: int) -> Task:
            self._image = images.start + at
            return [
                call for block in blocks for call in self._block(bands, block, block is blocks[0] or not is_one_band)
            ]

        if not self.chain.is_fixed:
            return calls + repeated(images.size, image, unrolled=1)
        return calls + image(0) + repeated(images.size - 1, lambda at: image(at + 1), 1)  # these find padding in place

    def _block(self, bands: Bands, block: range | None, starts_afresh: bool) -> Task:
        calls: Task = []
        for step, buffer in self._buffers.items():
            if step.op.channelwise or starts_afresh:
                buffer.held = _NO_ROWS
                calls += map(Let, buffer.cells or (), _NO_ROWS)
        output, first = self._in_image(self.chain.output), block.start if block else 0
        last = len(self.chain.steps) - 1
        return calls + bands(lambda band: self._compute(last, band, block, output.at(band.start, 0, first)))

    def _compute(self, index: int, rows: Span, block: range | None, output: View) -> Task:
        step = self.chain.steps[index]
        source, calls = self._input(index, step.rows_read(rows), block)
        columns = block or range(step.output[3])
        epilogue_inputs = [self._in_image(side).at(rows.start, 0, columns.start) for side in step.epilogue_inputs]
        patch = Patch(rows.size, step.output[2], columns, source, epilogue_inputs, output, self._scratch)
        return calls + step.op.calls(patch, self.chain.few_kernels)

    def _input(self, index: int, rows: Span, block: range | None) -> tuple[View, Task]:
        """Bring these rows of a step's input to the top of its buffer, computing only those that it lacks."""
        step, height = self.chain.steps[index], self.chain.steps[index].source[1]
        channels = block if block and step.op.channelwise else range(step.source[3])
        source = self._in_image(self.chain.source)
        buffer = self._buffers.get(step)
        if buffer is None:
            return source.at(rows.start, 0, channels.start), []
        first_new, calls = self._keep(buffer, rows)
        start, stop = maximum(first_new, 0), minimum(rows.stop, height)
        if not self.chain.is_fixed or buffer.padded != rows:  # else the block or image before has padded them
            for top, bottom in ((first_new, minimum(rows.stop, 0)), (maximum(first_new, height), rows.stop)):
                if step.is_padded:
                    calls += self._pad(step, buffer.view.at(top - rows.start), bottom - top, step.padded_pixels)
        buffer.padded = rows

        def fill() -> Task:
            inside = Span(start, maximum(stop - start, 1))
            interior = buffer.view.at(start - rows.start, step.left)
            if index:
                return self._compute(index - 1, inside, block, interior)
            assert self.chain.converter
            shape = (inside.size, step.source[2], len(channels))
            views = [source.at(start, 0, channels.start), interior]
            return map_calls(self.chain.converter, shape, views, self._target)

        return buffer.view, calls + when(stop - start, fill)

    def _keep(self, buffer: _Buffer, rows: Span) -> tuple[int, Task]:
        """Move those of the rows that the buffer holds to its top. Returns the first that it lacks."""
        calls: Task = []
        if buffer.cells:
            held = _row_symbol(), _row_symbol()
            calls += *map(Let, held, buffer.cells), *map(Let, buffer.cells, (rows.start, rows.stop))
        elif self.chain.is_fixed:
            held, buffer.held = buffer.held, (rows.start, rows.stop)
        else:
            return rows.start, []
        kept = clamped(held[1] - rows.start, 0, rows.size)
        distance = rows.start - held[0]

        def move_up(part: Span) -> Task:
            views = [View(buffer.view.at(row).ref, (1,)) for row in (part.start + distance, part.start)]
            return map_calls(copier(1), (part.size * buffer.view.strides[0],), views, self._target)

        # In steps of at most the distance, since a copy must not overlap its source.
        calls += when(minimum(kept, distance), lambda: in_pieces(Span(0, kept), maximum(distance, 1), move_up))
        return rows.start + kept, calls

    def _pad(self, step: BoundWindowOp, view: View, rows: int, pixels: int) -> Task:
        buffer = self._buffers[step]
        return map_calls(copier(step.item_size), (rows, pixels, buffer.channels), [buffer.padding, view], self._target)

    def _in_image(self, images: View) -> View:
        """As [row, pixel, channel]."""
        return images.at(self._image).inner(3)


def _row_symbol() -> int:
    return symbol(-MAX_EXTENT, MAX_EXTENT)
