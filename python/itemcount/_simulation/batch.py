"""Many surveys of one layout, which are analysed together."""

import dataclasses
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._analysis.compare import compare
from .._analysis.estimate import as_level
from .._analysis.methods import Test
from .._base.checks import choice, counted, show
from .._base.choices import (
    COMPARING_METHODS,
    T_METHODS,
    Alternative,
    Estimator,
    Family,
    Method,
    TMethod,
)
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import by_population, for_each, is_sequence
from .._base.progress import working
from .._base.types import Ints, Label, PerPopulation
from .._input.options import ColumnOptions
from .._input.rows import LeftOut, left_out_sentence
from .._model.families import as_families, require_family
from .._model.layout import Layout
from .._output.report import Report, Result
from .._output.table import Table
from .._survey.batch_data import BatchData, batch_from_tables
from .._survey.batch_reading import read_batch
from .._survey.survey import Survey
from . import batch_analysis


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Batch(Result):
    """Many surveys with the same groups, which can all be analysed in one call.

    Use a batch to try an estimator of your own on simulated surveys, to run the package's tests on
    surveys that you simulated yourself, or to analyse every wave of a study. The surveys are held
    as an array of frequency tables.

    Build a batch with `Design.draw_batch`, `Batch.classic`, `Batch.shared` or `Batch.from_frame`.
    `len(batch)` is the number of surveys, and `batch[3]` is one of them as an ordinary `Survey`.

    Each analysis returns a `Table` whose columns are NumPy arrays. A survey that cannot be analysed
    keeps its row, with NaN for the numbers and the reason in the column `note`.
    """

    _data: BatchData

    @classmethod
    @documented()
    def classic(
        cls,
        treatment: Mapping[Any, ArrayLike] | ArrayLike,
        control: Mapping[Any, ArrayLike] | ArrayLike,
        *,
        list_length: PerPopulation[int | None] = None,
        top_code: PerPopulation[int | None] = None,
    ) -> Batch:
        """Builds a batch in which each population has a treatment group and a control group.

        Parameters
        ----------
        treatment, control
            The group's frequencies, as an array with a row for each survey and a column for each
            answer from 0 upwards. For several populations, give a mapping from each population to
            its array, or a sequence of arrays.

        Returns
        -------
        Batch
            The surveys. The batch keeps a copy of the arrays.

        Examples
        --------
        >>> batch = Batch.classic(treatment=[[3, 5, 2], [2, 4, 4]], control=[[5, 5], [4, 6]])
        >>> batch.prevalence()["estimate"].round(2).tolist()
        [0.4, 0.6]
        """
        treated = by_population("treatment", _as_populations(treatment))
        controls = for_each("control", _as_populations(control), list(treated))
        layout = Layout.classic(*treated).with_declared_limits(list_length, top_code)
        return cls(batch_from_tables(layout, [*treated.values(), *controls]))

    @classmethod
    @documented()
    def shared(
        cls,
        treatment: Mapping[Any, ArrayLike] | ArrayLike,
        control: ArrayLike | None = None,
        *,
        list_length: int | None = None,
        top_code: int | None = None,
    ) -> Batch:
        """Builds a batch in which all populations are assumed to answer one neutral question alike.

        Parameters
        ----------
        treatment
            The frequencies of each population's treatment group, as in `classic`.
        control
            The frequencies of the common control group, if there is one.

        Returns
        -------
        Batch
            The surveys. The batch keeps a copy of the arrays.
        """
        treated = by_population("treatment", _as_populations(treatment))
        controls = [] if control is None else [control]
        layout = Layout.shared(*treated, control=bool(controls)).with_declared_limits(
            list_length, top_code
        )
        return cls(batch_from_tables(layout, [*treated.values(), *controls]))

    @classmethod
    def from_frame(cls, frame: Any, *, by: str | Sequence[str], **columns: Any) -> Batch:
        """Splits data into a survey for each value of a column, such as each wave or region.

        The data are read and screened once, as a whole. With a sampling design, each survey has
        only the clusters and strata that occur in its rows, and the surveys are analysed one by
        one.

        Parameters
        ----------
        frame
            A data frame, a dict of columns, or the path of a file.
        by
            The column that identifies the surveys, or a list of columns to cross.
        columns
            The options of `Survey.from_frame`, such as `answer=` and `treated=`.

        Returns
        -------
        Batch
            The surveys, in the order of their values of `by`. The tables of results include the
            columns that `by` names.

        Examples
        --------
        >>> columns = {"answer": "q5", "treated": "arm", "population": "region"}
        >>> len(Batch.from_frame("examples/survey.csv", by="admits", **columns))
        2
        """
        if "absorb" in columns:
            raise InputError("absorb= applies only to regress; leave it out")
        with working("Reading"):
            return cls(read_batch(frame, by, ColumnOptions(**columns)))

    @property
    def frequencies(self) -> Ints:
        """A read-only array of how many respondents gave each answer, by survey, group and answer.

        In the double design there is an axis for each of the two answers, and respondents who
        answered only one question are not included. The counts are never weighted.
        """
        data = self._data
        return data.tables[..., :-1, :-1] if data.has_blanks else data.tables

    @property
    def groups(self) -> tuple[tuple[Label, Label], ...]:
        """The groups in the order of `frequencies`, each as (population, group)."""
        return tuple((group.population, group.arm) for group in self._data.layout.groups)

    @property
    def populations(self) -> tuple[Label, ...]:
        """The labels of the populations, in order."""
        return self._data.layout.populations

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        """The rows of the data that were not used, counted by reason.

        In a simulated batch, it counts the non-respondents in each survey.
        """
        return self._data.left_out

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that apply to the data as a whole."""
        return self._data.notes

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, index: int) -> Survey:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(
                f"the batch has {counted(len(self), 'survey')}, so the index {show(index)} is out "
                "of range"
            )
        return Survey(self._data.survey(index % len(self)))

    def __iter__(self) -> Iterator[Survey]:
        return map(self.__getitem__, range(len(self)))

    @documented(compare)
    def compare(
        self,
        *,
        population: Label = None,
        baseline: Label = None,
        method: Method = "corrected",
        family: PerPopulation[Family] | None = None,
        estimator: Estimator = "moments",
        alternative: Alternative = "two-sided",
        confidence_level: float = 0.95,
    ) -> Table:
        """Compares the same two populations in every survey, as `compare` does for one survey.

        It does not check the family against the answers, so it never issues a `ModelWarning`.

        Returns
        -------
        Table
            A row for each survey and item, with the columns of `Comparison.table`.
        """
        features = self._data.features
        features.require("compare")
        test = Test.from_options(
            features,
            choice("method", method, COMPARING_METHODS),
            population=population,
            baseline=baseline,
            alternative=alternative,
            family=family,
            estimator=estimator,
        )
        with working("Comparing"):
            return batch_analysis.comparisons(self._data, test, as_level(confidence_level))

    @documented()
    def prevalence(
        self,
        *,
        population: Label = None,
        method: TMethod = "corrected",
        confidence_level: float = 0.95,
    ) -> Table:
        """Estimates the prevalences in every survey, as `prevalence` does for one survey.

        Parameters
        ----------
        population
            The population to estimate. By default all populations are estimated.

        Returns
        -------
        Table
            A row for each survey and population, with the estimate, its interval and its test.
        """
        self._data.features.require("prevalence")
        labels = batch_analysis.chosen_populations(self._data.layout, population)
        method, level = choice("method", method, T_METHODS), as_level(confidence_level)
        with working("Estimating"):
            return batch_analysis.prevalences(self._data, labels, method, level)

    @documented()
    def fit(
        self, *, family: PerPopulation[Family] | None = None, population: Label = None
    ) -> Table:
        """Fits every survey by maximum likelihood, as `fit` does for one survey.

        It finds the global maximum, but gives no confidence intervals, because they take many more
        fits. For an interval, call `fit` on `batch[index]`, or use the likelihood-ratio test in
        `Batch.compare`. The family is not checked against the answers.

        Parameters
        ----------
        population
            The population to estimate. By default all populations are estimated.

        Returns
        -------
        Table
            A row for each survey and population, with the `estimate`, the `neutral_mean` and the
            `neutral_variance`.
        """
        features = self._data.features
        features.require("fit")
        require_family(family, "maximum likelihood")
        labels = batch_analysis.chosen_populations(features.layout, population)
        with working("Fitting"):
            return batch_analysis.fits(self._data, labels, as_families(features.layout, family))

    @property
    def table(self) -> Table:
        """A table with each group's smallest and largest number of respondents in any survey."""
        sizes = self._data.sizes["respondents"]
        rows = zip(self.groups, sizes.min(axis=1).tolist(), sizes.max(axis=1).tolist(), strict=True)
        columns = ("population", "group", "least_respondents", "most_respondents")
        return Table(columns, ((*group, least, most) for group, least, most in rows))

    def _extra_keys(self) -> dict[str, Any]:
        design = {"design": self._data.layout.name, "surveys": len(self), "groups": self.table}
        return design | {"left_out": self.left_out, "notes": self.notes}

    def _report(self) -> Report:
        title = f"Batch of {counted(len(self), 'survey')}, {self._data.layout.name}"
        return Report(title, [self.table, *left_out_sentence(self.left_out), *self.notes])


def _as_populations(groups: Any) -> Any:
    """Wraps a single group's array in a list, so that its rows are not read as populations."""
    if isinstance(groups, Mapping):
        return groups
    first, depth = groups, 0
    while is_sequence(first) and len(first) and depth < 3:
        first, depth = first[0], depth + 1
    return groups if depth + getattr(first, "ndim", 0) >= 3 else [groups]
