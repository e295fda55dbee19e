"""Movements whose every output is one strided view of the input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onert_py.ir import Array, Operand, Shape, Tensor
from onert_py.ir.dims import maximum
from onert_py.ir.regions import Region, sliced
from onert_py.ops.movement import Move, Movement, along, indexed

_WHOLE, _BACKWARDS = slice(None), slice(None, None, -1)
_Index = list[slice | int | None]


def _indexed_shape(x: Tensor, index: Sequence[slice | int | None]) -> Shape:
    return Region.whole(Operand(x.element), x.shape)[tuple(index)].shape


@dataclass(frozen=True)
class Slice(Movement):
    """Negative positions count from the end, and all are clamped. By default the axes are the leading ones."""

    sized: bool = False
    """`ends` holds sizes instead, -1 for all that is left, and the slice must lie inside the input."""
    shape_inputs = (1, 2, 3, 4)
    computes_dims = True

    def infer(self, x: Tensor, starts: Tensor, ends: Tensor, *axes_and_steps: Tensor | None) -> Shape:
        index = self._index(x, starts, ends, *axes_and_steps)
        if self.sized:  # nothing is clamped, so the sizes do not depend on where the slice starts
            return tuple(n if part is _WHOLE else part.stop - part.start for n, part in zip(x.shape, index))
        return _indexed_shape(x, index)

    def moves(self, outputs: list[Array], x: Tensor, *bounds: Tensor) -> Iterator[Move]:
        yield outputs[0], indexed(x.data, self._index(x, *bounds))

    def _index(
        self, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
    ) -> list[slice]:
        places = x.distinct_axes(axes.ints() if axes else range(starts.size))
        strides = steps.ints() if steps else (1,) * starts.size
        if not starts.size == ends.size == len(strides) == len(places):
            raise ValueError("it needs one start, end and step for each axis")
        index = [_WHOLE] * x.rank
        for axis, start, end, step in zip(places, starts.ints(), ends.ints(), strides):
            extent = x.shape[axis]
            if self.sized:
                size, end = end, extent if end == -1 else start + end
                if not 0 <= start <= end <= extent:
                    raise ValueError(f"a slice of size {size} from {start} does not fit axis {axis} of extent {extent}")
            index[axis] = slice(maximum(start + extent, 0) if start < 0 else start, end, step)
        return index


@dataclass(frozen=True)
class StridedSlice(Movement):
    """Python's indexing. Bit i of a mask says what entry i of `begins`, `ends` and `strides` stands for."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    offset: bool = False
    """Each end is counted from its begin."""
    shape_inputs = (1, 2, 3)
    computes_dims = True

    def infer(self, x: Tensor, begins: Tensor, ends: Tensor, strides: Tensor) -> Shape:
        return _indexed_shape(x, self._index(x, begins, ends, strides))

    def moves(self, outputs: list[Array], x: Tensor, begins: Tensor, ends: Tensor, strides: Tensor) -> Iterator[Move]:
        yield outputs[0], indexed(x.data, self._index(x, begins, ends, strides))

    def _index(self, x: Tensor, begins: Tensor, ends: Tensor, strides: Tensor) -> _Index:
        if not begins.size == ends.size == strides.size:
            raise ValueError(f"it has {begins.size} begins, {ends.size} ends and {strides.size} strides")
        named = sum(not (self.ellipsis_mask | self.new_axis_mask) >> at & 1 for at in range(begins.size))
        if named > x.rank or (self.ellipsis_mask % (1 << begins.size)).bit_count() > 1:
            raise ValueError(f"it has more than one ellipsis, or more entries than shape {list(x.shape)} has axes")
        index: _Index = []
        for at, entry in enumerate(zip(begins.ints(), ends.ints(), strides.ints())):
            if self.ellipsis_mask >> at & 1:
                index += [_WHOLE] * (x.rank - named)
            elif self.new_axis_mask >> at & 1:
                index.append(None)
            else:
                index.append(self._entry(1 << at, x.shape[len(index) - index.count(None)], *entry))
        return index

    def _entry(self, bit: int, extent: int, begin: int, end: int, stride: int) -> slice | int:
        first = None if self.begin_mask & bit else begin
        start = sliced(extent, slice(first, None, stride))[0]
        if self.shrink_axis_mask & bit:
            return start if first is None else first
        return slice(first, None if self.end_mask & bit else end + start * self.offset, stride)


@dataclass(frozen=True)
class Reverse(Movement):
    shape_inputs = (1,)
    computes_dims = True

    def infer(self, x: Tensor, axes: Tensor) -> Shape:
        x.distinct_axes(axes.ints())
        return x.shape

    def moves(self, outputs: list[Array], x: Tensor, axes: Tensor) -> Iterator[Move]:
        flipped = x.distinct_axes(axes.ints())
        yield outputs[0], indexed(x.data, [_BACKWARDS if axis in flipped else _WHOLE for axis in range(x.rank)])


@dataclass(frozen=True)
class Split(Movement):
    """Into `count` parts, which without `sizes` are equal. One size may be -1, for what the others leave."""

    count: int
    shape_inputs = (1, 2)
    computes_dims = True

    def infer(self, x: Tensor, axis: Tensor, sizes: Tensor | None = None) -> list[Shape]:
        at = x.axis(axis.data.item())
        extents = list(sizes.ints()) if sizes else [x.shape[at] // self.count] * self.count
        if extents.count(-1) == 1:
            extents[extents.index(-1)] = x.shape[at] - sum(extents) - 1
        if len(extents) != self.count or sum(extents) != x.shape[at] or any(extent < 0 for extent in extents):
            parts = f"parts of sizes {list(sizes.ints())}" if sizes else "equal parts"
            raise ValueError(f"axis {at} of shape {list(x.shape)} cannot be split into {self.count} {parts}")
        return [(*x.shape[:at], extent, *x.shape[at + 1 :]) for extent in extents]

    def moves(self, outputs: list[Array], x: Tensor, axis: Tensor, sizes: Tensor | None = None) -> Iterator[Move]:
        at, start = x.axis(axis.data.item()), 0
        for part in outputs:
            yield part, along(x.data, at, slice(start, start + part.shape[at]))
            start += part.shape[at]


@dataclass(frozen=True)
class Unpack(Movement):
    """One output for each of the `count` indices of an axis."""

    axis: int
    count: int
    computes_dims = True

    def infer(self, x: Tensor) -> list[Shape]:
        axis = x.axis(self.axis)
        if x.shape[axis] != self.count:
            raise ValueError(f"axis {axis} of shape {list(x.shape)} cannot be unpacked into {self.count} outputs")
        return [(*x.shape[:axis], *x.shape[axis + 1 :])] * self.count

    def moves(self, outputs: list[Array], x: Tensor) -> Iterator[Move]:
        return ((part, along(x.data, x.axis(self.axis), at)) for at, part in enumerate(outputs))
