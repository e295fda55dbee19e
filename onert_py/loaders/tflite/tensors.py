"""Reading a file's tensors as operands."""

from __future__ import annotations

import math
import weakref
from dataclasses import replace
from typing import Any

import numpy as np
from flatbuffers.number_types import Int32Flags

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir import DYNAMIC, Array, Element, Operand, Quantization, Shape
from onert_py.ir.verifier import MAX_RANK, MAX_TENSOR_BYTES
from onert_py.loaders.tflite.packed import ENCODINGS, GGML_BLOCK, Encoding
from onert_py.loaders.tflite.schema import Schema
from onert_py.loaders.tflite.sparse import SparseLayout
from onert_py.support.integers import ceil_div

# What tflite has gained since the schema that the `tflite` package was made from. Fields go by their vtable offset.
_NEWER_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
_NEWER_DETAILS = {2: "BlockwiseQuantization", 3: "MultiAxisQuantization"}
_EXTERNAL_BUFFER = 24
_SCALES, _ZERO_POINTS, _BLOCK_SIZE, _BLOCK_SHAPE = 4, 6, 8, 10

_unpacked: weakref.WeakValueDictionary[tuple[int, Encoding, Shape], Array] = weakref.WeakValueDictionary()
"""The unpacked constants that are in use, by the address of their bytes. Signatures thus share one copy of each."""


class TensorReader:
    """Constants come out dense, in a type that NumPy has, whatever their storage."""

    def __init__(self, content: bytes | memoryview, root: Any, schema: Schema) -> None:
        self._content = np.frombuffer(content, np.uint8)
        self._root = root
        self._schema = schema

    def operand(self, tensor: Any, index: int, subgraph: Any) -> Operand:
        name = text(tensor.Name())
        shape = vector(tensor, "Shape")
        encoding = self._encoding(tensor)
        data = self._data(tensor, shape, encoding)
        if data is None and not encoding.is_plain:
            raise UnsupportedError(f"{self._type_name(tensor)} tensors that are not constants")
        quantization = self._quantization(tensor, subgraph, encoding) if encoding.dtype.kind in "iu" else None
        if quantization and not encoding.is_plain:
            quantization = replace(quantization, bits=encoding.bits)
        if data is None:
            shape = vector(tensor, "ShapeSignature") or shape
        return Operand(Element(encoding.dtype, quantization), shape, name, index, data)

    def span(self, offset: int, size: int) -> Array:
        """Bytes that are stored after the FlatBuffer."""
        if offset + size > self._content.size:
            raise ModelError("it ends before its weights do; the download or copy may be incomplete")
        return self._content[offset : offset + size]

    def buffer(self, index: int) -> Array:
        if index == 0:
            return self._content[:0]
        buffer = item(self._root, "Buffers", index)
        if buffer.Offset() > 1:
            return self.span(buffer.Offset(), buffer.Size())
        return buffer.DataAsNumpy() if buffer.DataLength() else self._content[:0]

    def _enum_name(self, enum: str, value: int, newer: dict[int, str]) -> str:
        return newer[value] if value in newer and not self._schema.is_circle else self._schema.enum_name(enum, value)

    def _type_name(self, tensor: Any) -> str:
        return self._enum_name("TensorType", tensor.Type(), _NEWER_TYPES)

    def _encoding(self, tensor: Any) -> Encoding:
        type_name = self._type_name(tensor)
        if type_name not in ENCODINGS:
            raise UnsupportedError(f"tensors of type {type_name}")
        if self._schema.is_circle and tensor.CompressionType():
            raise UnsupportedError(f"{self._schema.enum_name('CompressionType', tensor.CompressionType())} compression")
        if not self._schema.is_circle and tensor._tab.GetSlot(_EXTERNAL_BUFFER, 0, Int32Flags):
            raise UnsupportedError("weights in external buffers")
        return ENCODINGS[type_name]

    def _data(self, tensor: Any, shape: Shape, encoding: Encoding) -> Array | None:
        """The values, if the tensor is a constant."""
        raw, sparsity = self.buffer(tensor.Buffer()), tensor.Sparsity()
        is_always_empty = 0 in shape and DYNAMIC not in vector(tensor, "ShapeSignature")
        if not (raw.size or is_always_empty or sparsity):
            return None
        try:
            _require_sound_shape(shape, encoding)
            layout = SparseLayout(sparsity, shape, self._schema) if sparsity else None
            count = layout.count if layout else math.prod(shape)
            if layout and encoding.ggml:
                raise ValueError("it is also sparse")
            if raw.size != encoding.byte_count(count):
                raise ValueError(f"it holds {raw.size} bytes, not {encoding.byte_count(count)}")
        except ValueError as error:
            described = f"tensor {text(tensor.Name())!r} is {self._type_name(tensor).lower()} {list(shape)}"
            raise ModelError(f"{described}, but {error}") from None
        return layout.densify(encoding.values(raw, count)).reshape(shape) if layout else _values(raw, encoding, shape)

    def _quantization(self, tensor: Any, subgraph: Any, encoding: Encoding) -> Quantization | None:
        table = tensor.Quantization()
        if encoding.ggml:
            return _in_blocks(tensor, GGML_BLOCK, encoding.ggml_scales(self.buffer(tensor.Buffer())), None)
        if table is None:
            return None
        details = self._enum_name("QuantizationDetails", table.DetailsType(), _NEWER_DETAILS)
        if details == "BlockwiseQuantization" and table.Details():
            return self._blockwise(tensor, table.Details(), subgraph)
        if details != "NONE":
            raise UnsupportedError(details)
        if not table.ScaleLength():
            return None
        scales = table.ScaleAsNumpy()
        if scales.size == 1 and scales[0] == 0:
            return None
        zero_points = table.ZeroPointAsNumpy() if table.ZeroPointLength() else np.zeros(1, np.int64)
        if zero_points.size not in (1, scales.size):
            raise ModelError(f"tensor {text(tensor.Name())!r} has {scales.size} scales, but not as many zero points")
        has_choice = scales.size > 1 and tensor.ShapeLength() > 1  # old converters gave a bias its weights' axis
        return Quantization.of(scales, zero_points, table.QuantizedDimension() if has_choice else 0)

    def _blockwise(self, tensor: Any, details: Any, subgraph: Any) -> Quantization:
        def constant(index: int) -> Array:
            table = item(subgraph, "Tensors", index)
            data = self._data(table, vector(table, "Shape"), self._encoding(table))
            if data is None:
                raise UnsupportedError("blockwise scales or zero points that are not constants")
            return data

        if details.Offset(_BLOCK_SHAPE) and details.VectorLen(details.Offset(_BLOCK_SHAPE)):
            raise UnsupportedError("BlockwiseQuantization by block_shape")
        scales, zero_points, size = (details.GetSlot(at, 0, Int32Flags) for at in (_SCALES, _ZERO_POINTS, _BLOCK_SIZE))
        return _in_blocks(tensor, size, constant(scales), constant(zero_points) if zero_points >= 0 else None)


def _values(raw: Array, encoding: Encoding, shape: Shape) -> Array:
    if encoding.is_plain:
        return encoding.values(raw, math.prod(shape)).reshape(shape)
    key = raw.ctypes.data, encoding, shape
    if (values := _unpacked.get(key)) is None:
        values = _unpacked[key] = encoding.values(raw, math.prod(shape)).reshape(shape)
        weakref.finalize(values, id, raw)  # holds the bytes, so that no others can get their address meanwhile
    return values


def _require_sound_shape(shape: Shape, encoding: Encoding) -> None:
    if min(shape, default=0) < 0:
        raise ValueError("a constant can have no negative extent")
    if len(shape) > MAX_RANK or math.prod(shape) * encoding.dtype.itemsize > MAX_TENSOR_BYTES:
        raise ValueError(f"the limit is {MAX_RANK} dimensions and {MAX_TENSOR_BYTES >> 30} GiB")
    if encoding.ggml and (not shape or shape[-1] % GGML_BLOCK):
        raise ValueError(f"its rows must be whole blocks of {GGML_BLOCK}")


def _in_blocks(tensor: Any, size: int, scales: Array, zero_points: Array | None) -> Quantization:
    """Blocks lie along the last axis."""
    shape = vector(tensor, "Shape")
    grid = (*shape[:-1], ceil_div(shape[-1], size)) if shape and size > 0 else None
    if not grid or any(each is not None and each.size != math.prod(grid) for each in (scales, zero_points)):
        raise ModelError(f"tensor {text(tensor.Name())!r} does not have one scale for each block of {size}")
    offsets = 0 if zero_points is None else zero_points.reshape(grid)
    return replace(Quantization.of(scales.reshape(grid), offsets, len(grid) - 1), block_size=size)


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def vector(table: Any, field: str) -> tuple[int, ...]:
    values = getattr(table, f"{field}AsNumpy")()
    return tuple(values.tolist()) if isinstance(values, np.ndarray) else ()  # 0 stands for an absent vector


def item(table: Any, field: str, index: int) -> Any:
    """An element of a vector of tables. The generated classes check no bounds."""
    if not 0 <= index < getattr(table, f"{field}Length")():
        raise ModelError(f"it refers to entry {index} of {field}, which does not exist")
    return getattr(table, field)(index)
