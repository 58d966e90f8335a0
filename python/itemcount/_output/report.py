"""An analysis as one self-contained HTML page."""

import base64
from collections.abc import Iterator
from typing import Any

from .._analysis.analyze import Analysis
from .._analysis.fit import family_phrase
from .._core import __version__
from .._result import as_html
from .._table import escape
from . import plots

MOST_DIFFERENCES = 45

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; max-width: 54rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.25rem; margin: 2.2rem 0 0 }
h4 { font-size: 1rem; margin: 1.4rem 0 .4rem } div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd } th { border-color: #555 }
figure { margin: 1.4rem 0; break-inside: avoid } img { max-width: 100% } figcaption { color: #555 }
"""


def page(analysis: Analysis) -> str:
    checks = analysis.diagnostics.checks
    *sections, verdicts = analysis._sections()
    body = [
        "<h1>Item count survey</h1>",
        *map(as_html, [*sections, [verdicts[0], *map(str, checks)]]),
        "<h2>Figures</h2>",
        *(_figure(figure, caption) for figure, caption in _figures(analysis)),
        f"<h2>Methods</h2><p>{escape(' '.join(_methods(analysis)))}</p>",
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Item count survey</title><style>{_STYLE}</style></head>\n"
        f"<body>{chr(10).join(body)}</body></html>\n"
    )


def _figures(analysis: Analysis) -> Iterator[tuple[Any, str]]:
    if analysis.prevalence:
        ax = plots.intervals(analysis.prevalence, "Prevalence", None, managed=False)
        yield ax.figure, "Each population's prevalence."
    if analysis.comparison:
        pairs = analysis.pairwise.comparisons if analysis.pairwise else ()
        shown = pairs if 0 < len(pairs) <= MOST_DIFFERENCES else [analysis.comparison]
        yield (
            plots.differences(shown, None, managed=False).figure,
            "Differences between populations.",
        )
    fit = analysis.fit
    figure = plots.frequencies(
        analysis.survey, fit._fitted_groups() if fit else None, managed=False
    )
    yield figure, f"Observed{' and fitted' if fit else ''} frequencies of the answers, unweighted."
    if fit:
        curves = {label: fit._profile(label) for label in list(fit.prevalence)[:10]}
        yield (
            plots.profiles(curves, None, managed=False).figure,
            "Profile likelihood of the prevalences.",
        )


def _figure(figure: Any, caption: str) -> str:
    data = base64.b64encode(plots.render(figure, "svg")).decode()
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{data}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def _methods(analysis: Analysis) -> Iterator[str]:
    survey = analysis.survey
    yield (
        "The sensitive question was put by the item count technique to a sample of "
        f"{survey.n_total:,} "
        f"respondents, in the {survey._layout.name}: a treated respondent reported a neutral "
        "count, "
        "plus one if the sensitive statement applied."
    )
    if analysis.prevalence:
        yield (
            "Control respondents reported the count alone, and each prevalence was estimated as "
            "the treatment mean less the control mean."
        )
    if survey.is_shared:
        yield "All populations were assumed to have the same distribution of the neutral count."
    if analysis.comparison:
        yield (
            f"The comparison ({analysis.comparison.alternative}) used this test, with the "
            f"interval that agrees with it: {analysis.comparison.test}."
        )
    if analysis.pairwise:
        yield "The p-values of all pairs were adjusted by Holm's method."
    if survey._complex:
        design = survey._complex.design
        yield (
            "Standard errors were found by Taylor linearisation, allowing for "
            f"{' and '.join(design.features)}, on {design.df:,} degrees of freedom."
        )
    if analysis.fit:
        yield (
            f"Maximum likelihood estimates assumed a {family_phrase(analysis.fit._families)} "
            "neutral count, and have profile likelihood intervals."
        )
    if left_out := sum(entry.rows for entry in survey.left_out):
        yield f"Rows left out, for the reasons given above: {left_out:,}."
    yield f"Computations were made with itemcount {__version__}."
