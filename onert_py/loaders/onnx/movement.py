"""Operators that only copy values to other places."""

from __future__ import annotations

from typing import Literal

import numpy as np

from onert_py.ir import Op, Operand
from onert_py.loaders.onnx.layout import on_channels_last, transposed
from onert_py.loaders.onnx.operator import Operator, converts, integers, scalar
from onert_py.loaders.onnx.shapes import all_axes, extent, reshaped
from onert_py.ops.movement import BorderPad, BroadcastTo, Concat, Pad, Tile, Transpose
from onert_py.ops.scatter import ScatterND
from onert_py.ops.slicing import Reverse, Slice, Split
from onert_py.ops.space_to_depth import DepthToSpace, SpaceToDepth

_BORDERS: dict[str, Literal["reflect", "edge", "wrap"] | None] = {
    "constant": None,
    "edge": "edge",
    "reflect": "reflect",
    "wrap": "wrap",
}


@converts("Concat")
def concat(operator: Operator) -> Op:
    return Concat(operator.attribute("axis"))


@converts("Expand")
def expand(operator: Operator) -> Op:
    return BroadcastTo(mutual=True)


@converts("Tile")
def tile(operator: Operator) -> Op:
    return Tile()


@converts("Transpose")
def transpose(operator: Operator) -> None:
    x = operator.input(0)
    permutation = operator.integers(1, "perm") or operator.compute(Reverse(), [all_axes(operator, x), integers([0])])
    operator.emit(Transpose(), [x, permutation])


@converts("Slice")
def slice_(operator: Operator) -> None:
    bounds = [operator.integers(at, name) for at, name in enumerate(("starts", "ends", "axes", "steps"), 1)]
    bounds[1] = _ends_as_meant(bounds[1], bounds[3])
    operator.emit(Slice(), [operator.input(0), *bounds])


def _ends_as_meant(ends: Operand | None, steps: Operand | None) -> Operand | None:
    """As in ONNX Runtime, the largest integer means "to the end" going backwards too."""
    if not ends or not steps or ends.data is None or steps.data is None or ends.data.shape != steps.data.shape:
        return ends
    runs_to_start = (steps.data < 0) & np.isin(ends.data, (2**31 - 1, 2**63 - 1))
    return integers(np.where(runs_to_start, -(2**62), ends.data.astype(np.int64))) if runs_to_start.any() else ends


@converts("Split")
def split(operator: Operator) -> None:
    x = operator.input(0)
    axis = operator.attribute("axis", 0)
    count = len(operator.outputs)
    sizes = operator.integers(1, "split")
    if not sizes and "num_outputs" in operator.attributes:  # the last part may be smaller
        rounded_up = operator.apply("Add", extent(operator, x, axis), integers(count - 1))
        size = operator.apply("Div", rounded_up, integers(count))
        sizes = operator.apply("Concat", *[size] * (count - 1), integers([-1]), axis=0)
    operator.emit(Split(count), [x, integers(axis), *filter(None, [sizes])])


@converts("Pad")
def pad(operator: Operator) -> None:
    x, pads = operator.input(0), operator.integers(1, "pads") or operator.input(1)
    amounts = transposed(operator, reshaped(operator, pads, 2, -1), (1, 0))
    if axes := operator.optional_input(3):
        nothing = operator.apply("Mul", reshaped(operator, all_axes(operator, x), -1, 1), integers([0, 0]))
        amounts = operator.compute(ScatterND(from_end=True), [nothing, reshaped(operator, axes, -1, 1), amounts])
    if mode := operator.choice("mode", _BORDERS, "constant"):
        if amounts.data is None or (amounts.data < 0).any():  # what is cropped takes no part in the border
            x = operator.compute(Pad(), [x, operator.apply("Min", amounts, integers(0)), scalar(0, x)])
        operator.emit(BorderPad(mode), [x, operator.apply("Max", amounts, integers(0))])
    else:
        operator.emit(Pad(), [x, amounts, operator.optional_input(2) or scalar(operator.attribute("value", 0), x)])


@converts("DepthToSpace", "SpaceToDepth")
def blocks(operator: Operator) -> Operand | None:
    block = operator.attribute("blocksize")
    channel_major = operator.choice("mode", {"DCR": False, "CRD": True}, "DCR")
    if operator.code == "SpaceToDepth" and channel_major:
        operator.expand()
        return None
    op = DepthToSpace(block, channel_major) if operator.code == "DepthToSpace" else SpaceToDepth(block)
    return on_channels_last(operator, op, operator.inputs, 4)
