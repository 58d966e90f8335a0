"""A regression model: its specification, and its fit by the core."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.caching import Cached
from .._base.checks import counted, listing, show
from .._base.core_arguments import AnswerModel, ModelMatrix, RegressionProblem, ReplicateWeights
from .._base.errors import InputError
from .._base.labels import position
from .._base.types import Flags, Floats, Ints
from .._input.sampling_columns import renumbered
from .._model.families import FAMILIES, answer_model
from .._model.layout import Limits
from .._survey.sampling import Sampling
from . import covariates
from .covariates import Categories, Covariate
from .formula import FormulaSide, Terms

MIN_ANSWERS, ANSWERS_PER_COEFFICIENT = 10, 4


class ModelKind(NamedTuple):
    title: str
    core: _core.RegressionModel
    sensitive_scale: str
    neutral_scale: str
    takes_family: bool = False


_LOGS = ("log-odds of the prevalence", "log of the neutral mean")
MODELS = {
    "linear": ModelKind("Linear", _core.RegressionModel.Linear, "prevalence", "neutral mean"),
    "logistic": ModelKind("Logistic", _core.RegressionModel.Logistic, *_LOGS),
    "ml": ModelKind(
        "Maximum likelihood", _core.RegressionModel.Likelihood, *_LOGS, takes_family=True
    ),
}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Specification:
    model: str
    family: str | None
    sensitive: FormulaSide
    neutral: FormulaSide
    answers: Floats
    treated: Flags
    covariates: Mapping[str, Covariate]
    population: str | None = None
    """The covariate that identifies the populations, each of which has separate variances.

    It stays in the neutral mean unless the design is shared.
    """
    named: bool = False
    """Whether the population is known rather than guessed. Only then may the dispersions differ."""
    shared: bool = False
    sampling: Sampling | None = None
    absorbed: Ints | None = None
    lengths: Floats | None = None
    """For a list, the number of neutral items behind each answer."""
    top_code: int | None = None
    penalty: bool = False
    keeps_influence: bool = False
    """Whether the fit keeps the influence of each answer, which the direct gap needs."""
    question: str | None = None
    """In the double design, the covariate that says which question a row answers."""

    @property
    def neutral_by_question(self) -> FormulaSide:
        """The terms of the neutral mean, which in the double design are separate by question."""
        return self.neutral if self.question is None else self.neutral.within(self.question)

    @property
    def fitted_lengths(self) -> Floats | None:
        """The lists' lengths, if the neutral mean is the length times a logistic function."""
        counts = self.model == "linear" or (self.family and not FAMILIES[self.family].is_list)
        return None if counts else self.lengths

    @property
    def answer_model(self) -> AnswerModel:
        longest = None if self.lengths is None else int(self.lengths.max())
        return answer_model(self.family or "poisson", Limits(longest, self.top_code))

    @property
    def neutral_scale(self) -> str:
        listed = self.fitted_lengths is not None
        return "log-odds of a neutral item" if listed else MODELS[self.model].neutral_scale

    @property
    def dispersion_by_population(self) -> bool:
        return self.named and self.population in self.neutral.variables

    def fit(self, neutral: ModelMatrix | None, sensitive: ModelMatrix) -> _core.RegressionFit:
        """Without a `neutral` matrix, the neutral mean has the columns of the sensitive one."""
        problem = RegressionProblem(
            model=MODELS[self.model].core,
            answers=self.answers,
            treated=self.treated.astype(np.float64),
            neutral=neutral,
            sensitive=sensitive,
            population=self.populations.codes,
            absorbed=self.absorbed,
            list_lengths=self.fitted_lengths,
            prior=_core.Prior.Weak if self.penalty else _core.Prior.Flat,
            keeps_influence=self.keeps_influence,
            answer_model=self.answer_model,
            dispersion_by_population=self.dispersion_by_population,
        )
        return _core.RegressionFit(problem, None if self.sampling is None else self.sampling.core)

    def control_group(self) -> Specification:
        """The control group alone, with a model for its mean that assumes no family."""
        rows, lengths = np.flatnonzero(~self.treated), self.fitted_lengths
        return dataclasses.replace(
            self,
            model="linear" if self.model == "linear" else "logistic",
            family=None,
            answers=self.answers[rows],
            treated=self.treated[rows],
            covariates={name: covariates.take(one, rows) for name, one in self.covariates.items()},
            named=False,
            sampling=self.sampling
            and dataclasses.replace(self.sampling, blocks=None).subset(~self.treated),
            absorbed=None if self.absorbed is None else renumbered(self.absorbed[rows]),
            lengths=None if lengths is None else lengths[rows],
            top_code=None,
        )

    def find_population(self, column: str | None) -> str | None:
        """The covariate that `column` names, or else the only covariate if it has few values."""
        names = self.sensitive.variables
        if column is not None:
            return names[position("population, a covariate of the formula,", column, names)]
        lone = len(names) == 1 and covariates.has_few_values(self.covariates[names[0]])
        return names[0] if lone else None

    def likeliest_population(self) -> str | None:
        """The categorical covariate, if there is exactly one."""
        names = [n for n in self.sensitive.variables if isinstance(self.covariates[n], Categories)]
        return names[0] if len(names) == 1 else None

    def treats_as_population(self, name: str) -> bool:
        in_neutral = self.shared or self.neutral.has_main_effect(name)
        return in_neutral and not self._is_fitted_as_numeric(name)

    def with_population(self, name: str, *, named: bool = True) -> Specification:
        """Makes a covariate the population, which is categorical.

        Unless the design is shared, the covariate is also added to the neutral mean.
        """
        sample = dict(self.covariates)
        if self._is_fitted_as_numeric(name):
            sample[name] = covariates.levels(name, sample[name])
        neutral = self.neutral
        if not self.shared and not neutral.has_main_effect(name):
            neutral = neutral.plus(name)
        return dataclasses.replace(
            self, population=name, named=named, covariates=sample, neutral=neutral
        )

    def _is_fitted_as_numeric(self, name: str) -> bool:
        """Whether the covariate's codes would get one slope, instead of being categories."""
        return self.sensitive.is_bare(name) and covariates.is_continuous(self.covariates[name])

    @property
    def populations(self) -> Categories:
        if self.population is None:
            return Categories(np.zeros(len(self.answers), dtype=np.int64), ("all",))
        return covariates.levels(self.population, self.covariates[self.population])

    def population_of(self, new: Mapping[str, Covariate], count: int) -> Ints:
        """The position of each new row's population. An unseen number gets a neighbouring one."""
        if self.population is None:
            return np.zeros(count, dtype=np.int64)
        covariate = new[self.population]
        if isinstance(covariate, Categories):
            return covariate.codes
        return np.searchsorted(np.array(self.populations.labels[:-1]), covariate)

    def require_estimable(self) -> None:
        """Refuses a category that is absent from a group, or that lies in a single cluster."""
        sides = (
            ("control", ~self.treated, self.neutral),
            ("treatment", self.treated, self.sensitive),
        )
        for arm, inside, side in sides:
            if not inside.any():
                raise InputError(
                    f"the {arm} group is empty, but a regression needs both groups; check the "
                    "column of groups and any filter on the rows"
                )
            for name in side.variables:
                covariate = self.covariates[name]
                if isinstance(covariate, Categories):
                    counts = np.bincount(covariate.codes[inside], minlength=len(covariate.labels))
                    if not counts.all():
                        raise InputError(
                            f"the category {show(covariate.labels[counts.argmin()])} of "
                            f"{show(name)} does not occur in the {arm} group; merge it with "
                            "another category, or leave out its rows"
                        )
                self._require_clusters(name, inside, arm)

    def _require_clusters(self, name: str, inside: Flags, arm: str) -> None:
        """Refuses a category that lies in a single cluster.

        Only the population needs this check, because the core detects any other such term. With
        replicate weights the core cannot, so every covariate is checked.
        """
        if self.sampling is None:
            return
        covariate = self.covariates[name]
        replicated = isinstance(self.sampling.units, ReplicateWeights)
        if not replicated and name != self.population:
            return
        if not covariates.is_continuous(covariate):
            codes, labels, _ = covariates.levels(name, covariate)
            for code, label in enumerate(labels):
                rows = np.flatnonzero(inside & (codes == code))
                if rows.size:
                    self.sampling.cell(rows, f"the {arm} group of {name} = {show(label)}")


class ModelMatrices(NamedTuple):
    """A specification's terms and their columns. A fitted model does not keep the large columns."""

    neutral: Terms
    sensitive: Terms
    neutral_columns: list[Floats]
    sensitive_columns: list[Floats]

    @classmethod
    def build(cls, specification: Specification) -> ModelMatrices:
        specification.require_estimable()
        sample, count = specification.covariates, len(specification.answers)
        sensitive, columns = Terms.fitted(specification.sensitive, sample, count)
        neutral, neutral_columns = sensitive, columns
        if (side := specification.neutral_by_question) != specification.sensitive:
            neutral, neutral_columns = Terms.fitted(side, sample, count)
        treated = int(specification.treated.sum())
        require_enough("the treatment group", treated, len(columns))
        require_enough("the control group", count - treated, len(neutral_columns))
        return cls(neutral, sensitive, neutral_columns, columns)


def require_enough(subject: str, answers: int, coefficients: int) -> None:
    """Refuses a sample so small that the model could fit it almost exactly."""
    needed = max(MIN_ANSWERS, ANSWERS_PER_COEFFICIENT * coefficients)
    if answers < needed:
        raise InputError(
            f"{subject} has {counted(answers, 'answer')}, which is too few for standard errors of "
            f"{counted(coefficients, 'coefficient')}. This regression needs at least {needed:,}. "
            "Use fewer terms, or use prevalence and compare instead"
        )


class FittedModel(Cached):
    """A fitted model. Pickling drops the core's fit, which is recomputed exactly when needed."""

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

    def require_rebuildable(self, variable: str | None = None) -> None:
        """Refuses if a term cannot be built for new rows. A `variable` limits this to its terms."""
        tied = self.tied_to_sample.items()
        if terms := [term for term, used in tied if variable is None or variable in used]:
            raise InputError(
                f"the term {listing(terms)} depends on the rows that were fitted, so it cannot be "
                "rebuilt for other rows. Use center() or scale(), write the number into the "
                "formula, or compute the term as a column of the data"
            )

    def _fit(self, neutral: list[Floats], sensitive: list[Floats]) -> _core.RegressionFit:
        neutral_matrix = None if self.neutral is self.sensitive else self.neutral.core(neutral)
        return self.specification.fit(neutral_matrix, self.sensitive.core(sensitive))
