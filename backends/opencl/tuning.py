"""How work is cut up for a device: the defaults, and the choices that the tuner tries."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

MAX_LANES, MAX_SLICES = 16, 4
SPARE_VALUES = MAX_LANES * MAX_SLICES
"""How far past the end of a tensor a kernel may load."""
MAX_GROUP = 256
BY_RULE = 0
"""Leaves a number to the layer, which knows its sizes."""


@dataclass(frozen=True)
class Abilities:
    """What the probe has found."""

    is_cpu: bool
    lanes: int
    """Of the widest vector that serves."""
    launch_steps: int
    """How many multiply-adds one launch may hold."""
    dot: str | None = None
    """Its 8-bit dot product, as kernels/dot.h names it."""
    has_half: bool = False
    has_images: bool = False
    prefers_images: bool = False


@dataclass(frozen=True)
class Tuning:
    """Every combination is right. Where one does not suit a layer, the layer takes the nearest that does."""

    lanes: int
    """The channels in one slice, which is one vector."""
    tile: tuple[int, int]
    depthwise_tile: tuple[int, int]
    """The pixels and slices that a work-item of a convolution keeps in registers."""
    depth_step: int
    """How many input channels a convolution loads at once."""
    sharers: int
    """How many neighbouring work-items read the same weights."""
    stretch: int
    """How many blocks of channels a work-item goes through."""
    span: int
    """How many values a work-item of an elementwise or copying kernel handles."""
    group: int
    tile_group: int
    """The work-group sizes to ask for: of light work-items, and of those that compute a tile or a row."""
    team: int
    """The most work-items that may share one reduction."""
    weights: Literal["global", "constant", "local", "image"] = "global"
    arithmetic: Literal["narrow", "float", "wide"] = "narrow"
    """Narrow is the device's 8-bit dot product, or half under fp16. Integers are summed as floats only if exactly."""

    @classmethod
    def default(cls, device: Abilities) -> Tuning:
        if not device.is_cpu:
            # Many small work-items hide a GPU's latency. Even those that prefer scalars load four values best.
            return cls(
                lanes=4,
                tile=(4, 2),
                depthwise_tile=(4, 1),
                depth_step=4,
                sharers=1,
                stretch=1,
                span=4,
                group=64,
                tile_group=64,
                team=MAX_GROUP,
                weights="image" if device.prefers_images else "global",
            )
        # A CPU runs a work-group as a loop on one core. Only AVX-512, with 16 lanes, is sure to have 32 registers.
        has_many_registers = device.lanes == MAX_LANES
        return cls(
            lanes=device.lanes,
            tile=(7, 3) if has_many_registers else (6, 2),
            depthwise_tile=(7, 1),
            depth_step=4,
            sharers=BY_RULE,
            stretch=BY_RULE,
            span=1024,
            group=1,
            tile_group=1,
            team=1,
        )


def choices(device: Abilities) -> dict[str, tuple[Any, ...]]:
    """For each field, what the tuner may set it to. Those that matter most come first."""
    arithmetic = ("narrow", "float", "wide")
    if device.is_cpu:
        return {
            "tile": ((4, 2), (6, 2), (8, 2), (12, 2), (4, 3), (7, 3), (8, 3), (5, 4), (6, 4)),
            "depthwise_tile": ((4, 1), (7, 1), (8, 1), (14, 1), (4, 2), (7, 2)),
            "stretch": (BY_RULE, 1, 4, 64),
            "sharers": (BY_RULE, 1, 8, 64),
            "arithmetic": arithmetic,
            "depth_step": (1, 4),
            "span": (256, 1024, 4096),
            "group": (1, 16),
            "lanes": tuple(lanes for lanes in (4, 8, 16) if device.lanes // 2 <= lanes <= device.lanes),
        }
    # The blocks, work-groups and memories that LiteRT's GPU delegate and Arm's Compute Library choose among.
    return {
        "tile": ((1, 1), (2, 1), (4, 1), (1, 2), (2, 2), (4, 2), (8, 1), (1, 4), (2, 4)),
        "depthwise_tile": ((1, 1), (2, 1), (4, 1), (8, 1), (2, 2)),
        "tile_group": (16, 32, 64, 128, 256),
        "sharers": (1, 4, 16, 64),
        "weights": ("global", "constant", "local", *["image"] * device.has_images),
        "arithmetic": arithmetic,
        "depth_step": (1, 4, 8),
        "team": (16, 64, MAX_GROUP),
        "span": (4, 16, 64),
        "group": (16, 64, 256),
        "lanes": (4, 8),
    }
