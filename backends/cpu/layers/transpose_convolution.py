"""Transposed convolution, as an ordinary one that computes every offset within the stride as further channels."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from onert_py.backends.cpu.convolution.bands import BoundWindowOp, Chain
from onert_py.backends.cpu.convolution.direct import DenseConvolution
from onert_py.backends.cpu.convolution.sharing import add_chain
from onert_py.backends.cpu.convolution.weights import check_numbers
from onert_py.backends.cpu.formula.tensor_values import converter
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.maps import copier, map_calls, map_cycles
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Task, Temporary, repeated
from onert_py.ir import Array, Element, Node, Operand, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import Conv, TransposeConv
from onert_py.ops.window import Window
from onert_py.support.integers import ceil_div


class TransposeConvolutionLayer(NativeLayer[TransposeConv]):
    @classmethod
    def check(cls, node: Node, op: TransposeConv) -> None:
        check_numbers(node)
        shape = node.input(1).tensor.shape
        require(len(shape) == 4 and (node.input(0).shape or ())[-1:] == shape[-1:], "no kernel for groups")
        require(op.window.dilations == (1, 1) and not op.dynamic_range, "no kernel for these options")
        require(math.prod(op.window.strides) <= 4 * math.prod(shape[1:3]), "the stride far exceeds the kernel")

    def pack(self, expected: Tensors | None) -> None:
        target, is_small = self.machine.target, self.machine.small_weights
        self._window_op = DenseConvolution([self._by_offset()], target, few_pixels=False, is_small=is_small)
        self._window_op.finish(None)
        for constant in self._window_op.constants:
            self.machine.shared(constant)
        self._converter = converter(self.node.input(0).element, self._window_op.input_dtype)

    def _by_offset(self) -> Node:
        """Output cell stride * m + p gets input cell m - t times tap stride * t + p."""
        weights, bias = self.node.input(1).tensor, self.node.optional_input(2)
        (outputs, *kernel, depth), strides = weights.shape, self.op.window.strides
        taps = [ceil_div(size, stride) for size, stride in zip(kernel, strides)]
        whole = np.empty((outputs, taps[0] * strides[0], taps[1] * strides[1], depth), weights.dtype)
        quantization = weights.element.quantization
        whole[...] = quantization.spread(weights.shape)[1] if quantization else 0
        whole[:, : kernel[0], : kernel[1]] = weights.data
        by_tap = whole.reshape(outputs, taps[0], strides[0], taps[1], strides[1], depth)[:, ::-1, :, ::-1]
        inputs = [self._for_each_offset(by_tap.transpose(2, 4, 0, 1, 3, 5).reshape(-1, *taps, depth), weights.element)]
        if bias:
            inputs.append(self._for_each_offset(np.tile(bias.tensor.data.ravel(), math.prod(strides)), bias.element))
        window = Window((1, 1), (1, 1), tuple((count - 1, 0) for count in taps))
        op = Conv(window, activation=self.op.activation, rounding=self.op.rounding)
        return Node(op, [self.node.input(0), *inputs], self.node.outputs)

    def _for_each_offset(self, values: Array, element: Element) -> Operand:
        if (scales := element.quantization) and not scales.per_tensor:
            element = Element.of(
                element.dtype, *(np.resize(x, len(values)) for x in (scales.scales, scales.zero_points))
            )
        return Operand.constant(values, element)

    def plan(self, tensors: Tensors) -> Plan:
        x, out = tensors[self.node.input(0)], tensors[self.node.output]
        strides, size = self.op.window.strides, out.dtype.itemsize
        require(x.shape[3] == self._window_op.depth, "the input has other channels than declared")
        cuts = tuple(before for before, _ in self.op.window.pads(out.shape[1:3], self.node.input(1).tensor.shape[1:3]))
        cells = (ceil_div(extent + cut, stride) for extent, cut, stride in zip(out.shape[1:3], cuts, strides))
        step = BoundWindowOp(
            self._window_op, (*x.shape[:3], self._window_op.depth), (x.shape[0], *cells, self._window_op.outputs), []
        )
        plan = Plan()
        offsets = View.dense(plan.reserve(math.prod(step.output) * size, Temporary.SHARED), step.output, size)
        source = View.dense(self.ref(self.node.input(0), tensors), step.source, x.dtype.itemsize)
        staged = step.is_padded or self._window_op.input_dtype != x.dtype.name
        chain = Chain([step], source, offsets, self._converter if staged else None, self._expected is None)
        add_chain(plan, chain, self.machine)
        output = View.dense(self.ref(self.node.output, tensors), out.shape, size)
        count = self.machine.task_count(out.size, map_cycles(copier(size).code, self.machine.target))
        interleave = partial(self._interleave, offsets, output, out.shape, cuts)
        plan.calls += shared_out(out.shape[1], count, interleave, granule=strides[0])
        return plan

    def _interleave(self, offsets: View, output: View, shape: Shape, cuts: Shape, rows: Span) -> Task:
        """The rows start at a multiple of the stride."""
        (down, across), size = self.op.window.strides, output.strides[3]
        steps = (output.strides[0], output.strides[1] * down, output.strides[2] * across, size)

        def cells(row: int, pixel: int) -> Task:
            (m, p), (n, q) = divmod(row + cuts[0], down), divmod(pixel + cuts[1], across)
            counts = shape[0], ceil_div(rows.size - row, down), ceil_div(shape[2] - pixel, across), shape[3]
            source = offsets.at(0, rows.start // down + m, n, (p * across + q) * shape[3])
            views = [source, View(output.at(0, rows.start + row, pixel).ref, steps)]
            return map_calls(copier(size), counts, views, self.machine.target)

        return repeated(down, lambda row: repeated(across, partial(cells, row), unrolled=4), unrolled=4)
