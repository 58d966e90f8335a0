"""A specification, fitted by the core."""

from functools import cached_property

import numpy as np

from ... import _core, _structs
from ..._model.cached import Cached
from ..._types import Floats
from .specification import MODELS, Specification
from .terms import Terms


class Fitted(Cached):
    """The core's fit is not pickled. It is found again, to the same bits, when next needed."""

    def __init__(self, specification: Specification) -> None:
        specification.require_estimable()
        self.specification = specification
        sample, count = specification.covariates, len(specification.answers)
        self.sensitive, sensitive = Terms.fitted(specification.sensitive, sample, count)
        self.neutral, neutral = self.sensitive, sensitive
        if (side := specification.neutral_by_question) != specification.sensitive:
            self.neutral, neutral = Terms.fitted(side, sample, count)
        vars(self)["core"] = self._fit(neutral, sensitive)

    @cached_property
    def core(self) -> _core.Regression:
        return self._fit(self.columns(self.neutral), self.columns(self.sensitive))

    @cached_property
    def tied_to_sample(self) -> dict[str, list[str]]:
        given = self.specification
        return self.sensitive.tied_to_sample(given.covariates, len(given.answers))

    @property
    def own_dispersions(self) -> bool:
        given = self.specification
        return given.named and given.population in given.neutral.variables

    def columns(self, terms: Terms) -> list[Floats]:
        return terms.columns(self.specification.covariates, len(self.specification.answers))

    def _fit(self, neutral: list[Floats], sensitive: list[Floats]) -> _core.Regression:
        given = self.specification
        problem = _structs.Problem(
            model=MODELS[given.model].core,
            answers=given.answers,
            treated=given.treated.astype(np.float64),
            neutral=None if self.neutral is self.sensitive else self.neutral.core(neutral),
            sensitive=self.sensitive.core(sensitive),
            population=given.populations.codes,
            absorbed=given.absorbed,
            lengths=given.fitted_lengths,
            form=given.form,
            own_dispersions=self.own_dispersions,
        )
        return _core.Regression(problem, None if given.sampling is None else given.sampling.core)
