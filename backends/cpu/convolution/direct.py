"""Filters with weights: how they are packed, and which tiles compute them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onert_py.backends.cpu.codegen.dot import Dot
from onert_py.backends.cpu.convolution.byte_weights import Product, groups_of, in_turns, saturating, without_excess
from onert_py.backends.cpu.convolution.weights import SLIGHT_GROWTH, Weights, check_numbers
from onert_py.backends.cpu.convolution.window_op import Patch, TiledWindowOp, TileRun, WindowOp, even_runs
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.depthwise import ByteDepthwise, Depthwise, DotDepthwise
from onert_py.backends.cpu.kernels.formula import Expr
from onert_py.backends.cpu.kernels.gemm import PackedGemm
from onert_py.backends.cpu.kernels.tiled import Tiled, TileFields
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Constant, Ref, Task
from onert_py.backends.cpu.target import Target
from onert_py.ir import INT32, Array, Element, Node, Operand
from onert_py.ops.convolution import Conv, FullyConnected
from onert_py.ops.window import Window
from onert_py.support.integers import ceil_div, round_up

_COLD_WEIGHT_BYTES = 64 << 10
_MANY_VECTORS = 96
"""Of columns. Among so many, one narrower tile at the end does not count."""
_MAX_DEPTHWISE_WIDTH = 32
"""The taps of a row are unrolled."""
_X86_TEMPORARIES = {Dot.I16_PAIRS: 1, Dot.U8I8_PAIRS: 2}
_CYCLES_PER_DOT = {Dot.I16_PAIRS: 0.75, Dot.U8I8_PAIRS: 1, Dot.I8_PAIRS: 1}


def check_weighted(node: Node) -> None:
    check_numbers(node)
    shape = node.input(1).tensor.shape
    require(len(shape) == (4 if isinstance(node.op, Conv) else 2), "the weights have a wrong shape")
    require(groups_of(node) > 0 and shape[0] % groups_of(node) == 0, "the number of groups is unknown")


def is_depthwise(node: Node) -> bool:
    shape = node.input(1).tensor.shape
    return groups_of(node) == shape[0] > 1 and shape[3] == 1 and shape[2] <= _MAX_DEPTHWISE_WIDTH


def gemm_pixels(target: Target, dot: Dot, stored: str, vectors: int) -> int:
    """How many pixels of a matrix product's tile fit in the registers, beside the weights."""
    spare = target.registers - vectors - 1
    if dot is Dot.I8MM:
        return 2 * ((spare - vectors) // (2 * vectors + 2))
    if dot is Dot.I8_PAIRS:  # each pixel also holds a register of inputs, and one of 16-bit products
        return (target.registers - (2 if stored == dot.weight else spare // 4)) // (vectors + 2)
    if target.is_arm:  # each pixel also holds a register of inputs
        streams_weights = target.has("dotprod") and stored == dot.weight and dot is not Dot.I16
        return (target.registers - 2 if streams_weights else spare) // (vectors + 1)
    return min((spare - _X86_TEMPORARIES.get(dot, 0)) // vectors, 16)


class WeightedWindowOp(WindowOp):
    def __init__(self, nodes: Sequence[Node], target: Target, product: Product) -> None:
        super().__init__(nodes, target)
        self.weights = Weights.of(self.head, target, product)
        self.dot, self.input_dtype, self.fill = self.weights.dot, self.weights.dot.input, self.weights.fill
        self.lanes = self.dot.lanes(target)
        self.window = self.head.op.window if isinstance(self.head.op, Conv) else Window.valid((1, 1))
        shape = self.weights.values.shape
        self.outputs, self.kernel, self.depth = shape[0], shape[1:-1] or (1, 1), shape[-1]
        self.groups = groups_of(self.head)
        self.constants: list[Constant] = []

    def head_result(self) -> TensorValue:
        return self.weights.result(self.sums(), self.channelwise or self.groups == 1)

    def sums(self) -> Expr:
        return self.builder.recorder.sums()

    def finish(self, output_dtype: str | None) -> None:
        super().finish(output_dtype)
        del self.weights.values  # packed by now, and possibly a widened copy

    def panels(self, weights: Array, biases: Array, stored: str, trailers: Sequence[bytes] = ()) -> tuple[Ref, int]:
        """Pack [tiles, columns, taps, steps, dot.group] weights as kernels read them. Returns a tile's bytes too."""
        if stored == "int4":
            weights, stored = (weights[:, :, :, ::2] & 15) | (weights[:, :, :, 1::2] << 4), "int8"
        tiles, columns, taps, steps, group = weights.shape
        width = round_up(columns, self.lanes)
        head = width * biases.itemsize
        end = head + taps * steps * width * group * np.dtype(stored).itemsize
        packed = Constant.zeros(tiles, end + round_up(max(map(len, trailers), default=0), self.target.vector_bytes))
        for panel, trailer in zip(packed.values, trailers):
            panel[end : end + len(trailer)] = np.frombuffer(trailer, np.uint8)
        packed.values[:, : biases[0].nbytes] = biases.view(np.uint8)
        body = packed.values[:, head:end].view(stored).reshape(tiles, taps, steps, width, group)
        body[:, :, :, :columns] = np.moveaxis(weights, 1, 3)
        self.weight_bytes += packed.values.nbytes
        self.constants.append(packed)
        return Ref(packed), packed.values.shape[1]

    @property
    def _item_size(self) -> int:
        return np.dtype(self.input_dtype).itemsize

    def _cycles_per_dot(self) -> float:
        return _CYCLES_PER_DOT.get(self.dot, 0.5)


class DenseConvolution(WeightedWindowOp, TiledWindowOp):
    """Convolution with any window and groups, and the fully connected layer."""

    channelwise = False

    def __init__(
        self, nodes: Sequence[Node], target: Target, few_pixels: bool, from_memory: bool = False, is_small: bool = False
    ) -> None:
        """If it `is_small`, its weights take as few bytes as they can."""
        product = Product.VECTOR if few_pixels else Product.SMALL_MATRIX if is_small else Product.MATRIX
        super().__init__(nodes, target, product)
        # With few pixels each weight is used about once, so the time goes into reading it.
        self._stored = self.weights.narrowest() if few_pixels or self.weights.keeps_small else self.dot.weight
        self._stored_offset = 0
        if is_small and self.weights.values.size * np.dtype(self.dot.weight).itemsize // 2 > SLIGHT_GROWTH:
            self._stored, self._stored_offset = self.weights.smallest()
        # Neighbouring taps of a row are one run of memory, unless dilation or other groups lie between them.
        self._taps = (self.kernel[0], 1 if self.groups == self.window.dilations[1] == 1 else self.kernel[1])
        by_tap = self.weights.values.reshape(self.outputs, self._taps[0] * self._taps[1], -1)
        by_tap = padded(by_tap, 2, self.dot.group * (2 if self._stored == "int4" else 1))
        by_tap = by_tap - self._stored_offset if self._stored_offset else by_tap
        self._steps = by_tap.shape[2] // self.dot.group
        self._has_excess = self.dot is Dot.U8I8_PAIRS and bool(saturating(by_tap).any())
        per_group = self.outputs // self.groups
        is_dense = isinstance(self.head.op, FullyConnected)
        is_streamed = from_memory and is_dense and self.weights.values.size >= _COLD_WEIGHT_BYTES
        vectors = self._tile_vectors(ceil_div(per_group, self.lanes), few_pixels and not is_streamed)
        width = vectors * self.lanes
        self.granule = width if self.groups == 1 else self.outputs
        self._splits = {columns: self._best_split(columns, few_pixels) for columns in (width, per_group % width)}
        if is_streamed and per_group >= 2 * width:
            self._splits[width] = 1
            self.most_panels = target.registers // (2 * vectors * (2 if self.dot is Dot.I8MM else 1))
        self._runs = self._pack(by_tap.reshape(self.outputs, -1, self._steps, self.dot.group), per_group, width)
        self._input_sums = None if self.weights.offsets is None else self._summing_inputs(few_pixels)

    def _summing_inputs(self, few_pixels: bool) -> DenseConvolution:
        """The weights' offsets add a multiple of the sum of a window's inputs: a convolution with one output."""
        offsets = self.weights.offsets
        assert offsets is not None
        factor = offsets[0] if (offsets == offsets[0]).all() and self.target.is_arm else 1
        self._factors = offsets // factor
        weights = Operand.constant(np.full((1, *self.kernel, self.depth), factor, np.int8), Element.of(np.int8, 1))
        source = Operand(Element.of(self.input_dtype, 1))
        node = Node(Conv(self.window, groups=1), [source, weights], [Operand(INT32)])
        summing = DenseConvolution([node], self.target, few_pixels)
        assert summing.input_dtype == self.input_dtype
        summing.finish(None)
        return summing

    def sums(self) -> Expr:
        if not self._input_sums:
            return super().sums()
        share = self.builder.recorder.input(np.int32)
        if (self._factors != 1).any():
            share *= share.recorder.constant(self._factors, np.int32)
        return super().sums() + share

    def scratch_bytes(self, rows: int, pixels: int) -> int:
        return 4 * rows * pixels if self._input_sums else 0

    def calls(self, patch: Patch, few_kernels: bool = False) -> Task:
        if not self._input_sums:
            return super().calls(patch, few_kernels)
        sums = View(patch.scratch, (4 * patch.pixels, 4, 0))
        summing = self._input_sums.calls(patch._replace(columns=range(1), epilogue_inputs=[], output=sums), few_kernels)
        return summing + super().calls(patch._replace(epilogue_inputs=[sums, *patch.epilogue_inputs]), few_kernels)

    def _tile_vectors(self, needed: int, few_pixels: bool) -> int:
        if few_pixels:  # enough independent sums to hide the latency
            return 8 if self.target.registers > 16 and not self.target.is_arm else 4
        if self.dot is Dot.FLOATS and self.target.has("avx512f") and isinstance(self.head.op, FullyConnected):
            # Three vectors by nine rows load least for each product, and a short prompt wastes few of those rows.
            return 3 if needed % 3 == 0 or needed >= _MANY_VECTORS else self.target.tile_vectors
        return 3 if needed == 3 and self.target.registers > 16 else self.target.tile_vectors

    def _best_split(self, columns: int, few_pixels: bool) -> int:
        """See PackedGemm.split. Arm's registers are too short to need it."""
        if self.target.is_arm or self._stored == "int4":
            return 1

        def across(split: int) -> int:
            return ceil_div(columns * split, self.lanes)

        def cost(split: int) -> float:
            dots = max(across(split), 8 * few_pixels) * self._taps[0] * self._taps[1] * self._steps / split
            return dots + 4 * across(split) * (split > 1)

        most = max(across(1), self.target.registers // 4 if few_pixels else 4 if self.target.registers > 16 else 3)
        splits = [1 << bit for bit in range(self.lanes.bit_length())]
        return min((split for split in splits if self._steps % split == 0 and across(split) <= most), key=cost)

    def _pack(self, weights: Array, per_group: int, width: int) -> list[TileRun]:
        def run(first: int, columns: int, count: int, source_step: int = 0) -> TileRun:
            part = slice(first, first + columns * count)
            split = self._splits[columns]
            tiles = weights[part].reshape(count, columns, weights.shape[1], -1, split, self.dot.group)
            tiles = np.moveaxis(tiles, 4, 2).reshape(count, columns * split, *tiles.shape[2:4], self.dot.group)
            biases = padded(self.weights.biases[part].reshape(-1, 1), 1, split).reshape(count, -1)
            if self.dot is Dot.I8_PAIRS:
                tiles = in_turns(padded(tiles, 1, self.lanes))
            excess: list[bytes] = []
            if self._has_excess:
                tiles, excess = without_excess(tiles, self._taps[1], self.lanes)
            packed = self.panels(tiles, biases, self._stored, excess)
            return TileRun(first, columns, count, *packed, first // per_group * group_bytes, source_step)

        group_bytes = self.depth * self._item_size
        if per_group <= width:
            return [run(0, per_group, self.groups, group_bytes)]
        whole, rest = divmod(per_group, width)
        starts = range(0, self.outputs, per_group)
        return [run(at, width, whole) for at in starts] + [run(at + whole * width, rest, 1) for at in starts if rest]

    def tile_runs(self, columns: range) -> list[TileRun]:
        if len(columns) == self.outputs:
            return self._runs
        runs = []
        for run in self._runs:
            first = max(run.first_column, columns.start)
            stop = min(run.first_column + run.tiles * run.columns, columns.stop)
            if first < stop:
                weights = run.weights.at((first - run.first_column) // run.columns * run.weights_step)
                runs.append(run._replace(first_column=first, tiles=(stop - first) // run.columns, weights=weights))
        return runs

    def most_pixels(self, columns: int, pixel_step: int) -> int:
        vectors = ceil_div(columns * self._splits[columns], self.lanes)
        # Pixels a page apart compete for one set of the level-1 cache.
        return min(gemm_pixels(self.target, self.dot, self._stored, vectors), 7 if pixel_step % 4096 == 0 else 16)

    def kernel_for(self, tile: TileFields, source: View) -> tuple[Tiled, list[int]]:
        row_step, tap_step = (stride * step for stride, step in zip(source.strides, self.window.dilations))
        tap_step *= self._taps[1] > 1
        prefetches = self.weight_bytes >= _COLD_WEIGHT_BYTES and self._stored == self.dot.weight and tile[0] > 2
        split = self._splits.get(tile[1], 1)
        panels = tuple(at * self._runs[0].weights_step for at in range(ceil_div(tile[1], self.granule)))
        fields = *tile, self.dot, self._stored, self._taps, tap_step, self._steps // split, prefetches
        return PackedGemm(*fields, split, panels, self._has_excess, self._stored_offset), [row_step]

    def cycles_per_vector(self) -> float:
        return self._taps[0] * self._taps[1] * self._steps * self._cycles_per_dot()


class DepthwiseConvolution(WeightedWindowOp, TiledWindowOp):
    channelwise = True

    def __init__(self, nodes: Sequence[Node], target: Target) -> None:
        super().__init__(nodes, target, Product.DEPTHWISE)
        # Integers are interleaved and narrowed two registers at a time; on Arm a register of bytes makes four.
        takes_bytes = (self.dot is Dot.I8I8 and self.kernel[1] <= 3) or (self.dot is Dot.I8 and not target.is_armv7)
        vectors = 1 if self.dot is Dot.FLOATS and target.lanes > 4 else 4 if takes_bytes else 2
        self.granule = vectors * self.lanes
        by_row = self.weights.values.reshape(self.outputs, *self.kernel)
        if self.weights.offsets is not None:
            by_row = np.insert(by_row, self.kernel[1], self.weights.offsets[:, None], axis=2)
        by_row = padded(padded(by_row, 1, self.dot.group), 0, self.granule)
        tiles = by_row.reshape(-1, self.granule, by_row.shape[1] // self.dot.group, self.dot.group, by_row.shape[2])
        biases = padded(self.weights.biases, 0, self.granule).reshape(-1, self.granule)
        self._packed = self.panels(tiles.swapaxes(3, 4), biases, self.dot.weight)

    def tile_runs(self, columns: range) -> list[TileRun]:
        return even_runs(columns, self.granule, *self._packed, self._item_size)

    def most_pixels(self, columns: int, pixel_step: int) -> int:
        vectors = ceil_div(columns, self.lanes)
        if self.dot is Dot.I8I8:
            fitting = (count for count in range(9) if self._dot_registers(count, vectors) <= self.target.registers)
            return max(*fitting, 1)
        if self.dot is Dot.I8:  # beside two rows of weights
            return min(max((self.target.registers - 2 * self.kernel[1] - 8) // vectors, 2), 5)
        if self.target.is_arm and self.dot.sums.kind != "f":  # no multiply reads memory, and interleaving takes room
            return min(max(self.target.registers // vectors - self.kernel[1] - 3, 2), 5)
        weights = min(self.kernel[1] * vectors, self.target.registers // 4)
        return min((self.target.registers - weights - vectors - 2) // vectors, 14 // vectors + 1)

    def _dot_registers(self, pixels: int, vectors: int) -> int:
        """What a tile of DotDepthwise needs."""
        stride, dilation = self.window.strides[1], self.window.dilations[1]
        columns = {pixel * stride + tap * dilation for pixel in range(pixels) for tap in range(self.kernel[1])}
        sums = pixels * (vectors if self.kernel[0] > self.dot.group else 1)
        return len(columns) * vectors + sums + 1

    def kernel_for(self, tile: TileFields, source: View) -> tuple[Tiled, list[int]]:
        row_step, tap_step = (stride * step for stride, step in zip(source.strides, self.window.dilations))
        packed_vectors = self.granule // self.lanes
        fields = *tile, self.dot, (self.kernel[0], self.kernel[1]), tap_step, packed_vectors
        if self.dot is Dot.I8I8:
            return DotDepthwise(*fields, has_offsets=self.weights.offsets is not None), [row_step]
        return (ByteDepthwise if self.dot is Dot.I8 else Depthwise)(*fields), [row_step]

    def cycles_per_vector(self) -> float:
        return ceil_div(self.kernel[0], self.dot.group) * self.kernel[1] * self._cycles_per_dot() + 2


def padded(values: Array, axis: int, multiple: int) -> Array:
    spare = -values.shape[axis] % multiple
    return np.pad(values, [(0, spare * (at == axis)) for at in range(values.ndim)]) if spare else values
