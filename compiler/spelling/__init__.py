"""Ops that have no kernel are spelled with ops that have one. Their evaluate() still says what is right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from onert_py.compiler.passes.building import copy_of
from onert_py.compiler.passes.shapes import ShapeRule
from onert_py.compiler.spelling import arithmetic, attention, convolution, detection, indexing, sampling  # noqa: F401
from onert_py.compiler.spelling.terms import SPELLINGS, NotSpelled, Speller, Term
from onert_py.errors import ExecutionError
from onert_py.ir import Links, Node
from onert_py.ir.facts import Facts
from onert_py.plugin import Backend, Kernel


class Spelling(ShapeRule):
    """`backends` are those that would get a node before `reference` does."""

    def __init__(self, facts: Facts, backends: Sequence[Backend]) -> None:
        super().__init__(facts)
        self._backends = backends

    def applies_to(self, node: Node) -> bool:
        if type(node.op) not in SPELLINGS or node.pin == "reference":
            return False
        trial = replace(node)  # backends remember what they said of a node, and this one may yet change
        return not any(isinstance(backend.find_kernel(trial), Kernel) for backend in self._backends)

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not self.applies_to(node):
            return None
        speller = Speller(node, self.facts)
        try:
            self._require_fit(node)
            results = SPELLINGS[type(node.op)](speller, node.op, *(x and Term(x, speller) for x in node.inputs))
        except (NotSpelled, ExecutionError):
            return None
        terms = results if isinstance(results, list) else [results]
        copies = [copy_of(term.cast(out.element).operand, out) for term, out in zip(terms, node.outputs)]
        return speller.nodes + copies

    def _require_fit(self, node: Node) -> None:
        """A node whose shapes are wrong stays, so that the error is in its own words."""
        inputs = [self.facts.tensor(x) if x else None for x in node.inputs]
        are_numbers = all(tensor and not tensor.is_symbolic for x, tensor in zip(node.inputs, inputs) if x)
        steering = (x for at, x in enumerate(inputs) if x and at in node.op.shape_inputs)
        if are_numbers and not node.op.data_dependent and all(x.values is not None for x in steering):
            node.infer(inputs)
