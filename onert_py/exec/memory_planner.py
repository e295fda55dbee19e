"""Giving each tensor of a stage its place, so that those alive together never overlap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onert_py.exec.buffers import BufferPlan, Home, MemoryPlan
from onert_py.exec.memory import HOST, Memory
from onert_py.ir import Array, Operand, Tensor
from onert_py.ir.dims import is_fixed, maximum
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import typical
from onert_py.support.integers import round_up

_BYTES_WORTH_CENTRING = 4 << 20
"""How much larger than a tightly packed arena a centred one may be."""


@dataclass(frozen=True)
class Uses:
    """When a stage needs each operand, and where."""

    inputs: Sequence[Operand]
    steps: Sequence[Sequence[Operand]]
    """The operands that are in use at each moment."""
    outputs: Sequence[Operand]
    aliases: Mapping[Operand, Operand]
    """Operands that share the storage of an earlier one."""
    memories: Mapping[Operand, Memory]
    """Operands with no entry are on the host."""
    shared: Collection[Operand] = ()
    """Operands whose storage is never reused."""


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


def plan_memory(uses: Uses, tensors: Tensors, is_exchanged: Callable[[int], bool]) -> MemoryPlan:
    """Tensors of a fixed size are packed into one buffer in each memory. The others take turns in further buffers.

    An input or output whose size `is_exchanged` has a buffer to itself, and so has one that is updated in place.
    """
    buffers: list[BufferPlan] = []
    homes: dict[Operand, Home] = {}
    owners = _owners(uses, tensors)
    for memory, blocks in _allocations(uses, tensors, owners).items():
        ends = {blocks[x] for x in (*uses.inputs, *uses.outputs) if x in blocks}
        updated = {blocks[x] for x in tensors.rooms if x in blocks}
        alone = {x: None for x in blocks.values() if x in updated or (x in ends and is_exchanged(x.size))}
        others = [block for block in dict.fromkeys(blocks.values()) if block not in alone]
        fixed = [block for block in others if is_fixed(block.size)]
        number_of = dict.fromkeys(fixed, len(buffers))
        buffers.append(BufferPlan(memory, assign_offsets(fixed, memory.alignment)))
        for group in (*_taking_turns([x for x in others if not is_fixed(x.size)]), *([x] for x in alone)):
            number_of.update(dict.fromkeys(group, len(buffers)))
            buffers.append(BufferPlan(memory, maximum(*dict.fromkeys(x.size for x in group)), group[0] in alone))
        homes.update(
            (operand, Home(number_of[block], block.offset + owners[operand][1])) for operand, block in blocks.items()
        )
    return MemoryPlan(buffers, homes)


def _owners(uses: Uses, tensors: Tensors) -> dict[Operand, tuple[Operand, int]]:
    """For each operand that needs storage, the one in whose it lies, and how many bytes in.

    What has values already needs none, and nor does an input of which only the shape is read.
    """
    owners, inputs = {}, set(uses.inputs)
    for operand in dict.fromkeys(x for operands in (*uses.steps, uses.outputs) for x in operands):
        owner, offset = operand, 0
        while owner not in inputs and (owner in tensors.parts or owner in uses.aliases):
            part = tensors.parts.get(owner)
            owner, offset = (part.whole, offset + part.offset) if part else (uses.aliases[owner], offset)
        if not operand.is_constant and tensors[operand].values is None:
            owners[operand] = owner, offset
    return owners


def _allocations(
    uses: Uses, tensors: Tensors, owners: Mapping[Operand, tuple[Operand, int]]
) -> dict[Memory, dict[Operand, Allocation]]:
    """Operands with one owner share one."""
    blocks: dict[Memory, dict[Operand, Allocation]] = defaultdict(dict)
    owned: dict[Operand, Allocation] = {}
    for step, operands in enumerate([uses.inputs, *uses.steps, uses.outputs]):
        for operand in filter(owners.__contains__, operands):
            memory, owner = uses.memories.get(operand, HOST), owners[operand][0]
            if owner not in owned:
                size = memory.size_of(Tensor(owner.element, tensors.rooms.get(owner, tensors[owner].shape)))
                owned[owner] = Allocation(round_up(size, memory.alignment) if is_fixed(size) else size, step, step)
            block = blocks[memory][operand] = owned[owner]
            block.last = max(block.last, step)
            if operand in uses.shared:
                block.first, block.last = 0, len(uses.steps) + 2
    return blocks


def _taking_turns(blocks: list[Allocation]) -> list[list[Allocation]]:
    """Groups in which no two are alive together. That holds at any size, and the sizes only guide the choice."""
    blocks = sorted(blocks, key=lambda block: -typical(block.size))
    groups: dict[int, list[Allocation]] = defaultdict(list)
    for block, slot in zip(blocks, _slots(blocks)):
        groups[slot].append(block)
    return list(groups.values())


def _slots(largest_first: list[Allocation]) -> list[int]:
    """For each, the lowest number that no earlier one has while it is alive."""
    slots, count = np.zeros(len(largest_first), np.intp), 0
    for at, alive in enumerate(_earlier_alive(largest_first)):
        slots[at] = np.bincount(slots[alive], minlength=count + 1).argmin()
        count = max(count, int(slots[at]) + 1)
    return slots.tolist()


def assign_offsets(blocks: list[Allocation], alignment: int) -> int:
    """Returns the buffer's size."""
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
    edges, offsets = [0], []
    for block, slot in zip(largest_first, _slots(largest_first)):
        size = block.size
        if slot == len(edges) - 1:
            edges.append(edges[-1] + size)
        offsets.append((edges[slot] + edges[slot + 1] - size) // (2 * alignment) * alignment)
    return Layout(offsets, edges[-1])


def _earlier_alive(blocks: list[Allocation]) -> Iterator[Array]:
    """For each block, the indices of those before it in the list that are in use at the same time."""
    first = np.array([block.first for block in blocks])
    last = np.array([block.last for block in blocks])
    for at, block in enumerate(blocks):
        yield np.flatnonzero((first[:at] <= block.last) & (last[:at] >= block.first))
