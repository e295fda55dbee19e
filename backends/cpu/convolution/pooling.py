"""Average and max pooling as a window op."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onert_py.backends.cpu.codegen.fixed_point import divide_ties_away
from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.convolution.window_op import TiledWindowOp, TileRun, even_runs
from onert_py.backends.cpu.formula.tensor_values import NARROW, TensorValue
from onert_py.backends.cpu.kernels.depthwise import Pooling, pooled_type
from onert_py.backends.cpu.kernels.tables import CellCounts
from onert_py.backends.cpu.kernels.tiled import Tiled, TileFields
from onert_py.backends.cpu.planning.tables import tabulated
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Constant, Plan, Ref, Temporary
from onert_py.backends.cpu.target import Target
from onert_py.ir import Node, Shape
from onert_py.ir.dims import is_fixed
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import stored_bounds
from onert_py.support.integers import ceil_div

POOL_VECTORS = 4
NO_WEIGHTS = Ref(Temporary.SCRATCH)


def check_pool(node: Node) -> None:
    assert isinstance(node.op, Pool)
    dtype = node.input(0).element.dtype
    require(dtype == node.output.element.dtype and dtype.name in (*NARROW, "float32"), f"no kernel for {dtype}")
    require(dtype.kind == "f" or math.prod(node.op.kernel) * 256**dtype.itemsize < 2**31, "the sums could overflow")


class PoolWindowOp(TiledWindowOp):
    channelwise = True

    def __init__(self, nodes: Sequence[Node], target: Target) -> None:
        super().__init__(nodes, target)
        assert isinstance(self.head.op, Pool)
        self.pool = self.head.op
        self.window, self.kernel = self.pool.window, self.pool.kernel
        x = self.head.input(0).element
        self.lanes = target.vector_bytes // pooled_type(x.dtype.name).size
        self.input_dtype, self.granule = x.dtype.name, POOL_VECTORS * self.lanes
        self._is_float = x.dtype.kind == "f"
        self._count_type = np.float32 if self._is_float else np.int32
        self.fill = 0 if self.pool.kind == "Average" else -math.inf if self._is_float else x.limits[0]

    def head_result(self) -> TensorValue:
        result, out = self.builder.recorder.sums(), self.head.output.element
        if self.pool.kind == "Average":
            counts = result.recorder.input(self._count_type)
            result = result / counts if self._is_float else result.apply(divide_ties_away, counts)
        if self._is_float:
            return TensorValue.of_floats(result.clamp(*self.pool.activation), out)
        return TensorValue(out, result, stored_bounds(out, self.pool.activation))

    def own_epilogue_inputs(self, plan: Plan, extents: Shape) -> list[View]:
        if self.pool.kind != "Average":
            return []
        if not is_fixed(*extents) and self.window.is_valid:
            return [View(Ref(Constant(np.array(math.prod(self.kernel), self._count_type))), (0, 0, 0, 0))]
        rows, pixels = self.window.output_extents(extents, self.kernel)
        return [View.broadcast(self._cell_counts(plan, extents, (rows, pixels)), (1, rows, pixels, 1), 4)]

    def _cell_counts(self, plan: Plan, extents: Shape, outputs: Shape) -> Ref:
        window, arguments = self.window, list[int]()
        for axis, (before, after) in enumerate(window.pads(extents, self.kernel)):
            arguments += outputs[axis], self.kernel[axis], window.strides[axis], window.dilations[axis]
            arguments += (0, before + extents[axis] + after) if self.pool.counts_padding else (-before, extents[axis])
        kernel = CellCounts(Type.of(self._count_type))
        size = 4 * (outputs[0] + 1) * outputs[1]
        return tabulated(plan, lambda: self.pool.cell_counts(extents).astype(self._count_type), kernel, arguments, size)

    def tile_runs(self, columns: range) -> list[TileRun]:
        return even_runs(columns, self.granule, NO_WEIGHTS, 0, np.dtype(self.input_dtype).itemsize)

    def most_pixels(self, columns: int, pixel_step: int) -> int:
        return 8 // ceil_div(columns, self.lanes)

    def kernel_for(self, tile: TileFields, source: View) -> tuple[Tiled, list[int]]:
        steps = (stride * step for stride, step in zip(source.strides, self.window.dilations))
        return Pooling(*tile, "Sum" if self.pool.kind == "Average" else "Max", self.input_dtype), [*self.kernel, *steps]

    def cycles_per_vector(self) -> float:
        return math.prod(self.kernel)
