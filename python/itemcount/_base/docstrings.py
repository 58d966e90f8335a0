"""The entries of parameters that several functions share, so that each one's `help()` is whole."""

import inspect
import re
from collections.abc import Callable
from typing import Any

_SHARED = """
algorithm
    `"global"` for the global maximum likelihood, `"em"` for the paper's EM, or None for no fit.
alpha
    The significance level of the test. Margins of error and intervals have the level 1 − `alpha`.
alternative
    `"two-sided"`, or that the difference is `"greater"` or `"less"` than zero.
assurance
    For a question from a pilot, the probability with which the plan is to meet its targets.
    Without it, the plan meets them on average over the pilot's sampling error.
ax
    The matplotlib axes to draw on. By default there is a new figure.
budget
    The most that may be spent, instead of targets. The plan then has the greatest power that the
    budget buys.
confidence_level
    The confidence level of the intervals.
control_share, treatment_share
    The groups' relative sizes: one for all populations, or one for each.
cost, cluster_cost
    The cost of each person approached, and of each cluster: one value for all populations, or
    one for each.
design
    The true prevalences, the neutral questions and the groups' shares, as from `Design.classic`.
estimator
    How the restricted test (15) estimates r and p: `"moments"` or `"ml"`.
executor
    Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
family
    The distribution of the neutral answer: `"poisson"` or `"negbin"`, or for a list `"binomial"`
    or `"betabinomial"`. Give one for all populations, or one for each. Only the methods that
    assume a distribution take it.
fieldwork
    A `Fieldwork`: clusters, weights, non-response and imperfect answers.
list_length, top_code
    The number of neutral items in a list, and the largest answer on a form that stops at "5 or
    more". Give one value for all populations, or one for each.
margin, prevalence_margin
    The largest margin of error, for the difference and for each prevalence.
method
    The test, as in `compare`. The default assumes no distribution; `"t"` is the plain t test.
n_total
    The number of people approached, in all groups together.
neutral
    The neutral question, such as `Poisson(2)`, `Empirical(answers)` or a SciPy distribution: one
    for all populations, or one for each.
population, baseline
    The difference is `population` less `baseline`; by default the second less the first.
power
    The power that the test must reach. If no target is given, it is 0.8.
prevalence
    The true share of yeses: one value, a mapping by population, or a sequence (labelled 1, 2, ...).
progress
    Whether to draw a progress bar; or a function, which is called with the number of replicates
    done and their total. By default a bar appears on a terminal after a second.
replicates
    How many surveys to simulate.
response_rate, design_effect
    The short form of `fieldwork`: the share of those approached who answer, and Kish's design
    effect, by which the sampling design multiplies the variance.
rng
    A seed or a NumPy generator. One seed gives one result, wherever it runs.
survey
    The answers, as from `Survey.from_frame` or `Survey.classic`.
tolerance
    EM stops when no parameter changes by this much in a step.
workers
    The number of threads. By default all cores are used, or one for each task of an executor.
"""
_SECTION = re.compile(r"Parameters\n-+\n(.*?)(?:\n\n|\Z)", re.DOTALL)


def entries(text: str) -> dict[str, tuple[list[str], str]]:
    """Maps each parameter to the names that share its entry, and the text of that entry."""
    matches = re.findall(r"^(\w[\w, ]*)((?:\n    .*)+)", text, re.MULTILINE)
    return {
        name: (names.split(", "), body) for names, body in matches for name in names.split(", ")
    }


def parameters(function: Callable[..., Any]) -> dict[str, tuple[list[str], str]]:
    section = _SECTION.search(inspect.getdoc(function) or "")
    return entries(section[1]) if section else {}


_ENTRIES = entries(_SHARED)


def documented[F: Callable[..., Any]](*like: Callable[..., Any]) -> Callable[[F], F]:
    """Completes the Parameters section, from the shared entries and the functions it is `like`."""

    def complete(function: F) -> F:
        known, code, lines = dict(_ENTRIES), function.__code__, []
        sources: list[Callable[..., Any]] = [*like, function]
        for source in sources:
            known |= parameters(source)
        left = [
            name
            for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if name in known
        ]
        while left:
            entry = known[left[0]]
            names = [name for name in left if known[name] == entry]
            lines.append(f"{', '.join(names)}{entry[1]}")
            left = [name for name in left if name not in names]
        section = "\n".join(["Parameters", "----------", *lines, "", "Returns\n"])
        before, _, after = _SECTION.sub("", inspect.getdoc(function) or "").partition("Returns\n")
        function.__doc__ = before + section + after
        return function

    return complete
