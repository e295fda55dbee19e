"""Decoders as litert-torch exports them: signatures for prefill and decode, which share a cache of fixed size."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.interface import TensorInfo
from onert_py.ir import DYNAMIC, Array
from onert_py.session import Session
from onert_py.stream import Stream
from onert_py.text.decoder import Decoder, find, require_known

DECODE = "decode"
_PREFILL = re.compile(r"prefill(?:_(\d+))?")
_ANY_LENGTH_CHUNK = 128
_RUN_COST = 8
"""Reading the weights, which each run does once, takes about as long as computing this many tokens."""


class FixedCacheDecoder(Decoder):
    def __init__(self, session: Session) -> None:
        self._session = session.for_signature(DECODE)
        outputs = {info.name for info in self._session.outputs}
        caches = [info for info in self._session.inputs if info.name in outputs]
        self._stream = self._session.stream({info.name: info.name for info in caches})
        self._capacity = _capacity(self._stream.inputs, caches)
        super().__init__(find("logits", self._session.outputs, "output"), self._capacity)
        self._is_by_position = all(self._capacity in (info.shape or ()) for info in caches)
        self._signatures = {1: _Signature(self._stream, 1, self._capacity)}
        self._names = {self._length_of(name): name for name in session.signatures if _PREFILL.fullmatch(name)}
        """Of the prefill signatures, by length. Each is compiled when a prompt first needs it."""

    def _length_of(self, prefill: str) -> int:
        if number := prefill.partition("_")[2]:
            return max(int(number), 1)
        shape = find("tokens", self._session.for_signature(prefill).inputs, "input").shape or (DYNAMIC,)
        return min(_ANY_LENGTH_CHUNK, self._capacity) if shape[-1] == DYNAMIC else shape[-1]

    @property
    def _can_truncate(self) -> bool:
        return self._is_by_position

    def _truncate(self, length: int) -> None:
        """Later rows are masked until they are written again."""

    def _clear(self) -> None:
        self._stream.reset()

    def _prefill_chunk(self, tokens: Sequence[int], start: int) -> int:
        # Padding must fit the cache, and would spoil a state that is not kept by position.
        room = self._capacity - start if self._is_by_position else len(tokens)
        lengths = [length for length in (1, *self._names) if length <= room]
        length = min(lengths, key=lambda length: (_RUN_COST + length) / min(length, len(tokens)))
        if length not in self._signatures:
            stream = self._stream.for_signature(self._names[length])
            self._signatures[length] = _Signature(stream, length, self._capacity)
        self._signatures[length].run(tokens[:length], start, [])
        return min(length, len(tokens))

    def _decode(self, token: int, position: int) -> Array:
        return self._signatures[1].run([token], position, ["logits"])[0]

    def close(self) -> None:
        for signature in self._signatures.values():
            signature.stream.close()
        self._session.close()


class _Signature:
    """Runs a fixed number of tokens. Fewer are padded with further positions, which the real ones do not attend to."""

    def __init__(self, stream: Stream, length: int, capacity: int) -> None:
        self.stream = stream
        self._length = length
        self._columns = np.arange(capacity)
        self._shapes = {"tokens": (length,), "input_pos": (length,), "mask": (length, capacity)}
        find("tokens", stream.inputs, "input")
        require_known(stream.inputs, self._shapes)
        find("input_pos", stream.inputs, "input")
        for info in stream.inputs:
            shape = self._shapes[info.name]
            self._shapes[info.name] = (1,) * (len(info.shape or ()) - len(shape)) + shape

    def run(self, tokens: Sequence[int], start: int, outputs: Sequence[str]) -> list[Array]:
        positions = self._columns[start : start + self._length]
        values = {"tokens": np.array([*tokens, *[0] * (self._length - len(tokens))]), "input_pos": positions}
        arrays = []
        for info in self.stream.inputs:
            value = self._mask(positions, info) if info.name == "mask" else values[info.name]
            arrays.append(value.astype(info.dtype, copy=False).reshape(self._shapes[info.name]))
        return self.stream.run_only(arrays, outputs)

    def _mask(self, positions: Array, info: TensorInfo) -> Array:
        is_visible = self._columns <= positions[:, None]
        if info.dtype == np.bool_:
            return is_visible
        # Short of the lowest float, so that adding a score cannot overflow.
        hidden = 0.7 * float(np.finfo(info.dtype if info.dtype.kind == "f" else np.float32).min)
        return info.quantize(np.where(is_visible, np.float32(0), np.float32(hidden)))


def _capacity(inputs: Sequence[TensorInfo], caches: Sequence[TensorInfo]) -> int:
    shapes = [info.shape for info in caches if info.shape and DYNAMIC not in info.shape]
    if not caches or len(shapes) < len(caches):
        raise UnsupportedError("the model's decode signature has no cache of fixed size; export it with a cache length")
    for info in inputs:
        if info.name == "mask" and info.shape and info.shape[-1] != DYNAMIC:
            return info.shape[-1]
    # Keys and values are both [batch, token, head, channel], or else are each other's transposes after [batch, head].
    keys = find("kv_cache_k_0", caches, "cache").shape or ()
    return max(keys[1:2] if len(set(shapes)) == 1 else keys[2:3], default=1)
