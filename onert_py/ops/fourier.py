"""Fourier transforms, and the mel filters that follow them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor


@dataclass(frozen=True)
class Dft(Op):
    """Along `axis`, which is first cropped or zero-padded to `length`. The last axis is [real] or [real, imaginary]."""

    inverse: bool = False
    one_sided: bool = False
    """The signal is real, so the spectrum has only its first half."""
    shape_inputs = (1, 2)

    def infer(self, x: Tensor, axis: Tensor, length: Tensor | None = None) -> Shape:
        at, count = self._axis_and_length(x, axis, length)
        extent = count // 2 + 1 if self.one_sided and not self.inverse else count
        return (*x.shape[:at], extent, *x.shape[at + 1 : -1], 1 if self.one_sided and self.inverse else 2)

    def evaluate(self, out: Element, x: Tensor, axis: Tensor, length: Tensor | None = None) -> Array:
        at, count = self._axis_and_length(x, axis, length)
        parts = np.ascontiguousarray(x.data, np.promote_types(x.dtype, np.float32))
        values = (parts.view(np.promote_types(parts.dtype, np.complex64)) if x.shape[-1] == 2 else parts)[..., 0]
        if self.one_sided and self.inverse:
            return np.fft.irfft(values, count, at)[..., None]
        transform = np.fft.rfft if self.one_sided else np.fft.ifft if self.inverse else np.fft.fft
        result = transform(values, count, at)
        return np.stack([result.real, result.imag], -1)

    def _axis_and_length(self, x: Tensor, axis: Tensor, length: Tensor | None) -> tuple[int, int]:
        at = x.axis(axis.data.item())
        most_parts = 1 if self.one_sided and not self.inverse else 2
        if at == x.rank - 1 or not 1 <= x.shape[-1] <= most_parts:
            raise ValueError(f"shape {list(x.shape)} needs another last axis, of extent at most {most_parts}")
        whole = 2 * (x.shape[at] - 1) if self.one_sided and self.inverse else x.shape[at]
        return at, length.data.item() if length else whole


class MelWeights(Op):
    """The matrix of triangular filters that takes a one-sided spectrum to `bands` on the mel scale."""

    shape_inputs = (0, 1)

    def infer(self, bands: Tensor, length: Tensor, *_: Tensor) -> Shape:
        return length.data.item() // 2 + 1, bands.data.item()

    def evaluate(self, out: Element, bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor) -> Array:
        bins, count = self.infer(bands, length)
        lowest, highest = (2595 * np.log10(1 + x.data.item() / 700) for x in (low, high))
        hertz = 700 * (10 ** (np.linspace(lowest, highest, count + 2, endpoint=False) / 2595) - 1)
        edges = (length.data.item() + 1) * hertz // rate.data.item()
        left, peak, right, at = edges[:-2], edges[1:-1], edges[2:], np.arange(bins)[:, None]
        rising, falling = (at - left) / (peak - left), (right - at) / (right - peak)
        return np.where(at == peak, 1, np.maximum(np.where(at < peak, rising, falling), 0))


class Rfft2D(Op):
    """The transform of real values over the last two axes, which are first cropped or zero-padded to `lengths`."""

    shape_inputs = (1,)

    def infer(self, x: Tensor, lengths: Tensor) -> Shape:
        if x.rank < 2 or lengths.shape != (2,) or min(lengths.ints()) < 1:
            raise ValueError("it needs an input of at least two axes, and two positive lengths")
        height, width = lengths.ints()
        return (*x.shape[:-2], height, width // 2 + 1)

    def evaluate(self, out: Element, x: Tensor, lengths: Tensor) -> Array:
        height, width = lengths.ints()
        rows = np.fft.rfft(x.real().astype(np.float64), width)
        # Audio models transform single rows, for which the second pass changes nothing.
        return rows if x.shape[-2] == height == 1 else np.fft.fft(rows, height, axis=-2)
