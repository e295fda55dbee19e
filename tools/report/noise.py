"""What quantization costs, in the terminal and on a page."""

from __future__ import annotations

import math
from collections.abc import Sequence

from onert_py.tools.io.samples import data_set_lines
from onert_py.tools.report import Report
from onert_py.tools.report.html_page import Bar, Chart, Number, Short, page
from onert_py.tools.report.terminal import say, short_names, show_table

_WORST = 10
_LONGEST_NAME = 32
_BAR_CHARACTERS = 30
_POOR_DB = 10
_LEGEND = [
    "Signal to noise is in dB, where 6 more are one more bit.",
    "'So far' has the noise of all layers up to a tensor; 'alone' only its own layer's, on the float model's inputs.",
]


def show_noise(report: Report) -> None:
    tensors, full = report["tensors"], _full_scale(report["tensors"])
    names = short_names((tensor["name"] for tensor in tensors), _LONGEST_NAME)
    headers = ["tensor", "operator", "type", ">alone dB", ">so far dB"]

    def cells(tensor: Report) -> list[str]:
        name = names[tensor["name"]]
        return [name, tensor["op"], tensor["type"], _decibels(tensor["alone_db"]), _decibels(tensor["snr_db"])]

    if tensors:
        rows = [[*cells(x), "#" * round(_share(x["snr_db"], full) * _BAR_CHARACTERS)] for x in tensors]
        show_table("Tensors that the two share", [*headers, f"so far, from 0 to {full} dB"], rows)
    if worst := _worst(tensors):
        show_table("The layers that hurt most", headers, map(cells, worst))
    say("", *(_LEGEND if tensors else ()), *_findings(report))


def noise_page(report: Report) -> bytes:
    tensors, full = report["tensors"], _full_scale(report["tensors"])
    names = short_names((tensor["name"] for tensor in tensors), _LONGEST_NAME)

    def bar(decibels: float | None, series: int) -> Bar:
        return Bar(_decibels(decibels), _share(decibels, full), series, decibels is not None and decibels < _POOR_DB)

    def row(tensor: Report) -> Report:
        return {
            "tensor": Short(names[tensor["name"]], tensor["name"]),
            "operator": tensor["op"],
            "type": tensor["type"],
            "shape": Number("x".join(map(str, tensor["shape"]))),
            "so far dB": bar(tensor["snr_db"], 0),
            "alone dB": bar(tensor["alone_db"], 1),
        }

    series = {"so far": [x["snr_db"] for x in tensors], "alone": [x["alone_db"] for x in tensors]}
    sections: Report = {
        "Signal to noise through the model": tensors and Chart([x["name"] for x in tensors], series, full, "dB"),
        "The layers that hurt most": list(map(row, _worst(tensors))),
        "Tensors that the two share": list(map(row, tensors)),
    }
    return page(f"{report['model']} against {report['against']}", [*_findings(report), *_LEGEND], sections)


def _worst(tensors: Sequence[Report]) -> list[Report]:
    hurt = (tensor for tensor in tensors if tensor["alone_db"] is not None and tensor["alone_db"] < math.inf)
    return sorted(hurt, key=lambda tensor: tensor["alone_db"])[:_WORST]


def _findings(report: Report) -> list[str]:
    return [*data_set_lines(report), *report["remarks"], *(x for output in report["outputs"] for x in _answer(output))]


def _answer(output: Report) -> list[str]:
    facts = []
    if "snr_db" in output:
        noise = f"{output['snr_db']:.1f} dB, largest error {output['largest_error']:.3g}"
        facts.append("exact" if output["snr_db"] == math.inf else noise)
    if "same_top_1" in output:
        facts.append(f"the same best class for {output['same_top_1']:.1%} of the inputs")
        facts.append(f"the float model's is among the best five for {output['in_top_5']:.1%}")
    if "same_values" in output:
        facts.append(f"{output['same_values']:.1%} of its values are the same")
    if output["other_shape"]:
        facts.append(f"another shape for {output['other_shape']:.1%} of the inputs")
    lines = [f"Output {output['name']!r}: {'; '.join(facts) or 'empty'}"]
    if flat := output["flattened"]:
        slices = f"{flat['count']} of its {flat['slices']} slices along axis {flat['axis']}"
        lines.append(f"{slices} have become constant, though the float model's vary by up to {flat['float_span']:.3g}.")
        lines.append("If that matters, they need a finer scale: keep the last layers in float.")
    return lines


def _full_scale(tensors: Sequence[Report]) -> int:
    """Room for 8 bits, or for 16."""
    finite = sorted(tensor["snr_db"] for tensor in tensors if math.isfinite(tensor["snr_db"]))
    return 100 if finite and finite[len(finite) // 2] > 45 else 60


def _share(decibels: float | None, full: float) -> float:
    return min(max(decibels or 0, 0), full) / full


def _decibels(value: float | None) -> str:
    return "" if value is None else "exact" if value == math.inf else f"{value:.1f}"
