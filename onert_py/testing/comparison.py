"""Checking backends against `reference`: the final outputs, and each compiled layer on its own."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onert_py.compiler.backend_manager import load_backends
from onert_py.compiler.passes.folding import ConstantFolding
from onert_py.exec.observers import Observer, Values
from onert_py.exec.profile import TimingObserver
from onert_py.interface import Inputs
from onert_py.ir import Array, Model, Node, Operand, Tensor
from onert_py.ir.model import with_subgraphs
from onert_py.loaders import Request, load
from onert_py.options import Options, backend_list
from onert_py.plugin.custom import op_types
from onert_py.session import Session
from onert_py.testing.deviation import TOLERANCE, Deviation, deviation

_TIMED_RUNS, _TIMED_SECONDS = 3, 1.0


@dataclass(frozen=True)
class Layer:
    """One compiled operation, against the file's operators that it stands for, run on the same inputs."""

    op: str
    backend: str
    origin: tuple[int, ...]
    tensor: str
    """The name of its first output, or of the one that differs."""
    error: float
    equal: bool
    ms: float
    reference_ms: float


@dataclass(frozen=True)
class Divergence:
    layer: Layer
    inputs: list[Array]
    """In the operation's order, without the weights of a fused one."""
    outputs: list[Array]
    expected: list[Array]
    operators: tuple[int, ...] = ()
    """Those of the main graph that it lies in: the layer's origin, or that of the If or While round it."""

    def __str__(self) -> str:
        layer = self.layer
        operators = f" (operator {', '.join(map(str, layer.origin))})" if layer.origin else ""
        return (
            f"{layer.op}{operators} on {layer.backend} diverges first: tensor {layer.tensor!r}, error {layer.error:.3g}"
        )


@dataclass(frozen=True)
class BackendResult:
    backend: str
    error: float
    """Of the final outputs."""
    equal: bool
    """The final outputs and every layer."""
    ms: float
    layers: list[Layer]
    divergence: Divergence | None
    only_roundings: bool = False
    """The outputs differ, though they are the very ones that its layers gave, each of them within the tolerance."""

    def __str__(self) -> str:
        verdict = self.divergence or ("equal" if self.equal else "each layer is equal, but the outputs differ")
        cause = ", because the model amplifies the roundings of its float layers" if self.only_roundings else ""
        return f"{self.backend}: {verdict}{cause}"


@dataclass(frozen=True, repr=False)
class Comparison:
    """True if every backend equals the reference."""

    results: list[BackendResult]
    expected: list[Array]
    reference_ms: float

    def __bool__(self) -> bool:
        return all(result.equal for result in self.results)

    def __repr__(self) -> str:
        return "; ".join(map(str, self.results))


def compare(
    model: str | os.PathLike[str] | bytes,
    inputs: Inputs,
    backends: str | Sequence[str] = "cpu",
    *,
    tolerance: float = TOLERANCE,
    **options: Any,
) -> Comparison:
    """Compare each of `backends` with `reference`. `options` go to every Session.

    Integers must be the same. Floats may differ by `tolerance` times the largest expected magnitude of their tensor.
    """
    return Comparer(model, backends, tolerance, options).compare(inputs)


class Comparer:
    """Compiles once, to compare on any number of inputs. Each is run from the model's initial state."""

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        backends: str | Sequence[str],
        tolerance: float,
        options: Mapping[str, Any],
    ) -> None:
        options = {**options, "executor": "Linear"}  # so that "first" has a meaning
        unpinned = {name: value for name, value in options.items() if name not in ("strict", "op_backends")}
        self.reference = Session(model, "reference", **unpinned)
        request = Request(options.get("signature"), op_types(options.get("custom_kernels", ())))
        self._source, self._tolerance = _Source(load(model, request)), tolerance
        self._sessions = []
        for backend in [backends] if isinstance(backends, str) else backends:
            # A backend that is missing must not pass by falling back to the reference.
            load_backends(Options(backend_list(backend), strict=True, device=options.get("device")))
            self._sessions.append((backend, Session(model, backend, **options)))

    def compare(self, inputs: Inputs) -> Comparison:
        expected, reference_ms = _timed_run(self.reference, inputs)
        results = []
        for backend, session in self._sessions:
            outputs, ms = _timed_run(session, inputs)
            final = deviation(outputs, expected, self._tolerance)
            layers, divergence, checked = _check_layers(session, inputs, self._source, self._tolerance)
            is_equal = final.equal and not divergence
            has_roundings = not divergence and any(layer.error for layer in layers)
            only_roundings = not is_equal and has_roundings and deviation(outputs, checked, 0).equal
            results.append(BackendResult(backend, final.error, is_equal, ms, layers, divergence, only_roundings))
        return Comparison(results, expected, reference_ms)


def _timed_run(session: Session, inputs: Inputs) -> tuple[list[Array], float]:
    """The first run's outputs, and the best time of a few. A slow run is not worth repeating."""
    runs: list[tuple[list[Array], float]] = []
    while len(runs) <= _TIMED_RUNS and sum(seconds for _, seconds in runs) < _TIMED_SECONDS:
        session.reset()
        start = time.perf_counter()
        outputs = session.run(inputs)
        runs.append((outputs, time.perf_counter() - start))
    return runs[0][0], min(seconds for _, seconds in runs) * 1000


def _check_layers(
    session: Session, inputs: Inputs, source: _Source, tolerance: float
) -> tuple[list[Layer], Divergence | None, list[Array]]:
    """With the outputs of the run that was checked."""
    timer = TimingObserver()
    for _ in range(_TIMED_RUNS):
        session.reset()
        session.observe(inputs, timer)
    checker = _LayerChecker(source, tolerance, timer.by_node())
    session.reset()
    outputs = session.observe(inputs, checker)
    return list(checker.layers.values()), checker.divergence, outputs


class _LayerChecker(Observer):
    def __init__(self, source: _Source, tolerance: float, seconds: Mapping[Node, float]) -> None:
        self._source, self._tolerance, self._seconds = source, tolerance, seconds
        self._inputs: dict[Operand, Array] = {}
        self._callers: list[Node] = []
        self.layers: dict[Node, Layer] = {}
        self.divergence: Divergence | None = None

    def node_begin(self, node: Node, values: Values) -> None:
        if node.op.subgraphs:
            self._callers.append(node)
        if _is_checkable(node):
            self._inputs = {operand: values(operand) for operand in node.present_inputs}

    def node_end(self, node: Node, values: Values) -> None:
        if node.op.subgraphs:
            self._callers.pop()
        if not _is_checkable(node):
            return
        outputs = [values(operand) for operand in node.outputs]
        start = time.perf_counter()
        expected = self._source.evaluate(node, self._inputs)
        reference_ms = (time.perf_counter() - start) * 1000
        found = [deviation([ours], [right], self._tolerance) for ours, right in zip(outputs, expected)]
        worst, operand = max(zip(found, node.outputs), key=lambda pair: _severity(pair[0]))
        timed = self._seconds.get(node, 0) * 1000, reference_ms
        layer = Layer(node.op.label, node.backend, node.origin, operand.name, worst.error, worst.equal, *timed)
        self.layers[node] = max(self.layers.get(node, layer), layer, key=_severity)  # a loop runs it many times
        if not layer.equal and not self.divergence:
            operators = (self._callers[0] if self._callers else node).origin
            self.divergence = Divergence(layer, list(self._inputs.values()), outputs, expected, operators)


def _is_checkable(node: Node) -> bool:
    """State, custom kernels and control flow have one implementation. The layers inside a subgraph are checked."""
    return node.op.pure and not node.op.subgraphs and bool(node.outputs)


def _severity(result: Deviation | Layer) -> tuple[bool, float]:
    return not result.equal, result.error


class _Source:
    """The model as it was loaded, so that a fault in a fusion shows as well as one in a kernel."""

    def __init__(self, model: Model) -> None:
        graphs = with_subgraphs(model.roots)
        for graph in graphs:
            ConstantFolding().apply(graph)
        self._producers = {out: node for graph in graphs for node in graph.nodes for out in node.outputs}
        operands = {*self._producers, *(operand for graph in graphs for operand in graph.inputs)}
        counts = Counter(map(_identity, operands))
        self._operands = {_identity(x): x for x in operands if x.index is not None and counts[_identity(x)] == 1}

    def evaluate(self, node: Node, inputs: Mapping[Operand, Array]) -> list[Array]:
        """What the node's origin gives. A node that does not begin and end at tensors of the file defines itself."""
        known = {self._operands.get(_identity(operand)): array for operand, array in inputs.items()}

        def value(operand: Operand) -> Array:
            if operand.data is not None:
                return operand.data
            if operand not in known:
                producer = self._producers[operand]
                if not set(producer.origin) & set(node.origin) or not _is_checkable(producer):
                    raise KeyError(operand)
                known.update(
                    zip(producer.outputs, _evaluated(producer, {x: value(x) for x in producer.present_inputs}))
                )
            return known[operand]

        try:
            return [value(self._operands[_identity(operand)]) for operand in node.outputs]
        except KeyError:
            return _evaluated(node, inputs)


def _identity(operand: Operand) -> tuple[object, ...]:
    """What a tensor of the file keeps through compilation."""
    return operand.index, operand.name, operand.element


def _evaluated(node: Node, inputs: Mapping[Operand, Array]) -> list[Array]:
    return node.evaluate([Tensor.holding(inputs[x], x.element) if x else None for x in node.inputs])
