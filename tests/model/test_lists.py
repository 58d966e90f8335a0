"""Lists: their families, their bounds and their plans."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from dense_search_cases import KINDS, random_survey, shortfalls
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats
from support import COLUMNS, SAMPLING, monte_carlo, respondents

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
table = ic.Counts.from_table


def simulated(seed, count=3000):
    """The north has a list of 3, and the south one of 4."""
    frame, rng = pd.DataFrame(respondents(seed, count)), np.random.default_rng([seed, 1])
    yes = rng.random(count) < special.expit(-0.8 + 0.5 * frame["age"])
    frame["length"], p = 3 + (frame["region"] == "south"), special.expit(0.3 * frame["age"])
    chances = rng.beta(9 * p, 9 * (1 - p))
    return frame.assign(answer=rng.binomial(frame["length"], chances) + yes * frame["treated"])


FRAME, LENGTHS = simulated(1), {"north": 3, "south": 4}
SURVEY = ic.Survey.from_frame(FRAME, **COLUMNS, list_length=LENGTHS)


@pytest.mark.parametrize(("family", "capped"), KINDS)
def test_no_fit_is_below_a_dense_search(family, capped):
    gaps = [shortfalls(seed, family, capped, restricted=seed < 60) for seed in range(400)]
    assert max(map(max, gaps)) < 1e-6


@settings(max_examples=200)
@given(st.integers(0, 10**9), st.sampled_from(KINDS))
def test_the_likelihood_is_that_of_the_reference(seed, kind):
    survey, (treatment, control), limits = random_survey(np.random.default_rng(seed), *kind)
    assume(any(counts.variance for counts in survey.tables.values()))
    assume(survey.features.supports("fit"))
    fit = ic.fit(ic.Survey(survey), family=kind[0])
    question = fit.neutral[0]
    dispersion = getattr(question, "correlation", getattr(question, "dispersion", 0))
    no, yes = (each[0] for each in reference.closed_reports(question.mean, dispersion, *limits))
    groups = zip([*treatment, control], [*fit.prevalence.values(), 0], strict=True)
    wanted = sum(special.xlogy(t, ((1 - p) * no + p * yes)[: len(t)]).sum() for t, p in groups)
    assert fit.loglik == approx(wanted, abs=1e-6)


def test_the_beta_binomial_is_stable_at_its_limit():
    survey = ic.Survey.classic(table([5, 30, 44, 19, 2]), table([8, 42, 42, 8]), list_length=3)
    narrow, wide = (ic.fit(survey, family=family) for family in ("binomial", "betabinomial"))
    assert (wide.neutral[1].correlation, wide.loglik) == (0, approx(narrow.loglik, abs=1e-10))
    assert wide.prevalence[1] == approx(narrow.prevalence[1], abs=1e-8)


@given(st.integers(1, 50), st.floats(0.01, 0.99), st.floats(0.001, 0.95))
def test_the_distributions_are_scipys(length, p, rho):
    answers, total = range(length + 2), 1 / rho - 1
    assert ic.Binomial(length, p).pmf(answers) == approx(stats.binom.pmf(answers, length, p))
    assert ic.ItemList([p] * length).pmf(answers) == approx(stats.binom.pmf(answers, length, p))
    wanted = stats.betabinom.pmf(answers, length, p * total, (1 - p) * total)
    assert ic.BetaBinomial(length, p, correlation=rho).pmf(answers) == approx(wanted)


def test_every_result_shows_the_moments_and_warns_when_they_disagree():
    careless = FRAME["answer"].mask((FRAME.index % 6 == 0), FRAME["length"] + FRAME["treated"])
    careless = careless.mask(
        (FRAME["treated"] == 1) & (FRAME["region"] == "south") & (careless == 2), 1
    )
    calls = [
        lambda f: ic.fit(
            ic.Survey.from_frame(f, **COLUMNS, list_length=LENGTHS), family="betabinomial"
        ),
        lambda f: ic.compare(
            ic.Survey.from_frame(f, **COLUMNS, list_length=LENGTHS),
            method="likelihood-ratio",
            family="betabinomial",
        ),
        lambda f: ic.regress(
            "answer ~ region",
            f,
            treated="treated",
            model="ml",
            family="betabinomial",
            list_length=LENGTHS,
        ),
    ]
    for call in calls:
        text = " ".join(call(FRAME).notes)
        assert "By moments" in text and "disagree" not in text
        with pytest.warns(ic.ModelWarning) as caught:
            call(FRAME.assign(answer=careless))
        assert any("disagree" in str(warning.message) for warning in caught)
    moments = ic.fit(SURVEY, family="binomial").against_moments[1].moments
    assert moments == ic.prevalence(SURVEY)["south"]


def test_diagnose_chooses_among_the_families_of_lists():
    assert dict(ic.diagnose(SURVEY).family) == {"north": "betabinomial", "south": "betabinomial"}
    drawn = ic.Design.classic(0.2, stats.binom(4, 0.4)).draw(4000, rng=1)
    assert ic.diagnose(drawn).family[1] == "binomial"


@pytest.mark.parametrize(
    ("family", "cap"), [("binomial", None), ("betabinomial", None), ("betabinomial", 3)]
)
def test_the_regression_is_at_the_references_maximum(family, cap):
    frame = FRAME.assign(answer=FRAME["answer"].clip(upper=cap))
    options = {"model": "ml", "family": family, "list_length": LENGTHS, "top_code": cap}
    fit = ic.regress(
        "answer ~ region + age", frame, treated="treated", population="region", **options
    )
    terms = np.column_stack([np.ones(len(frame)), frame["region"] == "south", frame["age"]])

    def loglik(theta):
        total, p = 0, frame["treated"].to_numpy() * special.expit(terms @ theta[:3])
        for length, rho in zip((3, 4), [*theta[6:], 0, 0], strict=False):
            has_length = (frame["length"] == length).to_numpy()
            mean = length * special.expit(terms[has_length] @ theta[3:6])
            no, yes = reference.closed_reports(mean, np.full(has_length.sum(), rho), length, cap)
            chances = (1 - p[has_length, None]) * no + p[has_length, None] * yes
            total += np.log(chances[range(has_length.sum()), frame["answer"][has_length]]).sum()
        return total

    theta = [*fit.table["estimate"], *fit.dispersion.values()]
    assert fit.loglik == approx(loglik(np.array(theta)), abs=1e-7)
    assert -optimize.minimize(lambda x: -loglik(x), theta).fun < fit.loglik + 1e-6


def test_a_regression_on_the_population_alone_is_the_fit():
    options = {
        "treated": "treated",
        "model": "ml",
        "family": "betabinomial",
        "list_length": LENGTHS,
    }
    wanted = ic.fit(SURVEY, family="betabinomial")
    assert ic.regress("answer ~ region", FRAME, **options).loglik == approx(wanted.loglik, abs=1e-7)


def test_the_logistic_model_is_imais_least_squares():
    north = FRAME[FRAME["region"] == "north"]
    fit = ic.regress("answer ~ age", north, treated="treated", model="logistic", list_length=3)

    def fitted(rows, scale, offset=0):
        def residuals(b):
            return rows["answer"] - offset - scale * special.expit(b[0] + b[1] * rows["age"])

        return optimize.least_squares(residuals, [0, 0], xtol=1e-14, ftol=1e-14, gtol=1e-14).x

    control, treated = (north[north["treated"] == arm] for arm in (0, 1))
    neutral = fitted(control, 3)
    sensitive = fitted(treated, 1, 3 * special.expit(neutral[0] + neutral[1] * treated["age"]))
    assert fit.table["estimate"] == approx([*sensitive, *neutral], abs=1e-6)
    assert "log-odds of a neutral item" in str(fit)


def test_the_double_design_has_a_length_for_each_question():
    design = ic.Design.double(
        0.3, ic.Paired(ic.Binomial(3, 0.5), ic.Binomial(4, 0.4), correlation=0.2)
    )
    frame, names = (
        design.draw(2000, rng=1).to_frame(),
        {"answer": ["answer_1", "answer_2"], "treated": "treated"},
    )
    survey = ic.Survey.from_frame(frame, **names, list_length=(3, 4))
    assert ic.fit(survey.question(2), family="binomial").neutral["all"].list_length == 4
    fit = ic.regress("~ 1", frame, **names, model="logistic", list_length=(3, 4))
    assert fit.predict({})["prevalence"] == approx(
        [ic.prevalence(survey)["all"].estimate], abs=1e-6
    )
    with pytest.raises(ic.InputError, match="answer of 5, which is too large for the list of 3"):
        ic.Survey.from_frame(frame, **names, list_length=(4, 3))


lists = st.lists(st.integers(0, 3), min_size=3, max_size=30).map(np.array)


@given(control=lists, neutral=lists, data=st.data())
def test_the_bounds_and_the_types_are_those_of_the_reference(control, neutral, data):
    treatment = neutral + data.draw(
        st.lists(st.booleans(), min_size=len(neutral), max_size=len(neutral))
    )
    bounds = ic.bounds(ic.Survey.classic(treatment, control, list_length=3))
    low, high = reference.list_bounds(treatment, control, 3)
    assert (bounds[1].low, bounds[1].high) == approx((low, max(low, high)))
    assert bounds[1].standard_errors[0] == approx(
        np.hypot(stats.sem(treatment), stats.sem(control))
    )
    shares = np.reshape(bounds.types["share"], (4, 2))
    assert shares[:, 1] == approx(
        [np.mean(control <= k) - np.mean(treatment <= k) for k in range(4)]
    )
    assert shares.sum(1) == approx(np.bincount(control, minlength=4) / len(control))


def test_the_bounds_are_reached_when_everyone_at_an_end_hides():
    neutral = np.array([100, 400, 300, 200])
    for options, yeses in [({}, [100, 40, 60, 200]), ({"floor": False}, [10, 40, 60, 200])]:
        seen = np.array(yeses) * [bool(options), 1, 1, 0]
        survey = ic.Survey.classic(
            table(neutral - seen + np.roll(seen, 1)), table(neutral), list_length=3
        )
        assert ic.bounds(survey, **options)[1].high == approx(sum(yeses) / 1000)
        assert ic.bounds(survey, floor=False, ceiling=False)[1].high == approx(seen.sum() / 1000)


def test_the_bounds_under_a_sampling_design():
    survey = ic.Survey.from_frame(FRAME, **COLUMNS, **SAMPLING, list_length=LENGTHS)
    north, y = FRAME["region"] == "north", FRAME["answer"].to_numpy()
    below = 1.0 * (y <= 1) + (y <= 2)
    groups = [(north & (FRAME["treated"] == arm)).to_numpy() for arm in (0, 1)]
    cells = [(1, groups[0], below + np.isin(y, (0, 3))), (-1, groups[1], below)]
    design = reference.clustered(FRAME["stratum"], FRAME["psu"])
    value, variance, *_ = reference.sampled_contrast(design, FRAME["weight"].to_numpy(), cells)
    bounds = ic.bounds(survey)["north"]
    assert (bounds.high, bounds.standard_errors[1] ** 2) == approx((value, variance))


def test_a_plan_from_the_items_own_probabilities():
    items = ic.ItemList([0.9, 0.5, 0.4])
    assert (items.variance, items.ceiling, items.floor) == approx((0.58, 0.18, 0.03))
    assert ic.privacy(items, 0.2).exposed == approx(0.18)
    plan = ic.sample_size(ic.Design.classic((0.1, 0.2), items))
    assert plan.exposed == approx(0.18)
    assert "18.0%" in str(plan) and "ceiling effect" in str(plan)
    assert plan.simulate(rng=1).power == approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    "question", [ic.Binomial(3, 0.6), ic.BetaBinomial(4, 0.4, correlation=0.2)]
)
def test_a_simulated_list_is_fitted_in_its_own_family(question):
    design, replicates = ic.Design.classic((0.2, 0.2), question), 4000
    simulated = ic.simulate_power(
        design, 4000, method="likelihood-ratio", replicates=replicates, rng=1
    )
    assert simulated.family[0] == type(question).__name__.lower()
    assert simulated.power == approx(0.05, abs=monte_carlo(0.05, replicates))
    for seed in range(5):
        once = ic.simulate_estimates(design, 200, replicates=1, rng=seed, keep_estimates=True)
        fit = ic.fit(design.draw(200, rng=seed), family=simulated.family[0])
        assert once.ml.prevalence[2].estimates == approx([fit.prevalence[2]], abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ic.Survey.from_frame(FRAME, **COLUMNS, list_length=3),
            "treatment group of 'south' has an answer of 5, which is too large for the list of 3",
        ),
        (
            lambda: ic.Survey.classic([0, 4], [0, 4], list_length=3),
            "control group of 1 has an answer of 4",
        ),
        (
            lambda: ic.regress("answer ~ age", FRAME, treated="treated", list_length=3),
            "too large for the list",
        ),
        (
            lambda: ic.Survey.from_frame(FRAME, **COLUMNS, list_length={"north": 3}),
            "the same labels",
        ),
        (
            lambda: ic.Survey.from_frame(FRAME, **COLUMNS, list_length=LENGTHS, shared=True),
            "one question",
        ),
        (
            lambda: ic.fit(ic.Survey.from_frame(FRAME, **COLUMNS), family="binomial"),
            "give the number of neutral items",
        ),
        (lambda: ic.fit(SURVEY, family="binomial", algorithm="em"), "the paper's families"),
        (
            lambda: ic.compare(SURVEY, method="restricted", family="binomial"),
            "the paper's families",
        ),
        (lambda: ic.bounds(ic.Survey.from_frame(FRAME, **COLUMNS)), "list_length= or top_code="),
        (lambda: ic.ItemList([0.5, 50]), "for 50% write 0.5"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(ic.InputError, match=message):
        call()
