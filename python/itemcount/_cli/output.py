"""How the commands print their results, and write them to files."""

import argparse
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import itemcount as ic

# An alias is evaluated lazily. In the annotation of `Part`, `ic.Table` itself would import NumPy.
type _OptionalTable = ic.Table | None


def add_outputs(parser: argparse.ArgumentParser) -> Any:
    """Adds the group of output options, and returns it so that a command can add its own."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--json", action="store_true", help="print the results as JSON, for another program to read"
    )
    group.add_argument(
        "--output",
        metavar="FILE",
        help="save the tables in a .csv, .xlsx, .md or .tex file, or all results in a .json file",
    )
    return group


def check_outputs(
    options: argparse.Namespace, others: Iterable[str | None], source: str | None
) -> None:
    """Checks that the output files can be written, before any long computation starts."""
    from .._output.files import check_target, writer

    outputs = [options.output, *others]
    if options.output is not None and not _is_json(options.output):
        writer(options.output)
    targets = [
        check_target(path, [source] if source else []) for path in outputs if path is not None
    ]
    if len(set(targets)) < len(targets):
        raise ic.InputError("two output files have the same name; give each a different one")


def _is_json(path: str) -> bool:
    return Path(path).suffix.lower() == ".json"


def save(
    options: argparse.Namespace, whole: object, tables: Callable[[], Mapping[Any, ic.Table]]
) -> None:
    """Writes the --output file, if there is one. The tables can be slow, so are made only then."""
    from .._output.files import write_whole, writer

    if (path := options.output) is not None:
        write_whole(path, f"{as_json(whole)}\n" if _is_json(path) else writer(path)(tables()))


def save_plot(axes: Any, path: str) -> None:
    from .._output.files import write_whole
    from .._output.plots import render

    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in ("png", "svg", "pdf"):
        raise ic.InputError(f"cannot write {path}: a plot's name must end in .png, .svg or .pdf")
    write_whole(path, render(axes, kind))


def as_json(data: object) -> str:
    from .._output.report import plain

    return json.dumps(plain(data), indent=2, allow_nan=False)


class Part(NamedTuple):
    """One part of a command's output: its data for JSON, its text, and its table for --output."""

    data: object
    text: str
    table: _OptionalTable


def show(results: Mapping[str, Any], options: argparse.Namespace) -> None:
    """Saves and prints named results. Each is a result object, a `Part`, or None."""
    data = {
        name: result.data if isinstance(result, Part) else result
        for name, result in results.items()
    }
    given = {name: result for name, result in results.items() if result is not None}
    save(
        options,
        data,
        lambda: {name: result.table for name, result in given.items() if result.table},
    )
    texts = (result.text if isinstance(result, Part) else str(result) for result in given.values())
    print(as_json(data) if options.json else "\n\n".join(filter(None, texts)))
