"""One self-contained HTML page of tables with bars, and charts. It has no scripts, and loads nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from onert_py.tools.report.terminal import printable

_ERROR_DECADES = 8
_CHART_WIDTH, _CHART_HEIGHT, _CHART_MARGIN, _CHART_STEP = 1200, 280, 55, 10
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --bad: #e5484d; }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1400px; margin: 2em auto; padding: 0 1.5em; }
h1 { font-size: 1.5em; overflow-wrap: anywhere; } h2 { font-size: 1.15em; margin: 2em 0 .4em; }
p { margin: .3em 0; overflow-wrap: anywhere; } section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25em .9em .25em 0; border-bottom: 1px solid var(--line); }
td { white-space: nowrap; max-width: 22em; overflow: hidden; text-overflow: ellipsis; }
.number { text-align: right; } th.bar { padding-left: 4.4em; } tbody tr:hover { background: #8882; }
.bar { width: 24%; min-width: 9.5em; } .bar div { display: flex; align-items: center; gap: .6em; }
.bar b { font-weight: normal; min-width: 3.8em; text-align: right; } .bar span { flex: 1; }
.bar i { display: block; height: .95em; border-radius: 2px; background: var(--colour); }
.c0 { --colour: #3e8ed0; } .c1 { --colour: #e9973f; } .c2 { --colour: #46a777; } .c3 { --colour: #9b7bd4; }
.bad { color: var(--bad); font-weight: bold; --colour: var(--bad); }
svg { width: 100%; } svg text { fill: currentColor; font-size: 13px; } svg line { stroke: var(--line); }
svg polyline { fill: none; stroke: var(--colour); stroke-width: 1.5; } svg circle { fill: var(--colour); }
.key { color: var(--colour); font-weight: bold; margin-right: 1.5em; }
"""


@dataclass(frozen=True)
class Bar:
    label: str
    share: float
    """Of the column's width."""
    series: int = 0
    bad: bool = False


@dataclass(frozen=True)
class Number:
    text: str


@dataclass(frozen=True)
class Short:
    """The whole text shows under the pointer."""

    text: str
    whole: str


@dataclass(frozen=True)
class Chart:
    """Values from 0 to `top`, one for each name. The first series is a line, and the others are dots."""

    names: Sequence[str]
    series: Mapping[str, Sequence[float | None]]
    top: int
    unit: str


def time_bar(ms: float, longest: float, series: int = 0, prefix: str = "") -> Bar:
    return Bar(f"{prefix}{ms:.3f}", ms / longest if longest else 0, series)


def error_bar(error: float, equal: bool) -> Bar:
    """On a logarithmic scale that ends at 1."""
    return Bar(f"{error:.2g}", 1 + math.log10(error) / _ERROR_DECADES if error else 0, series=2, bad=not equal)


def page(title: str, remarks: Sequence[str], sections: Mapping[str, Chart | Sequence[Mapping[str, object]]]) -> bytes:
    """A table is a list of rows, from header to cell."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{_text(title)}</title><style>{_STYLE}</style><h1>{_text(title)}</h1>",
        *(f"<p>{_text(remark)}</p>" for remark in remarks),
        *(
            f"<h2>{_text(heading)}</h2><section>{_chart(each) if isinstance(each, Chart) else _table(each)}</section>"
            for heading, each in sections.items()
            if each
        ),
    ]
    return "\n".join([*parts, "</html>\n"]).encode()


def _chart(chart: Chart) -> str:
    def x(position: int) -> float:
        return _CHART_MARGIN + (position + 0.5) * (_CHART_WIDTH - _CHART_MARGIN) / len(chart.names)

    def y(value: float) -> float:
        return _CHART_HEIGHT * (1 - min(max(value / chart.top, 0), 1))

    parts = [
        f'<line x1="{_CHART_MARGIN}" x2="{_CHART_WIDTH}" y1="{y(level):.1f}" y2="{y(level):.1f}"/>'
        f'<text x="{_CHART_MARGIN - 6}" y="{y(level) + 4:.1f}" text-anchor="end">{level} {_text(chart.unit)}</text>'
        for level in range(0, chart.top + 1, _CHART_STEP)
    ]
    for series, values in enumerate(chart.series.values()):
        points = [(at, value) for at, value in enumerate(values) if value is not None]
        if series == 0:
            line = " ".join(f"{x(at):.1f},{y(value):.1f}" for at, value in points)
            parts.append(f'<polyline class="c0" points="{line}"/>')
        parts += [
            f'<circle class="c{series}" cx="{x(at):.1f}" cy="{y(value):.1f}" r="2.5">'
            f"<title>{_text(chart.names[at])}: {value:.1f} {_text(chart.unit)}</title></circle>"
            for at, value in points
        ]
    keys = "".join(f'<span class="key c{series}">{_text(name)}</span>' for series, name in enumerate(chart.series))
    drawing = f'<svg viewBox="0 -12 {_CHART_WIDTH} {_CHART_HEIGHT + 24}" role="img">{"".join(parts)}</svg>'
    return f"{drawing}<p>{keys}From the model's input to its output. Point at a dot for its name.</p>"


def _table(rows: Sequence[Mapping[str, object]]) -> str:
    styles: dict[type, str] = {Number: "number", Bar: "bar"}
    head = "".join(f'<th class="{styles.get(type(x), "text")}">{_text(header)}</th>' for header, x in rows[0].items())
    body = "\n".join(f"<tr>{''.join(map(_cell, row.values()))}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead>\n{body}</table>"


def _cell(value: object) -> str:
    if isinstance(value, Number):
        return f'<td class="number">{_text(value.text)}</td>'
    if not isinstance(value, Bar):
        text, whole = (value.text, value.whole) if isinstance(value, Short) else (value, value)
        return f'<td title="{_text(whole)}">{_text(text)}</td>'
    style = "bad" if value.bad else f"c{value.series % 4}"
    bar = f'<span><i style="width:{min(max(value.share, 0), 1):.1%}"></i></span>'
    return f'<td class="bar {style}"><div><b>{_text(value.label)}</b>{bar}</div></td>'


def _text(value: object) -> str:
    return escape(printable(value))
