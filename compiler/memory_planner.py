"""Packing tensors into one arena per memory, so that those alive together never overlap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onert_py.exec import HOST, Memory
from onert_py.exec.stage import ArenaPlan, Stage
from onert_py.ir import Array, Operand, Storage
from onert_py.ir.shapes import Tensors
from onert_py.plugin import TensorRegistry
from onert_py.support.integers import round_up

_BYTES_WORTH_CENTRING = 4 << 20
"""How much larger than a tightly packed arena a centred one may be."""


@dataclass(eq=False)
class Allocation:
    """Bytes that are in use from step `first` to step `last`, both included."""

    size: int
    first: int
    last: int
    offset: int = 0


class Layout(NamedTuple):
    offsets: list[int]
    size: int


def plan_arenas(registry: TensorRegistry, stage: Stage, tensors: Tensors) -> dict[Memory, ArenaPlan]:
    blocks: dict[Memory, dict[Operand, Allocation]] = defaultdict(dict)
    steps = [stage.inputs, *(job.node.present_inputs + job.node.outputs for job in stage.schedule.jobs), stage.outputs]
    for step, operands in enumerate(steps):
        for operand in operands:
            if tensors[operand].values is not None:
                continue
            memory = registry.memories.get(operand, HOST)
            known = blocks[memory]
            if operand not in known:
                size = round_up(memory.size_of(tensors[operand]), memory.alignment)
                source = registry.aliases.get(operand) if step else None
                known[operand] = known[source] if source else Allocation(size, step, step)
            block = known[operand]
            block.last = max(block.last, step)
            if operand in stage.schedule.shared:
                block.first, block.last = 0, len(steps)
    return {
        memory: ArenaPlan(
            assign_offsets(list(dict.fromkeys(known.values())), memory.alignment),
            {x: Storage(block.offset, x.element, tensors[x].shape) for x, block in known.items()},
        )
        for memory, known in blocks.items()
    }


def assign_offsets(blocks: list[Allocation], alignment: int) -> int:
    """Returns the arena's size."""
    blocks = sorted(blocks, key=lambda block: -block.size)
    chosen = centred_in_slots(blocks, alignment)
    to_beat = chosen.size - _BYTES_WORTH_CENTRING
    if to_beat > 0 and (tight := packed_tightly(blocks)).size < to_beat:
        chosen = tight
    for block, offset in zip(blocks, chosen.offsets):
        block.offset = offset
    return chosen.size


def packed_tightly(largest_first: list[Allocation]) -> Layout:
    """Each block goes into the lowest gap among those that it is alive with."""
    starts, stops = np.zeros((2, len(largest_first)), np.int64)
    for at, alive in enumerate(_earlier_alive(largest_first)):
        size, alive = largest_first[at].size, alive[starts[alive].argsort(kind="stable")]
        gap_starts = np.maximum.accumulate(np.concatenate(([0], stops[alive])))
        fits = np.concatenate((gap_starts[:-1] + size <= starts[alive], [True]))
        starts[at] = gap_starts[fits.argmax()]
        stops[at] = starts[at] + size
    return Layout(starts.tolist(), int(stops.max(initial=0)))


def centred_in_slots(largest_first: list[Allocation], alignment: int) -> Layout:
    """Blocks that share bytes also share their middle.

    Threads split a tensor by rows, so each then writes where it wrote before. Taking a cache line from another core
    is slow, above all from one in another cluster.
    """
    slots, edges, offsets = np.zeros(len(largest_first), np.intp), [0], []
    for at, alive in enumerate(_earlier_alive(largest_first)):
        size = largest_first[at].size
        slots[at] = slot = int(np.bincount(slots[alive], minlength=len(edges)).argmin())
        if slot == len(edges) - 1:
            edges.append(edges[-1] + size)
        offsets.append((edges[slot] + edges[slot + 1] - size) // (2 * alignment) * alignment)
    return Layout(offsets, edges[-1])


def _earlier_alive(blocks: list[Allocation]) -> Iterator[Array]:
    """For each block, the indices of those before it in the list that are in use at the same time."""
    first, last = np.array([block.first for block in blocks]), np.array([block.last for block in blocks])
    for at, block in enumerate(blocks):
        yield np.flatnonzero((first[:at] <= block.last) & (last[:at] >= block.first))
