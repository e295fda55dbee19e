"""Fitting a camera's frame to an image, in one pass."""

from __future__ import annotations

from functools import partial

from onert_py.backends.cpu.formula.builder import FormulaBuilder
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.frames import FrameRows, FrameSamples
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.tables import tabulated
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Task
from onert_py.ir import Op
from onert_py.ir.shapes import Tensors
from onert_py.ops import frames
from onert_py.ops.frames import FitFrame
from onert_py.support.integers import power_of_two_below

_CYCLES_PER_PIXEL = 8


class FrameLayer(NativeLayer[Op]):
    """A FitFrame, and any elementwise nodes that FrameFusion has joined to it."""

    def pack(self, expected: Tensors | None) -> None:
        (head, *epilogue), builder = self.members, FormulaBuilder(self.machine.target)
        builder.values[head.output] = TensorValue.stored_as(builder.recorder.sums(), head.output.element)
        for node in epilogue:
            builder.add(node)
        self._formula, self._inputs = builder.values[self.members[-1].output].bound(), builder.inputs

    def plan(self, tensors: Tensors) -> Plan:
        op, plan = self.members[0].op, Plan()
        assert isinstance(op, FitFrame)
        height, width = op.extents
        extents = frames.frame_extents(op.format, tensors[self.node.input(0)].shape)
        down, across = frames.fittings(op.fit, extents, op.extents)
        rows = self._samples(plan, down, height)
        columns = self._samples(plan, across, width)
        frame = self.ref(self.node.input(0), tensors)
        image = self.view(self.node.output, tensors)
        sources: list[Ref | int] = [self._formula.constants, *(self.ref(x, tensors) for x in self._inputs)]
        for start, row_bytes in frames.plane_starts(op.format, *extents):
            sources += frame.at(start), row_bytes
        lanes = min(self.machine.target.lanes, power_of_two_below(width))
        precision = frames.GREY_SHARES, frames.WEIGHT_BITS, frames.COLOR_BITS
        kernel = FrameRows(frames.FORMATS[op.format], op.matrix, op.channels, *precision, lanes, self._formula.code)

        def task(part: Span) -> Task:
            tables = rows.at(4 * part.start), rows.at(4 * (height + part.start)), columns, columns.at(4 * width)
            return [Call(kernel, [part.size, width, op.fill, *tables, image.at(0, part.start).ref, *sources])]

        plan.calls += shared_out(height, self.machine.task_count(height * width, _CYCLES_PER_PIXEL), task)
        return plan

    def _samples(self, plan: Plan, fitting: frames.Fitting, count: int) -> Ref:
        kernel = FrameSamples(frames.WEIGHT_BITS)
        return tabulated(plan, partial(fitting.samples, count), kernel, (count, *fitting), 8 * count)
