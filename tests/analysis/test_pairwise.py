"""All pairs at once, against `compare` for one pair at a time."""

import itertools
import pickle

import itemcount as ic
import pytest
from pytest import approx

PREVALENCES, QUESTION = (0.1, 0.2, 0.5, 0.3), ic.NegativeBinomial(1, 3)
CLASSIC = ic.Design.classic(PREVALENCES, QUESTION, treatment_share=2)
CLUSTERS = ic.Fieldwork(cluster_size=10, icc=0.1, weight_cv=0.5)
SURVEYS = {
    "classic": (CLASSIC, None),
    "shared": (ic.Design.shared(PREVALENCES, QUESTION), None),
    "double": (ic.Design.double(PREVALENCES, ic.Paired(QUESTION, QUESTION)), None),
    "capped": (CLASSIC, ic.Fieldwork(top_code=4)),
    "clusters": (CLASSIC, CLUSTERS),
    "shared clusters": (ic.Design.shared(PREVALENCES, QUESTION), CLUSTERS),
}


@pytest.mark.parametrize("method", ["corrected", "t"])
@pytest.mark.parametrize("name", SURVEYS)
def test_each_pair_is_that_of_compare(name, method):
    design, fieldwork = SURVEYS[name]
    survey = design.draw(900, fieldwork=fieldwork, rng=1)
    options = {"method": method, "confidence_level": 0.9}
    result = pickle.loads(pickle.dumps(ic.pairwise(survey, **options)))
    pairs = itertools.combinations(survey.populations, 2)
    for (baseline, population), comparison, row in zip(
        pairs, result.comparisons, result.table, strict=True
    ):
        alone = ic.compare(survey, population=population, baseline=baseline, **options)
        assert str(comparison) == str(alone)
        del row["adjusted_pvalue"]
        assert row == approx({column: alone.table[0][column] for column in row}, rel=1e-9)


def test_a_pair_without_variation_is_refused():
    survey = ic.Survey.shared({"a": [0, 1, 3], "b": [2, 2, 2], "c": [1, 1, 1]})
    with pytest.raises(ic.InputError, match="no variation"):
        ic.pairwise(survey)


def test_a_long_summary_shows_the_clearest_pairs_and_the_table_has_all():
    design = ic.Design.shared([0.1] * 39 + [0.9], ic.Poisson(1))
    result = ic.pairwise(design.draw(40_000, rng=1))
    assert len(result.table) == len(result.to_dict()["comparisons"]) == 780
    rows = [line.split() for line in str(result).splitlines()[2:22]]
    assert {row[0] for row in rows} == {"40"}
    assert "780" in str(result)


def test_results_are_equal_if_their_comparisons_are():
    survey = CLASSIC.draw(900, rng=1)
    assert ic.pairwise(survey) == ic.pairwise(survey)
    assert ic.pairwise(survey) != ic.pairwise(survey, confidence_level=0.9)
