"""Long short-term memory. A step is a product, a formula for the cell, and one for the hidden state."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from onert_py.backends.cpu.codegen.fixed_point import shift_ties_away
from onert_py.backends.cpu.codegen.values import Value
from onert_py.backends.cpu.formula.builder import looked_up
from onert_py.backends.cpu.formula.tensor_values import TensorValue, rescaled
from onert_py.backends.cpu.kernels.formula import Expr, Recorder
from onert_py.backends.cpu.layers.inner_dense import rescaling_node
from onert_py.backends.cpu.layers.recurrent import (
    RecurrentLayer,
    Step,
    activated,
    check_activations,
    float_product,
    gate_sum,
    gate_views,
    reserved,
)
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Task
from onert_py.ir import FLOAT32, INT32, Array, Element, Node, Operand, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.integer_lstm import IntegerLSTM, integer_bits
from onert_py.ops.lstm import LSTM, LSTMInputs
from onert_py.ops.numerics.gate_tables import logistic_table, tanh_table
from onert_py.ops.quantized import Rescale

LSTMType = TypeVar("LSTMType", bound=LSTM)

_INT16 = -(2**15), 2**15 - 1


def _named(node: Node) -> LSTMInputs[Operand]:
    x, weights, recurrent, hidden, cell = node.present_inputs[:5]
    return LSTMInputs(x, weights, recurrent, hidden, cell, *node.inputs[5:])


class _LSTMLayer(RecurrentLayer[LSTMType]):
    """A formula reads the cell first, and then the sums of its gates in their order."""

    state_count = 2
    lengths_input = 12

    @abstractmethod
    def new_cell(self, cell: Expr) -> TensorValue: ...

    @abstractmethod
    def new_product(self, cell: Expr) -> TensorValue:
        """The output gate times the squashed cell: the hidden state, unless a projection follows."""

    @classmethod
    def check(cls, node: Node, op: LSTM) -> None:
        check_activations(op.output_activation or op.activation)
        given = _named(node)
        require(not given.norm and not given.aux_weights, "no kernel for layer normalization or an auxiliary input")
        super().check(node, op)

    def pack(self, expected: Tensors | None) -> None:
        super().pack(expected)
        self.given = _named(self.node)
        element = self.given.cell.element
        cell, product = (
            formula(TensorValue.stored_as(Recorder().input(element.dtype), element).wide)
            for formula in (self.new_cell, self.new_product)
        )
        self._formulas, self._product_element = (cell.bound(), product.bound()), product.element

    def state_widths(self) -> Shape:
        return (*super().state_widths(), self.dense[0].width // self.op.gates)

    def stepper(self, plan: Plan, batch: int) -> Step:
        cells, gates = self.state_widths()[1], range(self.op.gates)
        shape, unprojected = (batch, cells), reserved(plan, (batch, cells), self._product_element)

        def step(sums: View, feedback: View, old: Sequence[View], new: Sequence[View]) -> Task:
            product = unprojected if self.given.projection else new[0]
            views = gate_views(sums, feedback, gates, cells)
            calls = self.row_maps(self._formulas[0], shape, [old[1], *views[:-2], new[1]])
            calls += self.row_maps(self._formulas[1], shape, [new[1], *views[-2:], product])
            return calls + (self.dense[2].calls(batch, product.ref, new[0].ref, plan) if self.given.projection else [])

        return step


class LSTMLayer(_LSTMLayer[LSTM]):
    @classmethod
    def products(cls, node: Node, op: LSTM) -> list[Node]:
        given, clip = _named(node), op.projection_clip
        products = [float_product(node, given.weights, given.bias), float_product(node, given.recurrent)]
        if given.projection:
            products.append(float_product(node, given.projection, given.projection_bias, (-clip, clip)))
        return products

    def new_cell(self, cell: Expr) -> TensorValue:
        *others, forget = (self._gate(at, cell) for at in range(self.op.gates - 2))
        admit = others[0] if others else forget.apply(Value.__rsub__, 1)
        total = forget * cell + admit * self.squashed(self.op.activation, gate_sum(cell.recorder))
        return TensorValue(FLOAT32, total.clamp(-self.op.cell_clip, self.op.cell_clip))

    def new_product(self, cell: Expr) -> TensorValue:
        return TensorValue(
            FLOAT32, self._gate(-1, cell) * activated(self.op.output_activation or self.op.activation, cell)
        )

    def _gate(self, at: int, cell: Expr) -> Expr:
        total = gate_sum(cell.recorder)
        if self.given.peephole:
            weights = self.given.peephole.tensor.real().reshape(self.op.gates - 1, -1)[at]
            total += cell * cell.recorder.constant(weights, np.float32)
        return self.squashed(self.op.gate_activation, total)


class IntegerLSTMLayer(_LSTMLayer[IntegerLSTM]):
    @classmethod
    def check_numbers(cls, node: Node) -> None:
        require(node.output.element == _named(node).hidden.element, "the output is quantized unlike the state")

    @classmethod
    def products(cls, node: Node, op: IntegerLSTM) -> list[Node]:
        given = _named(node)
        products = []
        for x, weights, bias in ((given.x, given.weights, given.bias), (given.hidden, given.recurrent, None)):
            factors = op.gate_rescale(x.element, weights.tensor).factors
            products.append(rescaling_node(FullyConnected(), x.element, weights, bias, INT32, factors))
        if given.projection:
            hidden = given.hidden.element
            low, high = (bound - hidden.zero_point for bound in op.projection_bounds(hidden))
            factors = op.projection_rescale(given.projection.tensor, hidden).factors
            dense, gated = FullyConnected(activation=(low, high)), _projected(op)
            products.append(rescaling_node(dense, gated, given.projection, given.projection_bias, hidden, factors))
        return products

    def new_cell(self, cell: Expr) -> TensorValue:
        element, constant = self.given.cell.element, cell.recorder.constant
        *others, forget = (self._gate(at, cell) for at in range(self.op.gates - 2))
        admit = others[0] if others else forget.apply(Value.__rsub__, 0x7FFF)
        added = admit * _through(tanh_table(), self._sum(cell.recorder))
        kept = (forget * cell).apply(shift_ties_away, constant(15, np.int32))
        total = kept + added.apply(shift_ties_away, constant(15 + integer_bits(element), np.int32))
        return TensorValue(element, total, self.op.cell_bounds(element))

    def new_product(self, cell: Expr) -> TensorValue:
        product = self._gate(-1, cell) * _through(tanh_table(integer_bits(self.given.cell.element)), cell)
        steps = rescaled(product, self.op.product_rescale(), self.machine.target)
        return TensorValue.saturated(steps, _projected(self.op) if self.given.projection else self.op.product)

    def _sum(self, recorder: Recorder) -> Expr:
        return (recorder.input(np.int32).clamp(*_INT16) + recorder.input(np.int32)).clamp(*_INT16)

    def _gate(self, at: int, cell: Expr) -> Expr:
        total = self._sum(cell.recorder)
        if self.given.peephole:
            peephole = self.given.peephole.tensor
            rescale = Rescale(self.op.peephole_rescale(self.given.cell.element, peephole).factors[at])
            weights = cell.recorder.constant(peephole.data.reshape(self.op.gates - 1, -1)[at], np.int32)
            total = (total + rescaled(cell * weights, rescale, self.machine.target)).clamp(*_INT16)
        return _through(logistic_table(), total)


def _projected(op: IntegerLSTM) -> Element:
    """What a projection reads: LiteRT negates the zero point there."""
    return Element.of(op.product.dtype, op.product.scale, -op.product.zero_point)


def _through(table: Array, x: Expr) -> Expr:
    return looked_up(table, x, Element(table.dtype)).wide
