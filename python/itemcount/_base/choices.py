"""The allowed values of options. The command line reads them here without importing NumPy."""

from typing import Literal, get_args

Alternative = Literal["two-sided", "greater", "less"]
Family = Literal["poisson", "negbin", "binomial", "betabinomial"]
Estimator = Literal["moments", "ml"]
Algorithm = Literal["global", "em"]
Method = Literal["corrected", "t", "restricted", "likelihood-ratio"]
TMethod = Literal["corrected", "t"]
PlannedMethod = Literal["corrected", "t", "restricted", "homogeneity", "pairwise", "direct-gap"]
SimulatedMethod = Literal[Method, "homogeneity", "pairwise", "direct-gap"]
Randomise = Literal["people", "balanced", "clusters"]
Model = Literal["linear", "logistic", "ml"]
SingleCluster = Literal["refuse", "adjust"]

ALTERNATIVES = get_args(Alternative)
FAMILY_NAMES = get_args(Family)
ESTIMATORS = get_args(Estimator)
ALGORITHMS = get_args(Algorithm)
COMPARING_METHODS = get_args(Method)
T_METHODS = get_args(TMethod)
PLANNED_METHODS = get_args(PlannedMethod)
SIMULATED_METHODS = get_args(SimulatedMethod)
RANDOMISATIONS = get_args(Randomise)
MODEL_NAMES = get_args(Model)
SINGLE_CLUSTER = get_args(SingleCluster)
