"""The core gives the right value for good arguments, and an error, never a panic, for bad ones."""

import math
import pickle
from collections import namedtuple

import itemcount as ic
import numpy as np
import pytest
from itemcount import _core
from itemcount._base import core_arguments as s
from itemcount._design.design import scenario_of
from itemcount._simulation.estimates import estimates_study
from itemcount._simulation.power import power_study, simulated_test
from pytest import approx

TABLES = [np.array([1, 2, 3]), np.array([3, 2, 1])]
TERMS = [s.Term(0, 1.0, 0), s.Term(1, -1.0, 0)]
LEVELS = s.HomogeneityTest([[s.Term(0, 1.0, 0)], [s.Term(1, 1.0, 0)]])
QUESTIONS = [s.Question([0], 1, s.AnswerModel(_core.Family.Poisson))]
KEY = bytes(32)
PAIRS = namedtuple("Pairs", "answers people")(np.array([[0.0, 1], [1, 0], [2, 2]]), np.ones(3))
ANSWERS, TREATED = np.array([0.0, 1, 1, 2, 0, 2, 3, 1]), np.arange(8) // 4
CLUSTERS = s.Clusters(np.arange(8), np.zeros(8, dtype=np.int64))
BLOCKS = s.Blocks(np.arange(8) % 2, TREATED.astype(np.int64))
ONES = s.ModelMatrix(["'Intercept'"], 0, [np.ones(8)])
PROBLEM = s.RegressionProblem(
    _core.RegressionModel.Linear,
    ANSWERS,
    1.0 * TREATED,
    None,
    ONES,
    0 * TREATED,
    None,
    None,
    _core.Prior.Flat,
    True,
    s.AnswerModel(_core.Family.Poisson),
    False,
)
DESIGN = ic.Design.shared((0.05, 0.95), ic.Poisson(0.5))


def sampled(weights, units, blocks, rows, answers, terms):
    sampling = _core.SamplingDesign(weights, units, blocks)
    cells = [sampling.cell(each) for each in rows]
    means = [cell.mean(each) for cell, each in zip(cells, answers, strict=True) if cell]
    _core.sampled_homogeneity(means, LEVELS)
    return _core.sampled_contrast(means, terms, True, 0.0)["estimate"]["value"]


def predicted(problem, terms, population):
    fit = _core.RegressionFit(problem, None)
    fit.summary()
    fit.influence(fit.mean_prevalence(terms, np.ones(len(population)))[1])
    return fit.predict(terms, population)["prevalence"][0]


def power(method, fieldwork=None):
    scenario = scenario_of(
        ic.Design.classic((0.1, 0.2), ic.Poisson(1)) if fieldwork else DESIGN, fieldwork
    )
    return power_study(scenario, 400, simulated_test(scenario, method), 0.05, 9, 1).study


def simulated(study):
    return _core.simulate([study], 1, None)[0]


def samplings(units, blocks):
    rows = [np.arange(4, 8), np.arange(4)]
    return sampled, [np.ones(8), units, blocks, rows, [ANSWERS[4:], ANSWERS[:4]], TERMS], 0.5


# Each is a function, good arguments, and the value that they give.
CALLS = {
    "tabulate": (lambda answers: _core.tabulate(answers), [ANSWERS], [2, 3, 2, 1]),
    "moments": (lambda table: _core.moments(table)["mean"], TABLES[:1], 4 / 3),
    "pmf": (
        _core.pmf,
        [s.AnswerModel(_core.Family.NegativeBinomial), 1.0, 1.0, 3],
        [1 / 2, 1 / 4, 1 / 8],
    ),
    "capped pmf": (
        _core.pmf,
        [s.AnswerModel(_core.Family.NegativeBinomial, None, 2), 1.0, 1.0, 3],
        [1 / 2, 1 / 4, 1 / 4],
    ),
    "list pmf": (
        _core.pmf,
        [s.AnswerModel(_core.Family.BetaBinomial, 2, 2), 1.0, 1 / 3, 3],
        [1 / 3] * 3,
    ),
    "below_cap": (lambda *given: _core.below_cap(*given)[0]["mean"], [TABLES, 2.0], 1.6),
    "list fit": (
        lambda *given: _core.fit(*given)["mean"],
        [
            [np.array([1, 2, 1])],
            [s.Question([], 0, s.AnswerModel(_core.Family.BetaBinomial, 2))],
            None,
        ],
        [1],
    ),
    "estimate": (
        lambda *given: _core.estimate(*given)["value"],
        [TABLES, s.MomentTest(_core.Statistic.Student, TERMS), 0.0],
        2 / 3,
    ),
    "homogeneity": (lambda *given: _core.homogeneity(*given)["df"], [TABLES, LEVELS], 1),
    "fit": (
        lambda *given: _core.fit(*given)["prevalence"],
        [[np.array([1, 3]), np.array([5])], QUESTIONS, s.EmSettings([0.5], 1e-12, 1000)],
        [0.75],
    ),
    "signed_roots": (
        lambda tables, questions, *asked: _core.ProfileLikelihood(tables, questions).signed_roots(
            *asked
        ),
        [[np.array([1, 3]), np.array([5])], QUESTIONS, s.Quantity(0), [0.75]],
        [0],
    ),
    "interval": (
        lambda tables, questions, *asked: _core.ProfileLikelihood(tables, questions).interval(
            *asked
        ),
        [[np.array([1, 3]), np.array([5])], QUESTIONS, s.Quantity(0), [1e3, -1e3]],
        [0, 1],
    ),
    "sample": (_core.draw_answers, [s.Pmf(np.array([0.0, 1.0])), 3, KEY], [1, 1, 1]),
    "draw": (
        lambda *given: _core.draw_tables(*given)[0]["people"],
        [[s.Group(s.CountDistribution(0.0, 0.0), 1.0, 3)], KEY],
        [3],
    ),
    "draw pairs": (
        lambda *given: _core.draw_tables(*given)[0]["answers"],
        [[s.Group(s.JointPmf(np.array([[0.0, 0.0, 1.0]])), 0.0, 3)], KEY],
        [0, 2],
    ),
    "blend": (lambda *given: _core.blend(*given)["weight"], [PAIRS, PAIRS], 0.5),
    "pair_contrast": (
        lambda *given: _core.pair_contrast(*given)["value"],
        [PAIRS, PAIRS, [1.0, 1.0]],
        0,
    ),
    "clusters": samplings(CLUSTERS, BLOCKS),
    "replicates": samplings(s.ReplicateWeights(1 - np.eye(8), [7 / 8] * 8), None),
    "linear": (
        predicted,
        [PROBLEM._replace(absorbed=np.arange(8) % 2), [np.ones(1)], np.zeros(1, np.int64)],
        0.5,
    ),
    "logistic": (
        predicted,
        [
            PROBLEM._replace(model=_core.RegressionModel.Logistic),
            [np.ones(1)],
            np.zeros(1, np.int64),
        ],
        0.5,
    ),
    **{
        method: (lambda study: simulated(study)["rejected"], [power(method)], 9)
        for method in ("corrected", "homogeneity", "likelihood-ratio")
    },
    **{
        name: (lambda study: simulated(study)["undefined"], [power(method, fieldwork)], 0)
        for name, method, fieldwork in [
            ("in clusters", "corrected", ic.Fieldwork(cluster_size=5, icc=0.1, top_code=2)),
            ("homogeneity in clusters", "homogeneity", ic.Fieldwork(cluster_size=5)),
            ("under a cap", "corrected", ic.Fieldwork(top_code=2)),
        ]
    },
    "estimates": (
        lambda study: simulated(study)["no_interval"],
        [estimates_study(scenario_of(ic.Design.shared((0.3, 0.5), ic.Poisson(2))), 40, 9, 1).study],
        [0, 0, 0, 0],
    ),
}


def spoiled(value):
    """Copies of an argument, each with one number or one length wrong."""
    if isinstance(value, float):
        yield from (math.nan, math.inf, -1.0, 0.0, 1e300)
    elif isinstance(value, int) and not isinstance(value, bool):
        yield from (0, 1, 2, 7, -1)
    elif isinstance(value, np.ndarray):
        yield from (value[:0], value[1:], np.concatenate([value, value]))
        for wrong in [math.nan, -1, 0, 1e300] if value.dtype.kind == "f" else [-1, 0, 9, 2**62]:
            changed = value.copy()
            changed[-1] = wrong
            yield changed
    elif isinstance(value, list | tuple):
        if not hasattr(value, "_fields"):
            yield from ([], value[1:], [*value, *value])
        for index, item in enumerate(value):
            for wrong in spoiled(item):
                items = [*value[:index], wrong, *value[index + 1 :]]
                yield value._make(items) if hasattr(value, "_fields") else items


@pytest.mark.parametrize("name", CALLS)
def test_the_binding(name):
    function, good, wanted = CALLS[name]
    assert function(*good) == approx(wanted, abs=1e-6)
    refused = 0
    for index, argument in enumerate(good):
        for wrong in spoiled(argument):
            try:
                function(*good[:index], wrong, *good[index + 1 :])
            except ValueError, TypeError, OverflowError, IndexError:
                refused += 1  # A panic is a BaseException, and fails the test.
    assert refused > 0 or name == "tabulate"


@pytest.mark.parametrize(
    "value", [_core.Family.Poisson, _core.Statistic.Student, _core.RegressionModel.Logistic]
)
def test_enums_pickle(value):
    assert pickle.loads(pickle.dumps(value)) == value
