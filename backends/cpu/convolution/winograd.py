"""Dense 3x3 convolution by Winograd's method, where a cost rule says that it pays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onert_py.backends.cpu.codegen.dot import Dot, byte_dot
from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.convolution.byte_weights import Product, groups_of
from onert_py.backends.cpu.convolution.direct import WeightedWindowOp, gemm_pixels, padded
from onert_py.backends.cpu.convolution.weights import SLIGHT_GROWTH, centered_weights
from onert_py.backends.cpu.convolution.window_op import Patch, TileRun, even_runs, tile_heights, tiled_call
from onert_py.backends.cpu.kernels.formula import Recorder
from onert_py.backends.cpu.kernels.gemm import PackedGemm
from onert_py.backends.cpu.kernels.winograd import (
    MAX_INTEGER_WEIGHT,
    WinogradInput,
    WinogradOutput,
    integer_sum_limit,
    matrices,
)
from onert_py.backends.cpu.planning.spans import chosen
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Call, Constant, Ref, Task
from onert_py.backends.cpu.target import Target
from onert_py.exec import HOST
from onert_py.ir import DYNAMIC, FLOAT32, Node
from onert_py.ops.convolution import Conv
from onert_py.support.integers import ceil_div, round_up

_STREAMED_BYTES_PER_CYCLE = 12
_LEAST_GAIN = 1.2
"""Less is not worth the larger weights and the rounding."""
_BYTE_COST = 0.85
"""Of a direct product of bytes on x86 without VNNI, beside one of floats. One of 16-bit values costs the same."""


def winograd_side(node: Node, target: Target, small_weights: bool = False) -> int | None:
    """The side of the squares that would be fastest, or None if the direct method is about as fast."""
    op, shape, x = node.op, node.output.shape, node.input(0).element
    # Where bytes have a dot product of their own, that is several times as fast as one of 16-bit values.
    in_words = x.quantized and x.dtype.itemsize == 1 and byte_dot(target) is Dot.U8I8_PAIRS
    if not isinstance(op, Conv) or op.dynamic_range or not (x == FLOAT32 or in_words) or groups_of(node) != 1:
        return None
    outputs, *kernel, depth = node.input(1).tensor.shape
    if kernel != [3, 3] or op.window.strides + op.window.dilations != (1, 1, 1, 1) or not shape or DYNAMIC in shape[1:]:
        return None

    def weight_bytes(side: int) -> int:
        """A side of 1 stands for the direct method."""
        return (side + 2) ** 2 * depth * outputs * (min(side, 2) if in_words else 4)

    def cycles(side: int) -> float:
        registers = ceil_div(shape[1], side) * ceil_div(shape[2], side) * ceil_div(outputs, target.lanes)
        each = _cycles_per_square(side, depth, outputs) * (_BYTE_COST if in_words and side == 1 else 1)
        return registers * each + weight_bytes(side) / _STREAMED_BYTES_PER_CYCLE

    def is_allowed(side: int) -> bool:
        may_grow = not small_weights or weight_bytes(side) - weight_bytes(1) <= SLIGHT_GROWTH
        pays = _LEAST_GAIN * cycles(side) < cycles(1) and min(depth, outputs) >= max(target.lanes, 8)
        return side <= min(shape[1:3]) and may_grow and pays and (not in_words or _is_exact(node, side))

    return next(filter(is_allowed, sorted((2, 4), key=cycles)), None)


def _is_exact(node: Node, side: int) -> bool:
    """For any inputs. They keep their zero point, which the biases make up for."""
    magnitudes = np.abs(centered_weights(node.input(1).tensor), dtype=np.int16)
    largest_sum = int(magnitudes.reshape(len(magnitudes), -1).sum(axis=1, dtype=np.int64).max())
    largest_input = max(map(abs, node.input(0).element.limits))
    return int(magnitudes.max()) <= MAX_INTEGER_WEIGHT and largest_sum * largest_input < integer_sum_limit(side)


def _cycles_per_square(side: int, depth: int, outputs: int) -> float:
    """For one register of output columns."""
    transforms = 0 if side == 1 else 3.5 * (1 + depth / outputs)
    return (side + 2) ** 2 * (depth / 2 + transforms)


class WinogradConvolution(WeightedWindowOp):
    channelwise = False

    def __init__(self, nodes: Sequence[Node], target: Target, side: int) -> None:
        super().__init__(nodes, target, Product.TRANSFORMED)
        self.row_granule = self._side = side
        self._points = (side + 2) ** 2
        self.granule = target.tile_vectors * target.lanes
        self._point_bytes = round_up(self.depth * self._item_size, target.vector_bytes)
        self._square_bytes = self._points * self._point_bytes + HOST.alignment  # spreads squares over the cache's sets
        self._steps = ceil_div(self.depth, self.dot.group)
        along_one = matrices(side, is_whole=self.dot is not Dot.FLOATS)[1]
        along_both = np.kron(along_one, along_one).astype(np.float32)
        self._panels = {}
        for first in range(0, self.outputs, self.granule):
            part = self.weights.values[first : first + self.granule].reshape(-1, 9, self.depth)
            by_point = (along_both @ padded(part, 2, self.dot.group)).swapaxes(0, 1)
            by_point = by_point.reshape(self._points, len(part), 1, self._steps, self.dot.group)
            self._panels[first] = self.panels(by_point, np.zeros(by_point.shape[:2], np.float32), self.dot.weight)
        self._biases = Ref(Constant(self.weights.biases))
        recorder = Recorder()
        self._unchanged = recorder.finish(recorder.sums(), self.weights.biases.dtype)

    def _squares(self, rows: int, pixels: int) -> int:
        return ceil_div(rows, self._side) * ceil_div(pixels, self._side)

    def scratch_bytes(self, rows: int, pixels: int) -> int:
        return self._squares(rows, pixels) * (self._square_bytes + self._points * 4 * self.granule)

    def least_rows(self, pixels: int) -> int:
        # Each weight is read once for a band, so that must hold enough squares to use it well.
        return self._side * ceil_div(28, ceil_div(pixels, self._side))

    def cycles_per_vector(self) -> float:
        return _cycles_per_square(self._side, self.depth, self.outputs) / self._side**2

    def calls(self, patch: Patch, few_kernels: bool = False) -> Task:
        squares, lanes = self._squares(patch.rows, patch.pixels), self.target.lanes
        inputs = View(patch.scratch, (0, self._square_bytes))
        transform = WinogradInput(self._side, self.depth, self._square_bytes, Type.of(self.input_dtype))
        calls: Task = [
            Call(transform, [patch.rows, patch.pixels, patch.source.ref, patch.source.strides[0], inputs.ref])
        ]
        for first in patch.columns[:: self.granule]:
            columns = range(first, min(first + self.granule, self.outputs))
            width = round_up(len(columns), lanes)
            square_bytes = self._points * 4 * width
            strides = ceil_div(patch.pixels, self._side) * square_bytes, square_bytes
            products = View(patch.scratch.at(squares * self._square_bytes), strides)
            calls.append(self._products(first, width, squares, [inputs, products]))
            broadcast = tuple(side.strides[2] == 0 for side in patch.epilogue_inputs)
            for run in even_runs(columns, lanes, self._biases, 4 * lanes, 4):
                tile = self._side, run.columns, None, self.formula.code, broadcast
                kernel = WinogradOutput(*tile, 4 * width, self.dot.sums)
                views = [
                    x.at(0, 0, run.first_column - patch.columns.start) for x in (*patch.epilogue_inputs, patch.output)
                ]
                calls.append(tiled_call(kernel, self.formula, run, patch.rows, patch.pixels, [products, *views], []))
        return calls

    def _products(self, first: int, width: int, squares: int, views: list[View]) -> Call:
        """One matrix product for each point, which the kernel takes for its tiles of columns."""
        dot = self.dot
        heights, number = tile_heights(squares, gemm_pixels(self.target, dot, dot.weight, width // self.lanes))
        step, epilogue, prefetches = self._square_bytes, self._unchanged.code, self.weight_bytes > 256 << 10
        kernels = [
            PackedGemm(height, width, step, epilogue, (), dot, dot.weight, (1, 1), 0, self._steps, prefetches)
            for height in heights
        ]
        run = TileRun(0, width, self._points, *self._panels[first], 0, self._point_bytes)
        return tiled_call(chosen(kernels, number), self._unchanged, run, 1, squares, views, [0])
