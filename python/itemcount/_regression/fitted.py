"""A specification, fitted by the core."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import core_arguments
from .._base.caching import Cached
from .._base.types import Floats
from .specification import MODELS, Specification
from .terms import Terms


class ModelMatrices(NamedTuple):
    """A specification's terms and their columns. The columns are large, so a fit drops them."""

    neutral: Terms
    sensitive: Terms
    neutral_columns: list[Floats]
    sensitive_columns: list[Floats]

    @classmethod
    def build(cls, specification: Specification) -> "ModelMatrices":
        specification.require_estimable()
        sample, count = specification.covariates, len(specification.answers)
        sensitive, columns = Terms.fitted(specification.sensitive, sample, count)
        neutral, neutral_columns = sensitive, columns
        if (side := specification.neutral_by_question) != specification.sensitive:
            neutral, neutral_columns = Terms.fitted(side, sample, count)
        return cls(neutral, sensitive, neutral_columns, columns)


class FittedModel(Cached):
    """The core's fit is not pickled. It is found again, to the same bits, when next needed."""

    def __init__(self, specification: Specification, matrices: ModelMatrices) -> None:
        self.specification = specification
        self.neutral, self.sensitive = matrices.neutral, matrices.sensitive
        vars(self)["core"] = self._fit(matrices.neutral_columns, matrices.sensitive_columns)

    @cached_property
    def core(self) -> _core.RegressionFit:
        sample, count = self.specification.covariates, len(self.specification.answers)
        return self._fit(self.neutral.columns(sample, count), self.sensitive.columns(sample, count))

    @cached_property
    def tied_to_sample(self) -> dict[str, list[str]]:
        specification = self.specification
        return self.sensitive.tied_to_sample(specification.covariates, len(specification.answers))

    @property
    def dispersion_by_population(self) -> bool:
        specification = self.specification
        return specification.named and specification.population in specification.neutral.variables

    def _fit(self, neutral: list[Floats], sensitive: list[Floats]) -> _core.RegressionFit:
        specification = self.specification
        problem = core_arguments.RegressionProblem(
            model=MODELS[specification.model].core,
            answers=specification.answers,
            treated=specification.treated.astype(np.float64),
            neutral=None if self.neutral is self.sensitive else self.neutral.core(neutral),
            sensitive=self.sensitive.core(sensitive),
            population=specification.populations.codes,
            absorbed=specification.absorbed,
            list_lengths=specification.fitted_lengths,
            answer_model=specification.form,
            dispersion_by_population=self.dispersion_by_population,
        )
        return _core.RegressionFit(
            problem, None if specification.sampling is None else specification.sampling.core
        )
