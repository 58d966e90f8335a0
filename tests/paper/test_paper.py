"""All 222 printed cells of the paper's tables."""

import dataclasses

import itemcount as ic
import pytest
from scipy import stats
from support import FALSE_ALARM


@pytest.fixture(scope="module")
def reproduction():
    return ic.reproduce_paper(rng=1)


@pytest.fixture
def cells(reproduction):
    return reproduction.cells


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


def test_the_command_prints_the_tables_only_on_request(command, monkeypatch, reproduction):
    monkeypatch.setattr(ic, "reproduce_paper", lambda **_: reproduction)
    verdict = command("paper").out
    assert len(verdict.splitlines()) < 8
    for words in ("Kowalczyk and Wieczorkowski", "All 222 values agree", "seed was 1.", "--tables"):
        assert words in " ".join(verdict.split())
    tables = command("paper", "--tables").out
    assert all(f"Table {number}:" in tables for number in range(1, 8))
    assert "All 222 values agree" in tables
    assert len(command("paper", "--json").data["cells"]) == 222


def test_the_verdict_says_where_values_disagree(command, monkeypatch, reproduction):
    rows = [dict(row) for row in reproduction.cells]
    rows[0]["computed"] += 0.001
    rows[-1]["z"] = -5.0
    wrong = dataclasses.replace(reproduction, cells=ic.Table.from_records(rows))
    monkeypatch.setattr(ic, "reproduce_paper", lambda **_: wrong)
    verdict = " ".join(command("paper").out.split())
    assert "DISAGREE with the paper in Table 1, Table 7. Only 220 of the 222" in verdict
    assert "71 match" in verdict and "149 are within" in verdict
