"""Layers that carry state along a sequence. The steps are a loop of the launch table."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from onert_py.backends.cpu.codegen.arithmetic import FLOAT_OPS
from onert_py.backends.cpu.codegen.values import Value
from onert_py.backends.cpu.convolution.direct import check_weighted
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.layers.inner_dense import Dense, dense_node
from onert_py.backends.cpu.planning.copies import copy_tasks
from onert_py.backends.cpu.planning.maps import map_calls
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Task, Temporary, repeated
from onert_py.ir import FLOAT32, Element, Node, Operand, Shape
from onert_py.ir.dims import same
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.elementwise import Unary
from onert_py.ops.quantized import UNBOUNDED, Bounds
from onert_py.ops.recurrent import GRU, RNN, Activation, Recurrent

RecurrentType = TypeVar("RecurrentType", bound=Recurrent)

_LONG_SEQUENCE = 4096
_UNROLLED_STEPS = 64

Step = Callable[[View, View, Sequence[View], Sequence[View]], Task]
"""The calls of one step: from the sums of its input and of the hidden state, and the old states, to the new ones."""


class RecurrentLayer(NativeLayer[RecurrentType]):
    """The inputs are x, its weights, the recurrent weights, the states, and then other weights."""

    state_count = 1
    lengths_input: int

    @classmethod
    @abstractmethod
    def products(cls, node: Node, op: Any) -> list[Node]:
        """Fully connected nodes for the input, for the hidden state, and for whatever else a step needs."""

    @abstractmethod
    def stepper(self, plan: Plan, batch: int) -> Step: ...

    def state_widths(self) -> Shape:
        return (self.node.input(2).tensor.shape[1],)

    @classmethod
    def check(cls, node: Node, op: Any) -> None:
        weights = [*node.inputs[1:3], *node.inputs[3 + cls.state_count :]]
        require(all(not each or each.is_constant for each in weights), "the weights are computed in the run")
        require(all(node.input(at).tensor.rank == 2 for at in (1, 2)), "the weights have a wrong shape")
        require(not node.optional_input(cls.lengths_input), "no kernel for sequences that end early")
        check_activations(op.activation, op.gate_activation)
        cls.check_numbers(node)

    @classmethod
    def check_numbers(cls, node: Node) -> None:
        for operand in (*node.inputs[3 : 3 + cls.state_count], *node.outputs):
            require(operand and operand.element == FLOAT32, "no kernel for the state's type")
        for product in cls.products(node, node.op):
            check_weighted(product)

    def pack(self, expected: Tensors | None) -> None:
        x = expected[self.node.input(0)] if expected else None
        rows, batch = (math.prod(x.shape[:-1]), self.op.batch(x)) if x else (_LONG_SEQUENCE, 1)
        first, *others = self.products(self.node, self.op)
        self.dense = [Dense(first, self.machine, rows), *(Dense(each, self.machine, batch) for each in others)]

    def plan(self, tensors: Tensors) -> Plan:
        op, x, plan = self.op, tensors[self.node.input(0)], Plan()
        batch = op.batch(x)
        steps = 1 if x.rank == 2 else x.shape[0 if op.time_major else 1]

        def by_time(ref: Ref, width: int, element: Element) -> View:
            """Of a tensor that is laid out like x."""
            size = element.dtype.itemsize
            strides = (batch * width * size, width * size) if op.time_major else (width * size, steps * width * size)
            return View(ref, (*strides, size))

        inputs, feedback = self.dense[:2]
        sums = by_time(reserved(plan, (steps * batch, inputs.width), inputs.element).ref, inputs.width, inputs.element)
        plan.calls += inputs.calls(steps * batch, self.ref(self.node.input(0), tensors), sums.ref, plan)
        recurrent_sums = reserved(plan, (batch, feedback.width), feedback.element)

        operands = self.node.present_inputs[3 : 3 + self.state_count]
        shapes = [(batch, width) for width in self.state_widths()]
        sizes = [each.element.dtype.itemsize for each in operands]
        states = list(map(View.dense, [self.ref(each, tensors) for each in operands], shapes, sizes))
        output = by_time(self.ref(self.node.output, tensors), shapes[0][1], operands[0].element)
        is_direct = op.time_major or same(batch, 1) or same(steps, 1)
        history = output if is_direct else reserved(plan, (steps, *shapes[0]), operands[0].element)
        # A kernel must not write what it reads, so the other states alternate between two places.
        spares = [reserved(plan, (2, *shape), each.element) for each, shape in zip(operands[1:], shapes[1:])]

        step, sizes_before = self.stepper(plan, batch), dict(plan.sizes)

        def after(done: int) -> list[View]:
            """The states once this many steps, at least one, are done."""
            return [history.at(time_of(done - 1)).inner(2), *(spare.at(done % 2).inner(2) for spare in spares)]

        def time_of(done: int) -> int:
            return steps - 1 - done if op.reverse else done

        def advance(done: int, old: Sequence[View]) -> Task:
            plan.sizes = dict(sizes_before)  # each step uses the same temporaries
            calls = feedback.calls(batch, old[0].ref, recurrent_sums.ref, plan)
            return calls + step(sums.at(time_of(done)).inner(2), recurrent_sums, old, after(done + 1))

        plan.calls += advance(0, states)
        plan.calls += repeated(steps - 1, lambda at: advance(at + 1, after(at + 1)), _UNROLLED_STEPS)
        if not is_direct:
            plan.calls += copy_tasks((steps, *shapes[0]), history, output, sizes[0], self.machine)
        for last, out, shape, size in zip(after(steps), self.node.outputs[1:], shapes, sizes):
            plan.calls += copy_tasks(shape, last, View.dense(self.ref(out, tensors), shape, size), size, self.machine)
        return plan

    def squashed(self, activation: Activation, sums: Expr) -> Expr:
        return activated(activation, sums.clamp(-self.op.sum_clip, self.op.sum_clip))

    def row_maps(self, formula: BoundFormula, shape: Shape, views: Sequence[View]) -> Task:
        """For formulas with a constant for each column, whose rows must be neither merged nor cut."""
        target = self.machine.target
        return repeated(
            shape[0], lambda row: map_calls(formula, shape[1:], [x.at(row).inner(1) for x in views], target)
        )


class RNNLayer(RecurrentLayer[RNN]):
    lengths_input = 7

    @classmethod
    def products(cls, node: Node, op: Any) -> list[Node]:
        require(not node.optional_input(6), "no kernel for an auxiliary input")
        return [float_product(node, node.input(1), node.optional_input(4)), float_product(node, node.input(2))]

    def stepper(self, plan: Plan, batch: int) -> Step:
        recorder, shape = Recorder(), (batch, self.dense[0].width)
        formula = TensorValue(FLOAT32, self.squashed(self.op.activation, gate_sum(recorder))).bound()
        return lambda sums, feedback, _, new: self.row_maps(formula, shape, [sums, feedback, *new])


class GRULayer(RecurrentLayer[GRU]):
    lengths_input = 6

    @classmethod
    def products(cls, node: Node, op: Any) -> list[Node]:
        require(not op.resets_first, "no kernel for a reset before the product")
        return [float_product(node, node.input(at), node.optional_input(at + 3)) for at in (1, 2)]

    def stepper(self, plan: Plan, batch: int) -> Step:
        recorder, units = Recorder(), self.dense[0].width // 3
        update, reset = (self.squashed(self.op.gate_activation, gate_sum(recorder)) for _ in range(2))
        sums, feedback, hidden = (recorder.input("float32") for _ in range(3))
        candidate = self.squashed(self.op.activation, sums + reset * feedback)
        formula = TensorValue(FLOAT32, update * hidden + update.apply(Value.__rsub__, 1) * candidate).bound()

        def step(sums: View, feedback: View, old: Sequence[View], new: Sequence[View]) -> Task:
            return self.row_maps(formula, (batch, units), [*gate_views(sums, feedback, range(3), units), *old, *new])

        return step


def float_product(node: Node, weights: Operand, bias: Operand | None = None, activation: Bounds = UNBOUNDED) -> Node:
    assert isinstance(node.op, Recurrent)
    op = FullyConnected(
        activation=activation, dynamic_range=node.op.dynamic_range if weights.element.quantized else None
    )
    return dense_node(op, node.input(0).element, weights, bias, FLOAT32)


def reserved(plan: Plan, shape: Shape, element: Element) -> View:
    size = element.dtype.itemsize
    return View.dense(plan.reserve(math.prod(shape) * size, Temporary.SHARED), shape, size)


def gate_views(sums: View, feedback: View, gates: Sequence[int], width: int) -> list[View]:
    """What `gate_sum` reads, for each of these gates."""
    return [view.at(0, gate * width) for gate in gates for view in (sums, feedback)]


def gate_sum(recorder: Recorder) -> Expr:
    return recorder.input("float32") + recorder.input("float32")


def check_activations(*activations: Activation) -> None:
    for activation in activations:
        kind = activation.kind if isinstance(activation, Unary) else activation
        require(not isinstance(kind, str) or kind in FLOAT_OPS, f"no {kind} kernel")


def activated(activation: Activation, x: Expr) -> Expr:
    if isinstance(activation, Unary):
        return x.apply(FLOAT_OPS[activation.kind], *activation.parameters)
    return x.apply(FLOAT_OPS[activation]) if isinstance(activation, str) else x.clamp(*activation)
