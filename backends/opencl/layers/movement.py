"""Ops that only copy values."""

from __future__ import annotations

from collections.abc import Iterator

from onert_py.backends.opencl.layers.base import KernelRun, Layer
from onert_py.backends.opencl.layers.walk import Walk
from onert_py.exec.copies import copies_of
from onert_py.ir import Op
from onert_py.ir.regions import Region
from onert_py.ir.shapes import Tensors


class MovementLayer(Layer[Op]):
    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        return (copy_launch(self, *copy) for copy in copies_of(self.node, tensors))


def copy_launch(layer: Layer[Op], target: Region, source: Region) -> KernelRun:
    walk = Walk.over(target.shape, [target.strides, source.strides], layer.tuning.span)
    places = target.operand, target.start, source.operand, source.start
    return KernelRun("copy", layer.copying_defines(target.operand), walk.items, [walk.table, *places])
