"""Dense float 3x3 convolution by Winograd's method, where a cost rule says that it pays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onert_py.backends.cpu.codegen.dot import Dot
from onert_py.backends.cpu.convolution.byte_weights import Product, groups_of
from onert_py.backends.cpu.convolution.direct import WeightedWindowOp, gemm_pixels
from onert_py.backends.cpu.convolution.weights import SLIGHT_GROWTH
from onert_py.backends.cpu.convolution.window_op import Patch, TileRun, even_runs, tile_heights, tiled_call
from onert_py.backends.cpu.kernels.formula import Recorder
from onert_py.backends.cpu.kernels.gemm import PackedGemm
from onert_py.backends.cpu.kernels.winograd import WinogradInput, WinogradOutput, matrices
from onert_py.backends.cpu.planning.spans import chosen
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import (
    Call,
    Constant,
    Ref,
    Task,
)
from onert_py.backends.cpu.target import Target
from onert_py.exec import HOST
from onert_py.ir import DYNAMIC, FLOAT32, Node
from onert_py.ops.convolution import Conv
from onert_py.support.integers import ceil_div, round_up

_STREAMED_BYTES_PER_CYCLE = 12
_LEAST_GAIN = 1.2
"""Less is not worth the larger weights and the rounding."""


def winograd_side(node: Node, target: Target, small_weights: bool = False) -> int | None:
    """The side of the squares that would be fastest, or None if the direct method is about as fast."""
    op, shape = node.op, node.output.shape
    if not isinstance(op, Conv) or op.dynamic_range or node.input(0).element != FLOAT32 or groups_of(node) != 1:
        return None
    outputs, *kernel, depth = node.input(1).tensor.shape
    if kernel != [3, 3] or op.window.strides + op.window.dilations != (1, 1, 1, 1) or not shape or DYNAMIC in shape[1:]:
        return None

    def cycles(side: int) -> float:
        """A side of 1 stands for the direct method."""
        points, squares = (side + 2) ** 2, ceil_div(shape[1], side) * ceil_div(shape[2], side)
        weights = 4 * points * depth * outputs / _STREAMED_BYTES_PER_CYCLE
        return squares * ceil_div(outputs, target.lanes) * _cycles_per_square(side, depth, outputs) + weights

    def is_allowed(side: int) -> bool:
        growth = 4 * ((side + 2) ** 2 - 9) * depth * outputs
        return side <= min(shape[1:3]) and (growth <= SLIGHT_GROWTH or not small_weights)

    best = min(filter(is_allowed, (2, 4)), key=cycles, default=1)
    return best if _LEAST_GAIN * cycles(best) < cycles(1) and min(depth, outputs) >= max(target.lanes, 8) else None


def _cycles_per_square(side: int, depth: int, outputs: int) -> float:
    """For one register of output columns."""
    transforms = 0 if side == 1 else 3.5 * (1 + depth / outputs)
    return (side + 2) ** 2 * (depth / 2 + transforms)


class WinogradConvolution(WeightedWindowOp):
    channelwise = False

    def __init__(self, nodes: Sequence[Node], target: Target, side: int) -> None:
        super().__init__(nodes, target, Product.MATRIX)
        self.row_granule = self._side = side
        self._points = (side + 2) ** 2
        self.granule = target.tile_vectors * target.lanes
        self._point_bytes = ceil_div(self.depth, target.lanes) * target.vector_bytes
        self._square_bytes = self._points * self._point_bytes + HOST.alignment  # spreads squares over the cache's sets
        along_one = matrices(side)[1]
        along_both = np.kron(along_one, along_one).astype(np.float32)
        self._panels = {}
        for first in range(0, self.outputs, self.granule):
            part = self.weights.values[first : first + self.granule].reshape(-1, 9, self.depth)
            by_point = (along_both @ part).swapaxes(0, 1)[:, :, None, :, None]
            self._panels[first] = self.panels(by_point, np.zeros(by_point.shape[:2], np.float32), "float32")
        self._biases = Ref(Constant(self.weights.biases))
        recorder = Recorder()
        self._unchanged = recorder.finish(recorder.sums(), np.float32)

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
        transform = WinogradInput(self._side, self.depth, self._square_bytes)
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
                kernel = WinogradOutput(self._side, run.columns, None, self.formula.code, broadcast, 4 * width)
                views = [
                    x.at(0, 0, run.first_column - patch.columns.start) for x in (*patch.epilogue_inputs, patch.output)
                ]
                calls.append(tiled_call(kernel, self.formula, run, patch.rows, patch.pixels, [products, *views], []))
        return calls

    def _products(self, first: int, width: int, squares: int, views: list[View]) -> Call:
        """One matrix product for each point, which the kernel takes for its tiles of columns."""
        heights, number = tile_heights(squares, gemm_pixels(self.target, self.dot, "float32", width // self.lanes))
        step, epilogue, prefetches = self._square_bytes, self._unchanged.code, self.weight_bytes > 256 << 10
        kernels = [
            PackedGemm(height, width, step, epilogue, (), Dot.FLOATS, "float32", (1, 1), 0, self.depth, prefetches)
            for height in heights
        ]
        run = TileRun(0, width, self._points, *self._panels[first], 0, self._point_bytes)
        return tiled_call(chosen(kernels, number), self._unchanged, run, 1, squares, views, [0])
