"""Operators that prepare a model's features, or present its results."""

from __future__ import annotations

import math

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, INT32, INT64, Array, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.ml.tables import constant, floats, looked_up, samples, side_by_side, spells
from onert_py.loaders.onnx.operator import Operator, integers, scalar
from onert_py.loaders.onnx.shapes import extents, reshaped

_NORMS = {"MAX": "ReduceMax", "L1": "ReduceL1", "L2": "ReduceL2"}


@spells("ZipMap")
def zip_map(operator: Operator) -> Operand:
    """The scores stay a tensor, with a column for each label."""
    return operator.input(0)


@spells("Scaler")
def scaler(operator: Operator) -> Operand:
    x = operator.input(0)
    x = x if x.element.dtype.kind == "f" else cast(operator, x, FLOAT32)
    for code, name in (("Sub", "offset"), ("Mul", "scale")):
        if floats(operator, name).size:
            x = operator.apply(code, x, scalar(floats(operator, name), x))
    return cast(operator, x, FLOAT32)


@spells("Normalizer")
def normalizer(operator: Operator) -> Operand:
    x = cast(operator, operator.input(0), FLOAT32)
    norm = operator.apply(operator.choice("norm", _NORMS, "MAX"), x, integers([-1]))
    is_zero = operator.apply("Equal", norm, constant(0))
    return operator.apply("Div", x, operator.apply("Where", is_zero, constant(1), norm))


@spells("Binarizer")
def binarizer(operator: Operator) -> Operand:
    x, threshold = operator.input(0), operator.attribute("threshold", 0.0)
    real = x if x.element.dtype.kind == "f" else cast(operator, x, FLOAT32)
    return cast(operator, operator.apply("Greater", real, scalar(threshold, real)), x.element)


@spells("Imputer")
def imputer(operator: Operator) -> Operand:
    x = operator.input(0)
    kind = "float" if x.element.dtype.kind == "f" else "int64"
    missing = operator.attribute(f"replaced_value_{kind}", 0)
    values = operator.attribute(f"imputed_value_{kind}s")
    marks = operator.apply("IsNaN", x) if math.isnan(missing) else operator.apply("Equal", x, scalar(missing, x))
    return operator.apply("Where", marks, scalar(values, x), x)


@spells("ArrayFeatureExtractor")
def array_feature_extractor(operator: Operator) -> Operand:
    x = reshaped(operator, operator.input(0), 1, -1) if operator.rank() == 1 else operator.input(0)
    return operator.apply("Gather", x, reshaped(operator, operator.input(1), -1), axis=-1)


@spells("FeatureVectorizer")
def feature_vectorizer(operator: Operator) -> Operand:
    """Each input is cut or padded to its width."""
    widths, tables = operator.attribute("inputdimensions"), []
    if len(widths) != len(operator.inputs) or min(widths) < 0:
        raise ValueError(f"its {len(operator.inputs)} inputs cannot have the widths {list(widths)}")
    for at, width in enumerate(widths):
        table = samples(operator, index=at)
        if not table.shape or table.shape[1] < width:
            table = operator.apply("Pad", table, integers([0, 0, 0, width]))
        tables.append(operator.apply("Slice", table, integers([0]), integers([width]), integers([1])))
    return side_by_side(operator, *tables)


@spells("OneHotEncoder")
def one_hot_encoder(operator: Operator) -> Operand:
    if operator.attribute("cats_strings", ()):
        raise UnsupportedError("categories that are strings")
    values = operator.apply("Unsqueeze", cast(operator, operator.input(0), INT64), integers([-1]))
    hot = cast(operator, operator.apply("Equal", values, integers(operator.attribute("cats_int64s"))), FLOAT32)
    if operator.attribute("zeros", 1):
        return hot
    # A value of no category must fail, so it looks past the end of a table.
    is_unknown = operator.apply("Equal", operator.apply("ReduceMax", hot, integers([-1])), constant(0))
    return operator.apply("Mul", hot, looked_up(operator, constant([1]), cast(operator, is_unknown, INT32)))


@spells("LabelEncoder")
def label_encoder(operator: Operator) -> Operand:
    x = operator.input(0)
    keys = _entries(operator, "keys")
    values = _entries(operator, "values")
    if keys.size != values.size or not keys.size:
        raise ValueError(f"it has {keys.size} keys and {values.size} values")
    usual = operator.attribute(*(("default_float", -0.0) if values.dtype.kind == "f" else ("default_int64", -1)))
    default = constant(np.reshape(operator.attribute("default_tensor", usual), ()), values.dtype)
    is_nan = np.isnan(keys)
    if is_nan.any() and operator.opset >= 4:  # before that, ONNX Runtime never finds a NaN
        default = operator.apply("Where", operator.apply("IsNaN", x), scalar(values[is_nan][0], default), default)
    if is_nan.all():
        return operator.apply("Expand", default, extents(operator, x))
    keys, firsts = np.unique(keys[~is_nan], return_index=True)
    places = _places_among(operator, keys, x)
    is_found = operator.apply("Equal", looked_up(operator, scalar(keys, x), places), x)
    found = looked_up(operator, scalar(values[~is_nan][firsts], default), places)
    return operator.apply("Where", is_found, found, default)


def _entries(operator: Operator, name: str) -> Array:
    for suffix, dtype in (("tensor", None), ("int64s", np.int64), ("floats", np.float32)):
        if f"{name}_{suffix}" in operator.attributes:
            return np.asarray(operator.attribute(f"{name}_{suffix}"), dtype).ravel()
    raise UnsupportedError(f"{name} that are not numbers")


def _places_among(operator: Operator, keys: Array, x: Operand) -> Operand:
    """A binary search of the sorted keys, for the last that is not above each value, or else the first."""
    table, places, left = scalar(keys, x), constant(0, np.int32), keys.size
    while left > 1:
        probes = operator.apply("Add", places, scalar(left // 2, places))
        is_below = operator.apply("LessOrEqual", looked_up(operator, table, probes), x)
        places = operator.apply("Where", is_below, probes, places)
        left -= left // 2
    return places
