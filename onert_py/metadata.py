"""What a model's author says about it. That can be wrong, so only a Camera's default scaling relies on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class TensorMetadata:
    name: str = ""
    description: str = ""
    labels: tuple[str, ...] = field(default=(), repr=False)
    """One for each position along an axis or, where the tensor holds class numbers, for each number."""
    holds_class_numbers: bool = False
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    """A pixel p is given as (p - mean) / std, with one pair for all channels or one for each."""
    sample_rate: int | None = None


@dataclass(frozen=True)
class Metadata:
    name: str = ""
    description: str = ""
    version: str = ""
    author: str = ""
    license: str = ""
    properties: Mapping[str, str] = field(default_factory=dict)
    inputs: tuple[TensorMetadata, ...] = ()
    outputs: tuple[TensorMetadata, ...] = ()


MetadataSource = Callable[[], Metadata]
"""Most programs never ask for the metadata, so it is read on demand. It may lack the last inputs and outputs."""


def rearranged(source: MetadataSource, inputs: Iterable[int | None], outputs: Iterable[int | None]) -> Metadata:
    """The metadata for other inputs and outputs, each given as its position among the old ones, if it has one."""
    old = source()
    return replace(
        old,
        inputs=tuple(entry_at(old.inputs, at) for at in inputs),
        outputs=tuple(entry_at(old.outputs, at) for at in outputs),
    )


def entry_at(entries: Sequence[TensorMetadata], position: int | None) -> TensorMetadata:
    return TensorMetadata() if position is None or position >= len(entries) else entries[position]


def label_lines(content: bytes) -> tuple[str, ...]:
    """The labels of a file that has one on each line. A blank line keeps its place."""
    text = content.decode("utf-8-sig").rstrip().replace("\r\n", "\n").replace("\r", "\n")
    return tuple(line.strip() for line in text.split("\n")) if text else ()
