"""Several nodes that one backend runs as a unit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from onert_py.ir import Array, Element, Graph, Node, Op, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import Weighted

_LONGEST_LABEL = 32


@dataclass(frozen=True)
class Fused(Op):
    """Means exactly what its body means, so a fusion cannot change a result."""

    kind: str
    """The op type that the backend's kernel is registered under."""
    body: Graph
    title: str = ""
    """What users see, in place of a list of the members."""

    @classmethod
    def node(cls, kind: str, nodes: Sequence[Node], title: str = "") -> Node:
        """A node for `nodes`, of which only the last has outputs that others read. Fused members are opened up."""
        members = [inner for node in nodes for inner in members_of(node)]
        written = {out for member in members for out in member.outputs}
        read = (x for member in members for x in member.present_inputs if x not in written and not x.is_constant)
        body = Graph(list(dict.fromkeys(read)), list(members[-1].outputs), members)
        return Node(cls(kind, body, title), list(body.inputs), list(body.outputs))

    @property
    def name(self) -> str:
        return self.kind

    @property
    def label(self) -> str:
        """Its members in order. If those are many, how many there are of each kind, with the heavy kinds first."""
        ops = [node.op for node in self.body.nodes]
        whole = self.title or "+".join(op.label for op in ops)
        if self.title or len(whole) <= _LONGEST_LABEL:
            return whole
        counts = Counter(op.label for op in sorted(ops, key=lambda op: not isinstance(op, Weighted)))
        kinds = [label if count == 1 else f"{label}*{count}" for label, count in counts.items()]
        rest = 0
        while len(label := "+".join(kinds) + (f"+{rest} more" if rest else "")) > _LONGEST_LABEL and len(kinds) > 1:
            kinds.pop()
            rest += counts.popitem()[1]
        return label

    @cached_property
    def shape_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        steering = {node.optional_input(at) for node in self.body.nodes for at in node.op.shape_inputs}
        return tuple(at for at, operand in enumerate(self.body.inputs) if operand in steering)

    def tensors(self, inputs: Sequence[Tensor | None]) -> Tensors:
        """Every tensor of the body. They have values if the inputs have."""
        tensors = Tensors((operand, tensor) for operand, tensor in zip(self.body.inputs, inputs) if tensor)
        tensors.propagate(self.body.nodes)
        return tensors

    def infer(self, *inputs: Tensor) -> list[Shape]:
        tensors = self.tensors(
            [x if at in self.shape_inputs else Tensor(x.element, x.shape) for at, x in enumerate(inputs)]
        )
        return [tensors[operand].shape for operand in self.body.outputs]

    def evaluate(self, out: Element, *inputs: Tensor) -> list[Array]:
        tensors = self.tensors(inputs)
        return [tensors[operand].data for operand in self.body.outputs]


def members_of(node: Node) -> list[Node]:
    return node.op.body.nodes if isinstance(node.op, Fused) else [node]
