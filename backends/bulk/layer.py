"""Loading a package's code, and calling it."""

from __future__ import annotations

from collections.abc import Callable

from onert_py.backends.cpu import host
from onert_py.backends.cpu.runtime.executable import Code
from onert_py.backends.cpu.runtime.pool import Leader, ThreadPool
from onert_py.errors import ExecutionError, UnsupportedError
from onert_py.exec import HOST, Execution, Frame, FunctionSequence, IFunction
from onert_py.ir import Array, Node
from onert_py.ops.bulk import STATE, Bulk, Program, TableLaunch
from onert_py.options import Options


class LoadedProgram:
    def __init__(self, program: Program, options: Options) -> None:
        _require_runnable(program)
        self.code = code = Code(program.code)
        allowed = options.threads or host.default_threads()
        threads = max(count for count in program.thread_counts if count <= allowed)
        self.pool = ThreadPool(
            lambda name: code.at(program.routines[name]), program.sizes["pool"], threads, options.spin
        )
        self._sizes = program.sizes

    def workspace(self, execution: Execution) -> tuple[Array, Array]:
        """The arena and the temporaries. An execution's Bulk ops share them, since they run one at a time."""
        if self not in execution.private:
            temporaries = self._sizes["shared"] + self._sizes["scratch"] * self.pool.threads
            execution.private[self] = HOST.allocate(self._sizes["arena"]), HOST.allocate(temporaries)
        return execution.private[self]


def _require_runnable(program: Program) -> None:
    cure = "compile the model again with a --target that suits this machine"
    if program.architecture != host.architecture():
        problem = f"is compiled for {program.architecture}, but this Python runs on {host.architecture()}"
        raise UnsupportedError(f"{program.name} {problem}; {cure}")
    if missing := [feature for feature in program.features if feature not in host.features()]:
        raise UnsupportedError(f"{program.name} needs {', '.join(missing)}, which this CPU lacks; {cure}")


class BulkLayer(IFunction):
    def __init__(self, node: Node, load: Callable[[Program], LoadedProgram]) -> None:
        assert isinstance(node.op, Bulk)
        self._op = node.op
        self._operands = [*node.present_inputs, *node.outputs]
        self._load = load

    def prepare(self) -> None:
        self._loaded = self._load(self._op.program)

    def bind(self, frame: Frame) -> IFunction:
        program, pool = self._op.program, self._loaded.pool
        arena, temporaries = self._loaded.workspace(frame.execution)
        arrays = [program.weights, arena, frame.execution.variables[STATE], *map(frame.array, self._operands)]
        areas = [self._loaded.code.address, *(array.ctypes.data for array in arrays)]
        launches = []
        for launch in self._op.launches[pool.threads]:
            addresses = [areas[area] + offset for area, offset in launch.regions]
            table = program.weights[launch.table :]
            leader = Leader(pool, table, addresses)
            leader.use(temporaries, program.sizes["shared"], program.sizes["scratch"])
            launches.append(_BoundLaunch(launch, leader.call, pool, temporaries))
        return launches[0] if len(launches) == 1 else FunctionSequence(launches)

    def run(self, frame: Frame) -> None:
        self.bind(frame).run(frame)


class _BoundLaunch(IFunction):
    def __init__(self, launch: TableLaunch, call: Callable[[], None], pool: ThreadPool, temporaries: Array) -> None:
        self._launch = launch
        self._call = call
        self._pool = pool
        self._temporaries = temporaries

    def run(self, frame: Frame) -> None:
        launch = self._launch
        if launch.parallel:
            self._pool.start()
        self._call()
        if launch.flag is not None and self._temporaries[launch.flag]:
            raise ExecutionError(launch.complaint)
