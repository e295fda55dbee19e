"""OrtValue, which here is a NumPy array in the host's memory, and ONNX's names for its type."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from onert_py.ir import Array
from onert_py.ort.errors import InvalidArgument
from onert_py.ort.zip_maps import Rows

ElementType = DTypeLike | int
"""NumPy's, or a number of onnx.TensorProto.DataType."""
# In the order of their numbers, with NumPy's name where it is another. Importing onnx would double a warm start.
_TYPES = """
    float=float32 uint8 int8 uint16 int16 int32 int64 string= bool float16 double=float64 uint32 uint64 complex64
    complex128 bfloat16 float8e4m3fn=float8_e4m3fn float8e4m3fnuz=float8_e4m3fnuz float8e5m2=float8_e5m2
    float8e5m2fnuz=float8_e5m2fnuz uint4 int4 float4e2m1=float4_e2m1fn float8e8m0=float8_e8m0fnu uint2 int2
    float6e2m3=float6_e2m3fn float6e3m2=float6_e3m2fn
"""
_NAMES = {number: each.split("=")[0] for number, each in enumerate(_TYPES.split(), 1)}
_NUMBERS = {each.split("=")[-1]: number for number, each in enumerate(_TYPES.split(), 1)}


class OrtValue:
    """It holds a tensor, ZipMap's rows, or nothing if it is an output that no run has written yet."""

    def __init__(self, content: Array | Rows | None, type_name: str = "") -> None:
        self._content, self._type_name = content, type_name

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """It shares the memory of a contiguous array."""
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray):
            raise InvalidArgument(f"an OrtValue is made from a NumPy array, not from {type(numpy_obj).__name__}")
        element_type_of(numpy_obj.dtype)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        """The same bits, read as a type that NumPy may lack."""
        array = cls.ortvalue_from_numpy(data).numpy()
        dtype = _dtype_of(onnx_element_type)
        if dtype.itemsize != array.itemsize:
            raise InvalidArgument(f"an array of {array.dtype} cannot hold the bits of {dtype}, whose size differs")
        return cls(array.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.zeros(_checked(shape), _dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        if not hasattr(data, "__dlpack__"):
            raise InvalidArgument("from_dlpack takes the tensor itself, not its capsule")
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        """The value's own memory, not a copy."""
        if not isinstance(self._content, np.ndarray):
            held = "nothing until a run writes it" if self._content is None else f"{self._type_name}; use run() for it"
            raise InvalidArgument(f"this OrtValue is no tensor: it holds {held}")
        return self._content[...]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **arguments: Any) -> Any:
        return self.numpy().__dlpack__(**arguments)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, data: Array | OrtValue) -> None:
        target, source = self.numpy(), np.asarray(data)
        if not target.flags.writeable:
            raise InvalidArgument("this OrtValue was made from a read-only array; make it from a copy")
        if source.size != target.size or not np.can_cast(source.dtype, target.dtype, "same_kind"):
            given = f"{source.dtype} {list(source.shape)}"
            raise InvalidArgument(f"an OrtValue of {target.dtype} {list(target.shape)} cannot take {given}")
        target[...] = source.reshape(target.shape)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return self._type_name if isinstance(self._content, list) else tensor_type_name(self.element_type())

    def element_type(self) -> int:
        return element_type_of(self.numpy().dtype)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False


def value_at(address: int, element_type: ElementType, shape: Sequence[int]) -> OrtValue:
    """Over memory that the caller owns, and keeps alive."""
    dtype, extents = _dtype_of(element_type), _checked(shape)
    size = math.prod(extents) * dtype.itemsize
    if size == 0:
        return OrtValue(np.zeros(extents, dtype))
    if not isinstance(address, Integral) or int(address) <= 0:
        raise InvalidArgument(f"buffer_ptr takes an address, such as array.ctypes.data, not {address!r}")
    memory = (ctypes.c_char * size).from_address(int(address))
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(extents))


def require_cpu(device_type: str) -> None:
    if str(device_type).lower() != "cpu":
        raise InvalidArgument(f"onert_py's values are in the memory of 'cpu', not of {device_type!r}")


def element_type_of(dtype: np.dtype[Any]) -> int:
    if dtype.name not in _NUMBERS:
        raise InvalidArgument(f"onert_py has no tensors of {dtype}")
    return _NUMBERS[dtype.name]


def tensor_type_name(element_type: int) -> str:
    return f"tensor({_NAMES.get(element_type, 'undefined')})"


def _dtype_of(element_type: ElementType) -> np.dtype[Any]:
    from onnx import helper

    try:
        dtype = (
            helper.tensor_dtype_to_np_dtype(element_type) if isinstance(element_type, int) else np.dtype(element_type)
        )
    except (KeyError, TypeError):
        raise InvalidArgument(f"{element_type!r} is neither a type of NumPy nor the number of one of ONNX") from None
    element_type_of(dtype)
    return dtype


def _checked(shape: Sequence[int]) -> tuple[int, ...]:
    if not np.iterable(shape) or not all(isinstance(extent, Integral) and int(extent) >= 0 for extent in shape):
        raise InvalidArgument(f"a shape is a list of whole numbers of at least 0, not {shape!r}")
    return tuple(map(int, shape))
