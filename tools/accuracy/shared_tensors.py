"""Finding the tensors of a float model again in the model that a quantizer made of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from onert_py.interface import TensorInfo, shapes_agree
from onert_py.ir import Array, Element, Links, Model, Operand, Tensor
from onert_py.ops.conversion import Quantize
from onert_py.ops.elementwise import Clamp
from onert_py.ops.movement import Transpose
from onert_py.ops.reshape import Identity
from onert_py.tools.editing.model_file import Key, activations

_INTEGER_SUFFIX = "_quantized"
"""ONNX Runtime's quantizer adds it to a tensor's name."""


@dataclass(frozen=True)
class SharedTensor:
    name: str
    op: str
    """What writes it in the float model."""
    float_key: Key
    key: Key
    element: Element
    """In the other model."""

    def real(self, stored: Array) -> Array:
        return Tensor.holding(stored, self.element).real()

    def stored(self, real: Array) -> Array:
        info = TensorInfo(self.name, None, self.element.dtype, self.element.quantization)
        with np.errstate(over="ignore"):
            return info.quantize(np.where(np.isnan(real), 0, real) if self.element.quantized else real)


def shared_tensors(model: Model, original: Model) -> list[SharedTensor]:
    """Matched by name, in the float model's order."""
    links, float_links = Links(model.main), Links(original.main)
    keys, float_keys = _keys(model), _keys(original)
    ours, shared = _by_name(keys), {}
    for name, operand in _by_name(float_keys).items():
        found = ours.get(name) or ours.get(name + _INTEGER_SUFFIX)
        if not found or operand.element.dtype.kind != "f":
            continue
        stored = _as_read(found, links, keys)
        element = _element(stored, links)
        is_comparable = element.quantized or element.dtype.kind == "f"
        if is_comparable and stored not in model.main.inputs and shapes_agree(stored.shape, operand.shape):
            writer = float_links.producer.get(operand)
            op = writer.code or writer.op.label if writer else "input"
            twin = _past_absorbed_clamp(operand, element, float_links)
            twin = twin if twin in float_keys else operand
            shared[stored] = SharedTensor(twin.name, op, float_keys[twin], keys[stored], element)
    return list(shared.values())


def _keys(model: Model) -> dict[Operand, Key]:
    """The first, where a tensor has several."""
    keys: dict[Operand, Key] = {}
    for key, operand in activations(model).items():
        keys.setdefault(operand, key)
    return keys


def _by_name(keys: Mapping[Operand, Key]) -> dict[str, Operand]:
    """A name that several tensors have identifies none."""
    counts = Counter(operand.name for operand in keys)
    return {operand.name: operand for operand in keys if operand.name and counts[operand.name] == 1}


def _past_absorbed_clamp(operand: Operand, element: Element, links: Links) -> Operand:
    """Quantizers drop a ReLU, and give the tensor before it a range that clamps by itself."""
    readers = links.consumers[operand]
    if len(readers) != 1 or not isinstance(clamp := readers[0].op, Clamp):
        return operand
    if not element.quantization or not element.quantization.per_tensor:
        return operand
    low, high = (element.scale * (limit - element.zero_point) for limit in element.limits)
    is_absorbed = clamp.bounds[0] - element.scale < low and high < clamp.bounds[1] + element.scale
    return readers[0].output if is_absorbed else operand


def _as_read(operand: Operand, links: Links, keys: Mapping[Operand, Key]) -> Operand:
    """The integers, if a float is only there to be quantized."""
    readers = links.consumers[operand]
    if not readers or operand in links.graph_outputs or not all(isinstance(x.op, Quantize) for x in readers):
        return operand
    result = readers[0].output
    unlabelled = [node.output for node in links.consumers[result] if isinstance(node.op, Identity)]
    is_float = operand.element.dtype.kind == "f"
    return next((x for x in (result, *unlabelled) if x in keys and is_float), operand)


def _element(operand: Operand, links: Links) -> Element:
    """ONNX's integers have no scale of their own. The loader labels a copy with it, perhaps in another layout."""
    copies = [operand]
    for copy in copies:  # which grows
        if copy.element.quantized:
            return copy.element
        neighbours = filter(None, (links.producer.get(copy), *links.consumers[copy]))
        movements = (node for node in neighbours if isinstance(node.op, Identity | Transpose))
        copies += [x for node in movements for x in (node.input(0), node.output) if x not in copies]
    return operand.element
