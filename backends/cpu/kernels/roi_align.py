"""Pooling boxes of a channels-last image, from samples between its pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I32, Value
from onert_py.backends.cpu.runtime.plan import KernelSpec


class _Axis(NamedTuple):
    """One box along one axis of the image."""

    start: Value
    bin_size: Value
    samples: Value
    """In a bin, as a whole float."""
    extent: Value
    stride: Value

    def taps(self, bin_number: Value, sample: Value) -> list[tuple[Value, Value]]:
        """Offsets and weights. Up to a pixel outside the image, a sample has the value of the edge."""
        position = self.start + self.bin_size * (bin_number.to(F32) + (sample.to(F32) + 0.5) / self.samples)
        is_near = (position >= -1) & (position <= self.extent.to(F32))
        inside = (position > 0).select(position, 0).at_most((self.extent - 1).to(F32))
        first = inside.to(self.extent.type).minimum(self.extent - 1)
        share = inside - first.to(F32)
        taps = (first, 1 - share), ((first + 1).minimum(self.extent - 1), share)
        return [(index * self.stride, is_near.select(weight, 0)) for index, weight in taps]


@dataclass(frozen=True)
class BoxPooling(KernelSpec):
    """See ops.grid_sampling.RoiAlign. The output is [boxes, *size, channels].

    Arguments: the number of boxes; the image's height, width and channels (at least `lanes`); the images; the int64
    offset of each box's image; the boxes; the output; an int32 flag, which a box that needs too many samples sets.
    """

    size: tuple[int, int]
    scale: float
    samples: int
    half_pixel: bool
    takes_max: bool
    most_samples: int
    """Along one axis of a box."""
    lanes: int

    def emit(self, f: Function) -> None:
        count, height, width, channels = (f.integer_argument() for _ in range(4))
        images, offsets, boxes, output, flag = (f.pointer_argument() for _ in range(5))
        for box in f.range(count):
            left, top, right, bottom = (
                (boxes + box * 16 + 4 * at).load(F32) * self.scale - self.half_pixel / 2 for at in range(4)
            )
            down = self._axis(top, bottom, self.size[0], height, width * channels * 4)
            across = self._axis(left, right, self.size[1], width, channels * 4)
            fits = (down.samples * self.size[0] <= self.most_samples) & (
                across.samples * self.size[1] <= self.most_samples
            )
            with f.when(fits ^ 1):
                flag.store(f.literal(I32, 1))
            with f.when(fits):
                image = images + (offsets + box * 8).load(f.word)
                self._pool_box(f, image, down, across, channels, output + box * channels * (4 * math.prod(self.size)))

    def _axis(self, start: Value, end: Value, bins: int, extent: Value, stride: Value) -> _Axis:
        bin_size = (end - start if self.half_pixel else (end - start).at_least(1)) / bins
        samples = start.like(self.samples) if self.samples > 0 else bin_size.intrinsic("ceil").at_least(0)
        return _Axis(start, bin_size, samples, extent, stride)

    def _pool_box(self, f: Function, image: Value, down: _Axis, across: _Axis, channels: Value, output: Value) -> None:
        samples = down.samples * across.samples
        for row in f.range(self.size[0]):
            for column in f.range(self.size[1]):
                for channel in f.overlapping_range(channels, self.lanes):
                    target = output + ((row * self.size[1] + column) * channels + channel) * 4
                    target.store(f.literal(F32 * self.lanes, 0))
                    with f.when(samples > 0):
                        total = self._bin(f, image + channel * 4, down, row, across, column)
                        target.store(total if self.takes_max else total / samples)

    def _bin(self, f: Function, image: Value, down: _Axis, row: Value, across: _Axis, column: Value) -> Value:
        total = [f.literal(F32 * self.lanes, -math.inf if self.takes_max else 0)]
        for y in f.range(down.samples.to(I32), carried=total):
            rows = down.taps(row, y)
            for x in f.range(across.samples.to(I32), carried=total):
                for (above, height), (before, width) in product(rows, across.taps(column, x)):
                    term = (image + above + before).load(F32 * self.lanes) * (height * width)
                    total[0] = total[0].maximum(term) if self.takes_max else total[0] + term
        return total[0]
