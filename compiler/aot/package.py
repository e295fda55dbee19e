"""The files of a compiled package. docs/ahead-of-time.md defines the format."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import cast

from onert_py.backends.bulk.builder import NotCompiled, ProgramBuilder
from onert_py.backends.cpu.backend import CpuBackend
from onert_py.backends.cpu.host import processor
from onert_py.compiler import compile_model
from onert_py.compiler.aot.partitions import Partition, partitions
from onert_py.compiler.backend_manager import load_backends
from onert_py.compiler.io_adapters import InputShapes, resize_inputs
from onert_py.compiler.lowering import expected_tensors, lower
from onert_py.compiler.passes import neutral_transformers
from onert_py.compiler.scheduler import place, refusal
from onert_py.compiler.transform import transform
from onert_py.errors import ModelError, OptionError, UnsupportedError
from onert_py.exec.linear import LinearExecutor
from onert_py.exec.stage import Stage
from onert_py.ir import DYNAMIC, Graph, Model, Operand
from onert_py.ir.model import with_subgraphs
from onert_py.ir.shapes import Tensors
from onert_py.ir.timing import Timing, timings
from onert_py.ir.types import smallest_shape
from onert_py.ir.verifier import verify
from onert_py.loaders import Request, load
from onert_py.loaders.compiled import CODE, VERSION, WEIGHTS, Fields, checksum
from onert_py.loaders.formats import model_format
from onert_py.loaders.manifest import manifest_files, plain_model
from onert_py.metadata import Metadata
from onert_py.options import Options

DESCRIPTION = "model.json"


@dataclass(frozen=True)
class Order:
    model: str
    target: str
    thread_counts: Sequence[int]
    signature: str | None = None
    input_shapes: InputShapes | None = None


def compile_package(order: Order) -> tuple[dict[str, bytes], list[str]]:
    """The package's files, and why operators were left out of its Bulk ops."""
    excluded: set[int] = set()
    reasons: list[str] = []
    source: dict[str, bytes] = {}
    while True:  # some operators only turn out to have no kernel when their partition is planned
        try:
            return _files(order, source, excluded), reasons
        except NotCompiled as refused:
            assert not source or refused.operators - excluded, refused
            source = source or _source(order.model, refused)
            excluded |= refused.operators
            reasons.append(str(refused))


def _source(path: str, refused: NotCompiled) -> dict[str, bytes]:
    content = plain_model(path)
    if content is None or model_format(content) == "onnx":
        raise UnsupportedError(
            f"cannot compile {path}: these operations have no native code: {refused}; "
            "only a single tflite or circle model can keep such operations in its package"
        )
    return {f"source.{model_format(content)}": content}


def _files(order: Order, source: dict[str, bytes], excluded: set[int]) -> dict[str, bytes]:
    model, tensors = _with_fixed_shapes(order)
    graph = model.main
    description = {"version": VERSION, "target": order.target, "threads": list(order.thread_counts)}
    description |= {"signature": order.signature, "source": next(iter(source), None), **_ends(graph, tensors)}
    description["metadata"] = asdict(Metadata() if source else _readable_metadata(model))
    start = Model(Graph(), variables=model.variables, initializers=model.initializers)
    execution = compile_model(start, Options(("reference",)))  # the target's code may not run on this machine
    builder = ProgramBuilder(processor(order.target)[0], execution.variables)
    description["ops"] = [
        {"operators": operators, **_ends(part, tensors), "launches": _launches(part, order, builder)}
        for part, operators in (partitions(graph, tensors, excluded) if source else [Partition.of(graph)])
    ]
    code, weights, fields = builder.finish()
    files = {CODE: code, WEIGHTS: weights, **source}
    description |= fields | {"files": {name: [len(content), zlib.crc32(content)] for name, content in files.items()}}
    files[DESCRIPTION] = f"{json.dumps(description | {'checksum': checksum(description)})}\n".encode()
    config = "".join(f"{key}={value}\n" for key, value in model.config.items() if key != "BACKENDS")
    return files | manifest_files({"models": [DESCRIPTION], "model-types": ["bulk"]}, config)


def _readable_metadata(model: Model) -> Metadata:
    """Damaged metadata does not keep a model from running, so neither does it from compiling."""
    try:
        return model.metadata()
    except ModelError:
        return Metadata()


def _with_fixed_shapes(order: Order) -> tuple[Model, Tensors]:
    """The model, and the tensors whose shapes are certain."""
    model = load(order.model, Request(order.signature, input_shapes=order.input_shapes))
    graph = model.main
    for each in with_subgraphs(model.roots):
        verify(each)
    if order.input_shapes is not None:
        resize_inputs(graph, order.input_shapes)
    for position, operand in enumerate(graph.inputs):
        if operand.shape is None or DYNAMIC in operand.shape[1:]:
            shape = "unknown" if operand.shape is None else list(operand.shape)
            cure = f"fix it with --shape_prepare '[{position}, [...]]'"
            raise OptionError(f"the shape of input {operand.name!r} is {shape}, but compiled code needs one; {cure}")
        operand.shape = smallest_shape(operand.shape)
    return model, _certain_tensors(graph)


def _certain_tensors(graph: Graph) -> Tensors:
    expected = expected_tensors(graph, must_fit=True)
    tensors = Tensors((operand, expected[operand]) for operand in graph.inputs)
    tensors.propagate(graph.nodes)
    return tensors


def _launches(graph: Graph, order: Order, builder: ProgramBuilder) -> Fields:
    """Take the graph through the cpu backend as a Session would, once for each number of threads."""
    options = Options(strict=True, target=order.target)
    transform([graph], neutral_transformers(graph), options)
    _require_kernels(graph, options)
    launches = {}
    for threads in order.thread_counts:
        backends = load_backends(replace(options, threads=threads))
        model = Model(replace(graph, nodes=[replace(node) for node in graph.nodes]))
        place([model.main], backends, options)
        compiled = lower(model, backends.loaded, options)
        (stage,) = cast(LinearExecutor, compiled.executors[model.main]).steps
        machine = cast(CpuBackend, backends.loaded["cpu"]).machine
        planned = builder.launches(cast(Stage, stage), compiled.expected, machine)
        launches[str(threads)] = [launch._asdict() for launch in planned]
    return launches


def _require_kernels(graph: Graph, options: Options) -> None:
    backends = load_backends(options)
    running = {node: timing for node, timing in timings(graph).items() if timing is not Timing.BIND}
    known = expected_tensors(graph, must_fit=False)
    if unknown := [node for node in running if not all(out in known for out in node.outputs)]:
        raise NotCompiled(dict.fromkeys(unknown, "the output shape depends on values computed in the run"))
    if refused := {node: why for node, timing in running.items() if (why := refusal("cpu", node, timing, backends))}:
        raise NotCompiled(refused)


def _ends(graph: Graph, tensors: Tensors) -> Fields:
    def described(operand: Operand) -> Fields:
        tensor = {"name": operand.name, "index": operand.index, "dtype": operand.element.dtype.name}
        shape = tensors[operand].shape if operand in tensors else operand.shape
        quantization = (given := operand.element.quantization) and {
            "scales": given.scales.tolist(),
            "zero_points": given.zero_points.tolist(),
            "axis": given.axis,
        }
        return {**tensor, "shape": shape, "quantization": quantization}

    return {"inputs": list(map(described, graph.inputs)), "outputs": list(map(described, graph.outputs))}
