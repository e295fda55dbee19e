"""Products of stacks of matrices."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.convolution import Weighted, require_bias_fits
from onert_py.ops.quantized import from_real


@dataclass(frozen=True)
class BatchMatMul(Weighted):
    """NumPy's matmul: leading axes broadcast, and a vector is a row on the left or a column on the right."""

    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Shape:
        left, right = _transposed(a.shape, self.transpose_a), _transposed(b.shape, self.transpose_b)
        if not left or not right or left[-1] != right[-2:][0]:
            raise ValueError(f"matrices of shapes {list(left)} and {list(right)} cannot be multiplied")
        columns = right[-1:] if len(right) > 1 else ()
        require_bias_fits(bias, columns[0] if columns else 1)
        return (*broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *columns)

    def quantized_input(self, x: Array, weights: Tensor) -> tuple[Array, Array]:
        assert self.dynamic_range
        values, scales = self.dynamic_range.quantize(x, (-2 if self.transpose_a else -1,))
        return values, scales.swapaxes(-1, -2) if self.transpose_a else scales

    def products(self, x: Array, weights: Array) -> Array:
        left = x.swapaxes(-1, -2) if self.transpose_a else x
        return left @ (weights.swapaxes(-1, -2) if self.transpose_b else weights)


@dataclass(frozen=True)
class Einsum(Op):
    """NumPy's einsum."""

    equation: str

    def infer(self, *inputs: Tensor) -> Shape:
        terms, arrow, result = self.equation.replace(" ", "").replace("...", ".").partition("->")
        if not re.fullmatch(r"[A-Za-z.,]*", terms + result) or terms.count(",") + 1 != len(inputs):
            raise ValueError(f"{self.equation!r} is not an equation for {len(inputs)} inputs")
        extents: dict[str, Shape] = {".": ()}
        for term, x in zip(terms.split(","), inputs):
            unnamed = x.rank - len(term.replace(".", ""))
            if unnamed < 0 or term.count(".") > 1 or (unnamed and "." not in term):
                raise ValueError(f"{self.equation!r} does not fit an input of shape {list(x.shape)}")
            axes = iter(x.shape)
            for label in term:
                part = tuple(islice(axes, unnamed if label == "." else 1))
                extents[label] = broadcast_shapes(extents.get(label, ()), part)
        if not arrow:
            result = "." + "".join(sorted(label for label in extents if label != "." and terms.count(label) == 1))
        if not set(result) <= extents.keys() or len(set(result)) < len(result):
            raise ValueError(f"the result of {self.equation!r} has a label twice, or one that no input has")
        return tuple(extent for label in result for extent in extents[label])

    def evaluate(self, out: Element, *inputs: Tensor) -> Array:
        return from_real(np.einsum(self.equation.replace(" ", ""), *(x.real() for x in inputs), optimize=True), out)


def _transposed(shape: Shape, transpose: bool) -> Shape:
    if transpose and len(shape) < 2:
        raise ValueError(f"a tensor of shape {list(shape)} has no matrices to transpose")
    return (*shape[:-2], shape[-1], shape[-2]) if transpose else shape
