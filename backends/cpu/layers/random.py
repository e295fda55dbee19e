"""Uniform and normal random numbers, as formulas of the position."""

from __future__ import annotations

import numpy as np

from onert_py.backends.cpu.codegen import philox
from onert_py.backends.cpu.codegen.values import I64
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer, OpType
from onert_py.backends.cpu.planning.maps import map_calls
from onert_py.backends.cpu.planning.row_passes import count_ref
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Task
from onert_py.ir import FLOAT32, INT32, INT64, Node, Op
from onert_py.ir.shapes import Tensors
from onert_py.ops.random import STATELESS_KEY, RandomStandardNormal, RandomUniform, StatelessRandomUniform
from onert_py.support.integers import ceil_div


class _RandomLayer(NativeLayer[OpType]):
    _formula: BoundFormula

    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        require(node.output.element == FLOAT32, f"no kernel for {node.output.element}")
        require(node.input(1).element in (INT32, INT64), f"no kernel for a seed of {node.input(1).element}")

    def _fill(self, tensors: Tensors, *scalars: Ref) -> Task:
        count = tensors[self.node.output].size
        require(count < 2**31, "the positions do not fit 32 bits")
        views = [*(View(ref, (0,)) for ref in scalars), View(self.ref(self.node.output, tensors), (4,))]
        return map_calls(self._formula, (count,), views, self.machine.target)


class DrawLayer(_RandomLayer[RandomUniform]):
    def pack(self, expected: Tensors | None) -> None:
        recorder, generator = Recorder(), self.op.generator
        function = philox.normal if isinstance(self.op, RandomStandardNormal) else philox.uniform
        start = recorder.input(np.int64)
        sequence = _bits(recorder, generator.stream), _bits(recorder, generator.key)
        self._formula = TensorValue(FLOAT32, recorder.positions().apply(function, start, *sequence)).bound()
        recorder = Recorder()
        self._advance = TensorValue(INT64, recorder.input(np.int64) + recorder.input(np.int64)).bound()

    def plan(self, tensors: Tensors) -> Plan:
        position, following = (self.ref(x, tensors) for x in (self.node.input(1), self.node.outputs[1]))
        blocks = count_ref(ceil_div(tensors[self.node.output].size, 4))
        views = [View(ref, ()) for ref in (position, blocks, following)]
        return Plan(self._fill(tensors, position) + map_calls(self._advance, (), views, self.machine.target))


class StatelessLayer(_RandomLayer[StatelessRandomUniform]):
    def pack(self, expected: Tensors | None) -> None:
        recorder = Recorder()
        first, second = (recorder.input(self.node.input(1).element.dtype).to(I64, signed=False) for _ in range(2))
        key, stream = (first.apply(philox.word_pair, second, _bits(recorder, STATELESS_KEY), pair) for pair in (0, 1))
        values = recorder.positions().apply(philox.uniform, _bits(recorder, 0), stream, key)
        self._formula = TensorValue(FLOAT32, values).bound()

    def plan(self, tensors: Tensors) -> Plan:
        seed = self.ref(self.node.input(1), tensors)
        return Plan(self._fill(tensors, seed, seed.at(self.node.input(1).element.dtype.itemsize)))


def _bits(recorder: Recorder, number: int) -> Expr:
    return recorder.constant(np.uint64(number % 2**64), np.int64)
