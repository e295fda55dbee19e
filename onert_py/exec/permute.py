"""Moving a tensor between memories, layouts and types."""

from __future__ import annotations

from onert_py.exec.frame import Frame
from onert_py.exec.function import IFunction
from onert_py.exec.memory import HostTensor
from onert_py.ir import Array, Operand


class IPermuteFunction(IFunction):
    """Copies `source` to `target`. Each memory converts to and from its own layout as it reads and writes."""

    def __init__(self, source: Operand, target: Operand) -> None:
        self.source = source
        self.target = target

    def convert(self, values: Array) -> Array:
        """The source's values in the target's type and order of axes."""
        return values

    def run(self, frame: Frame) -> None:
        source = frame.places.get(self.source)
        values = frame.array(self.source) if source is None or isinstance(source, HostTensor) else source.read()
        frame.places[self.target].write(self.convert(values))
