"""Convolution and its 1x1 cousin, the fully connected layer. Weights have their output channels first."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.quantized import UNBOUNDED, Bounds, Rescale, Rounding, from_real, saturate
from onert_py.ops.window import Window


@dataclass(frozen=True, kw_only=True)
class Weighted(Op):
    """Sums of inputs times weights, plus a bias, rescaled if quantized and then clamped.

    A float bias of a quantized op is added after the rescaling, in float32, and the result is rounded to even.
    """

    activation: Bounds = UNBOUNDED
    rounding: Rounding = Rounding.TWICE
    dynamic_range: DynamicRange | None = None
    """If set, the float input is quantized, and integer sums are multiplied by its scale times the weights'."""
    narrow_sums: bool = False
    """The sums of 16-bit values wrap at 32 bits, as do all sums of 8-bit values and all that are rounded twice."""

    @abstractmethod
    def products(self, x: Array, weights: Array) -> Array:
        """The sums of products, in the type of the arguments."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        x, weights = inputs[:2]
        assert x and weights
        if x.quantized and not weights.quantized:
            raise ValueError(f"a quantized input needs quantized weights, not {weights}")
        if not x.quantized and out.quantized:
            raise ValueError(f"a quantized output needs a quantized input, not {x}")

    def rescale(self, x: Element, weights: Element, out: Element) -> Rescale:
        """From integer sums to output steps."""
        assert weights.quantization
        scales = weights.quantization.scales
        if self.rounding is Rounding.FLOAT32_EVEN:
            return Rescale.by(np.float32(x.scale) * scales / np.float32(out.scale), self.rounding)
        return Rescale.by(x.scale * scales.astype(np.float64) / out.scale, self.rounding)

    def quantized_input(self, x: Array, weights: Tensor) -> tuple[Array, Array]:
        """For `dynamic_range`: centered integers, and scales that broadcast against the sums. One for each image."""
        assert self.dynamic_range
        return self.dynamic_range.quantize(x, tuple(range(1, x.ndim)))

    def evaluate(self, out: Element, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Array:
        return self._evaluate(self.products, out, x, weights, bias)

    def _evaluate(
        self, products: Callable[[Array, Array], Array], out: Element, x: Tensor, weights: Tensor, bias: Tensor | None
    ) -> Array:
        def exact_sums(values: Array) -> Array:
            # float64 holds every sum of narrow integers exactly, and unlike int64 it goes through BLAS.
            carrier = np.float64 if weights.dtype.itemsize <= 2 else np.int64
            return np.asarray(products(values.astype(carrier), weights.centered().astype(carrier)))

        if x.dtype.kind in "iu" and out.dtype.kind in "iu":
            sums: Array = exact_sums(x.centered()).astype(np.int64)
            if bias and bias.dtype.kind == "f" and out.quantized:
                factors = self.rescale(x.element, weights.element, out).factors.astype(np.float32)
                return saturate(
                    np.rint(sums.astype(np.float32) * factors + bias_in_steps(bias, out)), out, self.activation
                )
            if bias:
                sums += bias.data.ravel()
            if not out.quantized:
                sums = sums.astype(out.dtype)  # they wrap, as in ONNX Runtime
            elif x.dtype.itemsize == 1 or self.narrow_sums:
                sums = sums.astype(np.int32)  # they wrap, as in LiteRT
            steps = self.rescale(x.element, weights.element, out)(sums) if out.quantized else sums
            return saturate(steps, out, self.activation)
        quantization = weights.element.quantization
        if self.dynamic_range and quantization and quantization.block_size:
            rows = self.dynamic_range.rounded(x.data.reshape(-1, weights.shape[-1]), quantization.block_size)
            sums = products(rows.reshape(x.shape), weights.real())
        elif self.dynamic_range and quantization:
            values, scales = self.quantized_input(x.data, weights)
            sums = exact_sums(values).astype(np.float32) * (scales * quantization.scales)
        else:
            real = x.real()
            precision = np.result_type(real.dtype, np.float32)
            sums = products(real.astype(precision, copy=False), weights.real().astype(precision, copy=False))
        return from_real(sums + bias.real().ravel() if bias else sums, out, self.activation)


@dataclass(frozen=True)
class Conv(Weighted):
    """x is [batch, *extents, channels]; weights are [outputs, *kernel, channels / groups]."""

    window: Window
    depthwise: bool = False
    """Only names the op."""
    groups: int = 0
    """0 if the format leaves them to follow from the shapes."""

    @property
    def name(self) -> str:
        return f"{'Depthwise' if self.depthwise else ''}Conv{len(self.window.strides)}D"

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Shape:
        _require_filters_fit(x, weights, bias, self.window)
        if self.groups and x.shape[-1] != self.groups * weights.shape[-1]:
            raise ValueError(
                f"{self.groups} groups of {weights.shape[-1]} channels do not fit an input of {x.shape[-1]}"
            )
        return (x.shape[0], *self.window.output_extents(x.shape[1:-1], weights.shape[1:-1]), weights.shape[0])

    def products(self, x: Array, weights: Array) -> Array:
        outputs, *kernel, depth = weights.shape
        groups = x.shape[-1] // depth
        pixels = (x.shape[0], *self.window.output_extents(x.shape[1:-1], tuple(kernel)))
        sums = np.zeros((*pixels, groups, outputs // groups), x.dtype)
        for tap, cells in self.window.taps(x, tuple(kernel)):
            factors = np.moveaxis(weights, 0, -2)[tap].reshape(groups, -1, depth)
            if depth == 1:
                sums += cells[..., None] * factors[..., 0]
            else:
                by_group = cells.reshape(-1, groups, depth).swapaxes(0, 1) @ factors.swapaxes(1, 2)
                sums += by_group.swapaxes(0, 1).reshape(sums.shape)
        return sums.reshape(*pixels, outputs)


@dataclass(frozen=True)
class TransposeConv(Weighted):
    """Each input pixel adds a copy of the kernel to the output. The layouts are those of Conv.

    `window` is that of the Conv from the output back to the input, so its padding is cut off the output.
    """

    window: Window
    output_padding: Shape = ()
    """Cells added at the end of each axis, unless the `shape` input gives the output's shape."""
    shape_inputs = (3,)

    @property
    def name(self) -> str:
        return f"TransposeConv{len(self.window.strides)}D"

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor | None = None, shape: Tensor | None = None) -> Shape:
        _require_filters_fit(x, weights, bias, self.window)
        if shape and (shape.size != x.rank or shape.ints()[-1] != weights.shape[0]):
            raise ValueError(f"weights of shape {list(weights.shape)} cannot give the shape {list(shape.ints())}")
        extents = shape.ints()[1:-1] if shape else self.natural_extents(x.shape[1:-1], weights.shape[1:-1])
        self.window.require_within_limits(extents, weights.shape[1:-1])
        return (x.shape[0], *extents, weights.shape[0])

    def natural_extents(self, extents: Shape, kernel: Shape) -> Shape:
        window = self.window
        if isinstance(window.padding, str):
            return tuple(extent * stride for extent, stride in zip(extents, window.strides))
        axes = zip(extents, window.strides, window.spans(kernel), window.padding, self.output_padding or repeat(0))
        return tuple((extent - 1) * stride + span - sum(pads) + extra for extent, stride, span, pads, extra in axes)

    def evaluate(
        self, out: Element, x: Tensor, weights: Tensor, bias: Tensor | None = None, shape: Tensor | None = None
    ) -> Array:
        extents = self.infer(x, weights, bias, shape)[1:-1]
        return self._evaluate(partial(self.products, extents=extents), out, x, weights, bias)

    def products(self, x: Array, weights: Array, extents: Shape = ()) -> Array:
        outputs, *kernel, depth = weights.shape
        groups = x.shape[-1] // depth
        by_group = x.reshape(-1, groups, depth).swapaxes(0, 1)
        sums = np.zeros((x.shape[0], *extents, outputs), x.dtype)
        for tap, sources, targets in self.window.overlaps(extents, tuple(kernel), x.shape[1:-1]):
            factors = np.moveaxis(weights, 0, -2)[tap].reshape(groups, -1, depth)
            terms = (by_group @ factors.swapaxes(1, 2)).swapaxes(0, 1).reshape(*x.shape[:-1], outputs)
            sums[(slice(None), *targets)] += terms[(slice(None), *sources)]
        return sums


@dataclass(frozen=True)
class FullyConnected(Weighted):
    """Weights are [outputs, depth]. x is read as rows of `depth` values."""

    keep_dims: bool = False

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Shape:
        fits = weights.rank == 2 and weights.size and x.size % weights.shape[1] == 0
        if not fits or (self.keep_dims and x.shape[-1:] != weights.shape[1:]):
            raise ValueError(f"weights of shape {list(weights.shape)} do not fit an input of shape {list(x.shape)}")
        require_bias_fits(bias, weights.shape[0])
        return (*(x.shape[:-1] if self.keep_dims else [x.size // weights.shape[1]]), weights.shape[0])

    def quantized_input(self, x: Array, weights: Tensor) -> tuple[Array, Array]:
        assert self.dynamic_range
        return self.dynamic_range.quantize(x if self.keep_dims else x.reshape(-1, weights.shape[1]))

    def products(self, x: Array, weights: Array) -> Array:
        sums = x.reshape(-1, weights.shape[1]) @ weights.T
        return sums.reshape(*x.shape[:-1], len(weights)) if self.keep_dims else sums


def _require_filters_fit(x: Tensor, weights: Tensor, bias: Tensor | None, window: Window) -> None:
    if x.rank != weights.rank or x.rank != len(window.strides) + 2 or not weights.size or not x.shape[-1]:
        raise ValueError(f"weights of shape {list(weights.shape)} do not fit an input of shape {list(x.shape)}")
    groups, spare = divmod(x.shape[-1], weights.shape[-1])
    if spare or weights.shape[0] % groups:
        raise ValueError(f"weights of shape {list(weights.shape)} do not fit {x.shape[-1]} input channels")
    require_bias_fits(bias, weights.shape[0])


def bias_in_steps(bias: Tensor, out: Element) -> Array:
    return bias.data.ravel().astype(np.float32) / np.float32(out.scale)


def require_bias_fits(bias: Tensor | None, channels: int) -> None:
    if bias and bias.size != channels:
        raise ValueError(f"a bias of shape {list(bias.shape)} does not fit {channels} output channels")
