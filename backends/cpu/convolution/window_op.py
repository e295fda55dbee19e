"""A sliding-window op with its epilogue: one step of a chain."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from onert_py.backends.cpu.formula.builder import FormulaBuilder
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.formula import BoundFormula
from onert_py.backends.cpu.kernels.tiled import Tiled, TileFields
from onert_py.backends.cpu.planning.spans import chosen, fitting
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Call, Choice, KernelSpec, Plan, Ref, Task, when
from onert_py.backends.cpu.target import Target
from onert_py.ir import Node, Shape
from onert_py.ir.dims import bounds, common_factor, is_fixed, minimum, reaches, same
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.window import Window
from onert_py.support.integers import ceil_div, power_of_two_below

_MAX_FORCED_BAND = 8
_LONG_ROW = 24
"""In tiles. What the last one wastes then hardly counts."""
_PROHIBITIVE = 1 << 16


class Patch(NamedTuple):
    """A part of a window op's output. The views are [row, pixel, channel], and start at the part's first cell."""

    rows: int
    pixels: int
    columns: range
    source: View
    """With the padding in place. It starts at channel 0 unless the window op is channelwise."""
    epilogue_inputs: Sequence[View]
    output: View
    scratch: Ref


class TileRun(NamedTuple):
    """Neighbouring tiles of one width."""

    first_column: int
    columns: int
    tiles: int
    weights: Ref
    weights_step: int = 0
    source_offset: int = 0
    source_step: int = 0


class WindowOp(ABC):
    """The head node slides `window`; the other nodes are elementwise, and are applied before the sums are stored."""

    window: Window
    kernel: Shape
    input_dtype: str
    """The dtype in which the kernel reads its input."""
    fill: float
    """The padding's value, in that dtype."""
    channelwise: bool
    """Each output channel reads only the same input channel."""
    granule: int
    """The columns can be cut at multiples of this."""
    row_granule = 1
    """The rows can be cut at multiples of this, and a patch has at least as many rows and pixels."""
    weight_bytes = 0
    formula: BoundFormula

    def __init__(self, nodes: Sequence[Node], target: Target) -> None:
        self.head, *self.epilogue = nodes
        self.output = nodes[-1].output
        self.target = target
        self.lanes = target.lanes
        """The sums in a register."""
        self.builder = FormulaBuilder(target)

    @abstractmethod
    def head_result(self) -> TensorValue:
        """The head node's output, from the kernel's sums."""

    @abstractmethod
    def calls(self, patch: Patch, few_kernels: bool = False) -> Task:
        """With `few_kernels` the tiles depend little on the patch's size, so that new sizes seldom compile."""

    @abstractmethod
    def cycles_per_vector(self) -> float: ...

    def scratch_bytes(self, rows: int, pixels: int) -> int:
        """What a patch of this size needs for itself."""
        return 0

    def least_rows(self, pixels: int) -> int:
        """Shorter bands would be slow. The rows that one band leaves to the next are copied, for one."""
        return min(max(self.window.spans(self.kernel)[0] - self.window.strides[0], 1), _MAX_FORCED_BAND)

    def tile_rows(self, columns: int, row_step: int) -> int:
        """Of a dense layer. A band that is no multiple of these computes some rows twice."""
        return 1

    def own_epilogue_inputs(self, plan: Plan, extents: Shape) -> list[View]:
        """What `head_result` reads besides the sums, as [image, row, pixel, channel], for an input of these extents."""
        return []

    def finish(self, output_dtype: str | None) -> None:
        self.builder.values[self.head.output] = self.head_result()
        for node in self.epilogue:
            self.builder.add(node)
        self.formula = self.builder.values[self.output].bound(output_dtype)


class TiledWindowOp(WindowOp):
    """Computes its output with one Tiled kernel for each width of tile."""

    most_panels = 1
    """A panel is the weights of one tile. For a single row of a dense layer, a kernel reads up to so many side by side,
    since a core gets more from memory in several streams than in one.
    """

    @abstractmethod
    def tile_runs(self, columns: range) -> list[TileRun]: ...

    @abstractmethod
    def most_pixels(self, columns: int, pixel_step: int) -> int:
        """How many pixels of a tile this wide fit in the registers."""

    @abstractmethod
    def kernel_for(self, tile: TileFields, source: View) -> tuple[Tiled, list[int]]:
        """The kernel, and its extra arguments."""

    def tile_rows(self, columns: int, row_step: int) -> int:
        return self.most_pixels(self.tile_runs(range(columns))[0].columns, row_step)

    def calls(self, patch: Patch, few_kernels: bool = False) -> Task:
        steps = tuple(stride * step for stride, step in zip(patch.source.strides, self.window.strides))
        views = [View(patch.source.ref, steps), *patch.epilogue_inputs, patch.output]
        rows, pixels = patch.rows, patch.pixels
        if same(pixels, 1):
            views = [View(view.ref, (0, view.strides[0], *view.strides[2:])) for view in views]
            rows, pixels = 1, rows
        elif all(same(view.strides[0], pixels * view.strides[1]) for view in views):
            rows, pixels = 1, rows * pixels
        broadcast = tuple(side.strides[2] == 0 for side in patch.epilogue_inputs)
        pixel_step = operator.index(views[0].strides[1])
        is_dense = isinstance(self.head.op, FullyConnected)

        def call(run: TileRun, heights: list[int], number: int) -> Call:
            tiles = [(height, run.columns, pixel_step, self.formula.code, broadcast) for height in heights]
            kernels, extras = zip(*(self.kernel_for(tile, patch.source) for tile in tiles))
            starts = [view.at(0, 0, run.first_column - patch.columns.start) for view in views[1:]]
            return tiled_call(chosen(kernels, number), self.formula, run, rows, pixels, [views[0], *starts], extras[0])

        def in_tiles(run: TileRun) -> Task:
            most = self.most_pixels(run.columns, pixel_step)
            return [call(run, *tile_heights(pixels, most, few_kernels, is_dense))]

        def side_by_side(run: TileRun) -> Task:
            return [call(wide, [1], 0) for wide in _widened(run, self.most_panels)]

        calls: Task = []
        for run in self.tile_runs(patch.columns):
            is_one_row = reaches(1, pixels) if is_dense and min(self.most_panels, run.tiles) > 1 else 0
            calls += when(is_one_row, partial(side_by_side, run)) + when(1 - is_one_row, partial(in_tiles, run))
        return calls


def _widened(run: TileRun, most: int) -> list[TileRun]:
    """The same columns, in tiles that are up to so many panels wide."""
    panels = ceil_div(run.tiles, ceil_div(run.tiles, most))
    whole, rest = divmod(run.tiles, panels)
    return [
        TileRun(
            run.first_column + first * run.columns,
            width * run.columns,
            count,
            run.weights.at(first * run.weights_step),
            width * run.weights_step,
        )
        for first, width, count in ((0, panels, whole), (whole * panels, rest, 1))
        if width
    ]


def tiled_call(
    kernel: KernelSpec | Choice,
    formula: BoundFormula,
    run: TileRun,
    rows: int,
    pixels: int,
    views: Sequence[View],
    extras: Sequence[int],
) -> Call:
    arguments: list[Ref | int] = [formula.constants, rows, pixels, run.tiles, run.first_column]
    arguments += run.weights, run.weights_step, run.source_step
    for index, view in enumerate(views):
        arguments += view.ref.at(0 if index else run.source_offset), *view.strides[:2]
    return Call(kernel, [*arguments, *extras])


def tile_heights(pixels: int, most: int, few_kernels: bool = False, is_dense: bool = False) -> tuple[list[int], int]:
    """The heights of tile that a row of pixels may need, and the position of the one that wastes least on it.

    Each is a kernel to compile. A dense layer gets more, since its few rows are all the pixels that it has.
    """
    if is_fixed(pixels):
        return [_tile_height(pixels, most, few_kernels)], 0
    sixths = range(1, 7) if is_dense else (2, 4, 6) if most > 8 else (4, 6)
    heights, _ = fitting(pixels, sorted({1, *(ceil_div(most * each, 6) for each in sixths)}))
    least = max(bounds(pixels)[0], common_factor(pixels))
    heights = heights[-1:] if least >= _LONG_ROW * most else heights

    def cost(height: int) -> int:
        """A short tile waits for its sums as long as a taller one."""
        too_tall = 1 - reaches(pixels, height)
        return ceil_div(pixels, height) * (2 * max(height, most // 2) + 1) + too_tall * _PROHIBITIVE

    return heights, minimum(*(cost(height) * len(heights) + at for at, height in enumerate(heights))) % len(heights)


def _tile_height(pixels: int, most: int, few_kernels: bool = False) -> int:
    """The last tile of a row overlaps the one before it, so a size that divides the row wastes least."""
    if few_kernels or pixels >= _LONG_ROW * most:
        return most if pixels >= most else power_of_two_below(pixels)
    tiles = ceil_div(pixels, most)
    return min(
        (ceil_div(pixels, count) for count in (tiles, tiles + 1)),
        key=lambda size: ceil_div(pixels, size) * (size + 0.5),
    )


def even_runs(columns: range, width: int, weights: Ref, weights_step: int, item_size: int) -> list[TileRun]:
    """For a channelwise window op: whole tiles, then a narrower one."""
    whole, rest = divmod(len(columns), width)
    return [
        TileRun(first, size, count, weights.at(first // width * weights_step), weights_step, offset, size * item_size)
        for size, count, first in ((width, whole, columns.start), (rest, 1, columns.stop - rest))
        for offset in [(first - columns.start) * item_size]
        if size and count
    ]
