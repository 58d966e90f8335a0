"""Estimate and compare prevalences in a survey file."""

import argparse
import textwrap
from typing import Any

import itemcount as ic

from .._base.choices import COMPARING_METHODS
from . import arguments, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    columns = arguments.add_file_arguments(parser)
    columns.add_argument(
        "--answer",
        action="append",
        metavar="COL",
        help="the reported counts; twice for the double design, whose treated had the item first",
    )
    columns.add_argument(
        "--direct",
        action="append",
        metavar="COL",
        help="a direct yes-or-no question, to set against the estimate; once for each item",
    )
    columns.add_argument(
        "--by",
        action="append",
        metavar="COL",
        help="analyse a survey for each value of this column; repeat it to cross several",
    )
    parser.add_argument(
        "--combined", action="store_true", help="also combine the direct question with the counts"
    )
    parser.add_argument(
        "--pooled", action="store_true", help="also shrink many subgroups towards each other"
    )
    parser.add_argument("--method", choices=COMPARING_METHODS, default="corrected")
    arguments.add_test_arguments(parser)
    parser.add_argument(
        "--report", metavar="FILE.html", help="also write a page with tables, plots and methods"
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
    data = analysis.to_dict() | further if options.json or options.output else None
    output.save(
        options,
        data,
        lambda: {**analysis.tables, **{name: one.table for name, one in further.items()}},
    )
    print(
        output.as_json(data)
        if options.json
        else "\n\n".join(map(str, [analysis, *further.values()]))
    )


def _further_results(
    survey: ic.Survey, analysis: ic.Analysis, options: argparse.Namespace
) -> dict[str, Any]:
    further: dict[str, Any] = {}
    if options.pooled:
        prevalences = analysis.prevalence or ic.prevalence(survey)
        further["pooled"] = prevalences.pooled()
    if (
        (gaps := analysis.direct)
        and (pair := analysis.comparison)
        and {pair.population, pair.baseline} <= set(gaps.gap)
    ):
        further["gap_comparison"] = gaps.compare(population=pair.population, baseline=pair.baseline)
    return further


def _analyze_each(options: argparse.Namespace) -> None:
    """A table of each kind, with rows for every survey."""
    from .._analysis.methods import METHODS

    for name in ("report", "combined", "direct", "pooled"):
        if getattr(options, name):
            raise ic.InputError(
                f"--{name} is for one survey; leave out --by, and choose one with --where"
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
    # Options that only a comparison can honour ask for one, and so get the reason if there is none.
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
    """Every row, unless they go to a file or into JSON."""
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
