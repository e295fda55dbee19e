"""ONNX's tensors, types and attributes as arrays, operands and Python values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir import DYNAMIC, Array, Element, Operand, Shape
from onert_py.ir.verifier import MAX_TENSOR_BYTES


def element_of(data_type: int) -> Element:
    if data_type == TensorProto.STRING:
        raise UnsupportedError("tensors of type STRING")
    if data_type not in helper.get_all_tensor_dtypes():
        raise UnsupportedError(f"tensors of type {data_type}")
    return Element(helper.tensor_dtype_to_np_dtype(data_type))


def declared(type_proto: onnx.TypeProto, name: str = "") -> Operand:
    if not type_proto.HasField("tensor_type"):
        kind = type_proto.WhichOneof("value") or "unknown_type"
        raise UnsupportedError(f"values of {kind.replace('_', ' ')}")
    return Operand(element_of(type_proto.tensor_type.elem_type), declared_shape(type_proto), name)


def declared_shape(type_proto: onnx.TypeProto) -> Shape | None:
    if not type_proto.tensor_type.HasField("shape"):
        return None
    dims = type_proto.tensor_type.shape.dim
    return tuple(max(dim.dim_value, DYNAMIC) if dim.HasField("dim_value") else DYNAMIC for dim in dims)


def type_of(operand: Operand) -> onnx.TypeProto:
    shape = None if operand.shape is None else [None if extent == DYNAMIC else extent for extent in operand.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(operand.element.dtype), shape)


class TensorReader:
    def __init__(self, read_beside: Callable[[str], bytes]) -> None:
        self._read_beside = cache(read_beside)

    def array(self, tensor: TensorProto | onnx.SparseTensorProto) -> Array:
        if isinstance(tensor, onnx.SparseTensorProto):
            return self._densified(tensor)
        dtype = element_of(tensor.data_type).dtype
        shape = _checked_shape(tensor.dims, tensor.name)
        try:
            if tensor.data_location != TensorProto.EXTERNAL:
                array = numpy_helper.to_array(tensor)
            elif dtype.kind in "biufc" and dtype.isbuiltin == 1:  # a view would keep the whole file in memory
                array = np.frombuffer(self._external(tensor), dtype, math.prod(shape)).reshape(shape).copy()
            else:  # the narrow types are packed
                raw = bytes(self._external(tensor))
                array = numpy_helper.to_array(TensorProto(data_type=tensor.data_type, dims=shape, raw_data=raw))
        except ValueError:
            raise ModelError(f"the data of tensor {tensor.name!r} does not fill its shape {list(shape)}") from None
        if dtype.kind == "b":  # kernels count on true being 1
            return np.asarray(array.view(np.uint8) != 0)
        return np.require(array, requirements="A")

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        """Lists become tuples, strings str and tensors arrays."""
        return self._value(helper.get_attribute_value(attribute))

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self._value, value))
        if isinstance(value, TensorProto | onnx.SparseTensorProto):
            return self.array(value)
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value

    def _external(self, tensor: TensorProto) -> memoryview:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        content, offset = self._read_beside(location), int(entries.get("offset", 0))
        end = offset + int(entries["length"]) if "length" in entries else len(content)
        if not 0 <= offset <= end <= len(content):
            raise ModelError(f"its data file {location!r} is too short for tensor {tensor.name!r}; copy it again")
        return memoryview(content)[offset:end]

    def _densified(self, tensor: onnx.SparseTensorProto) -> Array:
        values, indices = self.array(tensor.values), self.array(tensor.indices)
        dense = np.zeros(_checked_shape(tensor.dims, tensor.values.name), values.dtype)
        if indices.ndim == 2:
            indices = np.ravel_multi_index(tuple(indices.T), dense.shape)
        if indices.shape != values.shape or ((indices < 0) | (indices >= dense.size)).any():
            raise ModelError(f"sparse tensor {tensor.values.name!r} needs one index within its shape for each value")
        dense.reshape(-1)[indices] = values
        return dense


def _checked_shape(dims: Any, name: str) -> Shape:
    if min(dims, default=0) < 0 or math.prod(dims) > MAX_TENSOR_BYTES:
        raise ModelError(f"tensor {name!r} has the impossible shape {list(dims)}")
    return tuple(dims)
