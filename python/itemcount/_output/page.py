"""One self-contained HTML page."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._base.progress import working
from . import plots
from .references import cited_in
from .result import Summary, as_html
from .table import Table, escape

MOST_LINES = 50
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; max-width: 60rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.25rem; margin: 2.2rem 0 0 }
h4 { font-size: 1rem; margin: 1.4rem 0 .4rem } div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td { overflow-wrap: normal } th { overflow-wrap: normal; vertical-align: bottom }
td[style$=right] { white-space: nowrap } td[style$=left] { min-width: 5rem }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd } th { border-color: #555 }
summary { font-weight: bold; margin-top: 1.4rem; cursor: pointer } details h4 { display: none }
.finding { font-size: 1.2rem } .work { padding-left: 1.5rem; text-indent: -1.5rem; margin: .3rem 0 }
aside { border-left: 4px solid #c4451c; background: #fdf3ef; padding: .1rem 1rem }
aside h2 { margin-top: .7rem }
figure { margin: 1.4rem 0; break-inside: avoid } img { max-width: 100% } figcaption { color: #555 }
"""


class Report(NamedTuple):
    title: str
    findings: Sequence[str]
    alerts: Sequence[str]
    """What a reader must know before trusting them."""
    sections: Iterable[Summary]
    figures: Iterable[tuple[Any, str]]
    """Each is a matplotlib figure and its caption. The first shows the findings."""
    methods: str


def page(report: Report) -> str:
    title = report.title
    with working("Drawing"):
        first, *figures = (_figure(figure, caption) for figure, caption in report.figures)
    alerts = "".join(f"<p>{escape(alert)}</p>" for alert in report.alerts)
    body = [
        f"<h1>{escape(title)}</h1>",
        *(f'<p class="finding">{escape(finding)}</p>' for finding in report.findings),
        first,
        f"<aside><h2>Take care</h2>{alerts}</aside>" if alerts else "",
        "<h2>In detail</h2>",
        *map(_section, report.sections),
        *figures,
        f"<h2>Methods</h2><p>{escape(report.methods)}</p>",
        "<h2>References</h2>",
        *(f'<p class="work">{escape(work)}</p>' for work in cited_in(report.methods)),
    ]
    text = "\n".join(body)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body>{text}</body></html>\n"
    )


def _section(summary: Summary) -> str:
    """A long one is folded, so that the page stays readable."""
    lines = sum(len(part) if isinstance(part, Table) else 2 for part in summary)
    if lines <= MOST_LINES:
        return as_html(summary)
    return f"<details><summary>{escape(str(summary[0]))}</summary>{as_html(summary)}</details>"


def _figure(figure: Any, caption: str) -> str:
    data = base64.b64encode(plots.render(figure, "svg")).decode()
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{data}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
