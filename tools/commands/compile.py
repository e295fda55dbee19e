"""Compiling a model ahead of time, for a machine that has no LLVM."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from onert_py.backends.cpu.host import default_threads
from onert_py.backends.cpu.target import PROCESSORS
from onert_py.compiler.aot.package import Order, compile_package
from onert_py.errors import OptionError
from onert_py.options import MAX_THREADS, Options
from onert_py.tools.arguments import add_scaling_arguments, shape_list, whole_number
from onert_py.tools.io.frames import add_camera_arguments, camera_of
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
    flag("--signature", metavar="NAME", help="the only entry point to compile")
    flag("--outputs", nargs="+", metavar="NAME", help="the only outputs to compute")
    flag("--shape_prepare", type=shape_list, metavar="JSON", help="input shapes, as in '[0, [4, 16, 16, 1]]'")
    flag("--shape_limit", type=shape_list, metavar="JSON", help="the largest shapes of dynamic inputs")
    flag("--shape_run", type=shape_list, action="append", metavar="JSON", help="shapes that runs will have; repeatable")
    flag("--fp16", action="store_true", help="half-precision arithmetic, if the target has it")
    flag("--optimize", choices=["size", "speed"], default="size", help="speed lets the weights grow severalfold (size)")
    add_scaling_arguments(add_camera_arguments(parser))


def _counts(text: str) -> list[int]:
    counts = list(map(whole_number(1), text.split(",")))
    if max(counts) > MAX_THREADS:
        raise ArgumentTypeError(f"the limit is {MAX_THREADS} threads, not {max(counts)}")
    return counts


def execute(args: Namespace) -> Report:
    require_new_package(args.output)
    require_uncompiled(args.model)
    if (args.mean or args.std) and not args.camera:
        raise OptionError("--mean and --std scale a camera's frames; add --camera FORMAT")
    counts = args.threads or [*_THREAD_COUNTS, default_threads() if args.target == "host" else 1]
    options = Options(target=args.target, fp16=args.fp16, small_weights=args.optimize == "size")
    shapes = args.shape_prepare, args.shape_limit or [], args.shape_run or []
    order = Order(args.model, options, sorted({1, *counts}), args.signature, *shapes, args.outputs, camera_of(args))
    package = compile_package(order)
    files, description = package.files, package.program.description
    if not (args.signature or args.shape_prepare or args.shape_limit or args.outputs or args.camera):  # else no fit
        files |= case_files(args.model)
    write_package(args.output, files)
    return {
        "package": str(args.output),
        **{key: description[key] for key in ("target", "architecture", "features")},
        "threads": list(map(int, description["graphs"])),
        "bulk_ops": [op["operators"] for op in description.get("ops") or description["signatures"]],
        "not_compiled": list(package.not_compiled),
        "files": {name: len(content) for name, content in files.items()},
    }


def show(report: Report) -> None:
    say(f"Wrote {report['package']} for {report['architecture']} with {' '.join(report['features'])}")
    say(*(f"  {name}: {size:,} bytes" for name, size in report["files"].items()))
    say(f"Bulk ops: {len(report['bulk_ops'])}", f"Threads: {joined(report['threads'])}")
    if report["not_compiled"]:
        say(f"Left to the reference backend: {', '.join(report['not_compiled'])}")
