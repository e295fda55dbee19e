"""Converters for Fourier transforms, hashing and random numbers."""

from __future__ import annotations

import os

from onert_py.ir import INT64, Op, Operand
from onert_py.loaders.tflite.operator import Operator, converts
from onert_py.ops.fourier import Rfft2D
from onert_py.ops.lsh_projection import LshProjection
from onert_py.ops.random import Draw, Multinomial, Philox, RandomStandardNormal, RandomUniform, StatelessRandomUniform
from onert_py.ops.state import AssignVariable, ReadVariable

_DRAWS: dict[str, type[Draw]] = {
    "RANDOM_UNIFORM": RandomUniform,
    "RANDOM_STANDARD_NORMAL": RandomStandardNormal,
    "MULTINOMIAL": Multinomial,
}


@converts("RFFT2D")
def rfft_2d(operator: Operator) -> Op:
    return Rfft2D()


@converts("LSH_PROJECTION")
def lsh_projection(operator: Operator) -> Op:
    kind = operator.schema.enum_name("LSHProjectionType", operator.options("LSHProjectionOptions").Type())
    if kind not in ("SPARSE", "DENSE"):
        raise ValueError(f"the projection is {kind}, neither sparse nor dense")
    return LshProjection(sparse=kind == "SPARSE")


@converts("StatelessRandomUniform")
def stateless_random_uniform(operator: Operator) -> Op:
    return StatelessRandomUniform()


@converts(*_DRAWS)
def draw(operator: Operator) -> None:
    """The generator's position is a variable of the model, so a reset starts the sequence again."""
    options = operator.options("RandomOptions")
    seeds = options.Seed(), options.Seed2()
    generator = Philox(*seeds) if any(seeds) else Philox(int.from_bytes(os.urandom(8), "little"), 0)
    variable = f"generator at byte {operator.table._tab.Pos}"
    position = operator.compute(ReadVariable(variable, (1,)), [], INT64)
    advanced = Operand(INT64)
    operator.emit(_DRAWS[operator.code](generator), [*operator.inputs, position], [operator.outputs[0], advanced])
    operator.emit(AssignVariable(variable, (1,)), [advanced], [])
