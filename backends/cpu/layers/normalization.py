"""Layer, instance, RMS and L2 normalization of floats."""

from __future__ import annotations

import math

import numpy as np

from onert_py.backends.cpu.codegen.arithmetic import FLOAT_OPS, rsqrt, square
from onert_py.backends.cpu.codegen.values import F32, Value
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.formula import Expr
from onert_py.backends.cpu.layers.base import NativeLayer, OpType
from onert_py.backends.cpu.planning.row_passes import AxisPasses, Recordings, Rows
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan
from onert_py.ir import FLOAT32, Node, Op
from onert_py.ir.dims import is_fixed
from onert_py.ir.shapes import Tensors
from onert_py.ops.normalization import L2Normalize, Normalize


class _FloatLayer(NativeLayer[OpType]):
    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        for operand in (*node.present_inputs, node.output):
            require(operand.element == FLOAT32, f"no kernel for {operand.element}")


class NormalizeLayer(_FloatLayer[Normalize]):
    def pack(self, expected: Tensors | None) -> None:
        self._recordings: dict[int | None, Recordings] = {}
        """For the latest length of a row, which is among the constants unless it is a Dim."""

    def plan(self, tensors: Tensors) -> Plan:
        op, tensor = self.op, tensors[self.node.input(0)]
        axes = [tensor.axis(axis) for axis in op.axes]
        columns = math.prod(tensor.shape[axis] for axis in set(axes))
        length = columns if is_fixed(columns) else None
        self._recordings = {length: self._recordings.get(length, {})}
        rows = AxisPasses(self.machine, tensor.shape, axes, self._recordings[length])
        x, *factors = (rows.read(self.view(each, tensors, tensor.shape), FLOAT32) for each in self.node.present_inputs)
        combiners = [
            combine for at, combine in ((1, Value.__mul__), (2, Value.__add__)) if self.node.optional_input(at)
        ]

        def averaged(total: TensorValue, *divisors: TensorValue) -> TensorValue:
            return TensorValue(FLOAT32, rows.averaged(total.wide, *divisors))

        def mean(x: Rows) -> Rows:
            return rows.map(averaged, rows.fold("Sum", F32, TensorValue.value, x), *rows.divisors())

        def inverse_deviation(total: TensorValue, *divisors: TensorValue) -> TensorValue:
            variance = rows.averaged(total.wide, *divisors)
            epsilon = total.wide.recorder.constant(op.epsilon, np.float32)
            return TensorValue(FLOAT32, (variance + epsilon).apply(rsqrt))

        def normalized(x: TensorValue, inverse: TensorValue, *others: TensorValue) -> TensorValue:
            term = (x.wide - others[-1].wide if op.centered else x.wide) * inverse.wide
            for combine, factor in zip(combiners, others):
                term = term.apply(combine, factor.wide)
            return TensorValue(FLOAT32, term)

        if op.centered:
            # The sum's rounding leaves the first mean off by much of the deviation, if that is small beside it.
            rough = mean(x)
            x = rows.map(lambda x, mean: TensorValue(FLOAT32, x.wide - mean.wide), x, rough)
            rest = mean(x)
            squares = rows.fold("Sum", F32, lambda x, mean: (x.wide - mean.wide).apply(square), x, rest)
            factors.append(rest)
        else:
            squares = rows.fold("Sum", F32, _squared, x)
        output = rows.written(self.view(self.node.output, tensors), FLOAT32)
        rows.map(normalized, x, rows.map(inverse_deviation, squares, *rows.divisors()), *factors, into=output)
        return rows.plan()


class L2NormalizeLayer(_FloatLayer[L2Normalize]):
    def plan(self, tensors: Tensors) -> Plan:
        op, tensor = self.op, tensors[self.node.input(0)]
        rows = AxisPasses(self.machine, tensor.shape, [tensor.rank - 1])
        x = rows.read(self.view(self.node.input(0), tensors), FLOAT32)

        def length(total: TensorValue) -> TensorValue:
            return TensorValue(FLOAT32, total.wide.apply(FLOAT_OPS["Sqrt"]).apply(Value.at_least, op.epsilon))

        lengths = rows.map(length, rows.fold("Sum", F32, _squared, x))
        output = rows.written(self.view(self.node.output, tensors), FLOAT32)
        rows.map(lambda x, length: TensorValue(FLOAT32, x.wide / length.wide), x, lengths, into=output)
        return rows.plan()


def _squared(x: TensorValue) -> Expr:
    return x.wide.apply(square)
