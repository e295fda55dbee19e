"""Having the backends generate a placed graph's functions, and arranging them into an executor."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby

from onert_py.compiler.memory_planner import plan_arenas
from onert_py.exec import HOST, IExecutor, IFunction, IHostFunction
from onert_py.exec.job import Job, Schedule
from onert_py.exec.linear import DynamicStep, LinearExecutor
from onert_py.exec.stage import Stage
from onert_py.ir import Graph, Node, Operand
from onert_py.ir.shapes import Tensors, Timing, timings
from onert_py.plugin import Backend, ContextData, TensorRegistry


def create_executor(graph: Graph, backends: Mapping[str, Backend], expected: Tensors, kind: str) -> IExecutor:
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
    return executor(graph, _steps(graph, timing_of, jobs, registry, executor.schedule))


def _job(node: Node, function: IFunction, registry: TensorRegistry, backends: Mapping[str, Backend]) -> Job:
    operands = (x for x in (*node.present_inputs, *node.outputs) if not x.is_constant)
    memories = {operand: registry.memories.get(operand, HOST) for operand in operands}
    lane = next((memory for memory in (backends[node.backend].memory, *memories.values()) if memory is not HOST), HOST)
    owner = next(backend for backend in (backends[node.backend], *backends.values()) if backend.memory is lane)
    return Job(node, function, memories, lane, owner.sync)


def _steps(
    graph: Graph,
    timing_of: Mapping[Node, Timing],
    jobs: Mapping[Node, Job],
    registry: TensorRegistry,
    schedule: Callable[[Sequence[Job]], Schedule],
) -> list[Stage | DynamicStep]:
    """Cut the graph into stages at the nodes whose shapes depend on values."""

    def stage(nodes: list[Node], inputs: list[Operand], outputs: list[Operand]) -> Stage:
        shape_values = [at for at, operand in enumerate(inputs) if operand in shape_arithmetic]
        scheduled = schedule([jobs[node] for node in nodes if node in jobs])
        return Stage(nodes, timing_of, inputs, outputs, shape_values, scheduled, partial(plan_arenas, registry))

    shape_arithmetic = {out for node in graph.nodes if timing_of[node] is Timing.BIND for out in node.outputs}
    if Timing.DYNAMIC not in timing_of.values():
        return [stage(graph.nodes, graph.inputs, graph.outputs)]

    steps: list[Stage | DynamicStep] = []
    needed_later = set(graph.outputs)
    for is_dynamic, group in groupby(reversed(graph.nodes), lambda node: timing_of[node] is Timing.DYNAMIC):
        nodes = list(group)[::-1]
        if is_dynamic:
            steps += [DynamicStep(_host_function(jobs[node].function)) for node in reversed(nodes)]
        else:
            written = dict.fromkeys(out for node in nodes for out in node.outputs)
            read = dict.fromkeys(x for node in nodes for x in node.present_inputs if not x.is_constant)
            steps.append(stage(nodes, [x for x in read if x not in written], [x for x in written if x in needed_later]))
        needed_later.update(operand for node in nodes for operand in node.present_inputs)
    return steps[::-1]


def _host_function(function: IFunction) -> IHostFunction:
    assert isinstance(function, IHostFunction), "the scheduler keeps dynamic nodes on host functions"
    return function
