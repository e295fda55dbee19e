"""The steps of compilation, in order."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar

from onert_py.compiler.backend_manager import Backends, load_backends
from onert_py.compiler.custom_kernels import attach_custom_kernels
from onert_py.compiler.lowering import lower
from onert_py.compiler.pins import pin_nodes
from onert_py.compiler.scheduler import place
from onert_py.compiler.transform import transform
from onert_py.errors import DeviceError, OptionError, blaming_the_model_for_memory
from onert_py.exec.execution import CompiledModel, Execution
from onert_py.ir import Graph, Model
from onert_py.ir.dot import to_dot
from onert_py.ir.facts import Facts
from onert_py.ir.model import with_subgraphs
from onert_py.ir.verifier import verify
from onert_py.options import Options
from onert_py.plugin import Backend, CustomKernel, GraphTransformer
from onert_py.support.atomic_files import write_to_workspace

if TYPE_CHECKING:
    from onert_py.compiler.spelling import Spelling


Started = TypeVar("Started")


def compile_model(
    model: Model,
    options: Options,
    custom_kernels: Sequence[type[CustomKernel]] = (),
    transformers: Sequence[GraphTransformer] = (),
) -> Execution:
    """Compile the model's main graph and all that it calls, and allocate for a run. The graphs are edited in place."""
    return compile_and_start(model, options, Execution, custom_kernels, transformers)


@blaming_the_model_for_memory()
def compile_and_start(
    model: Model,
    options: Options,
    start: Callable[[CompiledModel], Started],
    custom_kernels: Sequence[type[CustomKernel]] = (),
    transformers: Sequence[GraphTransformer] = (),
    shared_backends: dict[str, Backend] | None = None,
) -> Started:
    """If a device fails, in `start` too, its nodes go to the next backend."""
    for graph in with_subgraphs(model.roots):
        verify(graph)
    options = with_weight_bytes(options, model)
    backends = load_backends(_with_bulk(model, options), shared_backends)
    pin_nodes(with_subgraphs(model.roots), options.op_backends)
    if not isinstance(transformers, Sequence) or not all(isinstance(each, GraphTransformer) for each in transformers):
        raise OptionError(f"transformers takes a list of GraphTransformer instances, not {transformers!r}")
    transform_model(model, options, backends, transformers)
    late = [each for each in transformers if each.compatible_backends]
    while True:
        graphs = with_subgraphs(model.roots)
        restore = restorer(graphs)
        try:
            attach_custom_kernels(graphs, custom_kernels, backends)
            return start(place_and_lower(model, backends, options, late))
        except DeviceError as error:
            if options.strict or error.backend not in backends.loaded:
                raise
            backends.give_up(error.backend, error)
        restore()


def transform_model(
    model: Model, options: Options, backends: Backends, transformers: Sequence[GraphTransformer] = ()
) -> None:
    """All that comes before placement."""
    neutral = _neutral_transformers(model)
    early = [*(each for each in transformers if not each.compatible_backends), *neutral]
    spelling = _spelling(model, backends) if neutral else []
    _check_transformer_names([*transformers, *neutral, *spelling], backends, options)
    transform(model.roots, early, options)
    left = (node for graph in with_subgraphs(model.roots) for node in graph.nodes)
    if spelling and any(map(spelling[0].applies_to, left)):  # only now is it clear what has no kernel
        transform(model.roots, [*spelling, *neutral], options)


def restorer(graphs: Sequence[Graph]) -> Callable[[], None]:
    """A function that undoes placing and lowering."""
    unplaced = [([replace(node) for node in graph.nodes], list(graph.outputs)) for graph in graphs]

    def restore() -> None:
        for graph, (nodes, outputs) in zip(graphs, unplaced):
            graph.nodes, graph.outputs = [replace(node) for node in nodes], list(outputs)

    return restore


def with_weight_bytes(options: Options, model: Model) -> Options:
    operands = {x for graph in with_subgraphs(model.roots) for node in graph.nodes for x in node.present_inputs}
    return replace(options, weight_bytes=sum(x.tensor.nbytes for x in operands if x.is_constant))


def _neutral_transformers(model: Model) -> list[GraphTransformer]:
    """They import most ops, which would double the start of a package that has nothing left to transform."""
    if _op_names(model) == {"Bulk"}:
        return []
    from onert_py.compiler.passes import neutral_transformers

    return neutral_transformers(model.main)


def _spelling(model: Model, backends: Backends) -> list[Spelling]:
    """Only for `cpu`, which has a kernel for all that the spellings use."""
    from onert_py.compiler.spelling import Spelling

    names = [name for name in takewhile(lambda name: name != "reference", backends.priority) if name in backends.loaded]
    return (
        [Spelling(Facts.from_inputs(model.main), [backends.loaded[name] for name in names])] if "cpu" in names else []
    )


def _with_bulk(model: Model, options: Options) -> Options:
    """Bulk ops need no asking for. If there are no others, loading another backend would only slow the start."""
    names = _op_names(model)
    if "Bulk" not in names:
        return options
    return replace(options, backends=("bulk",) if names == {"Bulk"} else ("bulk", *options.backends))


def _op_names(model: Model) -> set[str]:
    return {node.op.name for node in model.main.nodes}


def _check_transformer_names(transformers: list[GraphTransformer], backends: Backends, options: Options) -> None:
    """Only a warning, since the name may be that of a backend that this machine lacks."""
    if named := options.disabled_transformers | options.dumped_transformers - {"all"}:
        of_backends = (each for backend in backends.loaded.values() for each in backend.transformers())
        names = dict.fromkeys(each.name for each in (*transformers, *of_backends))
        if unknown := sorted(named.difference(names)):
            warnings.warn(f"no transformer is named {', '.join(unknown)}; choose from {', '.join(names)}", stacklevel=1)


def place_and_lower(
    model: Model, backends: Backends, options: Options, transformers: Sequence[GraphTransformer] = ()
) -> CompiledModel:
    place(with_subgraphs(model.roots), backends, options)
    if options.use_scheduler:
        from onert_py.compiler.he_scheduler import HEScheduler

        HEScheduler(model, backends, options).place()
    transform(model.roots, transformers, options)
    compiled = lower(model, backends.loaded, options)
    if options.graph_dot_dump:
        for number, graph in enumerate(compiled.executors):
            drawing = to_dot([graph], constants=options.graph_dot_dump > 1)
            write_to_workspace(options.workspace / f"after_lower_subg-{number}.dot", drawing)
    return compiled
