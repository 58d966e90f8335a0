"""All 222 printed cells of the paper's tables."""

import itemcount as ic
import pytest
from scipy import stats
from support import FALSE_ALARM


@pytest.fixture(scope="module")
def cells():
    return ic.reproduce_paper(rng=1).cells


def test_closed_forms_agree_to_the_printed_digit(cells):
    exact = [row for row in cells if row["quantity"] == "asymptotic power"]
    assert [round(row["computed"], 3) for row in exact] == [row["printed"] for row in exact]
    assert (len(exact), len(cells)) == (72, 222)


def test_simulations_agree_within_monte_carlo_error(cells):
    z = [value for value in cells["z"] if value is not None]
    assert len(z) == 150
    assert max(map(abs, z)) < stats.norm.isf(0.001 / (2 * 150))
    assert stats.chi2.sf(sum(value**2 for value in z), 150) > FALSE_ALARM


def test_table_7_is_not_the_error_of_the_true_maximum(cells):
    row = next(r for r in cells if (r["table"], r["n"], r["prevalence"]) == (7, 2000, "0.15, 0.15"))
    assert row["converged"] > row["printed"] + 10 * row["error"]
