"""Transposing matrices a block at a time, in registers."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import Type, Value
from onert_py.backends.cpu.codegen.vectors import join, split
from onert_py.backends.cpu.runtime.plan import KernelSpec


@dataclass(frozen=True)
class Transposition(KernelSpec):
    """Arguments: the source's matrices, rows and columns, which are at least a block's; then the source and the
    output, each as an address with a stride for matrices and for its own rows.
    """

    item_size: int
    rows: int
    columns: int
    """Of a block. Both are powers of two."""

    def emit(self, f: Function) -> None:
        matrices, rows, columns = (f.integer_argument() for _ in range(3))
        source = f.pointer_argument()
        source_matrix = f.integer_argument()
        source_row = f.integer_argument()
        output = f.pointer_argument()
        output_matrix = f.integer_argument()
        output_row = f.integer_argument()
        vector = Type("i", 8 * self.item_size, self.columns)
        for matrix in f.range(matrices):
            for column in f.overlapping_range(columns, self.columns):
                for row in f.overlapping_range(rows, self.rows):
                    start = source + matrix * source_matrix + row * source_row + column * self.item_size
                    block = [(start + source_row * at).load(vector) for at in range(self.rows)]
                    start = output + matrix * output_matrix + column * output_row + row * self.item_size
                    for at, values in enumerate(_transposed(block)):
                        (start + output_row * at).store(values)


def _transposed(block: list[Value]) -> list[Value]:
    """Each round interleaves the first half of the values with the second, which rotates their indices by a bit."""
    rows, lanes = len(block), block[0].lanes
    order = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
    for _ in range(rows.bit_length() - 1):
        pairs = zip(block, block[rows // 2 :])
        block = [first.shuffle(half, second) for first, second in pairs for half in (order[:lanes], order[lanes:])]
    if rows <= lanes:
        return [column for vector in block for column in split(vector, rows)]
    return [join(block[at : at + rows // lanes]) for at in range(0, rows, rows // lanes)]
