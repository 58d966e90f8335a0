"""Simulate power or accuracy over a grid of designs and sample sizes."""

import argparse
import itertools
import sys

import itemcount as ic

from .._base.choices import ALGORITHMS, SIMULATED_METHODS
from . import arguments, designs, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The grid is every combination of --design, --prevalence, --neutral (or --answer), "
        "--n-total and --method. The double design takes the questions as one pair."
    )
    parser.add_argument(
        "--design",
        action="append",
        choices=("classic", "shared", "double"),
        help="repeatable; default: classic",
    )
    parser.add_argument(
        "--prevalence",
        action="append",
        type=arguments.numbers,
        required=True,
        metavar="P1,P2",
        help="repeatable",
    )
    parser.add_argument(
        "--n-total",
        action="extend",
        type=lambda text: list(map(arguments.count, text.split(","))),
        required=True,
        metavar="N1,N2",
        help="everyone, in all groups",
    )
    designs.add_arguments(parser)
    designs.add_fieldwork_arguments(parser)
    parser.add_argument("--study", choices=("power", "estimates"), default="power")
    parser.add_argument(
        "--method",
        action="append",
        choices=SIMULATED_METHODS,
        help="repeatable; default: corrected",
    )
    arguments.add_test_arguments(parser)
    parser.add_argument(
        "--algorithm",
        choices=(*ALGORITHMS, "none"),
        default="global",
        help="of the fits in --study estimates",
    )
    parser.add_argument("--tolerance", type=float, help="of EM")
    parser.add_argument(
        "--ml-coverage",
        action="store_true",
        help="in --study estimates, also count the coverage of the profile likelihood intervals",
    )
    parser.add_argument("--replicates", type=arguments.count, default=10_000, metavar="N")
    parser.add_argument("--workers", type=int, metavar="N", help="default: all cores")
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
