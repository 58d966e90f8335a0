"""The plots, from plain data. matplotlib is imported only when one is drawn."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import optional
from .._base.types import Floats, Interval, Ints, Label
from .table import percent, printable

MOST_PANELS = 24
_INK, _FILL, _ACCENT, _FAINT = "#1f4e79", "#a9c6e3", "#c4451c", "#888888"


_off_screen = ContextVar("off_screen", default=False)


@contextmanager
def off_screen() -> Iterator[None]:
    """New figures are kept from pyplot, so that a notebook or `pyplot.show` does not show them."""
    token = _off_screen.set(True)
    try:
        yield
    finally:
        _off_screen.reset(token)


def new_figure(width: float = 6.4, height: float = 3.6) -> Any:
    make = (
        optional("matplotlib.figure", "plotting").Figure
        if _off_screen.get()
        else optional("matplotlib.pyplot", "plotting").figure
    )
    return make(figsize=(width, height), layout="constrained")


def render(plot: Any, kind: str) -> bytes:
    """A figure, or the figure of some axes, as a file.

    In SVG, text stays text, so that the browser's fonts can show any script.
    """
    out = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "itemcount"}
    with optional("matplotlib", "plotting").rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore" if kind == "svg" else "default", "Glyph")
        plot.figure.savefig(
            out, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None
        )
    return out.getvalue()


def intervals(
    rows: Sequence[tuple[Label, float | Interval, Interval]], title: str, level: float, ax: Any
) -> Any:
    """Each row is a label, an estimate or a range, and its interval at the confidence `level`."""
    labels, values, ends = zip(*rows, strict=True)
    width = max(6.4, 4.8 + 0.08 * max(len(text(label)) for label in labels))
    ax = _axes(ax, min(1.2 + 0.26 * len(rows), 60), width)
    low, high = np.array(ends).T
    places = np.arange(len(rows))
    ax.axvline(0, color=_FAINT, linewidth=0.8)
    ax.hlines(
        places,
        np.where(np.isinf(low), -1, low),
        np.where(np.isinf(high), 1, high),
        color=_INK,
        linewidth=2,
    )
    if isinstance(values[0], tuple):
        # The caps keep a range of no width visible.
        ax.hlines(places, *np.array(values).T, color=_INK, linewidth=7, capstyle="projecting")
    else:
        ax.plot(values, places, "o", color=_INK)
    ax.set_yticks(places, map(text, labels))
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"{title}, with {percent(level)} interval")
    return ax


class Panel(NamedTuple):
    """How many people in one group gave the answers 0, 1, 2, ..."""

    title: str
    observed: Ints
    fitted: Floats | None


def frequencies(panels: Sequence[Panel], groups: int) -> Any:
    """The panels, two to a line. They may be only the first of a survey's `groups`."""
    lines = math.ceil(len(panels) / 2)
    figure = new_figure(height=0.6 + 1.9 * lines)
    answers = np.concatenate([np.flatnonzero(panel.observed) for panel in panels])
    for place, (title, observed, fitted) in enumerate(panels, 1):
        ax = _axes(figure.add_subplot(lines, 2, place))
        edges = np.arange(len(observed) + 1) - 0.5
        crowded = len(edges) > 60
        if crowded:
            ax.stairs(observed, edges, fill=True, color=_FILL, label="observed")
        else:
            ax.bar(edges[:-1] + 0.5, observed, color=_FILL, label="observed")
        if fitted is not None:
            ax.plot(fitted, "-" if crowded else ".-", color=_ACCENT, linewidth=1, label="fitted")
        ax.set_title(title, fontsize="medium")
        ax.set(xlim=(answers.min() - 0.7, answers.max() + 0.7))
        ax.xaxis.get_major_locator().set_params(integer=True)
    if panels[0].fitted is not None:
        figure.legend(
            *ax.get_legend_handles_labels(), frameon=False, loc="outside upper right", ncols=2
        )
    shown = "" if len(panels) == groups else f" (the first {len(panels)} of {groups} groups)"
    figure.supxlabel(f"Answer{shown}", fontsize="medium")
    figure.supylabel("Respondents", fontsize="medium")
    return figure


def profiles(
    curves: Mapping[Label, tuple[Floats, Floats]], limit: float, level: float, ax: Any
) -> Any:
    """Each curve is prevalences and log-likelihoods. The intervals end at `limit`."""
    ax, lines = _axes(ax), []
    for values, heights in curves.values():
        lines += ax.plot(values, heights)
    lines.append(ax.axhline(limit, color=_FAINT, linestyle="--", linewidth=0.8))
    # A leading space keeps matplotlib from hiding labels that start with an underscore.
    names = [f" {text(label)}" for label in (*curves, f"{percent(level)} limit")]
    ax.legend(lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(ylim=(-5, 0.3), xlabel="Prevalence", ylabel="Profile log-likelihood")
    return ax


def power_curve(
    totals: Floats,
    power: Floats,
    simulated: tuple[Any, Any, Any],
    planned: tuple[int, float],
    ax: Any,
) -> Any:
    ax = _axes(ax)
    ax.plot(totals, power, color=_INK, label="formula")
    ax.errorbar(
        *simulated, fmt="o", color=_ACCENT, markersize=4, label="simulated, with 95% interval"
    )
    total, reached = planned
    ax.plot(
        [0, total, total],
        [reached, reached, 0],
        "--",
        color=_FAINT,
        linewidth=0.8,
        label="the plan",
    )
    ax.legend(frameon=False, loc="lower right")
    ax.set(xlim=(0, None), ylim=(0, 1), xlabel="People approached in all", ylabel="Power")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return ax


def privacy_against_cost(
    names: Sequence[Label], totals: Sequence[int], disclosure: Sequence[float], ax: Any
) -> Any:
    ax = _axes(ax)
    ax.plot(totals, disclosure, "o", color=_INK)
    for name, point in zip(names, zip(totals, disclosure, strict=True), strict=True):
        ax.annotate(text(name), point, xytext=(5, 5), textcoords="offset points", fontsize="small")
    ax.set(
        xlim=(0, 1.3 * max(totals)),
        ylim=(0, 1.2 * max(disclosure) or 1),
        xlabel="People to approach",
    )
    ax.set_ylabel("Uncertainty about a respondent\nthat the answer removes")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
    return ax


def power_and_bias(curves: Mapping[str, Sequence[tuple[float, float, float]]]) -> Any:
    """Each curve is an imperfection's levels, with the power and the bias at each."""
    figure = new_figure(width=1.0 + 1.55 * len(curves), height=4)
    grid = figure.subplots(2, len(curves), sharex="col", sharey="row", squeeze=False)
    for (name, points), (above, below) in zip(curves.items(), grid.T, strict=True):
        levels, power, bias = zip(*points, strict=True)
        _axes(above).plot(levels, power, "o-", color=_INK, markersize=4)
        _axes(below).axhline(0, color=_FAINT, linewidth=0.8)
        below.plot(levels, bias, "o-", color=_ACCENT, markersize=4)
        below.set(xlabel=name)
        below.xaxis.get_major_locator().set_params(nbins=3, integer=min(levels) >= 1)
        # Things get worse to the right.
        below.xaxis.set_inverted(name in ("response_rate", "top_code"))
    grid[0, 0].set(ylim=(0, 1.03), ylabel="Power")
    reach = max(0.01, *map(abs, grid[1, 0].get_ylim()))
    grid[1, 0].set(ylim=(-reach, reach), ylabel="Bias")
    return figure


def _axes(ax: Any, height: float = 3.6, width: float = 6.4) -> Any:
    ax = new_figure(width, height).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text(label: object) -> str:
    """A label that matplotlib will not read as a formula. A long one keeps both its ends."""
    whole = printable(str(label))
    return (whole if len(whole) <= 48 else f"{whole[:28]}…{whole[-19:]}").replace("$", r"\$")
