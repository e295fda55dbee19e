"""Taking models through the cpu backend as a Session would, once for each number of threads, into one Program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from onert_py.backends.bulk.recorder import NotCompiled, Recorder
from onert_py.backends.cpu.host import processor
from onert_py.compiler.aot.explorer import Explorer
from onert_py.compiler.aot.samples import Sampler
from onert_py.compiler.backend_manager import load_backends
from onert_py.compiler.pipeline import compile_model, place_and_lower, restorer, transform_model, with_weight_bytes
from onert_py.compiler.scheduler import place
from onert_py.errors import OptionError
from onert_py.exec.execution import CompiledModel
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.linear import LinearExecutor
from onert_py.ir import DYNAMIC, Graph, Model, Shape
from onert_py.ir.arithmetic import SIZE, SUM
from onert_py.ir.model import with_subgraphs
from onert_py.ir.program import Fields, Program, cut_name
from onert_py.ir.timing import Timing, following_from_shapes, timings
from onert_py.ops.control import ControlFlow
from onert_py.options import Options

_STEERED = "the output shape depends on values computed in the run"


class Sizes(NamedTuple):
    """What the user says of dynamic inputs, in their order."""

    limits: Sequence[Shape | None] = ()
    examples: Sequence[Sequence[Shape]] = ()


class ProgramBuilder:
    """Unless it `takes_chances`, it refuses operators whose classes of sizes it may not all find."""

    def __init__(self, options: Options, thread_counts: Sequence[int], takes_chances: bool = False) -> None:
        self._takes_chances = takes_chances
        self._options, self._recorder = options, Recorder(processor(options.target)[0])
        self._cuts: dict[int, dict[str, Fields]] = {threads: {} for threads in thread_counts}
        self._variables: Fields = {}

    def add_variables(self, model: Model) -> None:
        """With the values that the model's initializers give them. The target's code may not run on this machine."""
        start = Model(Graph(), variables=model.variables, initializers=model.initializers)
        variables = compile_model(start, Options(("reference",))).variables
        self._variables = dict(zip(variables, self._recorder.arrays(list(variables.values())))) | self._variables

    def add(self, model: Model, sizes: Sizes) -> int:
        """Returns the number of its main graph. This uses the graphs up."""
        model = Model(model.main, variables=model.variables)
        options, first = with_weight_bytes(self._options, model), len(self._cuts[1])
        transform_model(model, options, load_backends(options))
        restore = restorer(with_subgraphs(model.roots))
        _require_kernels(model, options)
        fitting: list[list[Shape]] = []
        for threads, cuts in self._cuts.items():
            restore()
            options = replace(options, threads=threads)
            compiled = place_and_lower(model, load_backends(options), options)
            explorer = Explorer(compiled, self._recorder)
            fitting = list(filter(explorer.fits, fitting)) or _sampled(model.main, sizes, explorer)
            if explorer.unforeseeable and not self._takes_chances:
                raise NotCompiled(dict.fromkeys(explorer.unforeseeable, _STEERED))
            explorer.complete(fitting)
            cuts |= self._recorded(compiled, explorer, first)
            if any(sizes.limits):
                main = cuts[cut_name(first)]
                main["steps"].insert(0, _limit_check(main["inputs"], model.main, sizes.limits))
        return first

    def program(self, description: Fields) -> Program:
        machine = self._recorder.machine(is_threaded=True)
        graphs = {str(threads): cuts for threads, cuts in self._cuts.items()}
        fields = {
            "target": self._options.target,
            **machine,
            **description,
            "variables": self._variables,
            "graphs": graphs,
        }
        return self._recorder.program("the package", fields)

    def _recorded(self, compiled: CompiledModel, explorer: Explorer, first: int) -> dict[str, Fields]:
        numbers = {graph: number for number, graph in enumerate(compiled.executors, first)}
        cuts = {}
        for graph, number in numbers.items():
            cut = cast(LinearExecutor, compiled.executors[graph]).cut
            cuts[cut_name(number)] = fields = self._recorder.cut(cut, numbers)
            for step, described in zip(cut.steps, fields["steps"]):
                if isinstance(step, GraphStage):
                    described["plans"] = explorer.plans_of(step)
        return cuts


def _require_kernels(model: Model, options: Options) -> None:
    """So that all which have none are named together."""
    graphs = with_subgraphs(model.roots)
    place(graphs, load_backends(options), options)
    refused = {}
    for graph in graphs:
        from_shapes = following_from_shapes(graph)  # with fixed shapes, they are constants
        for node, timing in timings(graph).items():
            is_native = node.backend == "cpu" or timing is Timing.BIND or isinstance(node.op, ControlFlow)
            if not is_native and (node not in from_shapes or timing is Timing.DYNAMIC):
                refused[node] = node.reason.removeprefix("cpu: ")
    if refused:
        raise NotCompiled(refused)


def _sampled(graph: Graph, sizes: Sizes, explorer: Explorer) -> list[list[Shape]]:
    declared = [operand.shape or () for operand in graph.inputs]
    for example in sizes.examples:
        if not explorer.fits(example):
            raise OptionError(f"the model does not take the shapes {[list(x) for x in example]}: {explorer.error}")
    fitting = Sampler(declared, sizes.limits or [None] * len(declared), explorer.plan).sweep(sizes.examples)
    if not fitting and any(DYNAMIC in shape for shape in declared):
        cure = "give some that do, as in --shape_run '[0, [1, 576]]'"
        raise OptionError(f"none of the input shapes that were tried fit the model ({explorer.error}); {cure}")
    if not fitting:
        steered = (node for node, timing in timings(graph).items() if node.op.shape_inputs or node.op.subgraphs)
        raise NotCompiled(dict.fromkeys(steered, _STEERED))
    return fitting


def _limit_check(values: Sequence[int], graph: Graph, limits: Sequence[Shape | None]) -> Fields:
    """A stage that does nothing, and only for inputs within the limits."""
    shapes = [limit or (DYNAMIC,) * len(x.shape or ()) for x, limit in zip(graph.inputs, limits)]
    extents = [extent for shape in shapes for extent in shape]
    arithmetic: list[list[object]] = [[SUM, [0]]]
    for at, extent in enumerate(extents):
        if extent != DYNAMIC:
            arithmetic += [SUM, [extent]], [SIZE, at], [">=", len(arithmetic), len(arithmetic) + 1]
    plan = {"ranks": list(map(len, shapes)), "numbers": len(extents), "arithmetic": arithmetic, "measures": [0, 0]}
    plan |= {"inputs": [None] * len(values), "launch_measures": 0, "registers": 0}
    plan |= {key: [] for key in ("buffers", "variables", "outputs", "parameters", "guards", "launches")}
    return {"kind": "stage", "steering": [], "plans": [plan], "inputs": list(values), "outputs": []}
