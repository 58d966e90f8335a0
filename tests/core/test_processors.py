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
from itemcount import _core

print(_core.vector_bits())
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
    estimates = [*fit.sensitive.values(), *fit.neutral.values(), fit.adjusted_difference("region")]
    print(fit.loglik, [(each.estimate, each.standard_error, each.df) for each in estimates])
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


def width_and_results(path, variables):
    """The width of the vectors that the core used, and the lines of results."""
    inherited = {name: os.environ[name] for name in os.environ if name != "ITEMCOUNT_VECTOR_BITS"}
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, path], env=inherited | variables, text=True
    )
    width, *results = printed.splitlines()
    return int(width), results


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it masks features of x86-64 from glibc")
def test_results_do_not_follow_the_processor(tmp_path):
    pd.DataFrame(respondents(1, 4000, dispersion=0.3)).to_csv(path := tmp_path / "survey.csv")
    (widest, usual), (middle, with_avx2), (narrowest, with_sse2) = (
        width_and_results(path, variables) for variables in ({}, *OLD_PROCESSORS)
    )
    assert (middle, narrowest) == (min(widest, 256), 128)
    assert len(usual) == 88
    assert with_avx2 == usual
    assert with_sse2 == usual
