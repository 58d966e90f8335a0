"""What an answer gives away about the person who gave it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from scipy import special

from .._base.checks import flag, number, proportion
from .._base.docstrings import documented
from .._base.labels import by_population
from .._base.types import Flags, Floats, PerPopulation
from .._design.dependence import chance_of_yes
from .._design.design import Design
from .._design.fieldwork import Fieldwork
from .._model.neutral import Neutral, NeutralLike, as_neutral
from .._model.paired import Paired
from .._model.reports import reports
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .sample_size import sample_size

_SHOWN = 0.001
INDEPENDENCE = (
    "This assumes that the neutral answer is independent of the sensitive one. A correlation of "
    "0.2 can double the disclosure; privacy takes one as correlation=."
)


@frozen
class Privacy(Result):
    """The protection that a neutral question gives to the treatment group.

    Attributes
    ----------
    neutral
        The question.
    prevalence
        The true share of yeses.
    correlation
        Between the neutral and the sensitive answer.
    table
        For each possible answer, its `share` of respondents and `p_sensitive`, P(yes | answer).
    revealed_no
        The share of respondents whose answer proves a no.
    revealed_yes
        The share whose answer proves a yes.
    suspicion
        The mean of P(yes | answer) among those whose answer is yes. Its least is the prevalence.
    disclosure
        The share of the uncertainty (entropy) about a respondent that the answer removes.
    """

    neutral: Neutral | Paired
    prevalence: float
    correlation: float
    table: Table
    revealed_no: float
    revealed_yes: float
    suspicion: float
    disclosure: float

    @property
    def exposed(self) -> float:
        """The share of the yeses whose answer proves it, as at the ceiling of a list."""
        return self.revealed_yes / self.prevalence

    def _derived(self) -> dict[str, Any]:
        return {"exposed": self.exposed}

    def _summary(self) -> Summary:
        exposed = f", which is {self.exposed:.1%} of the yeses" if self.exposed >= _SHOWN else ""
        rows = [row for row in self.table if row["share"] >= _SHOWN or row["p_sensitive"] == 1]
        if isinstance(self.neutral, Paired):
            least = sorted(self.table["share"])[-15:][0]
            rows = [row for row in rows if row["share"] >= least]
        step = max(math.ceil(len(rows) / 25), 1)
        spaced = rows[(len(rows) - 1) % step :: step]
        return [
            f"Privacy of {self.neutral} at a prevalence of {self.prevalence:g}",
            Table(
                (*self.table.columns[:-1], "P(yes | answer)"),
                (row.values() for row in spaced),
            ),
            f"The answer proves a no for {self.revealed_no:.1%} of respondents and a yes for "
            f"{self.revealed_yes:.1%}{exposed}. Those with a yes are suspected with probability "
            f"{self.suspicion:.2f} on average. It removes {self.disclosure:.1%} of the uncertainty "
            "about a respondent, where a direct question removes all.",
            f"The neutral and the sensitive answer are taken to correlate {self.correlation:g}."
            if self.correlation
            else INDEPENDENCE,
        ]


def privacy(neutral: NeutralLike, prevalence: float, *, correlation: float = 0.0) -> Privacy:
    """P(sensitive | answer) for each answer, and how many respondents their answer reveals.

    With a pilot, an answer that nobody in it gave counts as impossible without a yes.

    Parameters
    ----------
    prevalence
        The true share of yeses.
    neutral
        One question, or the double design's `Paired`. That is judged by both answers together, in
        the group that is less protected; its `correlation` here is that of the two answers' sum.
    correlation
        Pearson's, between the neutral and the sensitive answer. By default they are independent.
        Otherwise the log-odds of a yes are linear in the neutral answer, which is the weakest
        dependence that has this correlation.

    Returns
    -------
    Privacy
        With `.disclosure`, and a `.table` of what each answer reveals.

    Examples
    --------
    >>> import itemcount as ic
    >>> round(ic.privacy(ic.Poisson(2), 0.2).revealed_no, 3)
    0.108
    """
    prevalence = proportion("prevalence", prevalence, ends=False)
    correlation = number("correlation", correlation, -1, 1)
    if isinstance(neutral, Paired):
        return _of_pair(neutral, prevalence, correlation)
    neutral = as_neutral(neutral)
    probabilities = neutral._probabilities()
    no, yes = reports(probabilities, chance_of_yes(probabilities, prevalence, correlation))
    possible = (no > 0) & (no + yes > 1e-15) if neutral._endless else no + yes > 0
    return _measured(neutral, prevalence, correlation, (no, yes), possible, ["answer"])


def _of_pair(pair: Paired, prevalence: float, correlation: float) -> Privacy:
    """That of the less protected group."""
    joint, found = pair._joint, []
    chances = chance_of_yes(joint, prevalence, correlation)
    for question in (0, 1):
        no, yes = reports(joint, chances, question)
        # A pair that is too rare to be computed does not prove a yes.
        names, possible = ["answer_1", "answer_2"], no + yes > 1e-11
        found.append(_measured(pair, prevalence, correlation, (no, yes), possible, names))
    return max(found, key=lambda each: each.disclosure)


def _measured(
    neutral: Neutral | Paired,
    prevalence: float,
    correlation: float,
    chances: tuple[Floats, Floats],
    possible: Flags,
    names: Sequence[str],
) -> Privacy:
    no, yes = (each[possible] for each in chances)
    share = no + yes
    posterior = yes / share
    left = share @ (special.entr(posterior) + special.entr(no / share))
    columns = dict(zip(names, possible.nonzero(), strict=True))
    numbers = {**columns, "share": share, "p_sensitive": posterior}
    return Privacy(
        neutral,
        prevalence,
        correlation,
        Table.from_columns({name: values.tolist() for name, values in numbers.items()}),
        revealed_no=float(no[yes == 0].sum()),
        revealed_yes=float(yes[no == 0].sum()),
        suspicion=float(yes @ posterior / prevalence),
        disclosure=float(1 - left / (special.entr(prevalence) + special.entr(1 - prevalence))),
    )


def least_protected(design: Design) -> dict[str, float]:
    """Each measure of privacy at its worst among the populations."""
    found = [
        privacy(design.neutral[label], min(max(value, 1e-9), 1 - 1e-9))
        for label, value in design.prevalence.items()
    ]
    measures = ("disclosure", "revealed_no", "revealed_yes", "suspicion")
    return {name: max(getattr(each, name) for each in found) for name in measures}


@frozen
class QuestionChoice(Result):
    """One row of `table` for each candidate: the sample that it needs, and its privacy.

    Attributes
    ----------
    table
        The rows that the summary shows, all of them.
    """

    table: Table

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Disclosure against sample size.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plots.privacy_against_cost(
            self.table["question"], self.table["n_total"], self.table["disclosure"], ax
        )

    def _summary(self) -> Summary:
        return [
            "Neutral questions: sample size against privacy, in the least protected population",
            self.table,
            INDEPENDENCE,
        ]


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
