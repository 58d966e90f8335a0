"""Docstring entries for parameters that several functions share, so each `help()` is complete."""

import inspect
import re
from collections.abc import Callable
from typing import Any

_SHARED = """
algorithm
    How the likelihood is maximised: `"global"` searches for the global maximum, and `"em"` runs
    the paper's EM algorithm. With None, no likelihood is fitted.
alpha
    The significance level of the test. Margins of error and intervals have the confidence level
    1 − `alpha`.
alternative
    The alternative hypothesis: `"two-sided"`, or that the difference is `"greater"` or `"less"`
    than zero.
assurance
    The probability with which the plan must meet its targets, when the neutral question was
    estimated from a pilot. By default the plan meets its targets on average over the pilot's
    sampling error.
ax
    The matplotlib axes to draw on. By default a new figure is created.
budget
    The most that the survey may cost. Give it instead of a target for the power or the margin of
    error. The plan then has the greatest power that the budget allows.
confidence_level
    The confidence level of the intervals, such as 0.95.
control_share, treatment_share
    The relative sizes of the control groups and the treatment groups. Give one value for all
    populations, or one for each.
cost, cluster_cost
    The cost of each person approached, and the cost of each cluster. Give one value for all
    populations, or one for each.
design
    The planned survey, such as the result of `Design.classic`. It holds the true prevalences, the
    neutral questions and the groups' shares of the sample.
estimator
    How the restricted test, which is the paper's (15), estimates the negative binomial's r and p:
    `"moments"` for the method of moments, or `"ml"` for maximum likelihood.
executor
    A `concurrent.futures.Executor` that runs the simulation on other processes or machines, such
    as a `ProcessPoolExecutor` or Dask's `client.get_executor()`. A script that starts a process
    pool must do so under an `if __name__ == "__main__":` guard, because each worker process may
    import the script again.
family
    The distribution that is assumed for the neutral answer: `"poisson"` or `"negbin"` (negative
    binomial) for a count, and `"binomial"` or `"betabinomial"` for a list. Give one for all
    populations, or one for each. Only the methods that assume a distribution take this option.
fieldwork
    A `Fieldwork`, which describes clusters, weights, non-response and imperfect answers.
list_length, top_code
    The number of neutral items if the question is a list, and the cap if the largest answer
    stands for that number or more, as in "5 or more". Give one value for all populations, or one
    for each.
margin, prevalence_margin
    The largest acceptable margin of error for the difference, and for each prevalence. A margin of
    error is half the width of the confidence interval.
method
    The test to use, as in `compare`. The default assumes no distribution for the neutral answer,
    and `"t"` is the plain t test.
n_total
    The number of people approached, in all groups together.
neutral
    The distribution of the answers to the neutral question, such as `Poisson(2)`,
    `Empirical(answers)` or a SciPy distribution. Give one for all populations, or one for each.
population, baseline
    The two populations to compare. The difference is `population` minus `baseline`, and by default
    it is the second population minus the first.
power
    The power that the test must reach. If no other target is given, the default is 0.8.
prevalence
    The true share of people to whom the sensitive item applies. Give one value, a mapping by
    population, or a sequence, whose populations are then labelled 1, 2, ...
progress
    Whether to draw a progress bar. It may also be a function, which is called with the number of
    replicates done and the total number. By default a bar appears on a terminal after a second.
replicates
    The number of surveys to simulate.
response_rate, design_effect
    A short alternative to `fieldwork`. The response rate is the share of those approached who
    answer. Kish's design effect is the factor by which the sampling design multiplies the
    variance.
rng
    A seed or a NumPy random generator. One seed gives one result for any number of workers.
survey
    The survey to analyse, such as the result of `Survey.from_frame` or `Survey.classic`.
tolerance
    The EM algorithm stops when no parameter changes by this much in one iteration.
workers
    The number of threads. By default all cores are used, or one thread for each task if an
    `executor` is given.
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
    """Completes a Parameters section from the shared entries and from the functions in `like`."""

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
