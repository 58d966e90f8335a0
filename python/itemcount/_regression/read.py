"""From a frame or a file to a regression's specification."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import canonical
from .._base.types import Ints
from .._input.options import ColumnOptions
from .._input.rows import LeftOut, Rows
from .._input.sampling_columns import identifiers, renumbered
from .._model.layout import Layout
from .._survey.assemble import tabulated
from .._survey.sampling import Sampling
from .._survey.undeclared_caps import require_no_pile, require_within_limits
from . import covariates
from .covariates import Categories, Covariate
from .formula import Side, made_categorical
from .specification import Specification
from .stack import stacked


class Data(NamedTuple):
    specification: Specification
    population: str | None
    """The column that was named, or that is the lone covariate."""
    incomplete: list[str]
    """The covariates that some of the control group did not give, and did not need to."""
    left_out: tuple[LeftOut, ...]
    notes: list[str]
    respondents: int


def read(
    frame: Any,
    roles: ColumnOptions,
    sensitive: Side,
    neutral: Side | None,
    *,
    model: str,
    family: str | None,
) -> Data:
    if roles.answer is not None and roles.treated is None:
        raise InputError("name the column of groups with treated=; regression needs both groups")
    if roles.items:
        raise InputError(
            f"a regression is of one sensitive item, not of {listing(roles.items)}; name one at a "
            "time, with control_value= for the control group"
        )
    if roles.is_paired and model == "ml":
        Layout.double(["all"]).require_one_answer("maximum likelihood")
    names = list(dict.fromkeys([*sensitive.variables, *(neutral or sensitive).variables]))
    for name in names:
        if canonical(name) in map(canonical, roles.answers_and_groups):
            raise InputError(
                f"{show(name)} is the answer or the group, and cannot be a covariate too"
            )
    rows = Rows(frame, roles, names)
    given = {name: covariates.read(rows.reader(name)) for name in names}
    whole = Specification(
        model=model,
        family=family,
        sensitive=sensitive,
        neutral=neutral or sensitive,
        answers=rows.answers,
        treated=rows.arm == 1,
        covariates=given,
        shared=roles.shared,
    )
    if len(roles.population_columns) > 1:
        raise InputError("regress takes one column of populations; cross others in the formula")
    named = whole.find_population(next(iter(roles.population_columns), None))
    population = named or whole.likeliest_population()
    if roles.shared and population is None:
        raise InputError("shared=True needs the column of populations; name it with population=")
    if roles.shared and population is not None and neutral is None:
        whole = dataclasses.replace(whole, neutral=sensitive.without(population))
    incomplete = _drop_incomplete(rows, given, whole.neutral, population)

    by_design = roles.sampling_features or roles.is_paired
    used, sampling = Sampling.read(rows) if by_design else (rows.respondents(), None)
    found = dataclasses.replace(
        whole,
        answers=whole.answers[used],
        treated=whole.treated[used],
        covariates={name: covariates.take(covariate, used) for name, covariate in given.items()},
        absorbed=_absorbed(rows, used),
    )
    if population is not None:
        found = found.with_population(population, named=named is not None)
    found, notes = _with_limits(found, roles), rows.notes
    if sampling is not None and sampling.features and not sampling.is_simple:
        sampling = sampling.within_blocks(rows, used, *found.populations)
        if not incomplete and not _has_own_neutral_mean(roles.strata, found):
            sampling.require_even_shares(rows, used, _alike(found))
        found, notes = dataclasses.replace(found, sampling=sampling), [sampling.description, *notes]
    if roles.is_paired and sampling is not None:
        found = stacked(found, sampling)
    return Data(found, named, incomplete, rows.left_out(), notes, len(used))


def _with_limits(found: Specification, roles: ColumnOptions) -> Specification:
    """Checks the largest answers as a survey does, and gives each answer its list's length."""
    codes, labels = found.populations
    if roles.shared:
        codes, labels = np.zeros_like(codes), ("all",)
    layout = (Layout.double if roles.is_paired else Layout.classic)(labels)
    layout = layout.declaring(roles.list_length, roles.top_code)
    tables, _ = tabulated(layout, codes + len(labels) * ~found.treated, found.answers)
    require_within_limits(layout, tables)
    require_no_pile(layout, tables)
    if not layout.limits:
        return found
    if found.model != "ml":
        layout.require_uncapped(f"model={found.model!r}")
    lengths, caps = zip(*layout.limits, strict=True)
    if len(set(caps)) > 1 or (None in lengths and any(lengths)):
        raise InputError(
            "a regression takes one top_code for all, and a list_length for all or none"
        )
    each = np.array(lengths, dtype=np.float64).reshape(-1, len(labels)).T[codes]
    by_answer = each.reshape(found.answers.shape) if any(lengths) else None
    return dataclasses.replace(found, lengths=by_answer, top_code=caps[0])


def _drop_incomplete(
    rows: Rows, given: dict[str, Covariate], neutral: Side, population: str | None
) -> list[str]:
    """A shared control group needs no population. It gets any, which its answers never meet."""
    incomplete = []
    for name, covariate in given.items():
        missing = covariates.is_missing(covariate)
        excused = name == population and name not in neutral.variables
        rows.drop(missing & rows.needs_population if excused else missing, f"no {name}")
        if (missing & rows.in_use).any():
            incomplete.append(name)
    for name in incomplete:
        missing = covariates.is_missing(given[name])
        source = np.where(missing, np.argmax(rows.in_use & ~missing), np.arange(len(missing)))
        given[name] = covariates.rows_of(given[name], source)
    return incomplete


def _absorbed(rows: Rows, used: Ints) -> Ints | None:
    column = rows.options.absorb
    return (
        None if column is None else renumbered(identifiers(rows, column, "level to absorb")[used])
    )


def _has_own_neutral_mean(column: str | None, found: Specification) -> bool:
    """Whether the neutral mean differs freely between the column's values."""
    for name in found.neutral.variables:
        if canonical(name) == canonical(column):
            covariate = found.covariates[name]
            as_category = name in map(made_categorical, found.neutral.factors)
            return as_category or not covariates.is_measured(covariate)
    return False


def _alike(found: Specification) -> Ints:
    """Equal numbers for respondents whom the model compares with each other."""
    if found.absorbed is not None:
        return found.absorbed
    within = found.populations.codes
    for name in found.neutral.variables:
        if isinstance(covariate := found.covariates[name], Categories):
            within = renumbered(within * len(covariate.labels) + covariate.codes)
    return within
