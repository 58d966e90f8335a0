"""The options that describe a design and its fieldwork, for `plan` and `simulate`."""

import argparse
from collections.abc import Callable
from typing import Any

import itemcount as ic

from .arguments import add_cell_arguments, cell_options, numbers, one_or_each

_FIELDWORK_HELP = {
    "cluster_size": "the mean number of people approached in a cluster, such as a village",
    "cluster_size_cv": "the coefficient of variation of the cluster sizes (their standard "
    "deviation divided by their mean)",
    "icc": "the intraclass correlation of the sensitive trait within clusters",
    "neutral_icc": "the intraclass correlation of the neutral answer within clusters",
    "weight_cv": "the coefficient of variation of the sampling weights",
    "response_rate": "the share of the people approached who answer",
    "liars": "the share of people with the trait who leave it out of their count",
    "direct_liars": "the share of people with the trait who deny it when asked directly",
    "inattentive": "the share of respondents who answer at random",
    "correlation": "the correlation between a person's neutral answer and the sensitive trait",
    "top_code": "the highest answer on the form, such as 5 if it stops at '5 or more'",
}


def add_fieldwork_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "fieldwork", "Give each setting as one value, or as one for each population, as in 0.6,0.8."
    )
    for name, meaning in _FIELDWORK_HELP.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=numbers, metavar="X", help=meaning)
    group.add_argument(
        "--randomise",
        type=lambda text: text.split(","),
        metavar="HOW",
        help="how the people in a cluster are assigned to the groups. 'people' (the default) "
        "assigns each person independently, 'balanced' splits each cluster in the groups' "
        "proportions, and 'clusters' assigns whole clusters",
    )
    group.add_argument(
        "--design-effect",
        type=float,
        default=1,
        metavar="DEFF",
        help="Kish's design effect, by which the sampling design multiplies the variance. Give one "
        "number, instead of describing the clusters and weights",
    )


def read_fieldwork(options: argparse.Namespace) -> ic.Fieldwork | None:
    given = {name: getattr(options, name) for name in (*_FIELDWORK_HELP, "randomise")}
    settings = {name: one_or_each(values) for name, values in given.items() if values}
    return ic.Fieldwork(**settings) if settings else None


DESIGN_HELP = (
    "the design of the experiment. 'classic' (the default) has a treatment and a control group in "
    "each population. 'shared' needs no control group, because it assumes that all populations "
    "answer the neutral question alike. 'double' asks everyone two questions, one of which "
    "includes the sensitive item."
)
_NEUTRAL_FORMS = (
    "poisson:MEAN (or just MEAN), negbin:MEAN,VARIANCE, or list:P1,P2,P3 for a list whose items "
    "apply with those probabilities"
)


def add_design_arguments(group: Any, several_questions: str) -> None:
    """Adds the options of a design. The help says what `several_questions` mean to the command."""
    group.add_argument(
        "--neutral",
        action="append",
        default=[],
        metavar="SPEC",
        help="the distribution of the answers to the neutral (non-sensitive) question. Write "
        f"{_NEUTRAL_FORMS}. {several_questions}",
    )
    group.add_argument(
        "--pair-correlation",
        type=float,
        metavar="R",
        help="the correlation between the two neutral answers of the double design (default: 0)",
    )
    group.add_argument(
        "--treatment-share",
        type=numbers,
        default=[1],
        metavar="SHARES",
        help="the relative size of the treatment groups, as one number or one for each population "
        "(default: 1). In the double design, these groups have the sensitive item first",
    )
    group.add_argument(
        "--control-share",
        type=numbers,
        metavar="SHARES",
        help="the relative size of the control groups (default: 1, or 0 in the shared design)",
    )


def add_alpha(group: Any) -> None:
    group.add_argument(
        "--alpha", type=float, default=0.05, help="the significance level (default: 0.05)"
    )


def add_pilot_arguments(parser: argparse.ArgumentParser) -> None:
    pilot = parser.add_argument_group(
        "pilot data", "The answers from a pilot survey can take the place of --neutral."
    )
    pilot.add_argument(
        "--pilot", metavar="FILE", help="a data file with a pilot's answers to neutral questions"
    )
    pilot.add_argument(
        "--answer",
        action="append",
        default=[],
        metavar="COL",
        help="the pilot's column of answers to a neutral question. Repeat the option for several "
        "questions",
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
        raise ic.InputError(f"cannot read {spec!r} as a neutral question; write {_NEUTRAL_FORMS}")
    return makers[family](*values)


def questions(options: argparse.Namespace, kind: str) -> tuple[list[tuple[str, Any]], list[str]]:
    """The named questions for that kind of design, and notes on the pilot's rows."""
    if options.pair_correlation is not None and "double" not in (options.design or ()):
        raise ic.InputError("--pair-correlation applies only to --design double")
    return _pair(options) if kind == "double" else _neutrals(options)


def _neutrals(options: argparse.Namespace) -> tuple[list[tuple[str, Any]], list[str]]:
    """The named questions from --neutral and from the pilot, and notes on the pilot's rows."""
    from .._design.pilot_data import read_pilot

    named, notes = [(str(question), question) for question in map(neutral, options.neutral)], []
    if bool(options.pilot) != bool(options.answer):
        raise ic.InputError(
            "give both --pilot, which names the file, and --answer, which names its column"
        )
    for column in options.answer:
        counts, remarks = read_pilot(options.pilot, column, **cell_options(options))
        named.append((column, ic.Empirical(counts)))
        notes.append(" ".join([f"The pilot has {counts.size:,} answers to {column}.", *remarks]))
    if not named:
        raise ic.InputError("give a neutral question, with --neutral or with --pilot and --answer")
    return named, notes


def _pair(options: argparse.Namespace) -> tuple[list[tuple[str, Any]], list[str]]:
    from .._design.pilot_data import read_pilot_columns
    from .._planning.compare_questions import pair_of

    if options.pilot and len(options.answer) == 2 and not options.neutral:
        if options.pair_correlation is not None:
            raise ic.InputError(
                "the correlation is estimated from the pilot; leave out --pair-correlation"
            )
        columns, notes = read_pilot_columns(options.pilot, options.answer, **cell_options(options))
        return [("+".join(options.answer), pair_of(columns, *options.answer))], notes
    if options.pilot or options.answer or len(options.neutral) not in (1, 2):
        raise ic.InputError(
            "the double design has two neutral questions. Give --neutral once if they have the "
            "same distribution, or twice if they do not. With --pilot, give --answer twice instead"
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
