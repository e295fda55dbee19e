"""Compiling a model ahead of time, for a machine that has no LLVM."""

from __future__ import annotations

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from onert_py.backends.cpu.host import default_threads
from onert_py.backends.cpu.target import PROCESSORS
from onert_py.compiler.aot.package import DESCRIPTION, Order, compile_package
from onert_py.options import MAX_THREADS
from onert_py.tools.arguments import shape_list, whole_number
from onert_py.tools.io.packages import case_files, require_new_package, require_uncompiled, write_package
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import joined, say

_THREAD_COUNTS = (1, 2, 4)


def add_arguments(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("model", metavar="MODEL", help="an nnpackage (folder or zip) or a model file")
    flag("-o", "--output", required=True, type=Path, metavar="PATH", help="a new folder, or a new .zip file")
    targets = ["host", *PROCESSORS]
    flag("--target", type=str.lower, choices=targets, default="host", metavar="CPU", help=f"{joined(targets)} (host)")
    flag("--threads", type=_counts, metavar="LIST", help="the numbers of threads to plan for (1,2,4)")
    flag("--signature", metavar="NAME", help="the entry point")
    flag("--shape_prepare", type=shape_list, metavar="JSON", help="input shapes, as in '[0, [4, 16, 16, 1]]'")


def _counts(text: str) -> list[int]:
    counts = list(map(whole_number(1), text.split(",")))
    if max(counts) > MAX_THREADS:
        raise ArgumentTypeError(f"the limit is {MAX_THREADS} threads, not {max(counts)}")
    return counts


def execute(args: Namespace) -> Report:
    require_new_package(args.output)
    require_uncompiled(args.model)
    counts = args.threads or [*_THREAD_COUNTS, default_threads() if args.target == "host" else 1]
    order = Order(args.model, args.target, sorted({1, *counts}), args.signature, args.shape_prepare)
    files, reasons = compile_package(order)
    if not (args.signature or args.shape_prepare):  # else the case's inputs may not fit
        files |= case_files(args.model)
    write_package(args.output, files)
    description = json.loads(files[DESCRIPTION])
    return {
        "package": str(args.output),
        **{key: description[key] for key in ("target", "architecture", "features", "threads")},
        "bulk_ops": [op["operators"] for op in description["ops"]],
        "not_compiled": reasons,
        "files": {name: len(content) for name, content in files.items()},
    }


def show(report: Report) -> None:
    say(f"Wrote {report['package']} for {report['architecture']} with {' '.join(report['features'])}")
    say(*(f"  {name}: {size:,} bytes" for name, size in report["files"].items()))
    say(f"Bulk ops: {len(report['bulk_ops'])}", f"Threads: {joined(report['threads'])}")
    if report["not_compiled"]:
        say(f"Left to the reference backend: {', '.join(report['not_compiled'])}")
