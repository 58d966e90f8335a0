"""Random surveys of lists and capped counts, and how far their fits fall below a dense search."""

import itemcount as ic
import numpy as np
import reference
from itemcount._analysis.fit import fit_quietly
from itemcount._analysis.profile import Profile
from itemcount._model.layout import Layout, Quantity, Question
from itemcount._survey.collected import Collected
from itemcount._survey.data import SurveyData

KINDS = [
    ("binomial", False),
    ("betabinomial", False),
    ("binomial", True),
    ("betabinomial", True),
    ("poisson", True),
    ("negbin", True),
]


def random_survey(rng, family, capped):
    """A simulated survey, with its frequency tables and its list length and cap.

    Its group sizes vary widely, it may lack a control group, and it may fit the family badly.
    """
    length = int(rng.integers(1, 7)) if "binomial" in family else None
    cap = int(rng.integers(1, (length or 8) + 1)) if capped else None
    top = cap or length + 1
    mean = rng.uniform(0.03, 0.97) * length if length else rng.uniform(0.1, 1.3) * cap
    dispersion = rng.choice([0, rng.uniform(0, 0.7)])
    no, yes = (each[0] for each in reference.closed_reports(mean, dispersion, length, cap))
    tables, count = [], int(rng.integers(1, 4))
    for treated in [True] * count + [False] * int(count == 1 or rng.random() < 0.5):
        p = rng.choice([0, 1, rng.random(), rng.random()]) * treated
        chances = (1 - p) * no + p * yes
        noise = rng.dirichlet(np.ones(top + 1)) * (np.arange(top + 1) <= (cap or length + treated))
        chances = chances + rng.choice([0, 0.1, 5]) * noise
        tables.append(rng.multinomial(rng.choice([4, 15, 100, 3000]), chances / chances.sum()))
    layout = Layout.shared(*range(count), control=len(tables) > count)
    layout = layout.with_declared_limits(length, cap)
    groups = dict(zip(layout.groups, map(ic.Counts.from_table, tables), strict=True))
    survey = SurveyData(Collected(layout, groups), keeps_all=True)
    return survey, (tables[:count], tables[count] if len(tables) > count else [0]), (length, cap)


def shortfalls(seed, family, capped, restricted=True):
    """How far the dense search's log-likelihood exceeds the package's.

    The first entry is for the unrestricted fit. If `restricted`, there are also entries for a fixed
    prevalence and, with several populations, for a fixed difference.
    """
    rng = np.random.default_rng(seed)
    survey, tables, limits = random_survey(rng, family, capped)
    if not any(counts.variance for counts in survey.tables.values()):
        return [0.0]
    best, dispersed = (
        fit_quietly(survey, {Question(None): family}).loglik,
        family in ("negbin", "betabinomial"),
    )
    differences = [reference.dense_closed_search(*tables, dispersed, *limits) - best]
    hypotheses = [
        ("held", Quantity(0), rng.uniform(0.02, 0.98)),
        ("gap", Quantity(1, 0), rng.uniform(-0.5, 0.5)),
    ]
    for name, quantity, value in hypotheses[: len(survey.layout.populations) * restricted]:
        root = Profile(survey, {Question(None): family}, quantity).signed_roots([value])[1][0]
        dense = reference.dense_closed_search(*tables, dispersed, *limits, **{name: value})
        differences.append(dense - (best - root**2 / 2))
    return differences
