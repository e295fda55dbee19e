"""What the formats have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onert_py.ir import Array, Model, Operand

Key = str | int
"""What the file calls a tensor: a name in ONNX, an index in tflite and circle."""


class FileOperator(NamedTuple):
    code: str
    inputs: Sequence[Key]
    outputs: Sequence[Key]


class ModelFile(ABC):
    """The main graph of a model, in the file's own terms."""

    suffix: str
    operators: Sequence[FileOperator]
    inputs: Sequence[Key]
    outputs: Sequence[Key]

    def __init__(self, loaded: Model) -> None:
        self.loaded = loaded
        self.activations = activations(loaded)

    @abstractmethod
    def edited(
        self, operators: Iterable[int], inputs: Mapping[Key, Array], outputs: Sequence[Key], values: Mapping[Key, Array]
    ) -> bytes:
        """A model of these operators and their weights. Its inputs have the types and shapes of these arrays.

        A tensor that is both written and among the inputs is cut in two: its readers get the input, and only the
        outputs can show what its writer made. `values` give the shapes of other tensors, where those are known.
        """

    def whole(self, inputs: Mapping[Key, Array], outputs: Sequence[Key]) -> bytes:
        return self.edited(range(len(self.operators)), inputs, outputs, {})


def activations(model: Model) -> dict[Key, Operand]:
    """The main graph's tensors that depend on its inputs or state, in the order in which they are computed."""
    varying = dict.fromkeys(model.main.inputs)
    for node in model.main.nodes:
        if not node.op.pure or any(operand in varying for operand in node.present_inputs):
            varying.update(dict.fromkeys(node.outputs))
    position = {operand: at for at, operand in enumerate(varying)}
    named = [(key, operand) for key, operand in model.tensors.items() if operand in position]
    return dict(sorted(named, key=lambda pair: position[pair[1]]))
