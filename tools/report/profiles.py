"""Where a run's time goes, and how well each layer uses the machine."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from onert_py.exec.profile import OpTime, TimingObserver
from onert_py.ir import Array, Node
from onert_py.session import Session
from onert_py.tools.bench.peak import peak_rate
from onert_py.tools.bench.timing import burst_ms
from onert_py.tools.bench.work import Work, WorkObserver
from onert_py.tools.report import Report
from onert_py.tools.report.html_page import Bar, Number, Short, page, time_bar
from onert_py.tools.report.machine import machine, machine_text
from onert_py.tools.report.terminal import joined, metric, operators_text, say, short_names, show_table

_TRIES, _WARM_SECONDS = 5, 0.02
_LONGEST_NAME, _LONGEST_NAME_ON_A_PAGE = 22, 34
_SLOWEST = 10
_HOST_BACKENDS = ("reference", "builtin")
"""They are held against what `cpu` gets out of the same cores."""
Peaks = dict[tuple[str, str], float | None]


def best_timing(session: Session, inputs: Sequence[Array]) -> TimingObserver:
    """The fastest of a few runs, since the first also binds."""
    observers = [TimingObserver() for _ in range(_TRIES)]
    for observer in observers:
        session.observe(inputs, observer)
    return min(observers, key=lambda observer: _seconds(observer.ops()))


def _seconds(ops: Sequence[OpTime]) -> float:
    return sum(timed.seconds for timed in ops if not timed.depth)


def profile_of(session: Session, inputs: Sequence[Array], timing: TimingObserver, options: Mapping[str, Any]) -> Report:
    """A row for each layer, with the passes of a loop added up. `options` are those that bear on the peak."""
    counter = WorkObserver()
    session.observe(inputs, counter)
    kinds = {(_judge(node.backend), dtype) for node, work in counter.work.items() for dtype in work.multiply_adds}
    peaks = {kind: peak_rate(*kind, options) for kind in sorted(kinds)}
    passes: dict[Node, list[OpTime]] = {}
    for node, timed in timing.timed_nodes():
        passes.setdefault(node, []).append(timed)
    total = _seconds(timing.ops()) or 1
    unseen = Work("", [], [])  # the model's state may have chosen another branch
    return {
        "warm_ms": burst_ms([partial(session.run, inputs)], _WARM_SECONDS),
        "profile": [_row(times, counter.work.get(node, unseen), total, peaks) for node, times in passes.items()],
        "peaks": [{"backend": b, "type": t, "multiply_adds_per_second": x} for (b, t), x in peaks.items() if x],
    }


def _judge(backend: str) -> str:
    return "cpu" if backend in _HOST_BACKENDS else backend


def _row(times: Sequence[OpTime], work: Work, total: float, peaks: Peaks) -> Report:
    first, seconds = times[0], sum(timed.seconds for timed in times)
    rates = {dtype: peaks[_judge(first.backend), dtype] for dtype in work.multiply_adds}
    at_peak = sum(work.multiply_adds[dtype] / rate for dtype, rate in rates.items() if rate)
    return {
        **{"name": work.name, "op": first.op, "backend": first.backend, "origin": first.origin, "depth": first.depth},
        **{"inputs": work.inputs, "outputs": work.outputs, "multiply_adds": work.multiply_adds.total()},
        **{"bytes": work.bytes, "calls": len(times), "ms": seconds * 1000, "share": seconds / total},
        "share_of_peak": at_peak / seconds if at_peak and seconds and all(rates.values()) else None,
    }


def show_profile(report: Report) -> None:
    rows = report["profile"]
    names = short_names((row["name"] for row in rows), _LONGEST_NAME)
    cells = [
        {"layer": names[row["name"]], "operation": _operation(row), "backend": row["backend"]}
        | {"input": _shapes(row["inputs"][:1]), "output": _shapes(row["outputs"][:1]), ">calls": row["calls"]}
        | {">MACs": _count(row), ">bytes": metric(row["bytes"]), ">ms": f"{row['ms']:.3f}"}
        | {">time": f"{row['share']:.1%}", ">peak": _percent(row["share_of_peak"])}
        for row in rows
    ]
    headers = [header for header in next(iter(cells), ()) if header.removeprefix(">") not in _constant_columns(rows)]
    show_table("Layers", headers, [[row[header] for header in headers] for row in cells])
    say(*_totals(report))


def _constant_columns(rows: Sequence[Report]) -> list[str]:
    return [column for column in ("backend", "calls") if len({row[column] for row in rows}) == 1]


def _totals(report: Report) -> list[str]:
    rows = report["profile"]
    ms = sum(row["ms"] for row in rows if not row["depth"])
    products = sum(row["multiply_adds"] for row in rows)
    peaks = joined(f"{metric(x['multiply_adds_per_second'])} in {x['type']} on {x['backend']}" for x in report["peaks"])
    return [
        f"A warm run takes {report['warm_ms']:.3f} ms. Timed one by one, its layers take {ms:.3f} ms, "
        f"for {metric(products)} multiply-adds (MACs).",
        *([f"This machine's peak, in MACs a second on an ideal dense layer: {peaks}."] if peaks else []),
    ]


def profile_page(report: Report) -> bytes:
    rows = report["profile"]
    names = short_names((row["name"] for row in rows), _LONGEST_NAME_ON_A_PAGE)
    colours = {name: at for at, name in enumerate(dict.fromkeys(row["backend"] for row in rows))}
    longest = max((row["ms"] for row in rows), default=0)
    hidden = _constant_columns(rows)

    def layer(row: Report) -> Report:
        cells = {
            "layer": Short(names[row["name"]], row["name"]),
            "operators": Short(operators_text(row["origin"]), joined(row["origin"])),
            "operation": _operation(row),
            "backend": row["backend"],
            "input": Short(_shapes(row["inputs"][:1]), _shapes(row["inputs"])),
            "output": Short(_shapes(row["outputs"][:1]), _shapes(row["outputs"])),
            "calls": Number(str(row["calls"])),
            "MACs": Number(_count(row)),
            "bytes": Number(metric(row["bytes"])),
            "ms": time_bar(row["ms"], longest, colours[row["backend"]]),
            "share of peak": Bar(_percent(row["share_of_peak"]), row["share_of_peak"] or 0, series=2),
        }
        return {header: cell for header, cell in cells.items() if header not in hidden}

    slowest = sorted(rows, key=lambda row: -row["ms"])[:_SLOWEST] if len(rows) > _SLOWEST else []
    tables = {
        "The slowest layers": list(map(layer, slowest)),
        "By kind": _by_kind(rows, colours),
        "In order": list(map(layer, rows)),
    }
    return page(f"Profile of {report['model']}", [*_totals(report), machine_text(machine())], tables)


def _by_kind(rows: Sequence[Report], colours: Mapping[str, int]) -> list[Report]:
    """A fused layer counts as the operation that leads its name."""
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for row in (row for row in rows if not row["depth"]):
        times[re.split(r"[+*]", row["op"])[0], row["backend"]].append(row["ms"])
    totals = dict(sorted(((kind, sum(each)) for kind, each in times.items()), key=lambda pair: -pair[1]))
    return [
        {"operation": op, "backend": backend, "layers": Number(str(len(times[op, backend])))}
        | {"share": Number(f"{ms / sum(totals.values()):.1%}")}
        | {"ms": time_bar(ms, max(totals.values()), colours[backend])}
        for (op, backend), ms in totals.items()
    ]


def _operation(row: Report) -> str:
    return "> " * row["depth"] + row["op"]


def _shapes(shapes: Sequence[Sequence[int]]) -> str:
    return joined("x".join(map(str, shape)) or "scalar" for shape in shapes)


def _count(row: Report) -> str:
    return metric(row["multiply_adds"]) if row["multiply_adds"] else ""


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
