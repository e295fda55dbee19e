"""Kernels whose arguments are set, so that a run only enqueues them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from onert_py.backends.opencl.device import require_own_process
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.exec import Frame, IFunction
from onert_py.support.integers import round_up


class Launcher(IFunction):
    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory
        self._launches: list[tuple[cl.Kernel, tuple[int], tuple[int]]] = []
        self._arguments: list[Any] = []
        """A kernel does not keep its buffers alive."""

    def add(self, program: cl.Program, name: str, arguments: Sequence[Any], items: int, wanted_group: int) -> None:
        """Each launch has a kernel object of its own, so that bindings and executions never share arguments."""
        device = self._memory.device
        with device.failing_to(f"set up the {name} kernel"):
            kernel = cl.Kernel(program, name)
            for position, argument in enumerate(arguments):
                kernel.set_arg(position, argument)
            kernel_limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
        group = min(wanted_group, kernel_limit, device.max_group)
        self._launches.append((kernel, (round_up(items, group),), (group,)))
        self._arguments += arguments

    def absorb(self, following: IFunction) -> bool:
        if not isinstance(following, Launcher):
            return False
        self._launches += following._launches
        self._arguments += following._arguments
        return True

    def run(self, frame: Frame) -> None:
        require_own_process()
        queue, enqueue = self._memory.queue, cl.enqueue_nd_range_kernel
        try:
            for kernel, items, group in self._launches:
                enqueue(queue, kernel, items, group)
            queue.flush()
        except cl.Error as error:
            raise self._memory.device.failure("run a kernel", error) from error
