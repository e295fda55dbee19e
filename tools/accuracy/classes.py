"""How often a classifier is right, on a data set with a folder for each class."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from onert_py.errors import InputError
from onert_py.ir import Array
from onert_py.session import Session
from onert_py.tools.report import Report

_NUMBERED = re.compile(r"(n?\d+)[\s:,;.]+(.+)")
"""A line that starts with its class number, or with ImageNet's word number."""


@dataclass(frozen=True)
class Classifier:
    """The output that holds one list of scores."""

    position: int
    classes: int
    labels: Sequence[str]

    @classmethod
    def of(cls, session: Session, outputs: Sequence[Array], labels: Sequence[str]) -> Classifier | None:
        found = []
        for position, (about, array) in enumerate(zip(session.metadata.outputs, outputs)):
            names = labels or about.labels
            if is_list_of_scores(array) and not about.holds_class_numbers and (len(names) == array.size or not labels):
                found.append(cls(position, array.size, names if len(names) == array.size else ()))
        labelled = [each for each in found if each.labels]
        return labelled[0] if labelled else found[0] if found and len(outputs) == 1 else None

    def scores(self, session: Session, windows: Sequence[Sequence[Array]]) -> Array:
        """The mean over the windows of a sound."""
        info = session.outputs[self.position]
        return np.mean([info.dequantize(outputs[self.position]).ravel() for outputs in windows], axis=0, dtype=float)


def is_list_of_scores(array: Array) -> bool:
    return array.dtype.kind in "iuf" and array.size == max(array.shape, default=0) > 1


@dataclass(frozen=True)
class Truth:
    classes: Mapping[str, int]
    """By file. One that lies outside the classes' folders has none."""
    method: str
    """How folders became classes, or why they did not."""


def truth_of(files: Sequence[str], classifier: Classifier) -> Truth:
    """The classes' folders may lie at any one depth, as in val/cat/."""
    folders = {name: Path(name).parts[:-1] for name in files}
    depths = range(max(map(len, folders.values())))
    levels = [{name: parts[depth] for name, parts in folders.items() if len(parts) > depth} for depth in depths]
    by_label = _label_index(classifier.labels)
    by_number = {str(number): {number} for number in range(classifier.classes)}
    for index, method in ((by_label, "the labels that they name"), (by_number, "their numbers")):
        for level in levels:
            if any(_key(folder) in index for folder in set(level.values())):
                classes = {folder: _class_of(folder, index) for folder in dict.fromkeys(level.values())}
                return Truth({name: classes[folder] for name, folder in level.items()}, method)
    for level in () if classifier.labels else levels:
        if len(order := sorted(set(level.values()))) == classifier.classes:
            classes = {folder: at for at, folder in enumerate(order)}
            method = "their alphabetical order, as in Keras and torchvision (--labels overrides that)"
            return Truth({name: classes[folder] for name, folder in level.items()}, method)
    cure = "name the folders as the labels are, or by class number" if classifier.labels else "give --labels"
    return Truth({}, f"no folder names one of the {classifier.classes} classes; {cure}" if levels else "")


def _label_index(labels: Sequence[str]) -> Mapping[str, set[int]]:
    """A whole line wins over a part of another: its number, its text, or one of its synonyms."""
    wholes, parts = defaultdict(set), defaultdict(set)
    for number, label in enumerate(labels):
        wholes[_key(label)].add(number)
        numbered = _NUMBERED.fullmatch(label)
        for part in (*(numbered.groups() if numbered else ()), *(numbered[2] if numbered else label).split(",")):
            parts[_key(part)].add(number)
    return {key: numbers for key, numbers in (parts | wholes).items() if key}


def _key(name: str) -> str:
    """Without what differs between a label and its folder: case, separators, quotes, leading zeros, macOS's accents."""
    words = re.findall(r"""[^\s_\-"',;/]+""", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(word.lstrip("0") or "0" if word.isdecimal() else word for word in words)


def _class_of(folder: str, index: Mapping[str, set[int]]) -> int:
    numbers = sorted(index.get(_key(folder), ()))
    if len(numbers) > 1:
        raise InputError(f"the folder {folder!r} fits the classes {numbers}; give --labels that tell them apart")
    if not numbers:
        hint = "".join(f" (perhaps {name!r})" for name in get_close_matches(_key(folder), index, n=1))
        raise InputError(
            f"the folder {folder!r} names no class, as others beside it do; rename it{hint} or move it out"
        )
    return numbers[0]


def place_of(true_class: int, scores: Array) -> int:
    """From 1. Among equal scores the lower class comes first, as with argmax."""
    return 1 + int(np.flatnonzero(np.argsort(-scores, kind="stable") == true_class)[0])


def accuracy(files: Sequence[Report], labels: Sequence[str]) -> Report:
    """From the entries that have a "class" and its "place"."""
    places = defaultdict(list)
    for file in files:
        places[file["class"]].append(file["place"])
    classes = [
        {"class": number, "label": labels[number] if labels else None, **_shares(places[number])}
        for number in sorted(places)
    ]
    return {**_shares([file["place"] for file in files]), "classes": classes}


def _shares(places: Sequence[int]) -> Report:
    hits = {f"top_{count}": sum(place <= count for place in places) / len(places) for count in (1, 5)}
    return {"files": len(places), **hits}
