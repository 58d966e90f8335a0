"""A survey: groups of answers, and how they relate."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._checks import flag, instance
from .._errors import InputError
from .._input.left_out import LeftOut, left_out_sentence
from .._input.roles import Codes, Recode, Roles, Where
from .._labels import Labelled, by_population, for_each, is_sequence
from .._names import SingleCluster
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Label, PerPopulation
from .assemble import assemble
from .counts import Counts, as_groups
from .export import to_frame
from .layout import Layout, group_name
from .sampling import Sampling, lost_replicates
from .variance import Independent, Records, Sampled

Answers: TypeAlias = Counts | ArrayLike


@frozen
class Survey(Result):
    """The answers to an item count survey.

    Build one with `classic`, `shared`, `from_frame` or `from_file`.
    """

    _layout: Layout
    _tables: tuple[Counts, ...]
    """One for each cell."""
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    _records: Records | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        for group, counts in zip(self._layout.groups, self._tables, strict=True):
            if counts.size < 2:
                raise InputError(
                    f"{group_name(*group)} has one respondent; a variance needs at least 2"
                )
        if len(self._tables) < 2:
            raise InputError(
                "one treatment group alone estimates nothing; add a control group or a population"
            )
        if self._sampling:
            # Building the cells also refuses any that lies in a single cluster.
            cells = enumerate(self._respondents.cells)
            notes = [
                note
                for index, cell in cells
                for note in lost_replicates(
                    cell.empty_replicates, f"no weight is left in {self._layout.group_name(index)}"
                )
            ]
            vars(self)["notes"] = (*self.notes, *notes)

    @classmethod
    def classic(
        cls, treatment: PerPopulation[Answers], control: PerPopulation[Answers]
    ) -> "Survey":
        """Each population has its own neutral question, with a treatment and a control group.

        Each group is an array with one answer for each respondent, or a `Counts`.

        >>> survey = Survey.classic(treatment={"north": [1, 3, 2]}, control={"north": [2, 0, 1]})
        >>> survey.treatment["north"].mean
        2.0
        """
        if control is None:
            raise InputError("the classic design needs control groups; without, see Survey.shared")
        treated = by_population("treatment", _wrapped(treatment))
        controls = for_each("control", _wrapped(control), list(treated))
        return cls._of(Layout.classic(list(treated)), [*treated.values(), *controls])

    @classmethod
    def shared(cls, treatment: PerPopulation[Answers], control: Answers | None = None) -> "Survey":
        """All populations get one neutral question, and are assumed to answer it alike.

        Differences need no control group; each prevalence by itself needs one.
        """
        if isinstance(control, Mapping):
            raise InputError(
                "the shared design has one control group: give one array of answers, or a table "
                "wrapped in Counts.from_table. For one in each population, see Survey.classic"
            )
        treated = by_population("treatment", _wrapped(treatment))
        controls = [] if control is None else [control]
        return cls._of(
            Layout.shared(list(treated), control=bool(controls)), [*treated.values(), *controls]
        )

    @classmethod
    def _of(cls, layout: Layout, answers: Sequence[Answers]) -> "Survey":
        return cls(layout, as_groups([group_name(*group) for group in layout.groups], answers))

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        answer: str | None = None,
        treated: str | None = None,
        population: str | None = None,
        shared: bool = False,
        weights: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        single_cluster: SingleCluster = "refuse",
        replicate_weights: Sequence[str] | None = None,
        replicate_scale: float | Sequence[float] | None = None,
        blocks: str | None = None,
        missing: Codes = None,
        real: Codes = None,
        control_answer: str | None = None,
        treatment_answer: str | None = None,
        treated_value: object = None,
        control_value: object = None,
        frequency: str | None = None,
        direct: str | None = None,
        recode: Recode = None,
        where: Where = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> "Survey":
        """From a pandas, Polars or Arrow table, a dict of columns, or the path of a file.

        Parameters
        ----------
        answer, treated
            The columns of answers and of groups. Groups may be booleans, 0 and 1, or words.
        control_answer, treatment_answer
            Instead of those two, one column of answers for each group.
        treated_value, control_value
            The two groups' labels, where they are not obvious or there are more than two.
        population
            The column of populations. They are ordered by category, or else sorted.
        shared
            Whether all populations are assumed to answer one neutral question alike.
        weights, strata, cluster
            The sampling design. Clusters are numbered within strata.
        single_cluster
            What to do about a stratum with one cluster: `"refuse"` it, or `"adjust"`, which
            centres it at the overall mean, as R's `survey` does. That errs on the safe side.
        replicate_weights, replicate_scale
            Instead of strata and clusters, the columns of whole replicate weights, and the factor
            of each squared deviation from the full estimate: one for all, or one for each.
        blocks
            The column within whose values the groups were assigned, perhaps in different shares.
            Estimates are made within blocks, and averaged by the blocks' size.
        missing, real
            Values that mean "no answer", and values that only look as if they did.
        recode
            By column, what its values or labels stand for: `{"q5": {"None": 0, "One": 1}}`. A new
            value of None is a blank. It is applied before every other option.
        frequency
            The column that says how many respondents each row stands for.
        direct
            The column of a direct yes-or-no question, for `direct_gap`. A separate group may have
            been asked it.
        where
            The rows to analyse: `{"wave": [1, 2]}`, or conditions such as `"age>=18"`.
        sheet
            The worksheet, or the data frame in an .RData file, where several have these columns.
        encoding
            That of a file's text, such as `"cp1252"`, where the guess is wrong.
        """
        return cls(*assemble(frame, Roles.among(locals())))

    @classmethod
    def from_file(cls, path: str | PathLike[str], **columns: Any) -> "Survey":
        """From CSV, TSV, Excel, SPSS, Stata, R or Parquet, with the arguments of `from_frame`."""
        return cls.from_frame(path, **columns)

    def to_frame(
        self, library: Literal["pandas", "polars", "pyarrow"] = "pandas", *, frequency: bool = False
    ) -> Any:
        """A frame that `from_frame` reads back, with `population`, `treated` and `answer`.

        With `frequency`, a row stands for all who gave one answer in one group.
        """
        counted = flag("frequency", frequency)
        return to_frame(self._layout, self._tables, self._records, library, counted)

    @property
    def populations(self) -> tuple[Label, ...]:
        return self._layout.populations

    @property
    def is_shared(self) -> bool:
        return self._layout.assumes_alike

    @property
    def treatment(self) -> Mapping[Label, Counts]:
        return Labelled(zip(self.populations, self._tables, strict=False))

    @property
    def control(self) -> Mapping[Label, Counts] | Counts | None:
        """One group for each population; in the shared design one for all, or None."""
        if self.is_shared:
            return self._tables[-1] if self._layout.controls else None
        return Labelled(zip(self.populations, self._tables[len(self.populations) :], strict=True))

    @property
    def n_total(self) -> int:
        return sum(counts.size for counts in self._tables)

    @property
    def groups(self) -> Table:
        """Each group's respondents, and the mean that gives the estimates, with its variance.

        Under a sampling design the mean and the variance are weighted.
        """
        layout = self._layout
        rows = (
            (*layout.groups[cell.group], counts.size, *self._variance.moments(index))
            for index, (cell, counts) in enumerate(zip(layout.cells, self._tables, strict=True))
        )
        return Table(("population", "group", "respondents", "mean", "variance"), rows)

    @property
    def _sampling(self) -> Sampling | None:
        """The sampling design, if there is one to honour."""
        return self._records.sampling if self._records and self._records.sampling.features else None

    @cached_property
    def _respondents(self) -> Sampled:
        assert self._records is not None
        return Sampled(self._layout, self._records)

    @property
    def _variance(self) -> Independent | Sampled:
        return self._respondents if self._sampling else Independent(self._tables)

    def _require_simple(self, method: str) -> None:
        if self._sampling:
            raise InputError(
                f"{method} cannot honour the survey's {' and '.join(self._sampling.features)}; "
                "use the default method, or regress with model='ml'"
            )

    def _remarks(self) -> tuple[str, ...]:
        """What every summary of this survey must say."""
        design = [self._sampling.description] if self._sampling else []
        return (*design, *left_out_sentence(self.left_out), *self.notes)

    def _derived(self) -> dict[str, Any]:
        tables = (counts.frequencies for counts in self._tables)
        groups = [row | {"frequencies": t} for row, t in zip(self.groups, tables, strict=True)]
        sampling = self._sampling
        return {
            "design": self._layout.name,
            "n_total": self.n_total,
            "groups": groups,
            "sampling": {"features": sampling.features, "df": sampling.df} if sampling else None,
        }

    def _summary(self) -> Summary:
        title, groups = f"Survey of {self.n_total:,} respondents, {self._layout.name}", self.groups
        if self._sampling and {"weights", "blocks"}.intersection(self._sampling.features):
            names = {"mean": "weighted_mean", "variance": "weighted_variance"}
            groups = Table.from_columns({names.get(n, n): groups[n] for n in groups.columns})
        return [title, groups, *self._remarks()]


def as_survey(survey: object) -> Survey:
    return instance("survey", survey, Survey, "build one with Survey.from_frame or Survey.classic")


def _wrapped(groups: Any) -> Any:
    """Puts a lone group in a list, so that its answers are not taken for populations."""
    if isinstance(groups, Mapping):
        if groups and all(isinstance(count, int | np.integer) for count in groups.values()):
            raise InputError("a frequency table must be wrapped in Counts.from_table")
        return groups
    nested = (
        is_sequence(groups)
        and len(groups)
        and (isinstance(groups[0], Counts) or hasattr(groups[0], "__len__"))
    )
    return groups if nested else [groups]
