"""Cutting a chain's work into tasks for the threads, and into bands and blocks for the cache."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from onert_py.backends.cpu.convolution.bands import BandEmitter, Bands, Chain
from onert_py.backends.cpu.machine import BYTES_PER_CYCLE, Machine
from onert_py.backends.cpu.planning.spans import Span, forked, part_of, parts, shared_out
from onert_py.backends.cpu.runtime.plan import Plan, Task, repeated, when
from onert_py.ir.dims import is_fixed, maximum, minimum, reaches, same
from onert_py.support.integers import ceil_div, round_up

_LEVEL_1_BYTES = 32 << 10
_LEAST_BLOCK = 32
_FEW_ROWS = 16
"""Of a matrix, for each thread. So few are done before their weights have been read."""


class _Share(NamedTuple):
    """One task's part of the output."""

    images: Span
    rows: range
    columns: range


def add_chain(plan: Plan, chain: Chain, machine: Machine) -> None:
    """Threads take whole images if there are enough, and otherwise rows or columns of each."""
    images = chain.steps[-1].output[0]
    cycles = sum(_scaled(math.prod(x.output[1:3]), x.cycles_per_pixel(x.output[3])) for x in chain.steps)
    if chain.is_matrix_product:  # with few rows, the time goes into reading the weights
        cycles += chain.steps[0].op.weight_bytes // BYTES_PER_CYCLE
    count = machine.task_count(images * cycles)
    sharing = (_FixedImages if chain.is_fixed else _AnyImages)(plan, chain, machine)
    has_enough = 0 if same(images, 1) and not is_fixed(count) else reaches(images, count)
    plan.calls += when(has_enough, lambda: sharing.by_images(count))
    plan.calls += when(
        1 - has_enough, lambda: sharing.within_images(count if is_fixed(images) else machine.task_count(cycles))
    )


def _scaled(pixels: int, cycles: float) -> int:
    return round(pixels * cycles) if is_fixed(pixels) else pixels * math.ceil(cycles)


class _Sharing:
    def __init__(self, plan: Plan, chain: Chain, machine: Machine) -> None:
        self.plan, self.chain, self.machine = plan, chain, machine
        steps = chain.steps
        self.images, self.rows, _, self.columns = steps[-1].output
        self.granule, self.row_granule = math.lcm(*(step.op.granule for step in steps)), steps[-1].op.row_granule
        self.has_blocks = all(step.op.channelwise for step in steps[1:]) and self.granule < self.columns
        self.budget = machine.cache_bytes // 3  # the rest is for weights, input and output
        self.tile_rows = steps[-1].op.tile_rows(self.columns, chain.source.strides[1]) if chain.is_matrix_product else 1
        self.least_rows = maximum(*(step.op.least_rows(step.output[2]) for step in steps))


class _FixedImages(_Sharing):
    """Of a known size, so a cost rule can weigh each choice, and each band has calls of its own."""

    def by_images(self, count: int) -> Task:
        emitter, block, band = self._emitter([_Share(Span(0, 1), range(self.rows), range(self.columns))])
        return shared_out(
            self.images,
            count,
            lambda part: self._task(emitter, _Share(part, range(self.rows), range(self.columns)), block, band),
        )

    def within_images(self, count: int) -> Task:
        every = Span(0, self.images)
        rows = range(self.rows)
        columns = range(self.columns)
        groups = map(Span.of, parts(range(self.images), count)) if is_fixed(self.images) else [every]
        choices = [[_Share(group, rows, columns) for group in groups]]
        choices.append([_Share(every, part, columns) for part in self._row_parts(rows, count)])
        if self.has_blocks:
            choices.append([_Share(every, rows, part) for part in parts(columns, count, self.granule)])
        shares = min(choices, key=self._finish_time)
        emitter, block, band = self._emitter(shares)
        return forked([self._task(emitter, share, block, band) for share in shares])

    def _emitter(self, shares: list[_Share]) -> tuple[BandEmitter, int | None, int]:
        """With the width of a block and the height of a band."""
        chain, budget, granule = self.chain, self.budget, self.granule
        band = max(len(share.rows) for share in shares)
        widest = max(len(share.columns) for share in shares)
        block = widest if self.has_blocks and widest < self.columns else None
        if self.has_blocks and len(chain.steps) > 1:
            if chain.buffer_bytes(band, granule) <= budget:
                most = max(_LEVEL_1_BYTES // chain.buffer_bytes(band, granule), 1)
                block = len(parts(range(widest), ceil_div(widest, most * granule), granule)[0])
            elif chain.buffer_bytes(1, block) > budget // 2:
                block = granule
        while band > self.least_rows and (size := chain.buffer_bytes(band, block)) > budget:
            band = max(band // 2 if size > 3 * budget else band - max(band // 8, 1), self.least_rows)
        tallest = max(len(rows) for share in shares for rows in self._bands(share, band))
        return BandEmitter(chain, tallest, block, self.plan), block, band

    def _task(self, emitter: BandEmitter, share: _Share, block: int | None, band: int) -> Task:
        bands = list(map(Span.of, self._bands(share, band)))

        def each_band(calls_for: Callable[[Span], Task]) -> Task:
            return [call for rows in bands for call in calls_for(rows)]

        return emitter.task(share.images, each_band, _blocks(share.columns, block), is_one_band=len(bands) == 1)

    def _bands(self, share: _Share, band: int) -> list[range]:
        return self._row_parts(share.rows, ceil_div(len(share.rows), band), self.tile_rows)

    def _row_parts(self, rows: range, count: int, tile_rows: int = 1) -> list[range]:
        *others, last = parts(rows, count, self.row_granule * tile_rows)
        return [*others[:-1], range(others[-1].start, last.stop)] if len(last) < self.row_granule else [*others, last]

    def _finish_time(self, shares: list[_Share]) -> float:
        times = list(map(self._cycles, shares))
        return max(max(times), sum(times) / self.machine.threads)

    def _cycles(self, share: _Share) -> float:
        total, width, rows = 0.0, len(share.columns) / self.columns, Span.of(share.rows)
        images = share.images.size if is_fixed(share.images.size) else 1
        for step in reversed(self.chain.steps):
            total += images * rows.size * step.output[2] * step.cycles_per_pixel(round(step.output[3] * width))
            total += step.op.weight_bytes * width / BYTES_PER_CYCLE
            read = step.rows_read(rows)
            rows = Span.of(range(max(read.start, 0), min(read.stop, step.source[1])))
        read_bytes = images * rows.size * self.chain.source.strides[1]
        return total + read_bytes * (width if self.chain.steps[0].op.channelwise else 1) / BYTES_PER_CYCLE


class _AnyImages(_Sharing):
    """Of a size that only the launch knows. The weights decide how the work is cut, and the bands are a loop."""

    def by_images(self, count: int) -> Task:
        emitter, block, band = self._emitter(self.columns)
        bands = self._bands(Span(0, self.rows), band)
        blocks = _blocks(range(self.columns), block)
        return shared_out(self.images, count, lambda part: emitter.task(part, bands, blocks))

    def within_images(self, count: int) -> Task:
        """Cut by columns, each thread reads only some of the weights."""
        weight_bytes = sum(step.op.weight_bytes for step in self.chain.steps)
        if not self.has_blocks or self.row_granule > 1:
            by_columns = 0
        elif weight_bytes >= self.machine.cache_bytes // 2:
            by_columns = 1
        elif self.chain.is_matrix_product:
            by_columns = minimum(reaches(count, 2), reaches(_FEW_ROWS * self.machine.threads, self.rows))
        else:
            by_columns = 0
        return when(by_columns, self._by_columns) + when(1 - by_columns, lambda: self._by_rows(count))

    def _by_columns(self) -> Task:
        every = Span(0, self.images)
        shares = parts(range(self.columns), self.machine.threads, self.granule)
        emitter, block, band = self._emitter(len(shares[0]))
        return forked([emitter.task(every, self._bands(Span(0, self.rows), band), _blocks(x, block)) for x in shares])

    def _by_rows(self, count: int) -> Task:
        every = Span(0, self.images)
        (emitter, block, band) = self._emitter(self.columns)
        blocks = _blocks(range(self.columns), block)

        def task(granules: Span) -> Task:
            return emitter.task(every, self._bands(self._rows_in(granules, Span(0, self.rows)), band), blocks)

        return shared_out(self.rows // self.row_granule, count, task)

    def _emitter(self, widest: int) -> tuple[BandEmitter, int | None, int]:
        """With the width of a block, and the height of a band in granules."""
        chain, granule = self.chain, self.row_granule
        block = widest if widest < self.columns else None
        if self.has_blocks and len(chain.steps) > 1 and (not chain.converter or chain.steps[0].op.channelwise):
            block = min(round_up(_LEAST_BLOCK, self.granule), round_up(widest, self.granule))
        one, two = (chain.buffer_bytes(count * granule, block) for count in (1, 2))
        band = maximum((self.budget - one) // (two - one) + 1, self.least_rows // granule, 1)
        band = round_up(band, self.tile_rows)
        return BandEmitter(chain, minimum((band + 1) * granule - 1, self.rows), block, self.plan), block, band

    def _bands(self, rows: Span, band: int) -> Bands:
        granules = rows.size // self.row_granule
        count = ceil_div(granules, band)
        return lambda calls_for: repeated(
            count, lambda at: calls_for(self._rows_in(part_of(granules, count, at, self.tile_rows), rows)), 1
        )

    def _rows_in(self, granules: Span, whole: Span) -> Span:
        """The last granule also has the rows that are left over."""
        size = self.row_granule
        left_over = whole.size % size * reaches(granules.stop, whole.size // size) if size > 1 else 0
        return Span(whole.start + granules.start * size, granules.size * size + left_over)


def _blocks(columns: range, block: int | None) -> list[range | None]:
    return [columns[start : start + block] for start in range(0, len(columns), block)] if block else [None]
