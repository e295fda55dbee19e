"""Any Resample, one axis after another."""

from __future__ import annotations

import math

import numpy as np

from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.resampling import Resampling, TapTable, tap_table, tap_table_bytes
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.copies import whole_copy
from onert_py.backends.cpu.planning.spans import Span, chosen, fitting, shared_out
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Constant, Plan, Ref, Task, Temporary
from onert_py.ir import FLOAT32, Array, Node, Shape, Tensor
from onert_py.ir.dims import Undecided, maximum, reaches, same
from onert_py.ir.shapes import Tensors
from onert_py.ops.resize import TIE, Resample
from onert_py.support.integers import ceil_div


class ResampleLayer(NativeLayer[Resample]):
    @classmethod
    def check(cls, node: Node, op: Resample) -> None:
        x = node.input(0).element
        require(x == FLOAT32 or (op.mode == "nearest" and x.dtype.itemsize <= 8), f"no kernel for {x}")

    def plan(self, tensors: Tensors) -> Plan:
        wanted, plan = tensors[self.node.output].shape, Plan()
        x = tensors[self.node.input(0)]
        source = self.ref(self.node.input(0), tensors)
        output = self.ref(self.node.output, tensors)
        shape, axes = x.shape, self._changed_axes(tensors)
        for axis in axes:
            following = (*shape[:axis], wanted[axis], *shape[axis + 1 :])
            size = math.prod(following) * x.dtype.itemsize
            target = output if axis == axes[-1] else plan.reserve(size, Temporary.SHARED)
            table = self._table(plan, tensors, axis)
            plan.calls += self._along(axis, shape, wanted[axis], (source, table, target))
            shape, source = following, target
        return plan if axes else Plan(whole_copy(x, source, output, self.machine))

    def _changed_axes(self, tensors: Tensors) -> list[int]:
        """With those that might change. Resampling an axis that is kept only copies it."""
        x = tensors[self.node.input(0)]
        out = tensors[self.node.output]
        scales = self.node.optional_input(2)
        named = self._named_axes(x)
        is_exact = self.op.coordinates != "tf_crop_and_resize" and self.op.policy == "stretch"
        if scales and scales.data is not None and scales.data.size == len(named):
            return sorted(axis for axis, scale in zip(named, scales.data.flat) if scale != 1 or not is_exact)
        return sorted(at for at in named if scales or not is_exact or not same(x.shape[at], out.shape[at]))

    def _named_axes(self, x: Tensor) -> list[int]:
        return x.distinct_axes(self.op.axes or range(x.rank))

    def _table(self, plan: Plan, tensors: Tensors, axis: int) -> Ref:
        inputs = tensors.inputs_of(self.node)
        if not any(each and each.is_symbolic for each in inputs):
            return Ref(Constant(self._known_table(inputs, axis)))
        if self.op.policy != "stretch":
            raise Undecided
        x, out = tensors[self.node.input(0)], tensors[self.node.output]
        region, scales, sizes = [*inputs, None, None, None][1:4]
        named = self._named_axes(x)
        constants = Ref(Constant(np.array([0, 1], np.float32)))
        place, extent, count = named.index(axis), x.shape[axis], out.shape[axis]
        scale, is_scaled, crop = constants, 0, [constants, constants.at(4)]
        if region and region.size and self.op.coordinates == "tf_crop_and_resize":
            crop = [self._floats(1, tensors).at(4 * at) for at in (place, len(named) + place)]
        if scales and not (sizes and sizes.size):
            changes = (maximum(a - b, b - a) for a, b in zip(x.shape, out.shape))
            scale = self._floats(2, tensors).at(4 * place)
            is_scaled = reaches(sum(changes), 1)
        taps = self._most_taps(extent, count)
        table = plan.reserve(tap_table_bytes(taps, count), Temporary.SHARED)
        plan.calls.append(Call(TapTable(self.op, TIE), [table, extent, count, taps, is_scaled, scale, *crop]))
        return table

    def _floats(self, at: int, tensors: Tensors) -> Ref:
        if self.node.input(at).element != FLOAT32:
            raise Undecided
        return self.ref(self.node.input(at), tensors)

    def _most_taps(self, extent: int, count: int) -> int:
        """The length that the count was rounded from falls short of it by float32's rounding at most."""
        if self.op.mode == "nearest":
            return 1
        reach = self.op.support
        return 2 * (maximum(ceil_div(reach * extent, count) + 1, reach) if self.op.antialias else reach)

    def _known_table(self, inputs: list[Tensor | None], at: int) -> Array:
        x, *arguments = inputs
        assert x
        axis = self.op.plan(x, *arguments)[at]
        if axis.is_kept:
            return tap_table(np.arange(axis.count)[None], np.ones((1, axis.count)), np.zeros(axis.count, bool))
        return tap_table(*self.op.taps(axis), self.op.is_extrapolated(axis))

    def _along(self, axis: int, shape: Shape, outputs: int, places: tuple[Ref, Ref, Ref]) -> Task:
        blocks = math.prod(shape[:axis])
        extent = shape[axis]
        columns = math.prod(shape[axis + 1 :])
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
