"""Reproduce Tables 1-7 of Kowalczyk and Wieczorkowski."""

import argparse

import itemcount as ic

from . import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, help="default: a fresh one, which is printed")
    parser.add_argument("--workers", type=int, metavar="N", help="default: all cores")
    output.add_outputs(parser)


def run(options: argparse.Namespace) -> None:
    output.check_outputs(options, [], None)
    result = ic.reproduce_paper(rng=options.seed, workers=options.workers)
    output.save(options, result, lambda: {"cells": result.cells})
    print(output.as_json(result) if options.json else result)
