"""What holds for a graph's shapes on every run.

Only the declared shapes of the model's inputs are enforced. Those of other operands may be stale, as when a model's
batch was made dynamic by editing its input, so of them only the rank is believed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from onert_py.compiler.passes.building import tensors_of
from onert_py.errors import ExecutionError
from onert_py.ir import DYNAMIC, Graph, Node, Operand, Shape, Tensor
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv
from onert_py.ops.dynamic_range import DynamicQuantize
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.gather import Gather
from onert_py.ops.logic import Select
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.movement import BorderPad, BroadcastTo, Concat, Pack, Pad, Tile, Transpose
from onert_py.ops.normalization import L2Normalize, LocalResponseNorm, Normalize
from onert_py.ops.pooling import Pool
from onert_py.ops.reduction import ArgMinMax, Reduce
from onert_py.ops.reshape import ExpandDims, Identity, Reshape, Squeeze
from onert_py.ops.resize import Resample, ResizeBilinear, ResizeNearest
from onert_py.ops.shape import ShapeOf
from onert_py.ops.slicing import Slice, Split
from onert_py.ops.softmax import LogSoftmax, Softmax
from onert_py.ops.space_to_depth import DepthToSpace, SpaceToDepth
from onert_py.partial_shapes import Entries, as_shape, broadcast

_KEEP_SHAPE = (Identity, Normalize, L2Normalize, LocalResponseNorm, Softmax, LogSoftmax)
_KEEP_RANK = (BorderPad, Pad, Tile, Transpose, Split, ResizeBilinear, ResizeNearest)
_FILTERS = (Conv, TransposeConv, FullyConnected, Pool)
_MONOTONIC = (*_KEEP_RANK, *_FILTERS, DepthToSpace, SpaceToDepth, Gather, Pack, Reduce, ArgMinMax, ExpandDims, ShapeOf)
"""Each output extent ignores an input extent or grows with it, so two trials tell which."""
_TRIALS = (720720 << 20, 720720 << 21)
"""Far above any real extent, and with every small divisor."""


def _shape_among(shapes: dict[Operand, Shape | None], operand: Operand) -> Shape | None:
    if operand.data is not None:
        return operand.data.shape
    if operand in shapes:
        return shapes[operand]
    return (DYNAMIC,) * len(operand.shape) if operand.shape else None  # files declare an unknown rank as a scalar


class Known:
    """Shapes, and the entries of short integer vectors. Facts about an operand outlive rewrites of its graph."""

    def __init__(self, main: Graph) -> None:
        self._shapes: dict[Operand, Shape | None] = {operand: operand.shape for operand in main.inputs}
        self.shape = partial(_shape_among, self._shapes)  # a method would make a cycle, and keep the weights alive
        self.entries = Entries(self.shape)
        self._premises: dict[Node, object] = {}

    def update(self, graph: Graph) -> None:
        followed = self.entries.followed
        for node in graph.nodes:
            premises = [(x, self.shape(x), x.is_constant, id(followed.get(x))) for x in node.present_inputs]
            if self._premises.get(node) == (premises, node.outputs) or not node.op.pure or node.op.data_dependent:
                continue
            self._premises[node] = premises, node.outputs
            with suppress(ExecutionError), node.blamed():  # binding reports it
                self._shapes.update(zip(node.outputs, self._output_shapes(node)))
                self.entries.follow(node)

    def _output_shapes(self, node: Node) -> list[Shape]:
        """None at all if not even the ranks are known."""
        op = node.op
        shapes = [shape for x in node.present_inputs if (shape := self.shape(x)) is not None]
        complete = len(shapes) == len(node.present_inputs)
        fixed = all(x.is_constant for at, x in enumerate(node.inputs) if x and at in op.shape_inputs)
        if complete and fixed and not any(DYNAMIC in shape for shape in shapes):
            return self._tried(node, 0)
        if isinstance(op, Reshape):
            return self._reshaped(op, node)
        if not complete or (isinstance(op, Select) and op.by_rows):
            return []
        if isinstance(op, DynamicQuantize):
            return [shapes[0], (), ()]
        if isinstance(op, _KEEP_SHAPE):
            return shapes[:1]
        if isinstance(op, Elementwise):
            return [broadcast(shapes)]
        if isinstance(op, BroadcastTo) and (entries := self.entries(node.input(1))) is not None:
            return [broadcast([shapes[0], as_shape(entries)])]
        if isinstance(op, Concat):
            return [_joined(shapes, op.axis)]
        if isinstance(op, BatchMatMul) and min(map(len, shapes[:2])) > 1:
            a, b = shapes[:2]
            return [(*broadcast([a[:-2], b[:-2]]), a[-1 if op.transpose_a else -2], b[-2 if op.transpose_b else -1])]
        if isinstance(op, Slice):
            return [_sliced(node, shapes[0])]
        if isinstance(op, Squeeze) and fixed and node.optional_input(1):
            dropped = {range(len(shapes[0]))[axis] for axis in node.input(1).tensor.ints()}
            return [tuple(n for at, n in enumerate(shapes[0]) if at not in dropped)]
        if isinstance(op, Conv) and DYNAMIC in shapes[1]:  # a larger kernel makes the output smaller
            return []
        if isinstance(op, _MONOTONIC) and fixed:
            pairs = zip(*(self._tried(node, trial) for trial in _TRIALS))
            return [tuple(a if a == b else DYNAMIC for a, b in zip(*pair)) for pair in pairs]
        if isinstance(op, ResizeBilinear | ResizeNearest):
            return [(shapes[0][0], DYNAMIC, DYNAMIC, shapes[0][-1])]
        return [(DYNAMIC,) * len(shapes[0])] * len(node.outputs) if isinstance(op, (*_KEEP_RANK, Resample)) else []

    def _tried(self, node: Node, trial: int) -> list[Shape]:
        """The output shapes if every dynamic extent were `trial`."""
        inputs = [
            Tensor(x.element, tuple(trial if n == DYNAMIC else n for n in self.shape(x) or ()), x.data) if x else None
            for x in node.inputs
        ]
        return [tensor.shape for tensor in node.infer(inputs)]

    def _reshaped(self, op: Reshape, node: Node) -> list[Shape]:
        entries, source = self.entries(node.input(1)), self.shape(node.input(0))
        if entries is None:
            return []
        target = entries.ravel().tolist()
        copied = {at for at, n in enumerate(target) if n == 0 and op.zero_copies}
        result = list(as_shape(entries))
        if target.count(-1) == 1 and source is not None:
            whole, given = ([n for at, n in enumerate(shape) if at not in copied] for shape in (source, result))
            if DYNAMIC not in whole and given.count(DYNAMIC) == 1:
                result[target.index(-1)] = math.prod(whole) // -math.prod(given)
        return [tuple((source[at] if source else DYNAMIC) if at in copied else n for at, n in enumerate(result))]


def _joined(shapes: Sequence[Shape], axis: int) -> Shape:
    result = [max(extents) for extents in zip(*shapes, strict=True)]
    parts = [shape[axis] for shape in shapes]
    result[axis] = DYNAMIC if DYNAMIC in parts else sum(parts)
    return tuple(result)


def _sliced(node: Node, shape: Shape) -> Shape:
    axes = node.optional_input(3)
    if not (axes or node.input(1)).is_constant:
        return (DYNAMIC,) * len(shape)
    cut = {range(len(shape))[axis] for axis in (axes.tensor.ints() if axes else range(node.input(1).tensor.size))}
    result = [DYNAMIC] * len(shape)
    if all(x.is_constant for x in node.present_inputs[1:]):
        sample = Tensor(node.output.element, tuple(map(abs, shape)))
        result = list(node.infer([sample, *tensors_of(node.inputs[1:])])[0].shape)
    return tuple(result[at] if at in cut and n != DYNAMIC else n for at, n in enumerate(shape))
