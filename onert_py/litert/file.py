"""A model file, of which only what every program asks for is known from the start."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from onert_py.cache.facts import remembered
from onert_py.errors import OnertError
from onert_py.ir import Shape
from onert_py.litert.errors import TensorValueError
from onert_py.source import Content, Source

if TYPE_CHECKING:
    from onert_py.litert.reader import FileReader

Details = dict[str, Any]


class _Outline(NamedTuple):
    inputs: list[tuple[int, ...]]
    outputs: list[tuple[int, ...]]
    tensor_counts: list[int]
    signature_graphs: dict[str, int]
    signatures: dict[str, dict[str, dict[str, int]]]
    ends: dict[tuple[int, int], Details]
    """Of the entry points' inputs and outputs, by graph and index."""


class ModelFile:
    """`name` is for messages."""

    def __init__(self, content: bytes | Content, name: str) -> None:
        self.content, self._name, self.source = content, name, Source(content)
        outline = remembered(self.source, "litert", self._outline)
        self.inputs, self.outputs, self.tensor_counts, self.signature_graphs, self.signatures, self._ends = outline

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelFile, (self.content, self._name)

    def __setstate__(self, state: dict[str, Any]) -> None:  # pickle format 1
        ModelFile.__init__(self, state["content"], state["_source"])

    @cached_property
    def reader(self) -> FileReader:
        """It holds the file's bytes in memory."""
        return self._new_reader()

    def require_graph(self, graph: int) -> None:
        if graph not in range(len(self.inputs)):
            raise TensorValueError(f"subgraph_index is out of range: {graph}; the model has {len(self.inputs)}")

    def details(self, graph: int, index: int, shape: Shape | None = None) -> Details:
        """`shape` takes the place of the file's."""
        self.require_graph(graph)
        is_end = isinstance(index, Hashable) and (graph, index) in self._ends
        details = deepcopy(self._ends[graph, index]) if is_end else self.reader.details(graph, index)
        if shape is not None:
            details["shape"] = np.array(shape, np.int32)
        if not details["shape_signature"].size:
            details["shape_signature"] = details["shape"].copy()
        return details

    def _new_reader(self) -> FileReader:
        from onert_py.litert.reader import FileReader

        return FileReader(self.source.content(), self._name)

    def _outline(self) -> _Outline:
        reader = self._new_reader()
        ends: dict[tuple[int, int], Details] = {}
        for graph in {0, *reader.signature_graphs.values()}:
            with suppress(OnertError, IndexError):  # asking for it will report the damage
                ends |= {(graph, at): reader.details(graph, at) for at in reader.inputs[graph] + reader.outputs[graph]}
        signatures = reader.signature_graphs, reader.signatures
        return _Outline(reader.inputs, reader.outputs, reader.tensor_counts, *signatures, ends)
