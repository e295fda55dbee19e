"""The layers made of window ops."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

from onert_py.backends.cpu.convolution.bands import BoundWindowOp, Chain
from onert_py.backends.cpu.convolution.blocks import BlockDense
from onert_py.backends.cpu.convolution.direct import (
    DenseConvolution,
    DepthwiseConvolution,
    WeightedWindowOp,
    check_weighted,
    is_depthwise,
)
from onert_py.backends.cpu.convolution.input_quantizer import InputQuantizer
from onert_py.backends.cpu.convolution.pooling import PoolWindowOp, check_pool
from onert_py.backends.cpu.convolution.sharing import add_chain
from onert_py.backends.cpu.convolution.weights import DynamicRangeWeights, has_packed_blocks
from onert_py.backends.cpu.convolution.window_op import WindowOp
from onert_py.backends.cpu.convolution.winograd import WinogradConvolution, winograd_side
from onert_py.backends.cpu.formula.tensor_values import converter
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.views import View, merged
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Ref
from onert_py.ir import Element, Node, Op, Operand
from onert_py.ir.dims import minimum, same
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.fused import Fused
from onert_py.ops.pooling import Pool


def window_op_groups(members: Sequence[Node]) -> list[list[Node]]:
    """Each head with the elementwise nodes that follow it."""
    groups: list[list[Node]] = []
    for node in members:
        if isinstance(node.op, Elementwise):
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


class ChainLayer(NativeLayer[Op]):
    """One window op, or several of which each feeds only the next."""

    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        if not isinstance(op, Fused):  # the fusions only join nodes that have passed
            (check_pool if isinstance(op, Pool) else check_weighted)(node)

    def pack(self, expected: Tensors | None) -> None:
        self.ops = [self._window_op(nodes, expected) for nodes in window_op_groups(self.members)]
        for each, following in zip(self.ops, [*self.ops[1:], None]):
            each.finish(following.input_dtype if following else None)
            for constant in each.constants if isinstance(each, WeightedWindowOp | BlockDense) else ():
                self.machine.shared(constant)
        first = self.ops[0]
        self._source_element, self._quantizer = first.head.input(0).element, None
        if isinstance(first, WeightedWindowOp) and isinstance(weights := first.weights, DynamicRangeWeights):
            assert weights.op.dynamic_range
            self._quantizer = InputQuantizer(
                weights.op.dynamic_range, first.input_dtype, weights.centers_input, self.machine
            )
            self._source_element = Element.of(first.input_dtype)
        self._converter = converter(self._source_element, first.input_dtype)

    def _window_op(self, nodes: list[Node], expected: Tensors | None) -> WindowOp:
        head, target = nodes[0], self.machine.target
        if isinstance(head.op, Pool):
            return PoolWindowOp(nodes, target)
        if has_packed_blocks(head):
            return BlockDense(nodes, target)
        if is_depthwise(head):
            return DepthwiseConvolution(nodes, target)
        if nodes == self.members and (side := winograd_side(head, target, self.machine.small_weights)):
            return WinogradConvolution(nodes, target, side)
        few_pixels = expected is not None and math.prod(expected[head.output].shape[:-1]) < 4
        few_pixels &= not self.machine.shares_weights
        return DenseConvolution(nodes, target, few_pixels, self.machine.streams_weights, self.machine.small_weights)

    def takes_pitch(self, operand: Operand) -> bool:
        return not (self._quantizer or isinstance(self.members[0].op, FullyConnected))

    def plan(self, tensors: Tensors) -> Plan:
        plan = Plan()
        self.add_to(
            plan, tensors, self.ref(self.members[0].input(0), tensors), self.ref(self.members[-1].output, tensors)
        )
        return plan

    def add_to(self, plan: Plan, tensors: Tensors, x: Ref, output: Ref) -> None:
        source, epilogue_inputs = self._source(plan, tensors, x)
        steps = [
            self._bound_op(plan, each, tensors, epilogue_inputs if each is self.ops[0] else []) for each in self.ops
        ]
        dtype, first, last = self._source_element.dtype, self.ops[0], self.members[-1].output
        pitch = tensors.pitch(first.head.input(0))
        needs_dense_rows = not first.channelwise and first.kernel[1] > 1  # a row of its taps is one run of memory
        is_staged = steps[0].is_padded or first.input_dtype != dtype.name or (pitch and needs_dense_rows)
        chain = Chain(
            steps,
            View.dense(source, steps[0].source, dtype.itemsize, pitch),
            View.dense(output, steps[-1].output, last.element.dtype.itemsize, tensors.pitch(last)),
            self._converter if is_staged else None,
            few_kernels=self._expected is None,
        )
        add_chain(plan, chain, self.machine)

    def _source(self, plan: Plan, tensors: Tensors, x: Ref) -> tuple[Ref, list[View]]:
        """The first window op's input and, if that is quantized here, the scales and zero points for its epilogue."""
        head = self.members[0]
        output = tensors[head.output].shape
        if not self._quantizer:
            return x, []
        rows = self._quantizer.rows(head.op, output)
        count = math.prod(rows)
        values, *parameters = self._quantizer.add_to(plan, x, count, tensors[head.input(0)].size // count)
        return values, [View.broadcast(ref, rows, 4, output) for ref in parameters]

    def _bound_op(self, plan: Plan, op: WindowOp, tensors: Tensors, epilogue_inputs: list[View]) -> BoundWindowOp:
        head = op.head
        source, output = tensors[head.input(0)].shape, tensors[head.output].shape
        require(tensors[op.output].shape == output, "an elementwise op broadcasts the window op's output")
        require(op.row_granule == 1 or minimum(*output[1:3]) >= op.row_granule, "the image is smaller than declared")
        epilogue_inputs = epilogue_inputs + [self.view(operand, tensors, output) for operand in op.builder.inputs]
        is_matrix = isinstance(head.op, FullyConnected)
        if isinstance(op, WeightedWindowOp) and not is_matrix:
            require(source[3] == op.groups * op.depth, "the input has other channels than declared")
        channels = op.groups * op.depth if isinstance(op, WeightedWindowOp | BlockDense) else operator.index(source[3])
        is_pointwise = isinstance(op, DenseConvolution) and op.kernel == op.window.strides == (1, 1)
        if is_matrix or (is_pointwise and len(self.ops) == 1 and all(map(same, source[:3], output[:3]))):
            # Nothing ties pixels to their neighbours, so all of them can be one column, cut anywhere.
            walk, (_, *leading) = merged(output[:-1], [self.view(self.members[-1].output, tensors), *epilogue_inputs])
            if len(walk) <= 1:
                pixels = math.prod(output[:-1])
                epilogue_inputs = [
                    View(x.ref, (0, *(lead.strides or (0,)), 0, x.strides[-1]))
                    for x, lead in zip(epilogue_inputs, leading)
                ]
                return BoundWindowOp(op, (1, pixels, 1, channels), (1, pixels, 1, output[-1]), epilogue_inputs)
            require(not is_matrix, "an elementwise op broadcasts along some of the rows")
        return BoundWindowOp(
            op, (*source[:3], channels), output, [*op.own_epilogue_inputs(plan, source[1:3]), *epilogue_inputs]
        )


class ConvolutionLayer(ChainLayer):
    pass


class DepthwiseConvolutionLayer(ChainLayer):
    pass


class FullyConnectedLayer(ChainLayer):
    pass


class PoolLayer(ChainLayer):
    pass
