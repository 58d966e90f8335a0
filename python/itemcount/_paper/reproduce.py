"""Tables 1-7 of Kowalczyk and Wieczorkowski, computed beside the printed values."""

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
"""The paper states no stopping rule. This one reproduces Table 7; convergence does not."""

_TITLES = {
    1: "asymptotic power of test (2)",
    2: "asymptotic power of test (7)",
    3: "type I error of tests (2) and (7)",
    4: "simulated and asymptotic power of tests (2) and (7)",
    5: "simulated and asymptotic power of test (7), negative binomial",
    6: "mean squared error of the difference, by moments and maximum likelihood",
    7: "mean squared error of the first prevalence, by EM stopped at 1e-5 and converged",
}


@frozen
class Reproduction(Result):
    """Each printed cell of the paper beside our value.

    `z` is their gap over both Monte Carlo errors and the rounding of the printed value.

    Attributes
    ----------
    cells
        One row for each printed cell.
    seed
        Pass it as `rng` to repeat the run.
    """

    cells: Table
    seed: int

    @property
    def table(self) -> Table:
        """The same table as `cells`."""
        return self.cells

    def _report(self) -> Report:
        parts: list[Block] = []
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
        exact = [row for row in self.cells if row["z"] is None]
        agreeing = sum(round(row["computed"], 3) == row["printed"] for row in exact)
        z = [value for value in self.cells["z"] if value is not None]
        verdict = (
            f"{agreeing} of {len(exact)} closed-form cells agree to the printed digit. Over the "
            f"{len(z)} simulated cells the largest |z| is {max(map(abs, z)):.2f} and the mean of "
            f"z squared is {sum(value**2 for value in z) / len(z):.2f}; chance alone gives about "
            "2.8 and 1."
        )
        return Report(f"The paper's tables, reproduced (seed {self.seed})", [*parts, "", verdict])


@documented()
def reproduce_paper(
    *, rng: Rng = None, workers: int | None = None, progress: Progress = None
) -> Reproduction:
    """Computes all 222 cells of the paper's tables, at its numbers of replicates.

    Returns
    -------
    Reproduction
        Its `.cells` have each printed value beside ours.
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
