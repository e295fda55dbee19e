"""Timing the variants of a model's layers on the device, each on the values that it met in a run."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from onert_py.backends.opencl.launcher import Launcher
from onert_py.backends.opencl.layers.base import Layer
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.backends.opencl.registry import layer_for
from onert_py.backends.opencl.table import TuningTable, key_of
from onert_py.backends.opencl.tuning import Tuning, choices
from onert_py.errors import DeviceError
from onert_py.exec import Observer
from onert_py.exec.observers import Values
from onert_py.ir import Array, Node, Op, Tensor
from onert_py.ir.shapes import Tensors

_LEAST_GAIN = 0.97
"""A variant must take at most this share of the best time so far. Less would be noise."""
_HOPELESS = 1.5
_ROUNDS, _ROUND_SECONDS, _MOST_REPEATS = 7, 0.002, 16
_TOLERANCE, _HALF_TOLERANCE = 1e-4, 1e-2
"""Over the result's largest magnitude. Variants sum in different orders."""


@dataclass
class Outcome:
    """What has become of one distinct layer."""

    key: str
    count: int
    """How many of the model's layers it stands for."""
    tuning: Tuning
    default_seconds: float
    seconds: float
    tried: int = 0
    rejected: int = 0
    """Variants that failed to build or run, or gave another result."""


class Recorder(Observer):
    """Keeps the first of each distinct layer that can be tuned, with its inputs."""

    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory
        self.benches: dict[str, Bench] = {}

    def node_begin(self, node: Node, values: Values) -> None:
        layer = layer_for(node) if node.backend == "opencl" else None
        if layer is None or layer.host_inputs:
            return
        key = key_of(node, self._memory.fp16)
        if key not in self.benches:
            inputs = Tensors(
                (x, Tensor.holding(values(x), x.element)) for x in node.present_inputs if not x.is_constant
            )
            self.benches[key] = Bench(layer, node, inputs, self._memory)
        self.benches[key].count += 1


class Bench:
    """A layer by itself, with buffers of its own."""

    def __init__(self, layer: type[Layer[Op]], node: Node, inputs: Tensors, memory: DeviceMemory) -> None:
        self._layer, self._node, self._memory = layer, node, memory
        self.count = 0
        steering = set(map(node.optional_input, node.op.shape_inputs))
        self._tensors = Tensors((x, t if x in steering else Tensor(t.element, t.shape)) for x, t in inputs.items())
        self._tensors.update(zip(node.outputs, node.infer(self._tensors.inputs_of(node))))
        self._places = {operand: memory.new_tensor(tensor) for operand, tensor in self._tensors.items()}
        for operand, tensor in inputs.items():
            self._places[operand].write(tensor.data)

    def layer(self, tuning: Tuning) -> Layer[Op]:
        layer = self._layer(self._node, self._memory, Tensors(), tuning)
        layer.pack()
        return layer

    def launcher(self, tuning: Tuning) -> Launcher:
        return self.layer(tuning).launcher(Tensors(self._tensors), self._places)

    def results(self, launcher: Launcher) -> list[Array]:
        outputs = [self._places[operand] for operand in self._node.outputs]
        for output in outputs:  # so that a variant cannot pass on what the last one left
            output.write(np.full(output.storage.shape, 85).astype(output.storage.element.dtype))
        launcher.enqueue()
        return [output.read() for output in outputs]

    def seconds(self, launcher: Launcher, repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            launcher.enqueue()
        self._memory.finish()
        return (time.perf_counter() - start) / repeats


class _Search:
    """For one layer, it changes one field at a time, and keeps what is faster."""

    def __init__(self, key: str, bench: Bench, default: Tuning, is_half: bool) -> None:
        self._bench, self._is_half = bench, is_half
        self._default = self._best = bench.launcher(default)
        self._expected = bench.results(self._default)
        self._seen = {self._default.signature}
        self.fields = bench.layer(default).tunable
        seconds = min(bench.seconds(self._default, 1) for _ in range(3))
        self._repeats = int(np.clip(_ROUND_SECONDS / seconds, 1, _MOST_REPEATS))
        self.outcome = Outcome(key, bench.count, default, seconds, seconds)

    def attempt(self, tuning: Tuning) -> None:
        try:
            launcher = self._bench.launcher(tuning)
            if launcher.signature in self._seen:
                return
            self._seen.add(launcher.signature)
            is_right = all(map(self._agrees, self._bench.results(launcher), self._expected))
        except DeviceError:
            is_right = False
        self.outcome.tried += 1
        self.outcome.rejected += not is_right
        if is_right:
            best, seconds = self._race(self._best, launcher)
            if seconds < _LEAST_GAIN * best:
                self._best, self.outcome.tuning = launcher, tuning

    def conclude(self, default: Tuning) -> None:
        """A second race against the default drops a winner that was only lucky."""
        outcome = self.outcome
        outcome.default_seconds, outcome.seconds = self._race(self._default, self._best)
        if self._best is self._default or outcome.seconds >= outcome.default_seconds:
            outcome.tuning, outcome.seconds = default, outcome.default_seconds

    def _race(self, holder: Launcher, challenger: Launcher) -> tuple[float, float]:
        """They take turns, so that a change of clock speed meets both."""
        held = challenged = np.inf
        for finished in range(_ROUNDS):
            if finished >= 2 and challenged > _HOPELESS * held:
                break
            held = min(held, self._bench.seconds(holder, self._repeats))
            challenged = min(challenged, self._bench.seconds(challenger, self._repeats))
        return held, challenged

    def _agrees(self, got: Array, expected: Array) -> bool:
        if expected.dtype.kind != "f":
            return np.array_equal(got, expected)
        tolerance = _HALF_TOLERANCE if self._is_half or expected.dtype == np.float16 else _TOLERANCE
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        return np.allclose(got, expected, rtol=0, atol=tolerance * largest, equal_nan=True)


class Tuner:
    def __init__(self, benches: dict[str, Bench], memory: DeviceMemory, table: TuningTable) -> None:
        self._device, self._table = memory.device, table
        searches = (_Search(key, bench, self._device.tuning, memory.fp16) for key, bench in benches.items())
        self._searches = sorted(searches, key=lambda search: -search.outcome.count * search.outcome.seconds)
        # A field at a time for all the layers, the slowest first. They share programs, and time may run out.
        self._trials = [
            (search, {name: value})
            for name, values in choices(self._device.abilities).items()
            for search in self._searches
            if name in search.fields
            for value in values
        ]

    def __len__(self) -> int:
        return len(self._trials)

    def __iter__(self) -> Iterator[None]:
        """One step for each trial. It starts from what the table has."""
        for search in self._searches:
            if known := self._table.entries.get(search.outcome.key):
                search.attempt(known)
        for search, change in self._trials:
            search.attempt(replace(search.outcome.tuning, **change))
            yield

    def conclude(self) -> list[Outcome]:
        """Save the winners, however many trials there have been."""
        for search in self._searches:
            search.conclude(self._device.tuning)
            self._table.entries[search.outcome.key] = search.outcome.tuning
        self._table.save()
        return [search.outcome for search in self._searches]
