"""Simulate the power of a test, or the accuracy of the estimates.

The command simulates every combination of --design, --prevalence, --neutral
(or --answer), --n-total and --method, and prints the results as CSV. The
double design takes the neutral questions as one pair.

example:
  itemcount simulate --prevalence 0.1,0.2 --neutral poisson:2 --n-total 2000,8000
"""

import argparse
import itertools
import sys

import itemcount as ic

from .._base.choices import ALGORITHMS, SIMULATED_METHODS
from . import arguments, designs, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --prevalence P1,P2 --neutral SPEC --n-total N1,N2 [options]"
    design = parser.add_argument_group("design")
    design.add_argument(
        "--prevalence",
        action="append",
        type=arguments.numbers,
        required=True,
        metavar="P1,P2",
        help="the true prevalence in each population, such as 0.1,0.2. Repeat the option to "
        "simulate several sets of prevalences",
    )
    design.add_argument(
        "--n-total",
        action="extend",
        type=lambda text: list(map(arguments.count, text.split(","))),
        required=True,
        metavar="N1,N2",
        help="the sample sizes to simulate. Each counts the people approached in all groups",
    )
    designs.add_design_arguments(design, "Repeat the option to simulate several questions")
    design.add_argument(
        "--design",
        action="append",
        choices=("classic", "shared", "double"),
        help=f"{designs.DESIGN_HELP} Repeat the option to simulate several designs",
    )
    study = parser.add_argument_group("simulation")
    study.add_argument(
        "--study",
        choices=("power", "estimates"),
        default="power",
        help="what to measure: the power of the test (the default), or the bias, mean squared "
        "error and interval coverage of the estimates",
    )
    study.add_argument(
        "--replicates",
        type=arguments.count,
        default=10_000,
        metavar="N",
        help="the number of surveys to simulate for each combination (default: 10000)",
    )
    arguments.add_seed(study)
    arguments.add_workers(study)
    analysis = parser.add_argument_group("analysis of each simulated survey")
    arguments.add_method(
        analysis, SIMULATED_METHODS, "Repeat the option to simulate several tests", action="append"
    )
    designs.add_alpha(analysis)
    arguments.add_alternative(analysis)
    arguments.add_family_arguments(analysis)
    analysis.add_argument(
        "--algorithm",
        choices=(*ALGORITHMS, "none"),
        default="global",
        help="how --study estimates finds the maximum likelihood estimates: by a search for the "
        "global maximum (the default), by the EM algorithm, or not at all",
    )
    analysis.add_argument(
        "--tolerance",
        type=float,
        help="the EM algorithm stops when no parameter changes by this much (default: 1e-8)",
    )
    analysis.add_argument(
        "--ml-coverage",
        action="store_true",
        help="with --study estimates, also measure the coverage of profile likelihood intervals",
    )
    designs.add_fieldwork_arguments(parser)
    designs.add_pilot_arguments(parser)
    output.add_outputs(parser)


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, [], options.pilot)
    grid, notes = {}, []
    for kind in options.design or ["classic"]:
        named, remarks = designs.questions(options, kind)
        notes += remarks
        for prevalence, (name, question) in itertools.product(options.prevalence, named):
            label = f"{kind} {','.join(f'{p:g}' for p in prevalence)} {name}"
            grid[label] = designs.design(options, kind, prevalence, question)
    for note in dict.fromkeys(notes):
        print(note, file=sys.stderr)
    table = ic.sweep(
        grid,
        options.n_total,
        method=options.method or "corrected",
        algorithm=None if options.algorithm == "none" else options.algorithm,
        rng=options.seed,
        fieldwork=designs.read_fieldwork(options),
        **arguments.picked(
            options,
            "study family estimator alpha alternative tolerance replicates workers design_effect",
        ),
        ml_coverage=options.ml_coverage,
    )
    output.save(options, table, lambda: {"simulation": table})
    if not options.output:
        sys.stdout.write(f"{output.as_json(table)}\n" if options.json else table.to_csv())
