"""Planning copies between tensors of any strides."""

from __future__ import annotations

import math
from itertools import product

from onert_py.backends.cpu.kernels.transposition import Transposition
from onert_py.backends.cpu.machine import Machine, parts
from onert_py.backends.cpu.planning.maps import copier, map_calls, map_tasks
from onert_py.backends.cpu.planning.views import View, merged
from onert_py.backends.cpu.runtime.plan import Call, Task
from onert_py.backends.cpu.target import Target
from onert_py.ir import Shape
from onert_py.support.integers import power_of_two_below

_SMALLEST_BLOCK, _LARGEST_BLOCK = 4, 16
_MAX_CALLS = 256


def copy_calls(shape: Shape, source: View, output: View, item_size: int, target: Target) -> list[Call]:
    found = _as_transposition(shape, source, output, item_size)
    if found is None:
        return map_calls(copier(item_size), shape, [source, output], target)
    (*unrolled, matrices, rows, columns), source, output = found
    most = min(max(target.vector_bytes // item_size, _SMALLEST_BLOCK), _LARGEST_BLOCK)
    kernel = Transposition(item_size, *(min(most, power_of_two_below(extent)) for extent in (rows, columns)))
    calls = []
    for indices in product(*map(range, unrolled)):
        read = source.at(*indices).ref, source.strides[-3], source.strides[-2]
        written = output.at(*indices).ref, output.strides[-3], output.strides[-1]
        calls.append(Call(kernel, [matrices, rows, columns, *read, *written]))
    return calls


def copy_tasks(shape: Shape, source: View, output: View, item_size: int, machine: Machine) -> list[Task]:
    found = _as_transposition(shape, source, output, item_size)
    if found is None:
        return map_tasks(copier(item_size), shape, [source, output], machine)
    shape, *views = found
    axis, tasks = shape.index(max(shape)), []
    for part in parts(range(shape[axis]), machine.task_count(math.prod(shape) / 2), 2 * _LARGEST_BLOCK):
        source, output = (view.at(*[0] * axis, part.start) for view in views)
        tasks.append(
            copy_calls((*shape[:axis], len(part), *shape[axis + 1 :]), source, output, item_size, machine.target)
        )
    return tasks


def _as_transposition(shape: Shape, source: View, output: View, item_size: int) -> tuple[Shape, View, View] | None:
    """The same walk in three or more axes: the source is contiguous along the last, the output along the previous."""
    shape, views = merged(shape, [source, output])
    if not all(item_size in view.strides for view in views):
        return None
    columns, rows = (view.strides.index(item_size) for view in views)
    others = sorted(set(range(len(shape))) - {rows, columns}, key=shape.__getitem__)
    calls = math.prod(shape[axis] for axis in others[:-1])
    if rows == columns or min(shape[rows], shape[columns]) < _SMALLEST_BLOCK or calls > _MAX_CALLS:
        return None
    order = *others, rows, columns
    source, output = (View(view.ref, (0, *(view.strides[axis] for axis in order))) for view in views)
    return (1, *(shape[axis] for axis in order)), source, output
