"""The onnx package has no schemas for these operators, so each converter says what it reads. The rest is refused."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from onert_py.errors import UnsupportedError
from onert_py.ir import Op, Operand
from onert_py.loaders.onnx.operator import Converter, Operator, converts

MICROSOFT = "com.microsoft"
WINDOW = {"auto_pad": str, "dilations": tuple, "kernel_shape": tuple, "pads": tuple, "strides": tuple}


def defines(
    *codes: str,
    inputs: int | None,
    outputs: int = 1,
    attributes: Mapping[str, type] | None = None,
    domain: str = MICROSOFT,
) -> Callable[[Converter], Converter]:
    """Like `converts`, for a converter that follows these attributes, and at most so many inputs and outputs."""

    def register(converter: Converter) -> Converter:
        @converts(*codes, domain=domain)
        def checked(operator: Operator) -> Op | Operand | None:
            _require_known_attributes(operator, attributes or {})
            if inputs is not None and len(operator.inputs) > inputs:
                raise UnsupportedError(f"an input at position {len(operator.inputs) - 1}")
            if len(operator.outputs) > outputs:
                raise UnsupportedError(f"an output at position {len(operator.outputs) - 1}")
            return converter(operator)

        return converter

    return register


def _require_known_attributes(operator: Operator, types: Mapping[str, type]) -> None:
    for name, value in operator.attributes.items():
        if name not in types:
            raise UnsupportedError(f"the attribute {name}")
        if not isinstance(value, types[name]):
            raise ValueError(f"the attribute {name} must be of type {types[name].__name__}")


def require_defaults(operator: Operator, **defaults: float) -> None:
    """For attributes whose other values we cannot follow."""
    for name, default in defaults.items():
        operator.choice(name, {default: None}, default)


def offer(operator: Operator, index: int, make: Callable[[], Operand]) -> None:
    """An optional output, which is only worked out if the model has it."""
    if operator.wants(index):
        operator.outputs[index] = make()
