"""Finding an OpenCL device that works, and building programs for it."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache

import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

from onert_py.backends.opencl.drivers import why_no_device, why_no_platform
from onert_py.backends.opencl.probe import probe
from onert_py.backends.opencl.sources import source_of
from onert_py.backends.opencl.tuning import Tuning
from onert_py.errors import BackendError, DeviceError, OptionError
from onert_py.support.disk_cache import DiskCache

_MAX_BUFFER_BYTES = 2**31 - 2**20
"""Kernels index with 32-bit integers, and count a little past the end of a tensor."""


class LentKernel:
    """A kernel object that nobody else sets the arguments of. pyopencl leaks with each new one, so they are reused."""

    def __init__(self, program: cl.Program, kernel: cl.Kernel, idle: list[cl.Kernel]) -> None:
        self.program, self.kernel, self._idle = program, kernel, idle

    def __del__(self) -> None:
        self._idle.append(self.kernel)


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
        self.identity = f"{handle.platform.version}\n{self.name}\n{handle.version}\n{handle.driver_version}"
        self._programs: dict[tuple[str, str], cl.Program] = {}
        self._idle_kernels: dict[cl.Program, list[cl.Kernel]] = {}
        self.is_cpu = bool(handle.type & cl.device_type.CPU) and not is_gpu(handle)
        with self.failing_to("run a first kernel"):  # a driver can list a device that its compiler does not know
            self.abilities = probe(self)
        self.tuning = Tuning.default(self.abilities)

    def program(self, kernel: str, defines: Mapping[str, object]) -> cl.Program:
        defines = {**defines, "ON_CPU": 1} if self.is_cpu else defines
        options = " ".join(["-cl-std=CL1.2 -w", *(f"-D{name}={value}" for name, value in sorted(defines.items()))])
        if (kernel, options) not in self._programs:
            with self.failing_to(f"build the {kernel} kernel"):
                self._programs[kernel, options] = self._build(source_of(kernel), options)
        return self._programs[kernel, options]

    def lend(self, name: str, program: cl.Program) -> LentKernel:
        idle = self._idle_kernels.setdefault(program, [])
        with suppress(IndexError):  # another thread may take the last
            return LentKernel(program, idle.pop(), idle)
        with self.failing_to(f"set up the {name} kernel"):
            return LentKernel(program, cl.Kernel(program, name), idle)

    def _build(self, source: str, options: str) -> cl.Program:
        @cache
        def from_source() -> cl.Program:
            # False turns pyopencl's own cache off.
            return cl.Program(self.context, source).build(options, cache_dir=False)  # type: ignore[arg-type]

        if has_src_build_cache(self.handle):  # and asking PoCL for a binary would have it compile once more
            return from_source()
        binary = DiskCache("opencl").fetch(f"{self.identity}\n{options}\n{source}", lambda: from_source().binaries[0])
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
        except (OSError, sqlite3.Error) as error:
            cure = "set XDG_CACHE_HOME to a writable folder, or PYOPENCL_NO_CACHE=1"
            raise DeviceError("opencl", f"pyopencl cannot use its cache ({error}); {cure}") from error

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
        raise BackendError(why_no_platform()) from None
    devices = []
    for platform in platforms:
        with suppress(cl.Error):  # how some platforms say that they have no device
            devices += platform.get_devices()
    if not devices:
        raise BackendError(why_no_device([platform.name for platform in platforms]))
    return sorted(devices, key=is_gpu, reverse=True)


def is_gpu(handle: cl.Device) -> bool:
    return bool(handle.type & cl.device_type.GPU)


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
