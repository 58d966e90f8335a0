"""Measures how much an answer reveals about the person who gave it."""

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
    "These figures assume that the neutral answer is independent of the trait. A correlation of "
    "0.2 can double the disclosure. To allow for one, use privacy(..., correlation=...), or "
    "--privacy with --correlation."
)


@frozen
class Privacy(Result):
    """How well a neutral question protects the respondents in the treatment group.

    Attributes
    ----------
    neutral
        The neutral question, or the pair of questions in the double design.
    prevalence
        The true share of people who have the sensitive trait.
    correlation
        The correlation between the neutral answer and the trait.
    table
        One row for each possible answer. `share` is the share of respondents who give that answer,
        and `p_sensitive` is the probability that such a respondent has the trait.
    revealed_no
        The share of all respondents whose answer proves that they do not have the trait.
    revealed_yes
        The share of all respondents whose answer proves that they have the trait.
    suspicion
        The probability of the trait given a person's answer, averaged over the people who have the
        trait. Its lowest possible value is the prevalence.
    disclosure
        The share of the uncertainty (entropy) about a respondent's trait that the answer removes.
        It is 1 for a direct question.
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
        """The share of people with the trait whose answer proves it, as at a list's ceiling."""
        return self.revealed_yes / self.prevalence

    def _extra_keys(self) -> dict[str, Any]:
        return {"exposed": self.exposed}

    def _report(self) -> Report:
        exposed = (
            f" ({self.exposed:.1%} of the people with the trait)" if self.exposed >= _SHOWN else ""
        )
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
                f"For {self.revealed_no:.1%} of respondents, the answer proves that they do not "
                f"have the trait. For {self.revealed_yes:.1%}{exposed}, it proves that they do. "
                "Someone who sees the answer of a person with the trait would on average put the "
                f"probability of the trait at {self.suspicion:.2f}. The disclosure is "
                f"{self.disclosure:.1%}, which is the share of the uncertainty about a respondent "
                "that the answer removes. A direct question removes all of it.",
                "These figures assume that the neutral answer and the trait have a correlation of "
                f"{self.correlation:g}."
                if self.correlation
                else PRIVACY_ASSUMPTION,
            ],
        )


def privacy(neutral: NeutralLike, prevalence: float, *, correlation: float = 0.0) -> Privacy:
    """Measures how much a treated respondent's answer reveals about the sensitive trait.

    For each possible answer, it gives the probability that the respondent has the trait. If the
    neutral question comes from a pilot, a neutral answer that nobody gave in the pilot is treated
    as impossible. This overstates the share whose answer proves that they have the trait.

    Parameters
    ----------
    neutral
        One neutral question, or the `Paired` questions of the double design. A pair is assessed by
        both answers together, in the group that is less well protected.
    prevalence
        The true share of people who have the sensitive trait.
    correlation
        Pearson's correlation between the neutral answer and the trait. For a pair, the neutral
        answer is the sum of the two answers. By default the answer and the trait are independent.
        Otherwise the log-odds of the trait are linear in the neutral answer, which is the weakest
        dependence that has this correlation.

    Returns
    -------
    Privacy
        The overall `.disclosure`, and a `.table` of what each answer reveals.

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
        # Leave out answers too rare to compute accurately, which would seem to prove the trait.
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
