"""Every design, sampling design, option and function together, on surveys with a known truth.

The share treated, the non-response and the neutral mean all differ between the populations and
between the blocks. Each combination recovers the truth, or is refused as the support table says.
"""

import functools

import itemcount as ic
import numpy as np
import pytest
from hard_surveys import coin
from itemcount._survey.survey import data_of
from sampled_surveys import jackknife
from support import FALSE_ALARM

SIZE = 60_000
SHARES, PREVALENCE = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.3, 0.5])
OTHER_ITEM, ADMITTED = 0.1, 0.4
"""The second item's extra prevalence, and the share of yeses who admit the first item directly."""
LABELS = ["a", "b", "c"]
DESIGNS = {
    "classic": {"answer": "y", "treated": "arm", "direct": "admits"},
    "shared": {"answer": "y", "treated": "arm", "direct": "admits", "shared": True},
    "no control": {"answer": "y", "shared": True, "where": "arm=1"},
    "double": {"answer": ["y", "second"], "treated": "arm", "direct": "admits"},
    "items": {"answer": "y", "treated": "arm", "treated_value": [1, 2], "control_value": 0},
}
SAMPLES = {
    "simple": {},
    "blocks": {"blocks": "block"},
    "strata": {"strata": "block"},
    "clusters": {"weights": "weight", "strata": "block", "cluster": "cluster"},
    "replicates": {"weights": "weight", "blocks": "block"},
}
LIMITS = {"open": {}, "list": {"list_length": 4}, "cap": {"top_code": 3}}


def frame_of(design, sample, limits):
    rng = np.random.default_rng(22)
    population, cluster = rng.choice(3, SIZE, p=SHARES), rng.integers(24, size=SIZE)
    block = cluster % 2
    # The blocks have no effect if the analysis is not told of them. In the shared design, the
    # populations must have the same neutral answers, and so the same mix of blocks.
    is_shared = "shared" in DESIGNS[design]
    by_block = block * (sample != "simple")
    by_population = population * (not is_shared)
    uneven = 0 if design == "no control" and "blocks" not in SAMPLES[sample] else by_block
    arm = coin(rng, 0.35 + 0.1 * population + 0.2 * uneven, SIZE)
    if design == "items":
        arm *= 1 + coin(rng, 0.3 + 0.2 * population, SIZE)
    level = 0.2 + 0.08 * by_population + 0.2 * by_block
    first, second = (
        rng.binomial(4, level, (2, SIZE)) if limits == "list" else rng.poisson(3 * level, (2, SIZE))
    )
    yes = coin(rng, PREVALENCE[population] + OTHER_ITEM * (arm == 2), SIZE)
    skipping = 0.1 * population + 0.2 * by_block * (not is_shared or "blocks" in SAMPLES[sample])
    frame = {"p": np.array(LABELS)[population], "arm": arm, "block": block, "cluster": cluster}
    for name, answers in {
        "y": first + yes * (arm > 0),
        "second": second + yes * (arm == 0),
    }.items():
        answers = np.minimum(answers, LIMITS[limits].get("top_code", 99))
        frame[name] = np.where(coin(rng, skipping, SIZE), np.nan, answers)
    return frame | {"admits": yes * coin(rng, ADMITTED, SIZE), "weight": rng.gamma(9, 1, SIZE)}


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("design", DESIGNS)
def test_the_truth_is_recovered_or_the_call_is_refused(design, sample, limits):
    frame = frame_of(design, sample, limits)
    options = DESIGNS[design] | SAMPLES[sample] | LIMITS[limits]
    if sample == "replicates":
        replicates, scales = jackknife(frame["weight"], frame["block"], frame["cluster"])
        frame, options = frame | replicates, options | scales
    whole = ic.Survey.from_frame(frame, population="p", **options)
    survey, family = (
        whole.item(1) if whole.items else whole,
        "binomial" if limits == "list" else "poisson",
    )

    def check(methods, call, truth, of=survey):
        """Checks that the interval covers the truth, or that the call is refused for its reason.

        A normal interval would be too narrow, because few clusters give few degrees of freedom.
        """
        reasons = list(filter(None, map(data_of(of).features.why_not, methods)))
        if reasons:
            with pytest.raises(ic.InputError) as refusal:
                call()
            assert str(refusal.value) == reasons[0]
        else:
            low, high = call().confidence_interval(1 - FALSE_ALARM)
            assert low < truth < high < low + 0.7, methods

    difference = PREVALENCE[1] - PREVALENCE[0]
    check(["prevalence"], lambda: ic.prevalence(survey)["c"], PREVALENCE[2])
    check(["prevalence"], lambda: ic.prevalence(survey).overall, SHARES @ PREVALENCE)
    for method in ("corrected", "t", "restricted", "likelihood-ratio"):
        named = {"restricted": "negbin", "likelihood-ratio": family}.get(method)
        check(
            [method], functools.partial(ic.compare, survey, method=method, family=named), difference
        )
    check(["bounds"], lambda: ic.bounds(survey, floor=False, ceiling=False)["a"], PREVALENCE[0])
    check(["direct_gap"], lambda: ic.direct_gap(survey).gap["b"], (1 - ADMITTED) * PREVALENCE[1])
    check(["combined"], lambda: ic.combined(survey)["b"], PREVALENCE[1])
    check(["compare_items"], lambda: ic.compare_items(whole), OTHER_ITEM, of=whole)
    if design != "no control":
        columns = {name: value for name, value in options.items() if name != "direct"}
        for model in ("linear", "logistic"):
            fit = functools.partial(ic.regress, "p", frame, model=model, **columns)
            check([model], lambda fit=fit: fit().adjusted_difference(), difference, of=whole)
