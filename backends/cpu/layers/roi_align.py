"""RoiAlign, between two transpositions that let a vector hold the channels of one pixel."""

from __future__ import annotations

import math

from onert_py.backends.cpu.kernels.roi_align import BoxPooling
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.layers.gather import checked_offsets
from onert_py.backends.cpu.planning.copies import copy_tasks
from onert_py.backends.cpu.planning.spans import Span, chosen, fitting, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Plan, Task, Temporary
from onert_py.ir import FLOAT32, Node, Operand
from onert_py.ir.shapes import Tensors
from onert_py.ops.grid_sampling import MOST_ROI_SAMPLES, RoiAlign


class RoiAlignLayer(NativeLayer[RoiAlign]):
    @classmethod
    def check(cls, node: Node, op: RoiAlign) -> None:
        require(node.input(1).element == node.output.element == FLOAT32, f"no kernel for {node.input(1).element} boxes")

    def plan(self, tensors: Tensors) -> Plan:
        op, (x, boxes, owners), plan = self.op, self.node.present_inputs, Plan()
        images, channels, height, width = tensors[x].shape
        offsets = checked_offsets(self, owners, tensors, (images,), (4 * channels * height * width,), False, plan)
        assert plan.guard
        flag, corners = plan.guard.word, self.ref(boxes, tensors)
        image_shape, planes, pixels = self._both_layouts(x, tensors, plan)
        pooled_shape, output, pooled = self._both_layouts(self.node.output, tensors, plan)
        widths, number = fitting(channels, (1, 4, 4 * self.machine.target.lanes))
        settings = op.size, op.scale, op.samples, op.half_pixel, op.takes_max, math.isqrt(MOST_ROI_SAMPLES)
        kernel = chosen([BoxPooling(*settings, lanes) for lanes in widths], number)

        def task(part: Span) -> Task:
            own = offsets.at(8 * part.start), corners.at(16 * part.start), pooled.at(part.start).ref
            return [Call(kernel, [part.size, height, width, channels, pixels.ref, *own, flag])]

        plan.calls += copy_tasks(image_shape, planes, pixels, 4, self.machine)
        plan.calls += shared_out(pooled_shape[0], self.machine.task_count(math.prod(pooled_shape), 2), task)
        plan.calls += copy_tasks(pooled_shape, pooled, output, 4, self.machine)
        return plan

    def _both_layouts(self, operand: Operand, tensors: Tensors, plan: Plan) -> tuple[tuple[int, ...], View, View]:
        """The shape as [images, channels, pixels]; the operand; and room for it with the channels last."""
        images, channels, *extents = tensors[operand].shape
        shape = images, channels, math.prod(extents)
        room = plan.reserve(4 * math.prod(shape), Temporary.SHARED)
        channels_last = View(room, (4 * channels * shape[2], 4, 4 * channels))
        return shape, View.dense(self.ref(operand, tensors), shape, 4), channels_last
