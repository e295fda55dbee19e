"""Backends against the reference, layer by layer, and other runtimes by their outputs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

from onert_py.errors import OptionError
from onert_py.options import backend_list
from onert_py.testing import Comparison, Divergence, compare
from onert_py.testing.deviation import TOLERANCE, deviation
from onert_py.tools.arguments import add_session_arguments, non_negative, open_session, session_options
from onert_py.tools.bench.peers import PEERS, Peer, PeerSetup
from onert_py.tools.bench.timing import burst_ms
from onert_py.tools.io.files import destination, write_files
from onert_py.tools.io.inputs import Feed, add_input_arguments, read_feeds
from onert_py.tools.io.packages import require_uncompiled
from onert_py.tools.io.tensor_files import npz_content
from onert_py.tools.report import Report
from onert_py.tools.report.html_page import error_bar, page, time_bar
from onert_py.tools.report.terminal import joined, say, show_table

_LONGEST_NAME = 24
"""In the terminal. Converters join the names of all that they fused."""


def add_arguments(parser: ArgumentParser) -> None:
    add_session_arguments(parser, f"what to compare with the reference: backends, and {joined(PEERS)} (cpu)")
    parser.set_defaults(backends="cpu")
    flag = parser.add_argument
    flag("--tolerance", type=non_negative, default=TOLERANCE, help="as a share of the largest float (%(default)s)")
    flag("--save", type=destination, metavar="FILE", help="for the op that diverges first (divergence.npz)")
    flag("--html", type=destination, metavar="FILE", help="write times and errors as a page of charts")
    add_input_arguments(parser)


def execute(args: Namespace) -> Report:
    require_uncompiled(args.model)
    names = [name for name in dict.fromkeys(map(str.strip, args.backends.lower().split(","))) if name]
    if set(names) <= {"reference"}:
        raise OptionError("name something to compare with the reference, as in --backends reference,cpu")
    inputs = read_feeds(args, open_session(args, backends="reference"))[0]
    backends = [name for name in names if name != "reference" and name not in PEERS]
    comparison = compare(args.model, inputs, backends, tolerance=args.tolerance, **session_options(args))
    results = [
        {"name": each.backend, "error": each.error, "equal": each.equal, "ms": each.ms, "verdict": str(each)}
        | {"layers": list(map(asdict, each.layers)), "divergence": each.divergence and asdict(each.divergence.layer)}
        for each in comparison.results
    ]
    results += [_peer_result(name, args, inputs, comparison) for name in names if name in PEERS]
    report = {"model": args.model, "reference_ms": comparison.reference_ms, "results": results}
    report["passed"] = all(result["equal"] for result in results)
    files = {args.html: _page(report)} if args.html else {}
    if divergence := next((each.divergence for each in comparison.results if each.divergence), None):
        report["saved"] = str(args.save or "divergence.npz")
        files[Path(report["saved"])] = _evidence(divergence)
    write_files(files)
    return report


def _peer_result(name: str, args: Namespace, inputs: Feed, comparison: Comparison) -> Report:
    with closing(Peer(name, PeerSetup.of(args, inputs, exact=True))) as peer:
        found = deviation(peer.first_outputs(), comparison.expected, args.tolerance)
        kernels = " (its reference kernels)" if name == "litert" else ""
        verdict = f"{name}{kernels}: {'equal' if found.equal else 'the outputs differ'}"
        return {
            "name": name,
            **asdict(found),
            "ms": peer.measure(partial(burst_ms, seconds=0)),
            "verdict": verdict,
            "layers": [],
        }


def _evidence(divergence: Divergence) -> bytes:
    groups = {"input": divergence.inputs, "output": divergence.outputs, "expected": divergence.expected}
    arrays = {f"{kind}_{at}": array for kind, group in groups.items() for at, array in enumerate(group)}
    return npz_content(list(arrays), list(arrays.values()))


def _side_by_side(report: Report) -> list[dict[str, Report]]:
    """Rows of layers by backend. Backends share a row where they fused the same operators."""
    order: list[object] = []
    rows: dict[object, dict[str, Report]] = {}
    for result in report["results"]:
        position = 0
        for layer in result["layers"]:
            key: object = layer["op"], tuple(layer["origin"]), layer["tensor"]
            while result["name"] in rows.get(key, ()):
                key = key, "again"
            if key not in rows:
                order.insert(position, key)
            rows.setdefault(key, {})[result["name"]] = layer
            position = order.index(key) + 1
    return [rows[key] for key in order]


def _described(row: dict[str, Report], longest_name: int | None = None) -> Report:
    layer = next(iter(row.values()))
    name = layer["tensor"][:longest_name]
    return {
        "operators": joined(layer["origin"]),
        "operation": layer["op"],
        "tensor": name if name == layer["tensor"] else f"{name}...",
        "reference ms": f"{min(each['reference_ms'] for each in row.values()):.3f}",
    }


def _fallback(name: str, layer: Report) -> str:
    return "" if layer["backend"] in (backend_list(name)[0], "builtin") else "*"


def _verdicts(report: Report) -> list[str]:
    results = report["results"]
    fell_back = any(_fallback(result["name"], layer) for result in results for layer in result["layers"])
    return ["* ran on another backend; onert-py inspect says why"] * fell_back + [each["verdict"] for each in results]


def _page(report: Report) -> bytes:
    results = report["results"]
    slowest = max(report["reference_ms"], *(result["ms"] for result in results))
    wholes = [{"name": "reference", "ms": report["reference_ms"], "error": 0, "equal": True}, *results]
    outputs = [
        {"runtime": x["name"], "ms": time_bar(x["ms"], slowest), "error": error_bar(x["error"], x["equal"])}
        for x in wholes
    ]
    names = [result["name"] for result in results if result["layers"]]
    longest = max((layer["ms"] for result in results for layer in result["layers"]), default=0)
    layers = []
    for row in _side_by_side(report):
        cells = _described(row)
        for series, name in enumerate(names):
            layer = row.get(name)
            cells[f"{name} ms"] = time_bar(layer["ms"], longest, series, _fallback(name, layer)) if layer else ""
            cells[f"{name} error"] = error_bar(layer["error"], layer["equal"]) if layer else ""
        layers.append(cells)
    remarks = [*_verdicts(report), "Errors are drawn on a logarithmic scale from 1e-8 to 1."]
    return page(f"Comparison of {report['model']}", remarks, {"Final outputs": outputs, "Layers": layers})


def show(report: Report) -> None:
    results = report["results"]
    wholes = [(result["name"], f"{result['ms']:.3f}", f"{result['error']:.2g}") for result in results]
    reference = "reference", f"{report['reference_ms']:.3f}", ""
    show_table("Final outputs", ["runtime", ">ms", ">error"], [reference, *wholes])
    names = [result["name"] for result in results if result["layers"]]
    rows = [
        [*_described(row, _LONGEST_NAME).values(), *(cell for name in names for cell in _cells(name, row.get(name)))]
        for row in _side_by_side(report)
    ]
    if rows:
        columns = [f">{name} {column}" for name in names for column in ("ms", "error")]
        show_table("Layers", ["operators", "operation", "tensor", ">reference ms", *columns], rows)
    say("", *_verdicts(report))
    if "saved" in report:
        say(f"The inputs and both outputs of the first operation that diverges are in {report['saved']}")


def _cells(name: str, layer: Report | None) -> tuple[str, str]:
    if layer is None:
        return "", ""
    return f"{_fallback(name, layer)}{layer['ms']:.3f}", f"{'' if layer['equal'] else 'DIFFERENT '}{layer['error']:.2g}"
