"""The files of a compiled package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from onert_py.backends.bulk.recorder import NotCompiled
from onert_py.camera import Camera
from onert_py.compiler.aot.partitions import partitions
from onert_py.compiler.aot.program_builder import ProgramBuilder, Sizes
from onert_py.compiler.cameras import add_cameras
from onert_py.compiler.io_adapters import InputShapes, by_operand, resize_inputs, select_outputs
from onert_py.compiler.lowering import expected_tensors
from onert_py.errors import ModelError, OptionError, UnsupportedError
from onert_py.ir import DYNAMIC, Graph, Model, Operand
from onert_py.ir.model import with_subgraphs
from onert_py.ir.program import Fields, Program, described_tensor
from onert_py.ir.shapes import Tensors
from onert_py.ir.types import smallest_shape
from onert_py.ir.verifier import verify
from onert_py.loaders import Request, load
from onert_py.loaders.compiled import PROGRAM, source_fields
from onert_py.loaders.formats import model_format
from onert_py.loaders.manifest import manifest_files, plain_model
from onert_py.metadata import Metadata
from onert_py.options import Options

_NO_CODE = (
    "these operations have no native code: {}; only a single tflite or circle model, with fixed shapes and its own "
    "inputs and outputs, can keep such operations in its package"
)


@dataclass(frozen=True)
class Order:
    model: str
    options: Options
    """With the target."""
    thread_counts: Sequence[int]
    signature: str | None = None
    input_shapes: InputShapes | None = None
    limits: InputShapes = field(default_factory=list)
    """The largest shapes of dynamic inputs."""
    examples: Sequence[InputShapes] = ()
    outputs: Sequence[str | int] | None = None
    camera: Camera | None = None


@dataclass(frozen=True)
class Package:
    files: dict[str, bytes]
    program: Program
    not_compiled: Sequence[str] = ()
    """Why operators were left to its source file."""


def compile_package(order: Order) -> Package:
    source = _source(order)
    try:
        return _native(order, takes_chances=not source)
    except NotCompiled as refused:
        if not source:
            raise UnsupportedError(f"cannot compile {order.model}: {_NO_CODE.format(refused)}") from None
        excluded, reasons = refused.operators, [str(refused)]
    while True:  # some operators only turn out to have no kernel when their partition is planned
        try:
            return replace(_partly_native(order, source, excluded), not_compiled=reasons)
        except NotCompiled as refused:
            assert refused.operators - excluded, refused
            excluded |= refused.operators
            reasons.append(str(refused))


def _native(order: Order, takes_chances: bool) -> Package:
    """Unless one is asked for, it has all the signatures of a model that has several."""
    model = _loaded(order, keeps_lengths=True)
    names = list(model.signatures) if order.signature is None and len(model.signatures) > 1 else []
    builder = ProgramBuilder(replace(order.options, shares_weights=bool(names)), order.thread_counts, takes_chances)
    signatures = [_signature(model, _sizes(model.main, order), builder)]
    for name in names:
        other = _loaded(Order(order.model, order.options, order.thread_counts, name), keeps_lengths=True)
        signatures.append(_signature(other, Sizes(), builder))
    return _package(model, builder.program({"signatures": signatures}), {})


def _signature(model: Model, sizes: Sizes, builder: ProgramBuilder) -> Fields:
    fields = {"name": model.signature, **_ends(model.main), "metadata": asdict(_readable_metadata(model))}
    fields["operators"] = sorted({operator for node in model.main.nodes for operator in node.origin})
    builder.add_variables(model)
    return fields | {"variables": list(model.variables), "graph": builder.add(model, sizes)}


def _partly_native(order: Order, source: dict[str, bytes], excluded: set[int]) -> Package:
    model = _loaded(order)
    builder = ProgramBuilder(order.options, order.thread_counts)
    builder.add_variables(model)
    signature = {"name": model.signature, **_ends(model.main), "variables": list(model.variables)}
    ops = []
    for part, operators in partitions(model.main, _certain_tensors(model.main), excluded):
        ends = _ends(part)
        ops.append(
            {"operators": operators, **ends, "graph": builder.add(Model(part, variables=model.variables), Sizes())}
        )
    ((name, content),) = source.items()
    description = {"signatures": [signature], "source": source_fields(name, content), "ops": ops}
    return _package(model, builder.program(description), source)


def _package(model: Model, program: Program, source: dict[str, bytes]) -> Package:
    config = "".join(f"{key}={value}\n" for key, value in model.config.items() if key != "BACKENDS")
    manifest = manifest_files({"models": [PROGRAM], "model-types": ["bulk"]}, config)
    return Package({PROGRAM: bytes(program.file()), **source, **manifest}, program)


def _source(order: Order) -> dict[str, bytes]:
    """The model's file, if the package could leave operators to it."""
    content = plain_model(order.model)
    if content is None or model_format(content) == "onnx" or order.outputs is not None or order.camera:
        return {}
    is_fixed = all(DYNAMIC not in (x.shape or ()) for x in _loaded(order).main.inputs)
    return {f"source.{model_format(content)}": content} if is_fixed else {}


def _readable_metadata(model: Model) -> Metadata:
    """Damaged metadata does not keep a model from running, so neither does it from compiling."""
    try:
        return model.metadata()
    except ModelError:
        return Metadata()


def _loaded(order: Order, keeps_lengths: bool = False) -> Model:
    """If only the batch is dynamic and nothing is said of it, it is 1. A lone vector's extent may be a length."""
    model = load(order.model, Request(order.signature, input_shapes=order.input_shapes))
    graph = model.main
    for each in with_subgraphs(model.roots):
        verify(each)
    if order.outputs is not None:
        select_outputs(model, order.outputs)
    if order.camera:
        add_cameras(model, order.camera)
    if order.input_shapes is not None:
        resize_inputs(graph, order.input_shapes)
    for position, operand in enumerate(graph.inputs):
        if operand.shape is None:
            cure = f"give it with --shape_prepare '[{position}, [...]]', where -1 is a dynamic extent"
            raise OptionError(f"the rank of input {operand.name!r} is unknown, but compiled code needs it; {cure}")
    shapes = [operand.shape or () for operand in graph.inputs]
    has_length = keeps_lengths and {shape for shape in shapes if DYNAMIC in shape} == {(DYNAMIC,)}
    if not (has_length or order.limits or order.examples or any(DYNAMIC in shape[1:] for shape in shapes)):
        for operand, shape in zip(graph.inputs, shapes):
            operand.shape = smallest_shape(shape)
        for operand, tensor in _certain_tensors(graph).items():
            operand.shape = tensor.shape
    return model


def _sizes(graph: Graph, order: Order) -> Sizes:
    def in_order(flag: str, shapes: InputShapes) -> list[tuple[int, ...] | None]:
        given = by_operand(graph, shapes)
        for operand, shape in given.items():
            declared = operand.shape or ()
            if len(shape) != len(declared) or any(
                DYNAMIC != old != new != DYNAMIC for old, new in zip(declared, shape)
            ):
                raise OptionError(f"{flag} has {list(shape)} for input {operand.name!r}, which is {list(declared)}")
        return list(map(given.get, graph.inputs))

    examples = []
    for example in order.examples:
        shapes = [
            x.shape or () if shape is None else shape
            for x, shape in zip(graph.inputs, in_order("--shape_run", example))
        ]
        if any(DYNAMIC in shape for shape in shapes):
            raise OptionError("--shape_run needs a whole shape for each input that has a dynamic extent")
        examples.append(shapes)
    return Sizes(in_order("--shape_limit", order.limits), examples)


def _certain_tensors(graph: Graph) -> Tensors:
    expected = expected_tensors(graph, must_fit=True)
    tensors = Tensors((operand, expected[operand]) for operand in graph.inputs)
    tensors.propagate(graph.nodes)
    return tensors


def _ends(graph: Graph) -> Fields:
    def described(operand: Operand) -> Fields:
        return {**described_tensor(operand.name, operand.shape, operand.element), "index": operand.index}

    return {"inputs": list(map(described, graph.inputs)), "outputs": list(map(described, graph.outputs))}
