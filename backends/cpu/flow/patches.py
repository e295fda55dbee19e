"""Writing rows of a buffer as Keras's converter spells it: slice before them, slice after them, and concatenate."""

from __future__ import annotations

from collections.abc import Sequence

from onert_py.backends.cpu.flow.storage import Storage
from onert_py.backends.cpu.planning.copies import patch_tasks, whole_copy
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Plan, Ref
from onert_py.exec.copies import copies_of
from onert_py.ir import Links, Node, Tensor
from onert_py.ir.dims import same
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ops.movement import Concat
from onert_py.ops.slicing import Slice, StridedSlice


def flanks(node: Node, links: Links) -> list[Node]:
    """The slices that give a Concat its first and last part, if both are of one tensor and serve nothing else."""
    if not isinstance(node.op, Concat) or len(set(node.inputs)) != len(node.inputs) or len(node.inputs) < 3:
        return []
    feeders = (links.sole_feeder(node.inputs[at], node) for at in (0, -1))
    slices = [each for each in feeders if each and isinstance(each.op, Slice | StridedSlice)]
    return slices if len(slices) == 2 and slices[0].input(0) is slices[1].input(0) else []


def patch_plan(concat: Node, slices: Sequence[Node], storage: Storage) -> Plan | None:
    """None unless each slice goes back to where it came from."""
    assert isinstance(concat.op, Concat)
    source = slices[0].input(0)
    tensors = Tensors((x, storage.known[x]) for x in concat.present_inputs[1:-1])
    tensors.update((x, storage.known[x]) for each in slices for x in each.present_inputs)
    tensors.propagate([*slices, concat])
    buffer = tensors[source]
    if tensors[concat.output].shape != buffer.shape:
        return None
    axis, strides = buffer.axis(concat.op.axis), dense_strides(buffer.shape)
    before, after = (tensors[each.output].shape[axis] for each in slices)
    for each, start in zip(slices, (0, buffer.shape[axis] - after)):
        for _, region in copies_of(each, tensors):
            axes = zip(region.shape, region.strides, strides)
            is_dense = all(same(extent, 1) or same(stride, dense) for extent, stride, dense in axes)
            if not is_dense or region.start != start * strides[axis]:
                return None
    output, patches = View.dense(Ref(concat.output), buffer.shape, buffer.dtype.itemsize), []
    for part in concat.present_inputs[1:-1]:
        patches += patch_tasks(tensors[part], storage.ref(part), output.at(*[0] * axis, before), storage.machine)
        before += tensors[part].shape[axis]
    storage.define(concat.output, Tensor(concat.output.element, buffer.shape))
    return Plan(whole_copy(buffer, storage.ref(source), output.ref, storage.machine) + patches, in_place=patches)
