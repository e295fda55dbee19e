"""What a converter is given: one operator of the file, and the means to emit nodes for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from onert_py.errors import UnsupportedError
from onert_py.ir import Element, Node, Op, Operand
from onert_py.loaders.tflite.options import BuiltinOptions
from onert_py.loaders.tflite.schema import Schema
from onert_py.ops.quantized import UNBOUNDED, Bounds
from onert_py.ops.state import AssignVariable, ReadVariable
from onert_py.support.extensions import note_if_foreign
from onert_py.support.flexbuffer import decode_map

if TYPE_CHECKING:
    from onert_py.loaders.tflite.reader import Reader

ACTIVATION_BOUNDS: dict[str, Bounds] = {
    "NONE": UNBOUNDED,
    "RELU": (0.0, np.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


@dataclass(eq=False)
class Handle(Operand):
    """A tensor that stands for a resource variable."""

    variable: str = ""

    @staticmethod
    def dropped(operands: Sequence[Operand]) -> list[Operand]:
        return [operand for operand in operands if not isinstance(operand, Handle)]


@dataclass
class Operator:
    code: str
    """The builtin's name in the schema, or the custom code."""
    index: int
    table: Any
    options: BuiltinOptions
    schema: Schema
    reader: Reader
    inputs: list[Operand | None]
    outputs: list[Operand]
    intermediates: list[Operand] = field(default_factory=list)
    """Tensors that only carry the quantization of values inside the operator."""
    custom_options: bytes = b""
    variables: Mapping[Operand, ReadVariable] = field(default_factory=dict)
    """The graph's variable tensors. No node refers to one: it gets a fresh read instead."""
    nodes: list[Node] = field(default_factory=list)

    @property
    def custom_map(self) -> dict[str, Any]:
        return decode_map(self.custom_options)

    def input(self, index: int) -> Operand:
        operand = self.optional_input(index)
        if operand is None:
            raise ValueError(f"input {index} is missing")
        return operand

    def optional_input(self, index: int) -> Operand | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def one_of(self, enum: str, value: int, *known: str) -> str:
        """The name of an enum's value. One that a newer schema has added is unsupported."""
        name = self.schema.enum_name(enum, value)
        if name not in known:
            raise UnsupportedError(name)
        return name

    def set_index_type(self, tensor_type: int) -> None:
        """An option that gives the output's integer type wins over the tensor's own, as in LiteRT."""
        if tensor_type:
            name = self.one_of("TensorType", tensor_type, "INT32", "INT64")
            self.outputs[0].element = Element(np.dtype(name.lower()))

    def activation(self, options: Any) -> Bounds:
        name = self.schema.enum_name("ActivationFunctionType", options.FusedActivationFunction())
        if name not in ACTIVATION_BOUNDS:
            raise UnsupportedError(f"the fused activation {name}")
        return ACTIVATION_BOUNDS[name]

    def emit(self, op: Op, inputs: Sequence[Operand | None], outputs: Sequence[Operand] | None = None) -> None:
        """Add a node, which by default writes the operator's outputs."""
        targets = self.outputs if outputs is None else outputs
        results = [replace(target) if target in self.variables else target for target in targets]
        values = [operand and self._read(operand) for operand in inputs]
        self.nodes.append(Node(op, values, results, (self.index,), code=self.code))
        for target, result in zip(targets, results):
            self._write(target, result)

    def compute(self, op: Op, inputs: Sequence[Operand | None], element: Element) -> Operand:
        """Add a node whose result the file has no tensor for."""
        result = Operand(element)
        self.emit(op, inputs, [result])
        return result

    def read_state(self, index: int) -> Operand:
        """The present value of an input that is a variable tensor. Any other input is returned as it is."""
        return self._read(self.input(index))

    def write_state(self, index: int, value: Operand) -> None:
        """Keep `value` for the next read of that input, if it is a variable tensor."""
        self._write(self.input(index), value)

    def _read(self, operand: Operand) -> Operand:
        if operand not in self.variables:
            return operand
        value = replace(operand)
        self.emit(self.variables[operand], [], [value])
        return value

    def _write(self, operand: Operand, value: Operand) -> None:
        if read := self.variables.get(operand):
            self.emit(AssignVariable(read.variable, read.shape), [value], [])


def integers(values: ArrayLike) -> Operand:
    """An attribute of the file, as the constant input that the op takes."""
    return Operand.constant(np.array(values, np.int64))


Converter = Callable[[Operator], Op | None]
"""Returns the op to apply to the operator's own inputs and outputs, or emits its nodes and returns None.

It raises UnsupportedError with what is unsupported, or ValueError with what is wrong.
"""
CONVERTERS: dict[str, Converter] = {}
_FAMILIES = "neural movement arithmetic normalization indexing control detection recurrent signals"
"""The modules that register converters, the commonest first."""


def converter_for(code: str) -> Converter | None:
    """Imports families only until one has the code, since a start pays for each."""
    for family in _FAMILIES.split():
        if code in CONVERTERS:
            break
        import_module(f"{__package__}.{family}")
    return CONVERTERS.get(code)


def converts(*codes: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        note_if_foreign(converter)
        CONVERTERS.update(dict.fromkeys(codes, converter))
        return converter

    return register
