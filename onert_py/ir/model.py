"""A loaded model: its entry point and its state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from onert_py.errors import ModelError
from onert_py.ir.graph import Graph, Operand
from onert_py.ir.types import Tensor
from onert_py.metadata import Metadata, MetadataSource

MAX_NESTING = 64


@dataclass(frozen=True)
class Signature:
    """A named entry point, with its own names for a graph's inputs and outputs, in the graph's order."""

    input_names: tuple[str, ...]
    output_names: tuple[str, ...]


@dataclass(eq=False)
class Model:
    main: Graph
    """The entry point that was asked for."""
    signatures: dict[str, Signature] = field(default_factory=dict)
    variables: dict[str, Tensor] = field(default_factory=dict)
    """What persists between runs, with its initial value."""
    initializers: list[Graph] = field(default_factory=list)
    """Graphs that run before the first run and after each reset."""
    config: dict[str, str] = field(default_factory=dict)
    """The configuration keys of the package that held the model."""
    tensors: dict[str | int, Operand] = field(default_factory=dict)
    """The main graph's tensors, by what the file calls them: an index in tflite and circle, a name in ONNX."""
    metadata: MetadataSource = Metadata
    signature: str | None = None
    """The name under which `main` was read."""
    for_signature: Callable[[str], Model] | None = None
    """Reads another entry point from the same bytes, without going back to the file."""

    @property
    def roots(self) -> list[Graph]:
        return [self.main, *self.initializers]


def with_subgraphs(roots: Iterable[Graph]) -> list[Graph]:
    """The given graphs and all that they call, each once, callers first."""
    heights: dict[Graph, int] = {}
    for root in roots:
        _visit(root, (), heights)
    return list(heights)


def _visit(graph: Graph, callers: tuple[Graph, ...], heights: dict[Graph, int]) -> int:
    """How deep the calls below the graph go. That counts wherever it is called, though it is walked only once."""
    if graph in callers or len(callers) + heights.get(graph, 0) > MAX_NESTING:
        raise ModelError(f"subgraphs call themselves, or are nested more than {MAX_NESTING} deep")
    if graph not in heights:
        heights[graph] = 0
        for node in graph.nodes:
            for subgraph in node.op.subgraphs:
                heights[graph] = max(heights[graph], 1 + _visit(subgraph, (*callers, graph), heights))
    return heights[graph]
