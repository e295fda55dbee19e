"""Converters for the ops that reshape or rearrange."""

from __future__ import annotations

import numpy as np

from onert_py.ir import Op, Operand
from onert_py.loaders.tflite.operator import Operator, converts, integers
from onert_py.loaders.tflite.tensors import vector
from onert_py.ops.conversion import RescaledCopy
from onert_py.ops.elementwise import Clamp
from onert_py.ops.movement import BorderPad, BroadcastTo, Concat, Dilate, Pack, Pad, Tile, Transpose
from onert_py.ops.quantized import UNBOUNDED
from onert_py.ops.reshape import ExpandDims, Identity, Reshape, Squeeze
from onert_py.ops.shape import BroadcastArgs, Range, RankOf, ShapeOf
from onert_py.ops.slicing import Reverse, Slice, Split, StridedSlice, Unpack
from onert_py.ops.space_to_depth import BatchToSpace, DepthToSpace, SpaceToBatch, SpaceToDepth

_WITHOUT_OPTIONS: dict[str, tuple[Op, tuple[int, ...]]] = {
    "BATCH_TO_SPACE_ND": (BatchToSpace(), (0, 1, 2)),
    "BROADCAST_ARGS": (BroadcastArgs(), (0, 1)),
    "BROADCAST_TO": (BroadcastTo(), (0, 1)),
    "BroadcastTo": (BroadcastTo(), (0, 1)),
    "DENSIFY": (Identity(), (0,)),  # sparse constants are expanded as they are read
    "DILATE": (Dilate(), (0, 1, 2)),
    "EXPAND_DIMS": (ExpandDims(), (0, 1)),
    "FILL": (BroadcastTo(), (1, 0)),
    "RANGE": (Range(), (0, 1, 2)),
    "RANK": (RankOf(), (0,)),
    "REVERSE_V2": (Reverse(), (0, 1)),
    "SLICE": (Slice(sized=True), (0, 1, 2)),
    "TILE": (Tile(), (0, 1)),
    "TRANSPOSE": (Transpose(), (0, 1)),
}
"""The op, and the operator's inputs in the order that it takes them."""


def pick(operator: Operator, *positions: int) -> list[Operand]:
    """These inputs, none of which may be absent."""
    return [operator.input(at) for at in positions]


def _zero(operator: Operator) -> Operand:
    element = operator.outputs[0].element
    return Operand.constant(np.array(element.zero_point).astype(element.dtype), element)


@converts(*_WITHOUT_OPTIONS)
def without_options(operator: Operator) -> None:
    op, positions = _WITHOUT_OPTIONS[operator.code]
    operator.emit(op, pick(operator, *positions))


@converts("SHAPE")
def shape_of(operator: Operator) -> None:
    operator.set_index_type(operator.options("ShapeOptions").OutType())
    operator.emit(ShapeOf(), [operator.input(0)])


@converts("RESHAPE")
def reshape(operator: Operator) -> None:
    shape = operator.optional_input(1)
    if shape is None or (shape.shape is not None and len(shape.shape) != 1):
        wanted = vector(operator.options("ReshapeOptions"), "NewShape")
        shape = integers(() if wanted == (0,) else wanted)  # old converters spell a scalar [0]
    operator.emit(Reshape(), [operator.input(0), shape])


@converts("SQUEEZE")
def squeeze(operator: Operator) -> None:
    axes = vector(operator.options("SqueezeOptions"), "SqueezeDims")
    operator.emit(Squeeze(), [operator.input(0), integers(axes) if axes else None])


def _parts(operator: Operator) -> list[Operand]:
    """All the inputs, quantized as the output is."""
    out = operator.outputs[0].element
    return [
        operator.compute(RescaledCopy(), [x], out) if x.element.quantized and out.quantized and x.element != out else x
        for x in pick(operator, *range(len(operator.inputs)))
    ]


@converts("CONCATENATION")
def concatenation(operator: Operator) -> None:
    options = operator.options("ConcatenationOptions")
    op, bounds = Concat(options.Axis()), operator.activation(options)
    if bounds == UNBOUNDED:
        operator.emit(op, _parts(operator))
    else:
        operator.emit(Clamp(bounds), [operator.compute(op, _parts(operator), operator.outputs[0].element)])


@converts("PACK")
def pack(operator: Operator) -> None:
    operator.emit(Pack(operator.options("PackOptions").Axis()), _parts(operator))


@converts("UNPACK")
def unpack(operator: Operator) -> Op:
    return Unpack(operator.options("UnpackOptions").Axis(), len(operator.outputs))


@converts("SPLIT", "SPLIT_V")
def split(operator: Operator) -> None:
    positions = (1, 0) if operator.code == "SPLIT" else (0, 2, 1)
    operator.emit(Split(len(operator.outputs)), pick(operator, *positions))


@converts("STRIDED_SLICE")
def strided_slice(operator: Operator) -> None:
    options = operator.options("StridedSliceOptions")
    op = StridedSlice(
        options.BeginMask(),
        options.EndMask(),
        options.EllipsisMask(),
        options.NewAxisMask(),
        options.ShrinkAxisMask(),
        options.Offset(),
    )
    operator.emit(op, pick(operator, 0, 1, 2, 3))


@converts("PAD", "PADV2")
def pad(operator: Operator) -> None:
    operator.emit(Pad(), [*pick(operator, 0, 1), operator.optional_input(2) or _zero(operator)])


@converts("MIRROR_PAD")
def mirror_pad(operator: Operator) -> None:
    mode = operator.one_of("MirrorPadMode", operator.options("MirrorPadOptions").Mode(), "REFLECT", "SYMMETRIC")
    operator.emit(BorderPad("reflect" if mode == "REFLECT" else "symmetric"), pick(operator, 0, 1))


@converts("DEPTH_TO_SPACE")
def depth_to_space(operator: Operator) -> Op:
    return DepthToSpace(operator.options("DepthToSpaceOptions").BlockSize())


@converts("SPACE_TO_DEPTH")
def space_to_depth(operator: Operator) -> Op:
    return SpaceToDepth(operator.options("SpaceToDepthOptions").BlockSize())


@converts("SPACE_TO_BATCH_ND")
def space_to_batch(operator: Operator) -> None:
    operator.emit(SpaceToBatch(), [*pick(operator, 0, 1, 2), _zero(operator)])
