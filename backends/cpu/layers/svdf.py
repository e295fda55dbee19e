"""SVDF: a product that adds one value to each filter's memory, and a weighted sum of those memories."""

from __future__ import annotations

import numpy as np

from onert_py.backends.cpu.codegen.values import F32, I32
from onert_py.backends.cpu.convolution.direct import check_weighted
from onert_py.backends.cpu.formula.tensor_values import TensorValue, rescaled
from onert_py.backends.cpu.kernels.formula import Expr
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.layers.inner_dense import Dense, dense_node, rescaling_node
from onert_py.backends.cpu.layers.recurrent import activated, check_activations, reserved
from onert_py.backends.cpu.planning.copies import copy_tasks
from onert_py.backends.cpu.planning.row_passes import RowPasses
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Constant, Plan, Ref, Temporary
from onert_py.ir import FLOAT32, INT32, Array, Node
from onert_py.ir.dims import is_fixed
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.svdf import SVDF


class SVDFLayer(NativeLayer[SVDF]):
    @classmethod
    def check(cls, node: Node, op: SVDF) -> None:
        _, features, times, state, *bias = node.present_inputs
        require(all(each.is_constant for each in (features, times, *bias)), "the weights are computed in the run")
        require(features.tensor.rank == 2, "the weights have a wrong shape")
        require(node.output.element.quantized or node.output.element == state.element, "no kernel for the state's type")
        check_activations(op.activation)
        check_weighted(_features(node))

    def pack(self, expected: Tensors | None) -> None:
        batch = expected[self.node.output].shape[0] if expected else 1
        self._dense = Dense(_features(self.node), self.machine, batch)

    def plan(self, tensors: Tensors) -> Plan:
        x, _, times, state, *_ = self.node.present_inputs
        (batch, units), (filters, memory) = tensors[self.node.output].shape, times.tensor.shape
        plan, size = Plan(), state.element.dtype.itemsize
        newest = reserved(plan, (batch * filters,), state.element)
        plan.calls += self._dense.calls(batch, self.ref(x, tensors), newest.ref, plan)

        old = View(self.ref(state, tensors), (size,))
        is_kept = len(self.node.outputs) > 1
        new = (
            View(self.ref(self.node.outputs[1], tensors), (size,))
            if is_kept
            else reserved(plan, (tensors[state].size,), state.element)
        )
        if memory > 1:  # what moves across from the next filter is then overwritten
            plan.calls += copy_tasks((tensors[state].size - 1,), old.at(1), new, size, self.machine)
        last = View(new.at(memory - 1).ref, (memory * size,))
        plan.calls += copy_tasks((batch * filters,), newest, last, size, self.machine)
        self._filter(plan, batch, units, new.ref, self.ref(self.node.output, tensors)).add_to(plan)
        return plan

    def _filter(self, plan: Plan, batch: int, units: int, memories: Ref, output: Ref) -> RowPasses:
        op, out = self.op, self.node.output.element
        times = self.node.input(2).tensor
        state = self.node.input(3).element
        bias = self.node.optional_input(4)
        wide, values = (INT32, times.centered()) if out.quantized else (FLOAT32, times.real())
        offsets = np.zeros(units) if not bias else bias.tensor.data if out.quantized else bias.tensor.real()
        weights, biases = (self._repeated(plan, x.ravel().astype(wide.dtype), batch) for x in (values, offsets))

        def weighted(memory: TensorValue, weight: TensorValue) -> Expr:
            return (memory.centered() if out.quantized else memory.wide) * weight.wide

        def result(total: TensorValue, bias: TensorValue) -> TensorValue:
            if not out.quantized:
                return TensorValue(out, activated(op.activation, total.wide + bias.wide))
            rescale = op.output_rescale(state, times.element, out)
            return TensorValue.saturated(rescaled(total.wide + bias.wide, rescale, self.machine.target), out)

        rows = RowPasses(self.machine, batch * units, times.size // units)
        factors = rows.matrix(memories, state), rows.matrix(weights, wide)
        total = rows.fold("Sum", I32 if out.quantized else F32, weighted, *factors)
        rows.map(result, total, rows.column(biases, wide), into=rows.column(output, out))
        return rows

    def _repeated(self, plan: Plan, values: Array, batch: int) -> Ref:
        if is_fixed(batch):
            return Ref(Constant(np.tile(values, batch)))
        shape, size = (batch, values.size), values.itemsize
        copies = View.dense(plan.reserve(batch * values.nbytes, Temporary.SHARED), shape, size)
        plan.calls += copy_tasks(shape, View(Ref(Constant(values)), (0, size)), copies, size, self.machine)
        return copies.ref


def _features(node: Node) -> Node:
    assert isinstance(node.op, SVDF)
    x, features, state = node.input(0).element, node.input(1), node.input(3).element
    if node.output.element.quantized:
        factors = node.op.feature_rescale(x, features.tensor, state).factors
        return rescaling_node(FullyConnected(), x, features, None, state, factors)
    op = FullyConnected(dynamic_range=node.op.dynamic_range if features.element.quantized else None)
    return dense_node(op, x, features, None, state)
