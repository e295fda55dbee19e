"""The general Resample becomes an image resize, which backends have kernels for, where the two agree."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from onert_py.compiler.passes.building import integers, tensors_of
from onert_py.compiler.passes.shapes import ShapeRule
from onert_py.ir import DYNAMIC, FLOAT32, INT64, Links, Node, Op, Operand, Shape, Tensor
from onert_py.ir.dims import same
from onert_py.ir.types import smallest_shape
from onert_py.ops.elementwise import Binary
from onert_py.ops.gather import Gather
from onert_py.ops.movement import Transpose
from onert_py.ops.permute import TO_NCHW, TO_NHWC
from onert_py.ops.resize import Axis, Resample, ResizeBilinear, ResizeNearest
from onert_py.ops.shape import ShapeOf

_BILINEAR = {
    "asymmetric": ResizeBilinear(),
    "align_corners": ResizeBilinear(align_corners=True),
    "half_pixel": ResizeBilinear(half_pixel_centers=True),
}
_NEAREST = (ResizeNearest(), ResizeNearest(half_pixel_centers=True), ResizeNearest(align_corners=True))
_REPEATING = {("asymmetric", "floor"), ("asymmetric", "by_direction")} | {
    (coordinates, rounding)
    for coordinates in ("half_pixel", "pytorch_half_pixel")
    for rounding in ("round_prefer_floor", "round_prefer_ceil")
}
"""The kinds of nearest that, at a whole scale, repeat each pixel."""
_MOST_COMPARED = 1 << 16


class ResampleToResize(ShapeRule):
    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        op = node.op
        if not isinstance(op, Resample) or op.antialias or op.policy != "stretch" or op.mode == "cubic":
            return None
        x = node.input(0)
        shape = self.facts.shape(x)
        if not shape or len(shape) != 4 or op.coordinates == "tf_crop_and_resize":
            return None
        if op.axes not in ((), (2, 3)) or (op.mode == "linear" and x.element != FLOAT32):
            return None
        nodes: list[Node] = []
        found = _for_fixed_extents(op, node, shape) or self._for_any_extents(op, node, shape, nodes)
        if not found:
            return None
        image, resized = Operand(x.element), Operand(x.element)
        return [
            *nodes,
            Node(Transpose(), [x, integers(TO_NHWC)], [image]),
            Node(found[0], [image, found[1]], [resized]),
            Node(Transpose(), [resized, integers(TO_NCHW)], node.outputs),
        ]

    def _for_any_extents(self, op: Resample, node: Node, shape: Shape, nodes: list[Node]) -> tuple[Op, Operand] | None:
        """The op, and its size, which is computed by what this adds to `nodes`."""
        x, scales, sizes = node.input(0), node.optional_input(2), node.optional_input(3)
        size = Operand(INT64, (2,))
        if sizes:
            entries, image = self.facts.entries(sizes), self.facts.tensor(x)
            kept = image.shape[:2] if image and not op.axes else ()
            if entries is None or len(entries) != len(kept) + 2 or not all(map(same, entries, kept)):
                return None
            if op.mode != "linear" or op.coordinates not in _BILINEAR:
                return None
            nodes.append(Node(Gather(), [sizes, integers([len(kept), len(kept) + 1])], [size]))
            return _BILINEAR[op.coordinates], size
        if not scales or scales.data is None or scales.data.shape != (len(op.axes or shape),):
            return None
        factors = scales.data[-2:]
        if (scales.data[:-2] != 1).any() or not (
            (factors >= 1) & (factors < _MOST_COMPARED) & (factors % 1 == 0)
        ).all():
            return None
        repeats = _NEAREST[1] if (op.coordinates, op.rounding) in _REPEATING else None
        resize = _BILINEAR.get(op.coordinates.removeprefix("pytorch_")) if op.mode == "linear" else repeats
        whole, pixels = Operand(INT64, (4,)), Operand(INT64, (2,))
        nodes.append(Node(ShapeOf(), [x], [whole]))
        nodes.append(Node(Gather(), [whole, integers([2, 3])], [pixels]))
        nodes.append(Node(Binary("Mul"), [pixels, integers(factors)], [size]))
        return (resize, size) if resize else None


def _for_fixed_extents(op: Resample, node: Node, shape: Shape) -> tuple[Op, Operand] | None:
    """The op that reads the same positions, and its size."""
    arguments, sizes = node.inputs[1:], node.optional_input(3)
    if DYNAMIC in shape[2:] or not all(x.is_constant for x in arguments if x):
        return None
    if sizes and not op.axes and DYNAMIC in shape:
        return None
    with suppress(ValueError):  # binding reports it
        axes = op.plan(Tensor(FLOAT32, smallest_shape(shape)), *tensors_of(arguments))
        if axes[0].is_kept and axes[1].is_kept and all(0 < axis.count < _MOST_COMPARED for axis in axes[2:]):
            for resize in _NEAREST if op.mode == "nearest" else _BILINEAR.values():
                if all(_agree(op, resize, axis) for axis in axes[2:]):
                    return resize, integers(axis.count for axis in axes[2:])
    return None


def _agree(op: Resample, resize: ResizeNearest | ResizeBilinear, axis: Axis) -> bool:
    if isinstance(resize, ResizeNearest):
        return np.array_equal(resize.sources(axis.extent, axis.count), op.nearest(axis))
    first, second, share = resize.samples(axis.extent, axis.count)
    return np.allclose(first + share * (second - first), op.positions(axis).clip(0, axis.extent - 1), 1e-6, 1e-6)
