"""Whether another runtime differs from the reference only in how it rounds quantized values.

A value that is rounded the other way moves others in the next layer, so the outputs alone cannot tell that from a
fault. The model is therefore cut at each rounding, and the reference computes every piece from the peer's own values.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Node
from onert_py.session import Session
from onert_py.testing.deviation import deviation
from onert_py.tools.editing import Key, ModelFile

_LEEWAY = 2
"""A peer may fuse less when it has to show its tensors. It must still be off by about as much, or that hid a fault."""


@dataclass(frozen=True)
class Explanation:
    only_roundings: bool
    text: str


def explain(
    file: ModelFile,
    feed: Sequence[Array],
    run_peer: Callable[[bytes], list[Array]],
    error_of: Callable[[list[Array]], float],
    error: float,
    tolerance: float,
) -> Explanation | None:
    """None if the model rounds nothing, or if the peer's error goes away once it is watched."""
    cuts = _rounded_tensors(file)
    if not cuts:
        return None
    inputs = dict(zip(file.inputs, feed))
    shown = list(dict.fromkeys([*cuts, *file.outputs]))
    theirs = dict(zip(shown, run_peer(file.whole(inputs, shown))))
    given = inputs | {key: theirs[key] for key in cuts}
    ours = Session(file.whole(given, shown), "reference").run(list(given.values()))
    moved = []
    for key, right in zip(shown, ours):
        found = deviation([theirs[key]], [right], tolerance)
        if key in cuts and right.dtype.kind in "iu" and found.error <= 1:
            moved.append((int(np.sum(theirs[key] != right)), right.size))
        elif not found.equal:
            name, unit = file.loaded.tensors[key].name, " steps" if right.dtype.kind in "iu" else ""
            return Explanation(False, f"from the same inputs, tensor {name!r} is off by {found.error:.3g}{unit}")
    if error > _LEEWAY * error_of([theirs[key] for key in file.outputs]):
        return None
    return Explanation(True, _account(moved))


def _rounded_tensors(file: ModelFile) -> list[Key]:
    """Narrow integers, and the floats that an operator quantizes for itself."""
    hybrids = {at for node in file.loaded.main.nodes if _quantizes_its_input(node) for at in node.origin}
    read_by_hybrids = {key for at in hybrids for key in file.operators[at].inputs}
    return [
        key
        for key, operand in file.activations.items()
        if key not in file.inputs and (key in read_by_hybrids or _is_narrow(operand.element.dtype))
    ]


def _quantizes_its_input(node: Node) -> bool:
    has_integer_weights = any(x.is_constant and x.element.quantized for x in node.present_inputs)
    return has_integer_weights and getattr(node.op, "dynamic_range", None) is not None


def _is_narrow(dtype: np.dtype[np.generic]) -> bool:
    return dtype.kind in "iu" and dtype.itemsize <= 2


def _account(moved: Sequence[tuple[int, int]]) -> str:
    """From the number of values that are one step off, and of all values, in each integer tensor."""
    values = sum(count for count, _ in moved)
    tensors = sum(count > 0 for count, _ in moved)
    if not values:
        return "from the same inputs its layers agree, but floats that differ in their last bits are quantized apart"
    where = f"{values:,} of {sum(size for _, size in moved):,} values, in {tensors} of {len(moved)} tensors"
    return f"from the same inputs, no layer is more than one step off ({where}); later layers amplify that"
