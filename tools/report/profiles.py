"""Where a run's time goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from onert_py.exec.profile import Profile
from onert_py.ir import Array
from onert_py.session import Session
from onert_py.tools.report import Report
from onert_py.tools.report.html_page import page, time_bar
from onert_py.tools.report.terminal import joined, show_table

_TRIES = 5


def best_profile(session: Session, inputs: Sequence[Array]) -> Profile:
    """The fastest of a few, since the first also binds."""
    return min((session.profile(inputs) for _ in range(_TRIES)), key=_seconds)


def profile_rows(profile: Profile) -> list[Report]:
    """A row for each operation, with the passes of a loop added up."""
    rows: dict[object, Report] = {}
    total = _seconds(profile) or 1
    for timed in profile.ops:
        where = {"op": timed.op, "backend": timed.backend, "origin": timed.origin, "depth": timed.depth}
        row = rows.setdefault(tuple(where.values()), {**where, "calls": 0, "ms": 0.0, "share": 0.0})
        row["calls"] += 1
        row["ms"] += timed.seconds * 1000
        row["share"] += timed.seconds / total
    return list(rows.values())


def _seconds(profile: Profile) -> float:
    return sum(timed.seconds for timed in profile.ops if not timed.depth)


def show_profile(rows: Sequence[Report]) -> None:
    cells = [(*_place(row).values(), f"{row['ms']:.3f}", f"{row['share']:.1%}") for row in rows]
    show_table("Time for each operation", ["operators", "operation", "backend", ">calls", ">ms", ">share"], cells)


def profile_page(report: Report) -> bytes:
    rows = report["profile"]
    kinds: Counter[tuple[str, str]] = Counter()
    for row in (row for row in rows if not row["depth"]):
        kinds[row["op"], row["backend"]] += row["ms"]
    colours = {name: at for at, name in enumerate(dict.fromkeys(row["backend"] for row in rows))}
    longest, total = max((row["ms"] for row in rows), default=0), sum(kinds.values())
    by_kind = [
        {"operation": op, "backend": name, "share": f"{ms / total:.1%}", "ms": time_bar(ms, total, colours[name])}
        for (op, name), ms in kinds.most_common()
    ]
    in_order = [{**_place(row), "ms": time_bar(row["ms"], longest, colours[row["backend"]])} for row in rows]
    remark = f"A run takes {report['execute_ms']['p50']:.3f} ms. Timed one by one, its operations take {total:.3f} ms."
    return page(f"Profile of {report['model']}", [remark], {"By kind": by_kind, "In order": in_order})


def _place(row: Report) -> Report:
    operation = "> " * row["depth"] + row["op"]
    return {
        "operators": joined(row["origin"]),
        "operation": operation,
        "backend": row["backend"],
        "calls": row["calls"],
    }
