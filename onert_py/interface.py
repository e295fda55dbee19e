"""A model's inputs and outputs as callers see them, and the checks on what callers pass."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from onert_py.errors import InputError, OptionError
from onert_py.ir import DYNAMIC, Array, Element, Quantization, Shape, Tensor

if TYPE_CHECKING:
    from onert_py.ir import Operand

Inputs = Sequence[ArrayLike] | Mapping[str, ArrayLike]
_MOST_LISTED = 5


@dataclass(frozen=True)
class TensorInfo:
    name: str
    shape: Shape | None
    """-1 where a dimension is dynamic; None if the model does not even declare the rank."""
    dtype: np.dtype[Any]
    quantization: Quantization | None

    @classmethod
    def of(cls, operand: Operand, name: str | None = None) -> TensorInfo:
        element = operand.element
        return cls(operand.name if name is None else name, operand.shape, element.dtype, element.quantization)

    def quantize(self, real: ArrayLike) -> Array:
        """Real numbers as the tensor stores them: rounded with ties away from zero, and clamped to its type."""
        from onert_py.ops.quantized import round_away  # a start from the cache needs no op

        values = self._numbers(real)
        if self.quantization is None:
            return values.astype(self.dtype) if self.dtype.kind not in "iu" else _converted(values, self, typed=True)
        if np.isnan(values).any():
            raise InputError(f"{self} cannot store NaN")
        scales, zero_points = self.quantization.spread(values.shape)
        with np.errstate(all="ignore"):
            steps = round_away(values.astype(np.float32) / scales) + zero_points
        return np.asarray(np.clip(steps, *Element(self.dtype).limits)).astype(self.dtype)

    def dequantize(self, stored: ArrayLike) -> Array:
        """The real numbers, as float32, that stored ones stand for. Without quantization, they are the same."""
        values = self._numbers(stored)
        if self.quantization is None:
            return values
        return np.asarray(Tensor.holding(_converted(values, self, True), Element(self.dtype, self.quantization)).real())

    def _numbers(self, values: ArrayLike) -> Array:
        array = _as_array(values, self)
        if array.dtype.kind not in "biufc":
            raise InputError(f"{self} holds numbers, not {array.dtype}")
        if self.quantization and not self.quantization.per_tensor and not shapes_agree(array.shape, self.shape):
            raise InputError(f"{self} has a scale for each channel, so it needs its own shape, not {list(array.shape)}")
        return array

    def __str__(self) -> str:
        return f"{self.name!r} ({self.dtype} {'of any shape' if self.shape is None else list(self.shape)})"


def shapes_agree(a: Shape | None, b: Shape | None) -> bool:
    """Whether one array could have both, where a dimension may be dynamic and the rank unknown."""
    return a is None or b is None or _extents_agree(tuple(a), tuple(b))


@lru_cache(maxsize=64)  # a language model has dozens of inputs of one shape
def _extents_agree(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(x == y or DYNAMIC in (x, y) for x, y in zip(a, b))


def position_of(key: str | int, infos: Sequence[TensorInfo], kind: str) -> int:
    """Of the input or output with this name or position."""
    names = [info.name for info in infos]
    if key in names:
        return names.index(key)
    if key in range(len(infos)):
        return int(key)
    raise OptionError(no_such(kind, key, names))


def no_such(kind: str, key: object, names: Collection[str]) -> str:
    """The message for a wrong name of an input or output. It is short however many the model has."""
    if len(names) <= _MOST_LISTED:
        return f"the model has no {kind} {key!r}; its {kind}s are {list(names)}"
    from difflib import get_close_matches

    similar = get_close_matches(str(key), names, n=1)
    hint = f"did you mean {similar[0]!r}?" if similar else f"its {kind}s are {_listed(names)}"
    return f"the model has no {kind} {key!r}; {hint}"


def misnamed(given: Collection[str], names: Collection[str]) -> str:
    """The message for inputs whose names are not these."""
    missing = [name for name in names if name not in given]
    unknown = [key for key in given if key not in names]
    if unknown and missing:
        return f"the model has no input {unknown[0]!r}; it still needs {_listed(missing)}"
    if unknown:
        return no_such("input", unknown[0], names)
    return f"no value was given for the input{'s' * (len(missing) > 1)} {_listed(missing)}"


def _listed(names: Collection[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(map(repr, islice(names, _MOST_LISTED))) + (f" and {rest} more" if rest > 0 else "")


class InputChecker:
    def __init__(self, infos: Sequence[TensorInfo]) -> None:
        self._infos = list(infos)
        self._names = dict.fromkeys(info.name for info in infos)
        self._accepted: list[tuple[Shape, np.dtype[Any]]] = []
        """The shapes and types of the latest run, which the next one nearly always repeats."""

    def arrays(self, inputs: Inputs) -> list[Array]:
        """The inputs as arrays of the model's types, in its order."""
        if type(inputs) is list:
            for value, (shape, dtype) in zip(inputs, accepted := self._accepted):
                if type(value) is not np.ndarray or value.shape != shape or value.dtype != dtype:
                    break
            else:
                if len(inputs) == len(accepted) > 0:
                    return inputs[:]
        values = inputs if isinstance(inputs, list | tuple) else self._in_order(inputs)
        if len(values) != len(self._infos):
            raise InputError(f"got {len(values)} inputs, but {self._expectation()}")
        arrays = [_conformed(value, info) for value, info in zip(values, self._infos)]
        self._accepted = [(array.shape, array.dtype) for array in arrays]
        return arrays

    def _in_order(self, inputs: object) -> list[ArrayLike]:
        if not isinstance(inputs, Mapping):
            raise InputError(f"run() takes a list or a dict of inputs, not {type(inputs).__name__}; write run([x])")
        if inputs.keys() != self._names.keys():
            raise InputError(misnamed(inputs, self._names))
        if len(inputs) < len(self._infos):
            raise InputError("several of the model's inputs have the same name; pass a list")
        return [inputs[info.name] for info in self._infos]

    def _expectation(self) -> str:
        return f"the model takes {len(self._infos)}: {', '.join(map(str, self._infos))}"


def _as_array(value: ArrayLike, info: TensorInfo) -> Array:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"input {info} got a value that is not an array: {error}") from None


def _conformed(value: ArrayLike, info: TensorInfo) -> Array:
    array = _as_array(value, info)
    if not shapes_agree(array.shape, info.shape):
        raise InputError(f"input {info} got the shape {list(array.shape)}")
    return array if array.dtype == info.dtype else _converted(array, info, typed=hasattr(value, "dtype"))


def _converted(array: Array, info: TensorInfo, typed: bool) -> Array:
    """Convert within a kind. Python's whole numbers have no type of their own, so they also pass for floats."""
    got, wanted = _kind(array.dtype), _kind(info.dtype)
    swaps_sign = {array.dtype.name, info.dtype.name} == {"int8", "uint8"}
    if swaps_sign or (got != wanted and array.size and (typed or (got, wanted) != ("i", "f"))):
        raise InputError(f"input {info} got {array.dtype}; {_cure(info)}")
    converted = array.astype(info.dtype)
    if wanted == "i" and not np.array_equal(converted, array):
        raise InputError(f"input {info} got values from {array.min()} to {array.max()}, which do not fit")
    return converted


def _kind(dtype: np.dtype[Any]) -> str:
    return "i" if dtype.kind == "u" else dtype.kind


def _cure(info: TensorInfo) -> str:
    if info.quantization and info.quantization.per_tensor:
        scale, zero_point = info.quantization.scale, info.quantization.zero_point
        return f"quantize the real values first, as round(x / {scale:.6g}) + {zero_point}, and cast to {info.dtype}"
    return f"scale the values as the model expects, and cast them to {info.dtype}"
