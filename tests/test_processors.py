"""Results have the same bits whichever instructions the core and the system's libraries choose."""

import os
import platform
import subprocess
import sys

import pandas as pd
import pytest
from support import respondents

SCRIPT = """
import sys, warnings
import itemcount as ic

warnings.simplefilter("ignore")
for seed in range(40):
    survey = ic.Design.shared((0.2, 0.4), ic.NegativeBinomial(2, 3)).draw(300, rng=seed)
    for family in ("poisson", "negbin"):
        fit = ic.fit(survey, family=family)
        ratio = ic.compare(survey, method="likelihood-ratio", family=family)
        print(fit.loglik, dict(fit.prevalence), fit.goodness_of_fit.statistic, ratio.statistic)
for design in ({}, {"weights": "weight", "cluster": "psu"}):
    options = {"treated": "treated", "model": "ml", "family": "negbin", **design}
    fit = ic.regress("answer ~ region + age", sys.argv[1], **options)
    found = [*fit.sensitive.values(), *fit.neutral.values(), fit.adjusted_difference("region")]
    print(fit.loglik, [(each.estimate, each.standard_error, each.df) for each in found])
pair = ic.Paired(ic.Poisson(1), ic.Poisson(2))
for design in (ic.Design.classic((0.2, 0.4), pair.first), ic.Design.double((0.2, 0.4), pair)):
    for settings in ({}, {"cluster_size": 6}, {"cluster_size": 6, "response_rate": 0.5}):
        options = {"fieldwork": ic.Fieldwork(**settings), "replicates": 300, "rng": 1}
        print(ic.simulate_estimates(design, 480, **options).table["mse"])
"""
OLD_PROCESSORS = [
    {"ITEMCOUNT_VECTOR_BITS": "256"},
    {
        "ITEMCOUNT_VECTOR_BITS": "128",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX2,-FMA,-FMA4",
    },
]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it masks features of x86-64 from glibc")
def test_results_do_not_follow_the_processor(tmp_path):
    pd.DataFrame(respondents(1, 4000, dispersion=0.3)).to_csv(path := tmp_path / "survey.csv")
    usual, *older = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, path], env=os.environ | more, text=True
        )
        for more in ({}, *OLD_PROCESSORS)
    )
    assert len(usual.splitlines()) == 88
    assert older == [usual, usual]
