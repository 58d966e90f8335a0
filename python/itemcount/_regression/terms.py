"""From one side of a formula, and covariates, to the terms' columns. formulaic builds them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base import core_arguments
from .._base.checks import show
from .._base.errors import InputError, optional
from .._base.types import Floats
from .covariates import MAX_CATEGORIES, Categories, Covariate, rows_of
from .formula import (
    FormulaSide,
    columns_in,
    evaluating,
    is_code,
    is_lookup,
    made_categorical,
    variables_of,
)

MAX_TERMS = 2 * MAX_CATEGORIES
MAX_CELLS = 5 * 10**8
INTERCEPT = "Intercept"


class Terms(NamedTuple):
    """Builds the same terms for any rows."""

    side: FormulaSide
    spec: Any
    """formulaic's, or None if each term is the intercept or a measurement as it stands."""
    names: tuple[str, ...]

    @classmethod
    def fitted(
        cls, side: FormulaSide, covariates: Mapping[str, Covariate], count: int
    ) -> tuple["Terms", list[Floats]]:
        for name in side.variables:
            covariate = covariates[name]
            if isinstance(covariate, Categories) and len(covariate.labels) == 1:
                raise InputError(
                    f"{show(name)} has only one category in the rows used; leave it out"
                )
        if side.is_bare(INTERCEPT):
            raise InputError(f"a column named {INTERCEPT!r} would hide the intercept; rename it")
        # Before anything is built: a measurement inside C() may have a category for each row.
        widths = (math.prod(_width(f, covariates) for f in term.factors) for term in side.terms)
        _require_small(sum(widths), count)
        if all(_is_plain(term, covariates) for term in side.terms):
            # formulaic would take longer over these than a small fit takes.
            names = sorted(map(_name, side.terms), key=lambda name: name != INTERCEPT)
            terms = cls(side, None, tuple(names))
            return terms, terms.columns(covariates, count)
        formula = optional("formulaic", "regress").Formula(list(side.terms))
        spec, columns = _build(side, formula, covariates, count)
        _require_small(len(columns), count)
        return cls(side, spec, tuple(spec.column_names)), columns

    def columns(self, covariates: Mapping[str, Covariate], count: int) -> list[Floats]:
        if self.spec is None:
            available: dict[str, Any] = {**covariates, INTERCEPT: np.ones(count)}
            return [np.ascontiguousarray(available[name], np.float64) for name in self.names]
        return _build(self.side, self.spec, covariates, count)[1]

    def core(self, columns: list[Floats]) -> core_arguments.ModelMatrix:
        intercept = self.names.index(INTERCEPT) if INTERCEPT in self.names else None
        return core_arguments.ModelMatrix(list(map(show, self.names)), intercept, columns)

    def positions(self, term: Any) -> list[int]:
        if self.spec is None:
            return [self.names.index(_name(term))]
        return list(self.spec.term_indices[term])

    def tied_to_sample(self, sample: Mapping[str, Covariate], count: int) -> dict[str, list[str]]:
        """The terms whose value in a row depends on the other rows, each with its variables.

        formulaic remembers what its own transforms learn, but not a mean or a rank in the user's
        code. Such a term changes when an extreme row is built by itself.
        """
        code = [f.expr for f in self.side.factors if is_code(f) and not made_categorical(f)]
        names = {name for expression in code for name in columns_in(expression)}
        if not names:
            return {}
        values = [
            column.codes if isinstance(column, Categories) else column
            for column in map(sample.__getitem__, names)
        ]
        rows = {int(end(column)) for column in values for end in (np.argmin, np.argmax)}
        whole, changed = self.columns(sample, count), np.zeros(len(self.names), dtype=bool)
        for row in rows:
            alone = {
                name: rows_of(covariate, np.array([row])) for name, covariate in sample.items()
            }
            try:
                rebuilt = np.concatenate(self.columns(alone, 1))
            except InputError:
                return {text: list(columns_in(text)) for text in code}
            changed |= ~np.isclose(
                rebuilt, [column[row] for column in whole], rtol=1e-9, atol=1e-12
            )
        tied = (term for term in self.side.terms if changed[self.positions(term)].any())
        return {str(term): variables_of(term) for term in tied}


def _is_plain(term: Any, covariates: Mapping[str, Covariate]) -> bool:
    factor, *others = term.factors
    if others or not is_lookup(factor):
        return not others and factor.expr == "1"
    return not isinstance(covariates[factor.expr], Categories)


def _name(plain: Any) -> str:
    return next(iter(variables_of(plain)), INTERCEPT)


def _width(factor: Any, covariates: Mapping[str, Covariate]) -> int:
    inside = made_categorical(factor)
    values = covariates.get(inside or factor.expr)
    if isinstance(values, Categories):
        return len(values.labels)
    return len(np.unique(values)) if values is not None and inside else 1


def _require_small(terms: int, count: int) -> None:
    if terms > MAX_TERMS or terms * count > MAX_CELLS:
        raise InputError(
            f"the formula gives about {terms:,} terms for {count:,} rows, beyond the limits of "
            f"{MAX_TERMS} terms and {MAX_CELLS:,} cells; use fewer terms or categories, or "
            "absorb= for fixed effects"
        )


def _build(
    side: FormulaSide, spec: Any, covariates: Mapping[str, Covariate], count: int
) -> tuple[Any, list[Floats]]:
    pandas, frame = optional("pandas", "regress"), {}
    categorical = set(map(made_categorical, side.factors))
    for name in side.variables:
        covariate = covariates[name]
        if isinstance(covariate, Categories):
            frame[name] = pandas.Categorical.from_codes(covariate.codes, covariate.labels)
        elif (
            name in categorical
            and (covariate == covariate.round()).all()
            and abs(covariate).max() < 1e15
        ):
            frame[name] = covariate.astype(
                np.int64
            )  # So that the levels are 1 and 2, not 1.0 and 2.0.
        else:
            frame[name] = covariate
    with evaluating(side.text):
        matrix = spec.get_model_matrix(
            pandas.DataFrame(frame, index=range(count), copy=False),
            context={},
            output="pandas",
            na_action="ignore",
        )
        columns = [
            np.ascontiguousarray(column.to_numpy(), np.float64) for _, column in matrix.items()
        ]
    return matrix.model_spec, columns
