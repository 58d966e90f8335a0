"""Relate the sensitive trait to covariates, by regression.

The command fits a regression of the prevalence on covariates. It also gives
the difference between two populations, adjusted for those covariates.

example:
  itemcount regress survey.csv --formula "q5 ~ region + age" --treated arm
"""

import argparse

import itemcount as ic

from .._base.choices import FAMILY_NAMES, MODEL_NAMES
from . import arguments, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --formula FORMULA [options]"
    model = parser.add_argument_group("model")
    model.add_argument(
        "--formula",
        required=True,
        help="the column of reported counts and the covariates, such as 'q5 ~ region + age'",
    )
    model.add_argument(
        "--neutral",
        metavar="FORMULA",
        help="the covariates for the mean of the neutral answer, such as 'age', if they differ "
        "from those of --formula",
    )
    model.add_argument(
        "--model",
        choices=MODEL_NAMES,
        default="linear",
        help="the model for the prevalence. 'linear' (the default) and 'logistic' assume no "
        "distribution. 'ml' is a logistic model fitted by maximum likelihood, and needs --family",
    )
    model.add_argument(
        "--family",
        choices=FAMILY_NAMES,
        help="the distribution that --model ml assumes for the neutral answer",
    )
    model.add_argument(
        "--penalty",
        action="store_true",
        help="add a weakly informative prior to a logistic or ml model, which keeps the estimates "
        "finite when the sample is small or the trait is rare",
    )
    columns = arguments.add_file_arguments(parser)
    columns.add_argument(
        "--absorb",
        metavar="COL",
        help="a column, such as villages, whose values get fixed effects in the mean of the "
        "neutral answer. It is for the linear model",
    )
    columns.add_argument(
        "--direct",
        metavar="COL",
        help="the column of a direct yes-or-no question about the trait, to compare with the "
        "fitted prevalence",
    )
    results = parser.add_argument_group("results")
    arguments.add_comparison_arguments(results)
    results.add_argument(
        "--by",
        action="append",
        metavar="COL",
        help="show the average fitted prevalence for each value of this covariate. Repeat the "
        "option for several covariates",
    )
    output.add_outputs(parser).add_argument(
        "--plot",
        metavar="FILE",
        help="also save a plot of the coefficients, as a .png, .svg or .pdf file",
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
