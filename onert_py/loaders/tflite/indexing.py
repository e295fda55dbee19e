"""Converters for the ops that read, write or search by index."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import Element, Op, Operand, Quantization
from onert_py.loaders.tflite.movement import pick
from onert_py.loaders.tflite.operator import Operator, converts, integers
from onert_py.ops.gather import EmbeddingLookupSparse, Gather, GatherND, HashtableLookup, ReverseSequence
from onert_py.ops.linear_algebra import MatrixBandPart, MatrixDiag, MatrixSetDiag
from onert_py.ops.movement import BroadcastTo
from onert_py.ops.pooling import ReduceWindow
from onert_py.ops.reshape import Reshape
from onert_py.ops.scatter import Combiner, DynamicUpdateSlice, OneHot, ScatterND, SegmentSum, UnsortedSegment
from onert_py.ops.search import Bucketize, NonZero, TopK, Unique

_WITHOUT_OPTIONS: dict[str, Op] = {
    "DYNAMIC_UPDATE_SLICE": DynamicUpdateSlice(),
    "GATHER_ND": GatherND(),
    "HASHTABLE_LOOKUP": HashtableLookup(),
    "MatrixBandPart": MatrixBandPart(),
    "SEGMENT_SUM": SegmentSum(),
    "TOPK_V2": TopK(),
    "UNIQUE": Unique(),
    "UNSORTED_SEGMENT_MAX": UnsortedSegment("Max"),
    "UNSORTED_SEGMENT_MIN": UnsortedSegment("Min"),
    "UNSORTED_SEGMENT_PROD": UnsortedSegment("Prod"),
    "UNSORTED_SEGMENT_SUM": UnsortedSegment("Sum"),
    "WHERE": NonZero(),
}
_WINDOW_FUNCTIONS: dict[str, Combiner] = {
    "ADD": "Sum",
    "MUL": "Prod",
    "MINIMUM": "Min",
    "MAXIMUM": "Max",
    "ALL": "Min",
    "ANY": "Max",
}


def _stored_zero(operator: Operator) -> Operand:
    """LiteRT clears the bytes of these outputs, whatever their zero point."""
    element = operator.outputs[0].element
    return Operand.constant(np.zeros((), element.dtype), element)


@converts(*_WITHOUT_OPTIONS)
def without_options(operator: Operator) -> Op:
    return _WITHOUT_OPTIONS[operator.code]


@converts("GATHER")
def gather(operator: Operator) -> Op:
    options = operator.options("GatherOptions")
    return Gather(options.Axis(), options.BatchDims())


@converts("EMBEDDING_LOOKUP")
def embedding_lookup(operator: Operator) -> None:
    ids, table = pick(operator, 0, 1)
    quantization, is_hybrid = table.element.quantization, operator.outputs[0].element.dtype.kind == "f"
    if is_hybrid and quantization and not quantization.bits and table.element.dtype == np.uint8:
        if table.data is None:
            raise UnsupportedError("a computed uint8 table")
        # Old converters labelled symmetric int8 weights as uint8.
        symmetric = Element(np.dtype(np.int8), Quantization.of(quantization.scales))
        table = replace(table, element=symmetric, data=table.data.view(np.int8))
    operator.emit(Gather(), [table, ids])


@converts("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(operator: Operator) -> Op:
    options = operator.options("EmbeddingLookupSparseOptions")
    combiner: Any = operator.one_of("CombinerType", options.Combiner(), "SUM", "MEAN", "SQRTN")
    return EmbeddingLookupSparse(combiner)


@converts("SCATTER_ND")
def scatter_nd(operator: Operator) -> None:
    indices, updates, shape = pick(operator, 0, 1, 2)
    zeros = operator.compute(BroadcastTo(), [_stored_zero(operator), shape], operator.outputs[0].element)
    operator.emit(ScatterND("Sum"), [zeros, indices, updates])


@converts("SPARSE_TO_DENSE")
def sparse_to_dense(operator: Operator) -> None:
    indices, shape, values, default = pick(operator, 0, 1, 2, 3)
    if len(indices.shape or ()) < 2:
        indices = operator.compute(Reshape(), [indices, integers([-1, 1])], indices.element)
    background = operator.compute(BroadcastTo(), [default, shape], operator.outputs[0].element)
    operator.emit(ScatterND(), [background, indices, values])


@converts("ONE_HOT")
def one_hot(operator: Operator) -> Op:
    return OneHot(operator.options("OneHotOptions").Axis())


@converts("REVERSE_SEQUENCE")
def reverse_sequence(operator: Operator) -> Op:
    options = operator.options("ReverseSequenceOptions")
    return ReverseSequence(options.SeqDim(), options.BatchDim())


@converts("MATRIX_DIAG")
def matrix_diag(operator: Operator) -> None:
    operator.emit(MatrixDiag(), [operator.input(0), _stored_zero(operator)])


@converts("MATRIX_SET_DIAG")
def matrix_set_diag(operator: Operator) -> None:
    operator.emit(MatrixSetDiag(), pick(operator, 0, 1))


@converts("BUCKETIZE")
def bucketize(operator: Operator) -> None:
    options = operator.options("BucketizeOptions")
    boundaries = options.BoundariesAsNumpy().copy() if options.BoundariesLength() else np.empty(0, np.float32)
    if not (boundaries[:-1] <= boundaries[1:]).all():
        raise ValueError("its boundaries are not sorted")
    operator.emit(Bucketize(), [operator.input(0), Operand.constant(boundaries)])


@converts("REDUCE_WINDOW")
def reduce_window(operator: Operator) -> Op:
    name = operator.schema.enum_name("ReduceWindowFunction", operator.options("ReduceWindowOptions").ReduceFunction())
    if name not in _WINDOW_FUNCTIONS:
        raise UnsupportedError(f"the function {name}")
    return ReduceWindow(_WINDOW_FUNCTIONS[name])
