"""Machine code in memory."""

from __future__ import annotations

import copy
import ctypes
import mmap
import os
import weakref
from ctypes import c_int, c_long, c_size_t, c_void_p

from onert_py.errors import BackendError

_LIBC = ctypes.CDLL(None)
_mmap = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_int, c_int, c_int, c_long, use_errno=True)(("mmap", _LIBC))
_mprotect = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_int)(("mprotect", _LIBC))
_munmap = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t)(("munmap", _LIBC))
_RUNNABLE = mmap.PROT_READ | mmap.PROT_EXEC
_MAP_FAILED = c_void_p(-1).value


class Code:
    """Executable memory, which lasts as long as this object.

    On Arm the kernel brings the instruction cache up to date as the pages become executable.
    """

    def __init__(self, image: bytes | memoryview) -> None:
        self._memory: mmap.mmap | _MappedFile = mmap.mmap(-1, len(image), flags=mmap.MAP_PRIVATE)
        self._memory.write(image)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        if _mprotect(self.address, len(image), _RUNNABLE):
            self._memory = _MappedFile(image)
            self.address = self._memory.address

    def at(self, offset: int) -> Code:
        """A later entry point of the same memory."""
        entry = copy.copy(self)
        entry.address += offset
        return entry


class _MappedFile:
    """Pages that were never writable, as MemoryDenyWriteExecute demands. Python's mmap would hold a descriptor each."""

    def __init__(self, image: bytes | memoryview) -> None:
        try:
            with open(os.memfd_create("onert_py"), "wb") as file:
                file.write(image)
                file.flush()
                self.address: int = _mmap(None, len(image), _RUNNABLE, mmap.MAP_PRIVATE, file.fileno(), 0)
                if self.address == _MAP_FAILED:
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        except OSError as error:
            raise BackendError(
                f"this system forbids generated code ({error.strerror}); allow the memfd_create system call, "
                "or set MemoryDenyWriteExecute=no"
            ) from None
        weakref.finalize(self, _munmap, self.address, len(image)).atexit = False
