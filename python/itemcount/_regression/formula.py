"""A formula's terms, and the columns that they need. formulaic parses it."""

import ast
import functools
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import show
from .._base.errors import InputError, optional

_QUOTED = re.compile(r"""`(.*?)`|\bQ\(['"](.*?)['"]\)""")
_NAMESPACES = ("np", "contr")
_WARNINGS = threading.Lock()
"""The warning filters are global, and two threads would restore each other's."""


class FormulaSide(NamedTuple):
    """The right-hand side of a formula."""

    text: str
    terms: tuple[Any, ...]
    variables: tuple[str, ...]

    @classmethod
    def from_terms(cls, text: str, terms: Iterable[Any]) -> "FormulaSide":
        terms = tuple(terms)
        return cls(
            text, terms, tuple(dict.fromkeys(name for t in terms for name in variables_of(t)))
        )

    @property
    def factors(self) -> list[Any]:
        return [factor for term in self.terms for factor in term.factors]

    def is_bare(self, name: str) -> bool:
        """Whether the column enters as it stands, somewhere."""
        return any(is_lookup(factor) and factor.expr == name for factor in self.factors)

    def has_main_effect(self, name: str) -> bool:
        return any(variables_of(term) == [name] for term in self.terms)

    def plus(self, name: str) -> "FormulaSide":
        added = [term for term in parse(f"`{name}`")[1].terms if variables_of(term)]
        return FormulaSide.from_terms(self.text, [*self.terms, *added])

    def within(self, name: str) -> "FormulaSide":
        """The same terms, with separate coefficients for each of a column's categories."""
        (outer,) = parse(f"0 + `{name}`")[1].terms
        return FormulaSide.from_terms(
            self.text, (outer * term if variables_of(term) else outer for term in self.terms)
        )

    def without(self, name: str) -> "FormulaSide":
        kept = [term for term in self.terms if name not in variables_of(term)]
        return FormulaSide.from_terms(self.text, dict.fromkeys([*parse("1")[1].terms, *kept]))


@contextmanager
def evaluating(text: str) -> Iterator[None]:
    """A formula holds the user's own Python, which may raise anything."""
    mismatch = optional("formulaic.errors", "regress").DataMismatchWarning
    try:
        with _WARNINGS, warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", mismatch)
            yield
    except (ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot use the formula {show(text)}: {cause}") from error


@functools.lru_cache(maxsize=64)
def parse(text: str) -> tuple[tuple[str, ...], FormulaSide]:
    """The answers' columns on the left-hand side, if it has one, and the right-hand side."""
    formulaic = optional("formulaic", "regress")
    with evaluating(text):
        formula = formulaic.Formula(text)
        left = [term.factors for term in getattr(formula, "lhs", ())]
        side = FormulaSide.from_terms(text, getattr(formula, "rhs", formula))
    if len(left) > 2 or not all(len(term) == 1 and is_lookup(term[0]) for term in left):
        raise InputError(
            f"the left of the formula {show(text)} must be the column of answers, unchanged; "
            "in the double design, the two columns with + between them"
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
    """Every name is a column, unless its place shows that it is not.

    formulaic's own list misses the columns inside `center` or `bs`, and any that is named like one
    of its transforms.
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
    """The column that a factor such as C(wave) makes a category."""
    match = re.fullmatch(r"C\((`[^`]+`|\w+)(,.*)?\)", factor.expr) if is_code(factor) else None
    return match[1].strip("`") if match else None
