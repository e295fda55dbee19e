"""A Program in memory, as executors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from onert_py.backends.bulk.stored_plan import Areas, Rerun, StoredPlan
from onert_py.backends.cpu import host
from onert_py.backends.cpu.runtime.executable import Code
from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.errors import ExecutionError, UnsupportedError
from onert_py.exec.binding import IPlan
from onert_py.exec.control import holds, run_loop, run_while
from onert_py.exec.execution import Execution, GivenUp, IExecutor
from onert_py.exec.linear import Cut, LinearExecutor
from onert_py.exec.stage import Stage, Step
from onert_py.ir import Array
from onert_py.ir.program import Fields, Program, cut_name

_MOST_CUTS_KEPT = 64
CutKey = tuple[int, tuple[int, ...] | None, GivenUp]
"""A graph's number, and then the arguments of its Cutter."""


class Compiler(Protocol):
    """Supplies what a Program lacks. One in the cache has a compiler behind it, and one in a package has none."""

    def cut(self, key: CutKey) -> tuple[Fields, Mapping[int, Array]]:
        """Its description, and its constants."""

    def step(self, key: CutKey, position: int) -> Step: ...

    def plan(self, key: CutKey, position: int, inputs: Sequence[Array], numbers: list[int]) -> IPlan: ...


class LoadedProgram:
    """`pool` is one to use in place of its own."""

    def __init__(
        self,
        program: Program,
        threads: int,
        spin: bool,
        stores: Sequence[Array] = (),
        compiler: Compiler | None = None,
        pool: ThreadPool | None = None,
    ) -> None:
        _require_runnable(program)
        description, code = program.description, Code(program.code.data)
        self.pool = pool or ThreadPool(
            partial(_routine, code, description["routines"]), description["pool"], threads, spin
        )
        self.areas = Areas(code, program.weights, stores)
        self._name, self._compiler = program.name, compiler
        self._cuts: dict[str, Fields] = dict(description["graphs"][str(threads)])
        self._made: dict[CutKey, Cut] = {}
        """So that streams share their plans."""

    def executor(self, graph: int, wanted: Sequence[int] | None = None) -> IExecutor:
        return LinearExecutor(partial(self._cut, graph), None if wanted is None else tuple(wanted))

    def _cut(self, graph: int, wanted: tuple[int, ...] | None, given_up: GivenUp) -> Cut:
        key = graph, wanted, given_up
        cut = self._made.get(key) or self._new_cut(key)
        if wanted is None or len(self._made) < _MOST_CUTS_KEPT:
            self._made[key] = cut
        return cut

    def _new_cut(self, key: CutKey) -> Cut:
        graph, wanted, _ = key
        constants: Mapping[int, Array]
        if fields := self._cuts.get(cut_name(*key)):
            constants = {each["value"]: self.areas.array(each) for each in fields["constants"]}
        elif self._compiler:
            fields, constants = self._compiler.cut(key)
        else:
            assert wanted is not None
            whole = self._cut(graph, None, ())
            return whole._replace(outputs=[whole.outputs[at] for at in wanted])
        steps = [self._step(step, key, at) for at, step in enumerate(fields["steps"])]
        expected = {value: tuple(shape) for value, shape in fields["expected"]}
        return Cut(fields["inputs"], fields["outputs"], steps, constants, set(fields["updated"]), expected)

    def _step(self, fields: Fields, key: CutKey, position: int) -> Step:
        kind, compiler = fields["kind"], self._compiler
        if kind == "if":
            return _If(fields, self)
        if kind != "stage":  # the compiler has native loops
            return _Deferred(
                fields, partial(_live_step, compiler, key, position) if compiler else partial(self._loop, fields)
            )
        rerun = partial(_rerun, compiler, key, position) if compiler else None
        plans = [StoredPlan(plan, self.areas, self.pool, rerun) for plan in fields["plans"]]
        return _StoredStage(fields, plans, partial(compiler.plan, key, position) if compiler else self._refuse)

    def _loop(self, fields: Fields) -> Rerun:
        name, graphs = fields["name"], list(map(self.executor, fields["graphs"]))
        if fields["kind"] == "while":
            return partial(run_while, name, graphs[0], graphs[1], _pass_by_pass)
        stacks = [np.empty(each["shape"], each["dtype"]) for each in fields["stacks"]]
        return partial(run_loop, name, graphs[0], fields["carried"], stacks, _pass_by_pass)

    def _refuse(self, inputs: Sequence[Array], numbers: list[int]) -> IPlan:
        shapes = ", ".join(dict.fromkeys(str(list(array.shape)) for array in inputs))
        raise ExecutionError(
            f"{self._name} has no plan for tensors of the shapes {shapes}; if the model takes these inputs, "
            "compile it again with their shapes in --shape_run or --shape_prepare"
        )


class _StoredStage(Stage):
    binds_cheaply, has_operations = True, False

    def __init__(
        self, fields: Fields, plans: Sequence[StoredPlan], plan: Callable[[Sequence[Array], list[int]], IPlan]
    ) -> None:
        self.inputs, self.outputs, self.steering = fields["inputs"], fields["outputs"], fields["steering"]
        self.plans, self._plan = defaultdict(list), plan
        for each in plans:
            self.plans[each.kind].append(each)

    def new_plan(self, inputs: Sequence[Array], numbers: list[int], is_observed: bool = False) -> IPlan:
        return self._plan(inputs, numbers)


class _If(Step):
    gives_fresh_arrays = True

    def __init__(self, fields: Fields, program: LoadedProgram) -> None:
        self.inputs, self.outputs, self._fields, self._program = fields["inputs"], fields["outputs"], fields, program
        self._branches: dict[bool, IExecutor] = {}

    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        fields = self._fields
        if (is_true := holds(inputs[0], fields["name"])) not in self._branches:
            self._branches[is_true] = self._program.executor(fields["graphs"][not is_true], fields["wanted"])
        return self._branches[is_true].execute(execution, inputs[1:])


class _Deferred(Step):
    """What runs it is made for its first run."""

    def __init__(self, fields: Fields, make: Callable[[], Rerun]) -> None:
        self.inputs, self.outputs, self._make = fields["inputs"], fields["outputs"], make

    @cached_property
    def _run(self) -> Rerun:
        return self._make()

    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        return self._run(execution, inputs)


def _live_step(compiler: Compiler, key: CutKey, position: int) -> Rerun:
    return compiler.step(key, position).run


def _rerun(
    compiler: Compiler, key: CutKey, position: int, execution: Execution, inputs: Sequence[Array]
) -> list[Array]:
    return compiler.step(key, position).run(execution, inputs)


def _pass_by_pass(inputs: Sequence[Array], execution: Execution) -> None:
    return None


def _routine(code: Code, offsets: Mapping[str, int], name: str) -> Code:
    return code.at(offsets[name])


def _require_runnable(program: Program) -> None:
    architecture = program.description["architecture"]
    cure = "compile the model again with a --target that suits this machine"
    if architecture != host.architecture():
        problem = f"is compiled for {architecture}, but this Python runs on {host.architecture()}"
        raise UnsupportedError(f"{program.name} {problem}; {cure}")
    if missing := [feature for feature in program.description["features"] if feature not in host.features()]:
        raise UnsupportedError(f"{program.name} needs {', '.join(missing)}, which this CPU lacks; {cure}")
