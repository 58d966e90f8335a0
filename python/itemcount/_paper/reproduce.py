"""Recomputes Tables 1-7 of Kowalczyk and Wieczorkowski, and compares them with the paper."""

import csv
import math
from collections.abc import Mapping
from importlib import resources
from typing import Any

from .._analysis.fit import em_settings
from .._base import randomness
from .._base.choices import Algorithm
from .._base.docstrings import documented
from .._base.types import Rng
from .._design.design import Design, scenario_of
from .._model.neutral import NegativeBinomial, Neutral, Poisson
from .._output.report import Block, Report, Result, frozen
from .._output.table import Table
from .._planning.power import power
from .._simulation.estimates import estimates_study
from .._simulation.power import power_study, simulated_test
from .._simulation.runner import Progress, run
from .._simulation.study import PlannedStudy

TEST_REPLICATES, FIT_REPLICATES = 50_000, 10_000
EM_TOLERANCE = 1e-5
"""The paper gives no stopping rule for EM. This rule reproduces Table 7, and running EM to
convergence does not."""
MAX_Z = 4.5
"""A simulated cell agrees if its |z| is below this limit. The chance that any of 150 correct cells
exceeds it is about 0.001."""

_TITLES = {
    1: "asymptotic power of test (2)",
    2: "asymptotic power of test (7)",
    3: "type I error of tests (2) and (7)",
    4: "simulated and asymptotic power of tests (2) and (7)",
    5: "simulated and asymptotic power of test (7), negative binomial",
    6: "mean squared error of the difference, by moments and maximum likelihood",
    7: "mean squared error of the first prevalence, with EM stopped at a tolerance of 1e-5",
}
_LEGEND = (
    "Each row is one cell of a table in the paper, and n is the sample size in each population. "
    '"Printed" is the value in the paper, and "computed" is ours. For a simulated cell, "error" is '
    "our Monte Carlo standard error, and z is the difference between the two values divided by its "
    'standard error. In Table 7, "converged" is the mean squared error at the true maximum of the '
    "likelihood."
)


@frozen
class Reproduction(Result):
    """The values in the paper's tables, compared with the values that this package computes.

    Attributes
    ----------
    cells
        One row for each cell of the paper's tables, with the `printed` and the `computed` value.
        For a simulated cell, `z` is their difference divided by its standard error, which allows
        for the Monte Carlo error of both values and for the rounding of the printed one.
    seed
        The seed of the simulations. Pass it as `rng` to repeat the run.
    """

    cells: Table
    seed: int

    @property
    def table(self) -> Table:
        """The same table as `cells`."""
        return self.cells

    def _report(self) -> Report:
        parts: list[Block] = [_LEGEND]
        for number, title in _TITLES.items():
            rows = [row for row in self.cells if row["table"] == number]
            used = [
                name
                for name in self.cells.columns[1:]
                if any(row[name] is not None for row in rows)
            ]
            parts += [
                "",
                f"Table {number}: {title}",
                Table(used, ([row[name] for name in used] for row in rows)),
            ]
        z = [value for value in self.cells["z"] if value is not None]
        spread = (
            f"Over the {len(z)} simulated cells, the largest |z| is {max(map(abs, z)):.2f} and the "
            f"mean of z squared is {sum(value**2 for value in z) / len(z):.2f}. Chance alone would "
            "give about 2.8 and 1."
        )
        return Report(
            "The paper's tables, recomputed", [*parts, "", spread], sections=[verdict(self)]
        )


def verdict(result: Reproduction) -> Report:
    """Says in a few lines whether the computed values agree with the paper."""
    exact = [row for row in result.cells if row["z"] is None]
    simulated = [row for row in result.cells if row["z"] is not None]
    total, agreeing = len(result.cells), sum(map(_agrees, result.cells))
    outcome = f"All {total} values agree with the paper."
    if agreeing < total:
        tables = sorted({row["table"] for row in result.cells if not _agrees(row)})
        outcome = (
            f"The results DISAGREE with the paper in {', '.join(f'Table {n}' for n in tables)}. "
            f"Only {agreeing} of the {total} values agree."
        )
    return Report(
        "Check against Tables 1-7 of the paper by Kowalczyk and Wieczorkowski",
        [
            outcome,
            f"Of the {len(exact)} values from power formulas, {sum(map(_agrees, exact))} match to "
            f"the last printed digit. Of the {len(simulated)} simulated rejection rates and mean "
            f"squared errors, {sum(map(_agrees, simulated))} are within Monte Carlo error "
            f"(|z| < {MAX_Z}). The seed was {result.seed}.",
        ],
    )


def _agrees(cell: Mapping[str, Any]) -> bool:
    if cell["z"] is None:
        return bool(round(cell["computed"], 3) == cell["printed"])
    return bool(abs(cell["z"]) < MAX_Z)


@documented()
def reproduce_paper(
    *, rng: Rng = None, workers: int | None = None, progress: Progress = None
) -> Reproduction:
    """Recomputes all 222 cells of the paper's tables, as a check of this package.

    The paper is that of Kowalczyk and Wieczorkowski. Each simulation uses as many replicates as the
    paper did.

    Returns
    -------
    Reproduction
        The table `.cells` has each printed value beside the computed one. Printing the result shows
        all seven tables, and says whether they agree with the paper.
    """
    text = resources.files(__package__).joinpath("tables.csv").read_text(encoding="utf-8")
    printed = list(csv.DictReader(text.splitlines()))
    seed = randomness.seed(rng)
    seeds = iter(randomness.seeds(seed, 2 * len(printed)))
    # Cells that the paper computed from the same replicates share a study here too.
    studies: dict[tuple[Design, int, str], PlannedStudy[Any]] = {}
    for row in printed:
        design, total = _design(row)
        for kind in _KINDS[row["quantity"]]:
            if (design, total, kind) not in studies:
                studies[design, total, kind] = _study(design, total, kind, next(seeds))
    results = dict(zip(studies, run(list(studies.values()), workers, None, progress), strict=True))
    return Reproduction(Table.from_records([_cell(row, results) for row in printed]), seed)


_KINDS = {
    "asymptotic_power": [],
    "rejection_rate": ["test"],
    "mse_difference_moments": ["global"],
    "mse_difference_ml": ["global"],
    "mse_pi1_ml": ["em", "global"],
}


def _design(row: Mapping[str, str]) -> tuple[Design, int]:
    prevalence, total = (float(row["pi1"]), float(row["pi2"])), 2 * int(row["n_per_population"])
    if row["design"] == "classic":
        return Design.classic(
            prevalence, [Poisson(float(row[f"lambda{i}"])) for i in (1, 2)]
        ), total
    neutral: Neutral
    if row["r"]:
        neutral = NegativeBinomial.from_paper(float(row["r"]), float(row["p"]))
    else:
        neutral = Poisson(float(row["lambda1"]))
    return Design.shared(prevalence, neutral), total


def _study(design: Design, total: int, kind: str, seed: int) -> PlannedStudy[Any]:
    scenario = scenario_of(design)
    if kind == "test":
        return power_study(
            scenario, total, simulated_test(scenario, "restricted"), 0.05, TEST_REPLICATES, seed
        )
    algorithm: Algorithm = "em" if kind == "em" else "global"
    em = em_settings(scenario.layout, algorithm, None, EM_TOLERANCE if kind == "em" else None, None)
    return estimates_study(
        scenario, total, FIT_REPLICATES, seed, family="poisson", algorithm=algorithm, em=em
    )


def _cell(row: Mapping[str, str], results: Mapping[tuple[Design, int, str], Any]) -> dict[str, Any]:
    design, total = _design(row)
    quantity, printed = row["quantity"], float(row["printed"])
    studies = [results[design, total, kind] for kind in _KINDS[quantity]]
    error = converged = z = None
    if quantity == "asymptotic_power":
        value = power(design, total, method="restricted", far_tail=False)
    elif quantity == "rejection_rate":
        value, error = studies[0].power, studies[0].standard_error
    else:
        if quantity == "mse_pi1_ml":
            accuracy, converged = studies[0].ml.prevalence[1], studies[1].ml.prevalence[1].mse
        else:
            accuracy = (studies[0].ml if quantity.endswith("ml") else studies[0].moments).difference
        value, error = accuracy.mse, accuracy.mse_error
    if error is not None:
        last_digit = 10.0 ** -len(row["printed"].partition(".")[2])
        z = (value - printed) / math.sqrt(2 * error**2 + last_digit**2 / 12)
    neutral = (
        f"r={row['r']} p={row['p']}"
        if row["r"]
        else ", ".join(dict.fromkeys([row["lambda1"], row["lambda2"]]))
    )
    return {
        "table": int(row["table"]),
        "design": row["design"],
        "n": total // 2,
        "prevalence": f"{row['pi1']}, {row['pi2']}",
        "neutral": neutral,
        "quantity": quantity.replace("_", " "),
        "printed": printed,
        "computed": value,
        "error": error,
        "z": z,
        "converged": converged,
    }
