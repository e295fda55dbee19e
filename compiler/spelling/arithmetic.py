"""Spellings that are formulas."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import reduce

from onert_py.compiler.spelling.terms import Speller, Term, require, spells
from onert_py.ir import FLOAT32
from onert_py.ops.attention import RoPE
from onert_py.ops.dynamic_range import DynamicQuantize
from onert_py.ops.logic import Select
from onert_py.ops.normalization import LocalResponseNorm

_MOST_NEIGHBOURS = 32


@spells(DynamicQuantize)
def dynamic_quantize(speller: Speller, op: DynamicQuantize, x: Term) -> list[Term]:
    require(x.element == FLOAT32)
    low, high = x.reshape(-1).reduce("Min", 0).at_most(0), x.reshape(-1).reduce("Max", 0).at_least(0)
    scale = ((high - low) / 255).where(low.compare("NotEqual", high), 1)
    zero_point = (low.unary("Neg") / scale).unary("Round").clamp((0, 255))
    return [((x / scale).unary("Round") + zero_point).clamp((0, 255)), scale, zero_point]


@spells(RoPE)
def rotary_embedding(speller: Speller, op: RoPE, x: Term, sin: Term, cos: Term) -> Term:
    require(x.element == sin.element == cos.element == speller.element == FLOAT32)
    *leading, depth = x.shape
    pairs, axis = (
        (x.reshape(*leading, depth // 2, 2), -1) if op.interleaved else (x.reshape(*leading, 2, depth // 2), -2)
    )
    turned = speller.concat([pairs.part(axis, 1).unary("Neg"), pairs.part(axis, 0, 1)], axis)
    return x * cos + turned.reshape(*leading, depth) * sin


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
