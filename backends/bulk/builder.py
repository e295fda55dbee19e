"""From the cpu backend's plans to the code, the weights and the launch tables of a package."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.maps import copier, map_tasks
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.launch import Launch
from onert_py.backends.cpu.runtime.plan import Constant, KernelSpec, Plan, Ref, Temporary, Variable
from onert_py.backends.cpu.runtime.runner import POOL_BYTES, ROUTINES
from onert_py.backends.cpu.runtime.table import REGISTERS, LaunchTable
from onert_py.backends.cpu.target import Target
from onert_py.exec import HOST, NopFunction
from onert_py.exec.memory import HOST_SLACK
from onert_py.exec.memory_planner import plan_memory
from onert_py.exec.stage import Stage
from onert_py.ir import Array, Node, Operand
from onert_py.ir.shapes import Tensors
from onert_py.ops.bulk import ARENA_AREA, CODE_AREA, FIRST_TENSOR_AREA, STATE_AREA, WEIGHTS_AREA, TableLaunch

_CODE_ALIGNMENT = 4096
"""A 64-bit Arm kernel finds its constants by their page."""

Region = tuple[int, int]


class NotCompiled(Exception):
    """These nodes have no native code, each for its reason."""

    def __init__(self, reasons: Mapping[Node, str]) -> None:
        super().__init__(", ".join(dict.fromkeys(f"{node.op.label} ({why})" for node, why in reasons.items())))
        self.operators = {operator for node in reasons for operator in node.origin}


class Section:
    """Aligned pieces, of which equal ones are stored once."""

    def __init__(self, alignment: int) -> None:
        self.content = bytearray()
        self._alignment = alignment
        self._offsets: dict[bytes, int] = {}

    def add(self, piece: bytes) -> int:
        key = hashlib.sha256(piece).digest()
        if key not in self._offsets:
            self._offsets[key] = self.append(piece)
        return self._offsets[key]

    def append(self, piece: bytes) -> int:
        self.content += bytes(-len(self.content) % self._alignment)
        self.content += piece
        return len(self.content) - len(piece)


class ProgramBuilder:
    """`variables` holds the values that the model's state starts with."""

    def __init__(self, target: Target, variables: Mapping[str, Array]) -> None:
        self._library = CodeLibrary(target)
        self._variables = variables
        self._code, self._weights, self._state = (
            Section(_CODE_ALIGNMENT),
            Section(HOST.alignment),
            Section(HOST.alignment),
        )
        self._sizes = {"pool": POOL_BYTES, "arena": 0, "shared": 0, "scratch": 0}
        self._regions: dict[object, Region] = {}

    def launches(self, stage: Stage, tensors: Tensors, machine: Machine) -> list[TableLaunch]:
        """Add a stage of cpu layers, as planned for the machine's threads."""
        groups, sources = _plans(stage, tensors)
        regions = self._arena(stage, tensors)
        ends = {operand: (area, 0) for area, operand in enumerate(stage.inputs, FIRST_TENSOR_AREA)}
        for area, output in enumerate(stage.outputs, FIRST_TENSOR_AREA + len(stage.inputs)):
            tensor, source = tensors[output], sources.get(output, output)
            if source in ends or tensor.values is not None:  # no kernel writes it, so it needs a copy
                copy = Operand(output.element)
                refs = Ref(source if tensor.values is None else Constant(tensor.values)), Ref(copy)
                groups[-1][0].append(_copy(*refs, tensor.nbytes, machine))
                source = copy
            ends[source] = area, 0
        regions |= ends | {alias: ends[source] for alias, source in sources.items() if source in ends}
        return [self._launch(plans, guarded, regions) for plans, guarded in groups if any(x.calls for x in plans)]

    def finish(self) -> tuple[bytes, bytes, dict[str, Any]]:
        """The code, the weights, and the fields of the description that go with them."""
        target = self._library.target
        fields = {
            "architecture": target.architecture,
            "features": sorted(target.features),
            "routines": {name: self._region(routine)[1] for name, routine in ROUTINES.items()},
            "sizes": self._sizes,
            "state": [self._weights.append(bytes(self._state.content)), len(self._state.content)],
        }
        self._weights.append(bytes(HOST_SLACK))
        return bytes(self._code.content), bytes(self._weights.content), fields

    def _arena(self, stage: Stage, tensors: Tensors) -> dict[object, Region]:
        buffers, homes = plan_memory(stage.uses(stage.schedule.jobs), tensors, is_exchanged=lambda size: False)
        size = sum(buffer.size for buffer in buffers)
        self._grow("arena", size)
        return {REGISTERS: (ARENA_AREA, size), **{x: (ARENA_AREA, home.offset) for x, home in homes.items()}}

    def _launch(self, plans: Sequence[Plan], guarded: Node | None, operands: Mapping[object, Region]) -> TableLaunch:
        for where in Temporary:
            self._grow(where.name.lower(), max(plan.sizes[where] for plan in plans) + HOST_SLACK)
        table, guard = LaunchTable([call for plan in plans for call in plan.calls]), plans[-1].guard
        self._grow("arena", operands[REGISTERS][1] + table.register_bytes)
        return TableLaunch(
            self._weights.add(table.words.tobytes()),
            [operands.get(base) or self._region(base) for base in table.bases],
            table.is_parallel,
            guard.word.offset if guard else None,
            f"{guarded}: an index or another value is out of range" if guarded else "",
        )

    def _grow(self, name: str, size: int) -> None:
        self._sizes[name] = max(self._sizes[name], size)

    def _region(self, base: object) -> Region:
        if isinstance(base, Constant):
            return WEIGHTS_AREA, self._weights.add(base.values.tobytes())
        if base not in self._regions:
            if isinstance(base, KernelSpec):
                self._regions[base] = CODE_AREA, self._code.add(self._library.image(base))
            else:
                assert isinstance(base, Variable), base
                self._regions[base] = STATE_AREA, self._state.append(self._variables[base.name].tobytes())
        return self._regions[base]


def _plans(stage: Stage, tensors: Tensors) -> tuple[list[tuple[list[Plan], Node | None]], dict[Operand, Operand]]:
    """The layers' plans, cut after each node that checks its inputs; and for each alias, whose storage it shares."""
    groups: list[tuple[list[Plan], Node | None]] = []
    plans: list[Plan] = []
    sources: dict[Operand, Operand] = {}
    refused = {}
    for job in stage.schedule.jobs:
        node, bound = job.node, job.function.specialize(tensors)
        if isinstance(job.function, NopFunction):
            sources[node.output] = sources.get(node.input(0), node.input(0))
        elif isinstance(bound, Launch):
            plans += bound.plans
            if plans[-1].guard:
                groups.append((plans, node))
                plans = []
        elif not isinstance(bound, NopFunction):
            refused[node] = "no kernel for these shapes on this target"
    if refused:
        raise NotCompiled(refused)
    return [*groups, (plans, None)], sources


def _copy(source: Ref, target: Ref, size: int, machine: Machine) -> Plan:
    return Plan(map_tasks(copier(1), (size,), [View(source, (1,)), View(target, (1,))], machine))
