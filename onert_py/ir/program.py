"""A Program: all that running a model takes, as data. docs/program-format.md defines the file and every field."""

from __future__ import annotations

import json
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir.quantization import Quantization
from onert_py.ir.types import Array, Element, Shape
from onert_py.support.integers import round_up

VERSION = 2
CODE, WEIGHTS, REGISTERS, MEASURES, FIRST_BUFFER = range(5)
"""Areas. A plan's variables follow its buffers, and the cache's stores count down from -1."""
PAGE = 4096
_MAGIC = b"ONERTPRG"
_HEADER = struct.Struct("<8s7Q")
_SLACK = 256

Fields = dict[str, Any]


class Program(NamedTuple):
    name: str
    """For messages."""
    description: Fields
    code: Array
    """Kernels and launch tables."""
    weights: Array

    @classmethod
    def of(cls, name: str, file: Array) -> Program:
        """From a file's bytes, which are aligned for kernels."""
        if file.size < _HEADER.size:
            raise damage(name)
        magic, version, text_size, code_at, weights_at, size, front_sum, weights_sum = _HEADER.unpack_from(file.data)
        if magic == _MAGIC and version > VERSION:
            raise too_new(name, version)
        is_ordered = _HEADER.size + text_size <= code_at == round_up(_HEADER.size + text_size, PAGE) <= weights_at
        if (magic, version, size) != (_MAGIC, VERSION, file.size) or not is_ordered:
            raise damage(name)
        if zlib.crc32(file[_HEADER.size : weights_at].data) != front_sum or checksum(file[weights_at:]) != weights_sum:
            raise damage(name)
        try:
            description = json.loads(file[_HEADER.size :][:text_size].tobytes())
        except ValueError:
            raise damage(name) from None
        return cls(name, description, file[code_at:weights_at], file[weights_at:])

    def file(self) -> bytearray:
        text = json.dumps(self.description, separators=(",", ":")).encode()
        code_at = round_up(_HEADER.size + len(text), PAGE)
        weights_at = round_up(code_at + self.code.size, PAGE)
        file = bytearray(round_up(weights_at + self.weights.size + _SLACK, PAGE))
        content = np.frombuffer(file, np.uint8)
        for start, part in (
            (_HEADER.size, np.frombuffer(text, np.uint8)),
            (code_at, self.code),
            (weights_at, self.weights),
        ):
            content[start : start + part.size] = part
        sums = zlib.crc32(content[_HEADER.size : weights_at].data), checksum(content[weights_at:])
        _HEADER.pack_into(file, 0, _MAGIC, VERSION, len(text), code_at, weights_at, len(file), *sums)
        return file


def damage(name: str) -> ModelError:
    return ModelError(f"{name} is damaged and fails its checksum; copy or compile the package again")


def too_new(name: str, version: int) -> UnsupportedError:
    return UnsupportedError(
        f"{name} has version {version} of the compiled format, and this release reads up to {VERSION}; "
        "upgrade onert_py, or compile the model with this release"
    )


def checksum(content: Array) -> int:
    """The CRC-32 of each whole page's sum of 64-bit words, and of the rest. It keeps up with memory."""
    whole = content.size - content.size % PAGE
    sums = content[:whole].view("<u8").reshape(-1, PAGE // 8).sum(axis=1)
    return zlib.crc32(content[whole:].data, zlib.crc32(sums.data))


def cut_name(graph: int, wanted: tuple[int, ...] | None = None, given_up: object = ()) -> str:
    return str(graph) if wanted is None else f"{graph} {wanted} {given_up}"


def described_tensor(name: str, shape: Shape | None, element: Element) -> Fields:
    quantization = (given := element.quantization) and {
        "scales": given.scales.tolist(),
        "zero_points": given.zero_points.tolist(),
        "axis": given.axis,
        "block_size": given.block_size,
        "bits": given.bits,
    }
    return {"name": name, "dtype": element.dtype.name, "shape": shape, "quantization": quantization}


def element_of(tensor: Fields) -> Element:
    if not (fields := tensor["quantization"]):
        return Element(np.dtype(tensor["dtype"]))
    arrays = {
        "scales": np.array(fields["scales"], np.float32),
        "zero_points": np.array(fields["zero_points"], np.int64),
    }
    return Element(np.dtype(tensor["dtype"]), Quantization(**fields | arrays))


def shape_of(tensor: Fields) -> Shape | None:
    return None if tensor["shape"] is None else tuple(tensor["shape"])
