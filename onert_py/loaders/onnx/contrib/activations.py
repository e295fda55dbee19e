"""Activations, as operators of their own and as the last step of a fused one."""

from __future__ import annotations

import math
from collections.abc import Mapping

from onert_py.errors import UnsupportedError
from onert_py.ir import Operand
from onert_py.loaders.onnx.contrib.arithmetic import plus, times
from onert_py.loaders.onnx.contrib.signature import defines
from onert_py.loaders.onnx.operator import UNOFFICIAL, Operator, scalar

PARAMETERS = {
    **dict.fromkeys(("", "HardSwish", "Relu", "Sigmoid", "Silu", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ParametricSoftplus", "ScaledTanh"), ("alpha", "beta")),
    "Clip": ("min", "max"),
    "Selu": ("alpha", "gamma"),
}
"""Of each activation that may be fused, in order. The empty name is no activation."""
_SELU_DEFAULTS = {"alpha": 1.6732632, "gamma": 1.050701}
_SCALED = {"ParametricSoftplus": "Softplus", "ScaledTanh": "Tanh"}
"""These are alpha * f(beta * x)."""


def activated(operator: Operator, x: Operand, name: str, parameters: Mapping[str, float]) -> Operand:
    if unknown := sorted(parameters.keys() - PARAMETERS[name]):
        raise UnsupportedError(f"{unknown[0]} for the activation {name!r}")
    if name in _SCALED:
        if len(parameters) < 2:
            raise ValueError(f"{name} needs both alpha and beta")
        inner = operator.apply(_SCALED[name], times(operator, x, parameters["beta"]))
        return times(operator, inner, parameters["alpha"])
    if name == "Clip":
        low, high = parameters.get("min", -math.inf), parameters.get("max", math.inf)
        return operator.apply("Clip", x, scalar(low, x), scalar(high, x))
    if name == "Selu":  # the standard's own body computes in float64
        alpha, gamma = {**_SELU_DEFAULTS, **parameters}.values()
        return times(operator, operator.apply("Elu", x, alpha=alpha), gamma)
    if name == "Silu":
        return _gated(operator, x, 1)
    return operator.apply(name, x, **parameters) if name else x


def _gated(operator: Operator, x: Operand, steepness: float) -> Operand:
    return operator.apply("Mul", x, operator.apply("Sigmoid", times(operator, x, steepness)))


@defines("ThresholdedRelu", *_SCALED, inputs=1, attributes={"alpha": float, "beta": float}, domain=UNOFFICIAL)
def parametric(operator: Operator) -> Operand:
    return activated(operator, operator.input(0), operator.code, operator.attributes)


@defines("Gelu", inputs=1)
@defines("BiasGelu", "FastGelu", inputs=2)
def gelu(operator: Operator) -> Operand:
    x = plus(operator, operator.input(0), operator.optional_input(1))
    return operator.apply("Gelu", x, approximate="tanh" if operator.code == "FastGelu" else "none")


@defines("QuickGelu", inputs=1, attributes={"alpha": float})
def quick_gelu(operator: Operator) -> Operand:
    return _gated(operator, operator.input(0), operator.attribute("alpha", 1.702))
