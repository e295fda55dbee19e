"""Finding an OpenCL device that works, and building programs for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache

import pyopencl as cl

from onert_py.backends.opencl.sources import source_of
from onert_py.backends.opencl.tuning import Tuning
from onert_py.errors import BackendError, DeviceError, OptionError
from onert_py.support.disk_cache import DiskCache

_INSTALL_A_DRIVER = "install the GPU vendor's driver, with its .icd file in /etc/OpenCL/vendors"
_MAX_BUFFER_BYTES = 2**31 - 2**20
"""Kernels index with 32-bit integers, and count a little past the end of a tensor."""


class Device:
    """A device with its context and its programs, which all sessions of the process share."""

    def __init__(self, handle: cl.Device) -> None:
        self.handle = handle
        self.number = list_devices().index(handle)
        self.name = handle.name.strip()
        with self.failing_to("be opened"):
            self.context = cl.Context([handle])
            self.is_unified = bool(handle.host_unified_memory)
        self.max_buffer_bytes = min(handle.max_mem_alloc_size, _MAX_BUFFER_BYTES)
        self.max_group = min(handle.max_work_group_size, handle.max_work_item_sizes[0])
        self._identity = f"{handle.platform.version}\n{self.name}\n{handle.version}\n{handle.driver_version}"
        self._programs: dict[tuple[str, str], cl.Program] = {}
        # A driver can list a device that its compiler does not know.
        lacks_avx512 = "lacks_avx512" in self.program("probe", {}).kernel_names
        width = handle.preferred_vector_width_float
        if lacks_avx512 and width > 8:
            # On Zen 4, PoCL 3.0 compiles for Zen 3 and breaks on any vector of 512 bits, such as 8 longs.
            width = 4
        self.tuning = Tuning.of(bool(handle.type & cl.device_type.CPU), width)

    def program(self, kernel: str, defines: Mapping[str, object]) -> cl.Program:
        options = " ".join(["-cl-std=CL1.2 -w", *(f"-D{name}={value}" for name, value in sorted(defines.items()))])
        if (kernel, options) not in self._programs:
            with self.failing_to(f"build the {kernel} kernel"):
                self._programs[kernel, options] = self._build(source_of(kernel), options)
        return self._programs[kernel, options]

    def _build(self, source: str, options: str) -> cl.Program:
        @cache
        def from_source() -> cl.Program:
            # False turns pyopencl's own cache off.
            return cl.Program(self.context, source).build(options, cache_dir=False)  # type: ignore[arg-type]

        binary = DiskCache("opencl").fetch(f"{self._identity}\n{options}\n{source}", lambda: from_source().binaries[0])
        if not from_source.cache_info().currsize:
            with suppress(cl.Error):  # a driver may refuse the binary of another build with the same version
                return cl.Program(self.context, [self.handle], [binary]).build(options)
        return from_source()

    @contextmanager
    def failing_to(self, action: str) -> Iterator[None]:
        try:
            yield
        except cl.Error as error:
            raise self.failure(action, error) from error

    def failure(self, action: str, error: cl.Error) -> DeviceError:
        """The driver's complaint in a line: the compiler's first error, if there is one."""
        diagnosis = re.search(r"error: (.*)", str(error))
        cause = diagnosis[1] if diagnosis else str(error).splitlines()[0]
        return DeviceError(
            "opencl", f"the OpenCL device {self.name!r} failed to {action} ({cause}); try a newer driver"
        )


def list_devices() -> list[cl.Device]:
    """GPUs first, and otherwise in the drivers' order."""
    require_own_process()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        raise BackendError(f"there is no OpenCL driver; {_INSTALL_A_DRIVER}") from None
    devices = []
    for platform in platforms:
        with suppress(cl.Error):  # how some platforms say that they have no device
            devices += platform.get_devices()
    if not devices:
        names = ", ".join(platform.name for platform in platforms)
        raise BackendError(f"the OpenCL drivers ({names}) have no device; {_INSTALL_A_DRIVER}")
    return sorted(devices, key=lambda device: not device.type & cl.device_type.GPU)


def open_device(choice: int | str | None = None) -> Device:
    """The first device that works among those that `choice` names: by position in the list, or by part of a name."""
    failures = []
    for handle in _chosen(list_devices(), choice):
        try:
            return _opened(handle)
        except BackendError as error:
            failures.append(str(error))
    raise BackendError("; ".join(failures))


def _chosen(devices: list[cl.Device], choice: int | str | None) -> list[cl.Device]:
    names = [f"{device.name.strip()} ({device.platform.name})" for device in devices]
    text = "" if choice is None else str(choice).strip().casefold()
    chosen = [
        device
        for position, (device, name) in enumerate(zip(devices, names))
        if (text == str(position) if text.isdecimal() else text in name.casefold())
    ]
    if not chosen:
        listing = ", ".join(f"{position}: {name}" for position, name in enumerate(names))
        raise OptionError(f"there is no OpenCL device {choice!r}; choose a number or part of a name from {listing}")
    return chosen


@cache
def _opened(handle: cl.Device) -> Device:
    return Device(handle)


@cache
def _first_process() -> int:
    return os.getpid()


def require_own_process() -> None:
    """A driver's threads do not survive fork, so that a child which used it would hang."""
    if _first_process() != os.getpid():
        raise BackendError(
            "OpenCL cannot be used in a process forked after it started; "
            "use multiprocessing's 'spawn' method, or fork before making the first OpenCL session"
        )
