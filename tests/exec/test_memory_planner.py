from itertools import combinations

import numpy as np
import pytest

from onert_py import Session
from onert_py.exec.memory_planner import Allocation, assign_offsets, packed_tightly
from tests.support.graphs import chain


def random_blocks(seed, unit):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 40, rng.integers(1, 60)).tolist()
    return [Allocation(unit * int(rng.integers(0, 50)), first, first + int(rng.geometric(0.3)) - 1) for first in starts]


def overlap(a, b):
    return min(a.offset + a.size, b.offset + b.size) > max(a.offset, b.offset)


@pytest.mark.parametrize("unit", [64, 16 << 20])
@pytest.mark.parametrize("seed", range(50))
def test_blocks_alive_together_never_overlap_and_waste_little(seed, unit):
    blocks = random_blocks(seed, unit)
    size = assign_offsets(blocks, 64)
    assert not any(overlap(a, b) for a, b in combinations(blocks, 2) if a.first <= b.last and b.first <= a.last)
    assert all(block.offset % 64 == 0 and block.offset + block.size <= size for block in blocks)
    peak = max(sum(block.size for block in blocks if block.first <= step <= block.last) for step in range(40))
    tight = packed_tightly(sorted(blocks, key=lambda block: -block.size)).size
    assert peak <= tight <= 1.5 * peak
    assert peak <= size <= tight + (4 << 20)


@pytest.mark.parametrize("seed", range(10))
def test_small_blocks_that_share_bytes_share_their_middle(seed):
    blocks = random_blocks(seed, 128)
    assign_offsets(blocks, 64)
    assert all(2 * a.offset + a.size == 2 * b.offset + b.size for a, b in combinations(blocks, 2) if overlap(a, b))


@pytest.mark.parametrize("executor", ["Linear", "Dataflow", "Parallel"])
def test_a_long_chain_needs_room_for_two_tensors(executor):
    session = Session(chain(*["NEG", "SIN"] * 10, shape=(256,)), "reference", executor=executor)
    assert session.default_stream.arena_bytes() == {"host": 2 * 1024}
