"""Kernels whose arguments are set, so that a run only enqueues them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from onert_py.backends.opencl.device import LentKernel, require_own_process
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.errors import DeviceError
from onert_py.exec import Frame, IFunction
from onert_py.ir import Array, Operand
from onert_py.support.integers import power_of_two_below, round_up

Argument = Operand | Array | cl.Buffer | cl.Image | int | float
"""An operand fills a TENSOR parameter; an array is uploaded; numbers become int and float."""
_MOST_OVERRUN = 16
"""How many times longer than a launch should be one work-group may run. It cannot be split."""


@dataclass(frozen=True)
class KernelRun:
    kernel: str
    defines: Mapping[str, object]
    """Its build options. Launches with the same ones share a program, so extents belong in the arguments."""
    items: int
    arguments: Sequence[Argument]
    steps: int = 0
    """Roughly how many values an item loads or multiplies. 0 for a light one, which handles a span."""
    team: int = 0
    """How many work-items should share an item, or 0 if the kernel is not built for teams."""


class _Launch(NamedTuple):
    kernel: cl.Kernel
    size: tuple[int]
    group: tuple[int]
    offset: tuple[int] | None
    steps: int


class Launcher(IFunction):
    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory
        self._launches: list[_Launch] = []
        self._held: list[Any] = []
        """The kernels, and their buffers, which they do not keep alive."""
        self.signature: tuple[Hashable, ...] = ()
        """Two launchers of one layer that have the same do the same."""

    def add(self, lent: LentKernel, run: KernelRun, arguments: Sequence[Any], wanted_group: int) -> None:
        """As several launches, if one would be so long that a driver might take it for a hang."""
        device, kernel = self._memory.device, lent.kernel
        with device.failing_to(f"set up the {run.kernel} kernel"):
            kernel_limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
            group = power_of_two_below(min(max(wanted_group, run.team), kernel_limit, device.max_group))
            team = min(run.team, group) or 1
            work = (run.items, team) if run.team else (run.items,)
            for position, argument in enumerate([*map(np.int32, work), *arguments]):
                kernel.set_arg(position, argument)
        group_steps, allowed = run.steps * min(group // team, run.items), device.abilities.launch_steps
        if group_steps > _MOST_OVERRUN * allowed:
            raise DeviceError(
                "opencl",
                f"one work-group of the {run.kernel} kernel would hold up the OpenCL device {device.name!r} for too "
                "long; use smaller inputs or another backend",
            )
        size = round_up(run.items * team, group)
        stride = max(allowed // group_steps, 1) * group
        for start in range(0, size, stride):
            count = min(stride, size - start)
            offset = (start,) if start else None
            self._launches.append(_Launch(kernel, (count,), (group,), offset, count // group * group_steps))
        self._held += lent, *arguments
        tables = (each.tobytes() for each in run.arguments if isinstance(each, np.ndarray))
        numbers = (each for each in run.arguments if isinstance(each, int))
        self.signature += (hash((id(lent.program), work, group, *tables, *numbers)),)

    def absorb(self, following: IFunction) -> bool:
        if not isinstance(following, Launcher):
            return False
        self._launches += following._launches
        self._held += following._held
        return True

    def run(self, frame: Frame) -> None:
        self.enqueue()

    def enqueue(self) -> None:
        require_own_process()
        queue, enqueue = self._memory.queue, cl.enqueue_nd_range_kernel
        allowed, queued = self._memory.device.abilities.launch_steps, 0
        try:
            for kernel, size, group, offset, steps in self._launches:
                if queued + steps > allowed:  # some drivers make one job of all that is flushed together
                    queue.flush()
                    queued = 0
                enqueue(queue, kernel, size, group, offset)
                queued += steps
            queue.flush()
        except cl.Error as error:
            raise self._memory.device.failure("run a kernel", error) from error
