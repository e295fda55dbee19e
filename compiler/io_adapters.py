"""Changing what a graph's inputs and outputs look like from outside: which, and their shapes, layout and type."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral

from onert_py.errors import ExecutionError, OptionError
from onert_py.ir import DYNAMIC, FLOAT32, Graph, Model, Node, Operand, Shape, Tensor
from onert_py.ir.model import with_subgraphs
from onert_py.ir.shapes import Tensors
from onert_py.ir.verifier import verify
from onert_py.metadata import rearranged
from onert_py.ops.permute import TO_NCHW, TO_NHWC, Permute
from onert_py.ops.reshape import Identity

InputShapes = Mapping[str, Sequence[int]] | Mapping[int, Sequence[int]] | Sequence[Sequence[int] | None]
Selection = bool | Collection[str]
"""True for every input and output that it applies to, or the names of some."""


def select_outputs(model: Model, keys: Sequence[str | int]) -> None:
    """Make these tensors the outputs. Compilation then drops what they do not need."""
    if isinstance(keys, str) or not isinstance(keys, Sequence) or not keys:
        raise OptionError(f"outputs takes a list of tensor names or indices, as in ['embedding'], not {keys!r}")
    graph = model.main
    computed = {*graph.inputs, *(out for node in graph.nodes for out in node.outputs)}
    known: dict[object, dict[Operand, None]] = {}
    for key, operand in (*model.tensors.items(), *((x.name, x) for x in model.tensors.values())):
        if operand in computed or operand.is_constant:
            known.setdefault(key, {})[operand] = None
    known.update((operand.name, {operand: None}) for operand in (*graph.inputs, *graph.outputs))
    chosen = [_named_by(key, known) for key in keys]
    positions = [graph.outputs.index(operand) if operand in graph.outputs else None for operand in chosen]
    model.metadata = partial(rearranged, model.metadata, range(len(graph.inputs)), positions)
    for at, (key, operand) in enumerate(zip(keys, chosen)):
        if isinstance(key, str) and key != operand.name:
            chosen[at] = replace(operand, name=key, index=None, data=None)
            graph.nodes.append(Node(Identity(), [operand], [chosen[at]]))
    graph.outputs = chosen


def _named_by(key: object, known: Mapping[object, Collection[Operand]]) -> Operand:
    matches = known.get(key, ()) if isinstance(key, str | Integral) else ()
    if len(matches) > 1:
        raise OptionError(f"several tensors are named {key!r}; choose by index from {[x.index for x in matches]}")
    if not matches:
        from difflib import get_close_matches

        similar = get_close_matches(str(key), [name for name in known if isinstance(name, str)])
        hint = f"; did you mean one of {similar}?" if similar else ""
        raise OptionError(f"outputs names {key!r}, but the model's main graph computes no such tensor{hint}")
    return next(iter(matches))


def add_io_permutes(graph: Graph, channels_first: Selection, float_io: Selection) -> None:
    """Let callers pass and receive NCHW in place of NHWC, and float32 in place of quantized values."""
    ends = [*graph.inputs, *graph.outputs]
    transposed = _selected("channels_first", channels_first, ends, [x for x in ends if len(x.shape or ()) == 4])
    converted = _selected("float_io", float_io, ends, [x for x in ends if x.element.quantized])

    def outside(operand: Operand) -> Operand:
        shape = tuple(operand.shape[at] for at in TO_NCHW) if operand.shape and operand in transposed else operand.shape
        element = FLOAT32 if operand in converted else operand.element
        return replace(operand, element=element, shape=shape, index=None, data=None)

    for at, inner in enumerate(graph.inputs):
        if inner in transposed | converted:
            graph.inputs[at] = outside(inner)
            graph.nodes.insert(
                0, Node(Permute(axes=TO_NHWC if inner in transposed else ()), [graph.inputs[at]], [inner])
            )
    for at, inner in enumerate(graph.outputs):
        if inner in transposed | converted:
            graph.outputs[at] = outside(inner)
            graph.nodes.append(Node(Permute(axes=TO_NCHW if inner in transposed else ()), [inner], [graph.outputs[at]]))


def _selected(option: str, selection: Selection, ends: list[Operand], eligible: list[Operand]) -> set[Operand]:
    if not isinstance(selection, Collection):
        return set(eligible if selection else ())
    names = [selection] if isinstance(selection, str) else selection
    choices = [operand.name for operand in eligible]
    for name in names:
        if name not in choices:
            problem = "does not apply to" if name in [operand.name for operand in ends] else "names the unknown tensor"
            raise OptionError(f"{option} {problem} {name!r}; it applies to {choices or 'nothing in this model'}")
    return {operand for operand in eligible if operand.name in names}


def resize_inputs(graph: Graph, shapes: InputShapes) -> None:
    """Declare new input shapes, and bring every other declared shape in line."""
    keeps_ranks = True
    for operand, shape in by_operand(graph, shapes).items():
        # Converters declare an unknown rank as a scalar.
        if operand.shape and len(operand.shape) != len(shape):
            raise OptionError(f"input {operand.name!r} is {list(operand.shape)}, and cannot change its rank to {shape}")
        keeps_ranks &= operand.shape is not None and len(operand.shape) == len(shape)
        operand.shape = shape
    verify(graph)
    tensors = Tensors(
        (x, Tensor(x.element, x.shape)) for x in graph.inputs if _is_static(x.shape) and x.shape is not None
    )
    with suppress(ExecutionError):  # compilation reports it
        tensors.propagate(graph.nodes)
    for each in with_subgraphs([graph]):
        computed = [out for node in each.nodes for out in node.outputs]
        for operand in computed if each is graph else [*each.inputs, *computed]:
            unknown = (DYNAMIC,) * len(operand.shape) if keeps_ranks and operand.shape is not None else None
            operand.shape = tensors[operand].shape if operand in tensors else unknown


def _is_static(shape: Shape | None) -> bool:
    return shape is not None and DYNAMIC not in shape


def by_operand(graph: Graph, shapes: InputShapes) -> dict[Operand, Shape]:
    inputs: dict[object, Operand] = {operand.name: operand for operand in graph.inputs}
    inputs.update(enumerate(graph.inputs))
    try:
        given = shapes.items() if isinstance(shapes, Mapping) else enumerate(shapes)
        result = {inputs[key]: tuple(map(operator.index, shape)) for key, shape in given if shape is not None}
    except KeyError as error:
        names = [operand.name for operand in graph.inputs]
        raise OptionError(f"input_shapes has a shape for input {error}, but the inputs are {names}") from None
    except TypeError:
        raise OptionError(
            f"input_shapes takes a shape for each input, as in [(4, 224, 224, 3)], not {shapes}"
        ) from None
    if any(extent < DYNAMIC for shape in result.values() for extent in shape):
        raise OptionError(f"input_shapes has a negative extent in {shapes}; only -1, for a dynamic one, is allowed")
    return result
