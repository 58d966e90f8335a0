"""A survey: groups of answers, and how they relate."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.caching import Memo
from .._base.checks import counted, flag, instance, listing, show
from .._base.choices import SingleCluster
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, by_population, for_each, is_sequence
from .._base.progress import working
from .._base.types import Floats, Label, PerPopulation
from .._input.options import Codes, ColumnOptions, Columns, Direct, Recode, Where
from .._input.rows import LeftOut, left_out_sentence
from .._model.counts import Counts, as_groups
from .._model.layout import Layout, group_name
from .._model.pairs import PairCounts, as_pairs, blends, margins
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .assemble import assemble
from .records import Records, positions
from .sampling import Sampling, lost_replicates
from .subgroups import Subgroups
from .to_frame import to_frame
from .undeclared_caps import require_no_pile, require_within_limits
from .variance import Independent, Sampled, blended

Answers: TypeAlias = Counts | ArrayLike


@frozen
class Survey(Result, Memo):
    """The answers to an item count survey.

    Build one with `classic`, `shared`, `double`, `several`, `from_frame` or `from_file`.

    Attributes
    ----------
    left_out
        The rows that were not used, counted by reason.
    notes
        What the summary says besides.
    """

    _layout: Layout
    _tables: tuple[Counts, ...]
    """One for each cell."""
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()
    _records: Records | None = dataclasses.field(default=None, compare=False)
    _pairs: tuple[PairCounts, ...] = ()
    """In the double design, one for each group."""
    _subgroups: Subgroups = dataclasses.field(default=Subgroups(), compare=False)

    def __post_init__(self) -> None:
        for group, pairs in zip(self._layout.groups, self._pairs, strict=False):
            if pairs.size < 3:
                raise InputError(f"{group_name(*group)} needs at least 3 respondents")
        for cell, counts in enumerate(self._tables):
            if counts.size < 2:
                has = "fewer than 2 answers to a question" if self._pairs else "one respondent"
                raise InputError(
                    f"{self._layout.group_name(cell)} has {has}; a variance needs at least 2"
                )
        if len(self._tables) < 2:
            raise InputError(
                "one treatment group alone estimates nothing; add a control group or a population"
            )
        notes = list(self.notes)
        if incomplete := sum(pairs.incomplete for pairs in self._pairs):
            people = counted(incomplete, "respondent")
            notes.append(f"{people} answered only one question, and count in that one.")
        if self._sampling:
            # Building the cells also refuses any that lies in a single cluster.
            for name, own in zip(self._respondents.names, self._respondents.cells, strict=True):
                notes += lost_replicates(own.empty_replicates, f"no weight is left in {name}")
        vars(self)["notes"] = tuple(dict.fromkeys(notes))

    @classmethod
    @documented()
    def classic(
        cls,
        treatment: PerPopulation[Answers],
        control: PerPopulation[Answers],
        *,
        list_length: PerPopulation[int | None] = None,
        top_code: PerPopulation[int | None] = None,
    ) -> "Survey":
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
            For `analyze`, `prevalence`, `compare` and the other analyses.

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
        return cls._of(
            Layout.classic(list(treated)).declaring(list_length, top_code),
            [*treated.values(), *controls],
        )

    @classmethod
    @documented()
    def shared(
        cls,
        treatment: PerPopulation[Answers],
        control: Answers | None = None,
        *,
        list_length: int | None = None,
        top_code: int | None = None,
    ) -> "Survey":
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
            For `analyze`, `prevalence`, `compare` and the other analyses.
        """
        if isinstance(control, Mapping):
            raise InputError(
                "the shared design has one control group: give one array of answers, or a table "
                "wrapped in Counts.from_table. For one in each population, see Survey.classic"
            )
        treated = by_population("treatment", _wrapped(treatment))
        controls = [] if control is None else [control]
        return cls._of(
            Layout.shared(list(treated), control=bool(controls)).declaring(list_length, top_code),
            [*treated.values(), *controls],
        )

    @classmethod
    def double(
        cls,
        first: PerPopulation[ArrayLike],
        second: PerPopulation[ArrayLike],
        *,
        list_length: Any = None,
        top_code: Any = None,
    ) -> "Survey":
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
            For `analyze`, `prevalence`, `compare` and the other analyses.

        Examples
        --------
        >>> survey = Survey.double(first=[[2, 1], [3, 2], [1, 0]], second=[[1, 2], [2, 2], [1, 1]])
        >>> survey.question(2).treatment[1].size
        3
        """
        firsts = by_population("first", _wrapped_pairs(first))
        seconds = for_each("second", _wrapped_pairs(second), list(firsts))
        layout = Layout.double(list(firsts)).declaring(list_length, top_code)
        pairs = as_pairs(layout.group_names, [*firsts.values(), *seconds], layout.top_codes)
        return cls(layout, margins(pairs), _pairs=pairs)._screened()

    @classmethod
    @documented()
    def several(
        cls,
        treatment: Mapping[Label, PerPopulation[Answers]],
        control: PerPopulation[Answers],
        *,
        list_length: PerPopulation[int | None] = None,
        top_code: PerPopulation[int | None] = None,
    ) -> "Survey":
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
            For `analyze`, `prevalence`, `compare` and the other analyses.

        Examples
        --------
        >>> survey = Survey.several({"tax": [1, 3, 2], "vote": [2, 2, 3]}, control=[2, 0, 1])
        >>> survey.item("vote").n_total
        6
        """
        by_item = dict(treatment) if isinstance(treatment, Mapping) else {}
        controls = by_population("control", _wrapped(control))
        layout = Layout.several(Layout.classic(list(controls)), list(by_item))
        treated = [
            group
            for item, groups in by_item.items()
            for group in for_each(f"item {show(item)}", _wrapped(groups), list(controls))
        ]
        return cls._of(layout.declaring(list_length, top_code), [*treated, *controls.values()])

    @classmethod
    def _of(cls, layout: Layout, answers: Sequence[Answers]) -> "Survey":
        return cls(layout, as_groups(layout.group_names, answers, layout.top_codes))._screened()

    def _screened(self) -> "Survey":
        """For answers that come from a user."""
        require_within_limits(self._layout, self._tables)
        require_no_pile(self._layout, self._tables)
        return self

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
    ) -> "Survey":
        """From a pandas, Polars or Arrow table, a dict of columns, or the path of a file.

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
            That of a file's text, such as `"cp1252"`, where the guess is wrong.

        Returns
        -------
        Survey
            For `analyze`, `prevalence`, `compare` and the other analyses.
        """
        with working("Reading"):
            return cls(*assemble(frame, ColumnOptions.from_arguments(locals())))._screened()

    @classmethod
    def from_file(cls, path: str | PathLike[str], **columns: Any) -> "Survey":
        """From CSV, TSV, Excel, SPSS, Stata, R or Parquet, with the arguments of `from_frame`.

        Parameters
        ----------
        path
            The file. Its name's ending tells the format.
        columns
            The options of `from_frame`, such as `answer=` and `treated=`.

        Returns
        -------
        Survey
            For `analyze`, `prevalence`, `compare` and the other analyses.
        """
        return cls.from_frame(path, **columns)

    def to_frame(
        self, library: Literal["pandas", "polars", "pyarrow"] = "pandas", *, frequency: bool = False
    ) -> Any:
        """A frame that `from_frame` reads back, with `population`, `treated` and `answer`.

        The double design has `answer_1` and `answer_2`; with several items, `treated` holds their
        names. With `frequency`, a row stands for all who gave one answer in one group.

        Parameters
        ----------
        library
            `"pandas"`, `"polars"` or `"pyarrow"`.
        frequency
            Whether to count like rows in a column, instead of repeating them.

        Returns
        -------
        data frame
            Of that library.
        """
        groups = self._pairs or self._tables
        return to_frame(self._layout, groups, self._records, library, flag("frequency", frequency))

    def item(self, item: Label) -> "Survey":
        """One of several sensitive items, with the control groups, as an ordinary survey.

        Parameters
        ----------
        item
            Its name.

        Returns
        -------
        Survey
            For `analyze`, `prevalence`, `compare` and the other analyses.
        """
        return self._parts[self._layout.part("item", item)]

    def question(self, question: int) -> "Survey":
        """Question 1 or 2 of the double design alone, as an ordinary survey.

        Parameters
        ----------
        question
            1 or 2.

        Returns
        -------
        Survey
            For `analyze`, `prevalence`, `compare` and the other analyses.
        """
        return self._parts[self._layout.part("question", question)]

    @property
    def items(self) -> tuple[Label, ...]:
        """The sensitive items, if there are several."""
        return self._layout.items

    @property
    def populations(self) -> tuple[Label, ...]:
        """Their labels, in order."""
        return self._layout.populations

    @property
    def not_estimated(self) -> Mapping[Label, str]:
        """The populations that were too small, and why. Their rows are counted in `left_out`."""
        return Labelled(self._subgroups.too_small.items())

    @property
    def is_shared(self) -> bool:
        """Whether all populations are taken to answer one neutral question alike."""
        return self._layout.assumes_alike

    @property
    def treatment(self) -> Mapping[Label, Counts]:
        """By population, its treatment group's `Counts`."""
        self._require_ordinary()
        return Labelled(zip(self.populations, self._tables, strict=False))

    @property
    def control(self) -> Mapping[Label, Counts] | Counts | None:
        """One group for each population; in the shared design one for all, or None."""
        if self.items:
            return self.item(self.items[0]).control
        self._require_ordinary()
        if self.is_shared:
            return self._tables[-1] if self._layout.controls else None
        return Labelled(zip(self.populations, self._tables[len(self.populations) :], strict=True))

    @property
    def n_total(self) -> int:
        """The respondents in all groups."""
        return sum(counts.size for counts in self._pairs or self._tables)

    @property
    def groups(self) -> Table:
        """Each group's respondents, and the mean that gives the estimates, with its variance.

        Under a sampling design the mean and the variance are weighted. In the double design a group
        has a row for each question.
        """
        rows = (
            (*label, counts.size, *moments)
            for label, counts, moments in zip(
                self._layout.cell_labels, self._tables, self._moments(), strict=True
            )
        )
        return Table((*self._layout.cell_columns, "respondents", "mean", "variance"), rows)

    @property
    def table(self) -> Table:
        """The `groups`."""
        return self.groups

    def _moments(self) -> list[tuple[float, float]]:
        if self._pairs:
            return [moments for part in self._parts.values() for moments in part._moments()]
        return list(map(self._observed.moments, range(len(self._tables))))

    @cached_property
    def _parts(self) -> dict[Label, "Survey"]:
        """Each question or item as an ordinary survey, if there are several."""
        found = {}
        for label, part in self._layout.parts.items():
            tables = tuple(self._tables[cell] for cell in part.cells)
            records = self._records and self._records.of_part(self._layout, part)
            others = self.n_total - sum(counts.size for counts in tables)
            reason = "no answer to this question" if self._pairs else "another item"
            left_out = (*self.left_out, *([LeftOut(None, None, reason, others)] if others else []))
            found[label] = Survey(
                part.layout, tables, left_out, self.notes, records, (), self._subgroups
            )
        return found

    @cached_property
    def _blends(self) -> list["_core.Blend"]:
        return blends(self._pairs)

    @property
    def _has_direct(self) -> bool:
        return self._records is not None and bool(self._records.direct)

    @property
    def _sampling(self) -> Sampling | None:
        """The sampling design, if there is one to honour."""
        return self._records.sampling if self._records and self._records.sampling.features else None

    @cached_property
    def _respondents(self) -> Sampled:
        records, names = self._records, self._layout.group_names
        assert records is not None
        rows = positions(records.group, len(names))
        return Sampled(records.sampling, records.answers, rows, names, self._blends)

    @cached_property
    def _observed(self) -> Independent | Sampled:
        """The groups' means and their errors, with no regard to a cap."""
        if self._sampling:
            return self._respondents
        return Independent(self._tables, blended(self._blends), self._pairs)

    @cached_property
    def _variance(self) -> Independent | Sampled:
        """Those whose contrasts give the estimates."""
        layout = self._layout
        if not layout.is_capped:
            return self._observed
        layout.require_moments()
        return self._observed.below_caps([limits.top_code for limits in layout.limits])

    def _require_ordinary(self) -> None:
        self._layout.require_one_item("survey")
        if self._pairs:
            raise InputError(
                "in the double design each group is treated in one question and a control in the "
                "other; choose one, as in survey.question(1)"
            )

    def _require_simple(self, method: str) -> None:
        if self._sampling:
            raise InputError(
                f"{method} cannot honour the survey's {' and '.join(self._sampling.features)}; "
                "use the default method, or regress with model='ml'"
            )

    def _remarks(self) -> tuple[str, ...]:
        """What every summary of this survey must say."""
        design = [self._sampling.description] if self._sampling else []
        if self._layout.is_capped:
            design.append(
                f"Answers stop at {listing(self._layout.top_codes)}. An estimate by moments is the "
                "prevalence among those whose neutral answer is below that; bounds gives the range "
                "for everyone."
            )
        # The populations that were too small are named once, and their rows counted together.
        small = self._subgroups.too_small
        left_out = [entry for entry in self.left_out if entry.population not in small]
        if lost := sum(entry.rows for entry in self.left_out if entry.population in small):
            left_out.append(LeftOut(None, None, "too small a population", lost))
        counts = left_out_sentence(left_out, self._subgroups.spoken)
        return (*design, *self._subgroups.remarks(), *counts, *self.notes)

    def _summary_of(self, findings: Summary) -> Summary:
        return [*self._subgroups.headed(findings), *self._remarks()]

    def _population_shares(self) -> Floats:
        """By respondents, or by weight. A shared control group counts in none."""
        sizes = [float(counts.size) for counts in self._pairs or self._tables]
        if self._sampling:
            sizes = [self._sampling.weights[rows].sum() for rows in self._respondents.rows]
        totals = dict.fromkeys((*self.populations, None), 0.0)
        for (label, _), size in zip(self._layout.groups, sizes, strict=True):
            totals[label] += size
        found = np.array(list(totals.values())[:-1])
        return np.asarray(found / found.sum())

    def _derived(self) -> dict[str, Any]:
        tables = (counts.frequencies for counts in self._tables)
        groups = [row | {"frequencies": t} for row, t in zip(self.groups, tables, strict=True)]
        sampling = self._sampling
        return {
            "design": self._layout.name,
            "n_total": self.n_total,
            "groups": groups,
            "items": self.items,
            "population_columns": self._subgroups.columns,
            "not_estimated": self.not_estimated,
            "limits": self._layout.limits,
            "pairs": [
                {"population": label, "group": arm, "frequencies": pairs.to_list()}
                for (label, arm), pairs in zip(self._layout.groups, self._pairs, strict=False)
            ],
            "sampling": {"features": sampling.features, "df": sampling.df} if sampling else None,
        }

    def _summary(self) -> Summary:
        title, groups = f"Survey of {self.n_total:,} respondents, {self._layout.name}", self.groups
        if self._sampling and {"weights", "blocks"}.intersection(self._sampling.features):
            names = {"mean": "weighted_mean", "variance": "weighted_variance"}
            groups = Table.from_columns({names.get(n, n): groups[n] for n in groups.columns})
        return self._summary_of([title, groups])


def any_survey(survey: object) -> Survey:
    return instance("survey", survey, Survey, "build one with Survey.from_frame or Survey.classic")


def as_survey(survey: object) -> Survey:
    """One with a single sensitive item."""
    found = any_survey(survey)
    found._layout.require_one_item("survey")
    return found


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
