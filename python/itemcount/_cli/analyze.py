"""Estimate and compare prevalences in a survey file."""

import argparse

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
    parser.add_argument(
        "--combined", action="store_true", help="also combine the direct question with the counts"
    )
    parser.add_argument("--method", choices=COMPARING_METHODS, default="corrected")
    arguments.add_test_arguments(parser)
    parser.add_argument(
        "--report", metavar="FILE.html", help="also write a page with tables, plots and methods"
    )


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, [options.report], options.file)
    _require_columns(options)
    survey = ic.Survey.from_file(options.file, **arguments.file_options(options))
    analysis = ic.analyze(
        survey,
        population=options.compare,
        **arguments.picked(
            options, "baseline method family estimator alternative combined confidence_level"
        ),
    )
    if options.report:
        analysis.save_report(options.report)
    output.save(options, analysis, lambda: analysis.tables)
    print(output.as_json(analysis) if options.json else analysis)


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
