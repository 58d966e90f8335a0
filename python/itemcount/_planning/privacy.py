"""What an answer gives away about the person who gave it."""

import math
from collections.abc import Sequence
from typing import Any

from scipy import special

from .._base.checks import number, proportion
from .._base.types import Flags, Floats
from .._design.reports import chance_of_yes
from .._model.neutral import Neutral, NeutralLike, as_neutral, distribution_of, report_probabilities
from .._model.paired import Paired, joint_distribution_of
from .._output.report import Report, Result, frozen
from .._output.table import Table

_SHOWN = 0.001
PRIVACY_ASSUMPTION = (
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
        The correlation between the neutral and the sensitive answer.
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

    def _extra_keys(self) -> dict[str, Any]:
        return {"exposed": self.exposed}

    def _report(self) -> Report:
        exposed = f", which is {self.exposed:.1%} of the yeses" if self.exposed >= _SHOWN else ""
        rows = [row for row in self.table if row["share"] >= _SHOWN or row["p_sensitive"] == 1]
        if isinstance(self.neutral, Paired):
            least = sorted(self.table["share"])[-15:][0]
            rows = [row for row in rows if row["share"] >= least]
        step = max(math.ceil(len(rows) / 25), 1)
        spaced = rows[(len(rows) - 1) % step :: step]
        return Report(
            f"Privacy of {self.neutral} at a prevalence of {self.prevalence:g}",
            [
                Table(
                    (*self.table.columns[:-1], "P(yes | answer)"),
                    (row.values() for row in spaced),
                ),
                f"The answer proves a no for {self.revealed_no:.1%} of respondents and a yes for "
                f"{self.revealed_yes:.1%}{exposed}. Those with a yes are suspected with "
                f"probability {self.suspicion:.2f} on average. It removes {self.disclosure:.1%} of "
                "the uncertainty about a respondent, where a direct question removes all.",
                f"The neutral and the sensitive answer are taken to correlate {self.correlation:g}."
                if self.correlation
                else PRIVACY_ASSUMPTION,
            ],
        )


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
        Pearson's correlation between the neutral and the sensitive answer. By default they are
        independent. Otherwise the log-odds of a yes are linear in the neutral answer, which is the
        weakest dependence that has this correlation.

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
    probabilities = distribution_of(neutral).probabilities()
    no, yes = report_probabilities(
        probabilities, chance_of_yes(probabilities, prevalence, correlation)
    )
    possible = (
        (no > 0) & (no + yes > 1e-15) if distribution_of(neutral).is_unbounded else no + yes > 0
    )
    return _measured(neutral, prevalence, correlation, (no, yes), possible, ["answer"])


def _of_pair(pair: Paired, prevalence: float, correlation: float) -> Privacy:
    """The privacy of the less protected group."""
    joint, by_group = joint_distribution_of(pair).probabilities, []
    chances = chance_of_yes(joint, prevalence, correlation)
    for question in (0, 1):
        no, yes = report_probabilities(joint, chances, question)
        # A pair that is too rare to be computed does not prove a yes.
        names, possible = ["answer_1", "answer_2"], no + yes > 1e-11
        by_group.append(_measured(pair, prevalence, correlation, (no, yes), possible, names))
    return max(by_group, key=lambda group: group.disclosure)


def _measured(
    neutral: Neutral | Paired,
    prevalence: float,
    correlation: float,
    chances: tuple[Floats, Floats],
    possible: Flags,
    names: Sequence[str],
) -> Privacy:
    no, yes = (chance[possible] for chance in chances)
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
