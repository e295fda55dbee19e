"""Inserting copies where a tensor's producer and consumer use different memories."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from onert_py.exec import HOST, Memory
from onert_py.ir import Graph, Node, Operand
from onert_py.ir.timing import Timing, timings
from onert_py.ops.permute import Permute
from onert_py.plugin import Backend


def insert_permutes(graph: Graph, backends: Mapping[str, Backend]) -> None:
    """Give every node its inputs in the memory that it wants, and leave the graph's outputs on the host.

    Needless permutes never arise: consumers in one memory share a copy, backends that share a memory need none,
    and each layer uploads its own constants.
    """
    home: dict[Operand, Memory] = dict.fromkeys(graph.inputs, HOST)
    copies: dict[tuple[Operand, Memory], Operand] = {}
    nodes = []

    def in_memory(operand: Operand, memory: Memory) -> Operand:
        if home.get(operand, memory) is memory:
            return operand
        if (operand, memory) not in copies:
            copies[operand, memory] = replace(operand)
            reason = f"moves {operand.name or 'a tensor'} from {home[operand].name} to {memory.name} memory"
            nodes.append(Node(Permute(memory), [operand], [copies[operand, memory]], backend="builtin", reason=reason))
        return copies[operand, memory]

    for node, timing in timings(graph).items():
        if timing is Timing.BIND:
            node.inputs = [x and in_memory(x, HOST) if node.op.reads_values else x for x in node.inputs]
        else:
            backend, steering = backends[node.backend], node.op.shape_inputs
            memories = (HOST if at in steering else backend.input_memory(node, at) for at in range(len(node.inputs)))
            node.inputs = [x and in_memory(x, memory) for x, memory in zip(node.inputs, memories)]
            home.update({out: backend.output_memory(node, at) for at, out in enumerate(node.outputs)})
        nodes.append(node)
    graph.outputs = [in_memory(operand, HOST) for operand in graph.outputs]
    graph.nodes = nodes
