"""The words that options take. The command line reads them here without importing NumPy."""

from typing import Literal, TypeAlias, get_args

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
Family: TypeAlias = Literal["poisson", "negbin", "binomial", "betabinomial"]
Estimator: TypeAlias = Literal["moments", "ml"]
Algorithm: TypeAlias = Literal["global", "em"]
Method: TypeAlias = Literal["corrected", "t", "restricted", "likelihood-ratio"]
TMethod: TypeAlias = Literal["corrected", "t"]
PlannedMethod: TypeAlias = Literal["corrected", "t", "restricted", "homogeneity"]
SimulatedMethod: TypeAlias = Literal[Method, "homogeneity"]
Model: TypeAlias = Literal["linear", "logistic", "ml"]
SingleCluster: TypeAlias = Literal["refuse", "adjust"]

ALTERNATIVES = get_args(Alternative)
FAMILY_NAMES = get_args(Family)
ESTIMATORS = get_args(Estimator)
ALGORITHMS = get_args(Algorithm)
COMPARING_METHODS = get_args(Method)
T_METHODS = get_args(TMethod)
PLANNED_METHODS = get_args(PlannedMethod)
SIMULATED_METHODS = get_args(SimulatedMethod)
MODEL_NAMES = get_args(Model)
SINGLE_CLUSTER = get_args(SingleCluster)
