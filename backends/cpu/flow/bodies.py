"""The graphs that a loop calls, with the functions that their executors run them by."""

from __future__ import annotations

from collections.abc import Mapping

from onert_py.backends.cpu.flow.patches import flanks
from onert_py.exec import IExecutor, IFunction
from onert_py.exec.dynamic_step import DynamicStep
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.linear import LinearExecutor
from onert_py.ir import Graph, Links, Node, Operand
from onert_py.ir.model import with_subgraphs
from onert_py.ir.timing import Timing, steering_inputs, timings


class Body:
    def __init__(self, graph: Graph, executor: IExecutor) -> None:
        assert isinstance(executor, LinearExecutor)
        self.graph = graph
        self.functions: dict[Node, IFunction] = {}
        for step in executor.steps:
            if isinstance(step, DynamicStep):
                self.functions[step.function.node] = step.function
            elif isinstance(step, GraphStage):
                self.functions.update((job.node, job.function) for job in step.schedule.jobs)
        timing_of, links = timings(graph), Links(graph)
        self.arithmetic = {node for node in graph.nodes if timing_of[node] is Timing.BIND}
        self.steering = {node: steering_inputs(node, timing_of[node]) for node in graph.nodes}
        running = (node for node in graph.nodes if node not in self.arithmetic)
        self.flanks = {node: slices for node in running if (slices := flanks(node, links))}
        waiting = {each for slices in self.flanks.values() for each in slices}
        self.nodes = [node for node in graph.nodes if node not in waiting]
        """In order, less the flanks: those wait for their Concat."""

    def read_by(self, node: Node) -> list[Operand]:
        return [x for each in (*self.flanks.get(node, ()), node) if each.op.reads_values for x in each.present_inputs]

    def read_after(self, node: Node) -> list[Operand]:
        later = self.nodes[self.nodes.index(node) + 1 :]
        return [*(x for each in later for x in self.read_by(each)), *self.graph.outputs]

    def is_steered_by(self, position: int) -> bool:
        return any(self.graph.inputs[position] in operands for operands in self.steering.values())


def bodies_of(node: Node, executors: Mapping[Graph, IExecutor]) -> dict[Graph, Body]:
    return {graph: Body(graph, executors[graph]) for graph in with_subgraphs(node.op.subgraphs)}
