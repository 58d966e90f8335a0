"""The options that several commands share, and the reading of their values."""

import argparse
import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any

import itemcount as ic

from .._base.choices import ALTERNATIVES, ESTIMATORS, SINGLE_CLUSTER
from .output import add_outputs


def numbers(text: str) -> list[float]:
    """A comma-separated list, as an argparse type."""
    return [float(part) for part in text.split(",")]


def count(text: str) -> int | float:
    """A whole number that may be written like 1e6, as an argparse type."""
    value = float(text)
    return int(value) if value.is_integer() else value


def one_or_each(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def add_cell_arguments(group: Any) -> None:
    group.add_argument(
        "--frequency", metavar="COL", help="how many respondents each row stands for"
    )
    group.add_argument(
        "--missing",
        action="append",
        metavar="VALUES",
        help=(
            "values that mean no answer, such as --missing=99,-99; for one column, "
            "--missing=age:999"
        ),
    )
    group.add_argument(
        "--real", action="append", metavar="VALUES", help="values that only look like missing codes"
    )
    group.add_argument(
        "--recode",
        action="append",
        metavar="CHANGES",
        help="what a column's values or labels stand for, such as 'q5:None=0,One=1'; repeatable",
    )
    group.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help="keep rows such as wave=1,2 or 'age>=18' or 'status!=test'; repeatable",
    )
    group.add_argument("--sheet", help="the worksheet or data frame, if several have these columns")
    group.add_argument("--encoding", help="of the file's text, such as cp1252; by default a guess")


def add_file_arguments(parser: argparse.ArgumentParser) -> Any:
    parser.add_argument(
        "file", help="CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet; or a survey saved as .json"
    )
    group = parser.add_argument_group("columns (their letter case does not matter)")
    group.add_argument(
        "--treated", metavar="COL", help="the group: 0 and 1, true and false, or words"
    )
    group.add_argument(
        "--population",
        action="append",
        metavar="COL",
        help="the populations; repeat it to cross several columns",
    )
    group.add_argument(
        "--control-answer",
        action="append",
        metavar="COL",
        help="the control group's own answer column; twice for the double design",
    )
    group.add_argument(
        "--treatment-answer",
        action="append",
        metavar="COL",
        help="the treatment group's own; twice for the double design, or once for each item",
    )
    group.add_argument(
        "--treated-value",
        action="append",
        metavar="VALUE",
        help="the treatment group's label; once for each sensitive item",
    )
    group.add_argument("--control-value", metavar="VALUE", help="the control group's label")
    group.add_argument("--weights", metavar="COL", help="sampling weights")
    group.add_argument("--strata", metavar="COL", help="sampling strata")
    group.add_argument("--cluster", metavar="COL", help="sampling units, numbered within strata")
    group.add_argument(
        "--single-cluster",
        choices=SINGLE_CLUSTER,
        default="refuse",
        help="what to do about a stratum with one cluster",
    )
    group.add_argument(
        "--replicate-weights",
        nargs="+",
        action="extend",
        metavar="COL",
        help="instead of strata and clusters, such as r1,r2,r3 or, in most shells, r{1..80}",
    )
    group.add_argument(
        "--replicate-scale",
        type=lambda text: one_or_each(numbers(text)),
        metavar="SCALES",
        help="the factor of each replicate's squared deviation: one, or one for each",
    )
    group.add_argument("--blocks", metavar="COL", help="the groups were assigned within these")
    for name, meaning in [
        ("--list-length", "a list's neutral items"),
        ("--top-code", "the answer that stands for itself or more"),
    ]:
        group.add_argument(
            name,
            type=lambda text: one_or_each(list(map(count, text.split(",")))),
            metavar="N",
            help=f"{meaning}: one, or one for each population or question",
        )
    add_cell_arguments(group)
    parser.add_argument(
        "--shared",
        action="store_true",
        help="assume that all populations answer one neutral question alike",
    )
    parser.add_argument(
        "--compare", metavar="LABEL", help="the population to compare (default: the second)"
    )
    parser.add_argument(
        "--baseline", metavar="LABEL", help="the one to compare it with (default: the first)"
    )
    parser.add_argument("--confidence-level", type=float, default=0.95, metavar="LEVEL")
    add_outputs(parser)
    return group


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--family",
        type=lambda text: one_or_each(text.split(",")),
        help="poisson, negbin, binomial or betabinomial, or one for each population",
    )
    parser.add_argument(
        "--estimator",
        choices=ESTIMATORS,
        default="moments",
        help="of r and p, in the restricted test",
    )
    parser.add_argument("--alternative", choices=ALTERNATIVES, default="two-sided")


def picked(options: argparse.Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names.split()}


def cell_options(options: argparse.Namespace) -> dict[str, Any]:
    return picked(options, "frequency where sheet encoding") | {
        "missing": _codes(options.missing),
        "real": _codes(options.real),
        "recode": _changes(options.recode),
    }


def file_options(options: argparse.Namespace) -> dict[str, Any]:
    """The column options that this command has."""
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
        # The colon in "Other: no answer" or in "12:30" names no column.
        named = re.fullmatch(r"(?!\d+:\d\d)(.+):(?! +[^\W\d])(.*)", text)
        column, values = named.groups() if named else ("*", text)
        # The whole is kept too, for words that hold a comma themselves.
        whole = [values] if any(char.isalpha() for char in values) else []
        codes.setdefault(column, []).extend([*values.split(","), *whole])
    return codes


def _changes(texts: Iterable[str] | None) -> dict[str, dict[str, str]]:
    # An old value may hold commas and equals signs, and a new one may not.
    pair = re.compile(r"(.+?)=([^=,]*)(?:,|$)", re.DOTALL)
    changes: dict[str, dict[str, str]] = {}
    for text in texts or ():
        column, _, pairs = text.partition(":")
        if not re.fullmatch(r".+=[^=,]*", pairs, re.DOTALL):
            raise ic.InputError(f"cannot read --recode {text!r}; write it like 'q5:None=0,One=1'")
        changes.setdefault(column, {}).update(pair.findall(pairs))
    return changes
