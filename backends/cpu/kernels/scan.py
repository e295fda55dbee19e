"""Running sums and products."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.fold import COMBINE, neutral
from onert_py.backends.cpu.runtime.plan import KernelSpec


@dataclass(frozen=True)
class Scan(KernelSpec):
    """Arguments: the numbers of blocks, steps and columns (at least a vector's); the source and the output; the
    strides, which they share, of a block and of a step.
    """

    kind: str
    """A key of COMBINE."""
    vector: Type
    exclusive: bool

    def emit(self, f: Function) -> None:
        blocks, steps, columns = (f.integer_argument() for _ in range(3))
        source, output = f.pointer_argument(), f.pointer_argument()
        block_stride, step_stride = f.integer_argument(), f.integer_argument()
        for block in f.range(blocks):
            for column in f.overlapping_range(columns, self.vector.lanes):
                total = [neutral(f, self.kind, self.vector)]
                for step in f.range(steps, carried=total):
                    offset = block * block_stride + step * step_stride + column * (self.vector.bits // 8)
                    before, total[0] = total[0], COMBINE[self.kind](total[0], (source + offset).load(self.vector))
                    (output + offset).store(before if self.exclusive else total[0])
