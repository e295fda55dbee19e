"""Cutting a chain's work into tasks for the threads, and into bands and blocks for the cache."""

from __future__ import annotations

import math

from onert_py.backends.cpu.convolution.bands import BandEmitter, Chain
from onert_py.backends.cpu.machine import BYTES_PER_CYCLE, Machine, parts
from onert_py.backends.cpu.runtime.plan import Plan
from onert_py.support.integers import ceil_div

_LEVEL_1_BYTES = 32 << 10


def add_chain(plan: Plan, chain: Chain, machine: Machine) -> None:
    """Share the work out by rows or by columns, whichever the cost rule expects to end sooner."""
    steps, last = chain.steps, chain.steps[-1]
    images, rows, _, columns = last.output
    count = machine.task_count(images * sum(step.cycles(step.output[1], step.output[3]) for step in steps))
    shares = [(part, range(rows), range(columns)) for part in parts(range(images), count)]
    granule = math.lcm(*(step.op.granule for step in steps))
    has_blocks = all(step.op.channelwise for step in steps[1:]) and granule < columns
    if len(shares) < count:
        by_rows = [(range(images), part, range(columns)) for part in _row_parts(chain, range(rows), count)]
        by_columns = [(range(images), range(rows), part) for part in parts(range(columns), count, granule)]
        choices = [shares, by_rows, by_columns] if has_blocks else [shares, by_rows]
        shares = min(choices, key=lambda shares: _finish_time(chain, shares, machine.threads))

    budget = machine.cache_bytes // 3  # the rest is for weights, input and output
    tallest, widest = (max(len(share[axis]) for share in shares) for axis in (1, 2))
    block = widest if has_blocks and widest < columns else None
    if has_blocks and len(steps) > 1 and chain.buffer_bytes(tallest, granule) <= budget:
        fitting = max(_LEVEL_1_BYTES // chain.buffer_bytes(tallest, granule), 1)
        block = len(parts(range(widest), ceil_div(widest, fitting * granule), granule)[0])
    elif has_blocks and len(steps) > 1 and chain.buffer_bytes(1, block) > budget // 2:
        block = granule
    least = max(step.op.least_rows(step.output[2]) for step in steps)
    band = tallest
    while band > least and chain.buffer_bytes(band, block) > budget:
        band = max(band // 2 if chain.buffer_bytes(band, block) > 3 * budget else band - max(band // 8, 1), least)

    bands = [_row_parts(chain, rows, ceil_div(len(rows), band)) for _, rows, _ in shares]
    emitter = BandEmitter(chain, max(len(band) for own in bands for band in own), block, plan)
    plan.add_series(
        [emitter.task(images, own, _blocks(columns, block)) for (images, _, columns), own in zip(shares, bands)]
    )


def _row_parts(chain: Chain, rows: range, count: int) -> list[range]:
    granule = chain.steps[-1].op.row_granule
    *others, last = parts(rows, count, granule)
    return [*others[:-1], range(others[-1].start, last.stop)] if len(last) < granule else [*others, last]


def _blocks(columns: range, block: int | None) -> list[range | None]:
    return [columns[start : start + block] for start in range(0, len(columns), block)] if block else [None]


def _finish_time(chain: Chain, shares: list[tuple[range, range, range]], threads: int) -> float:
    def cycles(images: range, rows: range, columns: range) -> float:
        total, share = 0.0, len(columns) / chain.steps[-1].output[3]
        for step in reversed(chain.steps):
            total += len(images) * step.cycles(len(rows), round(step.output[3] * share))
            total += step.op.weight_bytes * share / BYTES_PER_CYCLE
            rows = step.rows_read(rows)
            rows = range(max(rows.start, 0), min(rows.stop, step.source[1]))
        first = chain.steps[0]
        read = len(images) * len(rows) * chain.source.strides[1] * (share if first.op.channelwise else 1)
        return total + read / BYTES_PER_CYCLE

    times = [cycles(*share) for share in shares]
    return max(max(times), sum(times) / threads)
