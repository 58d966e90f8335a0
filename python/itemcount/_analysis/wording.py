"""The prose of a survey's report: the findings, and the methods that all its parts share."""

from collections.abc import Iterator, Sequence

from .._base.checks import counted
from .._base.errors import InputError
from .._base.types import Interval
from .._core import __version__
from .._output.table import percent
from .._survey.data import SurveyData
from .compare import Comparison
from .estimate import Estimate
from .many_populations import Homogeneity
from .prevalence import Prevalences, has_weights, prevalence_title

MAX_LISTED = 5
"""The findings give each population's prevalence up to this number, and only the range beyond."""


def finding(
    data: SurveyData,
    prevalences: Prevalences | None,
    comparison: Comparison | None,
    homogeneity: Homogeneity | None,
    level: float,
) -> str:
    """One item's findings: the prevalences, and then whether the populations differ."""
    sentences = list(_prevalence_sentences(data, prevalences)) if prevalences else []
    if homogeneity:
        verdict = "are" if homogeneity.pvalue < 1 - level else "are not"
        sentences.append(
            f"Taken together, the differences between the populations {verdict} statistically "
            f"significant ({_p(homogeneity.pvalue)})."
        )
    elif comparison:
        sentences.append(_difference_sentence(data, comparison))
    return " ".join(sentences)


def _prevalence_sentences(data: SurveyData, prevalences: Prevalences) -> Iterator[str]:
    subject = f"The estimated {prevalence_title(data).lower()}"
    if len(prevalences) == 1:
        (only,) = prevalences.values()
        yield f"{subject} is {_percentage(only)}."
        return
    if overall := _weighted_overall(data, prevalences):
        yield f"{subject} is {_percentage(overall, ' overall')}, using the survey's weights."
        subject = "It"
    if len(prevalences) <= MAX_LISTED:
        each = [_percentage(prevalences[p], f" in {data.name_of(p)}") for p in prevalences]
        yield f"{subject} is {_joined(each)}."
        return
    lowest, *_, highest = (
        _percentage(prevalences[label], f" in {data.name_of(label)}")
        for label in sorted(prevalences, key=lambda label: prevalences[label].estimate)
    )
    yield f"{subject} ranges over the {len(prevalences):,} populations from {lowest} to {highest}."


def _weighted_overall(data: SurveyData, prevalences: Prevalences) -> Estimate | None:
    """Without weights, the overall prevalence only reflects how the sample was allocated."""
    if not has_weights(data):
        return None
    try:
        return prevalences.overall
    except InputError:
        return None


def _difference_sentence(data: SurveyData, comparison: Comparison) -> str:
    name, level = data.name_of, comparison.confidence_level
    first, second = name(comparison.population), name(comparison.baseline)
    points = f"{100 * abs(comparison.difference):.1f} percentage points"
    # A negative difference is worded as "lower", so its interval changes sign too.
    sign, than = (1, "higher") if comparison.difference >= 0 else (-1, "lower")
    low, high = sorted(sign * end for end in comparison.confidence_interval())
    detail = f"({_interval((low, high), level, '')}; {_p(comparison.pvalue)})"
    gap = f"{points} {than} in {first} than in {second} {detail}"
    estimate = (
        "maximum likelihood estimate" if comparison.method == "likelihood-ratio" else "estimate"
    )
    if comparison.pvalue < 1 - level:
        return f"The difference is statistically significant: the {estimate} is {gap}."
    return f"The data do not establish a difference: the {estimate} is {gap}."


def _percentage(estimate: Estimate, place: str = "") -> str:
    interval = _interval(estimate.confidence_interval(), estimate.confidence_level, "%")
    return f"{estimate.estimate:.1%}{place} ({interval})"


def _joined(phrases: Sequence[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def _interval(ends: Interval, level: float, unit: str) -> str:
    low, high = (f"{100 * end:.1f}{unit}" for end in ends)
    if "inf" in low + high:
        return f"one-sided {percent(level)} limit {low if 'inf' in high else high}"
    return f"{percent(level)} interval {low} to {high}"


def _p(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"


def design_sentences(data: SurveyData) -> Iterator[str]:
    layout = data.layout
    source = "Miller 1984" if layout.has_lists else "Tian et al. 2017"
    yield (
        f"We put the sensitive {'questions' if layout.items else 'question'} to "
        f"{data.n_total:,} respondents by the item count technique ({source}), in which a "
        "treated respondent reports a neutral count, plus one if the sensitive statement applies."
    )
    if layout.is_double:
        yield (
            "Every respondent answered two neutral questions, one of which included the sensitive "
            "item (Glynn 2013). Each prevalence is a weighted average of the two differences in "
            "means. The weights minimise its variance, and the standard error allows for their "
            "being estimated."
        )
    elif layout.has_control:
        yield (
            "Control respondents reported the neutral count alone, and each prevalence was "
            "estimated as the treatment mean minus the control mean."
        )
    if layout.is_shared:
        yield (
            "All populations were assumed to have the same distribution of the neutral count "
            "(Kowalczyk and Wieczorkowski)."
        )
    if layout.is_capped:
        yield (
            "Answers were top-coded, so each difference in means was divided by the share of the "
            "control group who answered below the cap. This estimates the prevalence among people "
            "whose neutral count is below the cap."
        )


def error_sentences(data: SurveyData, method: str) -> Iterator[str]:
    if sampling := data.sampling:
        features = _joined(sampling.features)
        yield f"Standard errors were estimated by {sampling.technique}, allowing for {features}."
        if method == "corrected":
            yield (
                "Tests and intervals were corrected for few clusters and uneven weights (Bell and "
                "McCaffrey 2002) and for skewness (Hall 1992). The degrees of freedom were "
                "estimated separately for each test."
            )
    elif method == "corrected":
        yield (
            "Tests and intervals allowed for unequal variances (Welch 1947), and were corrected "
            "for any skewness that arises from unequal groups (Hall 1992)."
        )


def closing_sentences(data: SurveyData) -> Iterator[str]:
    by_reason: dict[str, int] = {}
    for entry in data.left_out:
        by_reason[entry.reason] = by_reason.get(entry.reason, 0) + entry.rows
    if by_reason:
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in by_reason.items())
        yield f"We left out {counted(sum(by_reason.values()), 'record')} ({reasons})."
    yield f"Computations were made with itemcount {__version__}."
