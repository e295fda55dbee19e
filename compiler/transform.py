"""The driver of graph transformers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from onert_py.errors import ModelError
from onert_py.ir import Graph
from onert_py.ir.dot import to_dot
from onert_py.ir.model import with_subgraphs
from onert_py.ir.verifier import verify
from onert_py.options import Options
from onert_py.plugin import GraphTransformer
from onert_py.support.atomic_files import write_to_workspace

MAX_ROUNDS = 10


def transform(roots: Sequence[Graph], transformers: Sequence[GraphTransformer], options: Options) -> None:
    """Apply the transformers to the graphs and their subgraphs until nothing changes, or for MAX_ROUNDS."""
    pending = [each for each in transformers if each.name not in options.disabled_transformers]
    for round_ in range(MAX_ROUNDS):
        changed = False
        for (number, graph), transformer in itertools.product(enumerate(with_subgraphs(roots)), pending):
            if not _apply(transformer, graph):
                continue
            changed = True
            if not options.dumped_transformers.isdisjoint(("all", transformer.name)):
                path = options.workspace / f"after_{transformer.name}_round-{round_}_subg-{number}.dot"
                write_to_workspace(path, to_dot([graph], constants=options.graph_dot_dump > 1))
        pending = [each for each in pending if not each.should_only_apply_once]
        if not changed:
            break
    for graph in with_subgraphs(roots) if round_ else ():
        verify(graph)


def _apply(transformer: GraphTransformer, graph: Graph) -> bool:
    """Verifying takes as long as most transformers, so ours are only checked together, at the end."""
    if not transformer.apply(graph):
        return False
    try:
        if not type(transformer).__module__.startswith("onert_py."):
            verify(graph)
    except ModelError as error:
        raise ModelError(f"the transformer {transformer.name} left a broken graph: {error}") from error
    return True
