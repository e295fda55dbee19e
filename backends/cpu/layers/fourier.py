"""The Fourier transform of rows of real values, as two rounds of small matrix products in float64."""

from __future__ import annotations

import math

import numpy as np

from onert_py.backends.cpu.codegen.values import F32, F64
from onert_py.backends.cpu.kernels.formula import Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.layers.matmul import product_calls
from onert_py.backends.cpu.planning.copies import copy_calls
from onert_py.backends.cpu.planning.maps import map_calls
from onert_py.backends.cpu.planning.spans import Span, in_pieces, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Constant, Plan, Ref, Task
from onert_py.ir import Array, Element, Node, Op
from onert_py.ir.dims import minimum
from onert_py.ir.shapes import Tensors

_FLOAT64 = Element.of(np.float64)
_MAX_FACTOR = 64
_BAND_ROWS = 16


class RowTransformLayer(NativeLayer[Op]):
    """Sees a row as [height, width], and transforms down its columns, then along its rows (Cooley and Tukey).

    A band of rows is transposed first, so that each lane of a vector works on another row.
    """

    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        require(node.output.element.dtype == np.complex64, f"no kernel for {node.output.element}")
        require(node.input(1).is_constant, "the lengths are computed in the run")
        lengths = node.input(1).tensor.ints()
        require(len(lengths) == 2 and lengths[0] == 1 and lengths[1] > 0, "no kernel for two dimensions")
        require(lengths[1] <= _MAX_FACTOR * _width(min(lengths[1], _MAX_FACTOR**2)), "the length has large factors")

    def pack(self, expected: Tensors | None) -> None:
        self._length = length = self.node.input(1).tensor.ints()[1]
        self._width = width = _width(length)
        self._height = height = length // width
        # The columns are real, so the upper half of their transforms would only be the conjugates of the lower.
        down = _roots(np.arange(height // 2 + 1), np.arange(height), height)
        self._down = _matrix(np.stack([down.real, down.imag], 1).reshape(-1, height))
        self._across = []
        for first in range(min(height, length // 2 + 1)):
            roots = _roots(np.arange(first, length // 2 + 1, height), np.arange(width), length)
            factors = np.hstack([roots, roots * (1j if first <= height // 2 else -1j)])
            self._across.append((len(roots), _matrix(factors.real), _matrix(factors.imag)))
        terms = Recorder().input(np.float32).to(F64), Recorder().sums(), Recorder().sums().to(F32)
        self._widen, self._keep, self._narrow = (
            term.recorder.finish(term, dtype) for term, dtype in zip(terms, ("float64", "float64", "float32"))
        )

    def plan(self, tensors: Tensors) -> Plan:
        x, plan, target = tensors[self.node.input(0)], Plan(), self.machine.target
        length, height, width = self._length, self._height, self._width
        count = math.prod(x.shape[:-2])
        given = minimum(x.shape[-1], length)
        halves = 2 * (length // 2 + 1)
        source = View(self.ref(self.node.input(0), tensors), (4 * math.prod(x.shape[-2:]), 4))
        output = View.dense(self.ref(self.node.output, tensors), (count, halves), 4)
        floats, samples, columns = (plan.reserve(size * _BAND_ROWS * (length + 2 * width)) for size in (4, 8, 8))
        zero = View(Ref(Constant(np.zeros(1, np.float32))), (0,))

        def band(rows: Span) -> Task:
            lanes = rows.size
            turned = View(floats, (4, 4 * lanes))
            calls = copy_calls((lanes, given), source.at(rows.start), turned, 4, target)
            calls += copy_calls(((length - given) * lanes,), zero, View(turned.at(0, given).ref, (4,)), 4, target)
            calls += map_calls(self._widen, (length * lanes,), [View(floats, (4,)), View(samples, (8,))], target)
            read, written = (View(ref, (8 * width * lanes, 8)) for ref in (samples, columns))
            views, sizes = (self._down, read, written), (2 * (height // 2 + 1), height, Span(0, width * lanes))
            calls += product_calls(self._keep, _FLOAT64, views, *sizes, target)
            for first, (frequencies, *matrices) in enumerate(self._across):
                read = View(written.at(2 * min(first, height - first)).ref, (8 * lanes, 8))
                for part, matrix in enumerate(matrices):
                    views = matrix, read, View(turned.at(0, 2 * first + part).ref, (8 * height * lanes, 4))
                    calls += product_calls(
                        self._narrow, _FLOAT64, views, frequencies, 2 * width, Span(0, lanes), target
                    )
            return calls + copy_calls((lanes, halves), turned, output.at(rows.start), 4, target)

        tasks = self.machine.task_count(count, length * (height + 2 * width) / target.lanes)
        plan.calls += shared_out(count, tasks, lambda share: in_pieces(share, _BAND_ROWS, band), _BAND_ROWS)
        return plan


def _width(length: int) -> int:
    return max(factor for factor in range(1, math.isqrt(length) + 1) if length % factor == 0)


def _roots(frequencies: Array, times: Array, length: int) -> Array:
    return np.exp(-2j * np.pi / length * (np.outer(frequencies, times) % length))


def _matrix(values: Array) -> View:
    return View.dense(Ref(Constant(values)), values.shape, values.itemsize)
