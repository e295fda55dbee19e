"""If, Loop and Scan. What a subgraph reads of the graphs round it becomes further inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import onnx

from onert_py.errors import UnsupportedError
from onert_py.ir import BOOL, DYNAMIC, INT64, Graph, Operand
from onert_py.loaders.onnx.bundles import any_of, as_tensors, declared_shapes
from onert_py.loaders.onnx.layout import transposed
from onert_py.loaders.onnx.operator import Bundle, Operator, converts, integers, require_tensors
from onert_py.loaders.onnx.shapes import END, extent, reshaped
from onert_py.loaders.onnx.tensors import declared_shape
from onert_py.ops.control import If, Loop
from onert_py.ops.slicing import Reverse

Step = Callable[[Operator, list[Operand]], list[Operand]]
"""Emits a loop's body: from the iteration, the condition and the carried values, to the body's outputs."""


@converts("If")
def if_(operator: Operator) -> None:
    condition = operator.input(0)
    protos = [operator.attribute(name) for name in ("then_branch", "else_branch")]
    if condition.data is not None:
        operator.outputs = replace(operator.scope, is_inlined=True).read_graph(protos[not condition.data.item()], [])
        return
    branches = [Graph(name=proto.name) for proto in protos]
    results = []
    for branch, proto in zip(branches, protos):
        inner = _within(operator, branch)
        results.append(inner.scope.read_graph(proto, []))
        branch.outputs = as_tensors(inner, results[-1])
    operator.outputs = [any_of(pair) for pair in zip(*results)]
    operator.emit(If(*branches), [condition, *_captured(branches)], as_tensors(operator, operator.outputs))


@converts("Loop", takes_bundles=True)
def loop(operator: Operator) -> None:
    body, condition = operator.attribute("body"), operator.optional_input(1)
    if not (condition or operator.optional_input(0)):
        raise UnsupportedError("neither a trip count nor a condition")

    def step(inner: Operator, arguments: list[Operand]) -> list[Operand]:
        goes_on, *results = inner.scope.read_graph(body, arguments)
        return [goes_on if condition else _true(), *results]

    initial = [operator.input(at) for at in range(2, len(operator.inputs))]
    trips = operator.optional_input(0) or integers(END)
    trips, first = require_tensors([trips, condition or _true()])
    operator.outputs = _emit_loop(operator, trips, first, initial, body.input[2:], step)


@converts("Scan")
def scan(operator: Operator) -> None:
    if operator.opset < 9:
        raise UnsupportedError("the batch axis of opset 8")
    body, count = operator.attribute("body"), operator.attribute("num_scan_inputs")
    inputs = [operator.input(at) for at in range(len(operator.inputs))]
    initial, axes = inputs[:-count], operator.attribute("scan_input_axes", [0] * count)
    directions = operator.attribute("scan_input_directions", [0] * count)
    scanned = [_reversed(operator, x, at) if back else x for x, at, back in zip(inputs[-count:], axes, directions)]

    def step(inner: Operator, arguments: list[Operand]) -> list[Operand]:
        items = [inner.apply("Gather", x, arguments[0], axis=axis) for x, axis in zip(scanned, axes)]
        return [_true(), *inner.scope.read_graph(body, [*arguments[2:], *items])]

    trips = reshaped(operator, extent(operator, scanned[0], axes[0]))
    operator.outputs = outputs = _emit_loop(operator, trips, _true(), initial, body.input, step)
    for at, back in enumerate(operator.attribute("scan_output_directions", ()), len(initial)):
        outputs[at] = _reversed(operator, outputs[at], 0) if back else outputs[at]
    for at, axis in enumerate(operator.attribute("scan_output_axes", ()), len(initial)):
        if axis:
            shape = outputs[at].shape
            if shape is None:
                raise UnsupportedError("scan_output_axes for an output whose rank is only known at run time")
            order = list(range(1, len(shape)))
            order.insert(range(len(shape))[axis], 0)
            outputs[at] = transposed(operator, outputs[at], order)


def repeated(
    operator: Operator,
    times: int,
    initial: Operand,
    step: Callable[[Operator, Operand, Operand], Operand | tuple[Operand, Operand]],
) -> Operand:
    """A loop of a converter's own. From the pass's number and the value, `step` emits the next value.

    It may also give whether to go on.
    """

    def body(inner: Operator, arguments: list[Operand]) -> list[Operand]:
        result = step(inner, arguments[0], arguments[2])
        value, goes_on = result if isinstance(result, tuple) else (result, _true())
        return [goes_on, value]

    return _emit_loop(operator, integers(times), _true(), [initial], [onnx.ValueInfoProto()], body)[0]


def _emit_loop(
    operator: Operator,
    trips: Operand,
    condition: Operand,
    initial: list[Operand],
    declared: Sequence[onnx.ValueInfoProto],
    step: Step,
) -> list[Operand]:
    """Carried values may change their shapes, so the body is read until what it assumes of them holds."""
    results = [any_of([x]) for x in initial]
    while True:
        carried, counters = results, [Operand(INT64, ()), Operand(BOOL, ())]
        body = Graph([*counters, *as_tensors(operator, carried)], name=operator.proto.name)
        inner = _within(operator, body)
        goes_on, *given = step(inner, [*counters, *carried])
        following, stacks = given[: len(initial)], given[len(initial) :]
        if min(len(following), len(declared)) < len(initial):
            raise ValueError(f"its body must take and give {len(initial)} carried values")
        results = [any_of([old, _with_rank(new, info)]) for old, new, info in zip(carried, following, declared)]
        if list(map(declared_shapes, results)) == list(map(declared_shapes, carried)):
            break
    goes_on, *stacks = require_tensors([goes_on, *stacks])
    body.outputs = [goes_on, *as_tensors(inner, following), *stacks]
    results += [Operand(x.element, None if x.shape is None else (DYNAMIC, *x.shape)) for x in stacks]
    state = as_tensors(operator, initial)
    inputs = [trips, condition, *state, *_captured([body])]
    operator.emit(Loop(body, len(state)), inputs, as_tensors(operator, results))
    return results


def _with_rank(result: Operand, info: onnx.ValueInfoProto) -> Operand:
    """Where we cannot infer even the rank of a carried tensor, the file's word for it counts."""
    if isinstance(result, Bundle) or result.shape is not None:
        return result
    shape = declared_shape(info.type)
    return Operand(result.element, shape and (DYNAMIC,) * len(shape))


def _within(operator: Operator, graph: Graph) -> Operator:
    """The same operator, but emitting into a subgraph."""
    return replace(operator, scope=replace(operator.scope, nodes=graph.nodes))


def _captured(graphs: Sequence[Graph]) -> list[Operand]:
    """What the graphs read from outside. Each gets inputs of its own for all of it."""
    own = {x for graph in graphs for x in (*graph.inputs, *(out for node in graph.nodes for out in node.outputs))}
    read = (x for graph in graphs for x in (*(x for node in graph.nodes for x in node.present_inputs), *graph.outputs))
    outer = list(dict.fromkeys(x for x in read if x not in own and not x.is_constant))
    for graph in graphs:
        inner = {x: Operand(x.element, x.shape, x.name) for x in outer}
        graph.inputs += inner.values()
        graph.outputs = [inner.get(x, x) for x in graph.outputs]
        for node in graph.nodes:
            node.inputs = [x and inner.get(x, x) for x in node.inputs]
    return outer


def _reversed(operator: Operator, x: Operand, axis: int) -> Operand:
    return operator.compute(Reverse(), [x, integers([axis])])


def _true() -> Operand:
    return Operand.constant(np.array(True))
