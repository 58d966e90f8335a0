"""Uses one frame library or one extra, in an environment that has nothing else.

Usage: alone.py NAME, from a folder that may be written to.
"""

import csv
import importlib
import sys
from pathlib import Path

import itemcount as ic
from itemcount._cli import main

EXPORTS = Path(__file__).parents[1] / "tests" / "data" / "exports"
CLEAN = EXPORTS / "clean.csv"
COLUMNS = {"answer": "answer", "treated": "treated", "population": "region"}
FLAGS = [f"--{option}={column}" for option, column in COLUMNS.items()]
SURVEY = ic.Survey.from_file(CLEAN, **COLUMNS)


def frames_of(name):
    with CLEAN.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    columns = {key: [row[key] for row in rows] for key in COLUMNS.values()}
    columns["answer"] = list(map(int, columns["answer"]))
    library = importlib.import_module(name)
    frame = (library.table if name == "pyarrow" else library.DataFrame)(columns)
    frames = [
        frame,
        {key: frame[key] for key in columns},
        *([frame.lazy()] if name == "polars" else []),
    ]
    for data in frames:
        assert ic.Survey.from_frame(data, **COLUMNS) == SURVEY
    assert len(SURVEY.to_frame(name)) == SURVEY.n_total
    method = {"pandas": "to_pandas", "polars": "to_polars", "pyarrow": "to_arrow"}[name]
    assert len(getattr(ic.prevalence(SURVEY).table, method)()) == 2


def files():
    for name in ("clean.rds", "unit_labels.sav", "merged_cells.xlsx"):
        assert ic.Survey.from_file(EXPORTS / name, **COLUMNS) == SURVEY
    assert ic.Survey.from_file(EXPORTS / "category_order.parquet", **COLUMNS).n_total == 160
    assert main(["analyze", str(CLEAN), *FLAGS, "--output=table.xlsx"]) == 0


def plot():
    assert "image/svg+xml" in ic.analyze(SURVEY).to_html()


def regression():
    model = ic.regress("answer ~ region", CLEAN, treated="treated")
    assert abs(model.adjusted_difference().difference - ic.compare(SURVEY).difference) < 1e-9


if __name__ == "__main__":
    extras, name = {"files": files, "plot": plot, "regression": regression}, sys.argv[1]
    extras[name]() if name in extras else frames_of(name)
    print(f"{name} works by itself")
