"""What the commands print and write."""

import csv
import json
from pathlib import Path

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from support import EXPORTS, FLAGS, respondents

PLAN = ["plan", "--prevalence", "0.1,0.2", "--neutral", "2"]


def test_analyze_prints_every_part(command, tmp_path):
    pd.DataFrame(respondents(2, dispersion=1)).to_csv(path := tmp_path / "survey.csv")
    flags = [
        "--direct",
        "DIRECT",
        "--family",
        "poisson",
        "--compare",
        "North",
        "--report",
        tmp_path / "r.html",
    ]
    done = command("analyze", path, *FLAGS, *flags)
    for words in (
        "Frequencies",
        "Prevalence",
        "north - south",
        "direct question",
        "reject the Poisson",
        "Diagnostics",
    ):
        assert words in done.out
    assert (tmp_path / "r.html").read_text(encoding="utf-8").startswith("<!doctype html>")


def test_the_input_is_never_overwritten(command, tmp_path):
    (path := tmp_path / "survey.csv").write_bytes(content := (EXPORTS / "clean.csv").read_bytes())
    (tmp_path / "link.html").hardlink_to(path)
    for target in (path, tmp_path / "link.html"):
        assert "will not be overwritten" in command("analyze", path, *FLAGS, "--report", target).err
    assert path.read_bytes() == content


def test_an_interrupted_command_leaves_the_old_output(command, tmp_path, monkeypatch):
    (path := tmp_path / "out.csv").write_text("old")

    def half_written(self, content):
        self.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", half_written)
    assert command("simulate", *PLAN[1:], "--n-total", 100, "--output", path).status == 130
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.csv": "old"}


def test_simulate_writes_the_sweep(command, tmp_path):
    arguments = [
        "simulate",
        *PLAN[1:],
        "--neutral",
        "negbin:1,2",
        "--n-total",
        "100,1e3",
        "--seed",
        1,
    ]
    wanted = ic.sweep(
        [ic.Design.classic((0.1, 0.2), q) for q in (ic.Poisson(2), ic.NegativeBinomial(1, 2))],
        [100, 1000],
        rng=1,
    )
    assert [
        float(row["power"]) for row in csv.DictReader(command(*arguments).out.splitlines())
    ] == wanted["power"]
    command(*arguments, "--output", tmp_path / "out.json")
    assert [row["power"] for row in json.loads((tmp_path / "out.json").read_text())] == wanted[
        "power"
    ]


def test_plan_gives_every_answer(command, tmp_path):
    more = ["--neutral", "4", "--compare-designs", "--privacy", "--simulate", "--n-total", "5000"]
    files = ["--plot", tmp_path / "power.png", "--privacy-plot", tmp_path / "privacy.svg"]
    data = command(*PLAN, *more, *files, "--json").data
    assert set(data) == {
        "pilot",
        "plan",
        "simulation",
        "detectable_difference",
        "designs",
        "privacy",
        "questions",
    }
    design = ic.Design.classic((0.1, 0.2), ic.Poisson(2))
    assert data["plan"] == json.loads(json.dumps(ic.sample_size(design).to_dict()))
    assert len(list(tmp_path.iterdir())) == 2
    found = command(
        *PLAN, "--design", "compromise", "--prevalence-margin", "0.05", "--cost", "1,2", "--json"
    ).data
    assert found["plan"]["cost"] == ic.compromise(design, prevalence_margin=0.05, cost=(1, 2)).cost
    assert (
        "people in the shared design"
        in command(*PLAN, "--design", "shared", "--budget", "5000").out
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a command"),
        (["analyze", "absent.csv", *FLAGS], "No such file"),
        (
            ["analyze", EXPORTS / "clean.csv", *FLAGS, "--report", "absent/r.html"],
            "folder does not exist",
        ),
        (["analyze", EXPORTS / "clean.csv", *FLAGS, "--types"], "--types is only for a survey"),
        (["analyze", EXPORTS / "clean.csv", *FLAGS, "--types", "--by", "id"], "leave out --by"),
        (["plan", "--prevalence", "10,20", "--neutral", "2"], "for 10% write 0.1"),
        (["plan", "--prevalence", "0.1,0.2", "--neutral", "normal:2"], "cannot read 'normal:2'"),
        (["simulate", *PLAN[1:], "--n-total", "nan"], "n_total"),
    ],
)
def test_errors_go_to_standard_error(command, arguments, words):
    done = command(*arguments)
    assert (bool(done.status), done.out) == (True, "")
    assert words in done.err


def test_a_pilot_of_frequencies(command, tmp_path):
    (path := tmp_path / "pilot.csv").write_text("visits,people\n0,50\n1,30\n4,20\n")
    pilot = ["--pilot", path, "--answer", "visits", "--frequency", "people"]
    data = command("plan", "--prevalence", "0.1,0.2", *pilot, "--json").data
    neutral = data["plan"]["design"]["neutral"]["1"]
    assert (neutral["mean"], neutral["variance"]) == pytest.approx((1.1, 2.29))


def test_privacy_with_a_correlation_from_the_command_line(command):
    data = command(*PLAN, "--privacy", "--correlation", 0.2, "--json").data
    assert data["privacy"][1] == ic.privacy(ic.Poisson(2), 0.2, correlation=0.2).to_dict()


def test_the_sensitivity_table_is_shown_only_on_request(command, tmp_path):
    title, report = "Sensitivity of the plan", tmp_path / "plan.html"
    others = ["--report", report, "--sensitivity-plot", tmp_path / "plot.svg", "--privacy"]
    assert title not in command(*PLAN, *others).out + report.read_text(encoding="utf-8")
    assert title in command(*PLAN, "--sensitivity", "--report", report).out
    assert title in report.read_text(encoding="utf-8")
    assert command(*PLAN, *others[2:], "--json").data["sensitivity"]["table"]


def test_two_totals_for_one_design_are_explained(command):
    def printed(*options):
        return " ".join(command(*PLAN, "--compare-designs", *options).out.split())

    assert (
        "25,897 people in this table and 25,904 in the plan above, because the table gives each "
        "group its best size"
    ) in printed()
    assert "does not use all of the plan's options" in printed("--margin", 0.05)
    # With a cost, the plan has the best group sizes too.
    with_cost = printed("--cost", 1)
    assert with_cost.count("25,897") == 2 and "in the plan above" not in with_cost


@pytest.mark.parametrize("items", [["1"], ["1", "2"]])
def test_the_respondent_types_are_shown_only_on_request(command, tmp_path, items):
    rng, group = np.random.default_rng(1), np.arange(900) % (len(items) + 1)
    answer = rng.binomial(3, 0.5, 900) + (group > 0) * (rng.random(900) < 0.3)
    pd.DataFrame({"y": answer, "group": group}).to_csv(path := tmp_path / "list.csv")
    flags = ["analyze", path, "--answer=y", "--treated=group", "--list-length=3"]
    flags += ["--control-value=0", *(f"--treated-value={item}" for item in items)]
    assert "Respondent types" not in command(*flags).out
    assert "Respondent types" in command(*flags, "--types").out
    rows = command(*flags, "--types", "--json").data["types"]
    first = ic.Survey.classic(answer[group == 1], answer[group == 0], list_length=3)
    assert len(rows) == 8 * len(items)
    assert [row["share"] for row in rows[:8]] == pytest.approx(ic.bounds(first).types["share"])
