"""Surveys with sensitive questions, by the Poisson and negative binomial item count techniques."""

import importlib
from typing import TYPE_CHECKING

# A name's module is imported when the name is first used, so that the command line starts at once.
_MODULES = {
    "_analysis.analyze": ["Analysis", "analyze"],
    "_analysis.compare": ["Comparison", "compare"],
    "_analysis.diagnose": ["Diagnosis", "diagnose"],
    "_analysis.direct": ["DirectGap", "direct_gap"],
    "_analysis.estimate": ["Estimate"],
    "_analysis.fit": ["Fit", "fit"],
    "_analysis.prevalence": ["Prevalences", "prevalence"],
    "_analysis.several": ["Homogeneity", "Pairwise", "homogeneity", "pairwise"],
    "_data.counts": ["Counts"],
    "_data.neutral": ["Empirical", "NegativeBinomial", "Poisson"],
    "_data.survey": ["Survey"],
    "_errors": ["InputError", "ModelWarning"],
    "_planning.allocation": ["allocate", "compromise"],
    "_planning.choice": ["DesignChoice", "compare_designs"],
    "_planning.design": ["Design"],
    "_planning.plan": ["Plan"],
    "_planning.power": ["power"],
    "_planning.privacy": ["Privacy", "QuestionChoice", "compare_questions", "privacy"],
    "_planning.sample_size": ["detectable_difference", "sample_size"],
    "_regression.regress": ["regress"],
    "_regression.result": ["Regression"],
    "_simulation.estimates": ["SimulatedEstimates", "simulate_estimates"],
    "_simulation.paper": ["reproduce_paper"],
    "_simulation.power": ["SimulatedPower", "simulate_power"],
    "_simulation.sweep": ["sweep"],
    "_table": ["Table"],
    "_core": ["__version__"],
}

if TYPE_CHECKING:
    from ._analysis.analyze import Analysis as Analysis
    from ._analysis.analyze import analyze as analyze
    from ._analysis.compare import Comparison as Comparison
    from ._analysis.compare import compare as compare
    from ._analysis.diagnose import Diagnosis as Diagnosis
    from ._analysis.diagnose import diagnose as diagnose
    from ._analysis.direct import DirectGap as DirectGap
    from ._analysis.direct import direct_gap as direct_gap
    from ._analysis.estimate import Estimate as Estimate
    from ._analysis.fit import Fit as Fit
    from ._analysis.fit import fit as fit
    from ._analysis.prevalence import Prevalences as Prevalences
    from ._analysis.prevalence import prevalence as prevalence
    from ._analysis.several import Homogeneity as Homogeneity
    from ._analysis.several import Pairwise as Pairwise
    from ._analysis.several import homogeneity as homogeneity
    from ._analysis.several import pairwise as pairwise
    from ._core import __version__ as __version__
    from ._data.counts import Counts as Counts
    from ._data.neutral import Empirical as Empirical
    from ._data.neutral import NegativeBinomial as NegativeBinomial
    from ._data.neutral import Poisson as Poisson
    from ._data.survey import Survey as Survey
    from ._errors import InputError as InputError
    from ._errors import ModelWarning as ModelWarning
    from ._planning.allocation import allocate as allocate
    from ._planning.allocation import compromise as compromise
    from ._planning.choice import DesignChoice as DesignChoice
    from ._planning.choice import compare_designs as compare_designs
    from ._planning.design import Design as Design
    from ._planning.plan import Plan as Plan
    from ._planning.power import power as power
    from ._planning.privacy import Privacy as Privacy
    from ._planning.privacy import QuestionChoice as QuestionChoice
    from ._planning.privacy import compare_questions as compare_questions
    from ._planning.privacy import privacy as privacy
    from ._planning.sample_size import detectable_difference as detectable_difference
    from ._planning.sample_size import sample_size as sample_size
    from ._regression.regress import regress as regress
    from ._regression.result import Regression as Regression
    from ._simulation.estimates import SimulatedEstimates as SimulatedEstimates
    from ._simulation.estimates import simulate_estimates as simulate_estimates
    from ._simulation.paper import reproduce_paper as reproduce_paper
    from ._simulation.power import SimulatedPower as SimulatedPower
    from ._simulation.power import simulate_power as simulate_power
    from ._simulation.sweep import sweep as sweep
    from ._table import Table as Table
else:
    __all__ = sorted(name for names in _MODULES.values() for name in names if name[0] != "_")

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                value = globals()[name] = getattr(
                    importlib.import_module(f".{module}", __name__), name
                )
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
