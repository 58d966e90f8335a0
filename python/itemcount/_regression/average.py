"""A regression's fitted prevalence, averaged over its respondents or over subgroups of them."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._analysis.direct import lacking_note, where_possible
from .._analysis.estimate import (
    SHOWN,
    ByPopulation,
    Estimate,
    estimate_from,
    inflation_note,
    plot_estimates,
)
from .._base.checks import listing, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import canonical
from .._base.types import Floats, Ints, Label
from .._input.options import as_values
from .._input.rows import LeftOut
from .._model.layout import Layout
from .._output.report import Block, Figure, Report, frozen
from .._survey.populations import Populations, crossed
from .._survey.respondents import rows_by_code
from . import covariates
from .model import FittedModel
from .read import Participants
from .shares import Share


class FittedShare(NamedTuple):
    """A mean of fitted values, and its gradient in the model's coefficients."""

    value: float
    gradient: Floats


def share_estimate(
    core: _core.RegressionFit, model: str, share: FittedShare, level: float
) -> Estimate:
    estimate = estimate_from(core.derived(*share), level)
    return estimate if model == "linear" else Share(**vars(estimate))


@dataclasses.dataclass(frozen=True, eq=False)
class Subgroups:
    """The respondents of a regression, divided by some of its covariates."""

    populations: Populations
    rows: Mapping[Label, Ints]
    left_out: tuple[LeftOut, ...] = ()

    @classmethod
    def by(cls, by: Any, names: Sequence[str], people: Participants) -> Subgroups:
        """Divides the respondents by the covariates in `by`, which must be among the `names`."""
        rows = np.flatnonzero(people.has_covariates)
        columns = list(
            dict.fromkeys(
                _covariate(wanted, names) for wanted in ([] if by is None else as_values(by))
            )
        )
        if not columns:
            return cls(Populations(), {"all": rows})
        levels = (
            covariates.levels(name, covariates.take(people.covariates[name], rows))
            for name in columns
        )
        subgroup, by_label = crossed(
            columns, ((one.codes, one.labels) for one in levels), len(rows)
        )
        members = (rows[positions] for positions in rows_by_code(subgroup, len(by_label)))
        return cls(Populations(tuple(columns), by_label), dict(zip(by_label, members, strict=True)))

    @cached_property
    def layout(self) -> Layout:
        return Layout.classic(*self.rows)

    def name_of(self, population: Label) -> str:
        return self.populations.display_name(population)

    def report(
        self,
        title: str,
        body: Iterable[Block],
        *,
        figures: Sequence[Figure] = (),
        methods: Sequence[str] = (),
    ) -> Report:
        body = list(map(self.populations.with_column_names, body))
        return Report(title, body, figures=figures, methods=methods)


def _covariate(wanted: Any, names: Sequence[str]) -> str:
    for name in names:
        if canonical(name) == canonical(wanted):
            return name
    raise InputError(
        f"by={show(wanted)} is not a covariate of the prevalence (the model has "
        f"{listing(names) or 'none'}); add it to the formula, so that the fitted prevalence can "
        "differ between its subgroups"
    )


def mean_shares(
    core: _core.RegressionFit, columns: Sequence[Floats], people: Participants, subgroups: Subgroups
) -> dict[Label, FittedShare]:
    """Each subgroup's mean fitted value. The `columns` have a row for each of the `people`."""
    weights = people.weights
    return {
        label: FittedShare(
            *core.mean_prevalence([column[rows] for column in columns], weights[rows])
        )
        for label, rows in subgroups.rows.items()
    }


def columns_for(fit: FittedModel, people: Participants) -> list[Floats]:
    """The prevalence's model matrix for everyone, including those who were only asked directly."""
    if len(people.has_item_count) != len(fit.specification.answers):
        fit.require_rebuildable()
    return fit.sensitive.columns(people.covariates, len(people.has_item_count))


@frozen
class Averages(ByPopulation[Estimate]):
    """A regression's fitted prevalence, averaged over each subgroup of the respondents.

    It is a mapping from each subgroup to an `Estimate`. Without subgroups, the only key is "all".
    """

    _data: Subgroups = dataclasses.field(compare=False)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the averages with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(self._by_display_name(), "Average fitted prevalence", ax)

    def _row_for(self, population: Label) -> dict[str, Any]:
        return super()._row_for(population) | {"respondents": len(self._data.rows[population])}

    def _report(self) -> Report:
        return self._data.report(
            "Fitted prevalence, averaged over the respondents",
            [
                self._summary_table(*SHOWN, "respondents"),
                *inflation_note(estimate.inflation for estimate in self.values()),
                *lacking_note(self._data, self._entries.lacking),
            ],
        )


def averages(fit: FittedModel, people: Participants, by: Any, level: float) -> Averages:
    specification = fit.specification
    subgroups = Subgroups.by(by, specification.sensitive.variables, people)
    shares = mean_shares(fit.core, columns_for(fit, people), people, subgroups)

    def estimate(label: Label) -> Estimate:
        return share_estimate(fit.core, specification.model, shares[label], level)

    return Averages(where_possible(subgroups, estimate), subgroups, level)
