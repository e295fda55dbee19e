"""Softmax, and for floats its logarithm."""

from __future__ import annotations

import numpy as np

from onert_py.backends.cpu.codegen.arithmetic import FLOAT_OPS
from onert_py.backends.cpu.codegen.fixed_point import interpolate, leading_zeros, softmax_share
from onert_py.backends.cpu.codegen.look_up import gather
from onert_py.backends.cpu.codegen.transcendental import exp, log1p
from onert_py.backends.cpu.codegen.values import F32, I32, Value
from onert_py.backends.cpu.formula.tensor_values import NARROW, TensorValue, rescaled
from onert_py.backends.cpu.kernels.formula import Expr
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.row_passes import AxisPasses, Recordings, RowPasses, Rows
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan
from onert_py.ir import FLOAT32, INT32, Element, Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.softmax import LogSoftmax, Softmax

_MAX_COLUMNS = {1: 4095, 2: 65535}
"""By the bytes in an integer: the sum of the exponentials must fit 31 bits."""


class SoftmaxLayer(NativeLayer[Softmax | LogSoftmax]):
    @classmethod
    def check(cls, node: Node, op: Softmax | LogSoftmax) -> None:
        x = node.input(0).element
        out = node.output.element
        shape = node.input(0).shape or ()
        fits = out.dtype.name in NARROW if x.dtype.itemsize == 1 else x.dtype == out.dtype == np.int16
        is_integer = isinstance(op, Softmax) and x.quantized and out.quantized and fits
        require(is_integer or x == out == FLOAT32, f"no kernel for {x} to {out}")
        require(op.beta > 0, "beta is not positive")
        if -len(shape) <= op.axis < len(shape):
            _require_sums_fit(x, shape[op.axis])

    def pack(self, expected: Tensors | None) -> None:
        self._recordings: Recordings = {}

    def plan(self, tensors: Tensors) -> Plan:
        x, out = self.node.input(0), self.node.output
        rows = AxisPasses(self.machine, tensors[x].shape, [tensors[x].axis(self.op.axis)], self._recordings)
        _require_sums_fit(x.element, rows.columns)
        passes = {1: self._bytes, 2: self._words, 4: self._floats}[x.element.dtype.itemsize]
        passes(rows, rows.read(self.view(x, tensors), x.element), rows.written(self.view(out, tensors), out.element))
        return rows.plan()

    def _floats(self, rows: RowPasses, x: Rows, out: Rows) -> None:
        def logit(x: TensorValue, largest: TensorValue) -> Expr:
            return x.wide - largest.wide if self.op.beta == 1 else (x.wide - largest.wide) * self.op.beta

        largest = rows.fold("Max", F32, TensorValue.value, x)
        powers = rows.map(lambda x, largest: TensorValue(FLOAT32, logit(x, largest).apply(exp)), x, largest)
        if isinstance(self.op, LogSoftmax):
            # Summed apart from the ones, the small powers survive in the logarithm of a probability near 1.
            ones = rows.fold("Sum", F32, lambda power: power.wide.apply(FLOAT_OPS["Floor"]), powers)
            rest = rows.fold("Sum", F32, lambda power: power.wide - power.wide.apply(FLOAT_OPS["Floor"]), powers)
            shift = rows.map(
                lambda ones, rest: TensorValue(FLOAT32, (ones.wide - 1 + rest.wide).apply(log1p)), ones, rest
            )
            rows.map(lambda shift, *pair: TensorValue(FLOAT32, logit(*pair) - shift.wide), shift, x, largest, into=out)
            return
        total = rows.fold("Sum", F32, TensorValue.value, powers)
        inverse = rows.map(lambda total: TensorValue(FLOAT32, total.wide.apply(Value.__rtruediv__, 1)), total)
        rows.map(lambda power, inverse: TensorValue(FLOAT32, power.wide * inverse.wide), powers, inverse, into=out)

    def _bytes(self, rows: RowPasses, x: Rows, out: Rows) -> None:
        def power(x: TensorValue, largest: TensorValue) -> TensorValue:
            table = x.wide.recorder.table(self.op.exp_table(x.element).astype(np.int32))
            return TensorValue(INT32, table.apply(gather, largest.wide - x.wide, I32))

        def in_q12(power: TensorValue) -> Expr:
            return ((power.wide >> 11) + 1) >> 1

        def share(power: TensorValue, total: TensorValue) -> TensorValue:
            steps = power.wide.apply(softmax_share, total.wide, 8 * out.element.dtype.itemsize)
            return TensorValue(out.element, steps + out.element.limits[0], out.element.limits)

        powers = rows.map(power, x, rows.fold("Max", I32, TensorValue.value, x))
        rows.map(share, powers, rows.fold("Sum", I32, in_q12, powers), into=out)

    def _words(self, rows: RowPasses, x: Rows, out: Rows) -> None:
        assert isinstance(self.op, Softmax)
        rescale, exps, inverses = self.op.int16_tables(x.element)

        def power(x: TensorValue, largest: TensorValue) -> TensorValue:
            logit = rescaled(x.wide - largest.wide, rescale, self.machine.target).clamp(-65535, 0) + 32767
            return TensorValue(INT32, logit.apply(interpolate, logit.recorder.table(exps.astype(np.int32))))

        def inverse(total: TensorValue) -> TensorValue:
            normalized = total.wide << (total.wide.apply(leading_zeros) - 1)
            leading = ((normalized >> 13) + 1) >> 1
            fraction = (leading - 3 * 2**15).clamp(-32768, 32767)
            return TensorValue(INT32, fraction.apply(interpolate, fraction.recorder.table(inverses.astype(np.int32))))

        def share(power: TensorValue, inverse: TensorValue, total: TensorValue) -> TensorValue:
            halves = (power.wide * inverse.wide) >> total.wide.apply(leading_zeros).apply(Value.__rsub__, 30)
            return TensorValue(out.element, (halves + 1) >> 1, (0, 32767))

        powers = rows.map(power, x, rows.fold("Max", I32, TensorValue.value, x))
        total = rows.fold("Sum", I32, TensorValue.value, powers)
        rows.map(share, powers, rows.map(inverse, total), total, into=out)


def _require_sums_fit(x: Element, columns: int) -> None:
    require(columns <= _MAX_COLUMNS.get(x.dtype.itemsize, columns), "the rows are too long")
