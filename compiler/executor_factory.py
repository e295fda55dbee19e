"""Having the backends generate a placed graph's functions, and arranging them into an executor."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from onert_py.exec import HOST, IExecutor, IFunction, IHostFunction
from onert_py.exec.dynamic_step import DynamicStep
from onert_py.exec.execution import GivenUp
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.in_place import updated_in_place
from onert_py.exec.job import Job, Schedule
from onert_py.exec.linear import Cut, LinearExecutor
from onert_py.ir import Graph, Node, Operand, Shape
from onert_py.ir.graph import computed_for, needed_for
from onert_py.ir.shapes import Tensors
from onert_py.ir.timing import Timing, steering_inputs, timings
from onert_py.plugin import Backend, ContextData, TensorRegistry


def create_executor(
    graph: Graph, backends: Mapping[str, Backend], expected: Tensors, kind: str, is_main: bool
) -> LinearExecutor:
    timing_of = timings(graph)
    running = [node for node in graph.nodes if timing_of[node] is not Timing.BIND]
    contexts = [
        backend.new_context(ContextData([node for node in running if node.backend == name], expected))
        for name, backend in backends.items()
    ]
    registry = TensorRegistry()
    for context in contexts:
        context.gen_tensors(registry)
    jobs = {
        node: _job(node, function, registry, backends)
        for context in contexts
        for node, function in context.gen_kernels().items()
    }
    executor: type[LinearExecutor] = pkgutil.resolve_name(f"onert_py.exec.{kind.lower()}:{kind}Executor")
    unknown = (out for node in graph.nodes if timing_of[node] is Timing.DYNAMIC for out in node.outputs)
    likely = {x: expected[x].shape for x in (*graph.inputs, *unknown) if x in expected}
    result = executor(_Cutter(graph, timing_of, jobs, registry, executor.schedule, is_main, likely))
    for stage in (step for step in result.steps if isinstance(step, GraphStage)):
        for node in set(stage.nodes).difference(stage.arithmetic, (job.node for job in stage.schedule.jobs)):
            node.backend, node.reason = "builtin", "only its shape is needed, so it does not run"
    return result


def quickest_executor(executor: LinearExecutor, graph: Graph) -> IExecutor:
    """If the graph is only a call of another executor, that one."""
    if len(graph.nodes) != 1 or (graph.nodes[0].inputs, graph.nodes[0].outputs) != (graph.inputs, graph.outputs):
        return executor
    (step,) = executor.steps
    functions = [job.function for job in step.schedule.jobs] if isinstance(step, GraphStage) else []
    functions += [step.function] if isinstance(step, DynamicStep) else []
    return next((x.executor for x in functions if isinstance(x, IHostFunction) and x.executor), executor)


def _job(node: Node, function: IFunction, registry: TensorRegistry, backends: Mapping[str, Backend]) -> Job:
    operands = (x for x in (*node.present_inputs, *node.outputs) if not x.is_constant)
    memories = {operand: registry.memories.get(operand, HOST) for operand in operands}
    lane = next((memory for memory in (backends[node.backend].memory, *memories.values()) if memory is not HOST), HOST)
    owner = next(backend for backend in (backends[node.backend], *backends.values()) if backend.memory is lane)
    return Job(node, function, memories, lane, owner.sync, backends[node.backend].binds_cheaply and lane is HOST)


@dataclass(frozen=True)
class _Cutter:
    """Cuts a graph into stages: round each dynamic node, and where a shape depends on values that the run computes."""

    graph: Graph
    timing_of: Mapping[Node, Timing]
    jobs: Mapping[Node, Job]
    registry: TensorRegistry
    schedule: Callable[[Sequence[Job]], Schedule]
    is_main: bool
    expected: Mapping[Operand, Shape]

    def __call__(self, wanted: tuple[int, ...] | None, given_up: GivenUp) -> Cut:
        graph = self.graph
        outputs = graph.outputs if wanted is None else [graph.outputs[at] for at in wanted]
        pairs = {graph.outputs[output]: graph.inputs[source] for output, source in given_up}
        can_exchange = pairs and all(job.binds_cheaply for job in self.jobs.values())
        in_place = updated_in_place(graph, self.jobs, pairs) if can_exchange else {}
        steps = self._steps(outputs, in_place)
        read = (*outputs, *(operand for step in steps for operand in step.inputs))
        constants = {operand: operand.tensor.data for operand in read if operand.is_constant}
        return Cut(graph.inputs, outputs, steps, constants, set(map(outputs.index, in_place)), self.expected)

    def _steps(self, outputs: Sequence[Operand], in_place: Mapping[Operand, Operand]) -> list[GraphStage | DynamicStep]:
        is_pruned = outputs is not self.graph.outputs
        groups = list(self._groups(needed_for(outputs, self.graph.nodes) if is_pruned else self.graph.nodes))
        if len(groups) < 2 and not any(map(self._is_dynamic, groups)):
            return [self._stage(groups[0] if groups else [], self.graph.inputs, outputs, in_place, self.is_main)]
        steps: list[GraphStage | DynamicStep] = []
        needed_later = set(outputs)
        for nodes in reversed(groups):
            written = dict.fromkeys(out for node in nodes for out in node.outputs)
            wanted = [operand for operand in written if operand in needed_later]
            if self._is_dynamic(nodes):
                function = self.jobs[nodes[0]].function
                assert isinstance(function, IHostFunction), "the scheduler keeps dynamic nodes on host functions"
                steps.append(DynamicStep(function.pruned(wanted) if is_pruned else function))
            else:
                read = dict.fromkeys(x for node in nodes for x in node.present_inputs if not x.is_constant)
                steps.append(self._stage(nodes, [x for x in read if x not in written], wanted, in_place, False))
            needed_later.update(operand for node in nodes for operand in node.present_inputs)
        return steps[::-1]

    def _is_dynamic(self, group: list[Node]) -> bool:
        return self.timing_of[group[0]] is Timing.DYNAMIC

    def _groups(self, nodes: Sequence[Node]) -> Iterator[list[Node]]:
        group: list[Node] = []
        computed: set[Operand] = set()
        for node in nodes:
            timing = self.timing_of[node]
            must_wait = timing is Timing.DYNAMIC or not computed.isdisjoint(steering_inputs(node, timing))
            if group and (must_wait or self._is_dynamic(group)):
                yield group
                group, computed = [], set()
            group.append(node)
            computed.update(node.outputs if timing is Timing.RUN else ())
        if group:
            yield group

    def _stage(
        self,
        nodes: list[Node],
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        in_place: Mapping[Operand, Operand],
        is_whole_model: bool,
    ) -> GraphStage:
        steering = {x for node in nodes for x in steering_inputs(node, self.timing_of[node])}
        computing = computed_for(outputs, nodes)
        jobs = [self.jobs[node] for node in computing if node in self.jobs]
        return GraphStage(
            nodes,
            {node for node in nodes if node not in self.jobs},
            inputs,
            outputs,
            [at for at, operand in enumerate(inputs) if operand in steering],
            self.schedule(jobs),
            self.registry.aliases,
            self.registry.memories,
            all(job.binds_cheaply for job in jobs),
            is_whole_model,
            {output: source for output, source in in_place.items() if output in outputs},
        )
