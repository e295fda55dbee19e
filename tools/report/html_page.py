"""One self-contained HTML page of tables with bar charts. It has no scripts, and loads nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from onert_py.tools.report.terminal import printable

_ERROR_DECADES = 8
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --bad: #e5484d; }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1400px; margin: 2em auto; padding: 0 1.5em; }
h1 { font-size: 1.5em; overflow-wrap: anywhere; } h2 { font-size: 1.15em; margin: 2em 0 .4em; }
p { margin: .3em 0; overflow-wrap: anywhere; } section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25em .9em .25em 0; border-bottom: 1px solid var(--line); }
td { white-space: nowrap; max-width: 15em; overflow: hidden; text-overflow: ellipsis; }
.bar { width: 24%; min-width: 9.5em; } .bar div { display: flex; align-items: center; gap: .6em; }
.bar b { font-weight: normal; min-width: 4.6em; text-align: right; } .bar span { flex: 1; }
.bar i { display: block; height: .95em; border-radius: 2px; background: var(--colour); }
.c0 { --colour: #3e8ed0; } .c1 { --colour: #e9973f; } .c2 { --colour: #46a777; } .c3 { --colour: #9b7bd4; }
.bad { color: var(--bad); font-weight: bold; --colour: var(--bad); }
"""


@dataclass(frozen=True)
class Bar:
    label: str
    share: float
    """Of the column's width."""
    series: int = 0
    bad: bool = False


def time_bar(ms: float, longest: float, series: int = 0, prefix: str = "") -> Bar:
    return Bar(f"{prefix}{ms:.3f}", ms / longest if longest else 0, series)


def error_bar(error: float, equal: bool) -> Bar:
    """On a logarithmic scale that ends at 1."""
    return Bar(f"{error:.2g}", 1 + math.log10(error) / _ERROR_DECADES if error else 0, series=2, bad=not equal)


def page(title: str, remarks: Sequence[str], tables: Mapping[str, Sequence[Mapping[str, object]]]) -> bytes:
    """Each table is a list of rows, from header to cell."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{_text(title)}</title><style>{_STYLE}</style><h1>{_text(title)}</h1>",
        *(f"<p>{_text(remark)}</p>" for remark in remarks),
        *(_table(heading, rows) for heading, rows in tables.items() if rows),
    ]
    return "\n".join([*parts, "</html>\n"]).encode()


def _table(heading: str, rows: Sequence[Mapping[str, object]]) -> str:
    head = "".join(f"<th>{_text(header)}</th>" for header in rows[0])
    body = "\n".join(f"<tr>{''.join(map(_cell, row.values()))}</tr>" for row in rows)
    return f"<h2>{_text(heading)}</h2><section><table><tr>{head}</tr>\n{body}</table></section>"


def _cell(value: object) -> str:
    if not isinstance(value, Bar):
        return f'<td title="{_text(value)}">{_text(value)}</td>'
    style = "bad" if value.bad else f"c{value.series % 4}"
    bar = f'<span><i style="width:{min(max(value.share, 0), 1):.1%}"></i></span>'
    return f'<td class="bar {style}"><div><b>{_text(value.label)}</b>{bar}</div></td>'


def _text(value: object) -> str:
    return escape(printable(value))
