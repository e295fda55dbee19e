"""Tensors on the device, and the queue that orders all work on them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyopencl as cl

from onert_py.backends.opencl.device import Device, require_own_process
from onert_py.backends.opencl.tuning import SPARE_VALUES
from onert_py.errors import DeviceError
from onert_py.exec import ITensor, Memory
from onert_py.ir import Array, Storage, Tensor
from onert_py.support.integers import power_of_two_above

IMAGE_WIDTH = 1024
_CHANNEL_TYPES = {
    "float32": cl.channel_type.FLOAT,
    "float16": cl.channel_type.HALF_FLOAT,
    "int8": cl.channel_type.SIGNED_INT8,
    "int16": cl.channel_type.SIGNED_INT16,
    "int32": cl.channel_type.SIGNED_INT32,
}


class DeviceMemory(Memory):
    """Tensors are row-major. Each is followed by spare values, so that a kernel may load whole vectors at its end."""

    name = "opencl"
    alignment = 128

    def __init__(self, device: Device, fp16: bool) -> None:
        self.device = device
        self.fp16 = fp16
        self.max_buffer_bytes = device.max_buffer_bytes
        self._scratch: dict[int, cl.Buffer] = {}
        with device.failing_to("make a queue"):
            self.queue = cl.CommandQueue(device.context)

    def stored(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type that holds values of `dtype` on the device."""
        return np.dtype(np.float16) if self.fp16 and dtype == np.float32 else dtype

    def size_of(self, tensor: Tensor) -> int:
        return (tensor.size + SPARE_VALUES) * self.stored(tensor.dtype).itemsize

    def allocate(self, size: int) -> cl.Buffer:
        # Only memory allocated in this way is mapped without a copy.
        mappable = cl.mem_flags.ALLOC_HOST_PTR if self.device.is_unified else 0
        return self._buffer(cl.mem_flags.READ_WRITE | mappable, size)

    def scratch(self, number: int, size: int) -> cl.Buffer:
        """Layers run one after another, so the first scratch tensors of all share a buffer, and so on."""
        if number not in self._scratch or self._scratch[number].size < size:
            self._scratch[number] = self.allocate(max(min(power_of_two_above(size), self.max_buffer_bytes), size))
        return self._scratch[number]

    def upload(self, values: Array) -> cl.Buffer:
        """A constant buffer with the values, in their own type."""
        padded = np.concatenate([values.ravel(), np.zeros(SPARE_VALUES, values.dtype)])
        return self._buffer(cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, padded.nbytes, padded)

    def upload_image(self, values: Array) -> cl.Image:
        """With four values in each pixel."""
        require_own_process()
        rows = np.pad(values.ravel(), (0, -values.size % (4 * IMAGE_WIDTH))).reshape(-1, IMAGE_WIDTH, 4)
        self.require_room(rows.nbytes)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        image_format = cl.ImageFormat(cl.channel_order.RGBA, _CHANNEL_TYPES[values.dtype.name])
        with self.device.failing_to(f"allocate an image of {rows.nbytes:,} bytes"):
            return cl.create_image(self.device.context, flags, image_format, (IMAGE_WIDTH, len(rows)), hostbuf=rows)

    def as_stored(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return values.astype(self.stored(values.dtype), copy=False)

    def tensor(self, buffer: cl.Buffer, storage: Storage) -> DeviceTensor:
        return (MappedTensor if self.device.is_unified else DeviceTensor)(self, buffer, storage)

    def finish(self) -> None:
        require_own_process()
        with self.device.failing_to("finish its work"):
            self.queue.finish()

    def require_room(self, size: int) -> None:
        device = self.device
        if size > device.max_buffer_bytes:
            raise DeviceError(
                self.name,
                f"a buffer of {size:,} bytes is past the limit of {device.max_buffer_bytes:,} on the OpenCL device "
                f"{device.name!r}; use smaller inputs, fp16 or another backend",
            )

    def _buffer(self, flags: int, size: int, values: Array | None = None) -> cl.Buffer:
        require_own_process()
        self.require_room(size)
        with self.device.failing_to(f"allocate {size:,} bytes"):
            return cl.Buffer(self.device.context, flags, size, values)


class DeviceTensor(ITensor):
    """Reading one waits for the queue."""

    def __init__(self, memory: DeviceMemory, buffer: cl.Buffer, storage: Storage) -> None:
        super().__init__(buffer, storage)
        self._memory = memory
        self._dtype = memory.stored(storage.element.dtype)
        self._size = math.prod(storage.shape)
        self._sending: cl.Event | None = None

    def read(self) -> Array:
        require_own_process()
        values = np.empty(self.storage.shape, self.storage.element.dtype)
        if self._size:
            with self._memory.device.failing_to("finish its work"):
                self._copy_to(values)
        return values

    def write(self, values: Array) -> None:
        require_own_process()
        if self._size:
            with self._memory.device.failing_to("take an input"):
                self._copy_from(self._memory.as_stored(values))

    def send(self, values: Array) -> None:
        """Like write(), but it does not wait for the work before it. The values must never change."""
        require_own_process()
        if self._size:
            stored, offset = np.ascontiguousarray(self._memory.as_stored(values)), self.storage.offset
            with self._memory.device.failing_to("take an input"):
                # The event keeps the values alive, and would wait if it were dropped.
                self._sending = cl.enqueue_copy(
                    self._memory.queue, self.buffer, stored, dst_offset=offset, is_blocking=False
                )

    def _copy_to(self, values: Array) -> None:
        stored = values if values.dtype == self._dtype else np.empty(values.shape, self._dtype)
        cl.enqueue_copy(self._memory.queue, stored, self.buffer, src_offset=self.storage.offset)
        values[...] = stored

    def _copy_from(self, stored: Array) -> None:
        cl.enqueue_copy(self._memory.queue, self.buffer, np.ascontiguousarray(stored), dst_offset=self.storage.offset)


class MappedTensor(DeviceTensor):
    """In memory that the device shares with the host."""

    def _copy_to(self, values: Array) -> None:
        mapped = self._map(cl.map_flags.READ)
        with mapped.base:
            values[...] = mapped.reshape(values.shape)

    def _copy_from(self, stored: Array) -> None:
        mapped = self._map(cl.map_flags.WRITE_INVALIDATE_REGION)
        with mapped.base:
            mapped.reshape(self.storage.shape)[...] = stored

    def _map(self, flags: cl.map_flags) -> Any:
        queue, offset = self._memory.queue, self.storage.offset
        return cl.enqueue_map_buffer(queue, self.buffer, flags, offset, (self._size,), self._dtype)[0]
