"""Estimate and compare prevalences in a survey file.

The command estimates how common the sensitive trait is in each population,
tests the differences between populations, and checks the assumptions.

example:
  itemcount analyze survey.csv --answer q5 --treated arm --population region
"""

import argparse
import dataclasses
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import itemcount as ic

from .._base.choices import COMPARING_METHODS
from . import arguments, output

if TYPE_CHECKING:
    from .._output.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [options]"
    columns = arguments.add_file_arguments(
        parser,
        answer_help="the column of reported counts. For the double design give it twice, starting "
        "with the question in which the treatment group had the sensitive item",
    )
    columns.add_argument(
        "--direct",
        action="append",
        metavar="COL",
        help="the column of a direct yes-or-no question about the trait, to compare with the item "
        "count estimate. With several sensitive items, give it once for each",
    )
    columns.add_argument(
        "--by",
        action="append",
        metavar="COL",
        help="analyse the rows for each value of this column as a separate survey. Repeat the "
        "option to cross several columns",
    )
    analysis = parser.add_argument_group("analysis")
    arguments.add_comparison_arguments(analysis)
    arguments.add_method(analysis, COMPARING_METHODS, default="corrected")
    arguments.add_alternative(analysis)
    arguments.add_family_arguments(analysis)
    analysis.add_argument(
        "--combined",
        action="store_true",
        help="also give the estimate that combines the --direct question with the counts",
    )
    analysis.add_argument(
        "--pooled",
        action="store_true",
        help="also give partially pooled prevalences, which shrink the estimates of many small "
        "populations towards each other",
    )
    analysis.add_argument(
        "--types",
        action="store_true",
        help="also show the respondent types: the estimated share of people with each neutral "
        "answer, with and without the trait. It needs --list-length or --top-code",
    )
    output.add_outputs(parser).add_argument(
        "--report",
        metavar="FILE.html",
        help="also save a web page with the findings, tables, plots and a methods paragraph",
    )


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, [options.report], options.file)
    _require_columns(options)
    if options.by:
        _analyze_each(options)
        return
    survey = ic.Survey.from_file(options.file, **arguments.file_options(options))
    analysis = ic.analyze(
        survey,
        population=options.compare,
        **arguments.picked(
            options, "baseline method family estimator alternative combined confidence_level"
        ),
    )
    further = _further_results(survey, analysis, options)
    if options.report:
        analysis.save_report(options.report)
    data = None
    if options.json or options.output:
        data = analysis.to_dict() | {name: part.data for name, part in further.items()}
    tables = {name: part.table for name, part in further.items()}
    output.save(options, data, lambda: {**analysis.tables, **tables})
    print(output.as_json(data) if options.json else _summary(analysis, further.values()))


class _FurtherResult(NamedTuple):
    """A result that the command adds to those of `analyze`."""

    data: object
    # The quotation marks keep `--help` from importing NumPy.
    table: "ic.Table"  # noqa: UP037
    report: "Report"  # noqa: UP037


def _summary(analysis: ic.Analysis, further: Iterable[_FurtherResult]) -> str:
    from .._output.report import report_of

    report = report_of(analysis)
    *estimates, diagnostics, frequencies = report.sections
    added = (part.report.as_section() for part in further)
    sections = [*estimates, *added, diagnostics, frequencies]
    return dataclasses.replace(report, sections=sections).to_text()


def _further_results(
    survey: ic.Survey, analysis: ic.Analysis, options: argparse.Namespace
) -> dict[str, _FurtherResult]:
    from .._output.report import report_of

    results: dict[str, ic.Prevalences | ic.Comparison] = {}
    if options.pooled:
        results["pooled"] = (analysis.prevalence or ic.prevalence(survey)).pooled()
    if (
        (gaps := analysis.direct)
        and (pair := analysis.comparison)
        and {pair.population, pair.baseline} <= set(gaps.gap)
    ):
        results["gap_comparison"] = gaps.compare(population=pair.population, baseline=pair.baseline)
    types = {"types": _respondent_types(analysis)} if options.types else {}
    return types | {
        name: _FurtherResult(result, result.table, report_of(result))
        for name, result in results.items()
    }


def _respondent_types(analysis: ic.Analysis) -> _FurtherResult:
    from .._output.report import Report
    from .._output.table import stacked

    def types(part: ic.Analysis) -> ic.Table:
        try:
            # Where the analysis has no bounds, asking for them gives the reason.
            return (part.bounds or ic.bounds(part.survey)).types
        except ic.InputError as error:
            raise ic.InputError(
                f"--types is only for a survey that has bounds on its prevalence: {error}"
            ) from None

    if analysis.items is None:
        table = types(analysis)
    else:
        table = stacked({item: types(part) for item, part in analysis.items.items()}, "item")
    legend = (
        "Each row estimates the share of respondents who have that neutral answer, and who have "
        "the sensitive trait (1) or do not (0). The estimates assume that everyone answers "
        "truthfully, and a share far below zero shows that some people do not."
    )
    if None in table["sensitive"]:
        legend += " At the top code, people with and without the trait cannot be told apart."
    return _FurtherResult(table, table, Report("Respondent types", [table, legend]))


def _analyze_each(options: argparse.Namespace) -> None:
    """Analyses each survey of --by. Each kind of result is one table, with rows for all surveys."""
    from .._analysis.methods import METHODS

    for name in ("report", "combined", "direct", "pooled", "types"):
        if getattr(options, name):
            raise ic.InputError(
                f"--{name} is for one survey at a time; leave out --by, and choose the survey's "
                "rows with --where"
            )
    batch = ic.Batch.from_frame(options.file, by=options.by, **arguments.file_options(options))
    level, tables, notes = {"confidence_level": options.confidence_level}, {}, []
    takes_family = METHODS[options.method].takes_family
    try:
        tables["prevalence"] = batch.prevalence(
            method="t" if options.method == "t" else "corrected", **level
        )
    except ic.InputError as error:
        notes.append(f"The prevalences are left out: {error}.")
    # If any option of a comparison is given, we attempt one, so that an error says why it fails.
    asked = options.compare, options.baseline, options.alternative, options.estimator
    if len(batch.populations) > 1 or takes_family or asked != (None, None, "two-sided", "moments"):
        tables["comparison"] = batch.compare(
            population=options.compare,
            family=options.family if takes_family else None,
            **arguments.picked(options, "baseline method estimator alternative"),
            **level,
        )
    if options.family is not None:
        tables["fit"] = batch.fit(family=options.family)
    parts = {"batch": output.Part(batch, "\n".join([str(batch), *notes]), None)}
    for name, table in tables.items():
        parts[name] = output.Part(table, _as_text(name, table, options), table)
    output.show(parts, options)


def _as_text(name: str, table: ic.Table, options: argparse.Namespace) -> str:
    """The table as text. A long table may be shortened if it also goes to a file or into JSON."""
    rows = repr(table) if options.output or options.json else ic.Table.__repr__(table)
    return f"{name.capitalize()}\n{textwrap.indent(rows, '  ')}"


def _require_columns(options: argparse.Namespace) -> None:
    from .._base.checks import listing
    from .._input.files import columns_of
    from .._survey.saved import is_saved_survey

    in_one_column = options.answer and (options.treated or options.shared)
    by_group = options.control_answer and options.treatment_answer
    if not (in_one_column or by_group or is_saved_survey(options.file)):
        columns = columns_of(options.file, options.sheet, options.encoding)
        raise ic.InputError(
            "name the column of reported counts with --answer, and the column of groups with "
            "--treated. If each group has its own column of counts, use --control-answer and "
            "--treatment-answer instead. To compare populations, add --population. The columns of "
            f"{options.file} are {listing(columns, 60)}"
        )
