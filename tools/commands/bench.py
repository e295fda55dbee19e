"""Speed and correctness beside other runtimes."""

from __future__ import annotations

import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from onert_py.errors import BackendError, OptionError
from onert_py.exec.affinity import confined_to, require_usable
from onert_py.ir import Array
from onert_py.options import Options
from onert_py.session import Session
from onert_py.testing.deviation import TOLERANCE, deviation
from onert_py.tools.accuracy.steady_inputs import steadied
from onert_py.tools.arguments import (
    add_session_arguments,
    dynamic_shape_list,
    non_negative,
    open_session,
    size_range,
    whole_number,
)
from onert_py.tools.bench.peers import PEERS, Peer, PeerSetup
from onert_py.tools.bench.timing import Feeder, Paced, Run, burst_ms, in_turn, paced, statistics
from onert_py.tools.io.inputs import Feed, add_input_arguments, varied_feeds
from onert_py.tools.io.packages import require_uncompiled
from onert_py.tools.io.samples import Samples, data_set_lines
from onert_py.tools.report import Report
from onert_py.tools.report.machine import machine, machine_text
from onert_py.tools.report.terminal import say, show_table

OURS = "onert_py"
MAX_SESSIONS, MAX_FPS = 16, 10_000
_MOST_FEEDS, _CHECKED_FEEDS = 24, 3
Method = Callable[[Sequence[Run]], Any]


def add_arguments(parser: ArgumentParser) -> None:
    add_session_arguments(parser, shapes=dynamic_shape_list)
    parser.set_defaults(threads=1)
    flag = parser.add_argument
    flag("--bursts", type=whole_number(1), default=7, metavar="N", help="turns for each runtime (7)")
    flag("--seconds", type=non_negative, metavar="S", help="the length of a turn (0.3; with --fps, 3)")
    flag("--fps", type=non_negative, metavar="F", help="pace the runs, and report their latency and CPU time")
    flag("--sessions", type=whole_number(1), default=1, metavar="N", help="with --fps: how many run side by side (1)")
    flag("--tolerance", type=non_negative, default=TOLERANCE, help="for floats (%(default)s)")
    flag("--vary", type=size_range, metavar="LOW:HIGH[:STEP]", help="give the dynamic extents new sizes in each run")
    add_input_arguments(parser, takes_folder=True)


def execute(args: Namespace) -> Report:
    require_uncompiled(args.model)
    if args.sessions > (MAX_SESSIONS if args.fps else 1):
        raise OptionError(f"--sessions needs --fps, and is at most {MAX_SESSIONS}")
    if args.fps is not None and not 1 <= args.fps <= MAX_FPS:
        raise OptionError(f"--fps takes a number from 1 to {MAX_FPS}")
    seconds = args.seconds if args.seconds is not None else 3 if args.fps else 0.3
    with confined_to(_cores(args)), ExitStack() as peers:
        session, *others = (open_session(args, cpus=None) for _ in range(args.sessions))
        feeds, inputs = _feeds(args, session)
        method: Method = partial(burst_ms, seconds=seconds, feeds=len(feeds))
        if args.fps:
            method = partial(paced, seconds=seconds, fps=args.fps)
        expected = _checked(map(open_session(args, backends="reference").run, feeds))
        outputs = {OURS: _checked(map(session.run, feeds))}
        timers = {OURS: partial(method, [in_turn(_feeder(each), feeds) for each in (session, *others)])}
        absent = {}
        for name in PEERS:
            try:
                peer = peers.enter_context(closing(Peer(name, PeerSetup.of(args, feeds, args.sessions))))
                outputs[name], timers[name] = _checked(peer.load()), partial(peer.measure, method)
            except BackendError as error:
                absent[name] = str(error)
        turns = _take_turns(timers, args.bursts, seconds)
    runtimes = [
        {"name": name, **(_latency(results) if args.fps else _speed(results, turns[OURS]))}
        | asdict(deviation(outputs[name], expected, args.tolerance))
        for name, results in turns.items()
    ]
    backends = sorted({placed.backend for placed in session.placement()})
    setting = {"model": args.model, "backends": backends, "threads": args.threads, "machine": machine()}
    pace = {"fps": args.fps, "sessions": args.sessions} if args.fps else {}
    return {**setting, **inputs, **pace, "runtimes": runtimes, "absent": absent, "passed": runtimes[0]["equal"]}


def _feeds(args: Namespace, session: Session) -> tuple[list[Feed], Report]:
    """What the runs go through in turn, and what to report of it."""
    if args.vary and args.input:
        raise OptionError("--vary makes up its inputs; to time your own of several sizes, give --input a folder")
    samples = Samples(args, session)
    if args.vary:
        feeds = varied_feeds(session.inputs, args.vary, _MOST_FEEDS)
    else:
        feeds = [sample.feeds[0] for sample in islice(samples, _MOST_FEEDS)]
    if not args.input:
        feeds = steadied(session, feeds, _CHECKED_FEEDS)
    return feeds, {"input_shapes": [[array.shape for array in feed] for feed in feeds], **samples.report()}


def _feeder(session: Session) -> Feeder:
    return lambda feed: partial(session.run, feed)


def _checked(outputs: Iterable[Sequence[Array]]) -> list[Array]:
    """Of the first feeds only, since the reference is slow."""
    return [array for each in islice(outputs, _CHECKED_FEEDS) for array in each]


def _cores(args: Namespace) -> frozenset[int]:
    """Every runtime gets the same, since some start more threads than they are told to."""
    if chosen := Options.resolve({"cpus": args.cpus}, {}, {}).cpus:
        require_usable(chosen)
        return chosen
    return frozenset(sorted(os.sched_getaffinity(0))[-args.threads * args.sessions :])  # boards number big cores last


def _take_turns(timers: Mapping[str, Callable[[], Any]], count: int, seconds: float) -> dict[str, list[Any]]:
    """Short turns, so that heat and other load touch every runtime alike."""
    turns: dict[str, list[Any]] = {name: [] for name in timers}
    for _ in range(count):
        for name, timer in timers.items():
            time.sleep(min(seconds / 4, 0.25))  # lets the previous runtime's threads stop spinning
            turns[name].append(timer())
    return turns


def _speed(times: list[float], ours: list[float]) -> Report:
    ratios = np.divide(times, ours)
    return {
        "median_ms": float(np.median(times)),
        "bursts_ms": times,
        "ratio": float(np.median(ratios)),
        "ratio_range": [float(ratios.min()), float(ratios.max())],
    }


def _latency(turns: list[Paced]) -> Report:
    latencies = [ms for turn in turns for ms in turn.latencies_ms]
    return {
        "latency_ms": statistics(latencies),
        "cpu_ms": sum(turn.cpu_ms for turn in turns) / len(latencies),
        "frames": len(latencies),
        "dropped": sum(turn.dropped for turn in turns),
    }


def show(report: Report) -> None:
    title = f"{report['model']} on {' and '.join(report['backends'])}, threads: {report['threads']}"
    headers, cells = [">median ms", ">spread", ">time / ours", ">spread"], _speed_cells
    if "fps" in report:
        title += f", sessions: {report['sessions']}, frames a second: {report['fps']:g}"
        headers, cells = [">p50 ms", ">p99 ms", ">max ms", ">CPU ms a frame", ">frames", ">dropped"], _latency_cells
    rows = [
        (each["name"], *cells(each), f"{each['error']:.2g}", "equal" if each["equal"] else "DIFFERENT")
        for each in report["runtimes"]
    ]
    show_table(title, ["runtime", *headers, ">error", "to reference"], rows)
    say("", *data_set_lines(report))
    if len(shapes := report["input_shapes"]) > 1:
        say(f"The runs go through {len(shapes)} inputs in turn, of {len(set(map(str, shapes)))} sizes")
    if others := [each["name"] for each in report["runtimes"][1:] if not each["equal"]]:
        say(f"onert-py compare --backends {','.join(others)} tells whether only roundings differ")
    say(*dict.fromkeys(report["absent"].values()), machine_text(report["machine"]))


def _speed_cells(runtime: Report) -> list[str]:
    spread = f"{min(runtime['bursts_ms']):.3f} to {max(runtime['bursts_ms']):.3f}"
    ratio_spread = "{:.2f} to {:.2f}".format(*runtime["ratio_range"])
    return [f"{runtime['median_ms']:.3f}", spread, f"{runtime['ratio']:.2f}", ratio_spread]


def _latency_cells(runtime: Report) -> list[str]:
    times = [*(runtime["latency_ms"][key] for key in ("p50", "p99", "max")), runtime["cpu_ms"]]
    return [*(f"{ms:.3f}" for ms in times), str(runtime["frames"]), str(runtime["dropped"])]
