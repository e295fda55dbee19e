"""Products of stacks of matrices."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.convolution import Weighted, require_bias_fits
from onert_py.ops.quantized import from_real

_TERM = r"[A-Za-z]*\.?[A-Za-z]*"


@dataclass(frozen=True)
class BatchMatMul(Weighted):
    """NumPy's matmul: leading axes broadcast, and a vector is a row on the left or a column on the right."""

    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Shape:
        left = _transposed(a.shape, self.transpose_a)
        right = _transposed(b.shape, self.transpose_b)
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

    def labels(self, ranks: Sequence[int | None]) -> tuple[list[list[str]], list[str]]:
        """One for each axis of each input, and of the result. A rank of None is whatever the equation says."""
        left, arrow, result = self.equation.replace(" ", "").replace("...", ".").partition("->")
        terms = left.split(",")
        if len(terms) != len(ranks) or not all(re.fullmatch(_TERM, term) for term in (*terms, result)):
            raise ValueError(f"{self.equation!r} is not an equation for {len(ranks)} inputs")
        unnamed = [0 if rank is None else rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks)]
        for term, count, rank in zip(terms, unnamed, ranks):
            if count < 0 or (count and "." not in term):
                raise ValueError(f"{self.equation!r} does not fit an input of rank {rank}")
        if not arrow:
            result = "." + "".join(sorted(label for label in left if label.isalpha() and left.count(label) == 1))
        if not set(result) <= {".", *left} or len(set(result)) < len(result):
            raise ValueError(f"the result of {self.equation!r} has a label twice, or one that no input has")
        return list(map(_spelled_out, terms, unnamed)), _spelled_out(result, max(unnamed))

    def infer(self, *inputs: Tensor) -> Shape:
        terms, result = self.labels([x.rank for x in inputs])
        extents: dict[str, Shape] = {}
        for term, x in zip(terms, inputs):
            for label, extent in zip(term, x.shape):
                extents[label] = broadcast_shapes(extents.get(label, ()), (extent,))
        return tuple(extents[label][0] for label in result)

    def evaluate(self, out: Element, *inputs: Tensor) -> Array:
        return from_real(np.einsum(self.equation.replace(" ", ""), *(x.real() for x in inputs), optimize=True), out)


def _spelled_out(term: str, unnamed: int) -> list[str]:
    """The axes of an ellipsis are numbered from its end, where broadcasting aligns them."""
    before, ellipsis, after = term.partition(".")
    return [*before, *map(str, range(unnamed if ellipsis else 0, 0, -1)), *after]


def _transposed(shape: Shape, transpose: bool) -> Shape:
    if transpose and len(shape) < 2:
        raise ValueError(f"a tensor of shape {list(shape)} has no matrices to transpose")
    return (*shape[:-2], shape[-1], shape[-2]) if transpose else shape
