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
