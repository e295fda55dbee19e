"""Planning copies between tensors of any strides."""

from __future__ import annotations

import math

from onert_py.backends.cpu.kernels.transposition import Transposition
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.maps import copier, map_calls, map_tasks, narrowed
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.views import View, merged
from onert_py.backends.cpu.runtime.plan import Call, Ref, Task, nested, when
from onert_py.backends.cpu.target import Target
from onert_py.ir import Shape, Tensor
from onert_py.ir.dims import bounds, is_fixed, minimum, reaches, same
from onert_py.ir.size_class import typical
from onert_py.support.integers import power_of_two_below

_SMALLEST_BLOCK, _LARGEST_BLOCK = 4, 16


def copy_calls(shape: Shape, source: View, output: View, item_size: int, target: Target) -> Task:
    def one_by_one() -> Task:
        return map_calls(copier(item_size), shape, [source, output], target)

    found = _as_transposition(shape, source, output, item_size)
    if found is None:
        return one_by_one()
    (*further, matrices, rows, columns), *views = found
    most = min(max(target.vector_bytes // item_size, _SMALLEST_BLOCK), _LARGEST_BLOCK)
    block = [min(most, power_of_two_below(extent)) if is_fixed(extent) else most for extent in (rows, columns)]

    def in_blocks(index: Shape) -> Task:
        read, written = (view.at(*index) for view in views)
        streams = read.ref, read.strides[-3], read.strides[-2], written.ref, written.strides[-3], written.strides[-1]
        return [Call(Transposition(item_size, *block), [matrices, rows, columns, *streams])]

    fits = minimum(reaches(matrices, 1), reaches(rows, block[0]), reaches(columns, block[1]))
    return when(fits, lambda: nested(tuple(further), in_blocks)) + when(1 - fits, one_by_one)


def copy_tasks(shape: Shape, source: View, output: View, item_size: int, machine: Machine) -> Task:
    found = _as_transposition(shape, source, output, item_size)
    if found is None:
        return map_tasks(copier(item_size), shape, [source, output], machine)
    extents, *views = found
    axis = max(range(len(extents)), key=lambda at: typical(extents[at]))

    def task(part: Span) -> Task:
        own, (read, written) = narrowed(extents, views, axis, part)
        return copy_calls(own, read, written, item_size, machine.target)

    return shared_out(extents[axis], machine.task_count(math.prod(extents), 0.5), task, 2 * _LARGEST_BLOCK)


def _as_transposition(shape: Shape, source: View, output: View, item_size: int) -> tuple[Shape, View, View] | None:
    """The same walk in three or more axes: the source is contiguous along the last, the output along the previous."""
    shape, views = merged(shape, [source, output])
    columns, rows = (next((at for at, n in enumerate(view.strides) if same(n, item_size)), None) for view in views)
    if rows is None or columns is None or rows == columns:
        return None
    if min(bounds(shape[axis])[1] for axis in (rows, columns)) < _SMALLEST_BLOCK:
        return None
    others = sorted(set(range(len(shape))) - {rows, columns}, key=lambda axis: bounds(shape[axis])[1])
    order = *others, rows, columns
    source, output = (View(view.ref, (0, *(view.strides[axis] for axis in order))) for view in views)
    return (1, *(shape[axis] for axis in order)), source, output


def whole_copy(tensor: Tensor, source: Ref, output: Ref, machine: Machine) -> Task:
    size = tensor.dtype.itemsize
    return map_tasks(copier(size), (tensor.size,), [View(source, (size,)), View(output, (size,))], machine)


def patch_tasks(part: Tensor, source: Ref, corner: View, machine: Machine) -> Task:
    """Copy a whole tensor into a larger one."""
    size = part.dtype.itemsize
    return copy_tasks(part.shape, View.dense(source, part.shape, size), corner, size, machine)
