"""Telling model formats apart by their content."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir import Model
from onert_py.loaders.litertlm import Container, is_litertlm
from onert_py.loaders.request import Request

TVN_REASON = "is compiled for Samsung's TRIX NPU, which only onert can drive; use the model that it was made from"
_GGUF_REASON = (
    "is a GGUF file, which holds weights for llama.cpp but no graph to run; export the model that it was made from "
    "with ONNX Runtime GenAI's builder, optimum or litert-torch"
)
_ONNX_START = b"\x08"  # protobuf has no magic number, but every writer starts with field 1, the IR version


def read_file(path: Path) -> bytes:
    """Read rather than mapped, so that replacing the file cannot disturb a Session."""
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def read_model_file(path: Path) -> bytes:
    """A GGUF file is refused unread, since it may be larger than the memory."""
    if os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            refuse_gguf(file.read(4), str(path))
    return read_file(path)


def refuse_gguf(content: bytes, source: str) -> None:
    if content.startswith(b"GGUF"):
        raise UnsupportedError(f"{source} {_GGUF_REASON}")


def unwrapped(content: bytes, source: str) -> bytes | memoryview:
    """The model in a .litertlm file, or else the content as it is."""
    refuse_gguf(content, source)
    return Container(content, source).model() if is_litertlm(content) else content


def is_zip(content: bytes) -> bool:
    return content.startswith((b"PK\3\4", b"PK\5\6"))


def file_beside(model: Path | None, location: str) -> Path:
    """A data file of a model. If the model is a link, as in Hugging Face's cache, its data may link to that folder."""
    if model is None:
        raise ModelError(f"its weights are in the file {location!r}, so it must be given as a path, not as bytes")
    path = model.parent / location.replace("\\", "/")
    real = Path(os.path.realpath(path))
    if not any(real.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent)):
        raise ModelError(f"its data file {location!r} lies outside the model's folder; copy the file into it")
    if not real.is_file():
        raise ModelError(f"its data file {path} is missing; copy it from where the model came from")
    return path


def load_bytes(content: bytes, source: str, request: Request, read_data: Callable[[str], bytes]) -> Model:
    """`source` names the content in messages, and `read_data` reads a file by its path from the model's folder."""
    if (model := unwrapped(content, source))[4:8] in (b"TFL3", b"CIR0"):
        from onert_py.loaders.tflite import load_flatbuffer

        return load_flatbuffer(model, source, request)
    if source.lower().endswith(".tvn"):
        raise UnsupportedError(f"{source} {TVN_REASON}")
    if content.startswith(_ONNX_START):
        try:
            from onert_py.loaders.onnx import load_onnx
        except ModuleNotFoundError as error:
            raise UnsupportedError(f"reading {source} needs the onnx package; install it with pip") from error
        return load_onnx(content, source, request, read_data)
    raise ModelError(f"{source} is not a model: expected a .tflite, .circle, .litertlm or .onnx file, or an nnpackage")


def model_format(content: bytes) -> str:
    return {b"TFL3": "tflite", b"CIR0": "circle"}.get(content[4:8], "onnx")
