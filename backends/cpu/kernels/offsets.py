"""Checking indices, and turning them into the offsets that a gathering Map reads."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import I32, I64, Type
from onert_py.backends.cpu.runtime.plan import KernelSpec


@dataclass(frozen=True)
class Offsets(KernelSpec):
    """Arguments: the number of picks; their indices, `depth` for each; the int64 offsets to write; an int32 flag;
    then an extent and a stride for each of the depth. An index out of range sets the flag, and counts as the nearest.
    """

    index: Type
    depth: int
    from_end: bool

    def emit(self, f: Function) -> None:
        picks, indices, offsets, flag = f.integer_argument(), *(f.pointer_argument() for _ in range(3))
        axes = [(f.integer_argument().to(I64), f.integer_argument()) for _ in range(self.depth)]
        strayed = [f.literal(I32, 0)]
        for pick in f.range(picks, carried=strayed):
            offset = f.literal(f.word, 0)
            for at, (extent, stride) in enumerate(axes):
                index = (indices + (pick * self.depth + at) * self.index.size).load(self.index).to(I64)
                index = index + ((index >> 63) & extent) if self.from_end else index
                inside = index.maximum(0).minimum(extent - 1)
                strayed[0] |= inside.differs(index).to(I32, signed=False)
                offset += inside.to(f.word) * stride
            (offsets + pick * 8).store(offset.to(I64))
        flag.store(strayed[0])
