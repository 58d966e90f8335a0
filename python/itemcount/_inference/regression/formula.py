"""From a formula and covariates to a standardised model matrix. formulaic reads the formula."""

import ast
import functools
import math
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._checks import listing, show
from ..._errors import InputError
from ..._extras import optional
from ..._types import Floats
from .covariates import MAX_TERMS, Categories, Covariate

MAX_CELLS = 5 * 10**8
INTERCEPT = "Intercept"
_QUOTED = re.compile(r"""`(.*?)`|\bQ\(['"](.*?)['"]\)""")
_WARNINGS = threading.Lock()
"""The warning filters are global, and two threads would restore each other's."""


class Side(NamedTuple):
    """The right-hand side of a formula."""

    text: str
    parsed: Any
    variables: tuple[str, ...]
    plain: bool
    """Whether it is an intercept and bare columns, which need no evaluation."""


@contextmanager
def _evaluating(text: str) -> Iterator[None]:
    """A formula holds the user's own Python, which may raise anything."""
    try:
        with _WARNINGS, warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter(
                "error", optional("formulaic.errors", "regress").DataMismatchWarning
            )
            yield
    except (ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"cannot use the formula {show(text)}: {str(error).partition(chr(10))[0]}"
        ) from error


@functools.lru_cache(maxsize=64)
def parse(text: str) -> tuple[str | None, Side]:
    """The answer's column, if the formula has a left-hand side, and the right-hand side."""
    with _evaluating(text):
        formula = optional("formulaic", "regress").Formula(text)
        left = [factor for term in getattr(formula, "lhs", ()) for factor in term.factors]
        right = getattr(formula, "rhs", formula)
        factors = [factor for term in right for factor in term.factors]
        variables = tuple(dict.fromkeys(name for factor in factors for name in _columns(factor)))
    if len(left) > 1 or any(factor.eval_method.value != "lookup" for factor in left):
        raise InputError(
            f"the left of the formula {show(text)} must be the column of answers, unchanged"
        )
    if not factors:
        raise InputError(f"the formula {show(text)} has no terms; write 1 for an intercept alone")
    plain = [factor.expr for factor in factors] == ["1", *variables] and len(factors) == len(right)
    return left[0].expr if left else None, Side(text, right, variables, plain)


def _columns(factor: Any) -> list[str]:
    """The columns in a factor. formulaic's own list misses those inside `center` or `bs`."""
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    nodes = list(ast.walk(ast.parse(_QUOTED.sub("0", factor.expr))))
    callers = [
        getattr(node, "func", None) or getattr(node, "value", None)
        for node in nodes
        if isinstance(node, ast.Call | ast.Attribute)
    ]
    provided = optional("formulaic.transforms", "regress").TRANSFORMS
    names = [
        node.id
        for node in nodes
        if isinstance(node, ast.Name)
        and not (node.id in provided and (node in callers or node.id[0].isupper()))
    ]
    return [*names, *(first or second for first, second in _QUOTED.findall(factor.expr))]


class Terms(NamedTuple):
    """Builds one side's matrix, with a row for each term and a column for each respondent.

    The terms are standardised, so that the fits' tolerances mean the same on any scale.
    """

    side: Side
    spec: Any
    names: tuple[str, ...]
    centre: Floats
    scale: Floats

    @classmethod
    def fitted(
        cls, side: Side, covariates: Mapping[str, Covariate], count: int
    ) -> tuple["Terms", Floats]:
        for name in side.variables:
            if isinstance(covariates[name], Categories) and _width(name, covariates) == 1:
                raise InputError(
                    f"{show(name)} has only one category in the rows used; leave it out"
                )
        # Before any matrix is built: a measurement inside C() may have a category for each row.
        widths = (
            math.prod(_width(f.expr, covariates) for f in term.factors) for term in side.parsed
        )
        _require_small(sum(widths), count)
        spec, names, matrix = _build(side, None, covariates, count)
        _require_small(len(names), count)
        centre = matrix.mean(axis=1) if INTERCEPT in names else np.zeros(len(names))
        centre[[name == INTERCEPT for name in names]] = 0
        matrix -= centre[:, None]
        scale = np.sqrt(np.einsum("ij,ij->i", matrix, matrix) / count)
        constant = [
            name for name, s, c in zip(names, scale, centre, strict=True) if s <= 1e-13 * abs(c)
        ]
        if constant:
            raise InputError(
                f"the term {listing(constant)} is constant, and so collinear; leave it out"
            )
        matrix *= 1 / scale[:, None]
        return cls(side, spec, names, centre, scale), matrix

    def matrix(self, covariates: Mapping[str, Covariate], count: int) -> Floats:
        raw = _build(self.side, self.spec, covariates, count)[2]
        raw -= self.centre[:, None]
        raw /= self.scale[:, None]
        return raw

    @property
    def to_original(self) -> Floats:
        """The matrix that takes standardised coefficients to those of the terms as written."""
        back = np.diag(1 / self.scale)
        if INTERCEPT in self.names:
            back[self.names.index(INTERCEPT)] -= self.centre / self.scale
        return back


def _inside_c(expression: str) -> str | None:
    """The column that a factor such as C(wave) makes categorical."""
    inside = expression.removeprefix("C(").partition(",")[0].rstrip(")").strip("` ")
    return inside if expression.startswith("C(") else None


def _width(expression: str, covariates: Mapping[str, Covariate]) -> int:
    values = covariates.get(_inside_c(expression) or expression)
    if isinstance(values, Categories):
        return len(values.labels)
    return len(np.unique(values)) if values is not None and _inside_c(expression) else 1


def _require_small(terms: int, count: int) -> None:
    if terms > 2 * MAX_TERMS or terms * count > MAX_CELLS:
        raise InputError(
            f"the formula gives about {terms:,} terms for {count:,} rows, beyond the limits of "
            f"{2 * MAX_TERMS} terms and {MAX_CELLS:,} cells; use fewer terms or categories"
        )


def _build(
    side: Side, spec: Any, covariates: Mapping[str, Covariate], count: int
) -> tuple[Any, tuple[str, ...], Floats]:
    if side.plain:
        # Evaluation by formulaic would take longer than the whole fit of a usual survey.
        columns: dict[str, Any] = {INTERCEPT: 1.0}
        for name in side.variables:
            values = covariates[name]
            if isinstance(values, Categories):
                columns |= {
                    f"{name}[T.{label}]": values.codes == i
                    for i, label in enumerate(values.labels)
                    if i
                }
            else:
                columns[name] = values
        names, matrix = tuple(columns), np.empty((len(columns), count))
        for row, values in zip(matrix, columns.values(), strict=True):
            row[:] = values
    else:
        pandas = optional("pandas", "regress")
        frame = {
            name: pandas.Categorical.from_codes(c.codes, c.labels)
            if isinstance(c, Categories)
            else _as_written(name, c, side)
            for name, c in covariates.items()
            if name in side.variables
        }
        with _evaluating(side.text):
            built = (spec or side.parsed).get_model_matrix(
                pandas.DataFrame(frame, index=range(count)),
                context={},
                output="numpy",
                na_action="ignore",
            )
            spec, matrix = (
                built.model_spec,
                np.array(np.asarray(built).T, dtype=np.float64, order="C"),
            )
        names = tuple(spec.column_names)
    if not side.plain and not (finite := (abs(matrix) < 1e100).all(axis=1)).all():
        raise InputError(
            f"the term {show(names[int(finite.argmin())])} is not a finite number in every row"
        )
    return spec, names, matrix


def _as_written(name: str, values: Floats, side: Side) -> Any:
    """So that C(wave) has the levels 1 and 2, not 1.0 and 2.0."""
    categorical = any(_inside_c(f.expr) == name for term in side.parsed for f in term.factors)
    return (
        values.astype(np.int64)
        if categorical and (values == values.round()).all() and abs(values).max() < 1e15
        else values
    )
