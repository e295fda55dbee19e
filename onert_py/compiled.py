"""What a Session needs of a model, whether it comes from the compiler or from the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from onert_py.exec.execution import RunnableModel
from onert_py.interface import TensorInfo

if TYPE_CHECKING:
    from onert_py.ir import Model
    from onert_py.metadata import MetadataSource


class Readers(NamedTuple):
    """They read from the bytes that were loaded, whatever has become of the file."""

    metadata: MetadataSource
    for_signature: Callable[[str], Model] | None


class Compiled(NamedTuple):
    model: RunnableModel
    inputs: Sequence[TensorInfo]
    outputs: Sequence[TensorInfo]
    readers: Callable[[], Readers]
    signature: str | None
    signatures: list[str]
    config: dict[str, str]
    """The package's own keys."""
    has_fallbacks: bool
    """`reference` runs something that was not pinned to it."""
