"""The layer that runs a user's Python kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onert_py.exec import HOST, Execution, Frame, HostTensor, IFunction, IHostFunction, ITensor
from onert_py.ir import Array, Node, Operand, Tensor
from onert_py.ops.custom import Custom
from onert_py.plugin import OpKernelContext
from onert_py.plugin.custom import Implementation, blame_kernel


class CustomLayer(IHostFunction):
    """`bind` serves a node whose outputs are planned, and `compute` one whose kernel chooses their shapes."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        assert isinstance(node.op, Custom)
        self._implementation: Implementation = node.op.implementation

    def prepare(self) -> None:
        with blame_kernel(self.node):
            self._implementation.kernel.prepare()

    def bind(self, frame: Frame) -> IFunction:
        inputs = [operand and self._input(frame, at, operand) for at, operand in enumerate(self.node.inputs)]
        return _BoundCustomLayer(self, inputs, [frame.places[operand] for operand in self.node.outputs])

    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        return [place.read() for place in self.call([x and _read_only(x.data) for x in inputs], ())]

    def call(self, inputs: Sequence[Any], planned: Sequence[ITensor]) -> list[ITensor]:
        with blame_kernel(self.node), OpKernelContext(self.node, self._implementation, inputs, planned) as context:
            self._implementation.kernel.compute(context)
            return context.results()

    def _input(self, frame: Frame, index: int, operand: Operand) -> Array | ITensor:
        memory = self._implementation.input_memory(index)
        place = frame.places.get(operand)
        if memory is HOST or isinstance(place, HostTensor):
            return _read_only(frame.array(operand))
        if place is None:  # no permute brings a constant to a device
            place = memory.new_tensor(frame.tensors[operand])
            place.write(frame.array(operand))
        return place


class _BoundCustomLayer(IFunction):
    def __init__(self, layer: CustomLayer, inputs: Sequence[Any], outputs: Sequence[ITensor]) -> None:
        self._layer = layer
        self._inputs = inputs
        self._outputs = outputs

    def run(self, frame: Frame) -> None:
        self._layer.call(self._inputs, self._outputs)


def _read_only(array: Array) -> Array:
    return np.broadcast_to(array, array.shape)
