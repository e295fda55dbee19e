"""Operators that read images between their pixels."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from onert_py.ir import Op, Operand
from onert_py.loaders.onnx.operator import Operator, converts
from onert_py.ops.grid_sampling import AffineGrid, GridSample, RoiAlign
from onert_py.ops.resize import COORDINATES, ROUNDINGS, Resample

_MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic", "bicubic": "cubic"}


def _one_of(operator: Operator, name: str, choices: Iterable[str], default: str) -> str:
    return operator.choice(name, {choice: choice for choice in choices}, default)


@converts("Resize", "Upsample")
def resize(operator: Operator) -> None:
    """The compiler turns the common cases into ResizeBilinear and ResizeNearest."""
    mode = operator.choice("mode", _MODES, "nearest")
    if operator.code == "Upsample" or operator.opset < 11:
        _early_resize(operator, mode)
        return
    op = Resample(
        mode,
        _one_of(operator, "coordinate_transformation_mode", COORDINATES, "half_pixel"),
        _one_of(operator, "nearest_mode", ROUNDINGS, "round_prefer_floor"),
        operator.attribute("axes", ()),
        _one_of(operator, "keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"), "stretch"),
        bool(operator.attribute("antialias", 0)),
        bool(operator.attribute("exclude_outside", 0)),
        operator.attribute("cubic_coeff_a", -0.75),
        operator.attribute("extrapolation_value", 0.0),
    )
    # Opset 11 has empty tensors for the inputs that are not used.
    operator.emit(op, [None if x and x.shape == (0,) else x for x in operator.inputs])


def _early_resize(operator: Operator, mode: str) -> None:
    given = operator.attributes.get("scales")
    scales = Operand.constant(np.array(given, np.float32)) if given else operator.input(1)
    operator.emit(Resample(mode, "asymmetric", "by_direction"), [operator.input(0), None, scales])


@converts("GridSample")
def grid_sample(operator: Operator) -> Op:
    padding = _one_of(operator, "padding_mode", ("zeros", "border", "reflection"), "zeros")
    return GridSample(operator.choice("mode", _MODES, "linear"), padding, bool(operator.attribute("align_corners", 0)))


@converts("AffineGrid")
def affine_grid(operator: Operator) -> Op:
    return AffineGrid(bool(operator.attribute("align_corners", 0)))


@converts("RoiAlign")
def roi_align(operator: Operator) -> Op:
    default = "half_pixel" if operator.opset >= 16 else "output_half_pixel"
    return RoiAlign(
        (operator.attribute("output_height", 1), operator.attribute("output_width", 1)),
        operator.attribute("spatial_scale", 1.0),
        operator.attribute("sampling_ratio", 0),
        operator.choice("coordinate_transformation_mode", {"half_pixel": True, "output_half_pixel": False}, default),
        operator.choice("mode", {"avg": False, "max": True}, "avg"),
    )
