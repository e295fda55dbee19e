"""What the scopes of one model share."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import onnx

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir import Operand, Tensor
from onert_py.ir.facts import Facts
from onert_py.loaders.onnx.functions import domain_of
from onert_py.loaders.onnx.tensors import TensorReader
from onert_py.loaders.request import Request

MAX_EXPANDED_NODES = 100_000
"""Functions that call each other let a small file stand for exponentially many nodes."""


class ModelContext:
    """The names, variables and refusals that are collected while one file is read."""

    def __init__(self, proto: onnx.ModelProto, request: Request, read_beside: Callable[[str], bytes]) -> None:
        self._indices = itertools.count()
        self._nodes_left = MAX_EXPANDED_NODES + len(proto.graph.node)
        self.request = request
        self.tensors = TensorReader(read_beside)
        self.functions = {(domain_of(each), each.name, each.overload): each for each in proto.functions}
        self.facts = Facts(lambda operand: operand.shape)
        self.variables: dict[str, Tensor] = {}
        self.named: dict[str | int, Operand] = {}
        self.unsupported: dict[str, None] = {}
        self.lacks_custom_kernel = False

    def initializers(self, graph: onnx.GraphProto) -> dict[str, Operand]:
        dense = {tensor.name: tensor for tensor in graph.initializer}
        sparse = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        operands = {}
        for name, tensor in (dense | sparse).items():
            try:
                operands[name] = Operand.constant(self.tensors.array(tensor))
                self.name(operands[name], name)
            except UnsupportedError as error:
                self.refuse(str(error))
        return operands

    def name(self, operand: Operand, name: str) -> None:
        """An operand that several names stand for keeps the first."""
        self.named[name] = operand
        if operand.index is None:
            operand.name, operand.index = name, next(self._indices)

    def refuse(self, what: str, is_custom: bool = False) -> None:
        self.unsupported[what] = None
        self.lacks_custom_kernel |= is_custom

    def count_node(self) -> None:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise ModelError(f"its functions expand to more than {MAX_EXPANDED_NODES} operators")
