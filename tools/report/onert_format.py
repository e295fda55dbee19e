"""Times and memory, in the formats of onert_run."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from pathlib import Path

from onert_py.tools.report import Report
from onert_py.tools.report.terminal import printable, say

RULE = "=" * 35
_MEMORY_FIELDS = {"RSS": "VmRSS", "HWM": "VmHWM", "PSS": "Pss"}
_CSV_PHASES = {"MODEL_LOAD": "ModelLoad", "PREPARE": "Prepare", "EXECUTE": "Execute", "PEAK": "Peak"}


def memory_kb() -> dict[str, int]:
    """What this process uses now."""
    text = "".join(Path("/proc/self", name).read_text(errors="replace") for name in ("status", "smaps"))
    return {
        kind: sum(map(int, re.findall(rf"^{field}:\s+(\d+)", text, re.MULTILINE)))
        for kind, field in _MEMORY_FIELDS.items()
    }


def memory_growth(start: Mapping[str, int], timings: Mapping[str, Mapping[str, int]]) -> Report:
    """How far each kind stood above the start at the end of each timing, and the largest of those."""
    growth = {kind: {timing: max(kb[kind] - start[kind], 0) for timing, kb in timings.items()} for kind in start}
    return {kind: {**each, "PEAK": max(each.values())} for kind, each in growth.items()}


def show_measurements(report: Report) -> None:
    timings = {
        "MODEL_LOAD": report["load_ms"],
        "PREPARE": report["prepare_ms"],
        "EXECUTE": report["execute_ms"]["mean"],
    }
    say(RULE, *(f"{timing:12} takes {ms:.3f} ms" for timing, ms in timings.items()))
    say(*(f"- {name.upper():9}:  {ms:.3f} ms" for name, ms in report["execute_ms"].items()), RULE)
    if memory := report.get("memory_kb"):
        for kind, growth in memory.items():
            say(kind, *(f"- {timing:12} takes {kb} kb" for timing, kb in growth.items()), RULE)
        say(f"Used Peak Memory : {memory['HWM']['PEAK']} kb", RULE)


def csv_file(report: Report) -> dict[Path, bytes]:
    import csv

    model = Path(report["model"]).resolve().stem
    backends = ";".join(report["backends"])
    times = {"ModelLoad_Time": report["load_ms"], "Prepare_Time": report["prepare_ms"]}
    times |= {f"Execute_Time_{name.title()}": report["execute_ms"][name] for name in ("min", "max", "mean")}
    row = {"Model": _cell(model), "Backend": _cell(backends), **{name: f"{ms:.3f}" for name, ms in times.items()}}
    for kind in _MEMORY_FIELDS:
        growth = report.get("memory_kb", {}).get(kind, {})
        row |= {f"{column}_{kind}": growth.get(timing, 0) for timing, column in _CSV_PHASES.items()}
    text = io.StringIO()
    csv.writer(text).writerows([row.keys(), row.values()])
    return {Path(f"onert_run-{model}-{backends}.csv"): text.getvalue().encode()}


def _cell(text: str) -> str:
    """Spreadsheets would run a cell that starts like a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(text)}" if is_formula else printable(text)
