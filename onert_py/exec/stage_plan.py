"""A stage's plan in the form in which its functions were specialized."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from onert_py.exec.binding import Binder, End, IPlan, Work
from onert_py.exec.buffers import Buffer, MemoryPlan
from onert_py.exec.execution import Execution
from onert_py.exec.frame import Frame, Places, SizedTensors
from onert_py.exec.function import IFunction
from onert_py.exec.memory import HOST
from onert_py.ir import Operand, Shape
from onert_py.ir.arithmetic import Arithmetic, Evaluator
from onert_py.ir.dims import Atom, Condition, Dim, atom_of, dim_of, is_fixed, symbols_of
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import ArithmeticWriter, Sizes, evaluator

_INT64_BOUND = 1 << 63


class StagePlan(IPlan):
    """`given` stands for each of the stage's numbers. Every symbol is one of those. `answers` are the class's."""

    def __init__(
        self,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        tensors: Tensors,
        function: IFunction,
        memory: MemoryPlan,
        given: Sequence[int],
        answers: Mapping[Condition, bool],
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.tensors, self.function, self.memory = tensors, function, memory
        self.buffers = memory.buffers
        self.measures = [buffer.size for buffer in memory.buffers]
        self.input_ends = list(map(self._end, inputs))
        self.output_ends = list(map(self._end, outputs))
        self._given, self._answers, self._positions = given, answers, _symbol_positions(given)

    def arithmetic(self, measures: Sequence[int]) -> Arithmetic:
        """From the stage's numbers to these Dims, if the numbers are in the class."""
        writer = ArithmeticWriter(self._positions)
        positions = set(self._positions.values())
        others = [(at, extent) for at, extent in enumerate(self._given) if at not in positions]
        for at, extent in others:
            if is_fixed(extent):
                writer.require_size(at, extent)
        for atom in self._positions:
            if atom.high < _INT64_BOUND:
                ends = dim_of(atom) - atom.low, atom.high - dim_of(atom)
                writer.require({Condition(end, False): True for end in ends})
        writer.require(self._answers)
        for at, extent in others:
            if not is_fixed(extent):
                writer.require_size(at, extent)
        return writer.giving(measures)

    @cached_property
    def measure(self) -> Evaluator:  # type: ignore[override]
        return self.arithmetic([*self.measures, *map(dim_of, self._positions)]).compiled()

    def binder(self, execution: Execution, measures: Sequence[int]) -> Binder:
        sizes = self._sizes(measures)
        return partial(self._work, execution, sizes, self._sized(sizes))

    def tensors_for(self, measures: Sequence[int]) -> Tensors:
        return self._sized(self._sizes(measures))

    def changing(self, numbers: Sequence[int], positions: Collection[int]) -> Callable[[int], list[int]]:
        """The numbers for another value at these positions, with those that follow from it."""
        sizes = {atom: numbers[at] for atom, at in self._positions.items()}
        atoms = [atom for atom, at in self._positions.items() if at in positions]
        given = evaluator(self._given)

        def changed(value: int) -> list[int]:
            following = given(sizes | dict.fromkeys(atoms, value))
            return [value if at in positions else number for at, number in enumerate(following)]

        return changed

    def _sizes(self, measures: Sequence[int]) -> Sizes:
        return Sizes(dict(zip(self._positions, measures[len(self.measures) :])))

    def _sized(self, sizes: Sizes) -> Tensors:
        return SizedTensors(self.tensors, sizes) if sizes.numbers else self.tensors

    def _work(self, execution: Execution, sizes: Sizes, tensors: Tensors, buffers: Sequence[Buffer]) -> Work:
        places = Places(self.memory, buffers, tensors, sizes)
        frame = Frame(execution, tensors, places)
        with execution.model.binding_lock:
            function = self.function.bind(frame)
        inputs = enumerate(zip(self.inputs, self.input_ends))
        outputs = enumerate(zip(self.outputs, self.output_ends))
        return Work(
            partial(function.run, frame),
            {at: places[x] for at, (x, end) in inputs if not end and x in places},
            {at: places[x] if x in places else np.asarray(frame.array(x)) for at, (x, end) in outputs if not end},
        )

    def _end(self, operand: Operand) -> End | None:
        home = self.memory.homes.get(operand)
        room = self.tensors.rooms.get(operand)
        dtype = operand.element.dtype
        if home is None or self.buffers[home.buffer].memory is not HOST:
            return None
        gaps = (self._measured(room), self._measured(dense_strides(room, dtype.itemsize))) if room else (None, None)
        return End(*home, dtype, self._measured(self.tensors[operand].shape), *gaps)

    def _measured(self, shape: Shape) -> slice:
        self.measures += shape
        return slice(len(self.measures) - len(shape), len(self.measures))


def _symbol_positions(given: Sequence[int]) -> dict[Atom, int]:
    """Where the others are equal to one, any of them will do."""
    symbols = symbols_of(given)
    return {
        atom_of(extent): at for at, extent in enumerate(given) if isinstance(extent, Dim) and extent.atom in symbols
    }
