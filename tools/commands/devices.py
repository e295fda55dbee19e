"""What this machine offers, and the cure for what it lacks."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from onert_py.errors import BackendError
from onert_py.tools.commands.cache import described as described_cache
from onert_py.tools.report import Report
from onert_py.tools.report.machine import machine, machine_text
from onert_py.tools.report.terminal import joined, say

_OPTIONAL = {
    "PIL": ("pillow", "pictures"),
    "h5py": ("h5py", "HDF5 files"),
    "onnx": ("onnx", "ONNX models"),
    "tokenizers": ("tokenizers", "language models"),
    "jinja2": ("jinja2", "chat templates"),
}


def add_arguments(parser: ArgumentParser) -> None:
    pass


def execute(args: Namespace) -> Report:
    missing = [f"{use} need: pip install {name}" for module, (name, use) in _OPTIONAL.items() if not find_spec(module)]
    return {
        "machine": machine(),
        "cpu": _probed(_cpu),
        "opencl": _probed(_opencl),
        "cache": described_cache(),
        "missing": missing,
    }


def _probed(probe: Callable[[], Report]) -> Report:
    try:
        return probe()
    except BackendError as error:
        return {"unavailable": str(error)}
    except ImportError as error:
        return {"unavailable": f"{error}; pip install {(error.name or '').split('.')[0]}"}


def _cpu() -> Report:
    import llvmlite

    from onert_py.backends.cpu.host import default_threads, host_target

    target = host_target()
    chosen = {"target": target.name, "features": sorted(target.features), "default_threads": default_threads()}
    return {**chosen, "llvmlite": llvmlite.__version__}


def _opencl() -> Report:
    from onert_py.backends.opencl.device import is_gpu, list_devices, open_device
    from onert_py.backends.opencl.drivers import why_a_driver_is_missed
    from onert_py.backends.opencl.table import TuningTable

    def abilities(number: int) -> Report:
        device = open_device(number)
        found = {"dot_product": device.abilities.dot, "half_arithmetic": device.abilities.has_half}
        return {"works": True, **found, "tuned_layers": len(TuningTable(device).entries)}

    devices = list_devices()
    missed = None if any(map(is_gpu, devices)) else why_a_driver_is_missed()
    return ({"missed_driver": missed} if missed else {}) | {
        "devices": [
            {
                "name": device.name.strip(),
                "platform": device.platform.name,
                "version": device.version,
                "compute_units": device.max_compute_units,
                "memory_bytes": device.global_mem_size,
                **_probed(partial(abilities, number)),
            }
            for number, device in enumerate(devices)
        ]
    }


def show(report: Report) -> None:
    cpu, opencl, cache = report["cpu"], report["opencl"], report["cache"]
    say(machine_text(report["machine"]), "", "cpu")
    if "target" in cpu:
        say(f"  target {cpu['target']}, default threads {cpu['default_threads']}", f"  {joined(cpu['features'])}")
    _show_cure(cpu)
    say("opencl")
    for number, device in enumerate(opencl.get("devices", ())):
        size = f"{device['compute_units']} compute units, {device['memory_bytes'] >> 20} MiB"
        say(f"  {number}: {device['name']} ({device['platform']})", f"     {device['version']}, {size}")
        if device.get("works"):
            dot = device["dot_product"] or "none"
            half = "yes" if device["half_arithmetic"] else "no"
            say(f"     8-bit dot product: {dot}, half arithmetic: {half}, tuned layers: {device['tuned_layers']}")
        _show_cure(device, indent=5)
    if "missed_driver" in opencl:
        say(f"  no GPU: {opencl['missed_driver']}")
    _show_cure(opencl)
    say("cache", f"  {cache['folder']}: {cache['entries']} entries, {cache['bytes'] / 2**20:.1f} MiB")
    _show_cure(cache)
    say(*report["missing"])


def _show_cure(section: Report, indent: int = 2) -> None:
    if "unavailable" in section:
        say(f"{' ' * indent}unavailable: {section['unavailable']}")
