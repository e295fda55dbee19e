"""The sliding window of convolution and pooling, over the axes between batch and channels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onert_py.ir import Array, Shape
from onert_py.ir.dims import maximum, minimum
from onert_py.support.integers import ceil_div

Padding = tuple[tuple[int, int], ...]

# A few bytes of a file can ask for any window, so what it may cost beyond a multiple of its image is bounded.
MAX_SPARE_TAPS = 1 << 14
MAX_SPARE_CELLS = 1 << 22
MAX_STEP = 1 << 24
_IMAGE_MULTIPLE = 16


@dataclass(frozen=True)
class Window:
    strides: Shape
    dilations: Shape
    padding: Padding | Literal["same", "same_lower"]
    """Cells before and after each axis. 'same' puts an odd cell after, 'same_lower' before."""
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        if min(self.strides + self.dilations, default=1) < 1:
            raise ValueError(f"strides {list(self.strides)} and dilations {list(self.dilations)} must be positive")
        if max(self.strides + self.dilations, default=1) > MAX_STEP:
            raise ValueError(f"strides {list(self.strides)} and dilations {list(self.dilations)} exceed {MAX_STEP}")
        if not isinstance(self.padding, str) and any(min(pair) < 0 for pair in self.padding):
            raise ValueError(f"the padding {self.padding} must not be negative")

    @classmethod
    def valid(cls, strides: Shape, dilations: Shape | None = None) -> Window:
        return cls(strides, dilations or (1,) * len(strides), ((0, 0),) * len(strides))

    @property
    def is_valid(self) -> bool:
        """Whether every window lies within the image, whatever its size."""
        return not (isinstance(self.padding, str) or self.ceil_mode or any(map(any, self.padding)))

    def after_first(self) -> Window:
        """Without its first axis."""
        padding = self.padding if isinstance(self.padding, str) else self.padding[1:]
        return Window(self.strides[1:], self.dilations[1:], padding, self.ceil_mode)

    def first_only(self, axes: int) -> Window:
        """For this many axes, of which it leaves all but the first as they are."""
        ones = (1,) * (axes - 1)
        padding = self.padding if isinstance(self.padding, str) else (self.padding[0], *[(0, 0)] * len(ones))
        return Window((self.strides[0], *ones), (self.dilations[0], *ones), padding, self.ceil_mode)

    def spans(self, kernel: Shape) -> Shape:
        """How many input cells the dilated kernel covers."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(kernel, self.dilations))

    def pads(self, extents: Shape, kernel: Shape) -> Padding:
        if not len(extents) == len(kernel) == len(self.strides) or min(kernel, default=1) < 1:
            raise ValueError(f"a window of {list(kernel)} does not fit an image of {list(extents)}")
        if not isinstance(self.padding, str):
            return self.padding
        totals = [
            maximum((ceil_div(extent, stride) - 1) * stride + span - extent, 0)
            for extent, span, stride in zip(extents, self.spans(kernel), self.strides)
        ]
        odd_first = self.padding == "same_lower"
        return tuple(((total + odd_first) // 2, (total + 1 - odd_first) // 2) for total in totals)

    def require_within_limits(self, extents: Shape, kernel: Shape) -> None:
        pads = self.pads(extents, kernel)
        allowance = _IMAGE_MULTIPLE * math.prod(extents)
        reach = [maximum(extent + sum(pair), span) for extent, pair, span in zip(extents, pads, self.spans(kernel))]
        if math.prod(kernel) > allowance + MAX_SPARE_TAPS or math.prod(reach) > allowance + MAX_SPARE_CELLS:
            window = f"a window of {list(kernel)} that ranges over {reach} cells"
            raise ValueError(f"{window} is past the limit for an image of {list(extents)}")

    def output_extents(self, extents: Shape, kernel: Shape) -> Shape:
        self.require_within_limits(extents, kernel)
        result = []
        for extent, pads, span, stride in zip(extents, self.pads(extents, kernel), self.spans(kernel), self.strides):
            room = extent + sum(pads) - span
            count = (ceil_div(room, stride) if self.ceil_mode else room // stride) + 1
            starts_outside = self.ceil_mode and (count - 1) * stride >= extent + pads[0]
            result.append(maximum(count - starts_outside, 0))
        return tuple(result)

    def taps(self, image: Array, kernel: Shape, fill: float = 0) -> Iterator[tuple[Shape, Array]]:
        """Each position in the kernel, with the cell under it for every output pixel."""
        extents = image.shape[1:-1]
        counts = self.output_extents(extents, kernel)
        reaches = [(count - 1) * stride + span for count, stride, span in zip(counts, self.strides, self.spans(kernel))]
        pads = [
            (before, max(reach - before - extent, 0))
            for (before, _), reach, extent in zip(self.pads(extents, kernel), reaches, extents)
        ]
        if any(map(any, pads)):
            image = np.pad(image, [(0, 0), *pads, (0, 0)], constant_values=fill)
        for tap in np.ndindex(*kernel):
            cells = (
                slice(at * dilation, at * dilation + count * stride, stride)
                for at, dilation, count, stride in zip(tap, self.dilations, counts, self.strides)
            )
            yield tap, image[(slice(None), *cells)]

    def overlaps(
        self, extents: Shape, kernel: Shape, counts: Shape
    ) -> Iterator[tuple[Shape, list[slice], list[slice]]]:
        """Each position in the kernel, the windows of `counts` that have it inside the image, and the cells there."""
        pads = self.pads(extents, kernel)
        for tap in np.ndindex(*kernel):
            windows, cells = [], []
            for axis, stride in enumerate(self.strides):
                offset = tap[axis] * self.dilations[axis] - pads[axis][0]
                first = maximum(-(offset // stride), 0)
                stop = maximum(minimum(-((offset - extents[axis]) // stride), counts[axis]), first)
                windows.append(slice(first, stop))
                cells.append(slice(offset + first * stride, offset + stop * stride, stride))
            yield tap, windows, cells
