"""Backends with a fault."""

from dataclasses import replace

from onert_py.backends.reference import ReferenceBackend, ReferenceLayer
from onert_py.ir import Node
from onert_py.ops.convolution import Conv
from onert_py.ops.quantized import UNBOUNDED
from onert_py.plugin import RewriteRule


def off_by_one(is_faulty):
    """A backend that adds 1 to the first result of the nodes that `is_faulty` picks."""

    class Layer(ReferenceLayer):
        def compute(self, inputs, execution):
            first, *others = super().compute(inputs, execution)
            return [first + bool(is_faulty(self.node)), *others]

    class BadKernel(ReferenceBackend):
        name = "faulty"

        def find_kernel(self, node):
            found = super().find_kernel(node)
            return found if isinstance(found, str) else replace(found, create=lambda node, _: Layer(node))

    return BadKernel


class DropActivation(RewriteRule):
    compatible_backends = frozenset({"faulty"})

    def rewrite(self, node, links):
        if isinstance(node.op, Conv) and node.op.activation != UNBOUNDED:
            return [Node(replace(node.op, activation=UNBOUNDED), node.inputs, node.outputs)]


class BadFusion(ReferenceBackend):
    name = "faulty"

    def transformers(self):
        return [DropActivation()]
