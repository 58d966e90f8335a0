"""The words of a report: the finding in a sentence, and a methods paragraph."""

from collections.abc import Iterator

from .._base.checks import counted
from .._base.types import Interval
from .._core import __version__
from .._model import families
from .._output.table import percent
from .._survey.survey import Survey
from .compare import Comparison
from .fit import Fit
from .prevalence import Prevalences
from .several import Homogeneity


def finding(
    prevalence: Prevalences | None, comparison: Comparison | None, homogeneity: Homogeneity | None
) -> str:
    if prevalence and (comparison is None or homogeneity):
        return _of_prevalences(prevalence, homogeneity)
    assert comparison is not None
    name, level = comparison._survey._subgroups.spoken, comparison.confidence_level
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


def _of_prevalences(prevalence: Prevalences, homogeneity: Homogeneity | None) -> str:
    overall, name = prevalence.overall, prevalence._survey._subgroups.spoken
    interval = _interval(overall.confidence_interval(), overall.confidence_level, "%")
    text = f"The estimated {prevalence._title.lower()} is {overall.estimate:.1%}"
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


def on_the_design(survey: Survey) -> Iterator[str]:
    layout = survey._layout
    source = "Miller 1984" if any(own.list_length for own in layout.limits) else "Tian et al. 2017"
    yield (
        f"We put the sensitive {'questions' if layout.items else 'question'} to "
        f"{survey.n_total:,} respondents by the item count technique ({source}), in which a "
        "treated respondent reports a neutral count, plus one if the sensitive statement applies."
    )
    if layout.is_paired:
        yield (
            "Everyone answered two neutral questions, and was treated in one of them (Glynn 2013). "
            "Each prevalence is the average of the two differences in means, with the weights that "
            "minimise its variance; the standard error allows for estimating those weights."
        )
    elif layout.estimates_prevalences:
        yield (
            "Control respondents reported the count alone, and each prevalence was estimated as "
            "the treatment mean less the control mean."
        )
    if survey.is_shared:
        yield (
            "All populations were assumed to have the same distribution of the neutral count "
            "(Kowalczyk and Wieczorkowski)."
        )
    if layout.is_capped:
        yield (
            "Answers were capped, so each difference in means was divided by the control group's "
            "share below the cap, which gives the prevalence among those people."
        )


def on_the_errors(survey: Survey, method: str) -> Iterator[str]:
    if sampling := survey._sampling:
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


def on_the_comparison(comparison: Comparison) -> str:
    sided = "two-sided" if comparison.alternative == "two-sided" else "one-sided"
    article = "" if comparison.test[0].isupper() else "the "
    source = " (Kowalczyk and Wieczorkowski)" if comparison.method == "restricted" else ""
    return (
        f"Differences between populations were tested by {article}{comparison.test}{source}; the "
        f"test was {sided}, and the {percent(comparison.confidence_level)} interval holds the "
        "values that it does not reject."
    )


def on_the_fit(fit: Fit) -> str:
    return (
        f"Maximum likelihood estimates assumed a {families.phrase(fit._families)} neutral count "
        "that is independent of the sensitive answer, and have profile likelihood intervals."
    )


def on_the_rows(survey: Survey) -> Iterator[str]:
    by_reason: dict[str, int] = {}
    for entry in survey.left_out:
        by_reason[entry.reason] = by_reason.get(entry.reason, 0) + entry.rows
    if by_reason:
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in by_reason.items())
        yield f"We left out {counted(sum(by_reason.values()), 'record')} ({reasons})."
    yield f"Computations were made with itemcount {__version__}."
