"""Runtimes beside the reference, in the terminal and on a page."""

from __future__ import annotations

from collections.abc import Sequence

from onert_py.options import backend_list
from onert_py.tools.io.samples import data_set_lines
from onert_py.tools.report import Report
from onert_py.tools.report.html_page import Number, Short, error_bar, page, time_bar
from onert_py.tools.report.terminal import joined, operators_text, say, short_names, show_table

_LONGEST_NAME = 24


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


def _described(rows: Sequence[dict[str, Report]]) -> list[dict[str, Short | Number]]:
    layers = [next(iter(row.values())) for row in rows]
    names = short_names((layer["tensor"] for layer in layers), _LONGEST_NAME)
    return [
        {
            "operators": Short(operators_text(layer["origin"]), joined(layer["origin"])),
            "operation": Short(layer["op"], layer["op"]),
            "tensor": Short(names[layer["tensor"]], layer["tensor"]),
            "reference ms": Number(f"{min(each['reference_ms'] for each in row.values()):.3f}"),
        }
        for row, layer in zip(rows, layers)
    ]


def _fallback(name: str, layer: Report) -> str:
    return "" if layer["backend"] in (backend_list(name)[0], "builtin") else "*"


def _verdicts(report: Report) -> list[str]:
    results = report["results"]
    fell_back = any(_fallback(result["name"], layer) for result in results for layer in result["layers"])
    lines = ["* ran on another backend; onert-py inspect says why"] if fell_back else []
    lines += data_set_lines(report)
    for result in results:
        if result.get("differing_files"):
            count = f"{len(result['differing_files'])} of {report['data_set']['read']}"
            lines.append(f"{result['name']} differs on {count} files; the worst is {result['file']}")
        lines.append(result["verdict"])
    if "saved" in report:
        lines.append(f"The inputs and both outputs of the first operation that diverges are in {report['saved']}")
    if part := report.get("reproducer"):
        operators = f"operator{'s' if len(part['operators']) > 1 else ''} {joined(part['operators'])}"
        lines += [f"{part['model']} holds only {operators}, and reproduces it:", f"  {part['command']}"]
    if "no_reproducer" in report:
        lines.append(f"No smaller model reproduces it: {report['no_reproducer']}")
    return lines


def _is_sound(result: Report) -> bool:
    return result["equal"] or result.get("only_roundings", False)


def comparison_page(report: Report) -> bytes:
    results = report["results"]
    slowest = max(report["reference_ms"], *(result["ms"] for result in results))
    wholes = [{"name": "reference", "ms": report["reference_ms"], "error": 0, "equal": True}, *results]
    outputs = [
        {"runtime": x["name"], "ms": time_bar(x["ms"], slowest), "error": error_bar(x["error"], _is_sound(x))}
        for x in wholes
    ]
    names = [result["name"] for result in results if result["layers"]]
    longest = max((layer["ms"] for result in results for layer in result["layers"]), default=0)
    rows, layers = _side_by_side(report), []
    for row, described in zip(rows, _described(rows)):
        cells: Report = dict(described)
        for series, name in enumerate(names):
            layer = row.get(name)
            cells[f"{name} ms"] = time_bar(layer["ms"], longest, series, _fallback(name, layer)) if layer else ""
            cells[f"{name} error"] = error_bar(layer["error"], layer["equal"]) if layer else ""
        layers.append(cells)
    remarks = [*_verdicts(report), "Errors are drawn on a logarithmic scale from 1e-8 to 1."]
    return page(f"Comparison of {report['model']}", remarks, {"Final outputs": outputs, "Layers": layers})


def show_comparison(report: Report) -> None:
    results = report["results"]
    wholes = [(result["name"], f"{result['ms']:.3f}", _error_text(result)) for result in results]
    reference = "reference", f"{report['reference_ms']:.3f}", ""
    show_table("Final outputs", ["runtime", ">ms", ">error"], [reference, *wholes])
    names = [result["name"] for result in results if result["layers"]]
    layers = _side_by_side(report)
    rows = [
        [*(cell.text for cell in described.values()), *(cell for name in names for cell in _cells(name, row.get(name)))]
        for row, described in zip(layers, _described(layers))
    ]
    if rows:
        columns = [f">{name} {column}" for name in names for column in ("ms", "error")]
        show_table("Layers", ["operators", "operation", "tensor", ">reference ms", *columns], rows)
    say("", *_verdicts(report))


def _error_text(result: Report) -> str:
    return f"{'(roundings) ' if result.get('only_roundings') else ''}{result['error']:.2g}"


def _cells(name: str, layer: Report | None) -> tuple[str, str]:
    if layer is None:
        return "", ""
    return f"{_fallback(name, layer)}{layer['ms']:.3f}", f"{'' if layer['equal'] else 'DIFFERENT '}{layer['error']:.2g}"
