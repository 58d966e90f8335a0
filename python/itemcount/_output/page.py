"""One self-contained HTML page."""

import base64
from collections.abc import Iterable
from typing import Any

from . import plots
from .result import Summary, as_html
from .table import escape

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; max-width: 54rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.25rem; margin: 2.2rem 0 0 }
h4 { font-size: 1rem; margin: 1.4rem 0 .4rem } div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd } th { border-color: #555 }
figure { margin: 1.4rem 0; break-inside: avoid } img { max-width: 100% } figcaption { color: #555 }
"""


def page(
    title: str, sections: Iterable[Summary], figures: Iterable[tuple[Any, str]], methods: str
) -> str:
    """Each of `figures` is a matplotlib figure and its caption."""
    body = [
        f"<h1>{escape(title)}</h1>",
        *map(as_html, sections),
        "<h2>Figures</h2>",
        *(_figure(figure, caption) for figure, caption in figures),
        f"<h2>Methods</h2><p>{escape(methods)}</p>",
    ]
    text = "\n".join(body)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body>{text}</body></html>\n"
    )


def _figure(figure: Any, caption: str) -> str:
    data = base64.b64encode(plots.render(figure, "svg")).decode()
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{data}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
