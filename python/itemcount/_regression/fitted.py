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


class Built(NamedTuple):
    """A specification's terms, with their columns. Those are large, so a fit does not keep them."""

    neutral: Terms
    sensitive: Terms
    neutral_columns: list[Floats]
    sensitive_columns: list[Floats]

    @classmethod
    def of(cls, specification: Specification) -> "Built":
        specification.require_estimable()
        sample, count = specification.covariates, len(specification.answers)
        sensitive, columns = Terms.fitted(specification.sensitive, sample, count)
        neutral, own = sensitive, columns
        if (side := specification.neutral_by_question) != specification.sensitive:
            neutral, own = Terms.fitted(side, sample, count)
        return cls(neutral, sensitive, own, columns)


class Fitted(Cached):
    """The core's fit is not pickled. It is found again, to the same bits, when next needed."""

    def __init__(self, specification: Specification, built: Built) -> None:
        self.specification = specification
        self.neutral, self.sensitive = built.neutral, built.sensitive
        vars(self)["core"] = self._fit(built.neutral_columns, built.sensitive_columns)

    @cached_property
    def core(self) -> _core.RegressionFit:
        sample, count = self.specification.covariates, len(self.specification.answers)
        return self._fit(self.neutral.columns(sample, count), self.sensitive.columns(sample, count))

    @cached_property
    def tied_to_sample(self) -> dict[str, list[str]]:
        given = self.specification
        return self.sensitive.tied_to_sample(given.covariates, len(given.answers))

    @property
    def own_dispersions(self) -> bool:
        given = self.specification
        return given.named and given.population in given.neutral.variables

    def _fit(self, neutral: list[Floats], sensitive: list[Floats]) -> _core.RegressionFit:
        given = self.specification
        problem = core_arguments.RegressionProblem(
            model=MODELS[given.model].core,
            answers=given.answers,
            treated=given.treated.astype(np.float64),
            neutral=None if self.neutral is self.sensitive else self.neutral.core(neutral),
            sensitive=self.sensitive.core(sensitive),
            population=given.populations.codes,
            absorbed=given.absorbed,
            list_lengths=given.fitted_lengths,
            answer_model=given.form,
            dispersion_by_population=self.own_dispersions,
        )
        return _core.RegressionFit(problem, None if given.sampling is None else given.sampling.core)
