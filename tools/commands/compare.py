"""Backends against the reference, layer by layer; other runtimes by their outputs; a model against its float self."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from onert_py.errors import OptionError
from onert_py.testing.deviation import TOLERANCE
from onert_py.tools.accuracy.differences import Differences
from onert_py.tools.accuracy.noise import NoiseMeter
from onert_py.tools.arguments import add_session_arguments, backend_list, non_negative, session_options
from onert_py.tools.bench.peers import PEERS
from onert_py.tools.io.files import destination, write_files
from onert_py.tools.io.inputs import add_input_arguments
from onert_py.tools.io.packages import require_uncompiled
from onert_py.tools.io.samples import Samples
from onert_py.tools.report import Report
from onert_py.tools.report.comparisons import comparison_page, show_comparison
from onert_py.tools.report.noise import noise_page, show_noise
from onert_py.tools.report.terminal import joined


def add_arguments(parser: ArgumentParser) -> None:
    add_session_arguments(parser, f"what to compare with the reference: backends, and {joined(PEERS)} (cpu)")
    parser.set_defaults(backends="cpu")
    flag = parser.add_argument
    flag("--against", metavar="FLOAT_MODEL", help="show instead what quantization or float16 cost, tensor by tensor")
    flag("--tolerance", type=non_negative, default=TOLERANCE, help="as a share of the largest float (%(default)s)")
    flag("--save", type=destination, metavar="FILE", help="for the op that diverges first (divergence.npz)")
    flag("--html", type=destination, metavar="FILE", help="write times and errors as a page of charts")
    add_input_arguments(parser, takes_folder=True)


def execute(args: Namespace) -> Report:
    require_uncompiled(args.model)
    names = [name for name in dict.fromkeys(map(str.strip, args.backends.lower().split(","))) if name]
    if args.against is not None:
        return _against(args, names)
    if set(names) <= {"reference"}:
        raise OptionError("name something to compare with the reference, as in --backends reference,cpu")
    differences = Differences(args, [name for name in names if name != "reference"])
    evidence, files = differences.evidence(args.save or Path("divergence.npz"))
    report = differences.report() | evidence
    write_files(files | ({args.html: comparison_page(report)} if args.html else {}))
    return report


def _against(args: Namespace, names: list[str]) -> Report:
    require_uncompiled(args.against)
    if len(names) != 1 or names[0] in PEERS:
        raise OptionError("--against runs both models on one of our backends; name one, as in --backends cpu")
    meter = NoiseMeter(args.model, args.against, {"backends": backend_list(args), **session_options(args)})
    samples = Samples(args, meter.float_session)
    for sample in samples:
        meter.add(sample.feeds[0])
    report = {"model": args.model, "against": args.against, **meter.report(), **samples.report()}
    if not args.input:
        report["remarks"].append("The inputs were random, unlike those that scales are chosen for; give --input.")
    write_files({args.html: noise_page(report)} if args.html else {})
    return report


def show(report: Report) -> None:
    (show_noise if "against" in report else show_comparison)(report)
