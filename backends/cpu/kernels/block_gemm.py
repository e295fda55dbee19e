"""Matrix products whose weights have a scale for each block of the depth, and stay as few bits in memory."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from onert_py.backends.cpu.codegen.block_dot import BlockDot, real_weights
from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I8, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import split
from onert_py.backends.cpu.kernels.block_quantizer import BLOCK_TRAILER, NEGATED_SUM, ROW_HEADER, SCALE, START
from onert_py.backends.cpu.kernels.tiled import Tiled, TileSource, stream_ahead
from onert_py.support.integers import ceil_div

VECTORS = 2
"""A panel of weights is this many registers of columns wide, whatever the tile's columns."""
_AHEAD = 4096
"""Bytes of weights to fetch ahead, if there is one panel. A core's own prefetcher stops at the end of a page."""
_MOST_UNROLLED = 32
"""Values of a block."""


@dataclass(frozen=True)
class _BlockGemm(Tiled):
    """A panel is a float32 bias and the float32 sum of each column, and then for each block: a scale
    for each column, perhaps an int8 zero point for each, and the codes as codegen.block_dot describes them.
    """

    depth: int
    block_size: int
    has_zero_points: bool
    scale_type: Type

    extra_arguments = 0
    columns_outermost = True

    @property
    @abstractmethod
    def weight_bits(self) -> int: ...

    def _floats(self, f: Function, pointer: Value, stored: Type = F32) -> list[Value]:
        return split(pointer.load(stored * (VECTORS * f.target.lanes)).to(F32), f.target.lanes)

    def _panels(self, f: Function, tile: TileSource) -> list[Value]:
        """Only a tile of one row has several."""
        return [tile.weights + at * self._panel_bytes(f) for at in range(ceil_div(self.vectors(f), VECTORS))]

    def _each_panel(
        self, f: Function, tile: TileSource, block: Value | int, sums: list[Value]
    ) -> Iterator[tuple[Value, list[Value]]]:
        """The address of its part of the block, and its own sums, which the caller updates."""
        size, count = self._block_bytes(f), VECTORS * self.pixels
        offset = block * size + 8 * VECTORS * f.target.lanes
        panels, panel_bytes = self._panels(f, tile), self._panel_bytes(f)
        first = tile.weights + offset
        ahead = stream_ahead(first, tile, panel_bytes, len(panels)) if len(panels) > 1 else first + _AHEAD
        for at, panel in enumerate(panels):
            start, own = panel + offset, sums[at * count :][:count]
            for line in range(0, size, 64):
                f.prefetch(ahead + (at * panel_bytes + line))
            yield start, own
            sums[at * count : (at + 1) * count] = own

    def _panel_bytes(self, f: Function) -> int:
        return 8 * VECTORS * f.target.lanes + ceil_div(self.depth, self.block_size) * self._block_bytes(f)

    def _block_bytes(self, f: Function) -> int:
        code_bytes = self.block_size * self.weight_bits // 8
        return VECTORS * f.target.lanes * (self.scale_type.size + self.has_zero_points + code_bytes)

    def _parts(self, f: Function, block: Value) -> tuple[list[Value], list[Value], Value]:
        """The scales, any zero points, and the address of the codes."""
        width = VECTORS * f.target.lanes
        after_scales = block + self.scale_type.size * width
        points = self._floats(f, after_scales, I8) if self.has_zero_points else []
        return self._floats(f, block, self.scale_type), points, after_scales + self.has_zero_points * width

    def _needed(self, f: Function, sums: list[Value]) -> list[Value]:
        return [total for at, total in enumerate(sums) if at % VECTORS < self.vectors(f)]


@dataclass(frozen=True)
class IntegerBlockGemm(_BlockGemm):
    """The source is what BlockQuantizer writes."""

    dot: BlockDot

    @property
    def weight_bits(self) -> int:
        return self.dot.bits

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        offsets = [(tile.source + tile.pixel_step * pixel).load(F32) for pixel in range(self.pixels)]
        sums: list[Value] = []
        for panel in self._panels(f, tile):
            biases, totals = (self._floats(f, panel + at * VECTORS * f.target.vector_bytes) for at in (0, 1))
            sums += (total.fma(offset, bias) for offset in offsets for total, bias in zip(totals, biases))
        for block in f.range(ceil_div(self.depth, self.block_size), carried=sums):
            start = tile.source + ROW_HEADER + block * (self.block_size + BLOCK_TRAILER)
            rows = [start + tile.pixel_step * pixel for pixel in range(self.pixels)]
            for weights, own in self._each_panel(f, tile, block, sums):
                self._add_block(f, rows, weights, own)
        return self._needed(f, sums)

    def _add_block(self, f: Function, rows: list[Value], weights: Value, sums: list[Value]) -> None:
        scales, zero_points, codes = self._parts(f, weights)
        zero_points = [points * self.dot.factor for points in zero_points] if self.dot.factor > 1 else zero_points
        for at, total in enumerate(self._products(f, rows, codes)):
            trailer = rows[at // VECTORS] + self.block_size
            column = at % VECTORS
            real = total.to(F32)
            if zero_points:
                real = zero_points[column].fma((trailer + NEGATED_SUM).load(F32), real)
            sums[at] = real.fma(scales[column] * (trailer + SCALE).load(F32), sums[at])

    def _products(self, f: Function, rows: list[Value], codes: Value) -> list[Value]:
        """Of one block, as int32."""
        stretch = self._stretch
        starts = [(row + (self.block_size + START)).load(I32).splat(f.target.lanes) for row in rows]
        totals = [start if self.dot.code_offset else start.like(0) for start in starts for _ in range(VECTORS)]
        for at in f.range(self.block_size, stretch, totals):
            is_only = stretch == self.block_size
            some_codes = codes if is_only else codes + at * (VECTORS * f.target.lanes * self.dot.bits // 8)
            self._add_stretch(f, rows if is_only else [row + at for row in rows], some_codes, totals)
        return totals

    @property
    def _stretch(self) -> int:
        """The values of a block that one round of the inner loop takes."""
        return _MOST_UNROLLED if self.block_size % _MOST_UNROLLED == 0 else _MOST_UNROLLED // 2

    def _add_stretch(self, f: Function, rows: list[Value], codes: Value, totals: list[Value]) -> None:
        dot, steps = self.dot, self._stretch // self.dot.group
        down, across = dot.partials_for(self.pixels, VECTORS)
        register = dot.partial_type(f.target)
        packed = I8 * (VECTORS * f.target.lanes * dot.group)
        are_totals = register == totals[0].type and across == VECTORS
        for first in range(0, steps, dot.most_steps):
            partials = [
                [totals[row * across + at] if are_totals else f.literal(register, 0) for at in range(across)]
                for row in range(down)
            ]
            for step in range(first, min(first + dot.most_steps, steps)):
                word, field = divmod(step, dot.fields)
                weights = split(dot.weights((codes + word * packed.size).load(packed), field), packed.lanes // across)
                for partial, inputs in zip(partials, dot.inputs(rows, step * dot.group)):
                    partial[:] = (dot.add(each, inputs, column) for each, column in zip(partial, weights))
                    if not f.target.is_arm and f.target.registers == 16:  # else LLVM regroups the sums, and spills
                        partial[:] = map(f.held_back, partial)
            added = [each for row in dot.totals(partials) for each in row]
            totals[:] = added if are_totals else map(Value.__add__, totals, added)


@dataclass(frozen=True)
class FloatBlockGemm(_BlockGemm):
    """The source is floats. The codes are signed, in groups of four, and a block is whole 32-bit words of them."""

    bits: int

    @property
    def weight_bits(self) -> int:
        return self.bits

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        sums = [bias for panel in self._panels(f, tile) for bias in self._floats(f, panel) * self.pixels]
        whole, rest = divmod(self.depth, self.block_size)

        def add(block: Value | int, count: int) -> None:
            for weights, own in self._each_panel(f, tile, block, sums):
                self._add_block(f, tile, tile.source + block * (4 * self.block_size), weights, count, own)

        for block in f.range(whole, carried=sums) if whole else ():
            add(block, self.block_size)
        if rest:
            add(whole, rest)
        return self._needed(f, sums)

    def _add_block(
        self, f: Function, tile: TileSource, source: Value, weights: Value, count: int, sums: list[Value]
    ) -> None:
        scales, zero_points, codes = self._parts(f, weights)
        packed, per_word = I8 * (4 * VECTORS * f.target.lanes), 32 // self.bits
        # A short tile has registers to spare for a block's own sums, and then scales those in place of each weight.
        scales_late = self.pixels <= 2
        partials = [sums[0].like(0)] * len(sums) if scales_late else sums

        def add_word(word: Value | int, values: int) -> None:
            loaded = (codes + word * packed.size).load(packed)
            inputs = source + word * (4 * per_word)
            for position in range(values):
                real = real_weights(loaded, self.bits, position)
                real = list(map(Value.__sub__, real, zero_points)) or real
                real = real if scales_late else list(map(Value.__mul__, real, scales))
                for pixel in range(self.pixels):
                    x = (inputs + tile.pixel_step * pixel + 4 * position).load(F32).splat(f.target.lanes)
                    for at, column in enumerate(real, pixel * VECTORS):
                        partials[at] = x.fma(column, partials[at])

        words, rest = divmod(count, per_word)
        for word in f.range(words, carried=partials) if words else ():
            add_word(word, per_word)
        add_word(words, rest)
        if scales_late:
            sums[:] = (partial.fma(scales[at % VECTORS], sums[at]) for at, partial in enumerate(partials))
