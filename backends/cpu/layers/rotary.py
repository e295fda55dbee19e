"""Rotary position embedding, as one formula for the first value of each pair and one for the second."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from onert_py.backends.cpu.kernels.formula import BoundFormula, Recorder
from onert_py.backends.cpu.layers.strided import StridedLayer
from onert_py.backends.cpu.planning.maps import axis_to_share, map_calls, narrowed
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Task
from onert_py.ir import FLOAT32, Node, Op
from onert_py.ir.shapes import Tensors
from onert_py.ops.attention import RoPE
from onert_py.ops.fused import members_of


class RotaryLayer(StridedLayer):
    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        core = members_of(node)[-1]
        for operand in (*core.present_inputs, core.output):
            require(operand.element == FLOAT32, f"no kernel for {operand.element}")

    def plan(self, tensors: Tensors) -> Plan:
        plan, core, target = Plan(), self.members[-1], self.machine.target
        assert isinstance(core.op, RoPE)
        shape, is_interleaved = tensors[core.output].shape, core.op.interleaved
        layouts = [self.plain(x, tensors, plan).broadcast_to(shape) for x in core.present_inputs]
        wholes = [layout.view() for layout in (*layouts, self.stored(core.output, tensors))]
        pairs = (*shape[:-1], shape[-1] // 2)

        def half(view: View | None, which: int) -> View:
            assert view
            step = view.strides[-1]
            if is_interleaved:
                return View(view.ref.at(which * step), (*view.strides[:-1], 2 * step))
            return View(view.ref.at(which * step * pairs[-1]), view.strides)

        count = self.machine.task_count(math.prod(shape), 4 / target.lanes)
        axis = axis_to_share(pairs[:-1] or pairs, count)

        def task(part: Span) -> Task:
            calls: Task = []
            for which in (0, 1):
                views = [half(wholes[0], 1 - which), *(half(view, which) for view in wholes)]
                calls += map_calls(_rotation(which), *narrowed(pairs, views, axis, part), target)
            return calls

        plan.calls += shared_out(pairs[axis], count, task)
        return plan


@cache
def _rotation(which: int) -> BoundFormula:
    recorder = Recorder()
    partner, x, sin, cos = (recorder.input(np.float32) for _ in range(4))
    return recorder.finish(x * cos + partner * sin if which else x * cos - partner * sin, np.float32)
