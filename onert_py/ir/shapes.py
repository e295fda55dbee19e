"""The shapes of a graph's tensors, and the shape arithmetic that leads to them, worked out before anything runs.

Each op's infer() is the only rule. It serves numbers, and Dims under a SizeClass.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import accumulate

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.ir.dims import MAX_EXTENT, Undecided, applied, is_fixed, oracle_in_charge
from onert_py.ir.graph import Graph, Node, Operand
from onert_py.ir.size_class import size_class_in_charge
from onert_py.ir.storage import Part
from onert_py.ir.types import Array, Element, Shape, Tensor
from onert_py.ir.verifier import MAX_RANK, MAX_TENSOR_BYTES, is_too_large

MAX_ENTRIES = 64
"""Tensors of up to this many values can hold Dims. Longer ones are data."""

Inputs = Sequence[Tensor | None]


class Tensors(dict[Operand, Tensor]):
    """What is known of each operand. Constants need no entry."""

    parts: Mapping[Operand, Part] = {}
    rooms: Mapping[Operand, Shape] = {}
    """For an input that is updated in place, and the output that it becomes: the shape of their storage."""

    most_values: float = math.inf
    """Of a result that is evaluated."""

    def pitch(self, operand: Operand) -> int | None:
        return self.parts[operand].pitch if operand in self.parts else None

    def __missing__(self, operand: Operand) -> Tensor:
        if not operand.is_constant:
            raise KeyError(operand)
        return operand.tensor

    def inputs_of(self, node: Node) -> list[Tensor | None]:
        return [self[operand] if operand else None for operand in node.inputs]

    def has_empty_result(self, node: Node) -> bool:
        """Then no backend runs the node, or looks for bad values in its inputs."""
        return bool(node.outputs) and not any(self[out].size for out in node.outputs)

    def has_inputs_of(self, node: Node) -> bool:
        return all(operand.is_constant or operand in self for operand in node.present_inputs)

    def has_values_of(self, node: Node) -> bool:
        """Whether its results are known, so that it need not run."""
        return bool(node.outputs) and all(self[out].values is not None for out in node.outputs)

    def propagate(self, nodes: Iterable[Node], arithmetic: Collection[Node] = ()) -> None:
        """Add the outputs of the nodes, as far as they can be known without a run.

        A node is evaluated if its inputs are numbers. Those of `arithmetic` are evaluated on Dims too.
        """
        for node in nodes:
            if self.has_inputs_of(node):
                outputs = _outputs(node, self.inputs_of(node), node in arithmetic, self.most_values)
                self.update(zip(node.outputs, outputs))


class Sketch(Tensors):
    """For seeing whether shapes fit, which a mask of gigabytes need not be computed for."""

    most_values = 1 << 16


def output_shapes(graph: Graph, shapes: Sequence[Shape]) -> list[Shape | None]:
    """For inputs of these shapes. None where only a run can tell."""
    tensors = Tensors((x, Tensor(x.element, shape)) for x, shape in zip(graph.inputs, shapes))
    tensors.propagate(graph.nodes)
    return [tensors[x].shape if x in tensors or x.is_constant else None for x in graph.outputs]


def fold(node: Node) -> bool:
    """Make the outputs constants, if the inputs are. A node that fails stays, for it may never run."""
    if not is_function(node) or not all(x.is_constant for x in node.present_inputs):
        return False
    tensors = Tensors()
    with suppress(ExecutionError):
        tensors.propagate([node])
    for operand, tensor in tensors.items():
        operand.data, operand.shape = tensor.data, tensor.shape
    return bool(tensors)


def is_function(node: Node) -> bool:
    """Whether evaluate() gives its results."""
    return node.op.pure and not node.op.subgraphs


def require_within_limits(node: Node, outputs: list[Tensor]) -> None:
    for tensor in outputs:
        if tensor.rank > MAX_RANK or is_too_large(tensor.shape, tensor.dtype.itemsize):
            raise ExecutionError(
                f"{node}: a result of shape {list(tensor.shape)} is past the limit of "
                f"{MAX_RANK} dimensions and {MAX_TENSOR_BYTES >> 30} GiB"
            )


def inferred_on_dims(node: Node, inputs: Inputs) -> list[Tensor]:
    """As Node.infer, but it raises Undecided if the op needs numbers."""
    steering = (inputs[at] for at in node.op.shape_inputs if at < len(inputs))
    if not node.op.infers_dims or any(x and x.holds_dims and x.dtype.kind == "f" for x in steering):
        raise Undecided
    with _on_dims():
        return node.infer(inputs)


def evaluated_on_dims(node: Node, inputs: Inputs) -> list[Tensor]:
    """As Node.evaluate, for shape arithmetic. Raises Undecided if the op needs numbers."""
    if not is_shape_arithmetic(node):
        raise Undecided
    with _on_dims(), node.blamed():
        result = node.op.evaluate_dims(*(x and x.as_objects() for x in inputs))
    arrays = [np.asarray(array, object) for array in (result if isinstance(result, list) else [result])]
    return [Tensor.of_entries(out.element, x.shape, _entries(x, out.element)) for out, x in zip(node.outputs, arrays)]


def _entries(array: Array, element: Element) -> list[int]:
    return [int(bool(entry)) if element.dtype.kind == "b" else entry for entry in array.flat]


def is_shape_arithmetic(node: Node) -> bool:
    """Whether the op can compute on Dims, and the operands have the types that shapes come in."""
    operands = [*node.present_inputs, *node.outputs] if node.op.reads_values else node.outputs
    return node.op.computes_dims and all(_counts(operand.element) for operand in operands)


def _counts(element: Element) -> bool:
    return element.dtype in (np.int32, np.int64, np.bool_) and not element.quantized


@contextmanager
def _on_dims() -> Iterator[None]:
    """An op's own complaint is a ValueError or an IndexError. Any other error means that it cannot take Dims."""
    oracle = oracle_in_charge()
    assert oracle
    oracle.was_asked_for_a_number = False
    try:
        yield
    except AttributeError:
        raise Undecided from None
    except ExecutionError as error:
        if oracle.was_asked_for_a_number or not isinstance(error.__cause__, ValueError | IndexError):
            raise Undecided from None
        raise


def _outputs(node: Node, inputs: Inputs, is_arithmetic: bool, most_values: float = math.inf) -> list[Tensor]:
    """None at all if only a run can tell their shapes."""
    op = node.op
    has_values = is_function(node) and (not op.reads_values or all(x.values is not None for x in inputs if x))
    is_symbolic = any(x and x.is_symbolic for x in inputs)
    if has_values and not is_symbolic:
        if not op.data_dependent:
            require_within_limits(node, outputs := node.infer(inputs))
            if any(x.size > most_values for x in outputs):
                return outputs
        return [Tensor.holding(data, out.element) for out, data in zip(node.outputs, node.evaluate(inputs))]
    if has_values and (is_arithmetic or op.keeps_values):
        return _symbolic_values(node, inputs)
    if op.data_dependent or any(x and x.values is None for at, x in enumerate(inputs) if at in op.shape_inputs):
        return []
    outputs = _symbolic_shapes(node, inputs) if is_symbolic else node.infer(inputs)
    require_within_limits(node, outputs)
    return outputs


def _symbolic_shapes(node: Node, inputs: Inputs) -> list[Tensor]:
    with suppress(Undecided, ExecutionError):  # on numbers, a complaint comes out in words that users understand
        return inferred_on_dims(node, inputs)
    inputs = [
        x if x is None or at in node.op.shape_inputs else Tensor(x.element, x.shape) for at, x in enumerate(inputs)
    ]
    shapes = _solved_at_bind(node, inputs, lambda given: [x.shape for x in node.infer(given)], (0, MAX_EXTENT))
    return [Tensor(out.element, shape) for out, shape in zip(node.outputs, shapes)]


def _symbolic_values(node: Node, inputs: Inputs) -> list[Tensor]:
    with suppress(Undecided, ExecutionError):
        outputs = evaluated_on_dims(node, inputs)
        if all(_fits(entry, x.element) for x in outputs for entry in x.entries()):
            return outputs
    outputs = [] if node.op.data_dependent else _symbolic_shapes(node, inputs)
    if not outputs or not all(is_fixed(*x.shape) and x.size <= MAX_ENTRIES and x.dtype.itemsize <= 8 for x in outputs):
        pinned = size_class_in_charge().pinned
        return _outputs(node, [x and x.with_numbers(pinned) for x in inputs], is_arithmetic=False)
    entries = _solved_at_bind(
        node, inputs, lambda given: [x.entries() for x in _outputs(node, given, False)], (-(2**63), 2**63)
    )
    return [Tensor.of_entries(x.element, x.shape, each) for x, each in zip(outputs, entries)]


def _fits(entry: int, element: Element) -> bool:
    return element.dtype.kind == "b" or element.limits[0] <= entry <= element.limits[1]


class SolvedEntry:
    """A function for `applied`: one of the numbers that a node's op gives in Python."""

    def __init__(self, node: Node, solved: Callable[..., Shape], position: int) -> None:
        self.node, self.__name__, self._solved, self._position = node, node.op.name, solved, position

    def __call__(self, *numbers: int) -> int:
        return self._solved(*numbers)[self._position]


def _solved_at_bind(
    node: Node, inputs: Inputs, solve: Callable[[Inputs], list[Shape]], bounds: tuple[int, int]
) -> list[Shape]:
    """Dims for the numbers that `solve` will give. If there are more or fewer than for the example, binding fails."""
    dims = list(dict.fromkeys(dim for x in inputs if x for dim in x.dims()))
    example = size_class_in_charge().example
    counts = [len(each) for each in solve([x and x.with_numbers(example.of) for x in inputs])]

    @lru_cache(maxsize=1)
    def solved(*numbers: int) -> Shape:
        number_of = dict(zip(dims, numbers))
        results = solve([x and x.with_numbers(lambda extent: number_of.get(extent, extent)) for x in inputs])
        if list(map(len, results)) != counts:
            raise ExecutionError("the ranks are not those that were planned for")
        return sum(results, ())

    def entry(at: int) -> int:
        return applied(SolvedEntry(node, solved, at), dims, *bounds)

    return [tuple(map(entry, range(stop - count, stop))) for count, stop in zip(counts, accumulate(counts))]
