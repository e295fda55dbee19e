"""From placed graphs to executors."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from onert_py.compiler.executor_factory import create_executor, quickest_executor
from onert_py.compiler.permutes import insert_permutes
from onert_py.compiler.transform import transform
from onert_py.errors import ExecutionError, ModelError
from onert_py.exec.execution import CompiledModel
from onert_py.ir import DYNAMIC, Graph, Model, Tensor
from onert_py.ir.model import with_subgraphs
from onert_py.ir.shapes import Tensors
from onert_py.ir.timing import Timing, timings
from onert_py.ir.types import smallest_shape
from onert_py.ops.custom import Custom
from onert_py.ops.frames import FitFrame, frame_shape
from onert_py.ops.fused import members_of
from onert_py.options import Options
from onert_py.plugin import Backend


def lower(model: Model, backends: Mapping[str, Backend], options: Options) -> CompiledModel:
    transform(model.roots, [each for backend in backends.values() for each in backend.transformers()], options)
    graphs = with_subgraphs(model.roots)
    for graph in graphs:
        insert_permutes(graph, backends)
    expected = {graph: expected_tensors(graph, must_fit=graph is model.main) for graph in graphs}
    executors = {
        graph: create_executor(graph, backends, expected[graph], options.executor, graph is model.main)
        for graph in graphs
    }
    nodes = (node for graph in graphs for node in graph.nodes)
    is_reentrant = all(backends[node.backend].is_reentrant and not isinstance(node.op, Custom) for node in nodes)
    variables = {name: initial.data for name, initial in model.variables.items()}
    quickest = quickest_executor(executors[model.main], model.main)
    return CompiledModel(executors, quickest, variables, model.initializers, is_reentrant)


def expected_tensors(graph: Graph, must_fit: bool) -> Tensors:
    """The tensors for the declared shapes, taking a dynamic batch as 1."""
    timing_of = timings(graph)
    tensors = Tensors()
    for operand in graph.inputs:
        if operand.shape is not None and DYNAMIC not in operand.shape[1:]:
            tensors[operand] = Tensor(operand.element, smallest_shape(operand.shape))
    for node in graph.nodes:  # any frame will do, since the shapes that follow are the same for all
        if isinstance(op := members_of(node)[0].op, FitFrame) and (frame := node.input(0)) not in tensors:
            tensors[frame] = Tensor(frame.element, frame_shape(op.format, 480, 640))
    is_guess = any(operand.shape is None or DYNAMIC in operand.shape for operand in graph.inputs)
    try:
        tensors.propagate(graph.nodes)
    except ExecutionError as error:
        if must_fit and not is_guess:
            lacks_memory = isinstance(error.__cause__, MemoryError)
            problem = "the model cannot be loaded" if lacks_memory else "the model's shapes do not fit together"
            raise ModelError(f"{problem}: {error}") from None
        return Tensors()

    # What follows a dynamic node is compiled for the shapes that the file gives its outputs, if those fit.
    dynamic = (out for node in graph.nodes if timing_of[node] is Timing.DYNAMIC for out in node.outputs)
    declared = {x: Tensor(x.element, x.shape) for x in dynamic if x.shape is not None and DYNAMIC not in x.shape}
    if declared:
        with suppress(ExecutionError):
            guessed = Tensors(tensors | declared)
            guessed.propagate(graph.nodes)
            return guessed
    return tensors
