"""Candidate neutral questions, alone or in pairs: the sample each needs, against its privacy."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.checks import flag, listing, proportion, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, by_population, canonical, is_sequence
from .._base.progress import tracked
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design
from .._design.fieldwork import Fieldwork
from .._design.pilot_data import read_pilot_columns
from .._input.options import Codes, Recode, Where
from .._model.neutral import NeutralLike, as_neutral
from .._model.paired import Paired, paired_from_answers
from .._output import plots
from .._output.report import Report, Result, frozen
from .._output.table import Table
from .._survey.survey import Survey
from .privacy import PRIVACY_ASSUMPTION, privacy
from .sample_size import sample_size

MAX_CANDIDATES = 40
_SHOWN = 15


@frozen
class PairChoice(Result):
    """One row of `table` for each pair of questions, from the fewest people to the most.

    Attributes
    ----------
    table
        All the rows, of which the summary may show only some.
    best
        The pair that needs the fewest people, among those within the limit on disclosure.
    max_disclosure
        The limit that the best pair keeps to.
    notes
        The remarks that the summary makes below the numbers.
    """

    table: Table
    best: tuple[str, str]
    max_disclosure: float
    notes: tuple[str, ...]
    _pairs: Mapping[Label, Paired]

    @property
    def neutral(self) -> Paired:
        """The best pair, for `Design.double`."""
        return self._pairs[self.best]

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the disclosure against the sample size.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        shown = self.table[:_SHOWN]
        names = [f"{row['first']} + {row['second']}" for row in shown]
        return plots.privacy_against_cost(names, shown["n_total"], shown["disclosure"], ax)

    def _report(self) -> Report:
        best = [(row["first"], row["second"]) for row in self.table].index(self.best)
        shown = [row for index, row in enumerate(self.table) if index < _SHOWN or index == best]
        limit = f", with a disclosure of at most {self.max_disclosure:g},"
        return Report(
            "Pairs of neutral questions: sample size against privacy, in the least protected group",
            [
                Table.from_records(shown),
                f"Of {len(self.table):,} pairs, the best{limit if self.max_disclosure < 1 else ''} "
                f"is {self.best[0]} and {self.best[1]}.",
                *self.notes,
                PRIVACY_ASSUMPTION,
            ],
        )


@documented(Survey.from_frame)
def compare_pairs(
    pilot: Any,
    questions: Sequence[str],
    prevalence: PerPopulation[float],
    *,
    max_disclosure: float = 1.0,
    power: float | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
    missing: Codes = None,
    real: Codes = None,
    recode: Recode = None,
    where: Where = None,
    frequency: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> PairChoice:
    """Finds the two neutral questions that need the fewest people in the double design.

    Questions that correlate save people, but each then gives away more about the other.

    Parameters
    ----------
    pilot
        A frame or a file, read as by `Survey.from_frame`, whose last options these are.
    questions
        The columns of its candidate questions. A pair is judged by those who answered both.
    prevalence
        The true prevalence of each population.
    max_disclosure
        The largest `disclosure` allowed, as `privacy` gives it, in any group.
    power, margin, alpha, fieldwork, response_rate, design_effect
        As in `sample_size`, with equal groups.

    Returns
    -------
    PairChoice
        With `.table`, the `.best` two columns, and those two as a `.neutral` for `Design.double`.
    """
    limit = proportion("max_disclosure", max_disclosure)
    if not is_sequence(questions) or not 2 <= len(set(map(canonical, questions))) == len(questions):
        raise InputError(
            f"questions must list two or more different columns, not {show(questions)}"
        )
    if len(questions) > MAX_CANDIDATES:
        raise InputError(f"at most {MAX_CANDIDATES} questions are paired, not {len(questions):,}")
    reading = {"missing": missing, "real": real, "recode": recode, "where": where}
    columns, notes = read_pilot_columns(
        pilot, questions, **reading, frequency=frequency, sheet=sheet, encoding=encoding
    )
    pairs: dict[Label, Paired] = {}

    def record(names: tuple[str, str]) -> dict[str, Any]:
        first, second = names
        pair = pairs[first, second] = pair_of(columns, first, second)
        design = Design.double(prevalence, pair)
        targets: dict[str, Any] = {"power": power, "margin": margin, "alpha": alpha}
        plan = sample_size(
            design,
            **targets,
            fieldwork=fieldwork,
            response_rate=response_rate,
            design_effect=design_effect,
        )
        described = {"first": first, "second": second, "correlation": pair.correlation}
        return described | {"n_total": plan.n_total, **least_protected(design)}

    records = tracked("Planning", list(itertools.combinations(questions, 2)), "pairs", record)
    records.sort(key=lambda record: record["n_total"])
    allowed = [record for record in records if record["disclosure"] <= limit]
    if not allowed:
        safest = min(records, key=lambda record: record["disclosure"])
        raise InputError(
            f"no pair keeps the disclosure to {limit:g}; the least is {safest['disclosure']:.3f}, "
            f"for {listing([safest['first'], safest['second']])}"
        )
    best = allowed[0]["first"], allowed[0]["second"]
    return PairChoice(
        Table.from_records(records), best, limit, tuple(notes), Labelled(pairs.items())
    )


def pair_of(columns: Mapping[str, Floats], first: str, second: str) -> Paired:
    """From those who answered both. The columns are already screened for codes."""
    both = ~np.isnan(columns[first] + columns[second])
    try:
        return paired_from_answers(columns[first][both], columns[second][both])
    except InputError as error:
        raise InputError(f"cannot pair {listing([first, second])}: {error}") from None


@frozen
class QuestionChoice(Result):
    """One row of `table` for each candidate: the sample that it needs, and its privacy.

    Attributes
    ----------
    table
        All the rows, of which the summary may show only some.
    """

    table: Table

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the disclosure against the sample size.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plots.privacy_against_cost(
            self.table["question"], self.table["n_total"], self.table["disclosure"], ax
        )

    def _report(self) -> Report:
        return Report(
            "Neutral questions: sample size against privacy, in the least protected population",
            [
                self.table,
                PRIVACY_ASSUMPTION,
            ],
        )


@documented()
def compare_questions(
    candidates: Mapping[Any, NeutralLike] | Sequence[NeutralLike],
    prevalence: PerPopulation[float],
    *,
    shared: bool = False,
    power: float | None = None,
    margin: float | None = None,
    alpha: float = 0.05,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> QuestionChoice:
    """Weighs candidate neutral questions, in equal groups, for the targets of `sample_size`.

    Parameters
    ----------
    candidates
        Neutral questions: a mapping by name, or a sequence.
    shared
        Whether to plan the shared design, instead of the classic one.

    Returns
    -------
    QuestionChoice
        A `.table` with a row for each candidate, and a `.plot()`.
    """
    records = []
    for label, given in by_population("candidates", candidates).items():
        neutral = as_neutral(given)
        design = (Design.shared if flag("shared", shared) else Design.classic)(prevalence, neutral)
        plan = sample_size(
            design,
            power=power,
            margin=margin,
            alpha=alpha,
            fieldwork=fieldwork,
            response_rate=response_rate,
            design_effect=design_effect,
        )
        records.append(
            {
                "question": label if isinstance(candidates, Mapping) else str(neutral),
                "mean": neutral.mean,
                "variance": neutral.variance,
                "n_total": plan.n_total,
                **least_protected(design),
            }
        )
    return QuestionChoice(Table.from_records(records))


def least_protected(design: Design) -> dict[str, float]:
    """Each measure of privacy at its worst among the populations."""
    privacies = [
        privacy(design.neutral[label], min(max(value, 1e-9), 1 - 1e-9))
        for label, value in design.prevalence.items()
    ]
    measures = ("disclosure", "revealed_no", "revealed_yes", "suspicion")
    return {name: max(getattr(result, name) for result in privacies) for name in measures}
