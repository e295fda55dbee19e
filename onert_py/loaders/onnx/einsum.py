"""Einsum as transposes, sums and products, for which backends have kernels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from onert_py.ir import Operand
from onert_py.ir.dims import is_fixed, same, symbol
from onert_py.loaders.onnx.casts import cast, widened
from onert_py.loaders.onnx.layout import transposed
from onert_py.loaders.onnx.operator import Operator, converts, integers
from onert_py.loaders.onnx.shapes import extent, extents, joined, product
from onert_py.ops.matmul import Einsum
from onert_py.ops.movement import Transpose
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import Reshape

Labels = list[str]


@converts("Einsum")
def einsum(operator: Operator) -> None:
    op = Einsum(operator.attribute("equation"))
    inputs = [widened(operator, operator.input(at)) for at in range(len(operator.inputs))]
    result = _spelled(operator, op, inputs) or operator.compute(op, inputs)
    # The shape that ONNX infers is dropped, since it overlooks broadcasting.
    operator.outputs = [cast(operator, result, operator.output.element)]


def _spelled(operator: Operator, op: Einsum, inputs: list[Operand]) -> Operand | None:
    """None for a diagonal, or for an ellipsis of unknown length."""
    ranks = [None if x.shape is None else len(x.shape) for x in inputs]
    if None in ranks and "." in op.equation:
        return None
    try:
        labels, result = op.labels(ranks)
    except ValueError:  # it may be in a branch that never runs; if not, binding reports it
        return None
    if any(len(set(each)) < len(each) for each in labels):
        return None
    terms = [_Term.of(operator, x, each).without_ones(result) for x, each in zip(inputs, labels)]
    while len(terms) > 1:
        first = terms.pop(0)
        second = max(terms, key=lambda term: len({*term.labels} & {*first.labels}))  # spares outer products
        terms.remove(second)
        terms.insert(0, _product(first, second, {*result, *(label for term in terms for label in term.labels)}))
    return terms[0].summed_to(result).arranged(result)


@dataclass(eq=False)
class _Term:
    """A tensor with a label for each axis."""

    operator: Operator
    x: Operand
    labels: Labels

    @classmethod
    def of(cls, operator: Operator, x: Operand, labels: Labels) -> _Term:
        if x.shape is None:  # a run then checks the rank
            x = operator.compute(Transpose(), [x, integers(range(len(labels)))], shape=(-1,) * len(labels))
        return cls(operator, x, labels)

    def dim(self, label: str) -> int:
        tensor = self.operator.scope.context.facts.tensor(self.x)
        return tensor.shape[self.labels.index(label)] if tensor else symbol()

    def extents(self, labels: Labels) -> list[Operand]:
        return [extent(self.operator, self.x, self.labels.index(label)) for label in labels]

    def without_ones(self, kept: Collection[str]) -> _Term:
        """An axis of extent 1 is the same for every value of its label, so it need not have one."""
        ones = [label for label in self.labels if label not in kept and same(self.dim(label), 1)]
        return self._without(ones, self.operator.apply("Squeeze", self.x, self._axes(ones))) if ones else self

    def summed_to(self, kept: Collection[str]) -> _Term:
        summed = [label for label in self.labels if label not in kept]
        if not summed:
            return self
        return self._without(summed, self.operator.compute(Reduce("Sum"), [self.x, self._axes(summed)]))

    def stretched_to(self, other: _Term, labels: Labels) -> _Term:
        """MatMul does not broadcast the axes that it sums, and a dynamic one may turn out to be 1."""
        doubted = [x for x in labels if not is_fixed(self.dim(x)) and not same(self.dim(x), other.dim(x))]
        if not doubted:
            return self
        shape = [other.extents([label])[0] if label in doubted else integers([1]) for label in self.labels]
        return _Term(self.operator, self.operator.apply("Expand", self.x, joined(self.operator, shape)), self.labels)

    def arranged(self, labels: Labels) -> Operand:
        """With its axes in this order, and one of extent 1 for each label that it lacks."""
        x = transposed(self.operator, self.x, [self.labels.index(label) for label in labels if label in self.labels])
        lacking = [at for at, label in enumerate(labels) if label not in self.labels]
        return self.operator.apply("Unsqueeze", x, integers(lacking)) if lacking else x

    def grouped(self, groups: Sequence[Labels]) -> Operand:
        """With one axis for each group of labels."""
        x = self.arranged([label for group in groups for label in group])
        if all(len(group) == 1 for group in groups):
            return x
        sizes = [product(self.operator, joined(self.operator, self.extents(group))) for group in groups]
        return self.operator.compute(Reshape(), [x, joined(self.operator, sizes)], shape=(-1,) * len(groups))

    def _axes(self, labels: Labels) -> Operand:
        return integers([self.labels.index(label) for label in labels])

    def _without(self, labels: Labels, x: Operand) -> _Term:
        return _Term(self.operator, x, [label for label in self.labels if label not in labels])


def _product(a: _Term, b: _Term, kept: set[str]) -> _Term:
    """Summed over the labels that are not kept."""
    if a.x.is_constant:  # weights are packed once if they are on the right
        a, b = b, a
    a, b = a.summed_to({*kept, *b.labels}), b.summed_to({*kept, *a.labels})
    inner = [label for label in a.labels if label not in kept]
    if inner:
        return _matrix_product(a.stretched_to(b, inner), b.stretched_to(a, inner), inner)
    labels = list(dict.fromkeys(a.labels + b.labels))
    return _Term(a.operator, a.operator.apply("Mul", a.arranged(labels), b.arranged(labels)), labels)


def _matrix_product(a: _Term, b: _Term, inner: Labels) -> _Term:
    operator = a.operator
    batch = [label for label in a.labels if label in b.labels and label not in inner]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    stack = [[label] for label in batch]
    row_groups = [[label] for label in rows] if rows and not batch else [rows]
    result = operator.apply("MatMul", a.grouped([*stack, *row_groups, inner]), b.grouped([*stack, inner, columns]))
    labels = batch + rows + columns
    if any(len(group) != 1 for group in (*row_groups, columns)):
        shape = joined(operator, [extents(operator, result, 0, len(batch)), *a.extents(rows), *b.extents(columns)])
        result = operator.compute(Reshape(), [result, shape], shape=(-1,) * len(labels))
    return _Term(operator, result, labels)
