"""Elementwise nodes as a formula."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onert_py.backends.cpu.codegen import fixed_point
from onert_py.backends.cpu.codegen.arithmetic import COMPLEX_OPS, FLOAT_OPS, PARTIAL_INTEGER_OPS, small_power
from onert_py.backends.cpu.codegen.half import to_half
from onert_py.backends.cpu.codegen.look_up import arranged_table, gather, held_table, look_up
from onert_py.backends.cpu.codegen.values import F16, F32, I32, I64, Type, Value
from onert_py.backends.cpu.formula.linear_sum import linear_sum
from onert_py.backends.cpu.formula.tensor_values import FLOAT16, NARROW, WIDE, TensorValue, divided, rescaled
from onert_py.backends.cpu.kernels.formula import Expr, Recorder
from onert_py.backends.cpu.refusal import NotNative, require
from onert_py.backends.cpu.target import Target
from onert_py.errors import ExecutionError
from onert_py.ir import FLOAT32, INT32, Array, Element, Node, Operand, Tensor
from onert_py.ops.conversion import Cast, Dequantize, Quantize
from onert_py.ops.elementwise import BINARY, UNARY, Binary, Clamp, Unary, product_rescale, sum_rescales
from onert_py.ops.logic import Compare, Select
from onert_py.ops.numerics.elementwise_rules import ratio, squared_difference_rescales
from onert_py.ops.quantized import UNBOUNDED, Bounds, Rescale, Rounding, stored_bounds

_EITHER_KIND = "Abs", "Add", "Maximum", "Minimum", "Mul", "Neg", "Sign", "Square", "SquaredDifference", "Sub"
_INTEGER_OPS = {kind: FLOAT_OPS[kind] for kind in _EITHER_KIND} | {
    "And": Value.__and__,
    "Or": Value.__or__,
    "Xor": Value.__xor__,
}
_COMPARISONS = {
    "Equal": Value.equals,
    "NotEqual": Value.differs,
    "Less": Value.__lt__,
    "LessEqual": Value.__le__,
    "Greater": Value.__gt__,
    "GreaterEqual": Value.__ge__,
}
_EXPONENTS = -2, -1, -0.5, 0.5, 1, 2, 3, 4
"""They are quicker without a logarithm."""
_FLOAT64_OPS = {kind: FLOAT_OPS[kind] for kind in (*_EITHER_KIND, "Ceil", "Div", "Floor", "Round", "Sqrt")}
HALF_OPS = "Abs", "Add", "HardSigmoid", "HardSwish", "LeakyRelu", "Maximum", "Minimum", "Neg", "PRelu", "Sub"
"""They may compute in float16, since nothing in them is much larger than their inputs."""
LOWERED_OPS = sorted(
    {*UNARY, *BINARY, *_COMPARISONS, "Cast", "Clamp", "Dequantize", "Quantize", "Lookup", "RescaledCopy", "Select"}
)


class FormulaBuilder:
    """Records nodes one after another. What they read from outside becomes the formula's inputs."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.recorder = Recorder()
        self.inputs: list[Operand] = []
        self.values: dict[Operand, TensorValue] = {}

    def add(self, node: Node) -> None:
        if node.op.name in COMPLEX_OPS and node.input(0).element.dtype == np.complex64:
            require(node.output.element == FLOAT32, f"no kernel for {node.output.element}")
            self.values[node.output] = TensorValue(
                FLOAT32, self.number(node.input(0)).wide.apply(COMPLEX_OPS[node.op.name])
            )
            return
        if {x.element for x in (*node.present_inputs, node.output)} == {FLOAT16} and not isinstance(node.op, Cast):
            self.values[node.output] = self._in_halves(node)
            return
        types = *NARROW, *WIDE, "bool", "float64", *(["float16"] if isinstance(node.op, Cast | Dequantize) else [])
        for operand in (*node.present_inputs, node.output):
            element = operand.element
            require(element.dtype.name in types, f"no elementwise kernel for {element.dtype}")
            require(not element.quantization or element.quantization.per_tensor, "a scale for each channel")
        varying = {x for x in node.present_inputs if x.data is None or x.data.size > 1}
        x = varying.pop() if len(varying) == 1 else None
        if x and all(each.element.dtype.name in ("int8", "uint8") for each in (x, node.output)):
            self.values[node.output] = self._tabulated(node, x)
            return
        try:
            self.values[node.output] = self._computed(node)
        except NotNative:
            if not x or x.element.dtype.name not in NARROW:
                raise
            self.values[node.output] = self._tabulated(node, x)

    def number(self, operand: Operand) -> TensorValue:
        if operand not in self.values:
            if operand.data is not None and operand.data.size == 1:
                term = self.recorder.constant(operand.data, operand.element.dtype)
            else:
                self.inputs.append(operand)
                term = self.recorder.input(operand.element.dtype)
            self.values[operand] = TensorValue.stored_as(term, operand.element)
        return self.values[operand]

    def _in_halves(self, node: Node) -> TensorValue:
        require(node.op.name in (*HALF_OPS, "Clamp"), "no elementwise kernel for float16")
        inputs = [self.number(operand) for operand in node.present_inputs]
        if self.target.has("fullfp16"):
            halves = [number.stored().apply(Value.bits_as, F16) for number in inputs]
            return TensorValue.of_floats(self._arithmetic(node, halves), FLOAT16)
        return TensorValue.stored_as(self._arithmetic(node, [x.wide for x in inputs]).apply(to_half), FLOAT16)

    def _tabulated(self, node: Node, x: Operand) -> TensorValue:
        """Any function of one narrow integer is a table, and evaluate() fills it with the right bits."""
        dtype = x.element.dtype
        every_value = Tensor.holding(np.arange(256**dtype.itemsize).astype(dtype), x.element)
        try:
            (table,) = node.evaluate([every_value if each is x else each.tensor for each in node.present_inputs])
        except ExecutionError:
            raise NotNative("some values of the input have no result") from None
        if dtype.itemsize > 1 or table.itemsize > 1:
            return looked_up(table, self.number(x).value(), node.output.element)
        held = self.recorder.table(arranged_table(table, self.target)).apply(held_table)
        term = self.number(x).stored().apply(look_up, held)
        return TensorValue.stored_as(term, node.output.element)

    def _computed(self, node: Node) -> TensorValue:
        op, out = node.op, node.output.element
        inputs = [self.number(operand) for operand in node.present_inputs]
        if isinstance(op, Cast):
            return self._cast(inputs[0], out)
        if isinstance(op, Dequantize) and out == FLOAT32:
            return TensorValue(out, self._real(inputs[0]))
        if isinstance(op, Quantize) and out.quantized and out.dtype.name in NARROW:
            if inputs[0].element.quantized:
                require(inputs[0].element.dtype.itemsize <= 4, f"no kernel from {inputs[0].element}")
                steps = self._rescaled(inputs[0].centered(), op.rescale(inputs[0].element, out))
                return TensorValue.saturated(steps, out)
            return self._from_real(self._real(inputs[0]), out, op.rounding)
        if isinstance(op, Quantize) and op.rounding is Rounding.TWICE and inputs[0].element.dtype.name in NARROW:
            require(
                inputs[0].element.quantized and out.dtype == INT32.dtype and not out.zero_point, f"no kernel to {out}"
            )
            return TensorValue(out, self._rescaled(inputs[0].centered(), op.rescale(inputs[0].element, out)))
        if isinstance(op, Clamp) and all(x.quantized and x.dtype.name in NARROW for x in (inputs[0].element, out)):
            steps = self._rescaled(inputs[0].centered(), ratio(out, inputs[0].element.scale))
            return TensorValue.saturated(steps, out, op.bounds)
        if isinstance(op, Select) and inputs[1].element == inputs[2].element == out:
            ranks = [len(operand.shape or ()) for operand in node.present_inputs]
            require(not op.by_rows or ranks[0] == ranks[1] > 0, "the condition selects whole rows")
            condition, chosen, otherwise = (number.value() for number in inputs)
            return TensorValue(out, condition.apply(Value.differs, 0).apply(Value.select, chosen, otherwise))
        if isinstance(op, Binary) and out.quantized and out.dtype.name in NARROW:
            return self._quantized_binary(op, inputs[0], inputs[1], out)
        if isinstance(op, Compare) and all(x.element.quantized and x.element.dtype.itemsize == 1 for x in inputs):
            a, b = (self._rescaled(x.centered() << 8, Rescale.by(x.element.scale)) for x in inputs)
            return TensorValue(out, a.apply(_COMPARISONS[op.kind], b).to(I32, signed=False))
        plain = inputs[0].element
        require(all(x.element == plain for x in inputs) and not plain.quantized, f"no kernel for {plain} to {out}")
        if isinstance(op, Compare):
            is_true = inputs[0].value().apply(_COMPARISONS[op.kind], inputs[1].value())
            return TensorValue(out, is_true.to(I32, signed=False))
        require(plain == out, f"no kernel for {plain} to {out}")
        return TensorValue(out, self._arithmetic(node, [number.value() for number in inputs]))

    def _arithmetic(self, node: Node, terms: list[Expr]) -> Expr:
        op, out = node.op, node.output.element
        if isinstance(op, Clamp) and out.dtype.kind == "f":
            return terms[0].clamp(*op.bounds)
        if isinstance(op, Unary) and op.kind == "Not" and out.dtype.kind != "f":
            return terms[0].apply(Value.__xor__, int(~out.dtype.type(0)))
        if isinstance(op, Binary) and op.kind == "Pow" and out == FLOAT32:
            exponent = node.input(1).data
            if exponent is not None and exponent.size == 1 and exponent.item() in _EXPONENTS:
                return terms[0].apply(small_power, exponent.item()).clamp(*op.activation)
        if isinstance(op, Unary | Binary) and (function := _function_for(op.kind, out)):
            parameters, bounds = (op.parameters, UNBOUNDED) if isinstance(op, Unary) else ((), op.activation)
            if out.dtype.kind != "f" and bounds != UNBOUNDED:
                require(out.dtype.name in WIDE, f"no activation for {out}")
                bounds = stored_bounds(out, bounds)
            return terms[0].apply(function, *terms[1:], *parameters).clamp(*bounds)
        raise NotNative(f"no {op.name} kernel for {out}")

    def _quantized_binary(self, op: Binary, a: TensorValue, b: TensorValue, out: Element) -> TensorValue:
        require(a.element.dtype == b.element.dtype == out.dtype, "inputs and output of different types")
        if op.kind in ("Add", "Sub") and (linear := linear_sum(op, a.element, b.element, out)):
            p, q, offset, shift = (self.recorder.constant(number, np.int32) for number in linear)
            return TensorValue(
                out, (a.value() * p + b.value() * q + offset) >> shift, stored_bounds(out, op.activation)
            )
        if op.rounding is not Rounding.TWICE and op.kind in ("Add", "Sub", "Mul"):
            real = self._real(a).apply(FLOAT_OPS[op.kind], self._real(b))
            return self._from_real(real, out, op.rounding, op.activation)
        require(op.rounding is Rounding.TWICE, f"no {op.name} kernel for {out}")
        if op.kind in ("Maximum", "Minimum"):
            return TensorValue(out, a.value().apply(FLOAT_OPS[op.kind], b.value()), stored_bounds(out, op.activation))
        return TensorValue.saturated(self._binary_steps(op.kind, a, b, out), out, op.activation)

    def _binary_steps(self, kind: str, a: TensorValue, b: TensorValue, out: Element) -> Expr:
        """See ops.numerics.elementwise_rules."""
        if kind == "Mul":
            return self._rescaled(a.centered() * b.centered(), product_rescale(a.element, b.element, out))
        if kind == "PRelu":
            x = a.centered()
            negative = self._rescaled(x * b.centered(), product_rescale(a.element, b.element, out))
            return x.apply(Value.__lt__, 0).apply(
                Value.select, negative, self._rescaled(x, ratio(out, a.element.scale))
            )
        require(kind in ("Add", "Sub", "SquaredDifference"), f"no {kind} kernel for {out}")
        rules = squared_difference_rescales if kind == "SquaredDifference" else sum_rescales
        headroom, *rescales, to_output = rules(a.element, b.element, out)
        left, right = (self._rescaled(x.centered() << headroom, by) for x, by in zip((a, b), rescales))
        return self._rescaled(left.apply(FLOAT_OPS[kind], right), to_output)

    def _rescaled(self, x: Expr, rescale: Rescale) -> Expr:
        return rescaled(x, rescale, self.target)

    def _real(self, number: TensorValue) -> Expr:
        if number.element.dtype.name in ("float32", "float16"):
            return number.wide
        require(number.element.quantized and number.element.dtype.name != "int64", f"no kernel for {number.element}")
        return number.centered().to(F32) * self.recorder.constant(number.element.scale, np.float32)

    def _from_real(self, real: Expr, out: Element, rounding: Rounding, activation: Bounds = UNBOUNDED) -> TensorValue:
        steps = divided(real, out.scale, self.target)
        if rounding is Rounding.FLOAT32_EVEN:
            return TensorValue.nearest(steps, out, activation)
        return TensorValue.saturated(steps.apply(fixed_point.round_away).apply(fixed_point.to_int32), out, activation)

    def _cast(self, number: TensorValue, out: Element) -> TensorValue:
        value = number.value()
        if out.dtype.kind == "b":
            return TensorValue(out, value.apply(Value.differs, 0).to(I32, signed=False))
        if out.dtype == np.float16:
            require(number.element.dtype != np.float64, "going through float32 would round twice")
            return TensorValue.stored_as(value.to(F32).apply(to_half), out)
        if number.element.dtype.kind == "f" and out.dtype.kind != "f":
            value = value.to(I64 if out.dtype.itemsize == 8 else I32)
        return TensorValue.stored_as(value.to(Type.of(out.dtype)), out)


def looked_up(table: Array, x: Expr, out: Element) -> TensorValue:
    """The table has an entry for each value of a narrow integer, at the index of its bits read as unsigned."""
    index = x.apply(Value.__and__, table.size - 1)
    return TensorValue.stored_as(x.recorder.table(table).apply(gather, index, Type.of(out.dtype)), out)


def _function_for(kind: str, plain: Element) -> Callable[..., Value] | None:
    if plain.dtype.kind == "f":
        return (_FLOAT64_OPS if plain.dtype == np.float64 else FLOAT_OPS).get(kind)
    if plain.dtype.name in WIDE:
        return (_INTEGER_OPS | PARTIAL_INTEGER_OPS).get(kind)
    return _INTEGER_OPS[kind] if kind in ("And", "Or", "Xor") else None  # the others would not wrap as they should


def may_fail(node: Node) -> bool:
    """Whether some values of its second input could be errors, which a formula cannot report."""
    op = node.op
    if not isinstance(op, Binary) or op.kind not in PARTIAL_INTEGER_OPS:
        return False
    right = node.input(1)
    if right.element.dtype.name not in ("int32", "int64"):
        return False
    return right.data is None or bool((right.data < 0 if op.kind == "Pow" else right.data == 0).any())
