"""A formula over strided tensors. With the formula that changes nothing, this also does all data movement."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import Value
from onert_py.backends.cpu.kernels.formula import EmitContext, Formula
from onert_py.backends.cpu.runtime.plan import KernelSpec

OUTER_LOOPS = 3


@dataclass(frozen=True)
class Map(KernelSpec):
    """Three loops round a loop over contiguous columns, of which there are at least `lanes`.

    Arguments: the constants; the four counts; then, for each input and last the output, its address and its
    stride in each outer loop. The last vector of a row overlaps the one before, so the output must not be an input.
    """

    formula: Formula
    lanes: int
    broadcast: tuple[bool, ...]
    """For each input, whether one value serves a whole row."""
    single_vector: bool
    """A row is exactly `lanes` long."""
    indexed: tuple[tuple[int, int], ...] = ()
    """(input or output, loop) pairs whose stride is instead the address of a table of int64 byte offsets."""

    def emit(self, f: Function) -> None:
        constants = f.pointer_argument()
        *counts, columns = (f.integer_argument() for _ in range(OUTER_LOOPS + 1))
        sizes = (*self.formula.input_sizes, self.formula.result_size)
        starts, strides = [], []
        for slot in range(len(sizes)):
            starts.append(f.pointer_argument())
            is_table = [(slot, loop) in self.indexed for loop in range(OUTER_LOOPS)]
            strides.append([f.pointer_argument() if table else f.integer_argument() for table in is_table])
        for *rows, output in self._rows(f, starts, counts, strides):
            first = EmitContext(self.lanes, constants, columns.like(0), list(zip(rows, self.broadcast)))
            # x86 has fewer registers, and reads constants as part of its instructions.
            invariants = self.formula.row_invariants(first) if f.target.is_arm else {}
            for column in f.range(1) if self.single_vector else f.overlapping_range(columns, self.lanes):
                inputs = [(row if one else row + column * n, one) for row, n, one in zip(rows, sizes, self.broadcast)]
                context = EmitContext(self.lanes, constants, column, inputs)
                (output + column * sizes[-1]).store(self.formula.replay(context, invariants))

    def _rows(
        self, f: Function, starts: list[Value], counts: Sequence[Value], strides: list[list[Value]], loop: int = 0
    ) -> Iterator[list[Value]]:
        if loop == OUTER_LOOPS:
            yield starts
            return
        for index in f.range(counts[loop]):
            offsets = [
                (stride[loop] + index * 8).load(f.word) if (slot, loop) in self.indexed else stride[loop] * index
                for slot, stride in enumerate(strides)
            ]
            yield from self._rows(
                f, [start + offset for start, offset in zip(starts, offsets)], counts, strides, loop + 1
            )
