"""Likelihoods give the same bits whichever instructions the system's libraries choose.

The core's own choice of vector instructions has its test in `src/likelihood/global.rs`.
"""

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
"""
OLD_PROCESSOR = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX2,-FMA,-FMA4"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it masks features of x86-64 from glibc")
def test_results_do_not_follow_the_processor(tmp_path):
    pd.DataFrame(respondents(1, 4000, dispersion=0.3)).to_csv(path := tmp_path / "survey.csv")
    usual, masked = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, path], env=os.environ | more, text=True
        )
        for more in ({}, OLD_PROCESSOR)
    )
    assert len(usual.splitlines()) == 82
    assert usual == masked
