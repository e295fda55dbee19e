"""The order in which to convert nodes. ONNX asks for writers before readers, but tools that edit models ignore it."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

import onnx

from onert_py.errors import ModelError


def writers_first(nodes: Sequence[onnx.NodeProto], given: Container[str]) -> Iterator[int]:
    """The positions of the nodes: in the file's order, but for a writer being pulled ahead of its first reader."""
    writers: dict[str, int] = {}
    for position, node in enumerate(nodes):
        for name in node.output:
            if name and name not in given:
                writers.setdefault(name, position)
    started: set[int] = set()
    finished: set[int] = set()
    for first in range(len(nodes)):
        if first in started:
            continue
        started.add(first)
        waiting = [(first, _reads(nodes[first]))]  # not a recursion, since a chain may be as long as the graph
        while waiting:
            position, reads = waiting[-1]
            missing = next((name for name in reads if name in writers and writers[name] not in finished), None)
            if missing is None:
                waiting.pop()
                finished.add(position)
                yield position
            elif (writer := writers[missing]) in started:
                raise ModelError(f"its operators form a cycle, in which tensor {missing!r} depends on itself")
            else:
                started.add(writer)
                waiting.append((writer, _reads(nodes[writer])))


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield from _outer_reads(attribute.g)


def _outer_reads(graph: onnx.GraphProto) -> list[str]:
    own = {each.name for each in (*graph.input, *graph.initializer, *(x.values for x in graph.sparse_initializer))}
    own.update(name for node in graph.node for name in node.output)
    reads = [name for node in graph.node for name in _reads(node)] + [info.name for info in graph.output]
    return [name for name in reads if name not in own]
