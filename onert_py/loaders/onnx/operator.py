"""What a converter is given: one node of the file, and the means to emit nodes for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import onnx
from numpy.typing import ArrayLike

from onert_py.errors import UnsupportedError
from onert_py.ir import Array, Element, Node, Op, Operand, Shape
from onert_py.loaders.onnx.declare import declare_outputs
from onert_py.support.extensions import note_if_foreign

if TYPE_CHECKING:
    from onert_py.loaders.onnx.scope import Scope

Choice = TypeVar("Choice")
_REQUIRED: Any = object()


@dataclass(eq=False)
class Bundle(Operand):
    """A sequence or an optional. No node refers to one."""

    is_optional: bool = False


def require_tensors(operands: list[Operand]) -> list[Operand]:
    if any(isinstance(operand, Bundle) for operand in operands):
        raise UnsupportedError("a sequence or an optional in place of a tensor")
    return operands


@dataclass
class Operator:
    proto: onnx.NodeProto
    opset: int
    """The version of the node's domain that the model imports."""
    scope: Scope
    attributes: dict[str, Any]
    """Numbers, str, arrays, GraphProtos and tuples of those."""
    inputs: list[Operand | None]
    outputs: list[Operand]
    """With the types and shapes that ONNX infers; outside its domains, as declared, or of the first input's type.

    An output that the model leaves out has an operand too, unless it is trailing. A converter may write these
    operands, or replace them with others.
    """

    @property
    def code(self) -> str:
        return self.proto.op_type

    @property
    def output(self) -> Operand:
        return self.outputs[0]

    def wants(self, index: int) -> bool:
        """Whether the model has this output."""
        return index < len(self.proto.output) and bool(self.proto.output[index])

    def input(self, index: int) -> Operand:
        operand = self.optional_input(index)
        if operand is None:
            raise ValueError(f"input {index} is missing")
        return operand

    def optional_input(self, index: int) -> Operand | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def constant(self, index: int, name: str) -> Array:
        """The values of an input that we only support as a constant."""
        data = self.input(index).data
        if data is None:
            raise UnsupportedError(f"{name} computed at run time")
        return data

    def rank(self, index: int = 0) -> int:
        shape = self.input(index).shape
        if shape is None:
            raise UnsupportedError("an input whose rank is only known at run time")
        return len(shape)

    def attribute(self, name: str, default: Any = _REQUIRED) -> Any:
        if default is _REQUIRED and name not in self.attributes:
            raise ValueError(f"the attribute {name} is missing")
        return self.attributes.get(name, default)

    def choice(self, name: str, meanings: dict[Any, Choice], default: Any = _REQUIRED) -> Choice:
        """What the attribute's value stands for. Other values are unsupported."""
        value = self.attribute(name, default)
        if value not in meanings:
            raise UnsupportedError(f"{name}={value!r}")
        return meanings[value]

    def integers(self, index: int, name: str) -> Operand | None:
        """An input that older opsets have as an attribute."""
        return integers(self.attributes[name]) if name in self.attributes else self.optional_input(index)

    def emit(self, op: Op, inputs: Sequence[Operand | None], outputs: Sequence[Operand] | None = None) -> None:
        """Add a node, which by default writes the operator's outputs. If its inputs are constants, so are those."""
        index, code = self.scope.origin
        node = Node(op, list(inputs), list(self.outputs if outputs is None else outputs), (index,), code=code)
        node.name = self.proto.name
        if not declare_outputs(node, self.scope.context.facts):
            self.scope.nodes.append(node)

    def compute(
        self, op: Op, inputs: Sequence[Operand | None], element: Element | None = None, shape: Shape | None = None
    ) -> Operand:
        """Add a node whose result the file has no tensor for. By default it has the first input's type."""
        result = Operand(element or next(filter(None, inputs)).element, shape)
        self.emit(op, inputs, [result])
        return result

    def apply(self, code: str, *inputs: Operand | None, **attributes: Any) -> Operand:
        """The result of an ONNX operator of the newest opset, as in apply("Concat", a, b, axis=0)."""
        node = onnx.helper.make_node(code, [], ["result"], self.proto.name, **attributes)
        return self.scope.convert(node, list(inputs), onnx.defs.onnx_opset_version())[0]

    def expand(self) -> None:
        """Convert the operator through the function body that ONNX defines for it."""
        self.scope.expand(self)


def integers(values: ArrayLike) -> Operand:
    """An attribute of the file, as the constant input that the op takes."""
    return Operand.constant(np.array(values, np.int64))


def scalar(value: ArrayLike, like: Operand) -> Operand:
    return Operand.constant(np.array(value, like.element.dtype))


Converter = Callable[[Operator], Op | Operand | None]
"""Returns the op to apply to the operator's own inputs and outputs, or the operand that is its first output, or
emits its nodes and returns None.

It raises UnsupportedError with what is unsupported, or ValueError with what is wrong.
"""
CONVERTERS: dict[tuple[str, str], Converter] = {}
"""By domain and op type."""
UNOFFICIAL = "(default domain, without a schema)"
"""The key of what ONNX Runtime runs in the default domain, at opsets for which ONNX has no such operator."""
BUNDLE_CONVERTERS: set[Converter] = set()
"""Those that take or give sequences and optionals, and so declare their own outputs."""


def converts(*codes: str, domain: str = "", takes_bundles: bool = False) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        note_if_foreign(converter)
        CONVERTERS.update({(domain, code): converter for code in codes})
        if takes_bundles:
            BUNDLE_CONVERTERS.add(converter)
        return converter

    return register
