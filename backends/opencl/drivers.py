"""Why pyopencl finds no device, and the cure."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

VENDORS = Path("/etc/OpenCL/vendors")
LIBRARY_FOLDERS = [
    Path(parent, name)
    for parent in ("/vendor", "/system/vendor", "/usr", "/usr/local")
    for name in ("lib64", "lib", "lib/aarch64-linux-gnu", "lib/arm-linux-gnueabihf", "lib/x86_64-linux-gnu")
]
_DRIVER_NAMES = "libOpenCL_adreno.so*", "libmali.so*", "libMali.so*", "libMaliOpenCL.so*", "egl/libGLES_mali.so"
_INSTALL = f"install the GPU vendor's driver, with its .icd file in {VENDORS}"
_REBUILD = "build pyopencl on the system's own library: pip install --force-reinstall --no-binary pyopencl pyopencl"
_EMPTY_PLATFORM_CURES = {
    "rusticl": "name the GPU's Mesa driver in RUSTICL_ENABLE, as in RUSTICL_ENABLE=v3d",
    "Portable Computing Language": "PoCL needs a folder that it can write, which POCL_CACHE_DIR may name",
}


def why_no_platform() -> str:
    return why_a_driver_is_missed() or f"there is no OpenCL driver; {_INSTALL}"


def why_no_device(platforms: Sequence[str]) -> str:
    cures = [cure for name, cure in _EMPTY_PLATFORM_CURES.items() if name in platforms]
    problem = f"the OpenCL drivers ({', '.join(platforms)}) have no device"
    last_resort = f"or {_INSTALL}" if cures else _INSTALL
    return "; ".join([problem, *cures, why_a_driver_is_missed() or last_resort])


def why_a_driver_is_missed() -> str | None:
    """For when no GPU is listed. pyopencl's wheel has a loader of its own, which only knows .icd files."""
    registered = dict(_registered())
    names = {Path(library).name.partition(".so")[0] for library in registered.values()}
    for driver in _installed():
        if driver.name.partition(".so")[0] in names:
            return (
                f"the driver {driver} is installed and registered, but gives pyopencl's loader no device; "
                f"unset OCL_ICD_VENDORS and check your access to the GPU, or else {_REBUILD}"
            )
        return (
            f"the driver {driver} is installed, but pyopencl's loader cannot see it; register it with "
            f"echo {shlex.quote(str(driver))} > {VENDORS / 'gpu.icd'}, or else {_REBUILD}"
        )
    for entry, library in registered.items():
        if not library or (os.path.isabs(library) and not os.path.exists(library)):
            return f"{entry} names the driver {library!r}, which does not exist; correct that file, or {_INSTALL}"
    return None


def _registered() -> Iterator[tuple[Path, str]]:
    for entry in sorted(VENDORS.glob("*.icd")):
        with suppress(OSError):
            yield entry, entry.read_text(errors="replace").strip()


def _installed() -> Iterator[Path]:
    for folder in filter(os.path.isdir, LIBRARY_FOLDERS):
        for pattern in _DRIVER_NAMES:
            yield from sorted(folder.glob(pattern))
        # Android's own library is the vendor's driver. Elsewhere that name is only another loader.
        if "vendor" in folder.parts:
            yield from folder.glob("libOpenCL.so")
