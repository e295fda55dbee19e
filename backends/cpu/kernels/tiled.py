"""The loops and the epilogue that convolution, depthwise convolution and pooling share.

Each keeps a tile of a few pixels by a few columns (output channels) in registers. None tests a bound: their input
has its padding in context.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

from onert_py.backends.cpu.codegen.arithmetic import LONG_FUNCTIONS
from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.look_up import held_table, look_up
from onert_py.backends.cpu.codegen.values import Value
from onert_py.backends.cpu.codegen.vectors import join, store_first
from onert_py.backends.cpu.kernels.formula import EmitContext, Formula
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.support.integers import ceil_div

_MAX_UNROLLED_STEPS = 6
_MAX_UNROLLED_STEPS_ON_ARM = 48
"""There storing and loading a register takes about as long as requantizing it."""
_STREAM_AHEAD = 512
"""Bytes between the weights in use and those being fetched, in each of several panels that are read side by side."""

TileFields = tuple[int, int, int | None, Formula, tuple[bool, ...]]
"""The fields that every Tiled kernel starts with."""


@dataclass(frozen=True)
class ImageArgument:
    start: Value
    row_stride: Value
    pixel_stride: Value

    @classmethod
    def argument(cls, f: Function) -> ImageArgument:
        return cls(f.pointer_argument(), f.integer_argument(), f.integer_argument())

    def at(self, row: Value, pixel: Value) -> Value:
        return self.start + row * self.row_stride + pixel * self.pixel_stride


@dataclass(frozen=True)
class TileSource:
    """Where one tile's sums come from."""

    source: Value
    pixel_step: Value | int
    weights: Value
    extras: list[Value]
    pixels_before: Value
    """How many pixels of the call have used the same weights already."""


@dataclass(frozen=True)
class Tiled(KernelSpec):
    """Arguments: constants; rows, pixels in a row (at least a tile's), tiles across the columns, the first column;
    the weights and their stride from tile to tile; the source's stride from tile to tile; the source, each of the
    epilogue's inputs and the output, each as an address with a stride for rows and for pixels; the extra integers.
    """

    pixels: int
    columns: int
    pixel_step: int | None
    """The source's pixel stride, if it is built in. That frees a register for each pixel of the tile."""
    epilogue: Formula
    broadcast: tuple[bool, ...]
    """For each input of the epilogue, whether one value serves all columns."""

    extra_arguments: ClassVar[int]
    columns_outermost: ClassVar[bool]
    """True keeps a tile's weights in cache; False walks the source in order."""

    @abstractmethod
    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        """The tile's registers, row by row and pixel by pixel."""

    @property
    def rows(self) -> int:
        return 1

    def source_of(self, source: ImageArgument, row: Value, pixel: Value) -> Value:
        return source.at(row, pixel)

    def lanes(self, f: Function) -> int:
        """The sums in a register."""
        return f.target.lanes

    def vectors(self, f: Function) -> int:
        return ceil_div(self.columns, self.lanes(f))

    def emit(self, f: Function) -> None:
        constants = f.pointer_argument()
        rows, pixels, tiles, first_column = (f.integer_argument() for _ in range(4))
        weights = f.pointer_argument()
        weights_step = f.integer_argument()
        source_step = f.integer_argument()
        source, *images = (ImageArgument.argument(f) for _ in range(len(self.broadcast) + 2))
        extras = [f.integer_argument() for _ in range(self.extra_arguments)]
        for tile, row, pixel in self._positions(f, tiles, rows, pixels):
            start = self.source_of(source, row, pixel) + tile * source_step
            step = source.pixel_stride if self.pixel_step is None else self.pixel_step
            sums = self.accumulate(
                f, TileSource(start, step, weights + tile * weights_step, extras, row * pixels + pixel)
            )
            per_row, column = len(sums) // self.rows, tile * self.columns
            for down in range(self.rows):
                addresses = [image.at(row + down, pixel) + column * size for image, size in zip(images, self._sizes)]
                self._finish(f, sums[down * per_row :][:per_row], addresses, images, constants, first_column + column)

    @property
    def _sizes(self) -> list[int]:
        """The stride from column to column, in each of the epilogue's inputs and in the output."""
        inputs = zip(self.broadcast, self.epilogue.input_sizes)
        return [*(0 if one else size for one, size in inputs), self.epilogue.result_size]

    def _finish(
        self,
        f: Function,
        sums: list[Value],
        addresses: list[Value],
        images: list[ImageArgument],
        constants: Value,
        column: Value,
    ) -> None:
        lanes, vectors = self.lanes(f), self.vectors(f)
        # A pixel's registers are joined by powers of two, which LLVM splits cleanly again.
        counts = [1 << bit for bit in reversed(range(vectors.bit_length())) if vectors >> bit & 1]
        contexts = {
            first: EmitContext(count * lanes, constants, column + first * lanes, ())
            for first, count in zip(accumulate(counts, initial=0), counts)
        }
        if f.target.is_arm:
            f.fence(sums)
        each_pixel = self._each_pixel(f, sums, addresses)
        # A table fills half of Arm's registers, so it waits until all the sums have shrunk to bytes.
        late = (held_table,) if f.target.architecture == "aarch64" and self._is_unrolled(f) else ()
        invariants = {first: self.epilogue.invariants(context, *late) for first, context in contexts.items()}
        waiting: list[tuple[EmitContext, dict[int, object], Value, int]] = []
        for registers in each_pixel:
            for first, context in contexts.items():
                *inputs, output = (address + first * lanes * size for address, size in zip(addresses, self._sizes))
                context.inputs = list(zip(inputs, self.broadcast))
                context.accumulated = join(registers[first : first + context.lanes // lanes])
                count = min(context.lanes, self.columns - first * lanes)
                if self.epilogue.uses(late):
                    results = self.epilogue.results(context, invariants[first], late)
                    f.fence(self.epilogue.arguments_of(look_up, results))
                    waiting.append((context, results, output, count))
                else:
                    store_first(output, self.epilogue.replay(context, invariants[first]), count)
            addresses[:] = [address + image.pixel_stride for address, image in zip(addresses, images)]
        tables = self.epilogue.invariants(contexts[0]) if waiting else {}
        for context, results, output, count in waiting:
            store_first(output, self.epilogue.replay(context, tables | results), count)

    def _is_unrolled(self, f: Function) -> bool:
        """Else the epilogue loops over sums that wait on the stack: it would be slow to compile, or would spill."""
        if self.pixels <= 2:
            return True
        if f.target.is_arm:
            return len(self.epilogue.steps) <= _MAX_UNROLLED_STEPS_ON_ARM and not self.epilogue.uses(LONG_FUNCTIONS)
        return len(self.epilogue.steps) <= _MAX_UNROLLED_STEPS

    def _each_pixel(self, f: Function, sums: list[Value], carried: list[Value]) -> Iterator[list[Value]]:
        vectors, register = self.vectors(f), sums[0].type
        if self._is_unrolled(f):
            pixels = [sums[at : at + vectors] for at in range(0, len(sums), vectors)]
            return _two_at_a_time(f, pixels) if f.target.is_arm else iter(pixels)
        stack = f.stack(len(sums) * register.size)
        for at, total in enumerate(sums):
            (stack + at * register.size).store(total)
        offsets = f.range(len(sums) * register.size, vectors * register.size, carried)
        return ([(stack + offset + at * register.size).load(register) for at in range(vectors)] for offset in offsets)

    def _positions(self, f: Function, tiles: Value, rows: Value, pixels: Value) -> Iterator[tuple[Value, Value, Value]]:
        for outer in f.range(tiles if self.columns_outermost else 1):
            for row in f.range(rows) if self.rows == 1 else f.overlapping_range(rows, self.rows):
                for pixel in f.overlapping_range(pixels, self.pixels):
                    for inner in f.range(1 if self.columns_outermost else tiles):
                        yield outer if self.columns_outermost else inner, row, pixel


def stream_ahead(in_use: Value, tile: TileSource, panel_bytes: int, panels: int) -> Value:
    """The weights to fetch while these, in a tile's first panel, are used. The next tile's follow the panel's end."""
    is_near_the_end = in_use >= tile.weights + (panel_bytes - _STREAM_AHEAD)
    skipped = is_near_the_end.select(in_use.f.literal(in_use.f.word, (panels - 1) * panel_bytes), 0)
    return in_use + skipped + _STREAM_AHEAD


def _two_at_a_time(f: Function, pixels: list[list[Value]]) -> Iterator[list[Value]]:
    """So one pixel's multiplies overlap another's shifts, which take the other pipe, and few registers are needed."""
    current = pixels[0]
    for following in pixels[1:]:
        following = list(map(f.held_back, following))
        yield current
        current = following
    yield current
