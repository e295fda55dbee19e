"""Layers that read and write tensors where they lie, so that the movements round them copy nothing."""

from __future__ import annotations

from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.copies import copy_tasks
from onert_py.backends.cpu.planning.layouts import Layout
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Plan, Task, Temporary
from onert_py.ir import Node, Op, Operand, Tensor
from onert_py.ir.regions import Region
from onert_py.ir.shapes import Tensors
from onert_py.ops.movement import BroadcastTo, Concat, Movement, Tile, Transpose
from onert_py.ops.reshape import Reshaping
from onert_py.ops.slicing import Slice, Split, StridedSlice, Unpack

_VIEWS = Reshaping, Transpose, BroadcastTo, Tile, Slice, StridedSlice, Split, Unpack


def is_view(node: Node) -> bool:
    """Whether each output is a Layout of the first input."""
    is_repeat = isinstance(node.op, Concat) and len(set(node.inputs)) == 1
    if not (is_repeat or isinstance(node.op, _VIEWS)):
        return False
    return all(out.element == node.input(0).element for out in node.outputs)


class StridedLayer(NativeLayer[Op]):
    """Among its members, views lead to the inputs of those that compute, and Reshapes and Transposes to the output.

    Where sizes make a view impossible, its source is copied first.
    """

    def takes_room(self, operand: Operand) -> bool:
        return True

    def source_of(self, node: Node) -> Operand | None:
        """The input that this member's results are a view of."""
        return node.input(0) if is_view(node) else None

    def read(self, operand: Operand, tensors: Tensors, plan: Plan) -> Layout:
        node = next((member for member in self.members if operand in member.outputs), None)
        source = self.source_of(node) if node else None
        if not node or not source:
            return self.stored(operand, tensors)
        layout = self.read(source, tensors, plan)
        result = _viewed(layout, node, operand, tensors)
        result = result or _viewed(self.dense(layout, tensors[source], plan), node, operand, tensors)
        assert result
        return result

    def written(self, operand: Operand, tensors: Tensors, plan: Plan, afterwards: Task) -> Layout:
        """Where to write it, for the output to come out right once the calls added to `afterwards` have run."""
        node = next((member for member in self.members if operand in member.inputs[:1]), None)
        if node is None:
            return self.stored(operand, tensors)
        layout = self.written(node.output, tensors, plan, afterwards)
        if isinstance(node.op, Transpose):
            permutation = _permutation(node, tensors)
            return layout.transposed([permutation.index(axis) for axis in range(len(permutation))])
        return layout.reshaped(tensors[operand].shape) or self.staged(layout, tensors[operand], plan, afterwards)

    def stored(self, operand: Operand, tensors: Tensors) -> Layout:
        shape = tensors[operand].shape
        room = tensors.rooms.get(operand, shape)
        return Layout.of(View.dense(self.ref(operand, tensors), room, operand.element.dtype.itemsize), shape)

    def dense(self, layout: Layout, tensor: Tensor, plan: Plan) -> Layout:
        """A row-major copy."""
        (shape, source), size = layout.walk(), tensor.dtype.itemsize
        copy = plan.reserve(tensor.nbytes, Temporary.SHARED)
        plan.calls += copy_tasks(shape, source, View.dense(copy, shape, size), size, self.machine)
        return Layout.of(View.dense(copy, tensor.shape, size), tensor.shape)

    def plain(self, operand: Operand, tensors: Tensors, plan: Plan) -> Layout:
        """With one stride for each axis."""
        layout = self.read(operand, tensors, plan)
        return layout if layout.view() else self.dense(layout, tensors[operand], plan)

    def staged(self, layout: Layout, tensor: Tensor, plan: Plan, afterwards: Task) -> Layout:
        """A row-major place, whose values are copied to the layout afterwards."""
        (shape, target), size = layout.walk(), tensor.dtype.itemsize
        copy = plan.reserve(tensor.nbytes, Temporary.SHARED)
        afterwards[:0] = copy_tasks(shape, View.dense(copy, shape, size), target, size, self.machine)
        return Layout.of(View.dense(copy, tensor.shape, size), tensor.shape)


def _viewed(source: Layout, node: Node, output: Operand, tensors: Tensors) -> Layout | None:
    op, shape = node.op, tensors[output].shape
    if isinstance(op, Reshaping):
        return source.reshaped(shape)
    if isinstance(op, Transpose):
        return source.transposed(_permutation(node, tensors))
    if isinstance(op, Tile):
        return source.repeated(tensors[node.input(1)].ints())
    if isinstance(op, Concat):
        axis = tensors[output].axis(op.axis)
        return source.repeated(tuple(len(node.inputs) if at == axis else 1 for at in range(len(shape))))
    if isinstance(op, Movement) and not isinstance(op, BroadcastTo):
        return _cut(source, node, output, tensors)
    return source.broadcast_to(shape)


def _permutation(node: Node, tensors: Tensors) -> list[int]:
    return list(map(tensors[node.output].axis, tensors[node.input(1)].ints()))


def _cut(source: Layout, node: Node, output: Operand, tensors: Tensors) -> Layout | None:
    assert isinstance(node.op, Movement)
    if (view := source.view()) is None:
        return None
    whole = Region(node.input(0), tensors[node.input(0)].shape, view.strides)
    part = node.op.source_of(node.outputs.index(output), whole, *tensors.inputs_of(node)[1:])
    return Layout.of(View(view.ref.at(part.start), part.strides), tensors[output].shape)
