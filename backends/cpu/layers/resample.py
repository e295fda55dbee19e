"""Any Resample, one axis after another."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.resampling import Resampling, tap_table
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.copies import whole_copy
from onert_py.backends.cpu.planning.spans import Span, chosen, fitting, shared_out
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Constant, Plan, Ref, Task, Temporary
from onert_py.ir import FLOAT32, Array, Node, Shape, Tensor
from onert_py.ir.dims import same
from onert_py.ir.shapes import Tensors
from onert_py.ops.resize import Resample


class ResampleLayer(NativeLayer[Resample]):
    @classmethod
    def check(cls, node: Node, op: Resample) -> None:
        x = node.input(0).element
        require(x == FLOAT32 or (op.mode == "nearest" and x.dtype.itemsize <= 8), f"no kernel for {x}")

    def plan(self, tensors: Tensors) -> Plan:
        inputs, wanted, plan = tensors.inputs_of(self.node), tensors[self.node.output].shape, Plan()
        x, source, output = (
            tensors[self.node.input(0)],
            self.ref(self.node.input(0), tensors),
            self.ref(self.node.output, tensors),
        )
        dims = list(dict.fromkeys(dim for each in inputs if each for dim in each.dims()))
        shape, axes = x.shape, self._changed_axes(tensors)
        for axis in axes:
            following = (*shape[:axis], wanted[axis], *shape[axis + 1 :])
            size = math.prod(following) * x.dtype.itemsize
            target = output if axis == axes[-1] else plan.reserve(size, Temporary.SHARED)
            table = Ref.computed(partial(self._table, inputs, dims, axis), *dims)
            plan.calls += self._along(axis, shape, wanted[axis], (source, table, target))
            shape, source = following, target
        return plan if axes else Plan(whole_copy(x, source, output, self.machine))

    def _changed_axes(self, tensors: Tensors) -> list[int]:
        """With those that might change. Resampling an axis that is kept only copies it."""
        x, out, scales = tensors[self.node.input(0)], tensors[self.node.output], self.node.optional_input(2)
        named = [x.axis(axis) for axis in self.op.axes or range(x.rank)]
        is_exact = self.op.coordinates != "tf_crop_and_resize" and self.op.policy == "stretch"
        if scales and scales.data is not None and scales.data.size == len(named):
            return sorted(axis for axis, scale in zip(named, scales.data.flat) if scale != 1 or not is_exact)
        return sorted(at for at in named if scales or not is_exact or not same(x.shape[at], out.shape[at]))

    def _table(self, inputs: list[Tensor | None], dims: list[int], at: int, *numbers: int) -> Array:
        number_of = dict(zip(dims, numbers))
        x, *arguments = (each and each.with_numbers(lambda dim: number_of.get(dim, dim)) for each in inputs)
        assert x
        axis = self.op.plan(x, *arguments)[at]
        if axis.is_kept:
            return tap_table(np.arange(axis.count)[None], np.ones((1, axis.count)), np.zeros(axis.count, bool))
        return tap_table(*self.op.taps(axis), self.op.is_extrapolated(axis))

    def _along(self, axis: int, shape: Shape, outputs: int, places: tuple[Ref, Ref, Ref]) -> Task:
        blocks, extent, columns = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
        (source, table, target), dtype = places, self.node.output.element.dtype
        widths, number = fitting(columns, (1, 4, 2 * self.machine.target.lanes))
        kernel = chosen([Resampling(Type.of(dtype, lanes), self.op.mode != "nearest") for lanes in widths], number)
        fill = Ref(Constant(np.array([self.op.extrapolation]).astype(dtype)))

        def task(part: Span) -> Task:
            read, written = (
                ref.at(part.start * n * columns * dtype.itemsize) for ref, n in ((source, extent), (target, outputs))
            )
            return [Call(kernel, [part.size, extent, outputs, columns, read, table, written, fill])]

        return shared_out(blocks, self.machine.task_count(blocks * outputs * columns), task)
