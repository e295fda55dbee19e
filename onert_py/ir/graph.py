"""Operands, the nodes that connect them, and graphs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.ir.op import Op
from onert_py.ir.types import Array, Element, Shape, Tensor, whole_numbers

Result = TypeVar("Result")


@dataclass(eq=False)
class Operand:
    """A tensor of one graph. Unless it is an input or holds `data`, exactly one node writes it."""

    element: Element
    shape: Shape | None = None
    """As declared: DYNAMIC where a dimension varies, None if even the rank is unknown. Binding finds the real one."""
    name: str = ""
    index: int | None = None
    """Its position among the tensors of the model file."""
    data: Array | None = field(default=None, repr=False)

    @classmethod
    def constant(cls, data: Array, element: Element | None = None, name: str = "") -> Operand:
        return cls(element or Element(data.dtype), data.shape, name, data=data)

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    @property
    def tensor(self) -> Tensor:
        """The value of a constant."""
        assert self.data is not None
        return Tensor.holding(self.data, self.element)


@dataclass(eq=False)
class Node:
    """One use of an op. An optional input that is left out is None."""

    op: Op
    inputs: list[Operand | None]
    outputs: list[Operand]
    origin: tuple[int, ...] = ()
    """The indices, in the model file, of the operators that this node stands for."""
    name: str = ""
    backend: str = ""
    reason: str = ""
    """Why the node is on that backend."""
    code: str = ""
    """The type of its operator, as the model file names it."""
    pin: str = ""
    """The backend that the user chose for it."""

    @property
    def present_inputs(self) -> list[Operand]:
        return [operand for operand in self.inputs if operand]

    @property
    def output(self) -> Operand:
        return self.outputs[0]

    def input(self, index: int) -> Operand:
        operand = self.inputs[index]
        assert operand is not None
        return operand

    def optional_input(self, index: int) -> Operand | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def infer(self, inputs: Sequence[Tensor | None]) -> list[Tensor]:
        """The outputs, without their values."""
        with self.blamed(inputs):
            result = self.op.infer(*inputs)
            shapes = [whole_numbers(shape) for shape in (result if isinstance(result, list) else [result])]
            if any(extent < 0 for shape in shapes for extent in shape):
                raise ValueError(f"the result would have the shape {list(shapes[0])}")
            return [Tensor(out.element, shape) for out, shape in zip(self.outputs, self._counted(shapes))]

    def evaluate(self, inputs: Sequence[Tensor | None]) -> list[Array]:
        # Overflow and NaN are results like any other, as they are in native code.
        with self.blamed(), np.errstate(all="ignore"):
            result = self.op.evaluate(self.output.element, *inputs)
            arrays = self._counted(result if isinstance(result, list) else [result])
            return [np.asarray(array).astype(out.element.dtype, copy=False) for out, array in zip(self.outputs, arrays)]

    @contextmanager
    def blamed(self, inputs: Sequence[Tensor | None] = ()) -> Iterator[None]:
        """Report an op's or NumPy's complaint as an ExecutionError that names this node, and any inputs."""
        try:
            yield
        except MemoryError as error:
            raise ExecutionError(f"{self}: there is not enough memory; use smaller inputs or free memory") from error
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            given = [
                f"{repr(x.name) if x.name else 'one of'} {list(tensor.shape)}"
                for x, tensor in zip(self.inputs, inputs)
                if x and tensor
            ]
            context = f"; its inputs are {', '.join(given[:8])}" if given else ""
            raise ExecutionError(f"{self}: {error}{context}") from error

    def _counted(self, results: list[Result]) -> list[Result]:
        """A node may leave out an op's trailing outputs."""
        if len(results) < len(self.outputs):
            raise ValueError(f"it gives {len(results)} outputs, but the model expects {len(self.outputs)}")
        return results

    def __str__(self) -> str:
        return f"{self.op.label} (operator {', '.join(map(str, self.origin))})" if self.origin else self.op.label


@dataclass(eq=False)
class Graph:
    """Closed: its nodes read only its inputs, constants and the outputs of earlier nodes."""

    inputs: list[Operand] = field(default_factory=list)
    outputs: list[Operand] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list, repr=False)
    """In an order in which they can run."""
    name: str = ""


class Links:
    """Who writes and who reads each operand of a graph."""

    def __init__(self, graph: Graph) -> None:
        self.producer: dict[Operand, Node] = {}
        self.consumers: dict[Operand, list[Node]] = defaultdict(list)
        self.graph_outputs = set(graph.outputs)
        for node in graph.nodes:
            self.add(node)

    def add(self, node: Node) -> None:
        self.producer.update(dict.fromkeys(node.outputs, node))
        for operand in node.present_inputs:
            self.consumers[operand].append(node)

    def remove(self, node: Node) -> None:
        for operand in node.outputs:
            del self.producer[operand]
        for operand in node.present_inputs:
            self.consumers[operand].remove(node)

    def is_dead(self, node: Node) -> bool:
        return node.op.pure and not any(self.consumers[out] or out in self.graph_outputs for out in node.outputs)

    def sole_feeder(self, operand: Operand | None, consumer: Node) -> Node | None:
        """The producer of `operand`, if it has no other output and only `consumer` needs it."""
        if operand is None or operand in self.graph_outputs:
            return None
        readers = self.consumers[operand]
        if not readers or any(reader is not consumer for reader in readers):
            return None
        producer = self.producer.get(operand)
        return producer if producer and len(producer.outputs) == 1 else None


def needed_for(outputs: Iterable[Operand], nodes: Sequence[Node]) -> list[Node]:
    """The nodes that the outputs depend on, and those that touch state."""
    needed, alive = set(outputs), []
    for node in reversed(nodes):
        if not node.op.pure or needed.intersection(node.outputs):
            needed.update(node.present_inputs)
            alive.append(node)
    return alive[::-1]


def computed_for(outputs: Iterable[Operand], nodes: Sequence[Node]) -> list[Node]:
    """All but the nodes of whose results nothing reads more than the shape."""
    valued, measured, alive = set(outputs), set[Operand](), []
    for node in reversed(nodes):
        if node.op.pure and valued.isdisjoint(node.outputs) and not measured.isdisjoint(node.outputs):
            measured.update(node.present_inputs)
            valued.update(filter(None, map(node.optional_input, node.op.shape_inputs)))
        else:
            (valued if node.op.reads_values else measured).update(node.present_inputs)
            alive.append(node)
    return alive[::-1]
