"""The public `Survey` class and its constructors."""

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
    """The answers to a list experiment (an item count survey), ready for analysis.

    Use `from_frame` or `from_file` to read a survey from a table with one row for each respondent.
    If you already have each group's answers as an array, use the constructor for your design:
    `classic`, `shared`, `double` or `several`.

    Attributes
    ----------
    left_out
        The number of rows that were not used, by population, group and reason.
    notes
        Remarks about the data. Every summary of the survey repeats them.
    """

    _data: SurveyData
    left_out: tuple[LeftOut, ...] = dataclasses.field(init=False)
    notes: tuple[str, ...] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        # Computing the notes also raises the error for a group that lies in a single cluster.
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
        """Builds a survey in which each population has a treatment group and a control group.

        The control group answers a neutral question, such as how many items on a list apply. The
        treatment group reports that count plus 1 if the sensitive item applies. Each population may
        have a different neutral question.

        Parameters
        ----------
        treatment, control
            The answers of the treatment groups and of the control groups. A group is an array with
            one answer for each respondent, or a `Counts`. Give a single group, a mapping from
            populations to groups, or a sequence of groups, which are then labelled 1, 2, ...

        Returns
        -------
        Survey
            The survey, which you can pass to `analyze`, `prevalence`, `compare` and other analyses.

        Examples
        --------
        >>> survey = Survey.classic(treatment={"north": [1, 3, 2]}, control={"north": [2, 0, 1]})
        >>> survey.treatment["north"].mean
        2.0
        """
        if control is None:
            raise InputError(
                "the classic design needs control groups. For a survey without any, use "
                "Survey.shared"
            )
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
        """Builds a survey in which all populations answer the same neutral question.

        This design assumes that the neutral answer has the same distribution in every population.
        The differences between prevalences can then be estimated without a control group. To
        estimate the prevalences themselves, you need a control group.

        Parameters
        ----------
        treatment
            The answers of the treatment groups. A group is an array with one answer for each
            respondent, or a `Counts`. Give a single group, a mapping from populations to groups, or
            a sequence of groups, which are then labelled 1, 2, ...
        control
            The answers of the one control group that serves all populations, if there is one.
        list_length, top_code
            The number of neutral items if the question is a list, and the cap if the largest answer
            stands for that number or more, as in "5 or more".

        Returns
        -------
        Survey
            The survey, which you can pass to `analyze`, `prevalence`, `compare` and other analyses.
        """
        if isinstance(control, Mapping):
            raise InputError(
                "the shared design has one control group, so give one array of answers, or a "
                "frequency table wrapped in Counts.from_table. If each population has a control "
                "group, use Survey.classic"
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
        """Builds a double list experiment, in which everyone answers two neutral questions.

        One group has the sensitive item added to the first question, and the other group has it
        added to the second. Each group therefore serves as the other's control group.

        Parameters
        ----------
        first, second
            The answers of the group that had the sensitive item in the first question, and of the
            group that had it in the second. A group is an array with a row for each respondent and
            a column for each question, and with NaN for a question that was not answered. For
            several populations, give a mapping or a sequence of such arrays.
        list_length, top_code
            The number of neutral items in a list, and the cap on the answers, as in `from_frame`.
            Give one value for both questions, a pair with a value for each question, or a dict of
            those by population.

        Returns
        -------
        Survey
            The survey, which you can pass to `analyze`, `prevalence`, `compare` and other analyses.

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
        """Builds a survey with several sensitive items that share the same control groups.

        Each item has a separate treatment group in each population.

        Parameters
        ----------
        treatment
            A mapping from each item's name to the answers of its treatment groups, which are given
            in the same form as `control`.
        control
            The answers of the control groups. A group is an array with one answer for each
            respondent, or a `Counts`. Give a single group, a mapping from populations to groups, or
            a sequence of groups, which are then labelled 1, 2, ...

        Returns
        -------
        Survey
            The survey, which you can pass to `analyze`, `prevalence`, `compare` and other analyses.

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

        Most surveys need only `answer` and `treated`, and `population` if populations are to be
        compared. The answers are screened for missing-value codes and for an undeclared cap. Rows
        that cannot be used are left out, and are counted in `left_out`.

        Parameters
        ----------
        frame
            The data, with a row for each respondent.
        answer, treated
            The column of answers, and the column that says which group each respondent was in. The
            groups may be coded as booleans, as 0 and 1, or as words such as "control" and
            "treatment". For the double design, give a list of two answer columns. The treated group
            is then the one that had the sensitive item in the first question.
        control_answer, treatment_answer
            Use these instead of `answer` and `treated` if each group's answers are in a separate
            column. For the double design, give two columns for each group. For several sensitive
            items, give one control column and a list of treatment columns.
        treated_value, control_value
            The values of `treated` that mark the treatment group and the control group. They are
            needed if the coding is not obvious, or if the column has more than two values. For
            several sensitive items that share the control group, give a list of treated values.
        population
            The column that defines the populations to compare, such as a region, or a list of
            columns to cross. The populations follow the order of the column's declared categories,
            and are sorted otherwise. A population that is too small to estimate is left out, and
            `not_estimated` gives the reason.
        shared
            Whether to assume that the neutral answer has the same distribution in all populations,
            as in `Survey.shared`.
        weights, strata, cluster
            The columns of sampling weights, strata and clusters (primary sampling units). Clusters
            are nested within strata, so two strata may use the same cluster numbers.
        single_cluster
            What to do if a stratum has only one cluster. `"refuse"` raises an error. `"adjust"`
            centres the stratum at the overall mean, as R's `survey` package does, which gives a
            conservative standard error.
        replicate_weights, replicate_scale
            The columns of replicate weights, which take the place of `strata` and `cluster`. They
            must be complete weights, and not factors that multiply `weights`. The scale multiplies
            each replicate's squared deviation from the full-sample estimate. Give one scale for all
            replicates, or one for each.
        blocks
            The column of blocks within which respondents were randomised, possibly with different
            shares treated. The prevalence is estimated within each block, and the estimates are
            averaged in proportion to the blocks' sizes.
        list_length
            The number of neutral items, if the question is a list. Give one number, or a dict by
            population. In the double design, a pair gives the length of each of the two lists.
        top_code
            The cap, if the largest answer stands for that number or more, as in "5 or more". It is
            given in the same form as `list_length`. The default estimate is then the prevalence
            among people whose neutral answer is below the cap. Use `bounds` for everyone.
        missing, real
            `missing` lists the values that mean no answer, such as 99. `real` lists the values that
            look like missing-value codes but are real. Give a list for all columns, or a dict by
            column.
        recode
            For each column, a mapping from its values or value labels to what they stand for, such
            as `{"q5": {"None": 0, "One": 1}}`. A new value of None means no answer. Recoding is
            done before every other option is applied.
        frequency
            The column that says how many respondents each row stands for.
        direct
            The column of answers to a direct yes-or-no question, which `direct_gap` and `combined`
            use. The question may have been put to a separate group. With several items, give a
            column for each, as a list in the items' order or as a dict by item.
        where
            The rows to analyse. Give the values to keep, such as `{"wave": [1, 2]}`, or one or more
            conditions, such as `"age>=18"`.
        sheet
            The worksheet of a workbook, or the data frame in an .RData file. It is needed only if
            several of them have the named columns.
        encoding
            The text encoding of a file, such as `"cp1252"`. It is needed only if the encoding is
            guessed wrongly.

        Returns
        -------
        Survey
            The survey, which you can pass to `analyze`, `prevalence`, `compare` and other analyses.
        """
        with working("Reading"):
            return _screened(read_survey(frame, ColumnOptions.from_arguments(locals())))

    @classmethod
    def from_file(cls, path: str | PathLike[str], **columns: Any) -> Survey:
        """Reads a survey from a CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file.

        It also opens a `.json` file that was written by `save`, which needs no options.

        Parameters
        ----------
        path
            The path of the file. The format is taken from the file's extension.
        columns
            The keyword options of `from_frame`, such as `answer=` and `treated=`.

        Returns
        -------
        Survey
            The survey, which you can pass to `analyze`, `prevalence`, `compare` and other analyses.
        """
        if is_saved_survey(path) and not columns:
            return cls(read_saved(path))
        return cls.from_frame(path, **columns)

    def save(self, path: str | PathLike[str]) -> None:
        """Saves the survey as a JSON file, which `from_file` and the command line can open.

        The file keeps the design, the answers, the sampling design and the counts of rows left out,
        so the reopened survey gives the same results. Later releases will be able to read it.

        Parameters
        ----------
        path
            The path of the file, which must end in `.json`. An existing file is replaced.
        """
        if not isinstance(path, str | PathLike) or not str(path).lower().endswith(".json"):
            raise InputError(
                f"the name of a saved survey must end in .json, but it is {show(path)}"
            )
        write_whole(path, to_json(self._data))

    def to_frame(
        self, library: Literal["pandas", "polars", "pyarrow"] = "pandas", *, frequency: bool = False
    ) -> Any:
        """Converts the survey to a data frame that `from_frame` can read back.

        The frame has the columns `population`, `treated` and `answer`. The double design has
        `answer_1` and `answer_2` instead of `answer`. With several items, `treated` holds the
        items' names. The frame also has the columns of any sampling design, but it does not record
        options such as `shared` or `top_code`. To keep those too, use `save`.

        Parameters
        ----------
        library
            The library whose frame you want: `"pandas"`, `"polars"` or `"pyarrow"`.
        frequency
            Whether to merge identical rows into one, and count them in a `frequency` column.

        Returns
        -------
        data frame
            A frame with a row for each respondent, or for each distinct row if `frequency` is true.
        """
        return to_frame(self._data, library, flag("frequency", frequency))

    def item(self, item: Label) -> Survey:
        """Selects one of several sensitive items as a survey with a single item.

        Parameters
        ----------
        item
            The name of the item, which must be one of `items`.

        Returns
        -------
        Survey
            A survey of the item's treatment groups and the control groups.
        """
        return Survey(self._data.parts[self._data.layout.part_label("item", item)])

    def question(self, question: int) -> Survey:
        """Selects one question of the double design as a survey with the classic design.

        Parameters
        ----------
        question
            The number of the question, 1 or 2.

        Returns
        -------
        Survey
            A survey of the answers to that question. Its treatment groups are the groups that had
            the sensitive item in the question.
        """
        return Survey(self._data.parts[self._data.layout.part_label("question", question)])

    @property
    def items(self) -> tuple[Label, ...]:
        """The names of the sensitive items if there are several, and otherwise an empty tuple."""
        return self._data.layout.items

    @property
    def populations(self) -> tuple[Label, ...]:
        """The labels of the populations, in order."""
        return self._data.layout.populations

    @property
    def not_estimated(self) -> Mapping[Label, str]:
        """The populations that are too small to estimate, each with the reason.

        Their rows are counted in `left_out`.
        """
        return Labelled(self._data.populations.too_small.items())

    @property
    def is_shared(self) -> bool:
        """Whether the neutral answer is assumed to have one distribution in all populations."""
        return self._data.layout.is_shared

    @property
    def treatment(self) -> Mapping[Label, Counts]:
        """The `Counts` of each population's treatment group."""
        return self._arm("treatment")

    @property
    def control(self) -> Mapping[Label, Counts] | Counts | None:
        """The `Counts` of each population's control group.

        In the shared design, this is the `Counts` of the one control group, or None if the survey
        has no control group.
        """
        if self.items:
            return self.item(self.items[0]).control
        return self._arm("control").get(None) if self.is_shared else self._arm("control")

    def _arm(self, arm: str) -> Labelled[Counts]:
        data = self._data
        data.features.require("one item")
        if data.layout.is_double:
            raise InputError(
                "in the double design, each group is treated in one question and is the control "
                "in the other. First choose one question, as in survey.question(1)"
            )
        groups = (group for group in data.layout.groups if group.arm == arm)
        return Labelled((group.population, data.counts(group)) for group in groups)

    @property
    def n_total(self) -> int:
        """The number of respondents, in all groups together."""
        return self._data.n_total

    @property
    def groups(self) -> Table:
        """A table of each group's number of respondents, and the mean and variance of its answers.

        Under a sampling design, the mean and the variance are weighted. In the double design, each
        group has a row for each question.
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
    """The data inside the user's `survey`, which is checked to be a `Survey`."""
    advice = "build one with Survey.from_frame or Survey.classic"
    return instance("survey", survey, Survey, advice)._data


def _from_arrays(layout: Layout, answers: Sequence[Any]) -> Survey:
    """Builds a survey from an array or a `Counts` for each of the layout's groups."""
    names = [group.name for group in layout.groups]
    tables = (as_pairs if layout.is_double else as_groups)(names, answers, layout.top_codes)
    return _screened(SurveyData(Collected(layout, dict(zip(layout.groups, tables, strict=True)))))


def _screened(data: SurveyData) -> Survey:
    survey = Survey(data)
    screen_largest_answers(data.collected.layout, data.collected.cell_counts, data.answer_columns)
    require_some_below_the_cap(data.layout, data.cell_counts)
    return survey


def _wrapped_pairs(groups: Any) -> Any:
    """Wraps a single group of pairs in a list."""
    if isinstance(groups, Mapping):
        return groups
    first = groups[0] if is_sequence(groups) and len(groups) else None
    listed = isinstance(first, list | tuple) and any(map(is_sequence, first))
    nested = listed or len(getattr(first, "shape", ())) == 2
    return groups if nested else [groups]


def _wrapped(groups: Any) -> Any:
    """Wraps a single group in a list, so that its answers are not mistaken for populations."""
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
