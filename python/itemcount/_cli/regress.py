"""Compare populations in a survey file, adjusted for covariates."""

import argparse

import itemcount as ic

from .._base.choices import FAMILY_NAMES, MODEL_NAMES
from . import arguments, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    columns = arguments.add_file_arguments(parser)
    columns.add_argument("--absorb", metavar="COL", help="fixed effects in the neutral mean")
    columns.add_argument(
        "--direct", metavar="COL", help="a direct yes-or-no question, to set against the model"
    )
    parser.add_argument("--formula", required=True, help="such as 'q5 ~ region + age'")
    parser.add_argument(
        "--neutral", metavar="FORMULA", help="the neutral mean's own terms, such as 'age'"
    )
    parser.add_argument("--model", choices=MODEL_NAMES, default="linear")
    parser.add_argument("--family", choices=FAMILY_NAMES, help="needed by --model ml")
    parser.add_argument(
        "--penalty", action="store_true", help="keep a logistic or ml fit finite by a weak prior"
    )
    parser.add_argument(
        "--by",
        action="append",
        metavar="COL",
        help="average the fitted prevalence for each value of this covariate; may be repeated",
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="also draw the coefficients, as .png, .svg or .pdf"
    )


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, [options.plot], options.file)
    fit = ic.regress(
        options.formula,
        options.file,
        **arguments.file_options(options),
        **arguments.picked(options, "neutral model family penalty confidence_level"),
    )
    adjusted = None
    if fit.population or options.compare or options.baseline:
        adjusted = fit.adjusted_difference(population=options.compare, baseline=options.baseline)
    if options.plot:
        output.save_plot(fit.plot(), options.plot)
    results = {"regression": fit, "adjusted_difference": adjusted}
    gap = fit.direct_gap(by=options.by) if options.direct else None
    output.show(results | {"average": fit.average(by=options.by), "direct_gap": gap}, options)
