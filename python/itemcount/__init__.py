"""Surveys with sensitive questions, by the Poisson and negative binomial item count techniques."""

from ._analysis.compare import Comparison, compare
from ._analysis.estimate import Estimate
from ._analysis.fit import Fit, fit
from ._analysis.prevalence import Prevalences, prevalence
from ._analysis.several import Homogeneity, Pairwise, homogeneity, pairwise
from ._core import VERSION as __version__
from ._data.counts import Counts
from ._data.neutral import Empirical, NegativeBinomial, Poisson
from ._data.survey import Survey
from ._errors import InputError, ModelWarning
from ._planning.design import Design
from ._planning.power import power
from ._simulation.estimates import SimulatedEstimates, simulate_estimates
from ._simulation.paper import reproduce_paper
from ._simulation.power import SimulatedPower, simulate_power
from ._simulation.sweep import sweep
from ._table import Table
