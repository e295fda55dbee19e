"""Asking a device what it can do, by running code on it. What a driver only claims is not believed."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import numpy as np
import pyopencl as cl

from onert_py.backends.opencl.tuning import MAX_LANES, Abilities
from onert_py.errors import DeviceError
from onert_py.support.integers import power_of_two_below

if TYPE_CHECKING:
    from onert_py.backends.opencl.device import Device

_HAS_X86, _HAS_AVX512, _HAS_VNNI = 1, 2, 4
_DOTS = {
    "cl_arm_integer_dot_product_accumulate_int8": "ARM_ACCUMULATING",
    "cl_khr_integer_dot_product": "KHR",
    "cl_arm_integer_dot_product_int8": "ARM",
}
_LAUNCH_SECONDS = 0.025
"""A twentieth of the time after which a Raspberry Pi's driver resets a job."""
_LEAST_LAUNCH_STEPS, _UNLIMITED = 2**24, 2**62
_PROBE_SECONDS, _PROBE_STEPS, _MOST_PROBE_ITEMS = 0.003, 64, 2**24


def probe(device: Device) -> Abilities:
    handle, queue = device.handle, cl.CommandQueue(device.context)
    kernel = cl.Kernel(device.program("probe", {}), "probe")
    features = np.zeros(1, np.int32)
    buffers = _buffer(device, features), _buffer(device, np.zeros((4096, 4), np.float32))
    kernel.set_args(*buffers, np.int32(_PROBE_STEPS))
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
    cl.enqueue_copy(queue, features, buffers[0])

    lanes = _cpu_lanes(handle.preferred_vector_width_float, features.item()) if device.is_cpu else 4
    extensions = handle.extensions.split()
    dots = [dot for extension, dot in _DOTS.items() if extension in extensions]
    dots += ["VNNI"] * bool(features & _HAS_VNNI) + ["X86"] * bool(features & _HAS_X86)
    return Abilities(
        is_cpu=device.is_cpu,
        lanes=lanes,
        launch_steps=_UNLIMITED if device.is_cpu else _launch_steps(queue, kernel),
        dot=next((dot for dot in dots if is_exact(device, dot, lanes)), None),
        has_half="cl_khr_fp16" in extensions and not device.is_cpu,
        has_images=bool(handle.image_support),
        prefers_images=bool(handle.image_support) and "qualcomm" in handle.vendor.casefold(),
    )


def is_exact(device: Device, dot: str, lanes: int) -> bool:
    weights = np.resize(np.array([-128, -128, 127, -1, 127, 127, 5], np.int8), (lanes, 4))
    values = np.array([128, 128, 255, 127], np.uint8).view(np.uint8 if dot == "VNNI" else np.int8)
    defines = {"DOT": dot, "LANES": lanes, "NUMBER": "int", "OUTPUT": "int"}
    try:
        kernel = cl.Kernel(device.program("dot_probe", defines), "dot_probe")
    except DeviceError:
        return False
    sums, queue = np.zeros(lanes, np.int32), cl.CommandQueue(device.context)
    buffers = _buffer(device, sums), _buffer(device, np.append(weights, values.view(np.int8)))
    kernel.set_args(*buffers)
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
    cl.enqueue_copy(queue, sums, buffers[0])
    return np.array_equal(sums, 1 + weights.astype(int) @ values)


def _cpu_lanes(preferred: int, features: int) -> int:
    if features & _HAS_X86 and not features & _HAS_AVX512 and preferred > 8:
        # On Zen 4, PoCL 3.0 compiles for Zen 3, and its library breaks on any vector of 512 bits, such as 8 longs.
        return 4
    return power_of_two_below(min(max(preferred, 4), MAX_LANES))


def _launch_steps(queue: cl.CommandQueue, kernel: cl.Kernel) -> int:
    """From ever larger launches, until one is long enough to time."""

    def seconds_for(items: int) -> float:
        start = time.perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, (items,), None).wait()
        return time.perf_counter() - start

    items = 64
    # A driver may compile again for a new size, so each is run twice.
    while (seconds := min(seconds_for(items), seconds_for(items))) < _PROBE_SECONDS and items < _MOST_PROBE_ITEMS:
        items *= 4
    steps_a_second = 4 * items * _PROBE_STEPS / seconds
    return power_of_two_below(max(int(steps_a_second * _LAUNCH_SECONDS), _LEAST_LAUNCH_STEPS))


def _buffer(device: Device, values: np.typing.NDArray[np.generic]) -> cl.Buffer:
    return cl.Buffer(device.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
