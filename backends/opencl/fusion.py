"""Folding the nodes that follow a convolution into its kernel."""

from __future__ import annotations

from collections.abc import Iterator

from onert_py.backends.opencl.layers.epilogue import Epilogue
from onert_py.ir import Links, Node
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv
from onert_py.ops.fused import Fused, members_of
from onert_py.plugin import RewriteRule

FUSED_CONVOLUTION = "FusedConvolution"


class OpenClEpilogueFusion(RewriteRule):
    compatible_backends = frozenset({"opencl"})

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        for chain in _chains(node, links):
            members = [member for each in chain for member in members_of(each)]
            is_ours = all(each.backend == node.backend for each in chain)
            if is_ours and _takes_an_epilogue(members[0]) and Epilogue.of(members):
                return [Fused.node(FUSED_CONVOLUTION, chain)]
        return None


def _chains(node: Node, links: Links) -> Iterator[list[Node]]:
    """Those that end with the node, and whose other results nothing else needs."""
    for feeder in filter(None, (links.sole_feeder(operand, node) for operand in node.present_inputs)):
        yield [feeder, node]
        for shared in feeder.present_inputs[:1]:
            is_private = set(links.consumers[shared]) == {feeder, node} and shared not in links.graph_outputs
            if is_private and shared in links.producer:
                yield [links.producer[shared], feeder, node]


def _takes_an_epilogue(node: Node) -> bool:
    """A fused node cannot have a computed output shape among its inputs."""
    is_convolution = isinstance(node.op, Conv | TransposeConv | FullyConnected)
    return is_convolution and all(x.is_constant for x in node.present_inputs[1:])
