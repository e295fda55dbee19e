"""Updating a cache where it lies, when whoever holds it gives it up for the output that it becomes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from onert_py.exec.job import Job
from onert_py.ir import Graph, Links, Node, Operand, Shape
from onert_py.ir.dims import same
from onert_py.ir.shapes import Tensors
from onert_py.support.integers import round_up

_GROWTH = 240
"""A growing axis gets room in such steps, and moves once for each. A power of two would crowd the cache's sets."""


def updated_in_place(
    graph: Graph, jobs: Mapping[Node, Job], given_up: Mapping[Operand, Operand]
) -> dict[Operand, Operand]:
    """Of the outputs, each with an input that is given up for it: those that its only reader can write over it."""
    links, pairs = Links(graph), {}
    for output, source in given_up.items():
        job = jobs.get(links.producer[output]) if output in links.producer else None
        readers = [node for node in links.consumers[source] if node.op.reads_values]
        is_offered = job and job.function.updated_input() is source and readers == [job.node]
        if is_offered and source not in links.graph_outputs:
            pairs[output] = source
    return pairs


def find_rooms(pairs: Mapping[Operand, Operand], jobs: Collection[Job], tensors: Tensors) -> dict[Operand, Shape]:
    """One that grows needs room to spare, and so is only updated in place if all that touch it can take that."""
    touching = {x: [job for job in jobs if x in job.memories] for x in pairs}
    rooms: dict[Operand, Shape] = {}
    for output, source in pairs.items():
        room = _room(tensors[source].shape, tensors[output].shape)
        is_full = all(map(same, room, tensors[output].shape))
        has_storage = touching[output] and tensors[source].values is None
        if has_storage and (is_full or all(job.function.takes_room(output) for job in touching[output])):
            rooms[output] = rooms[source] = room
    return rooms


def _room(before: Sequence[int], after: Sequence[int]) -> Shape:
    return tuple(new if new == old else round_up(new, _GROWTH) for old, new in zip(before, after))
