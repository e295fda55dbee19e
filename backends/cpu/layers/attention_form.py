"""Finding attention among plain operators: two products round a softmax. Only a plan looks at their shapes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import takewhile

from onert_py.backends.cpu.kernels.scores import EmptyRows, Mask, Scale, Scoring, Step, Tanh
from onert_py.ir import FLOAT32, Links, Node, Operand
from onert_py.ops.elementwise import Binary, Unary
from onert_py.ops.logic import Compare, Select
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.quantized import UNBOUNDED
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import Reshaping
from onert_py.ops.softmax import Softmax

_MOST_MASKS = 2
_LONGEST_WAY = 10


@dataclass(frozen=True)
class AttentionForm:
    way: list[Node]
    """From the first product to the second: the nodes that the scores pass through."""
    tests: list[Node]
    """Those that only tell which rows of the softmax are no numbers."""
    steps: tuple[Step, ...]
    masks: list[tuple[Operand, Operand]]
    """Each with the scores that it is broadcast to."""
    empty_rows: EmptyRows = EmptyRows.NAN

    @property
    def mixes_on_the_left(self) -> bool:
        """The second product is the values, as [depth, keys], times the transposed softmax."""
        return self.way[-1].input(0) is not self.way[-2].output

    def scoring(self, factor: float) -> Scoring:
        """`factor` is on the queries and keys."""
        leading = list(takewhile(lambda step: isinstance(step, Scale), self.steps))
        scale = math.prod((step.factor for step in leading if isinstance(step, Scale)), start=factor)
        return Scoring(scale, self.steps[len(leading) :], self.empty_rows)


def attention_ending_in(node: Node, links: Links) -> AttentionForm | None:
    op = node.op
    if not isinstance(op, BatchMatMul) or not _is_plain_product(node):
        return None
    sides = [node.input(0)] * (not op.transpose_a) + [node.input(1)] * op.transpose_b
    forms = (_up_to_shares(side, links) for side in sides if node.input(0) is not node.input(1))
    return next((replace(form, way=[*form.way, node]) for form in forms if form), None)


def scaling(node: Node) -> tuple[Operand, float] | None:
    """The operand and the factor, if the node only multiplies floats by a number."""
    if node.op not in (Binary("Mul"), Binary("Div")) or node.output.element != FLOAT32:
        return None
    is_division = node.op == Binary("Div")
    for x, other in (node.present_inputs, node.present_inputs[::-1])[: 2 - is_division]:
        number = _number(other)
        if number and math.isfinite(number) and x.element == FLOAT32:
            return x, 1 / number if is_division else number
    return None


def _number(operand: Operand) -> float | None:
    is_number = operand.data is not None and operand.data.size == 1 and operand.element == FLOAT32
    return operand.tensor.data.item() if is_number else None


def _is_plain_product(node: Node) -> bool:
    op, operands = node.op, [*node.present_inputs, node.output]
    is_bare = isinstance(op, BatchMatMul) and op.activation == UNBOUNDED and len(operands) == 3
    return is_bare and all(x.element == FLOAT32 and len(x.shape or ()) >= 2 for x in operands)


def _up_to_shares(operand: Operand, links: Links) -> AttentionForm | None:
    node = links.producer.get(operand)
    if node is None or operand.element != FLOAT32:
        return None
    if isinstance(node.op, Softmax):
        is_last = node.op.axis in (-1, len(operand.shape or ()) - 1)
        form = _up_to_scores(node.input(0), links, _LONGEST_WAY) if is_last else None
        return form and _extended(form, node, *[Scale(node.op.beta)] * (node.op.beta != 1))
    if isinstance(node.op, Reshaping):
        form = _up_to_shares(node.input(0), links)
        return form and _extended(form, node)
    if node.op != Select() or _number(node.input(1)) != 0 or not (form := _up_to_shares(node.input(2), links)):
        return None
    return None if form.tests else _with_zeros_for_empty_rows(_extended(form, node), links)


def _with_zeros_for_empty_rows(form: AttentionForm, links: Links) -> AttentionForm | None:
    """PyTorch's exports test the softmax for NaN, and ONNX's own Attention tests the mask."""
    condition, _, shares = form.way[-1].present_inputs
    test = links.producer.get(condition)
    if test and test.op == Compare("NotEqual") and test.inputs == [shares, shares]:
        return replace(form, tests=[test], empty_rows=EmptyRows.ZERO)
    if not test or test.op != Compare("Equal") or _number(test.input(1)) != -math.inf or len(form.masks) != 1:
        return None
    peak, (mask, scores) = links.producer.get(test.input(0)), form.masks[0]
    if not peak or peak.op != Reduce("Max", keep_dims=True) or peak.input(0) is not mask:
        return None
    is_by_row = peak.input(1).is_constant and peak.input(1).tensor.ints() == (-1,)
    is_last_step = form.way[-2].input(0) is scores and form.steps[-1] == Mask()
    return (
        replace(form, tests=[peak, test], empty_rows=EmptyRows.ZERO_IF_MASKED) if is_by_row and is_last_step else None
    )


def _up_to_scores(operand: Operand, links: Links, reach: int) -> AttentionForm | None:
    node = links.producer.get(operand)
    if node is None or operand.element != FLOAT32 or not reach:
        return None
    if isinstance(node.op, BatchMatMul):
        return AttentionForm([node], [], (), []) if _is_plain_product(node) else None
    for scores, steps, mask in _readings(node):
        form = _up_to_scores(scores, links, reach - 1)
        if form and len(form.masks) + bool(mask) <= _MOST_MASKS and mask not in [each.output for each in form.way]:
            return replace(_extended(form, node, *steps), masks=form.masks + ([(mask, operand)] if mask else []))
    return None


def _readings(node: Node) -> list[tuple[Operand, list[Step], Operand | None]]:
    """Each way to see the node as something done to scores: those, the steps, and any mask."""
    if isinstance(node.op, Reshaping):
        return [(node.input(0), [], None)]
    if node.op == Unary("Tanh"):
        return [(node.input(0), [Tanh()], None)]
    if scaled := scaling(node):
        return [(scaled[0], [Scale(scaled[1])], None)]
    if node.op == Binary("Add") and all(x.element == FLOAT32 for x in node.present_inputs):
        return [(node.input(at), [Mask()], node.input(1 - at)) for at in (0, 1)]
    if node.op == Select():
        fills = ((at, _number(node.input(at))) for at in (1, 2))
        return [(node.input(3 - at), [Mask(fill, at == 1)], node.input(0)) for at, fill in fills if fill is not None]
    return []


def _extended(form: AttentionForm, node: Node, *steps: Step) -> AttentionForm:
    return replace(form, way=[*form.way, node], steps=form.steps + steps)
