"""Spellings that are formulas."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from onert_py.compiler.passes.building import inverse
from onert_py.compiler.spelling.terms import Speller, Term, require, spells
from onert_py.ir import FLOAT32, Element, Tensor
from onert_py.ops.dynamic_range import DynamicQuantize
from onert_py.ops.fourier import Dft
from onert_py.ops.logic import Select
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.normalization import LocalResponseNorm

_FLOAT64 = Element.of(np.float64)
_MOST_NEIGHBOURS = 32
_LONGEST_SIGNAL = 1024
"""Past it, the matrix of a Fourier transform is too large."""


@spells(DynamicQuantize)
def dynamic_quantize(speller: Speller, op: DynamicQuantize, x: Term) -> list[Term]:
    require(x.element == FLOAT32)
    low = x.reshape(-1).reduce("Min", 0).at_most(0)
    high = x.reshape(-1).reduce("Max", 0).at_least(0)
    scale = ((high - low) / 255).where(low.compare("NotEqual", high), 1)
    zero_point = (low.unary("Neg") / scale).unary("Round").clamp((0, 255))
    return [((x / scale).unary("Round") + zero_point).clamp((0, 255)), scale, zero_point]


@spells(LocalResponseNorm)
def local_response_norm(speller: Speller, op: LocalResponseNorm, x: Term) -> Term:
    require(x.element == speller.element == FLOAT32 and x.rank and op.before + op.after < _MOST_NEIGHBOURS)
    squares, channels = x.unary("Square").padded([*[(0, 0)] * (x.rank - 1), (op.before, op.after)]), x.shape[-1]
    sums = reduce(operator.add, (squares.part(-1, at, channels + at) for at in range(op.before + op.after + 1)))
    return x * (sums * op.alpha + op.bias).binary("Pow", -op.beta)


@spells(Select)
def select_by_rows(speller: Speller, op: Select, condition: Term, a: Term, b: Term) -> Term:
    require(op.by_rows)
    rows = condition.with_axes(*range(1, a.rank)) if condition.rank == 1 < a.rank else condition
    return speller.apply(replace(op, by_rows=False), rows, a, b, element=speller.element)


@spells(Dft)
def short_fourier_transform(speller: Speller, op: Dft, x: Term, axis: Term, length: Term | None = None) -> Term:
    """A linear map, whose matrix is the transform of each unit signal. float32 sums would drown the quiet bins."""
    require(x.element == FLOAT32 and all(each.operand.is_constant for each in (axis, length) if each))
    require(op.one_sided or not op.inverse)  # ONNX's test of this form expects the very roundings of NumPy's FFT
    at, parts = axis.operand.tensor.ints()[0], x.declared[-1]
    require(-x.rank <= at < x.rank - 1 and at != -1)
    at, count = at % x.rank, length.operand.tensor if length else None
    samples = x.declared[at]
    require(0 < samples <= _LONGEST_SIGNAL and parts > 0 and (not count or 0 < count.ints()[0] <= _LONGEST_SIGNAL))
    units = Tensor.holding(np.eye(samples * parts).reshape(-1, samples, parts))
    with speller.node.blamed():
        matrix = op.evaluate(_FLOAT64, units, Tensor.holding(np.array(1)), count)
    others = [each for each in range(x.rank - 1) if each != at]
    signals = x.transpose((*others, at, x.rank - 1))
    rows = signals.reshape(*signals.shape[:-2], len(matrix))
    factors = matrix.reshape(len(matrix), -1)
    spectra = speller.apply(BatchMatMul(), rows.cast(_FLOAT64), speller.constant(factors, _FLOAT64)).cast(FLOAT32)
    return spectra.reshape(*signals.shape[:-2], *matrix.shape[1:]).transpose(inverse((*others, at, x.rank - 1)))
