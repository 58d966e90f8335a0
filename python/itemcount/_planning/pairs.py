"""The best two of a pilot's questions, for the double design."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.checks import listing, proportion, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, canonical, is_sequence
from .._base.progress import tracked
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design
from .._design.fieldwork import Fieldwork
from .._design.pilot import pilot_columns
from .._input.options import Codes, Recode, Where
from .._model.paired import Paired
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey
from .privacy import INDEPENDENCE, least_protected
from .sample_size import sample_size

MAX_CANDIDATES = 40
_SHOWN = 15


@frozen
class PairChoice(Result):
    """One row of `table` for each pair of questions, from the fewest people to the most.

    Attributes
    ----------
    table
        The rows that the summary shows, all of them.
    best
        The pair that needs the fewest people, among those within the limit on disclosure.
    max_disclosure
        The limit that the best pair keeps to.
    notes
        What the summary says besides.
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
        """Disclosure against sample size.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        shown = self.table[:_SHOWN]
        names = [f"{row['first']} + {row['second']}" for row in shown]
        return plots.privacy_against_cost(names, shown["n_total"], shown["disclosure"], ax)

    def _summary(self) -> Summary:
        best = [(row["first"], row["second"]) for row in self.table].index(self.best)
        shown = [row for index, row in enumerate(self.table) if index < _SHOWN or index == best]
        limit = f", with a disclosure of at most {self.max_disclosure:g},"
        return [
            "Pairs of neutral questions: sample size against privacy, in the least protected group",
            Table.from_records(shown),
            f"Of {len(self.table):,} pairs, the best{limit if self.max_disclosure < 1 else ''} is "
            f"{self.best[0]} and {self.best[1]}.",
            *self.notes,
            INDEPENDENCE,
        ]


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
        Each population's.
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
    columns, notes = pilot_columns(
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
        found = {"first": first, "second": second, "correlation": pair.correlation}
        return found | {"n_total": plan.n_total, **least_protected(design)}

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
        return Paired._of_answers(columns[first][both], columns[second][both])
    except InputError as error:
        raise InputError(f"cannot pair {listing([first, second])}: {error}") from None
