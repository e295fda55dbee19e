"""Writing out the C library that runs compiled packages."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from onert_py.tools.io.packages import require_new_package, write_package
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import say

_SOURCES = Path(__file__).parents[1] / "c_library"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="PATH", help="a new folder or .zip file")


def execute(args: Namespace) -> Report:
    require_new_package(args.output)
    paths = sorted(path for path in _SOURCES.rglob("*") if path.is_file())
    files = {path.relative_to(_SOURCES).as_posix(): path.read_bytes() for path in paths}
    write_package(args.output, files)
    return {"folder": str(args.output), "files": list(files)}


def show(report: Report) -> None:
    say(f"Wrote {len(report['files'])} files to {report['folder']}. In that folder, this builds the example:")
    say("  cc -O2 -I. example/run_package.c *.c -lpthread -o run_package")
