"""Writing models in the user's own format: parts of one, or one that is cut open at some tensors."""

from __future__ import annotations

from onert_py.errors import UnsupportedError
from onert_py.ir import Model
from onert_py.loaders.formats import model_format
from onert_py.loaders.manifest import plain_model
from onert_py.tools.editing.model_file import Key, ModelFile

__all__ = ["Key", "ModelFile", "open_model_file"]


def open_model_file(path: str, loaded: Model) -> ModelFile:
    """`loaded` is what the loader made of the same path."""
    content = plain_model(path)
    if content is None:
        raise UnsupportedError(f"{path} connects several models; give them one at a time")
    if model_format(content) == "onnx":
        from onert_py.tools.editing.onnx_file import OnnxFile

        return OnnxFile(content, loaded)
    from onert_py.tools.editing.flatbuffer_file import FlatbufferFile

    return FlatbufferFile(content, loaded)
