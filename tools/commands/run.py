"""The runner. It takes onert_run's inference flags, and prints its report."""

from __future__ import annotations

import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from onert_py.errors import ExecutionError, OptionError
from onert_py.exec.profile import Profile
from onert_py.ir import Array
from onert_py.loaders import Request, load
from onert_py.options import environment_config
from onert_py.session import Session
from onert_py.tools.arguments import add_session_arguments, backend_options, open_session, shape_list, whole_number
from onert_py.tools.bench.timing import statistics
from onert_py.tools.io import tensor_files
from onert_py.tools.io.dumps import add_dump_arguments, dump_files
from onert_py.tools.io.files import destination, reading, write_files
from onert_py.tools.io.frames import add_camera_arguments, camera_of
from onert_py.tools.io.inputs import Feed, add_input_arguments, random_feed, read_feeds
from onert_py.tools.io.packages import EXPECTED, INPUTS, check_case, read_case
from onert_py.tools.io.samples import Samples
from onert_py.tools.report import Report
from onert_py.tools.report.data_sets import Tally, show_data_set
from onert_py.tools.report.onert_format import csv_file, memory_growth, memory_kb, show_measurements
from onert_py.tools.report.outputs import read_labels, result_of, show_result
from onert_py.tools.report.profiles import best_timing, profile_of, profile_page, show_profile
from onert_py.tools.report.terminal import say

_FROM_H5 = "h5"


def add_arguments(parser: ArgumentParser) -> None:
    def shapes(text: str) -> object:
        return _FROM_H5 if text.lower() == _FROM_H5 else shape_list(text)

    add_session_arguments(parser, shapes=shapes)
    flag = add_input_arguments(parser, takes_folder=True).add_argument
    flag("-l", "--load", type=Path, metavar="FILE", help="all inputs, with their shapes, from HDF5")
    flag("--load:raw", dest="load_raw", type=Path, metavar="P", help="all inputs from the raw files P.0, P.1, ...")
    flag("--check", action="store_true", help="run the package's test case, and exit with 1 if it fails")
    flag("--fixed_input", action="store_true", help="keep the same random inputs for every run")
    flag("--force_float", action="store_true", help="float32 in place of quantized inputs and outputs")
    flag("--shape_run", type=shapes, metavar="JSON", help="as --shape_prepare, and wins over it")
    add_camera_arguments(parser)

    group = parser.add_argument_group("outputs")
    flag = group.add_argument
    flag("--labels", type=Path, metavar="FILE", help="the names of the classes, one on each line (the model's)")
    flag("--top", type=whole_number(1), metavar="N", help="print the N best classes (5 if there are labels)")
    add_dump_arguments(group)

    flag = parser.add_argument_group("measuring").add_argument
    flag("-r", "--num_runs", type=whole_number(1), default=1, metavar="N", help="timed runs (1)")
    flag("-w", "--warmup_runs", type=whole_number(0), default=0, metavar="N", help="untimed runs before them (0)")
    flag("--t", "--run_delay", dest="run_delay", type=whole_number(-1), default=0, metavar="US", help="between runs")
    flag("-m", "--mem_poll", action="store_true", help="report the memory after each timing")
    flag("-p", "--write_report", action="store_true", help="write onert_run-MODEL-BACKENDS.csv")
    flag("-v", "--verbose_level", type=whole_number(0), default=0, metavar="N", help="above 0, print each run's time")
    flag("--profile", action="store_true", help="time each operation")
    flag("--trace", type=destination, metavar="FILE", help="write those times for chrome://tracing or Perfetto")
    flag("--html", type=destination, metavar="FILE", help="write those times as a page of charts")


@dataclass
class _Runs:
    warmup_ms: list[float]
    timed_ms: list[float]
    feeds: list[Feed]
    outputs: list[list[Array]]
    """For each feed."""


def execute(args: Namespace) -> Report:
    _refuse_conflicts(args)
    labels = read_labels(args.labels) if args.labels else ()
    loaded = _loaded_inputs(args)
    memory = _Memory(args)
    start = time.perf_counter()
    shapes = _input_shapes(args, loaded)
    ends = {"input_shapes": shapes, "float_io": args.force_float, "camera": camera_of(args)}
    session = open_session(args, **ends, config=environment_config())
    load_ms = session.load_seconds * 1000
    report: Report = {"model": args.model, "load_ms": load_ms}
    report["prepare_ms"] = (time.perf_counter() - start) * 1000 - load_ms
    report["backends"] = list(dict.fromkeys(p.backend for p in session.placement() if p.backend != "builtin"))
    memory.note("PREPARE")
    samples = Samples(args, session)
    if samples.folder:
        tally = Tally(session, samples.files, labels, args.top)
        runs = _run_folder(session, samples, tally, args)
        report |= tally.report() | samples.report()
    else:
        runs = _run(session, _feeds(args, session, loaded), args)
        report["results"] = [result_of(session, outputs, labels, args.top) for outputs in runs.outputs]
    memory.note("EXECUTE")

    report["execute_ms"] = statistics(runs.timed_ms)
    if args.verbose_level:
        report["each_ms"] = {"warmup": runs.warmup_ms, "run": runs.timed_ms}
    if args.mem_poll:
        report["memory_kb"] = memory.growth()
    if args.check:
        expected = tensor_files.with_booleans(read_case(args.model, EXPECTED), session.outputs)
        report |= check_case(runs.outputs[0], expected)
    files = dump_files(args, session.outputs, runs.feeds, runs.outputs) | _profile(args, session, runs.feeds[0], report)
    write_files(files | (csv_file(report) if args.write_report else {}))
    return report


def _refuse_conflicts(args: Namespace) -> None:
    if sum(map(bool, (args.input, args.check, args.load or args.load_raw))) > 1:
        raise OptionError("--input, --load and --check each give the inputs; use one of them")
    if _redraws(args) and (args.dump or args.dump_raw or args.dump_input):
        raise OptionError("the random inputs change from run to run, so there is nothing to dump; add --fixed_input")


def _redraws(args: Namespace) -> bool:
    return args.num_runs > 1 and not (args.fixed_input or args.input or args.check or args.load or args.load_raw)


def _loaded_inputs(args: Namespace) -> Feed | None:
    if args.check:
        return read_case(args.model, INPUTS)
    if not args.load:
        return None
    with reading(args.load, "HDF5"):
        return tensor_files.read_h5(args.load.read_bytes(), args.load)


def _input_shapes(args: Namespace, loaded: Feed | None) -> dict[int, Sequence[int]] | None:
    flags = [flag for flag in (args.shape_prepare, args.shape_run) if flag]
    if _FROM_H5 in flags and loaded is None:
        raise OptionError("'h5' takes the shapes from the file of --load; name that file")
    stored = {position: array.shape for position, array in enumerate(loaded or ())}
    shapes = [stored if flag == _FROM_H5 else flag for flag in flags or [_FROM_H5]]
    return {position: shape for each in shapes for position, shape in each.items()} or None


def _feeds(args: Namespace, session: Session, loaded: Feed | None) -> list[Feed]:
    if args.load_raw:
        return [tensor_files.read_raw(args.load_raw, session.inputs)]
    if loaded is not None:
        return [tensor_files.with_booleans(loaded, session.inputs)]
    return read_feeds(args, session)


def _run(session: Session, feeds: list[Feed], args: Namespace) -> _Runs:
    times: list[float] = []
    feed, warmups = feeds[0], max(args.warmup_runs, args.mem_poll)
    for count in range(warmups + args.num_runs):
        if count and args.run_delay > 0:
            time.sleep(args.run_delay / 1e6)
        if count > warmups and _redraws(args):
            feed = random_feed(session.inputs, seed=count)
        outputs = _timed(session, feed, times)
    if len(feeds) == 1 and not args.check:
        return _Runs(times[:warmups], times[warmups:], [feed], [outputs])
    session.reset()  # a sound or a test case starts from the initial state
    return _Runs(times[:warmups], times[warmups:], feeds, [session.run(feed) for feed in feeds])


def _run_folder(session: Session, samples: Samples, tally: Tally, args: Namespace) -> _Runs:
    """Each file starts from the initial state. Only the arrays that a dump or the profile needs are kept."""
    if args.num_runs > 1:
        raise OptionError("each file of a folder is run once; leave out --num_runs")
    runs = _Runs([], [], [], [])
    for name, feeds in samples:
        is_first = not runs.feeds
        try:
            for _ in range(max(args.warmup_runs, args.mem_poll) if is_first else 0):
                _timed(session, feeds[0], runs.warmup_ms)
            session.reset()
            windows = [_timed(session, feed, runs.timed_ms) for feed in feeds]
        except ExecutionError as error:
            raise ExecutionError(f"{name}: {error}") from None
        tally.add(name, windows)
        runs.feeds += feeds if is_first or args.dump_input else []
        runs.outputs += windows if is_first or args.dump or args.dump_raw else []
        time.sleep(max(args.run_delay, 0) / 1e6)
    return runs


def _timed(session: Session, feed: Feed, times_ms: list[float]) -> list[Array]:
    start = time.perf_counter()
    outputs = session.run(feed)
    times_ms.append((time.perf_counter() - start) * 1000)
    return outputs


class _Memory:
    def __init__(self, args: Namespace) -> None:
        self._start = memory_kb() if args.mem_poll else None
        self._phases: dict[str, dict[str, int]] = {}
        if self._start:
            # A Session does not pause after loading.
            model = load(args.model, Request(args.signature, allow_native=args.allow_native))
            self.note("MODEL_LOAD")
            del model

    def note(self, timing: str) -> None:
        if self._start:
            self._phases[timing] = memory_kb()

    def growth(self) -> Report:
        return memory_growth(self._start or {}, self._phases)


def _profile(args: Namespace, session: Session, feed: Feed, report: Report) -> dict[Path, bytes]:
    """Add the profile to the report if a flag asks for it, and return its files."""
    if not (args.profile or args.html or args.trace):
        return {}
    timing = best_timing(session, feed)
    files = {args.trace: Profile(timing.ops(), []).chrome_trace().encode()} if args.trace else {}
    if args.profile or args.html:
        report |= profile_of(session, feed, timing, {**backend_options(args), "config": environment_config()})
    return files | ({args.html: profile_page(report)} if args.html else {})


def show(report: Report) -> None:
    is_package = os.path.isdir(report["model"]) or report["model"].lower().endswith(".zip")
    say(f"{'Package' if is_package else 'Model'} Filename {report['model']}")
    for kind, times in report.get("each_ms", {}).items():
        say(*(f"... {kind} {count} takes {ms:.3f} ms" for count, ms in enumerate(times, 1)))
    if "data_set" in report:
        show_data_set(report)
    for count, result in enumerate(() if "data_set" in report else report["results"], 1):
        if len(report["results"]) > 1:
            say(f"Window {count} of {len(report['results'])}")
        show_result(result)
    show_measurements(report)
    if "profile" in report:
        show_profile(report)
    if "passed" in report:
        say(*report["failures"], f"The test case {'passed' if report['passed'] else 'FAILED'}")
