"""The backend that runs OpenCL C kernels on a device, through pyopencl."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import platformdirs

from onert_py.errors import BackendError
from onert_py.options import Options
from onert_py.plugin import Backend, GraphTransformer

if TYPE_CHECKING:
    from onert_py.backends.opencl.memory import DeviceMemory


class OpenClBackend(Backend):
    name = "opencl"
    memory: DeviceMemory

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        try:
            from onert_py.backends.opencl.device import open_device
        except ImportError as error:
            raise BackendError(f"pyopencl cannot be imported ({error}); install it with pip") from None
        from onert_py.backends.opencl.memory import DeviceMemory
        from onert_py.backends.opencl.registry import kernel_registry
        from onert_py.backends.opencl.table import TuningTable

        self.memory = DeviceMemory(open_device(options.device), options.fp16)
        self.kernels = kernel_registry()
        self.table = TuningTable(self.memory.device)
        self.device_id = self.memory.device.number
        self.compute_stream = self.memory.queue

    def sync(self) -> None:
        self.memory.finish()

    def transformers(self) -> Sequence[GraphTransformer]:
        from onert_py.backends.opencl.fusion import OpenClEpilogueFusion

        return [OpenClEpilogueFusion()]


def _has_a_cache_folder() -> bool:
    """For pyopencl, which would fail on its first kernel without one."""
    try:
        folder = platformdirs.user_cache_path("pytools", ensure_exists=True)
    except (OSError, RuntimeError):  # the second, if the user has no home
        return False
    return os.access(folder, os.W_OK)


if not _has_a_cache_folder():
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")  # it is read when pyopencl is imported
