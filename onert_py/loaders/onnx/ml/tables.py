"""What the converters of ai.onnx.ml share. Their tensors are tables, with a row for each sample."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, Array, Element, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.operator import Operator, converts, integers, require_tensors
from onert_py.ops.gather import Gather
from onert_py.ops.matmul import BatchMatMul

Spelling = Callable[[Operator], Operand | list[Operand]]
"""Returns the operator's outputs."""


def spells(*codes: str) -> Callable[[Spelling], Spelling]:
    """ONNX's inference is not asked, since some of its shapes are not those that ONNX Runtime gives."""

    def register(spelling: Spelling) -> Spelling:
        @converts(*codes, domain="ai.onnx.ml", takes_bundles=True)
        def convert(operator: Operator) -> None:
            require_tensors([x for x in operator.inputs if x])
            results = spelling(operator)
            operator.outputs = results if isinstance(results, list) else [results]

        return spelling

    return register


def constant(values: ArrayLike, dtype: DTypeLike = np.float32) -> Operand:
    return Operand.constant(np.array(values, dtype, order="C"))


def floats(operator: Operator, name: str) -> Array:
    """An attribute that is a list or a tensor, and empty if it is absent."""
    values = operator.attribute(f"{name}_as_tensor", None)
    return np.asarray(operator.attribute(name, ()) if values is None else values, np.float64).ravel()


def matrix(operator: Operator, name: str, rows: int) -> Array:
    values = floats(operator, name)
    if rows < 1 or not values.size or values.size % rows:
        raise ValueError(f"its {values.size} {name} do not make {rows} rows")
    return values.reshape(rows, -1)


def samples(operator: Operator, element: Element = FLOAT32, index: int = 0) -> Operand:
    """The input as a table. A vector is one sample."""
    x = cast(operator, operator.input(index), element)
    rank = len(x.shape or ())
    return x if rank == 2 else operator.apply("Flatten", x, axis=1 if rank > 2 else -1)


def weighted(operator: Operator, x: Operand, weights: ArrayLike, bias: ArrayLike | None = None) -> Operand:
    """A column for each row of the weights."""
    factors = [constant(each, x.element.dtype) for each in (np.transpose(weights), bias) if each is not None]
    return operator.compute(BatchMatMul(), [x, *factors])


def looked_up(operator: Operator, table: Operand, indices: Operand) -> Operand:
    return operator.compute(Gather(), [table, indices])


def column(operator: Operator, x: Operand, at: int) -> Operand:
    """As a table of one column."""
    return operator.apply("Slice", x, integers([at]), integers([at + 1]), integers([1]))


def side_by_side(operator: Operator, *tables: Operand) -> Operand:
    return operator.apply("Concat", *tables, axis=1)


def class_labels(operator: Operator, name: str) -> tuple[int, ...]:
    if operator.attribute("classlabels_strings", ()):
        raise UnsupportedError("labels that are strings; fit the model on numbered classes")
    labels: tuple[int, ...] = operator.attribute(name)
    return labels
