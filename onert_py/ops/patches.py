"""The cells under a sliding window, laid out so that a convolution is a matrix product."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from onert_py.ir import Array, Shape, Tensor
from onert_py.ops.movement import Move, Movement, indexed
from onert_py.ops.window import Window


@dataclass(frozen=True)
class Patches(Movement):
    """From [batch, *extents, channels] to [batch, *windows, taps, channels]. Outside the image is `value`."""

    kernel: Shape
    window: Window

    def infer(self, x: Tensor, value: Tensor) -> Shape:
        return (
            x.shape[0],
            *self.window.output_extents(x.shape[1:-1], self.kernel),
            math.prod(self.kernel),
            x.shape[-1],
        )

    def moves(self, outputs: list[Array], x: Tensor, value: Tensor) -> Iterator[Move]:
        if not self.window.is_valid:
            yield outputs[0], value.data.reshape(())
        overlaps = self.window.overlaps(x.shape[1:-1], self.kernel, outputs[0].shape[1:-2])
        for tap, (_, windows, cells) in enumerate(overlaps):
            yield indexed(outputs[0], [slice(None), *windows, tap]), indexed(x.data, [slice(None), *cells])
