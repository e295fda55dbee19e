"""Layers that rank values, or find their positions."""

from __future__ import annotations

import math

from onert_py.backends.cpu.codegen.heap import ENTRY_BYTES
from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.search import BOX_BYTES, Coordinates, Ranking, Suppression
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Task, repeated, when
from onert_py.ir import FLOAT32, INT32, INT64, Node, Operand
from onert_py.ir.dims import same
from onert_py.ir.shapes import Tensors
from onert_py.ops.detection import GreedySuppression
from onert_py.ops.search import TopK, TruePositions

_CYCLES_PER_VALUE = 4


class TopKLayer(NativeLayer[TopK]):
    @classmethod
    def check(cls, node: Node, op: TopK) -> None:
        require(len(node.outputs) == 2 and node.outputs[1].element.dtype.kind == "i", "no kernel for these indices")
        require(node.output.element.dtype == node.input(0).element.dtype, "the values change their type")

    def plan(self, tensors: Tensors) -> Plan:
        x, plan = tensors[self.node.input(0)], Plan()
        axis = x.axis(self.op.axis)
        outer = math.prod(x.shape[:axis])
        length = x.shape[axis]
        inner = math.prod(x.shape[axis + 1 :])
        wanted, memory = tensors[self.node.output].shape[axis], plan.reserve(length * ENTRY_BYTES)
        kernel = Ranking(
            Type.of(x.dtype), x.dtype.kind != "u", self.op.largest, Type.of(self.node.outputs[1].element.dtype)
        )

        def rows_of(operand: Operand) -> View:
            """As [blocks, rows, values]."""
            size, extent = operand.element.dtype.itemsize, tensors[operand].shape[axis]
            strides = (0, extent, 1) if same(inner, 1) else (extent * inner, 1, inner)
            return View(self.ref(operand, tensors), tuple(size * stride for stride in strides))

        views = list(map(rows_of, (self.node.input(0), *self.node.outputs)))
        blocks, rows = (1, outer) if same(inner, 1) else (outer, inner)

        def call(block: int, part: Span) -> Task:
            arguments: list[Ref | int] = [part.size, length, wanted, memory]
            for view in views:
                arguments += view.at(block, part.start).ref, *view.strides[1:]
            return [Call(kernel, arguments)]

        count = self.machine.task_count(x.size, _CYCLES_PER_VALUE)
        plan.calls += shared_out(rows, count, lambda part: repeated(blocks, lambda block: call(block, part)))
        return plan


class SuppressionLayer(NativeLayer[GreedySuppression]):
    @classmethod
    def check(cls, node: Node, op: GreedySuppression) -> None:
        corners, scores, _, *thresholds = node.present_inputs
        for x in (corners, scores, *thresholds):
            require(x.element == FLOAT32, f"no kernel for {x.element}")

    def plan(self, tensors: Tensors) -> Plan:
        corners, scores, _, *thresholds = (self.view(x, tensors) for x in self.node.present_inputs)
        (images, classes, most), boxes = tensors[self.node.output].shape, tensors[self.node.input(0)].shape[1]
        plan, results = Plan(), self.view(self.node.output, tensors)
        scratch = plan.reserve(boxes * ENTRY_BYTES), plan.reserve(boxes * BOX_BYTES)

        def call(image: int, part: Span) -> Task:
            read = corners.at(image), scores.at(image, part.start), *thresholds
            places = *(view.ref for view in read), *scratch, results.at(image, part.start).ref
            return [Call(Suppression(self.op.suppresses_ties), [part.size, boxes, most, *places])]

        count = self.machine.task_count(images * classes * boxes, _CYCLES_PER_VALUE)
        plan.calls += shared_out(classes, count, lambda part: repeated(images, lambda image: call(image, part)))
        return plan


class TruePositionsLayer(NativeLayer[TruePositions]):
    takes_empty = True

    @classmethod
    def check(cls, node: Node, op: TruePositions) -> None:
        require(node.output.element in (INT32, INT64), f"no kernel for {node.output.element} indices")

    def plan(self, tensors: Tensors) -> Plan:
        mask, out = tensors[self.node.input(0)], tensors[self.node.output]
        places = self.ref(self.node.input(0), tensors), self.ref(self.node.output, tensors)
        call = Call(Coordinates(mask.rank, Type.of(out.dtype)), [*places, out.shape[0], *mask.shape])
        return Plan(when(out.size, lambda: [call]))
