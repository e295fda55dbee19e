"""Showing and clearing the cache of compiled code."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace

from onert_py.errors import OptionError
from onert_py.support.disk_cache import SECTIONS, bound_bytes, cache_folder, entries_of
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove every entry; loaded Sessions are not disturbed")


def execute(args: Namespace) -> Report:
    removed = {"removed": sum(map(_clear, SECTIONS))} if args.clear else {}
    return described() | removed


def _clear(section: str) -> int:
    entries = entries_of(section)
    for path in entries:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise OptionError(f"cannot remove {path}: {error.strerror}; run this as the cache's owner") from None
    return len(entries)


def described() -> Report:
    folder = cache_folder().absolute()
    sizes = {section: list(entries_of(section).values()) for section in SECTIONS}
    report: Report = {
        "folder": str(folder),
        "entries": sum(map(len, sizes.values())),
        "bytes": sum(map(sum, sizes.values())),
        "bound_bytes": bound_bytes(),
        "backends": {name: {"entries": len(each), "bytes": sum(each)} for name, each in sizes.items()},
        "bounds": {name: bound_bytes(name) for name in SECTIONS},
    }
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        report["unavailable"] = "it cannot be written, so every start compiles; set ONERT_PY_CACHE to another folder"
    return report


def show(report: Report) -> None:
    if "removed" in report:
        say(f"Removed {report['removed']} entries")
    say(report["folder"])
    for name, each in report["backends"].items():
        say(f"  {name}: {each['entries']} entries, {each['bytes'] / 2**20:.1f} of {report['bounds'][name] >> 20} MiB")
    if "unavailable" in report:
        say(f"  {report['unavailable']}")
