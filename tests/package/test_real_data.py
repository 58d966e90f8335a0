"""Real surveys give R's results, from the command line."""

import itertools

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sampled_surveys import jackknife
from scipy import special
from support import real_data

KOREA = ["--treated", "treat", "--treated-value", "1", "--control-value", "0", "--json"]
NHANES = ["--treated", "treated", "--population", "sex", "--weights", "weight", "--json"]
DESIGN = ["--strata", "stratum", "--cluster", "psu"]


def pair(result):
    return [result.get("estimate", result.get("difference")), result["standard_error"]]


def test_korea(command):
    data = command(
        "analyze",
        real_data("korea_list_experiment.csv"),
        "--answer",
        "y",
        "--population",
        "male",
        *KOREA,
    ).data
    assert pair(data["prevalence"]["0"]) == approx([0.33268, 0.101691], abs=5e-6)
    assert pair(data["prevalence"]["1"]) == approx([0.28459, 0.087014], abs=5e-6)
    assert pair(data["comparison"]) == approx([-0.0480841165, 0.1338377325], abs=1e-9)
    assert data["comparison"]["pvalue"] == approx(0.7195141, abs=1e-7)


@pytest.mark.parametrize(
    ("model", "wanted", "tolerance"),
    [
        (
            "linear",
            [
                0.1421710403,
                0.2568351971,
                -0.0182988974,
                0.1356498666,
                0.0558235508,
                0.0460612924,
                -0.1156460526,
                0.1493099318,
            ],
            {"abs": 1e-8},
        ),
        # R's model of the neutral mean is logistic and ours log-linear, so these are only close.
        (
            "logistic",
            [-1.52500, 1.27931, -0.11460, 0.64493, 0.24112, 0.22687, -0.50069, 0.67784],
            {"rel": 0.01},
        ),
    ],
)
def test_korea_regression(command, model, wanted, tolerance):
    formula = ["--formula", "y ~ male + age10 + college", "--model", model]
    data = command("regress", real_data("korea_list_experiment.csv"), *formula, *KOREA).data
    assert [
        value for term in data["regression"]["sensitive"].values() for value in pair(term)
    ] == approx(wanted, **tolerance)


@pytest.mark.parametrize(("flags", "error"), [(DESIGN, 0.1077064750), ([], 0.1377600421)])
def test_nhanes(command, flags, error):
    data = command(
        "analyze", real_data("nhanes_constructed.csv"), "--answer", "answer", *NHANES, *flags
    ).data
    assert pair(data["comparison"]) == approx([0.1207418892, error], abs=1e-8)


def nhanes(command, path, *flags):
    return command("analyze", path, "--answer", "answer", *NHANES, "--method", "t", *flags).data


def test_nhanes_degrees_of_freedom(command):
    path = real_data("nhanes_constructed.csv")
    assert nhanes(command, path, *DESIGN)["comparison"]["df"] == approx(33)
    flags = ["--answer", "answer", "--treated", "treated", "--weights", "weight", "--method", "t"]
    data = command("analyze", path, *flags, *DESIGN, "--where", "stratum=75,76", "--json").data
    prevalence = data["prevalence"]["all"]
    assert [*pair(prevalence), prevalence["df"]] == approx(
        [0.1221594571, 0.2491300333, 2], abs=1e-8
    )


def test_nhanes_jackknife(command, tmp_path):
    frame = pd.read_csv(real_data("nhanes_constructed.csv"))
    columns, options = jackknife(*(frame[name].to_numpy() for name in ("weight", "stratum", "psu")))
    frame.assign(**columns).to_csv(path := tmp_path / "replicates.csv")
    scales = ",".join(map(str, options["replicate_scale"]))
    data = nhanes(command, path, "--replicate-scale", scales, "--replicate-weights", *columns)
    comparison = data["comparison"]
    assert [*pair(comparison), comparison["df"]] == approx(
        [0.1207418892, 0.1077308057, 33], abs=1e-8
    )


def test_nhanes_with_a_stratum_of_one_cluster(command, tmp_path):
    frame = pd.read_csv(real_data("nhanes_constructed.csv"))
    frame.query("stratum != 75 or psu == 1").to_csv(path := tmp_path / "lonely.csv")
    comparison = nhanes(command, path, *DESIGN, "--single-cluster", "adjust")["comparison"]
    assert pair(comparison) == approx([0.1454129529, 0.1109211724], abs=1e-8)


def test_a_list_experiment_fails_no_check_that_nobody_asked_for(command):
    data = command(
        "analyze", real_data("race.csv"), "--answer", "y", "--treated", "treat", "--json"
    ).data
    assert [(c["name"], c["passed"]) for c in data["diagnostics"]["checks"]] == [
        ("interference", True)
    ]


def test_nhanes_regression(command):
    data = command(
        "regress",
        real_data("nhanes_constructed.csv"),
        "--formula",
        "answer ~ sex + age",
        *NHANES,
        *DESIGN,
    ).data
    for result in (data["regression"]["sensitive"]["sex[T.male]"], data["adjusted_difference"]):
        assert pair(result) == approx([0.1141481621, 0.1023490441], abs=1e-8)


def test_doctor_visits_as_a_pilot(command):
    pilot = [
        "--pilot",
        real_data("doctor_visits.csv"),
        "--answer",
        "visits",
        "--frequency",
        "respondents",
    ]
    data = command(
        "plan", "--prevalence", "0.1,0.2", *pilot, "--simulate", "--seed", 1, "--json"
    ).data
    neutral = data["plan"]["design"]["neutral"]["1"]
    assert (neutral["mean"], neutral["variance"]) == approx((2.86, 20.3), rel=1e-3)
    assert data["simulation"]["power"] == approx(0.8, abs=0.01)


def test_korea_with_both_items(command):
    path = real_data("korea_list_experiment.csv")
    data = command("analyze", path, "--answer", "y", *KOREA, "--treated-value", "2").data
    estimates = [data["prevalence"][item]["all"]["estimate"] for item in "12"]
    assert estimates == approx([0.3065124, 0.3544875], abs=1e-7)
    (gap,) = data["item_comparisons"]["comparisons"]
    assert [*pair(gap), gap["pvalue"]] == approx([0.0479751, 0.0714624, 0.5022399], abs=1e-7)


def test_the_double_list_on_plagiarism(command):
    arguments = ["analyze", real_data("plagiarism_double_list.csv"), "--json"]
    arguments += ["--answer=plagiarism_1", "--answer=plagiarism_2"]
    arguments += ["--treated=longlist", "--treated-value=1"]
    assert command(*arguments).data["survey"]["n_total"] == 845
    arguments += ["--where=plagiarism_1>=0", "--where=plagiarism_2>=0"]
    prevalence = command(*arguments).data["prevalence"]["all"]
    assert [*pair(prevalence), prevalence["weight"]] == approx(
        [0.089014, 0.038990, 0.587022], abs=1e-6
    )
    assert pair(prevalence["questions"][0]) == approx([0.076815, 0.053352], abs=1e-6)
    assert pair(prevalence["questions"][1]) == approx([0.106355, 0.065039], abs=1e-6)
    assert pair(prevalence["average"]) == approx([0.091585, 0.039740], abs=1e-6)
    agreement = prevalence["disagreement"]
    assert [agreement["statistic"], agreement["pvalue"]] == approx([-0.3337, 0.7387], abs=5e-5)
    by_population = command(*arguments, "--population=unaware").data["prevalence"]
    assert [*pair(by_population["0"]), *pair(by_population["1"])] == approx(
        [0.024017, 0.044005, 0.319236, 0.082767], abs=1e-6
    )


def test_a_list_with_a_direct_question(command):
    columns = ["--answer=y", "--treated=treat", "--direct=direct", "--combined", "--json"]
    data = command("analyze", real_data("list_and_direct.csv"), *columns).data
    combined = data["combined"]["all"]
    assert pair(data["prevalence"]["all"]) == approx([0.7477391, 0.0844101], abs=1e-7)
    assert pair(combined) == approx([0.6656184, 0.0486083], abs=1e-7)
    assert pair(combined["among_yes"]) == approx([1.0539615, 0.0945273], abs=1e-7)
    assert pair(combined["group_effect"]) == approx([0.0662665, 0.0424397], abs=1e-7)


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
@pytest.mark.parametrize(
    ("model", "estimates", "errors", "loglik"),
    [
        (
            ["logistic"],
            [-7.0843, 2.4898, 0.2609, 3.0969, 0.6123],
            [3.6693, 1.2682, 0.3147, 2.8292, 1.0295],
            None,
        ),
        (
            ["ml", "--family=binomial"],
            [-5.508, 1.675, 0.636, 0.846, -0.315],
            [1.021, 0.559, 0.163, 0.494, 0.474],
            -1444.39417,
        ),
        (
            ["ml", "--family=betabinomial"],
            [-5.518, 1.697, 0.634, 0.793, -0.334],
            [1.017, 0.562, 0.162, 0.493, 0.474],
            -1443.72433,
        ),
    ],
)
def test_race_regressions(command, model, estimates, errors, loglik):
    """R's least squares stops within about 0.001 of the minimum."""
    options = ["--treated=treat", "--list-length=3", "--json", "--model", *model]
    formula = "--formula=y ~ south + age + male + college"
    fit = command("regress", real_data("race.csv"), formula, *options).data["regression"]
    coefficients = np.array([pair(each) for each in fit["sensitive"].values()])
    assert coefficients[:, 0] == approx(estimates, abs=1e-3)
    assert coefficients[:, 1] == approx(errors, rel=0.03)
    assert fit["loglik"] == (loglik and approx(loglik, abs=1e-5))


def test_race_without_covariates():
    survey = ic.Survey.from_file(real_data("race.csv"), answer="y", treated="treat", list_length=3)
    with pytest.warns(ic.ModelWarning) as caught:
        fit = ic.fit(survey, family="binomial")
    assert "0.154 against 0.068" in str(caught[-1].message)
    odds = special.logit([fit.prevalence["all"], fit.neutral["all"].probability])
    assert (fit.loglik, *odds) == approx((-1500.97260, -1.7046, 0.8312), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "columns", "subgroups"),
    [
        ("race", {"answer": "y", "treated": "treat"}, "south male college state"),
        (
            "korea_list_experiment",
            {"answer": "y", "treated": "treat", "treated_value": [1, 2]},
            "male college progressive conservative direct_allimm",
        ),
        (
            "plagiarism_double_list",
            {"answer": ["plagiarism_1", "plagiarism_2"], "treated": "longlist", "treated_value": 1},
            "unaware female",
        ),
        ("list_and_direct", {"answer": "y", "treated": "treat"}, "direct"),
        ("nhanes_constructed", {"answer": "answer", "treated": "treated"}, "sex stratum psu"),
    ],
)
def test_no_real_survey_is_taken_for_capped(name, columns, subgroups):
    frame, refusals = pd.read_csv(real_data(f"{name}.csv")), []
    assert ic.Survey.from_frame(frame, **columns).n_total
    for first, second in itertools.combinations_with_replacement(subgroups.split(), 2):
        for _, part in frame.groupby([frame[first], frame[second]]):
            try:
                ic.Survey.from_frame(part, **columns)
            except ic.InputError as error:
                refusals.append(str(error))
    assert [message for message in refusals if "top_code" in message] == []
