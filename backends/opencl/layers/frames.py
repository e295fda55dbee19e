"""Fitting a camera's frame to an image."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import Argument, KernelRun, Layer
from onert_py.ir.shapes import Tensors
from onert_py.ops import frames
from onert_py.support.integers import ceil_div


class FrameLayer(Layer[frames.FitFrame]):
    types = ("uint8",)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, frame, image = self.op, self.node.input(0), self.node.output
        extents, (height, width) = frames.frame_extents(op.format, tensors[frame].shape), op.extents
        axes = zip(frames.fittings(op.fit, extents, op.extents), op.extents)
        samples = [np.ascontiguousarray(fitting.samples(count).T) for fitting, count in axes]
        parts = frames.components(op.format, *extents)
        places = [number for part in parts for number in (part.start, part.row_bytes)]
        defines = self.copying_defines(image) | {"WEIGHT_BITS": frames.WEIGHT_BITS, "COLOR_BITS": frames.COLOR_BITS}
        for name, part in zip(("FIRST", "SECOND", "THIRD"), parts):
            defines |= {f"{name}_ROWS": part.rows, f"{name}_PIXELS": part.pixels, f"{name}_STEP": part.step}
        defines |= {name.upper(): value for name, value in op.matrix._asdict().items()} if op.matrix else {}
        defines |= dict(zip(("RED_SHARE", "GREEN_SHARE", "BLUE_SHARE"), frames.GREY_SHARES))
        defines[f"MAKES_{op.channels}"] = 1
        span = self.tuning.span
        arguments: list[Argument] = [image, frame, *samples, *places, width, span, op.fill]
        yield KernelRun("fit_frame", defines, height * ceil_div(width, span), arguments)
