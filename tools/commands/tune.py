"""Choosing the fastest variant of each of a model's layers on an OpenCL device."""

from __future__ import annotations

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

from onert_py.backends.opencl import OpenClBackend
from onert_py.errors import OptionError
from onert_py.options import Options
from onert_py.tools.arguments import add_session_arguments, backend_list, non_negative, open_session
from onert_py.tools.io.inputs import add_input_arguments, read_feeds
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import joined, progress, say, show_table

if TYPE_CHECKING:
    from onert_py.backends.opencl.tuner import Outcome, Tuner

PRINTS_AS_IT_WORKS = True


def add_arguments(parser: ArgumentParser) -> None:
    add_session_arguments(parser, "by priority (opencl,cpu)")
    flag = parser.add_argument
    flag("--seconds", type=non_negative, default=300, metavar="S", help="stop trying variants after this long (300)")
    add_input_arguments(parser)


def execute(args: Namespace) -> Report:
    backend = OpenClBackend(Options(device=args.device, fp16=args.fp16))
    from onert_py.backends.opencl.tuner import Recorder, Tuner

    backend.table.save()  # if it cannot be written, better to hear now
    recorder = Recorder(backend.memory)
    with progress("loading"), open_session(args, backends=backend_list(args) or "opencl;cpu") as session:
        session.observe(read_feeds(args, session)[0], recorder)
    if not recorder.benches:
        raise OptionError("no layer of this model runs on opencl; onert-py inspect --backends opencl,cpu says why")
    tuner = Tuner(recorder.benches, backend.memory, backend.table)
    deadline, trials = time.monotonic() + args.seconds, 0
    try:
        for _ in _with_progress(tuner):
            trials += 1
            if time.monotonic() >= deadline:
                break
    finally:
        outcomes = tuner.conclude()  # after Ctrl-C too
    default = asdict(backend.memory.device.tuning)
    return {
        "device": backend.memory.device.name,
        "table": str(backend.table.path),
        "is_complete": trials == len(tuner),
        "layers": [_described(outcome, default) for outcome in outcomes],
    }


def _with_progress(tuner: Tuner) -> Iterable[None]:
    from rich.console import Console
    from rich.progress import Progress

    # It is drawn between trials, since a thread of its own would disturb them.
    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False, disable=not sys.stderr.isatty())
    with bar:
        task = bar.add_task("tuning", total=len(tuner))
        for _ in tuner:
            bar.update(task, advance=1, refresh=True)
            yield None


def _described(outcome: Outcome, default: Report) -> Report:
    return {
        "layer": outcome.key,
        "count": outcome.count,
        "default_ms": outcome.default_seconds * 1e3,
        "tuned_ms": outcome.seconds * 1e3,
        "tried": outcome.tried,
        "rejected": outcome.rejected,
        "changes": {name: value for name, value in asdict(outcome.tuning).items() if value != default[name]},
    }


def show(report: Report) -> None:
    layers = report["layers"]
    rows = (
        [
            *(layer[name] for name in ("layer", "count")),
            *(f"{layer[name]:.3f}" for name in ("default_ms", "tuned_ms")),
            joined(f"{name} {value}" for name, value in layer["changes"].items()),
        ]
        for layer in layers
    )
    show_table(report["device"], ["layer", ">count", ">default ms", ">tuned ms", "variant"], rows)
    before, after = (sum(layer["count"] * layer[name] for layer in layers) for name in ("default_ms", "tuned_ms"))
    tried, rejected = (sum(layer[name] for layer in layers) for name in ("tried", "rejected"))
    say("", f"These layers took {before:.2f} ms, and now take {after:.2f} ms.")
    say(f"{tried} variants were tried, of which {rejected} failed or gave another result.")
    if not report["is_complete"]:
        say("Time ran out. Run it again with more --seconds: what has been built is cached.")
    say(f"The table is {report['table']}")
