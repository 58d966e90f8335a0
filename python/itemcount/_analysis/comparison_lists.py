"""Many comparisons, with the columns of their table and Holm's adjustment."""

import itertools
from collections.abc import Sequence
from typing import Any, cast, overload

import numpy as np

from .. import _core
from .._base.progress import tracked
from .._base.types import Floats
from .._model.layout import Quantity
from .._output.report import row_of
from .._output.table import Table
from .._survey.data import SurveyData
from .compare import Comparison, comparison_fields
from .estimate import estimate_from, has_variance, null_value_at, pvalues_of
from .methods import Test
from .t_distribution import critical_values


class Comparisons(Sequence[Comparison]):
    """A sequence of comparisons that were computed one at a time."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._comparisons = comparisons
        self.pvalues = np.array([comparison.pvalue for comparison in comparisons])
        self.inflations = np.array([comparison.inflation for comparison in comparisons])

    def __len__(self) -> int:
        return len(self.pvalues)

    @overload
    def __getitem__(self, index: int) -> Comparison: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Comparison, ...]: ...
    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        return self._at(chosen) if isinstance(chosen, int) else tuple(map(self._at, chosen))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Comparisons | tuple) and self[:] == other[:]

    def __hash__(self) -> int:
        return hash(self[:])

    def __repr__(self) -> str:
        return repr(self[:])

    def _at(self, position: int) -> Comparison:
        return self._comparisons[position]

    def columns(self, positions: Sequence[int]) -> dict[str, list[Any]]:
        """The columns of a table of the comparisons at these positions."""
        rows = tracked("Finding intervals", positions, "pairs", lambda at: row_of(self._at(at)))
        return Table.from_records(rows).to_dict()

    def holm(self) -> tuple[float, ...]:
        """The p-values, adjusted by Holm's step-down method."""
        order, adjusted = np.argsort(self.pvalues), np.empty(len(self))
        adjusted[order] = np.maximum.accumulate(self.pvalues[order] * np.arange(len(self), 0, -1))
        return tuple(np.minimum(adjusted, 1).tolist())


class TTestsOfAllPairs(Comparisons):
    """The two-sided t test of every pair of populations, from one call of the core.

    There can be thousands, so a pair's `Comparison` is built only when it is asked for.
    """

    def __init__(self, data: SurveyData, test: Test, level: float) -> None:
        self._data, self._test, self._level = data, test, level
        self._pairs = list(itertools.combinations(data.layout.populations, 2))
        levels = list(map(data.sample.contrast, data.layout.levels()))
        self._inferences = tests = data.sample.infer_pairs(levels, test.statistic)
        varies = has_variance(tests["value"], np.minimum(tests["variance"], tests["test_variance"]))
        for position in np.flatnonzero(~varies | (tests["df"] == 0)).tolist():
            self._at(position)  # This raises the error that says why the pair has no test.
        self.pvalues = pvalues_of(tests["statistic"], 0, tests["df"])
        self.inflations = np.sqrt(tests["test_variance"] / tests["variance"])

    def _at(self, position: int) -> Comparison:
        baseline, population = self._pairs[position]
        inference = {
            name: values.item(position)
            for name, values in cast(dict[str, Floats], self._inferences).items()
        }
        estimate = estimate_from(cast("_core.Inference", inference), self._level)
        test = self._test.of(Quantity(population, baseline))
        return Comparison(population, baseline, **comparison_fields(self._data, test, estimate))

    def columns(self, positions: Sequence[int]) -> dict[str, list[Any]]:
        tests, rows = self._inferences, np.array(positions)
        difference, skewness = tests["value"][rows], tests["skewness"][rows]
        test_error = np.sqrt(tests["test_variance"][rows])
        critical = critical_values(1 - self._level, 0, 1 / tests["df"][rows])
        return {
            "population": [self._pairs[position][1] for position in positions],
            "baseline": [self._pairs[position][0] for position in positions],
            "difference": difference.tolist(),
            "standard_error": np.sqrt(tests["variance"][rows]).tolist(),
            "low": null_value_at(critical, difference, test_error, skewness).tolist(),
            "high": null_value_at(-critical, difference, test_error, skewness).tolist(),
            "pvalue": self.pvalues[rows].tolist(),
        }
