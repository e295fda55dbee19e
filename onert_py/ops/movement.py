"""Ops that only copy values to other places."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import is_fixed, maximum, minimum
from onert_py.ir.regions import Region
from onert_py.ir.types import broadcast_shapes

Move = tuple[Array, Array]
"""A view of an output, and the view to copy into it, which is broadcast to its shape."""


class Movement(Op):
    """Stated as copies between views. A backend reads their starts and strides, so one kernel runs them all."""

    outputs_alike = True

    @abstractmethod
    def moves(self, *outputs_then_inputs: Any, **_: Any) -> Iterable[Move]:
        """The copies, in order, given the list of output arrays and then the input Tensors.

        Each side is a view of an input or an output, never a computed array, and only `shape_inputs` may be read.
        A backend passes Regions for the arrays, so a view must be made by what those offer.
        """

    def output_shapes(self, *inputs: Tensor | None) -> list[Shape]:
        shapes = self.infer(*inputs)
        return shapes if isinstance(shapes, list) else [shapes]

    def source_of(self, output: int, x: Region, *others: Tensor | None) -> Region:
        """For an op that makes each output by one copy: the part of x that this output is."""
        element = x.operand.element
        targets = [Region.whole(x.operand, shape) for shape in self.output_shapes(Tensor(element, x.shape), *others)]
        _, part = list(self.moves(targets, Tensor.holding(cast(Array, x), element), *others))[output]
        return cast(Region, part)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_same_type(inputs, out, *(at for at in range(len(inputs)) if at not in self.shape_inputs))
        require_integers(inputs, *self.shape_inputs)

    def evaluate(self, out: Element, x: Tensor, *others: Tensor | None) -> list[Array]:
        outputs = [np.empty(shape, out.dtype) for shape in self.output_shapes(x, *others)]
        for target, source in self.moves(outputs, x, *others):
            target[...] = source
        return outputs


def require_same_type(inputs: Sequence[Element | None], out: Element, *positions: int) -> None:
    for at, element in enumerate(inputs):
        if element and at in positions and element.dtype != out.dtype:
            raise ValueError(f"input {at} is {element.dtype}, but the output is {out.dtype}")


def require_integers(inputs: Sequence[Element | None], *positions: int) -> None:
    for at, element in enumerate(inputs):
        if element and at in positions and element.dtype.kind not in "iu":
            raise ValueError(f"input {at} must hold integers, not {element.dtype}")


def interleave(*sequences: Iterable[int]) -> Shape:
    return tuple(itertools.chain.from_iterable(zip(*sequences)))


def split_axis(array: Array, axis: int, *extents: int) -> Array:
    """Always a view, whatever the strides."""
    return array.reshape((*array.shape[:axis], *extents, *array.shape[axis + 1 :]))


def indexed(array: Array, index: Iterable[slice | int | None]) -> Array:
    """A view even of a single value."""
    key: Any = (*index, ...)
    return array[key]


def along(array: Array, axis: int, part: slice | int) -> Array:
    return indexed(array, [*[slice(None)] * axis, part])


@dataclass(frozen=True)
class Concat(Movement):
    axis: int
    computes_dims = True

    def infer(self, *parts: Tensor) -> Shape:
        axis = parts[0].axis(self.axis)
        others = [(part.rank, part.shape[:axis], part.shape[axis + 1 :]) for part in parts]
        if any(each != others[0] for each in others):
            raise ValueError(f"shapes {[list(part.shape) for part in parts]} differ on other axes than {axis}")
        shape = [next(filter(is_fixed, extents), extents[0]) for extents in zip(*(part.shape for part in parts))]
        return (*shape[:axis], sum(part.shape[axis] for part in parts), *shape[axis + 1 :])

    def moves(self, outputs: list[Array], *parts: Tensor) -> Iterator[Move]:
        axis, start = parts[0].axis(self.axis), 0
        for part in parts:
            yield along(outputs[0], axis, slice(start, start + part.shape[axis])), part.data
            start += part.shape[axis]


@dataclass(frozen=True)
class Pack(Movement):
    """Joins tensors of one shape along a new axis."""

    axis: int
    computes_dims = True

    def infer(self, *parts: Tensor) -> Shape:
        shape = parts[0].shape
        if any(part.shape != shape for part in parts):
            raise ValueError(f"shapes {[list(part.shape) for part in parts]} are not all the same")
        if not -len(shape) - 1 <= self.axis <= len(shape):
            raise ValueError(f"axis {self.axis} cannot be added to shape {list(shape)}")
        axis = self.axis % (len(shape) + 1)
        return (*shape[:axis], len(parts), *shape[axis:])

    def moves(self, outputs: list[Array], *parts: Tensor) -> Iterator[Move]:
        axis = self.axis % outputs[0].ndim
        return ((along(outputs[0], axis, at), part.data) for at, part in enumerate(parts))


@dataclass(frozen=True)
class Pad(Movement):
    """`amounts` is [rank, 2], before and after each axis; a negative amount crops. `value` is as stored."""

    shape_inputs = (1,)

    def infer(self, x: Tensor, amounts: Tensor, value: Tensor) -> Shape:
        if amounts.shape != (x.rank, 2) or value.size != 1:
            raise ValueError(f"an input of rank {x.rank} needs amounts of shape [{x.rank}, 2] and a single value")
        return tuple(extent + before + after for extent, (before, after) in zip(x.shape, amounts.data.tolist()))

    def moves(self, outputs: list[Array], x: Tensor, amounts: Tensor, value: Tensor) -> Iterator[Move]:
        inner, source, fill = outputs[0], x.data, value.data.reshape(())
        for axis, (before, after) in enumerate(amounts.data.tolist()):
            source = along(source, axis, slice(maximum(-before, 0), maximum(x.shape[axis] + minimum(after, 0), 0)))
            start, stop = maximum(before, 0), maximum(before, 0) + source.shape[axis]
            yield along(inner, axis, slice(None, start)), fill
            yield along(inner, axis, slice(stop, None)), fill
            inner = along(inner, axis, slice(start, stop))
        yield inner, source


@dataclass(frozen=True)
class BorderPad(Movement):
    """Pads with the input's own values. The modes are those of numpy.pad, and `amounts` is as for Pad."""

    mode: Literal["reflect", "symmetric", "edge", "wrap"]
    shape_inputs = (1,)

    def infer(self, x: Tensor, amounts: Tensor) -> Shape:
        if amounts.shape != (x.rank, 2):
            raise ValueError(f"an input of rank {x.rank} needs amounts of shape [{x.rank}, 2]")
        shape = tuple(extent + before + after for extent, (before, after) in zip(x.shape, amounts.data.tolist()))
        if not x.size and all(shape):
            raise ValueError(f"an input of shape {list(x.shape)} has no values to pad with")
        return shape

    def moves(self, outputs: list[Array], x: Tensor, amounts: Tensor) -> Iterator[Move]:
        if outputs[0].size:
            for runs in itertools.product(*map(self._runs, x.shape, outputs[0].shape, amounts.ints()[::2])):
                targets = [target for target, _ in runs]
                sources = [source for _, source in runs]
                yield indexed(outputs[0], targets), indexed(x.data, sources)

    def _runs(self, extent: int, padded: int, before: int) -> Iterator[tuple[slice, slice]]:
        """The stretches of one output axis, each with the input stretch that fills it."""
        period = {"reflect": 2 * extent - 2, "symmetric": 2 * extent}.get(self.mode, extent)
        done = 0
        while done < padded:
            at, left = done - before, padded - done
            if extent == 1 or (self.mode == "edge" and at >= extent):
                length, source = left, slice(-1, None)
            elif self.mode == "edge" and at < 0:
                length, source = min(-at, left), slice(1)
            elif (place := at % period) < extent:
                length = min(extent - place, left)
                source = slice(place, place + length)
            else:
                length = min(period - place, left)
                from_end = extent - place - 1 - (self.mode == "reflect")
                source = slice(from_end, from_end - length, -1)
            yield slice(done, done + length), source
            done += length


@dataclass(frozen=True)
class Dilate(Movement):
    """Puts `dilations[axis] - 1` copies of `value` between neighbours."""

    shape_inputs = (1,)

    def infer(self, x: Tensor, dilations: Tensor, value: Tensor) -> Shape:
        if dilations.size != x.rank or min(dilations.ints(), default=1) < 1 or value.size != 1:
            raise ValueError(f"an input of rank {x.rank} needs {x.rank} positive dilations and a single value")
        return tuple(maximum((extent - 1) * step + 1, 0) for extent, step in zip(x.shape, dilations.ints()))

    def moves(self, outputs: list[Array], x: Tensor, dilations: Tensor, value: Tensor) -> Iterator[Move]:
        inner = outputs[0]
        for axis, step in enumerate(dilations.ints()):
            if x.shape[axis] > 1:
                gaps = split_axis(along(inner, axis, slice(1, None)), axis, x.shape[axis] - 1, step)
                yield along(gaps, axis + 1, slice(-1)), value.data.reshape(())
            inner = along(inner, axis, slice(None, None, step))
        yield inner, x.data


@dataclass(frozen=True)
class Tile(Movement):
    shape_inputs = (1,)

    def infer(self, x: Tensor, repeats: Tensor) -> Shape:
        if repeats.size != x.rank or any(count < 0 for count in repeats.ints()):
            raise ValueError(f"an input of shape {list(x.shape)} cannot be repeated {list(repeats.ints())} times")
        return tuple(extent * count for extent, count in zip(x.shape, repeats.ints()))

    def moves(self, outputs: list[Array], x: Tensor, repeats: Tensor) -> Iterator[Move]:
        yield outputs[0].reshape(interleave(repeats.ints(), x.shape)), x.data.reshape(interleave([1] * x.rank, x.shape))


@dataclass(frozen=True)
class BroadcastTo(Movement):
    mutual: bool = False
    """The wanted shape is in turn broadcast against the input's."""
    shape_inputs = (1,)

    def infer(self, x: Tensor, shape: Tensor) -> Shape:
        result = broadcast_shapes(x.shape, shape.ints())
        if result != shape.ints() and not self.mutual:
            raise ValueError(f"an input of shape {list(x.shape)} cannot be broadcast to {list(shape.ints())}")
        return result

    def moves(self, outputs: list[Array], x: Tensor, shape: Tensor) -> Iterator[Move]:
        yield outputs[0], x.data


@dataclass(frozen=True)
class Transpose(Movement):
    """Output axis i is input axis permutation[i]."""

    shape_inputs = (1,)
    computes_dims = True

    def infer(self, x: Tensor, permutation: Tensor) -> Shape:
        axes = [x.axis(axis) for axis in permutation.ints()]
        if sorted(axes) != list(range(x.rank)):
            raise ValueError(f"{list(permutation.ints())} is not a permutation of {x.rank} axes")
        return tuple(x.shape[axis] for axis in axes)

    def moves(self, outputs: list[Array], x: Tensor, permutation: Tensor) -> Iterator[Move]:
        yield outputs[0], x.data.transpose(permutation.ints())
