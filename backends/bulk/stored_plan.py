"""A stage's plan as a Program describes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from onert_py.backends.cpu.runtime.executable import Code
from onert_py.backends.cpu.runtime.pool import Leader, ThreadPool, temporaries_of
from onert_py.errors import ExecutionError
from onert_py.exec.binding import Binder, End, IPlan, Unexplained, Work
from onert_py.exec.buffers import Buffer, BufferPlan
from onert_py.exec.execution import Execution
from onert_py.exec.memory import HOST
from onert_py.ir import Array
from onert_py.ir.arithmetic import Arithmetic, Evaluator
from onert_py.ir.program import CODE, FIRST_BUFFER, MEASURES, REGISTERS, WEIGHTS, Fields

Rerun = Callable[[Execution, Sequence[Array]], list[Array]]


class Areas:
    """The memory that no run changes."""

    def __init__(self, code: Code, weights: Array, stores: Sequence[Array]) -> None:
        self._code = code
        self._contents = {WEIGHTS: weights} | {-1 - at: store for at, store in enumerate(stores)}
        self.addresses = {CODE: code.address} | {area: x.ctypes.data for area, x in self._contents.items()}

    def array(self, fields: Fields, shape: Sequence[int] | None = None) -> Array:
        shape = fields["shape"] if shape is None else shape
        return np.ndarray(shape, fields["dtype"], self._contents[fields["area"]].data, fields["offset"])


class StoredPlan(IPlan):
    """`rerun` runs the stage by its ops, which can say what is wrong with bad inputs."""

    def __init__(self, fields: Fields, areas: Areas, pool: ThreadPool, rerun: Rerun | None) -> None:
        self.fields, self.areas, self.pool, self.rerun = fields, areas, pool, rerun
        self.kind = tuple(fields["ranks"]), fields["numbers"], False
        self.buffers = [BufferPlan(HOST, 0, is_exchangeable) for is_exchangeable in fields["buffers"]]
        self.input_ends = list(map(_end, fields["inputs"]))
        self.output_ends = list(map(_end, fields["outputs"]))
        self._others = [(at, x) for at, x in enumerate(fields["outputs"]) if x["area"] < FIRST_BUFFER]

    @cached_property
    def measure(self) -> Evaluator:  # type: ignore[override]
        return Arithmetic(self.fields["arithmetic"], self.fields["measures"]).compiled()

    def binder(self, execution: Execution, measures: Sequence[int]) -> Binder:
        linked = execution.private.get(self) or execution.private.setdefault(self, _Linked(self, execution))
        others = {at: self._known_output(fields, measures) for at, fields in self._others}
        return partial(_work, linked, measures, others)

    def _known_output(self, fields: Fields, measures: Sequence[int]) -> Array:
        shape = measures[slice(*fields["shape"])]
        if fields["area"] != MEASURES:
            return self.areas.array(fields, shape)
        dtype, count = np.dtype(fields["dtype"]), int(np.prod(shape))
        entries = np.array(measures[fields["offset"] :][:count], np.int64)
        return entries.astype(f"i{dtype.itemsize}").view(dtype).reshape(shape)


def _end(fields: Fields | None) -> End | None:
    if fields is None or fields["area"] < FIRST_BUFFER:
        return None
    room, strides = (slice(*fields[key]) if key in fields else None for key in ("room", "strides"))
    buffer, dtype = fields["area"] - FIRST_BUFFER, np.dtype(fields["dtype"])
    return End(buffer, fields["offset"], dtype, slice(*fields["shape"]), room, strides)


def _work(linked: _Linked, measures: Sequence[int], others: dict[int, Array], buffers: Sequence[Buffer]) -> Work:
    return Work(partial(linked.run, measures, [buffer.address for buffer in buffers], buffers), {}, others)


class _Linked:
    """A plan's launches in one execution. They follow whichever sizes and buffers they are run on."""

    def __init__(self, plan: StoredPlan, execution: Execution) -> None:
        fields, fixed = plan.fields, plan.areas.addresses
        self._plan, self._execution, self._guards = plan, execution, fields["guards"]
        self._registers = HOST.allocate(fields["registers"]).view(np.int64)
        self._parameters = np.array(fields["parameters"], np.intp) // 8
        variables = [execution.variables[name].ctypes.data for name in fields["variables"]]
        self._restored = [execution.variables[name] for name in fields["variables"] if plan.rerun and self._guards]
        """A stage that is run a second time must find them as they were."""
        stores = [fixed[area] for area in sorted(fixed) if area < 0]
        first = [fixed[CODE], fixed[WEIGHTS], 0, 0, *(0 for _ in plan.buffers)]
        self._addresses = np.array([*first, *variables, *stores], np.int64)
        self._addresses[REGISTERS] = self._registers.ctypes.data
        self._launches = []
        for launch in fields["launches"]:
            areas, offsets = np.array(launch["regions"], np.int64).reshape(-1, 2).T.copy()
            leader = Leader(plan.pool, fixed[launch["table"][0]] + launch["table"][1], offsets.tolist())
            self._launches.append((leader, areas, offsets, launch.get("flag"), launch.get("complaint")))
        self._start = plan.pool.start if any(launch["parallel"] for launch in fields["launches"]) else None
        self._measures: Sequence[int] | None = None
        self._followed: list[int] | None = None

    def run(self, measures: Sequence[int], addresses: list[int], kept_alive: object) -> None:
        if addresses is not self._followed:
            self._follow(measures, addresses)
        if self._start:
            self._start()
        saved = self._restored and [variable.copy() for variable in self._restored]
        for leader, _, _, flag, complaint in self._launches:
            leader.call()
            if flag is not None and self._temporaries[flag]:
                raise ExecutionError(complaint)
        if self._guards and (number := self._registers.item(0)):
            self._registers[:2] = 0  # the status, and where to resume
            for variable, values in zip(self._restored, saved):
                variable[...] = values
            if self._plan.rerun:
                raise Unexplained(partial(self._plan.rerun, self._execution))
            raise ExecutionError(self._guards[number - 1])

    def _follow(self, measures: Sequence[int], addresses: list[int]) -> None:
        self._followed = None
        if measures is not self._measures:
            self._measures = None
            scratch, shared, *parameters = measures[self._plan.fields["launch_measures"] :]
            self._temporaries = temporaries_of(self._execution, shared + scratch * self._plan.pool.threads)
            self._registers[self._parameters] = parameters
            for leader, *_ in self._launches:
                leader.use(self._temporaries, shared, scratch)
            self._measures = measures
        self._addresses[FIRST_BUFFER : FIRST_BUFFER + len(addresses)] = addresses
        for leader, areas, offsets, _, _ in self._launches:
            leader.regions[:] = self._addresses[areas] + offsets
        self._followed = addresses
