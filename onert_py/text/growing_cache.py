"""Decoders as optimum and ONNX Runtime GenAI export them: one graph, whose cache grows by a row for each token."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from onert_py.errors import ModelError, UnsupportedError
from onert_py.interface import TensorInfo
from onert_py.ir import DYNAMIC, Array
from onert_py.session import Session
from onert_py.text.decoder import Decoder, find, require_known

_CHUNK = 256
"""Enough tokens to pay for reading the weights, and few enough to keep the activations small."""

_INPUTS: dict[str, Callable[[Sequence[int], int], ArrayLike]] = {
    "input_ids": lambda tokens, start: tokens,
    "attention_mask": lambda tokens, start: np.ones(start + len(tokens), np.int64),
    "position_ids": lambda tokens, start: np.arange(start, start + len(tokens)),
    "cache_position": lambda tokens, start: np.arange(start, start + len(tokens)),
    "use_cache_branch": lambda tokens, start: start > 0,
    "num_logits_to_keep": lambda tokens, start: 1,
    "logits_to_keep": lambda tokens, start: 1,
}


@dataclass(frozen=True)
class GraphConfig:
    """What an exporter's config says of the graph."""

    names: Mapping[str, str] = field(default_factory=dict)
    """Of inputs and outputs, by their usual names."""
    presents: Mapping[str, str] = field(default_factory=dict)
    """The name of the output that feeds each input, with %d for the layer."""
    heads: int | None = None
    head_size: int | None = None

    def present_of(self, past: str) -> str:
        if layer := re.search(r"\d+", past):
            pattern = past.replace(layer[0], "%d", 1)
            if pattern in self.presents:
                return self.presents[pattern].replace("%d", layer[0])
        return re.sub(r"^past(_key_values)?", "present", past)


class GrowingCacheDecoder(Decoder):
    def __init__(self, session: Session, config: GraphConfig) -> None:
        super().__init__(find(config.names.get("logits", "logits"), session.outputs, "output"), None)
        fillers = {config.names.get(name, name): filler for name, filler in _INPUTS.items()}
        ids = find(config.names.get("input_ids", "input_ids"), session.inputs, "input")
        outputs = {info.name for info in session.outputs}
        pasts = [info for info in session.inputs if config.present_of(info.name) in outputs]
        inputs = [info for info in session.inputs if info not in pasts]
        require_known(inputs, fillers)
        if not any(map(_grows, pasts)):
            cure = "export it with past keys and values, as optimum's task text-generation-with-past does"
            raise UnsupportedError(f"the model has no cache that grows; {cure}")
        self._all_grow = all(map(_grows, pasts))
        self._inputs = [(fillers[info.name], info.dtype, _row_shape(info)) for info in inputs]
        self._takes_one_token = ids.shape is not None and ids.shape[-1:] == (1,)
        self._has_branches = any(info.name == "use_cache_branch" for info in inputs)
        feedback = {config.present_of(info.name): info.name for info in pasts}
        self._session = session
        self._stream = session.stream(feedback, initial={info.name: _empty(info, config) for info in pasts})

    @property
    def _can_truncate(self) -> bool:
        return self._all_grow

    def _truncate(self, length: int) -> None:
        self._stream.restore({key: rows[..., :length, :] for key, rows in self._stream.save().items()})

    def _clear(self) -> None:
        self._stream.reset()

    def _prefill_chunk(self, tokens: Sequence[int], start: int) -> int:
        # The branch that reads a cache is traced with one token, and may then have no causal mask.
        if self._takes_one_token or (self._has_branches and start):
            tokens = tokens[:1]
        elif not self._has_branches:
            tokens = tokens[:_CHUNK]
        self._stream.run_only(self._feed(tokens, start), [])
        return len(tokens)

    def _decode(self, token: int, position: int) -> Array:
        return self._stream.run_only(self._feed([token], position), [self.logits.name])[0]

    def _feed(self, tokens: Sequence[int], start: int) -> list[Array]:
        return [np.asarray(fill(tokens, start), dtype).reshape(shape) for fill, dtype, shape in self._inputs]

    def close(self) -> None:
        self._stream.close()
        self._session.close()


def _row_shape(info: TensorInfo) -> tuple[int, ...]:
    rank = 2 if info.shape is None else len(info.shape)
    if rank > 2 or (rank == 0 and not info.name.endswith(("to_keep", "branch"))):
        raise UnsupportedError(f"the input {info} is no row of values, so it cannot be filled in; use a Session")
    return (1, -1)[2 - rank :]


def _grows(past: TensorInfo) -> bool:
    return past.shape is not None and len(past.shape) > 2 and past.shape[-2] == DYNAMIC


def _empty(past: TensorInfo, config: GraphConfig) -> Array:
    """A cache of no tokens, for a batch of one; or a recurrent layer's first state."""
    declared = past.shape or ()
    defaults: list[int | None] = [1] * len(declared)
    if _grows(past):
        defaults[-3:] = config.heads if len(declared) > 3 else 1, 0, config.head_size
    shape = [default if extent == DYNAMIC else extent for extent, default in zip(declared, defaults)]
    known = [extent for extent in shape if extent is not None]
    if past.shape is None or known != shape:
        raise ModelError(f"the shape of the cache {past} is unknown; put the exporter's config.json beside the model")
    return np.zeros(known, past.dtype)
