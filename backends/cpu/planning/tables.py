"""Tables that follow from extents: worked out now if those are numbers, and otherwise by a kernel in each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onert_py.backends.cpu.runtime.plan import Call, Constant, KernelSpec, Plan, Ref, Temporary
from onert_py.ir import Array
from onert_py.ir.dims import is_fixed


def tabulated(
    plan: Plan, values: Callable[[], Array], kernel: KernelSpec, arguments: Sequence[Ref | int], size: int
) -> Ref:
    """Of the values. The kernel writes the same ones at its first argument, and may use `size` bytes there."""
    if is_fixed(*arguments):
        return Ref(Constant(values()))
    table = plan.reserve(size, Temporary.SHARED)
    plan.calls.append(Call(kernel, [table, *arguments]))
    return table
