"""FlexBuffers maps, in which converters store the attributes of custom operators."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any


def decode_map(content: bytes) -> dict[str, Any]:
    """No bytes read as an empty map. Raises ValueError for anything else that is not a map."""
    from flatbuffers import flexbuffers

    try:
        decoded = _decoded(flexbuffers.GetRoot(content), iter(content)) if content else {}
    except (struct.error, AssertionError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        decoded = None
    if not isinstance(decoded, dict):
        raise ValueError("its custom options are not a FlexBuffers map")
    return decoded


def _decoded(value: Any, allowance: Iterator[int]) -> Any:
    """Each value uses up a byte, since vectors that share their items could stand for exponentially many."""
    if next(allowance, None) is None:
        raise ValueError
    if value.IsMap:
        return {key.Value: _decoded(item, allowance) for key, item in zip(value.AsMap.Keys, value.AsMap.Values)}
    return [_decoded(item, allowance) for item in value.AsVector] if value.IsVector else value.Value
