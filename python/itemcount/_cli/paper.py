"""Check this package against the tables of the paper that it implements.

The command recomputes all 222 values in Tables 1-7 of Kowalczyk and
Wieczorkowski, and says whether they agree with the printed values.
"""

import argparse

import itemcount as ic

from . import arguments, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tables",
        action="store_true",
        help="also print all seven tables, with each printed value beside the computed one",
    )
    arguments.add_seed(parser)
    arguments.add_workers(parser)
    output.add_outputs(parser)


def run(options: argparse.Namespace) -> None:
    from .._paper.reproduce import verdict

    output.check_outputs(options, [], None)
    result = ic.reproduce_paper(rng=options.seed, workers=options.workers)
    output.save(options, result, lambda: {"cells": result.cells})
    if options.json:
        print(output.as_json(result))
    elif options.tables:
        print(result)
    else:
        print(verdict(result).to_text())
        print("To see every value, run: itemcount paper --tables")
