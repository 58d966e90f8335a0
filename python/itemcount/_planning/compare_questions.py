"""Compares candidate neutral questions, alone or in pairs, by sample size and by privacy."""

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
_LEGEND = (
    "The totals are for groups of equal size. Disclosure is the share of the uncertainty about a "
    'respondent that the answer removes. The "revealed" columns are the shares of respondents '
    "whose answer proves that they lack the trait (no) or have it (yes). Suspicion is the mean "
    "probability of the trait, given the answer, among those who have it."
)


@frozen
class PairChoice(Result):
    """The pairs of neutral questions for a double design, compared by sample size and privacy.

    Attributes
    ----------
    table
        One row for each pair, in increasing order of the sample size that it needs. The measures of
        privacy are those of `Privacy`, in the least protected group.
    best
        The names of the two questions that need the fewest people, among the pairs whose disclosure
        is at most `max_disclosure`.
    max_disclosure
        The limit on disclosure that was used to choose the best pair.
    notes
        The notes on the pilot's data that are printed below the table.
    """

    table: Table
    best: tuple[str, str]
    max_disclosure: float
    notes: tuple[str, ...]
    _pairs: Mapping[Label, Paired]

    @property
    def neutral(self) -> Paired:
        """The best pair of questions, ready to be passed to `Design.double`."""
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
        limit = f" with a disclosure of at most {self.max_disclosure:g}"
        return Report(
            "Sample size and privacy for each pair of questions, in the least protected group",
            [
                Table.from_records(shown),
                f"Of {len(self.table):,} pairs, the best{limit if self.max_disclosure < 1 else ''} "
                f"is {self.best[0]} and {self.best[1]}.",
                *self.notes,
                _LEGEND,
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

    Two questions that are correlated need a smaller sample. They also protect privacy less well,
    because the answer to one question reveals more about the neutral part of the other.

    Parameters
    ----------
    pilot
        A data frame or a file with the pilot's answers. It is read as in `Survey.from_frame`, and
        the options from `missing` to `encoding` have the same meaning as there.
    questions
        The columns of the candidate questions. Each pair is assessed on the respondents who
        answered both of its questions.
    prevalence
        The true prevalence in each population.
    max_disclosure
        The largest `disclosure` that is acceptable in any group, as measured by `privacy`.
    power, margin, alpha, fieldwork, response_rate, design_effect
        These work as in `sample_size`. All groups have the same size.

    Returns
    -------
    PairChoice
        A `.table` of all pairs and the names of the `.best` two columns. Its `.neutral` is the best
        pair in the form that `Design.double` takes.
    """
    limit = proportion("max_disclosure", max_disclosure)
    if not is_sequence(questions) or not 2 <= len(set(map(canonical, questions))) == len(questions):
        raise InputError(
            f"questions must list two or more different columns, not {show(questions)}"
        )
    if len(questions) > MAX_CANDIDATES:
        raise InputError(
            f"at most {MAX_CANDIDATES} questions can be compared, not {len(questions):,}"
        )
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
            f"no pair keeps the disclosure to {limit:g}; the least disclosure is "
            f"{safest['disclosure']:.3f}, for {listing([safest['first'], safest['second']])}"
        )
    best = allowed[0]["first"], allowed[0]["second"]
    return PairChoice(
        Table.from_records(records), best, limit, tuple(notes), Labelled(pairs.items())
    )


def pair_of(columns: Mapping[str, Floats], first: str, second: str) -> Paired:
    """The pair, estimated from those who answered both questions. A missing answer is NaN."""
    both = ~np.isnan(columns[first] + columns[second])
    try:
        return paired_from_answers(columns[first][both], columns[second][both])
    except InputError as error:
        raise InputError(f"cannot pair {listing([first, second])}: {error}") from None


@frozen
class QuestionChoice(Result):
    """Candidate neutral questions, compared by the sample size they need and by their privacy.

    Attributes
    ----------
    table
        One row for each candidate, with its mean, its variance and the sample size that it needs.
        The measures of privacy are those of `Privacy`, in the least protected population.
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
            "Sample size and privacy for each neutral question, in the least protected population",
            [self.table, _LEGEND, PRIVACY_ASSUMPTION],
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
    """Compares candidate neutral questions by the sample size they need and by their privacy.

    A question with more variance usually protects respondents better, but needs a larger sample.
    The sample sizes come from `sample_size`, with groups of equal size.

    Parameters
    ----------
    candidates
        The neutral questions to compare, as a sequence or as a mapping from names to questions.
    shared
        Whether to plan for the shared design instead of the classic design.

    Returns
    -------
    QuestionChoice
        A `.table` with a row for each candidate, and a `.plot()` of privacy against sample size.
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
    """The worst value of each measure of privacy among the populations."""
    privacies = [
        privacy(design.neutral[label], min(max(value, 1e-9), 1 - 1e-9))
        for label, value in design.prevalence.items()
    ]
    measures = ("disclosure", "revealed_no", "revealed_yes", "suspicion")
    return {name: max(getattr(result, name) for result in privacies) for name in measures}
