"""A stage's plan for a class of sizes, and that plan made ready for one set of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec.buffers import EXCHANGED_BYTES, MAX_ARENA_BYTES, Arena, Buffer, Home, MemoryPlan
from onert_py.exec.exchange import updatable
from onert_py.exec.execution import Execution, Shortcut
from onert_py.exec.frame import Frame, Places, SizedTensors
from onert_py.exec.function import IFunction
from onert_py.exec.memory import HOST, ITensor
from onert_py.ir import Array, Operand, Shape
from onert_py.ir.dims import Atom, Condition, Dim, atom_of, dim_of, symbols_of
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import Sizes, evaluator


class _End(NamedTuple):
    """An input or output in host memory. The slices pick extents from the plan's measures."""

    home: Home
    dtype: np.dtype[Any]
    shape: slice
    room: slice | None
    strides: slice | None


class StagePlan:
    """It holds no memory, so executions share it.

    `given` stands for each extent of the inputs, and each value of those that steer shapes. Every symbol is one of
    those. `answers` are the class's.
    """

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
        measures = [buffer.size for buffer in memory.buffers]

        def measured(shape: Shape) -> slice:
            measures.extend(shape)
            return slice(len(measures) - len(shape), len(measures))

        def end(operand: Operand) -> _End | None:
            home, room, dtype = memory.homes.get(operand), tensors.rooms.get(operand), operand.element.dtype
            if home is None or memory.buffers[home.buffer].memory is not HOST:
                return None
            gaps = (measured(room), measured(dense_strides(room, dtype.itemsize))) if room else (None, None)
            return _End(home, dtype, measured(tensors[operand].shape), *gaps)

        self.input_ends, self.output_ends = list(map(end, inputs)), list(map(end, outputs))
        self.updated_buffers = {end.home.buffer for end in self.input_ends if end and end.room}
        self._given, self._positions = measured(tuple(given)), _symbol_positions(given)
        ends = (end for atom in self._positions for end in (dim_of(atom) - atom.low, atom.high - dim_of(atom)))
        self._measure = evaluator(measures, {Condition(end, False): True for end in ends} | dict(answers))

    def measured(self, numbers: list[int]) -> tuple[Sizes, list[int]] | None:
        """If the numbers are in its class: the symbols', and the sizes of the buffers followed by the ends' extents."""
        sizes = {atom: numbers[at] for atom, at in self._positions.items()}
        measures = self._measure(sizes)
        return (Sizes(sizes), measures) if measures is not None and measures[self._given] == numbers else None


def _symbol_positions(given: Sequence[int]) -> dict[Atom, int]:
    """Where the others are equal to one, any of them will do."""
    symbols = symbols_of(given)
    return {
        atom_of(extent): at for at, extent in enumerate(given) if isinstance(extent, Dim) and extent.atom in symbols
    }


class _Bound(NamedTuple):
    frame: Frame
    function: IFunction
    targets: list[tuple[int, Array | ITensor]]
    """Where the inputs that are copied go, with their positions."""
    results: list[tuple[Array | ITensor, bool]]
    """Each with whether it is handed over as it is."""


class Binding:
    """Small inputs are copied into the arena and small outputs out of it. Large ones have a buffer for each run."""

    def __init__(
        self, plan: StagePlan, sizes: Sizes, measures: Sequence[int], arena: Arena, execution: Execution
    ) -> None:
        if (total := sum(measures[: len(plan.memory.buffers)])) > MAX_ARENA_BYTES:
            raise ExecutionError(
                f"the tensors need {total >> 30} GiB at once; the limit is {MAX_ARENA_BYTES >> 30} GiB"
            )
        self._plan, self._sizes, self._measures, self._execution = plan, sizes, measures, execution
        self._tensors = SizedTensors(plan.tensors, sizes) if sizes.numbers else plan.tensors
        self._recyclers, updated = arena.recyclers, plan.updated_buffers
        self._buffers: list[Buffer | None] = [
            None
            if is_exchangeable and (size >= EXCHANGED_BYTES or number in updated)
            else arena.buffer(memory, number, size)
            for number, ((memory, _, is_exchangeable), size) in enumerate(zip(plan.memory.buffers, measures))
        ]
        """None for those that are exchanged."""
        kept = list(filter(None, self._buffers))
        self._bound = self._bind(kept) if len(kept) == len(self._buffers) else None

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The results are not the arena's, but may be views of the inputs or of each other."""
        results = self._computed(inputs).results
        return [x.read() if isinstance(x, ITensor) else x if is_given else x.copy() for x, is_given in results]

    def borrow(self, inputs: Sequence[Array]) -> list[Array]:
        """As run(), without copying the outputs that are in host memory."""
        return [x.read() if isinstance(x, ITensor) else x for x, _ in self._computed(inputs).results]

    def shortcut(self, inputs: Sequence[Array]) -> Shortcut | None:
        """run() and the checks on its inputs in one frame of Python, if all the ends are copied in host memory."""
        if self._bound is None or not all((*self._plan.input_ends, *self._plan.output_ends)):
            return None
        frame, run_layers, ndarray, count = self._bound.frame, self._bound.function.run, np.ndarray, len(inputs)
        targets = [(at, x, x.shape, x.dtype) for at, x in self._bound.targets if isinstance(x, ndarray)]
        results = [x for x, _ in self._bound.results if isinstance(x, ndarray)]

        def run(inputs: Any) -> list[Array] | None:
            if type(inputs) is not list or len(inputs) != count:
                return None
            for at, target, shape, dtype in targets:
                value = inputs[at]
                if type(value) is not ndarray or value.shape != shape or value.dtype != dtype:
                    return None
                target[...] = value
            run_layers(frame)
            return [results[0].copy()] if len(results) == 1 else [result.copy() for result in results]

        return run

    def _computed(self, inputs: Sequence[Array]) -> _Bound:
        bound = self._bound or self._bind(self._with_exchanged(inputs))
        for position, target in bound.targets:
            if isinstance(target, np.ndarray):
                target[...] = inputs[position]
            else:
                target.write(inputs[position])
        bound.function.run(bound.frame)
        return bound

    def _with_exchanged(self, inputs: Sequence[Array]) -> list[Buffer]:
        buffers, measures, recyclers = self._buffers[:], self._measures, self._recyclers
        for end, array in zip(self._plan.input_ends, inputs):
            if end and buffers[number := end.home.buffer] is None:
                place = updatable(array, tuple(measures[end.room])) if end.room else recyclers[number].readable(array)
                buffers[number] = Buffer(*place)
        return [buffer or Buffer(*recyclers[at].buffer(measures[at])) for at, buffer in enumerate(buffers)]

    def _bind(self, buffers: Sequence[Buffer]) -> _Bound:
        plan, measures, kept = self._plan, self._measures, self._buffers
        frame = Frame(self._execution, self._tensors, Places(plan.memory, buffers, self._tensors, self._sizes))
        with self._execution.model.binding_lock:
            function = plan.function.bind(frame)

        def place(operand: Operand, end: _End | None) -> Array | ITensor:
            if end is None:
                return frame.places[operand] if operand in frame.places else frame.array(operand)
            (number, offset), shape = end.home, measures[end.shape]
            strides = end.strides and measures[end.strides]
            return np.ndarray(shape, end.dtype, buffers[number].content, offset and offset * all(shape), strides)

        inputs = enumerate(zip(plan.inputs, plan.input_ends))
        targets = [
            (at, place(x, end)) for at, (x, end) in inputs if (kept[end.home.buffer] if end else x in frame.places)
        ]
        outputs = zip(plan.outputs, plan.output_ends)
        return _Bound(
            frame, function, targets, [(place(x, end), bool(end and not kept[end.home.buffer])) for x, end in outputs]
        )
