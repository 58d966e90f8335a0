"""The options that describe a design and its fieldwork, for `plan` and `simulate`."""

import argparse
from collections.abc import Callable
from typing import Any

import itemcount as ic

from .arguments import add_cell_arguments, cell_options, numbers, one_or_each

_SETTINGS = {
    "cluster_size": "the people approached in one cluster",
    "cluster_size_cv": "the standard deviation of the clusters' sizes over their mean",
    "icc": "the correlation of the sensitive answers within a cluster",
    "neutral_icc": "that of the neutral answers",
    "weight_cv": "the weights' standard deviation over their mean",
    "response_rate": "the share of those approached who answer",
    "liars": "the share of yeses who leave out the 1",
    "direct_liars": "the share of yeses who deny it when asked directly",
    "inattentive": "the share who answer at random",
    "correlation": "between a person's neutral and sensitive answer",
    "top_code": "the answer that stands for itself or more",
}


def add_fieldwork_arguments(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("fieldwork (one value, or one for each population)")
    for name, meaning in _SETTINGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=numbers, metavar="X", help=meaning)
    group.add_argument(
        "--randomise",
        type=lambda text: text.split(","),
        metavar="UNIT",
        help="people (each by a coin; the default), balanced (clusters split evenly) or clusters",
    )
    group.add_argument(
        "--design-effect",
        type=float,
        default=1,
        metavar="DEFF",
        help="Kish's, instead of clusters and weights",
    )
    return group


def read_fieldwork(options: argparse.Namespace) -> ic.Fieldwork | None:
    given = {name: getattr(options, name) for name in (*_SETTINGS, "randomise")}
    settings = {name: one_or_each(values) for name, values in given.items() if values}
    return ic.Fieldwork(**settings) if settings else None


NEUTRAL_HELP = (
    "a neutral question: poisson:MEAN (or just MEAN), negbin:MEAN,VARIANCE, or list:P1,P2,P3 with "
    "each item's probability"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--neutral", action="append", default=[], metavar="SPEC", help=NEUTRAL_HELP)
    parser.add_argument(
        "--pair-correlation",
        type=float,
        metavar="R",
        help="between the double design's two --neutral questions; default: 0",
    )
    parser.add_argument(
        "--treatment-share",
        type=numbers,
        default=[1],
        metavar="SHARES",
        help="relative group sizes; in the double design, of those with the item first",
    )
    parser.add_argument(
        "--control-share", type=numbers, metavar="SHARES", help="default: 1, but 0 if shared"
    )
    parser.add_argument("--alpha", type=float, default=0.05)
    parser.add_argument("--seed", type=int)
    pilot = parser.add_argument_group("pilot data as the neutral question")
    pilot.add_argument("--pilot", metavar="FILE")
    pilot.add_argument(
        "--answer", action="append", default=[], metavar="COL", help="a pilot question; repeatable"
    )
    add_cell_arguments(pilot)


def neutral(spec: str) -> Any:
    family, _, text = spec.lower().rpartition(":")
    makers: dict[str, Callable[..., Any]] = {
        "": ic.Poisson,
        "poisson": ic.Poisson,
        "negbin": ic.NegativeBinomial,
    }
    try:
        values = numbers(text)
    except ValueError:
        values = []
    if family == "list" and values:
        return ic.ItemList(values)
    if family not in makers or len(values) != 1 + (family == "negbin"):
        raise ic.InputError(f"cannot read {spec!r} as {NEUTRAL_HELP}")
    return makers[family](*values)


def questions(options: argparse.Namespace, kind: str) -> tuple[list[tuple[str, Any]], list[str]]:
    """The named questions for that kind of design, and notes on the pilot's rows."""
    if options.pair_correlation is not None and "double" not in (options.design or ()):
        raise ic.InputError("--pair-correlation is for --design double")
    return _pair(options) if kind == "double" else _neutrals(options)


def _neutrals(options: argparse.Namespace) -> tuple[list[tuple[str, Any]], list[str]]:
    """The named questions from --neutral and from the pilot, and notes on the pilot's rows."""
    from .._design.pilot_data import read_pilot

    named, notes = [(str(question), question) for question in map(neutral, options.neutral)], []
    if bool(options.pilot) != bool(options.answer):
        raise ic.InputError("--pilot and --answer go together: the file, and its column of answers")
    for column in options.answer:
        counts, remarks = read_pilot(options.pilot, column, **cell_options(options))
        named.append((column, ic.Empirical(counts)))
        notes.append(" ".join([f"Pilot question {column}: {counts.size:,} answers.", *remarks]))
    if not named:
        raise ic.InputError("give a neutral question, with --neutral or with --pilot and --answer")
    return named, notes


def _pair(options: argparse.Namespace) -> tuple[list[tuple[str, Any]], list[str]]:
    from .._design.pilot_data import read_pilot_columns
    from .._planning.compare_questions import pair_of

    if options.pilot and len(options.answer) == 2 and not options.neutral:
        if options.pair_correlation is not None:
            raise ic.InputError("the pilot gives the correlation; leave out --pair-correlation")
        columns, notes = read_pilot_columns(options.pilot, options.answer, **cell_options(options))
        return [("+".join(options.answer), pair_of(columns, *options.answer))], notes
    if options.pilot or options.answer or len(options.neutral) not in (1, 2):
        raise ic.InputError(
            "the double design has two questions: give --neutral once for both or twice, or "
            "--pilot with --answer twice"
        )
    first, second = neutral(options.neutral[0]), neutral(options.neutral[-1])
    pair = ic.Paired(first, second, correlation=options.pair_correlation or 0.0)
    return [(str(pair), pair)], []


def design(
    options: argparse.Namespace, kind: str, prevalence: list[float], question: Any
) -> ic.Design:
    shares: dict[str, Any] = {"treatment_share": one_or_each(options.treatment_share)}
    if options.control_share is not None:
        shares["control_share"] = one_or_each(options.control_share)
    if kind == "double":
        first, second = shares["treatment_share"], shares.get("control_share", 1)
        return ic.Design.double(prevalence, question, first_share=first, second_share=second)
    make: Any = ic.Design.classic if kind == "classic" else ic.Design.shared
    made: ic.Design = make(prevalence, question, **shares)
    return made
