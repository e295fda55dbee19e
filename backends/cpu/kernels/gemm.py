"""Matrix products: every output column sums over the whole depth of each tap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from onert_py.backends.cpu.codegen.dot import Dot
from onert_py.backends.cpu.codegen.function import Cell, Function
from onert_py.backends.cpu.codegen.half import from_half
from onert_py.backends.cpu.codegen.values import F16, F32, I8, I16, I32, I64, Type, Value
from onert_py.backends.cpu.codegen.vectors import load_row
from onert_py.backends.cpu.kernels.tiled import Tiled, TileSource, stream_ahead
from onert_py.support.integers import ceil_div, round_up

STRETCH = 1024
HALF_STRETCH = 64
"""The most terms that are added up in float16. Longer sums are made of such parts, in float32."""
PAIR_TURNS = 0, 1, 3, 2
"""Dot.I8_PAIRS cannot multiply by one lane. Instead the four pairs in each half of 16 inputs take turns: in these
steps lane i has pair i ^ turn, which is one reversal of the register away from the step before.
"""


@dataclass(frozen=True)
class PackedGemm(Tiled):
    """A tile's weights are its biases, then [tap][step][column][dot.group], with columns padded to whole registers.

    Extra argument: the source's stride from one row of taps to the next.
    """

    dot: Dot
    stored: str
    """The weights' dtype in memory, which may be narrower than the dot's. 'int4' has two steps in each byte."""
    taps: tuple[int, int]
    tap_step: int
    """The source's stride from tap to tap within a row."""
    steps: int
    """Dot products for each tap."""
    prefetches: bool
    """Fetch the next tile's weights, a quarter for each tile of pixels, since they will not be in cache."""
    split: int = 1
    """Lanes that share a column, taking turns along the depth. That fills registers when columns are few."""
    panels: tuple[int, ...] = (0,)
    """Where the weights of each equal part of the columns start."""
    has_excess: bool = False
    """Weights too large for Dot.U8I8_PAIRS follow the others. For each register of columns there is an int32 count, of
    at least 1, and so many further steps: the int32 numbers of a row of taps, a tap and a step, and then the weights.
    """
    stored_offset: int = 0
    """It is added to each stored weight, once that is widened."""

    extra_arguments = 1
    columns_outermost = True

    def lanes(self, f: Function) -> int:
        return self.dot.lanes(f.target)

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        size = f.target.vector_bytes
        own = self._across(f) // len(self.panels)
        register = self.dot.sums * self.lanes(f)
        biases = [(tile.weights + (panel + at * size)).load(register) for panel in self.panels for at in range(own)]
        state = [tile.weights + own * size, *self._initial(biases)]
        unroll = self._unroll(f, len(state) - 1)
        rest, round_bytes = self.steps % unroll, unroll * self._step_bytes
        whole_bytes = self.steps // unroll * round_bytes
        is_long = self.dot is Dot.HALVES and self.taps[0] * self.taps[1] * self.steps > HALF_STRETCH
        totals = [f.cell(f.literal(F32 * register.lanes, 0)) for _ in state[1:]] if is_long else []
        for tap_row in f.range(self.taps[0], carried=state):
            for tap in f.range(self.taps[1], carried=state):
                source = tile.source + tap_row * tile.extras[0] + tap * self.tap_step
                for offset in self._rounds(f, whole_bytes, round_bytes, state, totals) if whole_bytes else ():
                    if self.prefetches:
                        self._prefetch(f, tile, (tap_row * self.taps[1] + tap) * self.steps * self._step_bytes + offset)
                    self._multiply(f, tile, source + offset, unroll, state)
                if rest and whole_bytes and f.target.is_arm:
                    f.fence(state[1:])
                if rest:
                    self._multiply(f, tile, source + whole_bytes, rest, state)
                    _move_sums(state, totals)
        for number, panel in enumerate(self.panels) if self.has_excess else ():
            self._add_excess(f, tile, state[0] + panel, range(number * own, (number + 1) * own), state)
        return [total.value.to(F16) for total in totals] or self._final(f, state[1:])

    def _unroll(self, f: Function, sums: int) -> int:
        """The steps in one round of the inner loop. A round of few instructions would mostly count and prefetch."""
        if f.target.is_arm:
            return self._steps_per_load(f)
        if sums >= 16 and self.stored != "int4":
            return 1
        return 4 if self.dot is Dot.FLOATS and self.prefetches and f.target.registers == 16 else 2

    def _add_excess(self, f: Function, tile: TileSource, address: Value, columns: range, state: list[Value]) -> None:
        register = I8 * f.target.vector_bytes
        for column in columns:
            sums, count = slice(1 + column, None, self._across(f)), address.load(I32)
            carried = [address + I32.size, *state[sums]]
            for _ in f.range(count, carried=carried):
                tap_row, tap, step = ((carried[0] + at * I32.size).load(I32).to(f.word) for at in range(3))
                source = tile.source + step * self._step_bytes
                source += tap_row * tile.extras[0] + tap * self.tap_step if self.taps != (1, 1) else 0
                pixels = [source + tile.pixel_step * pixel for pixel in range(self.pixels)]
                weights = (carried[0] + 3 * I32.size).load(register)
                for row, total in enumerate(carried[1:]):
                    carried[1 + row] = self.dot.add(total, self._inputs(f, pixels, [], row, 0).bits_as(I8), weights)
                carried[0] += 3 * I32.size + register.size
            address, *state[sums] = carried

    def _rounds(self, f: Function, size: int, step: int, state: list[Value], totals: list[Cell]) -> Iterator[Value]:
        """The offsets in one tap's inputs. If there are `totals`, the sums move there after each stretch."""
        if not totals:
            yield from f.range(size, step, state)
            return
        stretch = round_up(ceil_div(size, ceil_div(size, HALF_STRETCH * self._step_bytes)), step)
        for start in f.range(size, stretch, state):
            for offset in f.range((size - start).at_most(stretch), step, state):
                yield start + offset
            _move_sums(state, totals)

    @property
    def _step_bytes(self) -> int:
        return Type.of(self.dot.input).size * self.dot.group * self.split

    @property
    def _steps_in_a_byte(self) -> int:
        return 2 if self.stored == "int4" else 1

    def _across(self, f: Function) -> int:
        return ceil_div(self.columns * self.split, self.lanes(f))

    def _prefetch(self, f: Function, tile: TileSource, depth_done: Value) -> None:
        """`depth_done` counts the bytes of a pixel's inputs that this tile has used."""
        step = self._across(f) * self.lanes(f) * self.dot.group * Type.of(self.dot.weight).size
        panel = self.taps[0] * self.taps[1] * self.steps * step
        quarters_done = (tile.pixels_before * (panel // (4 * self.pixels))).at_most(panel)
        address = tile.weights + panel + quarters_done + depth_done * (step // (4 * self._step_bytes))
        f.prefetch(address)

    def _steps_per_load(self, f: Function) -> int:
        return f.target.vector_bytes // self._step_bytes

    def _multiply(self, f: Function, tile: TileSource, source: Value, steps: int, state: list[Value]) -> None:
        """Add `steps` dot products to the sums in `state`, and advance its weights."""
        pixels = [source + tile.pixel_step * pixel for pixel in range(self.pixels)]
        ahead = stream_ahead(state[0], tile, self.panels[1], len(self.panels)) if len(self.panels) > 1 else None
        if self.dot is Dot.I8_PAIRS:
            return self._multiply_pairs(f, pixels, steps, state, ahead)
        # Arm multiplies by one lane of a register, so a load serves several steps; x86 broadcasts as it loads.
        loaded = [pixel.load(self._group_type * self._steps_per_load(f)) for pixel in pixels] if f.target.is_arm else []
        across = self._across(f) * (2 if self.dot is Dot.I8MM else 1)
        lanes = self._across(f) * self.lanes(f) * self.dot.group // across
        wanted = Type.of(self.dot.weight)
        stored = I8 * lanes if self.stored == "int4" else Type.of(self.stored, lanes)
        own = across // len(self.panels)
        for step, (number, panel) in product(range(steps), enumerate(self.panels)):
            offset = panel + step // self._steps_in_a_byte * own * stored.size
            if ahead:
                for line in range(0, own * stored.size, 64):
                    f.prefetch(ahead + (offset + line))
            weights = load_row(state[0] + offset, stored, own)
            if self.stored == "int4":
                weights = [_nibbles(pairs.to(wanted), step % 2) for pairs in weights]
            weights = [self._widened(values, wanted) for values in weights]
            # Newer Arm cores finish with one register of weights before they load the next, to fit a taller tile.
            for columns in [[at] for at in range(own)] if f.target.has("dotprod") else [list(range(own))]:
                for row in range((len(state) - 1) // across):
                    inputs = self._inputs(f, pixels, loaded, row, step).bits_as(Type.of(self.dot.input))
                    for column in columns:
                        at = 1 + row * across + number * own + column
                        state[at] = self.dot.add(state[at], inputs, weights[column])
        state[0] += steps // self._steps_in_a_byte * own * stored.size

    def _widened(self, weights: Value, wanted: Type) -> Value:
        if self.stored == "float16" and self.dot is Dot.FLOATS:
            return from_half(weights)
        return weights.to(wanted) + self.stored_offset if self.stored_offset else weights.to(wanted)

    def _multiply_pairs(
        self, f: Function, pixels: list[Value], steps: int, state: list[Value], ahead: Value | None
    ) -> None:
        """One register of weights at a time meets all the pixels, while the next is loaded."""
        across, register = self._across(f), I8 * f.target.vector_bytes
        own = across // len(self.panels)
        order = list(product(range(steps), range(across)))
        is_whole = steps == len(PAIR_TURNS)

        def weights(step: int, column: int) -> Value:
            offset = self.panels[column // own] + (step // self._steps_in_a_byte * own + column % own) * register.size
            if ahead and offset % 64 == 0:
                f.prefetch(ahead + offset)
            values = (state[0] + offset).load(register)
            return _nibbles(values, step % 2) if self.stored == "int4" else values

        inputs = [pixel.load(register) for pixel in pixels] if is_whole else []
        following = weights(0, 0)
        for number, (step, column) in enumerate(order, 1):
            if not column and not is_whole:
                inputs = [_spread_pairs(pixel + step * self._step_bytes) for pixel in pixels]
            elif not column and step:
                inputs = [_turned(each, step) for each in inputs]
            current = f.held_back(following)
            if number < len(order):
                following = weights(*order[number])
            sums = slice(1 + column, None, across)
            state[sums] = [self.dot.add(total, each, current) for total, each in zip(state[sums], inputs)]
            f.fence(state[sums])
        state[0] += steps // self._steps_in_a_byte * own * register.size

    @property
    def _group_type(self) -> Type:
        return self.dot.sums if self.dot.sums.kind == "f" else Type("i", 8 * self._step_bytes)

    def _inputs(self, f: Function, pixels: list[Value], loaded: list[Value], row: int, step: int) -> Value:
        if self.dot is Dot.I8MM:
            return loaded[2 * row].shuffle([step, 2 + step], loaded[min(2 * row + 1, self.pixels - 1)])
        if loaded:
            return loaded[row].shuffle([step] * self.lanes(f))
        values = (pixels[row] + step * self._step_bytes).load(self.dot.sums * self.split)
        return values.shuffle([lane % self.split for lane in range(f.target.lanes)])

    def _initial(self, biases: list[Value]) -> list[Value]:
        if self.dot is Dot.I8MM:
            return [bias.shuffle([at, at + 1] * 2) for bias in biases for at in (0, 2)] * ceil_div(self.pixels, 2)
        return biases * self.pixels

    def _final(self, f: Function, sums: list[Value]) -> list[Value]:
        if self.dot is not Dot.I8MM:
            pixels = (sums[at : at + self._across(f)] for at in range(0, len(sums), self._across(f)))
            return [register for registers in pixels for register in _joined_lanes(registers, self.split)]
        blocks = [block.bits_as(I64) for block in sums]
        return [
            blocks[at].shuffle([pixel % 2, 2 + pixel % 2], blocks[at + 1]).bits_as(I32)
            for pixel in range(self.pixels)
            for at in range(pixel // 2 * 2 * self._across(f), (pixel // 2 + 1) * 2 * self._across(f), 2)
        ]


@dataclass(frozen=True)
class StridedGemm(Tiled):
    """The right-hand matrix is read where it lies. Extra arguments: the depth, and that matrix's row stride."""

    scalar: Type
    """float32 or int32, for both matrices."""
    is_deep: bool = False
    """Each STRETCH of the depth is summed apart. Added to one long sum, small terms would be rounded away."""

    extra_arguments = 2
    columns_outermost = True

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        if not self.is_deep:
            return self._sums(f, tile, tile.source, tile.weights, tile.extras[0])
        (depth, stride), zero = tile.extras, f.literal(self.scalar * f.target.lanes, 0)
        totals = [f.cell(zero) for _ in range(self.pixels * self.vectors(f))]
        for start in f.range(depth, STRETCH):
            source = tile.source + start * self.scalar.size
            weights = tile.weights + start * stride
            for total, part in zip(totals, self._sums(f, tile, source, weights, (depth - start).at_most(STRETCH))):
                total.value += part
        return [total.value for total in totals]

    def _sums(self, f: Function, tile: TileSource, source: Value, matrix: Value, depth: Value) -> list[Value]:
        register, weights_stride = self.scalar * f.target.lanes, tile.extras[1]
        pixels = [source + tile.pixel_step * pixel for pixel in range(self.pixels)]
        sums = [f.literal(register, 0)] * (self.pixels * self.vectors(f))
        for step in f.range(depth, carried=sums):
            row = matrix + step * weights_stride
            weights = [(row + at * register.size).load(register) for at in range(self.vectors(f))]
            for index, pixel in enumerate(pixels):
                inputs = (pixel + step * self.scalar.size).load(self.scalar).splat(register.lanes)
                for at, column_weights in enumerate(weights, index * len(weights)):
                    sums[at] = inputs.fma(column_weights, sums[at])
        return sums


def _move_sums(state: list[Value], totals: list[Cell]) -> None:
    for at, total in enumerate(totals, 1):
        total.value += state[at].to(F32)
        state[at] = state[at].like(0)


def _turned(inputs: Value, step: int) -> Value:
    """See PAIR_TURNS."""
    change = PAIR_TURNS[step] ^ PAIR_TURNS[step - 1]
    return inputs.f.held_back(inputs.bits_as(I16).shuffle([lane ^ change for lane in range(8)])).bits_as(I8)


def _spread_pairs(address: Value) -> Value:
    """For the steps after the last 16 inputs, all lanes get the same two pairs."""
    return address.load(I16 * 2).shuffle([0] * 4 + [1] * 4).bits_as(I8)


def _joined_lanes(registers: list[Value], count: int) -> list[Value]:
    """The sums of every `count` neighbouring lanes."""
    for _ in range(count.bit_length() - 1):
        pairs = zip(registers[::2], [*registers[1::2], registers[-1]])
        even = range(0, 2 * registers[0].lanes, 2)
        registers = [a.shuffle(even, b) + a.shuffle([lane + 1 for lane in even], b) for a, b in pairs]
    return registers


def _nibbles(pairs: Value, high: int) -> Value:
    """The signed halves of sign-extended bytes."""
    spare_bits = pairs.type.bits - 4
    return pairs >> 4 if high else (pairs << spare_bits) >> spare_bits
