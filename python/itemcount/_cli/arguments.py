"""The options that several commands share, and the functions that read their values."""

import argparse
import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any

import itemcount as ic

from .._base.choices import ALTERNATIVES, ESTIMATORS, SINGLE_CLUSTER

_METHODS = {
    "corrected": "(the default) is a t test, corrected for skewness and for few clusters",
    "t": "is the plain t test",
    "restricted": "is the test of Kowalczyk and Wieczorkowski",
    "likelihood-ratio": "compares maximum likelihood fits",
    "homogeneity": "tests that all the prevalences are equal",
    "pairwise": "tests every pair of populations, with Holm's adjustment",
    "direct-gap": "tests that a direct question finds a lower prevalence than the item count",
}


def numbers(text: str) -> list[float]:
    """A comma-separated list, as an argparse type."""
    return [float(part) for part in text.split(",")]


def count(text: str) -> int | float:
    """A whole number that may be written like 1e6, as an argparse type."""
    value = float(text)
    return int(value) if value.is_integer() else value


def one_or_each(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def add_seed(group: Any) -> None:
    group.add_argument(
        "--seed",
        type=int,
        help="the random seed, which makes a simulation repeatable (default: a new one each time)",
    )


def add_workers(group: Any) -> None:
    group.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="the number of threads to simulate with (default: one for each core)",
    )


def add_cell_arguments(group: Any) -> None:
    """Adds the options that say how to read and clean a data file."""
    group.add_argument(
        "--frequency",
        metavar="COL",
        help="the column that says how many respondents each row stands for",
    )
    group.add_argument(
        "--missing",
        action="append",
        metavar="VALUES",
        help="the codes that mean no answer, such as --missing=99,-99. For the codes of a single "
        "column, write --missing=age:999",
    )
    group.add_argument(
        "--real",
        action="append",
        metavar="VALUES",
        help="values that are real answers, although they look like missing-value codes",
    )
    group.add_argument(
        "--recode",
        action="append",
        metavar="CHANGES",
        help="replace the values or labels of a column, as in 'q5:None=0,One=1'. Repeat the option "
        "for other columns",
    )
    group.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help="use only the rows that meet a condition, such as wave=1,2 or 'age>=18' or "
        "'status!=test'. Repeat the option for more conditions",
    )
    group.add_argument(
        "--sheet",
        metavar="NAME",
        help="the worksheet or R data frame to read, if several in the file have the named columns",
    )
    group.add_argument(
        "--encoding", help="the file's text encoding, such as cp1252 (default: it is guessed)"
    )


def add_file_arguments(parser: argparse.ArgumentParser, answer_help: str | None = None) -> Any:
    """Adds the options that describe a survey file, and returns the group of its main columns."""
    parser.add_argument(
        "file",
        metavar="FILE",
        help="the survey data: a CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file, or a survey "
        "that was saved as .json",
    )
    columns = parser.add_argument_group("columns (upper and lower case are treated alike)")
    if answer_help is not None:
        columns.add_argument("--answer", action="append", metavar="COL", help=answer_help)
    columns.add_argument(
        "--treated",
        metavar="COL",
        help="the column that says who was in the treatment group, whose count includes the "
        "sensitive item. It may hold 0 and 1, true and false, or words",
    )
    columns.add_argument(
        "--population",
        action="append",
        metavar="COL",
        help="the column of the populations to compare, such as countries. Repeat the option to "
        "cross several columns",
    )
    columns.add_argument(
        "--control-answer",
        action="append",
        metavar="COL",
        help="the column of the control group's counts, if each group has a separate column. Give "
        "it twice for the double design",
    )
    columns.add_argument(
        "--treatment-answer",
        action="append",
        metavar="COL",
        help="the column of the treatment group's counts, if each group has a separate column. "
        "Give it twice for the double design, or once for each sensitive item",
    )
    columns.add_argument(
        "--treated-value",
        action="append",
        metavar="VALUE",
        help="the value of the --treated column that marks the treatment group, if that is not "
        "obvious. With several sensitive items, give it once for each",
    )
    columns.add_argument(
        "--control-value",
        metavar="VALUE",
        help="the value of the --treated column that marks the control group",
    )
    questions = parser.add_argument_group("the questions")
    for name, meaning in [
        ("--list-length", "the number of neutral (non-sensitive) items, if the question is a list"),
        ("--top-code", "the highest answer on the form, such as 5 if it stops at '5 or more'"),
    ]:
        questions.add_argument(
            name,
            type=lambda text: one_or_each(list(map(count, text.split(",")))),
            metavar="N",
            help=f"{meaning}. Give one number, or one for each population or question, as in 4,5",
        )
    questions.add_argument(
        "--shared",
        action="store_true",
        help="use the shared design, which assumes that the answers to the neutral question have "
        "the same distribution in every population",
    )
    _add_sampling_arguments(parser.add_argument_group("sampling design"))
    add_cell_arguments(parser.add_argument_group("reading and cleaning the file"))
    return columns


def _add_sampling_arguments(group: Any) -> None:
    group.add_argument("--weights", metavar="COL", help="the column of sampling weights")
    group.add_argument("--strata", metavar="COL", help="the column of sampling strata")
    group.add_argument(
        "--cluster",
        metavar="COL",
        help="the column of clusters (primary sampling units), numbered within strata",
    )
    group.add_argument(
        "--single-cluster",
        choices=SINGLE_CLUSTER,
        default="refuse",
        help="what to do if a stratum has only one cluster: refuse the data (the default), or "
        "adjust by centring the stratum at the overall mean, which is conservative",
    )
    group.add_argument(
        "--replicate-weights",
        nargs="+",
        action="extend",
        metavar="COL",
        help="the columns of replicate weights, to use instead of strata and clusters. List them "
        "as r1,r2,r3 or, in most shells, as r{1..80}",
    )
    group.add_argument(
        "--replicate-scale",
        type=lambda text: one_or_each(numbers(text)),
        metavar="SCALES",
        help="the factor that multiplies each replicate's squared deviation in the variance. Give "
        "one number, or one for each replicate",
    )
    group.add_argument(
        "--blocks",
        metavar="COL",
        help="the column of the blocks within which respondents were randomised to the groups",
    )


def add_comparison_arguments(group: Any) -> None:
    group.add_argument(
        "--compare",
        metavar="LABEL",
        help="the population to compare with the baseline (default: the second)",
    )
    group.add_argument(
        "--baseline",
        metavar="LABEL",
        help="the population whose prevalence is subtracted in the difference (default: the first)",
    )
    group.add_argument(
        "--confidence-level",
        type=float,
        default=0.95,
        metavar="LEVEL",
        help="the level of the confidence intervals (default: 0.95)",
    )


def add_method(group: Any, methods: Sequence[str], note: str = "", **settings: Any) -> None:
    described = " ".join(f"'{method}' {_METHODS[method]}." for method in methods)
    group.add_argument(
        "--method",
        choices=methods,
        metavar="METHOD",
        help=f"the statistical test. {described} {note}",
        **settings,
    )


def add_alternative(group: Any) -> None:
    group.add_argument(
        "--alternative",
        choices=ALTERNATIVES,
        default="two-sided",
        help="the alternative hypothesis: the difference is not zero (two-sided, the default), or "
        "it is greater or less than zero",
    )


def add_family_arguments(group: Any) -> None:
    group.add_argument(
        "--family",
        type=lambda text: one_or_each(text.split(",")),
        help="the distribution to assume for the neutral answer, in a maximum likelihood fit and "
        "in the tests that need one: poisson, negbin, binomial or betabinomial. Give one name, or "
        "one for each population",
    )
    group.add_argument(
        "--estimator",
        choices=ESTIMATORS,
        default="moments",
        help="how the restricted test estimates the negative binomial's parameters r and p: by "
        "moments (the default) or by maximum likelihood",
    )


def picked(options: argparse.Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names.split()}


def cell_options(options: argparse.Namespace) -> dict[str, Any]:
    return picked(options, "frequency where sheet encoding") | {
        "missing": _codes(options.missing),
        "real": _codes(options.real),
        "recode": _changes(options.recode),
    }


def file_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for reading the survey, without those that have their default."""
    from .._input.options import ColumnOptions

    given = vars(options) | cell_options(options)
    if options.replicate_weights:
        given["replicate_weights"] = ",".join(options.replicate_weights).split(",")
    for name in (
        "population",
        "answer",
        "control_answer",
        "treatment_answer",
        "treated_value",
        "direct",
    ):
        if given.get(name):
            given[name] = one_or_each(given[name])
    defaults = {field.name: field.default for field in dataclasses.fields(ColumnOptions)}
    return {
        name: given[name]
        for name in defaults
        if name in given and given[name] not in (defaults[name], {})
    }


def _codes(texts: Iterable[str] | None) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for text in texts or ():
        # The colon in "Other: no answer" or in "12:30" does not separate a column from its codes.
        named = re.fullmatch(r"(?!\d+:\d\d)(.+):(?! +[^\W\d])(.*)", text)
        column, values = named.groups() if named else ("*", text)
        # The unsplit text is a code too, because a label may itself contain a comma.
        whole = [values] if any(char.isalpha() for char in values) else []
        codes.setdefault(column, []).extend([*values.split(","), *whole])
    return codes


def _changes(texts: Iterable[str] | None) -> dict[str, dict[str, str]]:
    # An old value may contain commas and equals signs, but a new value may not.
    pair = re.compile(r"(.+?)=([^=,]*)(?:,|$)", re.DOTALL)
    changes: dict[str, dict[str, str]] = {}
    for text in texts or ():
        column, _, pairs = text.partition(":")
        if not re.fullmatch(r".+=[^=,]*", pairs, re.DOTALL):
            raise ic.InputError(f"cannot read --recode {text!r}; write it like 'q5:None=0,One=1'")
        changes.setdefault(column, {}).update(pair.findall(pairs))
    return changes
