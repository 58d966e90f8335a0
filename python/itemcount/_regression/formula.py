"""Parsing formulas and building their model matrices, with the formulaic package."""

import ast
import functools
import math
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._base import core_arguments
from .._base.checks import show
from .._base.errors import InputError, optional
from .._base.labels import canonical
from .._base.types import Flags, Floats
from .covariates import MAX_CATEGORIES, Categories, Covariate, rows_of

_QUOTED = re.compile(r"""`(.*?)`|\bQ\(['"](.*?)['"]\)""")
_NAMESPACES = ("np", "contr")
BACKTICKS = (
    "In a formula, put a column name that has spaces or symbols between backticks, as in `age "
    "group`"
)
_WARNINGS = threading.Lock()
"""Warning filters are global, so two threads must not change them at the same time."""


class FormulaSide(NamedTuple):
    """The right-hand side of a formula."""

    text: str
    terms: tuple[Any, ...]
    variables: tuple[str, ...]

    @classmethod
    def from_terms(cls, text: str, terms: Iterable[Any]) -> FormulaSide:
        terms = tuple(terms)
        return cls(
            text, terms, tuple(dict.fromkeys(name for t in terms for name in variables_of(t)))
        )

    @property
    def factors(self) -> list[Any]:
        return [factor for term in self.terms for factor in term.factors]

    def is_bare(self, name: str) -> bool:
        """Whether the column appears in any term without a transformation."""
        return any(is_lookup(factor) and factor.expr == name for factor in self.factors)

    def has_main_effect(self, name: str) -> bool:
        return any(variables_of(term) == [name] for term in self.terms)

    def plus(self, name: str) -> FormulaSide:
        added = [term for term in parse(f"`{name}`")[1].terms if variables_of(term)]
        return FormulaSide.from_terms(self.text, [*self.terms, *added])

    def within(self, name: str) -> FormulaSide:
        """The same terms, with separate coefficients for each of a column's categories."""
        (outer,) = parse(f"0 + `{name}`")[1].terms
        return FormulaSide.from_terms(
            self.text, (outer * term if variables_of(term) else outer for term in self.terms)
        )

    def without(self, name: str) -> FormulaSide:
        kept = [term for term in self.terms if name not in variables_of(term)]
        return FormulaSide.from_terms(self.text, dict.fromkeys([*parse("1")[1].terms, *kept]))


@contextmanager
def evaluating(text: str) -> Iterator[None]:
    """Turns errors into `InputError`. A formula is the user's code, so it may raise anything."""
    errors = optional("formulaic.errors", "regress")
    try:
        with _WARNINGS, warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", errors.DataMismatchWarning)
            yield
    except ModuleNotFoundError, MemoryError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, errors.FormulaParsingError | SyntaxError):
            cause = f"{cause.rstrip('.')}. {BACKTICKS}"
        raise InputError(f"cannot use the formula {show(text)}: {cause}") from error


@functools.lru_cache(maxsize=64)
def parse(text: str) -> tuple[tuple[str, ...], FormulaSide]:
    """The columns of answers on the left-hand side, if there are any, and the right-hand side."""
    formulaic = optional("formulaic", "regress")
    with evaluating(text):
        formula = formulaic.Formula(text)
        left = [term.factors for term in getattr(formula, "lhs", ())]
        side = FormulaSide.from_terms(text, getattr(formula, "rhs", formula))
    if len(left) > 2 or not all(len(term) == 1 and is_lookup(term[0]) for term in left):
        raise InputError(
            f"the left-hand side of the formula {show(text)} must be the column of answers, "
            "without any transformation. In the double design, name the two columns with + "
            "between them"
        )
    if not side.terms:
        raise InputError(f"the formula {show(text)} has no terms; write 1 for an intercept alone")
    return tuple(term[0].expr for term in left), side


def is_lookup(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def is_code(factor: Any) -> bool:
    return bool(factor.eval_method.value == "python")


def variables_of(term: Any) -> list[str]:
    names = []
    for factor in term.factors:
        if is_lookup(factor):
            names.append(factor.expr)
        elif is_code(factor):
            names += columns_in(factor.expr)
    return list(dict.fromkeys(names))


@functools.lru_cache(maxsize=1024)
def columns_in(code: str) -> tuple[str, ...]:
    """The columns that some code uses. A name counts as a column unless its position rules it out.

    formulaic's list of variables misses the columns inside `center` or `bs`, and any column that
    has the same name as one of its transforms.
    """
    nodes = list(ast.walk(ast.parse(_QUOTED.sub("column()", code))))
    others: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in _NAMESPACES:
            others.append(node.value)
        elif isinstance(node, ast.Call):
            others.append(node.func)
            options = [keyword.value for keyword in node.keywords]
            if getattr(node.func, "id", None) == "C":
                others += [*node.args[1:], *options]  # The contrasts.
            elif getattr(node.func, "attr", None) == "astype":
                others += [*node.args, *options]  # The type.
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    bare = [node.id for node in names if node not in others and node.id not in local]
    return (*bare, *(backticked or quoted for backticked, quoted in _QUOTED.findall(code)))


def made_categorical(factor: Any) -> str | None:
    """The column that a factor such as C(wave) makes categorical, or None for any other factor."""
    match = re.fullmatch(r"C\((`[^`]+`|\w+)(,.*)?\)", factor.expr) if is_code(factor) else None
    return match[1].strip("`") if match else None


MAX_TERMS = 2 * MAX_CATEGORIES
MAX_CELLS = 5 * 10**8
INTERCEPT = "Intercept"


class Terms(NamedTuple):
    """The terms of a fitted formula, from which the model matrix can be built for any rows."""

    side: FormulaSide
    spec: Any
    """formulaic's model spec, or None if every term is the intercept or a plain numeric column."""
    names: tuple[str, ...]

    @classmethod
    def fitted(
        cls, side: FormulaSide, covariates: Mapping[str, Covariate], count: int
    ) -> tuple[Terms, list[Floats]]:
        for name in side.variables:
            covariate = covariates[name]
            if isinstance(covariate, Categories) and len(covariate.labels) == 1:
                raise InputError(
                    f"{show(name)} has only one category in the rows that are used; leave it out "
                    "of the formula"
                )
        if side.is_bare(INTERCEPT):
            raise InputError(
                f"a column named {INTERCEPT!r} would be confused with the intercept; rename it"
            )
        # Check the size first, because a numeric column inside C() may have a category for each
        # row.
        widths = (math.prod(_width(f, covariates) for f in term.factors) for term in side.terms)
        _require_small(sum(widths), count)
        if all(_is_plain(term, covariates) for term in side.terms):
            # For such simple terms, formulaic would take longer than a small fit does.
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

        formulaic stores the state of its transforms, but not a mean or a rank that the user's code
        computes. We detect such a term by building an extreme row alone, which changes its value.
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
            f"the formula gives about {terms:,} terms for {count:,} rows, but the limits are "
            f"{MAX_TERMS} terms and {MAX_CELLS:,} cells (terms times rows). Use fewer terms or "
            "categories, or use absorb= for fixed effects"
        )


def _as_boolean(name: str, covariate: Covariate, side: FormulaSide) -> Flags | None:
    """A true/false or 1/0 column as booleans, if the formula applies ~, & or | to it."""
    column = rf"(`{re.escape(name)}`|\b{re.escape(name)}\b)"
    code = " ".join(factor.expr for factor in side.factors if is_code(factor))
    if not re.search(rf"[~&|]\s*{column}|{column}\s*[&|]", code):
        return None
    if not isinstance(covariate, Categories):
        return covariate == 1 if np.isin(covariate, (0, 1)).all() else None
    words = list(map(canonical, covariate.labels))
    is_true: Flags = np.isin(words, ["true", "1"])[covariate.codes]
    return is_true if set(words) <= {"true", "false", "1", "0"} else None


def _build(
    side: FormulaSide, spec: Any, covariates: Mapping[str, Covariate], count: int
) -> tuple[Any, list[Floats]]:
    pandas, frame = optional("pandas", "regress"), dict[str, Any]()
    categorical = set(map(made_categorical, side.factors))
    for name in side.variables:
        covariate = covariates[name]
        if (flags := _as_boolean(name, covariate, side)) is not None:
            frame[name] = flags
        elif isinstance(covariate, Categories):
            frame[name] = pandas.Categorical.from_codes(
                covariate.codes, covariate.labels, ordered=covariate.is_ordinal
            )
        elif (
            name in categorical
            and (covariate == covariate.round()).all()
            and abs(covariate).max() < 1e15
        ):
            # The levels should be named 1 and 2, not 1.0 and 2.0.
            frame[name] = covariate.astype(np.int64)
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
