"""The plots, from plain data. matplotlib is imported only when one is drawn."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import optional
from .._base.types import Floats, Interval, Ints, Label
from .table import percent, printable

MAX_PANELS = 24
_INK, _FILL, _ACCENT, _FAINT = "#1f4e79", "#a9c6e3", "#c4451c", "#888888"
_COLOURS, _MARKERS = (_INK, _ACCENT, "#2a8c6a", "#d99a00", "#8a4f9e", "#555555"), "osD^v"
_UNNAMED = "_nolegend_"


_off_screen = ContextVar("off_screen", default=False)


@contextmanager
def off_screen() -> Iterator[None]:
    """Hides new figures from pyplot, so that a notebook or `pyplot.show` does not show them."""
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
    """A figure, or the figure of some axes, as the bytes of an image file.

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


type Row = tuple[Label, float | Interval, Interval]
"""A label, an estimate or a range, and its interval."""


def intervals(rows: Sequence[Row], title: str, level: float, ax: Any) -> Any:
    """Plots a row for each estimate, with its interval at the confidence `level`.

    If the axes hold earlier results, the new result gets another colour, and shares the rows that
    have the same labels. `ax.legend(names)` then names the results in order.
    """
    labels, values, ends = zip(*rows, strict=True)
    names = list(map(text, labels))
    ax = _axes(ax, min(1.2 + 0.26 * len(rows), 60), _width_for(names))
    results = [drawn for drawn in ax.containers if drawn.get_label() == _UNNAMED]
    ticks = [tick.get_text() for tick in ax.get_yticklabels()] if results else []
    place_of, places = {name: place for place, name in enumerate(ticks)}, []
    for name in names:
        places.append(place_of.pop(name, len(ticks)))
        ticks += [name] * (places[-1] == len(ticks))
    if not results:
        ax.axvline(0, color=_FAINT, linewidth=0.8, label=_UNNAMED)
    colour = _COLOURS[len(results) % len(_COLOURS)]
    low, high = np.array(ends).T
    low, high = np.where(np.isinf(low), -1, low), np.where(np.isinf(high), 1, high)
    bars = ax.hlines(places, low, high, color=colour, linewidth=2, label=_UNNAMED)
    if isinstance(values[0], tuple):
        # The caps keep a range of no width visible.
        marks = ax.hlines(
            places, *np.array(values).T, color=colour, linewidth=7, capstyle="projecting"
        )
    else:
        (marks,) = ax.plot(values, places, _MARKERS[len(results) % len(_MARKERS)], color=colour)
    container = optional("matplotlib.container", "plotting").Container
    results.append(ax.add_container(container((bars, marks), label=_UNNAMED)))
    shift = optional("matplotlib.transforms", "plotting").Affine2D
    for index, artists in enumerate(results):
        offset = (index - (len(results) - 1) / 2) * 0.7 / len(results)
        for artist in artists:
            artist.set_transform(shift().translate(0, offset) + ax.transData)
    ax.set_yticks(range(len(ticks)), ticks)
    ax.set(ylim=(len(ticks) - 0.5, -0.5), xlabel=f"{title}, with {percent(level)} interval")
    return ax


def side_by_side(results: Mapping[str, Sequence[Row]], title: str, level: float, ax: Any) -> Any:
    """Several results for the same labels, with a legend of their names."""
    names = [text(label) for label, *_ in next(iter(results.values()))]
    ax, marks = _axes(ax, min(1.5 + 0.2 * len(results) * len(names), 60), _width_for(names)), []
    for rows in results.values():
        marks.append(intervals(rows, title, level, ax).lines[-1])
    ax.legend(
        marks, results, frameon=False, ncols=len(marks), loc="lower left", bbox_to_anchor=(0, 1)
    )
    return ax


def _width_for(names: Sequence[str]) -> float:
    return max(6.4, 4.8 + 0.08 * max(map(len, names)))


class Panel(NamedTuple):
    """How many people in one group gave the answers 0, 1, 2, ..."""

    title: str
    observed: Ints
    fitted: Floats | None


def frequencies(panels: Sequence[Panel], groups: int) -> Any:
    """Plots the panels in two columns. The survey may have more `groups` than there are panels."""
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
    """Plots log-likelihoods against prevalences, with a line at the intervals' cut-off `limit`."""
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
    ax = _axes(ax, min(max(3.6, 1 + 0.2 * len(names)), 60), _width_for(list(map(text, names))) + 1)
    ax.plot(totals, disclosure, "o", color=_INK)
    # The points may lie close together, so their names stand in a column beside them.
    line = {"arrowstyle": "-", "color": _FAINT, "linewidth": 0.5, "relpos": (0, 0.5)}
    for rank, index in enumerate(np.argsort(disclosure, kind="stable").tolist()):
        ax.annotate(
            text(names[index]),
            (totals[index], disclosure[index]),
            xytext=(1.02, (rank + 0.5) / len(names)),
            textcoords="axes fraction",
            verticalalignment="center",
            fontsize="small",
            arrowprops=line,
        )
    ax.set(
        xlim=(0, 1.15 * max(totals)),
        ylim=(0, 1.2 * max(disclosure) or 1),
        xlabel="People to approach",
    )
    ax.set_ylabel("Uncertainty about a respondent\nthat the answer removes")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
    return ax


def power_and_bias(curves: Mapping[str, Sequence[tuple[float, float, float]]]) -> Any:
    """Plots the power and the bias against each fieldwork problem's level, from best to worst."""
    figure = new_figure(width=1.0 + 1.55 * len(curves), height=4)
    grid = figure.subplots(2, len(curves), sharex="col", sharey="row", squeeze=False)
    for (name, points), (above, below) in zip(curves.items(), grid.T, strict=True):
        levels, power, bias = zip(*points, strict=True)
        _axes(above).plot(levels, power, "o-", color=_INK, markersize=4)
        _axes(below).axhline(0, color=_FAINT, linewidth=0.8)
        below.plot(levels, bias, "o-", color=_ACCENT, markersize=4)
        below.set(xlabel=textwrap.fill(name, 18))
        below.xaxis.get_major_locator().set_params(nbins=3, integer=min(levels) >= 1)
        below.xaxis.set_inverted(levels[0] > levels[-1])
    grid[0, 0].set(ylim=(0, 1.03), ylabel="Power")
    reach = max(0.01, *map(abs, grid[1, 0].get_ylim()))
    grid[1, 0].set(ylim=(-reach, reach), ylabel="Bias")
    return figure


def _axes(ax: Any, height: float = 3.6, width: float = 6.4) -> Any:
    ax = new_figure(width, height).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def text(label: object) -> str:
    """A label that matplotlib will not read as a formula. A long one is cut in the middle."""
    whole = printable(str(label))
    return (whole if len(whole) <= 48 else f"{whole[:28]}…{whole[-19:]}").replace("$", r"\$")
