"""The public face of a survey, and the ways to build one."""

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag, instance, show
from .._base.choices import SingleCluster
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, by_population, for_each, is_sequence
from .._base.progress import working
from .._base.types import Label, PerPopulation
from .._input.options import Codes, ColumnOptions, Columns, Direct, Recode, Where
from .._input.rows import LeftOut
from .._model.counts import Counts, PairCounts, as_groups, as_pairs
from .._model.layout import Layout
from .._output.files import write_whole
from .._output.report import Report, Result, frozen
from .._output.table import Table
from .collected import Collected
from .data import SurveyData
from .reading import read_survey
from .saved import is_saved_survey, read_saved, to_json
from .to_frame import to_frame
from .undeclared_caps import require_some_below_the_cap, screen_largest_answers

type Answers = Counts | ArrayLike


@frozen
class Survey(Result):
    """The answers to an item count survey.

    Build one with `classic`, `shared`, `double`, `several`, `from_frame` or `from_file`.

    Attributes
    ----------
    left_out
        The rows that were not used, counted by reason.
    notes
        Remarks on the data, which every summary repeats.
    """

    _data: SurveyData
    left_out: tuple[LeftOut, ...] = dataclasses.field(init=False)
    notes: tuple[str, ...] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        # Finding the notes also refuses a group that lies in a single cluster.
        vars(self).update(left_out=self._data.left_out, notes=self._data.notes)

    @classmethod
    @documented()
    def classic(
        cls,
        treatment: PerPopulation[Answers],
        control: PerPopulation[Answers],
        *,
        list_length: PerPopulation[int | None] = None,
        top_code: PerPopulation[int | None] = None,
    ) -> Survey:
        """Each population has its own neutral question, with a treatment and a control group.

        Each group is an array with one answer for each respondent, or a `Counts`. `list_length`
        and `top_code` are as in `from_frame`.

        Parameters
        ----------
        treatment, control
            Arrays of answers, or `Counts`: one, a mapping by population, or a sequence.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.

        Examples
        --------
        >>> survey = Survey.classic(treatment={"north": [1, 3, 2]}, control={"north": [2, 0, 1]})
        >>> survey.treatment["north"].mean
        2.0
        """
        if control is None:
            raise InputError("the classic design needs control groups; without, see Survey.shared")
        treated = by_population("treatment", _wrapped(treatment))
        controls = for_each("control", _wrapped(control), list(treated))
        layout = Layout.classic(*treated).with_declared_limits(list_length, top_code)
        return _from_arrays(layout, [*treated.values(), *controls])

    @classmethod
    @documented()
    def shared(
        cls,
        treatment: PerPopulation[Answers],
        control: Answers | None = None,
        *,
        list_length: int | None = None,
        top_code: int | None = None,
    ) -> Survey:
        """All populations get one neutral question, and are assumed to answer it alike.

        Differences need no control group; each prevalence by itself needs one.

        Parameters
        ----------
        treatment
            Arrays of answers, or `Counts`: one, a mapping by population, or a sequence.
        control
            One group for all populations, if there is any.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.
        """
        if isinstance(control, Mapping):
            raise InputError(
                "the shared design has one control group: give one array of answers, or a table "
                "wrapped in Counts.from_table. For one in each population, see Survey.classic"
            )
        treated = by_population("treatment", _wrapped(treatment))
        controls = [] if control is None else [control]
        layout = Layout.shared(*treated, control=bool(controls))
        layout = layout.with_declared_limits(list_length, top_code)
        return _from_arrays(layout, [*treated.values(), *controls])

    @classmethod
    def double(
        cls,
        first: PerPopulation[ArrayLike],
        second: PerPopulation[ArrayLike],
        *,
        list_length: Any = None,
        top_code: Any = None,
    ) -> Survey:
        """Everyone answers two neutral questions, and has the sensitive item in one of them.

        Each group is an array with a row for each respondent and a column for each question. The
        `first` group had the item in the first question. NaN is a question that went unanswered.

        Parameters
        ----------
        first, second
            The groups that had the sensitive item in the first question, and in the second. Each is
            an array with two answers for each respondent, or a mapping or a sequence of those.
        list_length, top_code
            As in `from_frame`: a pair is one for each question.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.

        Examples
        --------
        >>> survey = Survey.double(first=[[2, 1], [3, 2], [1, 0]], second=[[1, 2], [2, 2], [1, 1]])
        >>> survey.question(2).treatment[1].size
        3
        """
        firsts = by_population("first", _wrapped_pairs(first))
        seconds = for_each("second", _wrapped_pairs(second), list(firsts))
        layout = Layout.double(*firsts).with_declared_limits(list_length, top_code)
        return _from_arrays(layout, [*firsts.values(), *seconds])

    @classmethod
    @documented()
    def several(
        cls,
        treatment: Mapping[Label, PerPopulation[Answers]],
        control: PerPopulation[Answers],
        *,
        list_length: PerPopulation[int | None] = None,
        top_code: PerPopulation[int | None] = None,
    ) -> Survey:
        """Several sensitive items, each with its own treatment groups, share the control groups.

        Parameters
        ----------
        treatment
            By item, its groups. Arrays of answers, or `Counts`: one, a mapping by population, or a
            sequence.
        control
            Arrays of answers, or `Counts`: one, a mapping by population, or a sequence.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.

        Examples
        --------
        >>> survey = Survey.several({"tax": [1, 3, 2], "vote": [2, 2, 3]}, control=[2, 0, 1])
        >>> survey.item("vote").n_total
        6
        """
        by_item = dict(treatment) if isinstance(treatment, Mapping) else {}
        controls = by_population("control", _wrapped(control))
        layout = Layout.classic(*controls).for_items(list(by_item))
        treated = [
            group
            for item, groups in by_item.items()
            for group in for_each(f"item {show(item)}", _wrapped(groups), list(controls))
        ]
        layout = layout.with_declared_limits(list_length, top_code)
        return _from_arrays(layout, [*treated, *controls.values()])

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        answer: Columns = None,
        treated: str | None = None,
        population: Columns = None,
        shared: bool = False,
        weights: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        single_cluster: SingleCluster = "refuse",
        replicate_weights: Sequence[str] | None = None,
        replicate_scale: float | Sequence[float] | None = None,
        blocks: str | None = None,
        list_length: Any = None,
        top_code: Any = None,
        missing: Codes = None,
        real: Codes = None,
        control_answer: Columns = None,
        treatment_answer: Columns = None,
        treated_value: object = None,
        control_value: object = None,
        frequency: str | None = None,
        direct: Direct = None,
        recode: Recode = None,
        where: Where = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Survey:
        """Reads a survey from a pandas, Polars or Arrow table, a dict of columns, or a file.

        Parameters
        ----------
        frame
            The data, with a row for each respondent.
        answer, treated
            The columns of answers and of groups. Groups may be booleans, 0 and 1, or words. A list
            of two answers is the double design, whose treated had the sensitive item in the first.
        control_answer, treatment_answer
            Instead of those two, one column of answers for each group; in the double design, two
            for each. A list of treatment answers beside one control answer is several items.
        treated_value, control_value
            The two groups' labels, where they are not obvious or there are more than two. A list
            of treated values is several sensitive items that share the control group.
        population
            The column of populations, or a list of columns to cross. They are ordered by category,
            or else sorted. One that is too small to estimate is left out, and `not_estimated` says
            why.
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
        list_length
            For a list experiment, how many neutral items it has: one number, or a dict by
            population. In the double design, a pair is one for each question.
        top_code
            The answer that stands for itself or more, given in the same way. The default estimate
            is then the prevalence among those below it; see `bounds`.
        missing, real
            Values that mean "no answer", and values that only look as if they did.
        recode
            By column, what its values or labels stand for: `{"q5": {"None": 0, "One": 1}}`. A new
            value of None is a blank. It is applied before every other option.
        frequency
            The column that says how many respondents each row stands for.
        direct
            The column of a direct yes-or-no question, for `direct_gap` and `combined`. A separate
            group may have been asked it. With several items, a column for each, by item.
        where
            The rows to analyse: `{"wave": [1, 2]}`, or conditions such as `"age>=18"`.
        sheet
            The worksheet, or the data frame in an .RData file, where several have these columns.
        encoding
            The encoding of a file's text, such as `"cp1252"`, where the guess is wrong.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.
        """
        with working("Reading"):
            return _screened(read_survey(frame, ColumnOptions.from_arguments(locals())))

    @classmethod
    def from_file(cls, path: str | PathLike[str], **columns: Any) -> Survey:
        """Reads a survey from a CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file.

        A `.json` file that `save` wrote needs no options.

        Parameters
        ----------
        path
            The file. Its name's ending tells the format.
        columns
            The options of `from_frame`, such as `answer=` and `treated=`.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.
        """
        if is_saved_survey(path) and not columns:
            return cls(read_saved(path))
        return cls.from_frame(path, **columns)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the survey as a JSON file, which `from_file` and the commands open as it is.

        The file keeps the design, the answers, the sampling design and the rows left out, so every
        result is the same afterwards. Later releases will read it.

        Parameters
        ----------
        path
            The file, whose name must end in `.json`. One that exists is replaced.
        """
        if not isinstance(path, str | PathLike) or not str(path).lower().endswith(".json"):
            raise InputError(f"a survey is saved under a name that ends in .json, not {show(path)}")
        write_whole(path, to_json(self._data))

    def to_frame(
        self, library: Literal["pandas", "polars", "pyarrow"] = "pandas", *, frequency: bool = False
    ) -> Any:
        """A frame that `from_frame` reads back, with `population`, `treated` and `answer`.

        The double design has `answer_1` and `answer_2`; with several items, `treated` holds their
        names. The frame has the answers and the sampling design, but not options such as `shared`
        or `top_code`. To keep a survey whole, use `save`.

        Parameters
        ----------
        library
            `"pandas"`, `"polars"` or `"pyarrow"`.
        frequency
            Whether to count like rows in a column, instead of repeating them.

        Returns
        -------
        data frame
            A frame of the library that was asked for.
        """
        return to_frame(self._data, library, flag("frequency", frequency))

    def item(self, item: Label) -> Survey:
        """One of several sensitive items, with the control groups, as an ordinary survey.

        Parameters
        ----------
        item
            The item's name.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.
        """
        return Survey(self._data.parts[self._data.layout.part_label("item", item)])

    def question(self, question: int) -> Survey:
        """Question 1 or 2 of the double design alone, as an ordinary survey.

        Parameters
        ----------
        question
            1 or 2.

        Returns
        -------
        Survey
            The survey, for `analyze`, `prevalence`, `compare` and the other analyses.
        """
        return Survey(self._data.parts[self._data.layout.part_label("question", question)])

    @property
    def items(self) -> tuple[Label, ...]:
        """The names of the sensitive items, if there are several."""
        return self._data.layout.items

    @property
    def populations(self) -> tuple[Label, ...]:
        """The labels of the populations, in order."""
        return self._data.layout.populations

    @property
    def not_estimated(self) -> Mapping[Label, str]:
        """The populations that were too small, and why. Their rows are counted in `left_out`."""
        return Labelled(self._data.populations.too_small.items())

    @property
    def is_shared(self) -> bool:
        """Whether all populations are assumed to answer one neutral question alike."""
        return self._data.layout.is_shared

    @property
    def treatment(self) -> Mapping[Label, Counts]:
        """The `Counts` of each population's treatment group."""
        return self._arm("treatment")

    @property
    def control(self) -> Mapping[Label, Counts] | Counts | None:
        """The `Counts` of each population's control group.

        In the shared design it is the one control group, or None if there is none.
        """
        if self.items:
            return self.item(self.items[0]).control
        return self._arm("control").get(None) if self.is_shared else self._arm("control")

    def _arm(self, arm: str) -> Labelled[Counts]:
        data = self._data
        data.features.require("one item")
        if data.layout.is_double:
            raise InputError(
                "in the double design each group is treated in one question and a control in the "
                "other; choose one, as in survey.question(1)"
            )
        groups = (group for group in data.layout.groups if group.arm == arm)
        return Labelled((group.population, data.counts(group)) for group in groups)

    @property
    def n_total(self) -> int:
        """The number of respondents, in all groups together."""
        return self._data.n_total

    @property
    def groups(self) -> Table:
        """Each group's number of respondents, and the mean and the variance of its answers.

        Under a sampling design the mean and the variance are weighted. In the double design a group
        has a row for each question.
        """
        data, records = self._data, []
        by_question = data.parts.values() if data.layout.is_double else [data]
        moments = (
            (None, None) if group in part.excused_groups else part.sample.moments(group)
            for part in by_question
            for group in part.tables
        )
        for (cell, counts), (mean, variance) in zip(data.cell_counts.items(), moments, strict=True):
            numbers = {"respondents": counts.size, "mean": mean, "variance": variance}
            records.append(data.layout.describe(cell) | numbers)
        return Table.from_records(records)

    @property
    def table(self) -> Table:
        """The same table as `groups`."""
        return self.groups

    def _extra_keys(self) -> dict[str, Any]:
        data, sampling = self._data, self._data.sampling
        rows = zip(self.groups, data.cell_counts.values(), strict=True)
        return {
            "design": data.layout.name,
            "n_total": self.n_total,
            "groups": [row | {"frequencies": counts.frequencies} for row, counts in rows],
            "items": self.items,
            "population_columns": data.populations.columns,
            "not_estimated": self.not_estimated,
            "limits": list(data.layout.limits.values()),
            "pairs": [
                {"population": group.population, "group": group.arm, "frequencies": table.to_list()}
                for group, table in data.tables.items()
                if isinstance(table, PairCounts)
            ],
            "sampling": {"features": sampling.features, "df": sampling.df} if sampling else None,
        }

    def _report(self) -> Report:
        data, groups = self._data, self.groups
        if data.sampling and ("weights" in data.sampling.features or data.sampling.blocks):
            names = {"mean": "weighted_mean", "variance": "weighted_variance"}
            groups = Table.from_columns({names.get(n, n): groups[n] for n in groups.columns})
        return data.report(f"Survey of {self.n_total:,} respondents, {data.layout.name}", [groups])


def data_of(survey: object) -> SurveyData:
    """What the user's `survey` holds."""
    advice = "build one with Survey.from_frame or Survey.classic"
    return instance("survey", survey, Survey, advice)._data


def _from_arrays(layout: Layout, answers: Sequence[Any]) -> Survey:
    """There is an array, or a `Counts`, for each of the layout's groups."""
    names = [group.name for group in layout.groups]
    tables = (as_pairs if layout.is_double else as_groups)(names, answers, layout.top_codes)
    return _screened(SurveyData(Collected(layout, dict(zip(layout.groups, tables, strict=True)))))


def _screened(data: SurveyData) -> Survey:
    survey = Survey(data)
    screen_largest_answers(data.collected.layout, data.collected.cell_counts, data.answer_columns)
    require_some_below_the_cap(data.layout, data.cell_counts)
    return survey


def _wrapped_pairs(groups: Any) -> Any:
    """Puts a lone group of pairs in a list."""
    if isinstance(groups, Mapping):
        return groups
    first = groups[0] if is_sequence(groups) and len(groups) else None
    listed = isinstance(first, list | tuple) and any(map(is_sequence, first))
    nested = listed or len(getattr(first, "shape", ())) == 2
    return groups if nested else [groups]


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
