"""Products of stacks of matrices."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import BYTES, FLOATS, LONG_ITEM, KernelRun, Layer, is_float
from onert_py.backends.opencl.layers.dynamic_range import rounded_input, why_unsupported_range
from onert_py.backends.opencl.layers.epilogue import Epilogue, why_unsupported_sums
from onert_py.backends.opencl.layers.movement import copy_launch
from onert_py.backends.opencl.layers.packing import in_blocks
from onert_py.backends.opencl.layers.walk import Walk, broadcast_strides
from onert_py.errors import DeviceError
from onert_py.ir import Node, Op, Operand, Shape
from onert_py.ir.regions import Region
from onert_py.ir.shapes import Tensors
from onert_py.ops.matmul import BatchMatMul
from onert_py.support.integers import ceil_div

_MAX_INTEGER_DEPTH = 2**15


class MatMulLayer(Layer[BatchMatMul]):
    types = (*FLOATS, *BYTES)
    tunable = frozenset({"tile", "tile_group", "team", "lanes"})

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        b = node.input(1)
        if is_float(node.input(0)) != is_float(b) and not (b.is_constant and b.element.quantized):
            return f"no BatchMatMul kernel for {node.input(0).element} times {b.element}"
        if not is_float(node.input(0)) and b.element.quantization and not b.element.quantization.per_tensor:
            return "the right matrices must have one scale"
        return why_unsupported_sums(node) or why_unsupported_range(node)

    def pack(self) -> None:
        a, self._right = self.node.present_inputs[:2]
        if is_float(a) and not is_float(self._right):
            self._right = Operand.constant(self._right.tensor.real())
        self._epilogue_arguments = Epilogue(self.node).arguments(self.memory)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, b, y = self.op, self._right, self.node.output
        a = yield from rounded_input(self, self.node, tensors)
        left, right = tensors[a].shape, tensors[b].shape
        rows, depth = _matrix((1, *left), op.transpose_a)
        _, columns = _matrix(right if len(right) > 1 else (*right, 1), op.transpose_b)
        if not is_float(a) and depth > _MAX_INTEGER_DEPTH:
            raise DeviceError("opencl", f"the OpenCL kernels sum at most {_MAX_INTEGER_DEPTH} integer products")
        if op.transpose_b:
            # The kernel loads slices of columns.
            source, b = b, self.scratch(tensors, b.element, (*right[:-2], depth, columns))
            *outer, column_stride, depth_stride = broadcast_strides(right, len(right))
            target = Region.whole(b, tensors[b].shape)
            yield copy_launch(self, target, Region(source, target.shape, (*outer, depth_stride, column_stride)))

        stacks = Walk.broadcasting([np.broadcast_shapes(left[:-2], right[:-2]), left[:-2], right[:-2]], span=1)
        is_one_row = rows == 1 and self.has_fixed_shape(y)
        epilogue = Epilogue(self.node)
        tile_rows = 1 if is_one_row else self.tuning.tile[0]
        terms = in_blocks(epilogue.terms(columns), 1, self.tuning.lanes)
        strides = (1, rows) if op.transpose_a else (depth, 1)
        zero_points = a.element.zero_point, b.element.zero_point
        yield KernelRun(
            "matmul",
            self.type_defines(a, y) | epilogue.defines | {"WEIGHT": self.c_type(b), "ROWS": tile_rows},
            stacks.items * ceil_div(rows, tile_rows) * self.slices(columns),
            [
                stacks.table,
                y,
                a,
                b,
                rows,
                depth,
                columns,
                *strides,
                *zero_points,
                terms,
                *self._epilogue_arguments,
            ],
            steps=tile_rows * self.tuning.lanes * (depth + 1),
            team=self.team_for(depth // 4) if is_one_row or depth > LONG_ITEM else 0,
        )


def _matrix(shape: Shape, transposed: bool) -> Shape:
    return shape[:-3:-1] if transposed else shape[-2:]
