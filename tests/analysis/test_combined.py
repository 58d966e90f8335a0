"""The item count combined with a direct question."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from support import COLUMNS, SAMPLING, monte_carlo, respondents

FRAME = pd.DataFrame(respondents(4, 4000))
people = st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=4, max_size=30).map(
    np.array
)


def combined(frame, **options):
    return ic.combined(ic.Survey.from_frame(frame, **COLUMNS | options, direct="direct"))


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
@given(treatment=people, control=people)
def test_it_is_that_of_the_reference(treatment, control):
    said = [group[:, 1] == 1 for group in (treatment, control)]
    assume(all(len(set(g[~yes, 0])) > 1 for g, yes in zip((treatment, control), said, strict=True)))
    frame = pd.DataFrame(np.vstack([treatment, control]), columns=["answer", "direct"])
    result = combined(frame.assign(treated=frame.index < len(treatment)), population=None)["all"]
    wanted = reference.combined(treatment[:, 0], control[:, 0], *said)
    assert (result.estimate, result.standard_error) == approx(wanted)
    if not result.skewness:
        assert result.statistic == approx(wanted[0] / wanted[1], abs=1e-9)


def test_under_a_sampling_design_it_is_linearised():
    frame = FRAME[:600].assign(region="all")
    result = combined(frame, **SAMPLING)["all"]
    y, said, treated, weights = (
        frame[name].to_numpy() for name in ("answer", "direct", "treated", "weight")
    )
    design, others = (
        reference.clustered(frame["stratum"], frame["psu"]),
        [(said == 0) & (treated == arm) for arm in (1, 0)],
    )
    share = np.average(said, weights=weights)
    gap = reference.sampled_contrast(design, weights, [(1, others[0], y), (-1, others[1], y)])[0]
    cells = [(1 - share, others[0], y), (share - 1, others[1], y), (1 - gap, said >= 0, said)]
    variance = reference.sampled_contrast(design, weights, cells)[1]
    assert (result.estimate, result.standard_error**2) == approx(
        (share + (1 - share) * gap, variance)
    )


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
@pytest.mark.parametrize("design", [{}, {"cluster": "village"}])
def test_its_interval_covers_although_some_do_not_answer(design):
    rng, replicates, covered, village = np.random.default_rng(1), 1000, 0, np.arange(600) // 15
    for _ in range(replicates):
        yes = rng.random(600) < (rng.uniform(0.2, 0.6, 40)[village] if design else 0.4)
        treated = rng.random(600) < 0.5
        direct = np.where(rng.random(600) < 0.3 * yes, np.nan, yes & (rng.random(600) < 0.7))
        frame = {"answer": rng.poisson(1 + yes) + yes * treated, "treated": treated}
        result = combined(frame | {"direct": direct, "village": village}, population=None, **design)
        low, high = result["all"].confidence_interval()
        covered += low < 0.4 < high
    assert covered / replicates == approx(0.95, abs=monte_carlo(0.95, replicates))


@pytest.mark.parametrize(
    ("direct", "name"),
    [
        (FRAME.index % 2, "No false confessions"),
        (
            FRAME["direct"].mask((FRAME["treated"] == 1) & (FRAME.index % 3 > 0), 0),
            "No effect on the direct",
        ),
    ],
)
def test_a_failed_check_warns(direct, name):
    assert not combined(FRAME).failed
    with pytest.warns(ic.ModelWarning, match=f"{name}.*FAILED.*Trust the item count alone"):
        assert len(combined(FRAME.assign(direct=direct)).failed) == 2


def test_it_is_never_the_default():
    assert ic.analyze(ic.Survey.from_frame(FRAME, **COLUMNS, direct="direct")).combined is None


def test_without_a_yes_it_is_the_item_count():
    result, wanted = (
        combined(FRAME.assign(direct=0)),
        ic.prevalence(ic.Survey.from_frame(FRAME, **COLUMNS)),
    )
    assert result["north"].confidence_interval() == approx(wanted["north"].confidence_interval())
    assert [check.pvalue for check in result.checks] == [None] * 4


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.assign(direct=FRAME["direct"].where(FRAME["treated"] == 0)), {}, "from both groups"),
        (FRAME.assign(direct=1), {}, "did not say yes has too few"),
        (FRAME, {"shared": True}, "own control group"),
    ],
)
def test_what_is_refused(frame, options, message):
    with pytest.raises(ic.InputError, match=message):
        combined(frame, **options)
