"""From Session's arguments and a loaded model to a compiled one. A start from the cache does not import this."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from onert_py.compiled import Compiled, Readers
from onert_py.compiler.cameras import add_cameras
from onert_py.compiler.io_adapters import add_io_permutes, resize_inputs, select_outputs
from onert_py.compiler.pipeline import compile_and_start
from onert_py.exec.affinity import confined_to
from onert_py.exec.execution import Execution, RunnableModel
from onert_py.interface import TensorInfo
from onert_py.ir import Graph, Model
from onert_py.loaders import Request
from onert_py.options import Options
from onert_py.plugin import Backend
from onert_py.plugin.custom import op_types


def request_of(arguments: Mapping[str, Any]) -> Request:
    return Request(
        arguments["signature"],
        op_types(arguments["custom_kernels"]),
        arguments["input_shapes"],
        arguments["allow_native"],
        arguments["extra_inputs"],
    )


def compile_entry(
    loaded: Model, arguments: Mapping[str, Any], options: Options, backends: dict[str, Backend], starts: bool
) -> tuple[Compiled, Execution | None]:
    """If it `starts`, there is an execution too. Only making one shows whether a device can run the model."""
    graph = loaded.main
    if arguments["outputs"] is not None:
        select_outputs(loaded, arguments["outputs"])
    if arguments["camera"] is not None:
        add_cameras(loaded, arguments["camera"])
    add_io_permutes(graph, arguments["channels_first"], arguments["float_io"])
    if arguments["input_shapes"] is not None:
        resize_inputs(graph, arguments["input_shapes"])
    inputs, outputs = (list(map(TensorInfo.of, side)) for side in (graph.inputs, graph.outputs))
    plugins = arguments["custom_kernels"], arguments["transformers"]

    def start(model: RunnableModel) -> tuple[RunnableModel, Execution | None]:
        return model, Execution(model) if starts else None

    with confined_to(options.cpus):  # the default number of threads follows from where they may run
        model, execution = compile_and_start(loaded, options, start, *plugins, backends)
    readers = partial(Readers, loaded.metadata, loaded.for_signature)
    described = loaded.signature, list(loaded.signatures), loaded.config, any(map(_fell_to_reference, model.executors))
    return Compiled(model, inputs, outputs, readers, *described), execution


def _fell_to_reference(graph: Graph) -> bool:
    return any(node.backend == "reference" != node.pin for node in graph.nodes)
