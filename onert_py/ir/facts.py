"""What holds for a graph's shapes in every run that succeeds. Loaders and transformers fold and fuse on this alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from onert_py.errors import ExecutionError
from onert_py.ir.dims import Condition, Oracle, Undecided, is_fixed, same, symbol
from onert_py.ir.graph import Graph, Node, Operand
from onert_py.ir.shapes import MAX_ENTRIES, evaluated_on_dims, inferred_on_dims, is_shape_arithmetic
from onert_py.ir.types import DYNAMIC, Array, Shape, Tensor

_MAX_CASES = 64


class Facts:
    """Each operand's shape in Dims, and the entries of the short integer ones. They outlive rewrites of the graph.

    `believed` gives the shape of an operand about which nothing has been inferred.
    """

    def __init__(self, believed: Callable[[Operand], Shape | None]) -> None:
        self._believed = believed
        self._tensors: dict[Operand, Tensor] = {}
        self._premises: dict[Node, object] = {}

    @classmethod
    def from_inputs(cls, main: Graph) -> Facts:
        """Only the declared shapes of the model's inputs are enforced.

        Those of other operands may be stale, as when a model's batch was made dynamic by editing its input, so of
        them only the rank is believed; and not even that of a scalar, as which files declare an unknown rank.
        """
        inputs = set(main.inputs)
        return cls(lambda x: x.shape if x in inputs else (DYNAMIC,) * len(x.shape) if x.shape else None)

    def tensor(self, operand: Operand) -> Tensor | None:
        """None if not even the rank is known."""
        if operand.is_constant:
            return operand.tensor
        if operand not in self._tensors and (shape := self._believed(operand)) is not None:
            self._tensors[operand] = Tensor(operand.element, tuple(symbol() if n == DYNAMIC else n for n in shape))
        return self._tensors.get(operand)

    def shape(self, operand: Operand) -> Shape | None:
        """As it would be declared."""
        tensor = self.tensor(operand)
        return tuple(extent if is_fixed(extent) else DYNAMIC for extent in tensor.shape) if tensor else None

    def entries(self, operand: Operand) -> Shape | None:
        tensor = self.tensor(operand)
        return None if tensor is None or tensor.values is None else tensor.entries()

    def numbers(self, operand: Operand) -> Array | None:
        """Its values, if they are the same in every run."""
        tensor = self.tensor(operand)
        return None if tensor is None or tensor.holds_dims else tensor.values

    def declare(self, operand: Operand, shape: Shape) -> None:
        """Add what a format's own rules say about the operand."""
        known = self._tensors.get(operand)
        if known and known.values is None and known.rank == len(shape):
            extents = (extent if n == DYNAMIC or is_fixed(extent) else n for extent, n in zip(known.shape, shape))
            self._tensors[operand] = Tensor(known.element, tuple(extents))

    def update(self, nodes: Iterable[Node]) -> None:
        """Infer what follows for the outputs. A node whose inputs cannot fit tells nothing: binding reports it."""
        for node in nodes:
            premises = [(x, x.is_constant or self.tensor(x)) for x in node.present_inputs], node.op, list(node.outputs)
            if self._premises.get(node) != premises and node.op.pure and not node.op.data_dependent:
                with suppress(Undecided, ExecutionError):
                    self._add(node)
                premises = [(x, x.is_constant or self.tensor(x)) for x in node.present_inputs], *premises[1:]
                self._premises[node] = premises

    def _add(self, node: Node) -> None:
        inputs = [self._input(x, at in node.op.shape_inputs) if x else None for at, x in enumerate(node.inputs)]
        is_symbolic = any(x and x.is_symbolic for x in inputs)
        outputs = _in_every_case(partial(inferred_on_dims, node, inputs)) if is_symbolic else node.infer(inputs)
        if is_shape_arithmetic(node) and all(map(_is_short, outputs)):
            with suppress(Undecided, ExecutionError):
                if node.op.reads_values:
                    inputs = [self._input(x, needs_values=True) if x else None for x in node.inputs]
                outputs = _in_every_case(partial(evaluated_on_dims, node, inputs))
        for operand, tensor in zip(node.outputs, outputs):
            if not (operand in self._tensors and _are_alike(self._tensors[operand], tensor)):
                self._tensors[operand] = tensor

    def _input(self, operand: Operand, needs_values: bool) -> Tensor:
        """Values that are needed but not known become symbols."""
        tensor = self.tensor(operand)
        if tensor is None:
            raise Undecided
        if needs_values and tensor.values is None:
            if not _is_short(tensor) or tensor.dtype.kind not in "ib":
                raise Undecided
            entries = [_unknown_entry(tensor) for _ in range(tensor.size)]
            tensor = self._tensors[operand] = Tensor.of_entries(tensor.element, tensor.shape, entries)
        return tensor


class _EachCase(Oracle):
    """Gives the answers that it was told to, and then says no, noting each case that this passes over."""

    def __init__(self, answers: dict[Condition, bool], untried: list[dict[Condition, bool]]) -> None:
        self._answers, self._untried = answers, untried

    def decide(self, condition: Condition) -> bool:
        if condition not in self._answers:
            self._untried.append({**self._answers, condition: True})
            self._answers[condition] = False
        return self._answers[condition]


def _in_every_case(compute: Callable[[], list[Tensor]]) -> list[Tensor]:
    """What the results have in common, whichever way the comparisons go. Cases that fail do not count."""
    untried: list[dict[Condition, bool]] = [{}]
    cases = []
    for _ in range(_MAX_CASES):
        with _EachCase(untried.pop(), untried).in_charge(), suppress(ExecutionError):
            cases.append(compute())
        if not untried:
            break
    if untried or not cases:
        raise Undecided
    return [_common(each) for each in zip(*cases)]


def _common(cases: tuple[Tensor, ...]) -> Tensor:
    def agreed(options: Iterable[Shape], unknown: Callable[[], int]) -> Shape:
        return tuple(each[0] if all(same(each[0], x) for x in each) else unknown() for each in zip(*options))

    first = cases[0]
    if any(case.rank != first.rank for case in cases):
        raise Undecided
    shape = agreed((case.shape for case in cases), symbol)
    if first.values is None or not is_fixed(*shape):
        return Tensor(first.element, shape)
    entries = agreed((case.entries() for case in cases), partial(_unknown_entry, first))
    return Tensor.of_entries(first.element, shape, entries)


def _unknown_entry(tensor: Tensor) -> int:
    return symbol(0, 1) if tensor.dtype.kind == "b" else symbol(*tensor.element.limits)


def _is_short(tensor: Tensor) -> bool:
    return is_fixed(*tensor.shape) and tensor.size <= MAX_ENTRIES


def _are_alike(a: Tensor, b: Tensor) -> bool:
    """Keeping the older of two such spares the nodes that read it another look."""
    if a.rank != b.rank or not all(map(same, a.shape, b.shape)):
        return False
    return b.values is None or (a.values is not None and all(map(same, a.entries(), b.entries())))
