"""The words of a survey's page: the finding in a sentence, and the methods that all parts share."""

from collections.abc import Iterator

from .._base.checks import counted
from .._base.types import Interval
from .._core import __version__
from .._output.table import percent
from .._survey.data import SurveyData
from .compare import Comparison
from .many_populations import Homogeneity
from .prevalence import Prevalences, prevalence_title


def finding(
    data: SurveyData,
    prevalence: Prevalences | None,
    comparison: Comparison | None,
    homogeneity: Homogeneity | None,
) -> str:
    if prevalence and (comparison is None or homogeneity):
        return _of_prevalences(data, prevalence, homogeneity)
    assert comparison is not None
    name, level = data.name_of, comparison.confidence_level
    first, second = name(comparison.population), name(comparison.baseline)
    points = f"{100 * abs(comparison.difference):.1f} percentage points"
    # The interval is turned with the sentence.
    sign, than = (1, "higher") if comparison.difference >= 0 else (-1, "lower")
    low, high = sorted(sign * end for end in comparison.confidence_interval())
    detail = f"({_interval((low, high), level, '')}; {_p(comparison.pvalue)})"
    gap = f"{points} {than} in {first} than in {second} {detail}"
    if comparison.pvalue < 1 - level:
        return f"The estimated prevalence is {gap}."
    return f"The data do not establish a difference: the estimate is {gap}."


def _of_prevalences(
    data: SurveyData, prevalence: Prevalences, homogeneity: Homogeneity | None
) -> str:
    overall, name = prevalence.overall, data.name_of
    interval = _interval(overall.confidence_interval(), overall.confidence_level, "%")
    text = f"The estimated {prevalence_title(data).lower()} is {overall.estimate:.1%}"
    if homogeneity is None:
        return f"{text} ({interval})."
    low, *_, high = sorted(prevalence, key=lambda label: prevalence[label].estimate)
    differ = homogeneity.pvalue < 1 - overall.confidence_level
    verdict = "more than chance would give" if differ else "no more than chance could give"
    return (
        f"{text} overall ({interval}), and runs from {prevalence[low].estimate:.1%} in "
        f"{name(low)} to {prevalence[high].estimate:.1%} in {name(high)}, which is {verdict} "
        f"({_p(homogeneity.pvalue)})."
    )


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
            "Everyone answered two neutral questions, and was treated in one of them (Glynn 2013). "
            "Each prevalence is the average of the two differences in means, with the weights that "
            "minimise its variance; the standard error allows for estimating those weights."
        )
    elif layout.has_control:
        yield (
            "Control respondents reported the count alone, and each prevalence was estimated as "
            "the treatment mean less the control mean."
        )
    if layout.is_shared:
        yield (
            "All populations were assumed to have the same distribution of the neutral count "
            "(Kowalczyk and Wieczorkowski)."
        )
    if layout.is_capped:
        yield (
            "Answers were capped, so each difference in means was divided by the control group's "
            "share below the cap, which gives the prevalence among those people."
        )


def error_sentences(data: SurveyData, method: str) -> Iterator[str]:
    if sampling := data.sampling:
        *others, last = sampling.features
        features = f"{', '.join(others)} and {last}" if others else last
        yield f"Standard errors were found by {sampling.technique}, allowing for {features}."
        if method == "corrected":
            yield (
                "Tests and intervals were corrected for few clusters and uneven weights (Bell and "
                "McCaffrey 2002) and for skewness (Hall 1992), each on its own degrees of freedom."
            )
    elif method == "corrected":
        yield (
            "Tests and intervals allow each group its own variance (Welch 1947), and were "
            "corrected for any skewness that unequal groups leave (Hall 1992)."
        )


def closing_sentences(data: SurveyData) -> Iterator[str]:
    by_reason: dict[str, int] = {}
    for entry in data.left_out:
        by_reason[entry.reason] = by_reason.get(entry.reason, 0) + entry.rows
    if by_reason:
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in by_reason.items())
        yield f"We left out {counted(sum(by_reason.values()), 'record')} ({reasons})."
    yield f"Computations were made with itemcount {__version__}."
