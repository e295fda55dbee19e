"""The smallest part of a model on which a backend goes wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from onert_py.errors import OnertError, UnsupportedError
from onert_py.ir import Array
from onert_py.tools.editing import Key, ModelFile

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


@dataclass(frozen=True)
class Reproducer:
    content: bytes
    inputs: list[Array]
    operators: list[int]
    """Their indices in the file that it was taken from."""


@dataclass(frozen=True)
class _Part:
    operators: list[int]
    inputs: list[Key]
    outputs: list[Key]
    written: list[Key]


def smallest_reproducer(
    file: ModelFile,
    suspects: Sequence[int],
    values_of: Callable[[list[Key]], list[Array]],
    diverges: Callable[[bytes, list[Array]], bool],
) -> Reproducer:
    """One of the suspected operators if it fails alone, or else all of them, as when their fusion is at fault."""
    singles = [[at] for at in suspects if file.operators[at].code not in (_QUANTIZE, _DEQUANTIZE)]
    groups = dict.fromkeys(_completed(file, group) for group in (*singles, suspects))
    parts = [part for part in (_part(file, group) for group in groups) if part.outputs]
    keys = list({key: None for part in parts for key in (*part.inputs, *part.written)})
    values = dict(zip(keys, values_of(keys))) if keys else {}
    for part in parts:
        inputs = {key: values[key] for key in part.inputs}
        content = file.edited(part.operators, inputs, part.outputs, values)
        with suppress(OnertError):  # a part may not stand alone, for one if it needs the model's state
            if diverges(content, list(inputs.values())):
                return Reproducer(content, list(inputs.values()), part.operators)
    raise UnsupportedError("its operators do not diverge when they are taken out of the model")


def _completed(file: ModelFile, group: Iterable[int]) -> tuple[int, ...]:
    """With what computes their weights, and with the conversions by which ONNX spells an integer operator."""
    operators, members = file.operators, set(group)
    writers = {key: at for at, operator in enumerate(operators) for key in operator.outputs}
    results = {key for at in members for key in operators[at].outputs}
    members.update(at for at, each in enumerate(operators) if each.code == _QUANTIZE and each.inputs[0] in results)
    unread = list(members)
    while unread:
        for key in operators[unread.pop()].inputs:
            writer = writers.get(key)
            if writer is None or writer in members:
                continue
            if key not in file.activations or operators[writer].code == _DEQUANTIZE:
                members.add(writer)
                unread.append(writer)
    return tuple(sorted(members))


def _part(file: ModelFile, members: Sequence[int]) -> _Part:
    read = dict.fromkeys(key for at in members for key in file.operators[at].inputs if key in file.activations)
    written = [key for at in members for key in file.operators[at].outputs if key in file.activations]
    inputs = [key for key in read if key not in written]
    return _Part(list(members), inputs, [key for key in written if key not in read], written)
