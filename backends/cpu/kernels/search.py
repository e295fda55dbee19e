"""Finding positions by their values."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.heap import LOWEST_KEY, Heap, order_key
from onert_py.backends.cpu.codegen.values import F32, I8, I32, I64, Type, Value
from onert_py.backends.cpu.codegen.vectors import fold_lanes
from onert_py.backends.cpu.runtime.plan import KernelSpec

BOX_BYTES = 16


@dataclass(frozen=True)
class Ranking(KernelSpec):
    """The best values of rows, in order. A NaN is the worst.

    Arguments: the numbers of rows, of values in a row and of results; a heap's memory; then for the source, the values
    and the indices, an address, a stride for rows and one along them.
    """

    scalar: Type
    signed: bool
    largest: bool
    index: Type

    def emit(self, f: Function) -> None:
        rows, length, wanted = (f.integer_argument() for _ in range(3))
        memory = f.pointer_argument()
        matrices = [(f.pointer_argument(), f.integer_argument(), f.integer_argument()) for _ in range(3)]
        source_step, value_step, index_step = (step for _, _, step in matrices)
        for row in f.range(rows):
            source, values, indices = (start + row * stride for start, stride, _ in matrices)
            floor = self._floor(f, source, source_step, length, wanted)
            heap = Heap(f, memory)
            for position in f.range(length):
                key = self._key(source + position * source_step)
                with f.when(key >= floor):
                    heap.add(key, position)
            heap.arrange()
            for rank in f.range(wanted):
                position = heap.pop()
                (values + rank * value_step).store((source + position * source_step).load(self.scalar))
                (indices + rank * index_step).store(position.to(self.index))

    def _floor(self, f: Function, source: Value, step: Value, length: Value, wanted: Value) -> Value:
        """A key that enough values reach, and few more: the worst of the best of `wanted` stretches of the row."""
        worst = [f.literal(I64, -LOWEST_KEY - 1)]
        for first in f.range(wanted, carried=worst):
            state = [f.literal(I64, LOWEST_KEY), first]
            with f.repeat(state) as again:
                state[:] = state[0].maximum(self._key(source + state[1] * step)), state[1] + wanted
                again.append(state[1] < length)
            worst[0] = worst[0].minimum(state[0])
        return worst[0]

    def _key(self, address: Value) -> Value:
        value = address.load(self.scalar)
        key = order_key(value, self.signed) ^ (0 if self.largest else -1)
        return value.equals(value).select(key, LOWEST_KEY) if value.is_float else key


@dataclass(frozen=True)
class Suppression(KernelSpec):
    """See ops.detection.GreedySuppression. All arrays are dense.

    Arguments: the numbers of classes, of boxes and of results for a class; the corners, the scores, the most overlap
    and the score to exceed; a heap's memory, and room for the kept boxes; the int32 results.
    """

    suppresses_ties: bool

    def emit(self, f: Function) -> None:
        classes, count, most = (f.integer_argument() for _ in range(3))
        corners, scores, overlap_address, floor_address, memory, kept, results = (
            f.pointer_argument() for _ in range(7)
        )
        most_overlap, floor = overlap_address.load(F32), floor_address.load(F32)
        for label in f.range(classes):
            heap, row = Heap(f, memory), results + label * most * 4
            _add_passing(f, heap, scores + label * count * 4, count, floor)
            heap.arrange()
            for slot in f.range(most):
                (row + slot * 4).store(f.literal(I32, -1))
            self._choose(f, heap, corners, most_overlap, most, kept, row)

    def _choose(
        self, f: Function, heap: Heap, corners: Value, most_overlap: Value, most: Value, kept: Value, row: Value
    ) -> None:
        found = f.cell(f.literal(f.word, 0))
        with f.looping(lambda: heap.has_entries() & (found.value < most)):
            position = heap.pop()
            box = (corners + position * BOX_BYTES).load(F32 * 4)
            with f.when(self._survives(f, box, kept, found.value, most_overlap)):
                (kept + found.value * BOX_BYTES).store(box)
                (row + found.value * 4).store(position.to(I32))
                found.value += 1

    def _survives(self, f: Function, box: Value, kept: Value, count: Value, most_overlap: Value) -> Value:
        passed = f.cell(f.literal(f.word, 0))
        with f.looping(lambda: passed.value < count):
            overlap = _overlap(box, (kept + passed.value * BOX_BYTES).load(box.type))
            is_hidden = overlap >= most_overlap if self.suppresses_ties else overlap > most_overlap
            passed.value = is_hidden.select(count, passed.value) + 1
        return passed.value.equals(count)


def _add_passing(f: Function, heap: Heap, scores: Value, count: Value, floor: Value) -> None:
    """Few scores pass, so a whole vector is tested first."""
    lanes = f.target.lanes
    for first in f.range(count, lanes):
        passes = ((scores + first * 4).load(F32 * lanes) > floor).to(I8)
        with f.when(fold_lanes(Value.__or__, passes).lane(0).differs(0)):
            for lane in f.range((count - first).minimum(lanes)):
                score = (scores + (first + lane) * 4).load(F32)
                with f.when(score > floor):
                    heap.add(order_key(score), first + lane)


def _overlap(a: Value, b: Value) -> Value:
    """Intersection over union."""

    def sides(low: Value, high: Value) -> Value:
        return high.shuffle([2, 3]) - low.shuffle([0, 1])

    def area(pair: Value) -> Value:
        return pair.lane(0) * pair.lane(1)

    shared = area(sides(a.at_least(b), a.at_most(b)).at_least(0))
    union = area(sides(a, a)) + area(sides(b, b)) - shared
    return (shared > 0).select(shared / union, 0)


@dataclass(frozen=True)
class Coordinates(KernelSpec):
    """Where a dense mask is true. Arguments: the mask; the results, and how many they hold; the mask's extents."""

    rank: int
    index: Type

    def emit(self, f: Function) -> None:
        mask = f.pointer_argument()
        results = f.pointer_argument()
        most = f.integer_argument()
        extents = [f.integer_argument() for _ in range(self.rank)]
        found = f.cell(f.literal(f.word, 0))

        def visit(flat: Value, place: list[Value]) -> None:
            if len(place) < self.rank:
                for at in f.range(extents[len(place)]):
                    visit(flat * extents[len(place)] + at, [*place, at])
                return
            with f.when((mask + flat).load(I8).differs(0)), f.when(found.value < most):
                for axis, at in enumerate(place):
                    (results + (found.value * self.rank + axis) * self.index.size).store(at.to(self.index))
                found.value += 1

        visit(f.literal(f.word, 0), [])
