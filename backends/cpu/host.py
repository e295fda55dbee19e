"""What this machine offers: instructions, cores and cache."""

from __future__ import annotations

import ctypes
import math
import os
import platform
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from onert_py.backends.cpu.target import PROCESSORS, TARGETS, Target
from onert_py.errors import BackendError

MAX_DEFAULT_THREADS = 8
_CPUS, _CPU_INFO = Path("/sys/devices/system/cpu"), Path("/proc/cpuinfo")
_CGROUPS, _OWN_CGROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_AT_HWCAP, _AT_HWCAP2 = 16, 26
_HWCAP_BITS = {
    "aarch64": {
        "neon": (_AT_HWCAP, 1),
        "fullfp16": (_AT_HWCAP, 10),
        "dotprod": (_AT_HWCAP, 20),
        "i8mm": (_AT_HWCAP2, 13),
    },
    "armv7": {"neon": (_AT_HWCAP, 12)},
}
_OUT_OF_ORDER_PARTS = {0x41D0A, 0x41D0B, 0x41D0C, 0x41D0D, 0x41D41}
"""The implementer and part number of the Cortex-A75 and A76, Neoverse N1, and Cortex-A77 and A78."""


def processor(name: str) -> tuple[Target, int]:
    """The instructions, and the level-2 cache of a core, of "host" or of one of PROCESSORS."""
    return (host_target(), cache_bytes()) if name == "host" else PROCESSORS[name]


def runnable_targets() -> list[Target]:
    """Every target that this CPU can run, the best last."""
    family = (target for target in TARGETS.values() if target.architecture == architecture())
    return [target for target in family if target.features <= features()]


def host_target() -> Target:
    if not runnable_targets():
        raise BackendError("generated kernels need Linux on 64-bit Arm, or on x86-64 with SSE4.2")
    best = runnable_targets()[-1]
    if best.is_arm:
        return replace(best, is_out_of_order=best.has("dotprod") and _has_only_big_cores())
    return replace(best, reads_in_one_stream=_cpu_info("vendor_id") == ["AuthenticAMD"])


def _has_only_big_cores() -> bool:
    """Whatever the affinity, which may change while the code is in use."""
    registers = [int(path.read_text(), 16) for path in _CPUS.glob("cpu*/regs/identification/midr_el1")]
    parts = {(midr >> 24 << 12) | (midr >> 4 & 0xFFF) for midr in registers}
    return bool(parts) and parts <= _OUT_OF_ORDER_PARTS


def architecture() -> str:
    """Of this Python, which may be a 32-bit program on a 64-bit kernel."""
    machine = platform.machine()
    if sys.platform != "linux":
        return f"{sys.platform} {machine}"
    if sys.maxsize < 2**32:
        return "armv7" if machine in ("armv7l", "armv8l", "aarch64") else f"32-bit {machine}"
    return machine


@cache
def features() -> frozenset[str]:
    """From the kernel, which also knows what the system has switched off."""
    if bits := _HWCAP_BITS.get(architecture()):
        getauxval = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))
        return frozenset(name for name, (word, bit) in bits.items() if getauxval(word) >> bit & 1)
    if architecture() != "x86_64":
        return frozenset()
    return frozenset(flag.replace("sse4_", "sse4.").replace("_", "") for flag in _cpu_info("flags"))


@cache
def _cpu_info(field: str) -> list[str]:
    """The words that the first core has there."""
    with _CPU_INFO.open() as lines:
        return next((line.partition(":")[2].split() for line in lines if line.startswith(field)), [])


def default_threads() -> int:
    """The big cores within the affinity mask and the cgroup's quota. Little cores would hold the others back."""
    capacities = [int(_setting(_CPUS / f"cpu{core}/cpu_capacity", "1")) for core in os.sched_getaffinity(0)]
    big_cores = sum(capacity >= 0.7 * max(capacities) for capacity in capacities)
    return min(big_cores, MAX_DEFAULT_THREADS, *_quotas())


def _quotas() -> list[int]:
    """In cores. A container's lies at the root; a service's at its own cgroup, or at one above."""
    own = Path(_setting(_OWN_CGROUP, "").partition("0::/")[2].strip())
    limits = (_setting(_CGROUPS / group / "cpu.max", "max 1").split() for group in (own, *own.parents))
    return [math.ceil(int(quota) / int(period)) for quota, period in limits if quota != "max"]


@cache
def cache_bytes() -> int:
    """A core's share of the level-2 cache. Many boards do not say; theirs is small."""
    core = _CPUS / f"cpu{max(os.sched_getaffinity(0))}"
    if not (core / "cache/index2/size").exists():
        return 256 << 10
    size = int((core / "cache/index2/size").read_text().rstrip("K\n")) << 10
    sharers, siblings = (
        _mask_size(core / name) for name in ("cache/index2/shared_cpu_map", "topology/thread_siblings")
    )
    return min(size // max(sharers // siblings, 1), 2 << 20)


def _mask_size(path: Path) -> int:
    return int(_setting(path, "1").replace(",", ""), 16).bit_count() or 1


def _setting(path: Path, default: str) -> str:
    return path.read_text() if path.exists() else default
