"""The values that a stream carries from the outputs of one run to the inputs of the next."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from onert_py.errors import OptionError
from onert_py.exec import HOST
from onert_py.exec.buffers import EXCHANGED_BYTES
from onert_py.exec.execution import GivenUp
from onert_py.interface import InputChecker, TensorInfo, position_of, shapes_agree
from onert_py.ir import Array
from onert_py.ir.types import smallest_shape

Feedback = Mapping[str, str] | Mapping[int, int] | Mapping[str | int, str | int]
Initial = Mapping[str, ArrayLike] | Mapping[int, ArrayLike] | Mapping[str | int, ArrayLike]


class Carried:
    """A value goes by its slot: the position of its input in the signature at which the stream was made."""

    def __init__(
        self, feedback: Feedback, initial: Initial, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
    ) -> None:
        self.sources = _sources(feedback, inputs, outputs)
        """For each slot that this signature writes, the position of the output."""
        self.slots = {slot: slot for slot in self.sources}
        """For each input of this signature that is fed back, by position and in order, the slot that it reads."""
        self.infos = {slot: inputs[slot] for slot in self.sources}
        self.values: dict[int, Array] = {}
        """All signatures share this dict."""
        self._output_names = {slot: outputs[source].name for slot, source in self.sources.items()}
        self._initial = _initial_values(initial, inputs, self.infos)
        self._note_outputs()
        self.reset()

    def for_signature(self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Carried:
        """The same values, read and written by whichever of these inputs and outputs have the feedback's names."""
        slots = {info.name: slot for slot, info in self.infos.items()}
        positions = {info.name: at for at, info in enumerate(outputs)}
        other = copy.copy(self)
        other.slots = {at: slots[info.name] for at, info in enumerate(inputs) if info.name in slots}
        other.sources = {slot: positions[name] for slot, name in self._output_names.items() if name in positions}
        for at, slot in other.slots.items():
            _require_fit("the other signature's", self.infos[slot], inputs[at])
        for slot, source in other.sources.items():
            _require_fit("output", outputs[source], self.infos[slot])
        other._note_outputs()
        return other

    def insert_into(self, arrays: list[Array]) -> list[Array]:
        """From the inputs that a caller gives to all of them."""
        for at, slot in self.slots.items():
            arrays.insert(at, self.values[slot])
        return arrays

    def keep(self, results: Sequence[Array] | Mapping[int, Array], are_own: bool = False) -> None:
        """Results that nothing else will hold need no copy, but each slot needs memory of its own."""
        for slot, source in self.sources.items():
            is_kept = are_own and self.outputs[source] == 1
            self.values[slot] = results[source] if is_kept else _copy_to_carry(results[source])

    def _note_outputs(self) -> None:
        self.outputs = Counter(self.sources.values())
        """The positions of those that are fed back, each with the number of its slots."""
        pairs = ((self.sources[slot], at) for at, slot in self.slots.items() if slot in self.sources)
        self.given_up: GivenUp = tuple(pair for pair in pairs if self.outputs[pair[0]] == 1)

    def reset(self) -> None:
        cure = "declare it with input_shapes, or give its first value in initial"
        self.restore(
            [self._initial[slot] if slot in self._initial else zeros(x, cure) for slot, x in self.infos.items()]
        )

    def restore(self, values: Sequence[Array]) -> None:
        """In the order of the slots."""
        self.values.update(zip(self.infos, map(_copy_to_carry, values)))


def zeros(info: TensorInfo, cure: str) -> Array:
    """Real zeros, with every dynamic dimension as 1."""
    if info.shape is None:
        raise OptionError(f"input {info} needs a shape; {cure}")
    return info.quantize(np.zeros(smallest_shape(info.shape), info.dtype))


def _sources(feedback: Feedback, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> dict[int, int]:
    if not isinstance(feedback, Mapping):
        raise OptionError("feedback takes a dict from outputs to the inputs that they feed, as in {'stateN': 'state'}")
    sources = {position_of(to, inputs, "input"): position_of(of, outputs, "output") for of, to in feedback.items()}
    if len(sources) < len(feedback):
        raise OptionError(f"the feedback {dict(feedback)} feeds an input twice")
    for at, source in sources.items():
        _require_fit("output", outputs[source], inputs[at])
    return dict(sorted(sources.items()))


def _require_fit(kind: str, given: TensorInfo, wanted: TensorInfo) -> None:
    if (given.dtype, given.quantization) != (wanted.dtype, wanted.quantization):
        is_quantized = given.quantization or wanted.quantization
        cure = "; they need the same quantization, or else float_io=True" if is_quantized else ""
        raise OptionError(f"{kind} {given} cannot feed input {wanted}{cure}")
    if not shapes_agree(given.shape, wanted.shape):
        raise OptionError(f"{kind} {given} cannot feed input {wanted}, whose shape differs")


def _initial_values(initial: Initial, inputs: Sequence[TensorInfo], fed: Mapping[int, TensorInfo]) -> dict[int, Array]:
    if not isinstance(initial, Mapping):
        raise OptionError("initial takes a dict from inputs that are fed back to their first values")
    given = {position_of(key, inputs, "input"): value for key, value in initial.items()}
    if len(given) < len(initial):
        raise OptionError("initial has two values for one input; give it by name or by position, not both")
    for at in given:
        if at not in fed:
            raise OptionError(f"initial has a value for input {inputs[at]}, which is not fed back; add it to feedback")
    arrays = InputChecker([inputs[at] for at in given]).arrays(list(given.values()))
    return {at: array.copy() for at, array in zip(given, arrays)}


def _copy_to_carry(result: Array) -> Array:
    """Kernels read a large one where it lies."""
    return HOST.copy_of(result) if result.nbytes >= EXCHANGED_BYTES else result.copy()
