"""The inputs that a command goes through: those of its flags, or the files of a folder."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from onert_py.errors import InputError, OptionError
from onert_py.session import Session
from onert_py.tools.io.inputs import MADE_UP, Feed, input_named_in, read_feeds
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import counted, joined

_PICTURES = ".avif .bmp .gif .heic .jfif .jpeg .jpg .pgm .png .ppm .tif .tiff .webp"
_SUFFIXES = {*_PICTURES.split(), ".wav", ".npy", ".npz"}
_LITTER = {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}
"""What systems leave in folders, besides hidden files."""
_MOST_FAILURES_AT_THE_START = 100
"""After so many, the cause is a flag or the model."""


class Sample(NamedTuple):
    name: str
    """Its path within the folder, if there is one."""
    feeds: list[Feed]
    """Several for the windows of a sound."""


class Samples:
    def __init__(self, args: Namespace, session: Session) -> None:
        self._args, self._session = args, session
        self._skipped: dict[str, str] = {}
        self._read = 0
        names = [info.name for info in session.inputs]
        self._prefixes = [f"{name}=" if (name := input_named_in(spec, names)) else "" for spec in args.input]
        paths = [spec.removeprefix(prefix) for spec, prefix in zip(args.input, self._prefixes)]
        folders = {at: path for at, path in enumerate(paths) if path not in MADE_UP and os.path.isdir(path)}
        if len(folders) > 1:
            raise OptionError(
                "--input takes one folder; for several inputs, fill it with .npz files that hold them all"
            )
        self._position = next(iter(folders), 0)
        self.folder = Path(paths[self._position]) if folders else None
        found = self._listed(self.folder) if self.folder else []
        self.files = [name for name in found if Path(name).suffix.lower() in _SUFFIXES]
        self._ignored = Counter(Path(name).suffix.lower() or "no suffix" for name in set(found) - set(self.files))
        if self.folder and not self.files:
            others = f", only files with {joined(sorted(self._ignored))}" if self._ignored else ""
            raise InputError(f"{self.folder} holds no pictures, .wav, .npy or .npz files{others}")

    def _listed(self, folder: Path) -> list[str]:
        """Links are followed, unless they lead back to a folder that they lie in."""

        def note(error: OSError) -> None:
            self._skipped[os.path.relpath(error.filename, folder)] = f"cannot list {error.filename}: {error.strerror}"

        names = []
        for root, inner, files in os.walk(folder, onerror=note, followlinks=True):
            here = Path(root).relative_to(folder)
            above = {(folder / each).resolve() for each in (here, *here.parents)}
            inner[:] = [name for name in inner if _is_content(name) and Path(root, name).resolve() not in above]
            names += [str(here / name) for name in files if _is_content(name)]
        return sorted(names, key=_natural_order)

    def __iter__(self) -> Iterator[Sample]:
        """A file of the folder that cannot be read is skipped, and report() says why."""
        if self.folder is None:
            yield Sample("", read_feeds(self._args, self._session))
            return
        for tried, name in enumerate(counted(self.files), 1):
            try:
                feeds = self._feeds_of(self.folder / name)
            except InputError as error:
                self._skipped[name] = str(error)
                if not self._read and tried == min(len(self.files), _MOST_FAILURES_AT_THE_START):
                    cause = self._skipped[self.files[0]]
                    raise InputError(f"none of the {tried} files tried in {self.folder} can be used: {cause}") from None
            else:
                self._read += 1
                yield Sample(name, feeds)

    def _feeds_of(self, path: Path) -> list[Feed]:
        if not os.path.isfile(path):
            raise InputError(f"{path} is a broken link, or no plain file")
        specs = list(self._args.input)
        specs[self._position] = f"{self._prefixes[self._position]}{path}"
        return read_feeds(Namespace(**vars(self._args) | {"input": specs}), self._session)

    def report(self) -> Report:
        if self.folder is None:
            return {}
        counts = {"read": self._read, "skipped": self._skipped, "ignored": dict(sorted(self._ignored.items()))}
        return {"data_set": {"folder": str(self.folder), **counts}}


def data_set_lines(report: Report) -> Sequence[str]:
    if not (found := report.get("data_set")):
        return []
    others = joined(f"{count} with {suffix}" for suffix, count in found["ignored"].items())
    summary = f"Files of {found['folder']}: {found['read']} used, {len(found['skipped'])} skipped"
    skipped = [f"Skipped {name}: {cause}" for name, cause in found["skipped"].items()]
    return [*skipped, f"{summary}; not inputs: {others}" if others else summary]


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Frame 2 comes before frame 10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))], name
