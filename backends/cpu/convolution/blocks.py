"""The dense layer whose weights have few bits, and a scale for each block of the depth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from onert_py.backends.cpu.codegen.block_dot import block_dot
from onert_py.backends.cpu.codegen.values import F16, F32
from onert_py.backends.cpu.convolution.window_op import Patch, TiledWindowOp, TileRun, even_runs
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.block_gemm import VECTORS, FloatBlockGemm, IntegerBlockGemm
from onert_py.backends.cpu.kernels.block_quantizer import BlockQuantizer, row_bytes
from onert_py.backends.cpu.kernels.tiled import Tiled, TileFields
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Call, Constant, Ref, Task
from onert_py.backends.cpu.target import Target
from onert_py.ir import FLOAT32, Array, Node, Shape
from onert_py.ir.compact import compact
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.window import Window
from onert_py.support.integers import ceil_div


@dataclass(frozen=True)
class _Codes:
    """How int8 weights, [columns, depth], lie as codes: see codegen.block_dot and kernels.block_gemm."""

    shape: Shape
    block_size: int
    bits: int
    group: int
    offset: int
    width: int
    """A panel's columns."""

    def by_tile(self, by_column: Array) -> Array:
        """From [columns, n] to [panels, n, a panel's columns]."""
        padded = np.pad(by_column, [(0, -len(by_column) % self.width), (0, 0)])
        return np.ascontiguousarray(padded.reshape(-1, self.width, padded.shape[1]).swapaxes(1, 2))

    def packed(self, values: Array) -> Array:
        """As [panels, blocks, words]."""
        codes = np.ascontiguousarray(values).view(np.uint8)
        if spare := -self.shape[1] % self.block_size:
            codes = np.pad(codes, [(0, 0), (0, spare)])
        codes = (codes + np.uint8(self.offset)) & np.uint8((1 << self.bits) - 1)
        fields = codes.view(f"u{self.group}").reshape(len(values), -1, 8 // self.bits)
        words = fields[..., 0].copy()
        for field in range(1, fields.shape[2]):
            words |= fields[..., field] << field * self.bits
        panels = self.by_tile(words)
        return panels.reshape(len(panels), ceil_div(self.shape[1], self.block_size), -1)

    def unpacked(self, panels: Constant) -> Array:
        """The weights again, from whole panels, in which each block ends with its codes."""
        (columns, depth), count = self.shape, len(panels.values)
        blocks = panels.values[:, 8 * self.width :].reshape(count, ceil_div(depth, self.block_size), -1)
        codes = blocks[..., -self.width * self.block_size * self.bits // 8 :]
        words = codes.reshape(count, -1, self.width, self.group).swapaxes(1, 2)
        fields = np.stack([words >> shift for shift in range(0, 8, self.bits)], axis=3) - np.uint8(self.offset)
        signed = (fields << (8 - self.bits)).view(np.int8) >> (8 - self.bits)
        return signed.reshape(count * self.width, -1)[:columns, :depth]


class BlockDense(TiledWindowOp):
    """If the op quantizes its input, each task does that for the rows that it reads, so no thread waits for another."""

    window, kernel, channelwise = Window.valid((1, 1)), (1, 1), False
    input_dtype, fill = "float32", 0
    groups = 1

    def __init__(self, nodes: Sequence[Node], target: Target) -> None:
        super().__init__(nodes, target)
        op, weights = self.head.op, self.head.input(1).tensor
        assert isinstance(op, FullyConnected) and weights.element.quantization
        self._op, self._blocks = op, weights.element.quantization
        self.depth, self.granule = weights.shape[1], VECTORS * target.lanes
        self.most_panels = 1 if target.reads_in_one_stream else target.registers // (2 * VECTORS)
        self._bits = self._blocks.bits or 8
        self._dot = block_dot(target, self._bits) if op.dynamic_range else None
        if self._dot and self._blocks.block_size % (self._dot.group * self._dot.fields):
            self._dot = type(self._dot)(2 * self._bits)  # a word of codes would span two blocks
            self._bits *= 2
        self._has_zero_points = bool(self._blocks.zero_points.any())
        scales = _narrowest(self._blocks.scales, target)
        self._scale_type = F16 if scales.dtype == np.float16 else F32
        group, offset = (self._dot.group, self._dot.code_offset) if self._dot else (4, 0)
        self._format = _Codes(weights.shape, self._blocks.block_size, self._bits, group, offset, self.granule)
        self._packed = self._pack(weights.data, scales)
        compact(self.head.input(1), partial(self._format.unpacked, self._packed))
        self.constants, self.weight_bytes = [self._packed], self._packed.values.nbytes

    def _pack(self, values: Array, scales: Array) -> Constant:
        by_block = [self._format.by_tile(scales)]
        by_block += [self._format.by_tile(self._blocks.zero_points.astype(np.int8))] * self._has_zero_points
        by_block.append(self._format.packed(values))
        bias = self.head.optional_input(2)
        biases = bias.tensor.real().ravel() if bias else np.zeros(len(values))
        header = self._format.by_tile(np.stack([biases, self._column_sums(values)], axis=1).astype(np.float32))
        blocks = np.concatenate([part.view(np.uint8) for part in by_block], axis=2)
        return Constant(np.hstack([part.view(np.uint8).reshape(len(blocks), -1) for part in (header, blocks)]))

    def _column_sums(self, values: Array) -> Array:
        """Of the real weights. They only count for inputs with a zero point."""
        if self._op.dynamic_range is not DynamicRange.ASYMMETRIC:
            return np.zeros(len(values))
        starts = np.arange(0, self.depth, self._blocks.block_size)
        totals = np.add.reduceat(values, starts, axis=1, dtype=np.int32)
        counts = np.diff(starts, append=self.depth)
        return np.sum((totals - counts * self._blocks.zero_points) * self._blocks.scales, axis=1)

    def head_result(self) -> TensorValue:
        return TensorValue(FLOAT32, self.builder.recorder.sums().clamp(*self._op.activation))

    def scratch_bytes(self, rows: int, pixels: int) -> int:
        return rows * row_bytes(self.depth, self._blocks.block_size) if self._dot else 0

    def calls(self, patch: Patch, few_kernels: bool = False) -> Task:
        if not (self._dot and self._op.dynamic_range):
            return super().calls(patch, few_kernels)
        rule, dot = self._op.dynamic_range, self._dot
        quantizer = BlockQuantizer(rule, self.depth, self._blocks.block_size, dot.code_offset, dot.factor)
        quantize = Call(quantizer, [patch.rows, patch.source.ref, patch.source.strides[0], patch.scratch])
        stride = self.scratch_bytes(1, 1)
        return [quantize, *super().calls(patch._replace(source=View(patch.scratch, (stride, stride, 1))), few_kernels)]

    def tile_runs(self, columns: range) -> list[TileRun]:
        return even_runs(columns, self.granule, Ref(self._packed), self._packed.values.shape[1], item_size=0)

    def most_pixels(self, columns: int, pixel_step: int) -> int:
        if not self._dot:
            return min((self.target.registers - 4 * VECTORS) // VECTORS, 7 if pixel_step % 4096 == 0 else 12)
        if self.target.is_arm:
            return 2 if self.target.is_armv7 else 4
        return 6 if self.target.registers > 16 else 5

    def kernel_for(self, tile: TileFields, source: View) -> tuple[Tiled, list[int]]:
        blocks = self.depth, self._blocks.block_size, self._has_zero_points, self._scale_type
        if self._dot:
            return IntegerBlockGemm(*tile, *blocks, self._dot), []
        return FloatBlockGemm(*tile, *blocks, self._bits), []

    def cycles_per_vector(self) -> float:
        return ceil_div(self.depth, 4) if self._dot else self.depth


def _narrowest(scales: Array, target: Target) -> Array:
    """As float16 if that loses nothing, as with a model trained in 16 bits. A token then reads a tenth less."""
    with np.errstate(over="ignore"):
        halves = scales.astype(np.float16)
    return halves if target.converts_halves and np.array_equal(halves, scales) else scales.astype(np.float32)
