"""From the cpu backend's cuts and plans to the description, code and weights of a Program."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import cast

import numpy as np

from onert_py.backends.builtin.control import IfLayer, LoopLayer, WhileLayer
from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.launch import Launch
from onert_py.backends.cpu.runtime.plan import Constant, KernelSpec, Variable
from onert_py.backends.cpu.runtime.runner import POOL_BYTES, ROUTINES
from onert_py.backends.cpu.runtime.table import REGISTERS as TABLE_REGISTERS
from onert_py.backends.cpu.target import Target
from onert_py.exec import HOST, FunctionSequence
from onert_py.exec.binding import End
from onert_py.exec.dynamic_step import DynamicStep
from onert_py.exec.linear import Cut
from onert_py.exec.stage import Kind, Stage, Step
from onert_py.exec.stage_plan import StagePlan
from onert_py.ir import Array, Graph, Node, Operand
from onert_py.ir.program import CODE, FIRST_BUFFER, MEASURES, PAGE, REGISTERS, WEIGHTS, Fields, Program
from onert_py.ir.shapes import SolvedEntry

Region = tuple[int, int]
Outside = Callable[[Sequence[Array]], list[Region | None]]
"""Finds places outside the Program for some of these row-major arrays."""
_INT64_BOUND = 1 << 63


class NotCompiled(Exception):
    """These nodes have no native code, each for its reason."""

    def __init__(self, reasons: Mapping[Node, str]) -> None:
        named = (f"{node.code or node.op.label} ({why})" for node, why in reasons.items())
        super().__init__(", ".join(dict.fromkeys(named)) or "shapes that only Python can work out")
        self.operators = {operator for node in reasons for operator in node.origin}


class _Section:
    """Aligned pieces, of which equal ones are stored once."""

    def __init__(self, start: Array) -> None:
        self.content = bytearray(start.data)
        self._offsets: dict[bytes, int] = {}

    def add(self, piece: bytes, alignment: int = HOST.alignment) -> int:
        key = hashlib.sha256(piece).digest()
        if key not in self._offsets:
            self.content += bytes(-len(self.content) % alignment)
            self._offsets[key] = len(self.content)
            self.content += piece
        return self._offsets[key]


class Recorder:
    """It goes on from the `earlier` Program, if there is one."""

    def __init__(self, target: Target, earlier: Program | None = None, outside: Outside | None = None) -> None:
        self._library, self._outside = CodeLibrary(target), outside
        nothing = np.empty(0, np.uint8)
        self._code = _Section(earlier.code if earlier else nothing)
        self._weights = _Section(earlier.weights if earlier else nothing)
        self._kernels: dict[KernelSpec, int] = {}

    @property
    def size(self) -> int:
        return len(self._code.content) + len(self._weights.content)

    def program(self, name: str, description: Fields) -> Program:
        code, weights = (np.frombuffer(bytes(each.content), np.uint8) for each in (self._code, self._weights))
        return Program(name, description, code, weights)

    def machine(self, is_threaded: bool) -> Fields:
        """The fields that say what runs the Program."""
        target, names = self._library.target, ROUTINES if is_threaded else ["lead"]
        routines = {name: self._kernel(ROUTINES[name]) for name in names}
        features = sorted(target.features)
        return {"architecture": target.architecture, "features": features, "routines": routines, "pool": POOL_BYTES}

    def arrays(self, arrays: Sequence[Array]) -> list[Fields]:
        places = self._regions([np.ascontiguousarray(array) for array in arrays])
        return [
            {"area": area, "offset": offset, "dtype": array.dtype.name, "shape": array.shape}
            for array, (area, offset) in zip(arrays, places)
        ]

    def cut(self, cut: Cut, graphs: Mapping[Graph, int]) -> Fields:
        """Its stages have no plans yet."""
        values: dict[Hashable, int] = {}

        def numbered(keys: Sequence[Hashable]) -> list[int]:
            return [values.setdefault(key, len(values)) for key in keys]

        constants = zip(numbered(list(cut.constants)), self.arrays(list(cut.constants.values())))
        return {
            "constants": [{"value": value, **array} for value, array in constants],
            "inputs": numbered(cut.inputs),
            "steps": [
                {**_step(x, graphs), "inputs": numbered(x.inputs), "outputs": numbered(x.outputs)} for x in cut.steps
            ],
            "outputs": numbered(cut.outputs),
            "updated": sorted(cut.updated),
            "expected": list(zip(numbered(list(cut.expected)), cut.expected.values())),
            "values": len(values),
        }

    def plan(self, plan: StagePlan, kind: Kind) -> Fields:
        launch, measures = _only_launch(plan), list(plan.measures)
        known = {at: self._known(x, plan, measures) for at, x in enumerate(plan.outputs) if not plan.output_ends[at]}
        arithmetic = plan.arithmetic([*measures, *(launch.measures if launch else (0, 0))])
        coefficients = (term[0] for each in arithmetic.instructions for term in each if isinstance(term, list))
        if arithmetic.needs_python or not all(-_INT64_BOUND <= number < _INT64_BOUND for number in coefficients):
            nodes = (each[0].node for each in arithmetic.instructions if isinstance(each[0], SolvedEntry))
            raise NotCompiled(dict.fromkeys(nodes, "only Python can work out its shape"))
        bases = launch.table.bases if launch else []
        variables = [base.name for base in bases if isinstance(base, Variable)]
        return {
            "ranks": kind[0],
            "numbers": kind[1],
            "arithmetic": arithmetic.instructions,
            "measures": arithmetic.results,
            "buffers": [buffer.is_exchangeable for buffer in plan.buffers],
            "variables": variables,
            "inputs": [end and _end(end) for end in plan.input_ends],
            "outputs": [_end(end) if end else known[at] for at, end in enumerate(plan.output_ends)],
            "launch_measures": len(measures),
            "registers": launch.table.register_bytes if launch else 0,
            "parameters": list(launch.table.parameters) if launch else [],
            "guards": [_complaint(guard.explain.node) for guard in (launch.guards if launch else ())],
            "launches": [self._launch(launch, plan, variables)] if launch else [],
        }

    def _launch(self, launch: Launch, plan: StagePlan, variables: Sequence[str]) -> Fields:
        bases = launch.table.bases
        constants = [base for base in bases if isinstance(base, Constant)]
        regions: dict[object, Region] = dict(zip(constants, self._regions([each.values for each in constants])))
        regions[TABLE_REGISTERS] = REGISTERS, 0
        regions |= {Variable(x): (area, 0) for area, x in enumerate(variables, FIRST_BUFFER + len(plan.buffers))}
        for base in bases:
            if isinstance(base, KernelSpec):
                regions[base] = CODE, self._kernel(base)
            elif isinstance(base, Operand):
                buffer, offset = plan.memory.homes[base]
                regions[base] = FIRST_BUFFER + buffer, offset
        return {
            "table": [CODE, self._code.add(launch.table.words.tobytes())],
            "regions": [number for base in bases for number in regions[base]],
            "parallel": launch.table.is_parallel,
        }

    def _known(self, operand: Operand, plan: StagePlan, measures: list[int]) -> Fields:
        """An output that no kernel writes. Its extents, and any Dims that it holds, are added to the measures."""
        tensor, start = plan.tensors[operand], len(measures)
        measures += tensor.shape
        fields = {"dtype": tensor.dtype.name, "shape": [start, len(measures)]}
        if not tensor.holds_dims:
            return self.arrays([tensor.data])[0] | fields
        measures += tensor.entries()
        return {"area": MEASURES, "offset": start + tensor.rank, **fields}

    def _regions(self, arrays: Sequence[Array]) -> list[Region]:
        outside = self._outside(arrays) if self._outside else [None] * len(arrays)
        return [region or (WEIGHTS, self._weights.add(array.tobytes())) for array, region in zip(arrays, outside)]

    def _kernel(self, spec: KernelSpec) -> int:
        if spec not in self._kernels:
            # A 64-bit Arm kernel finds its constants by their page.
            alignment = PAGE if self._library.target.architecture == "aarch64" else HOST.alignment
            self._kernels[spec] = self._code.add(self._library.image(spec), alignment)
        return self._kernels[spec]


def _only_launch(plan: StagePlan) -> Launch | None:
    """Neighbouring launches have absorbed each other."""
    functions = cast(FunctionSequence, plan.function).functions
    if others := [function for function in functions if not isinstance(function, Launch)]:
        nodes = (getattr(function, "node", None) for function in others)
        raise NotCompiled({node: _why_not_native(node) for node in nodes if node})
    return cast(Launch, functions[0]) if functions else None


def _why_not_native(node: Node) -> str:
    return "no kernel for these shapes on this target" if node.backend == "cpu" else node.reason


def _step(step: Step, graphs: Mapping[Graph, int]) -> Fields:
    if isinstance(step, Stage):
        return {"kind": "stage", "steering": step.steering, "plans": []}
    function = cast(DynamicStep, step).function
    fields: Fields = {"name": str(function.node), "graphs": [graphs[each] for each in function.node.op.subgraphs]}
    match function:
        case IfLayer():
            return {"kind": "if", **fields, "wanted": function.positions}
        case WhileLayer():
            return {"kind": "while", **fields}
        case LoopLayer():
            stacks = [{"dtype": each.dtype.name, "shape": each.shape} for each in function.empty_stacks()]
            return {"kind": "loop", **fields, "carried": function.op.carried, "stacks": stacks}
    return {"kind": "python", **fields}


def _end(end: End) -> Fields:
    spans = {"shape": end.shape, "room": end.room, "strides": end.strides}
    fields = {"area": FIRST_BUFFER + end.buffer, "offset": end.offset, "dtype": end.dtype.name}
    return fields | {key: [span.start, span.stop] for key, span in spans.items() if span}


def _complaint(node: Node) -> str:
    return f"{node}: an index or another value is out of range"
