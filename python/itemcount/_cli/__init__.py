"""The `itemcount` command. To keep --help fast, NumPy is imported only when a command runs."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

import itemcount as ic

from . import analyze, paper, plan, regress, simulate


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="itemcount",
        description="Plan, simulate and analyse list experiments (the item count technique).\n\n"
        "A list experiment estimates how common a sensitive trait is, without asking\n"
        "anyone about it directly. The Poisson and negative binomial item count\n"
        "techniques are included.",
        epilog="To see the options of a command, run: itemcount COMMAND --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (analyze, regress, plan, simulate, paper):
        # A module's docstring is its command's help, and the first line is the summary.
        summary = (module.__doc__ or "").partition("\n")[0].rstrip(".")
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=summary[:1].lower() + summary[1:],
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    parser = build_parser()
    options = parser.parse_args(words)
    if options.version:
        print(f"itemcount {ic.__version__}")
        return 0
    if "run" not in options:
        parser.error("name a command; itemcount --help lists them")
    if sys.stdout is None:
        parser.exit(1, "itemcount: error: standard output is closed\n")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            # The printed summaries already contain these warnings.
            warnings.simplefilter("ignore", ic.ModelWarning)
            options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("itemcount: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ic.InputError, ModuleNotFoundError, MemoryError, OSError) as error:
        print(f"itemcount: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    return 0
