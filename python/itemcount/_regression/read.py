"""From a frame or a file to a regression's specification."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import show
from .._base.errors import InputError
from .._base.labels import canonical, display_name
from .._base.types import Flags, Floats, Ints
from .._input.columns import AbsentColumnError
from .._input.options import ColumnOptions
from .._input.rows import LeftOut, Rows
from .._input.sampling_columns import read_identifiers, renumbered
from .._model.counts import counts_by_cell
from .._model.support import Features
from .._survey.assignment import refuse_incomplete_blocks, within_blocks, within_strata
from .._survey.nonresponse import compare_nonresponse, nonresponse_caveat
from .._survey.origin import doubts_about_origin
from .._survey.respondents import Respondents, Selection
from .._survey.sample import SimpleSample
from .._survey.sampling import Sampling, blocks_from
from .._survey.undeclared_caps import require_some_below_the_cap, screen_largest_answers
from . import covariates
from .covariates import Categories, Covariate
from .formula import BACKTICKS, FormulaSide, made_categorical
from .model import Specification

LEAST_WEIGHT = 0.02
"""Least squares needs positive weights, though the best one of a question may be below zero."""


class Participants(NamedTuple):
    """Everyone in a regression's sample, once each, including any who were only asked directly."""

    covariates: Mapping[str, Covariate]
    sampling: Sampling | None
    """It has no blocks, which serve only to compare the groups."""
    is_listed: Flags
    """Who answered the item count."""
    is_described: Flags
    """Who gave every covariate. A shared control group need not give its population."""
    of_answer: Ints
    """Whose each of the fitted answers is."""
    direct: Floats | None
    skipped_direct: Flags | None

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.is_listed)) if self.sampling is None else self.sampling.weights


class RegressionData(NamedTuple):
    specification: Specification
    people: Participants
    population: str | None
    """The column that was named, or that is the lone covariate."""
    incomplete: list[str]
    """The covariates that some of the control group did not give, and did not need to."""
    left_out: tuple[LeftOut, ...]
    notes: list[str]


def read_regression(
    frame: Any,
    options: ColumnOptions,
    sensitive: FormulaSide,
    neutral: FormulaSide | None,
    *,
    model: str,
    family: str | None,
    penalty: bool,
) -> RegressionData:
    if options.answer is not None and options.treated is None:
        raise InputError("name the column of groups with treated=; regression needs both groups")
    names = list(dict.fromkeys([*sensitive.variables, *(neutral or sensitive).variables]))
    for name in names:
        if canonical(name) in map(
            canonical, [*options.answers_and_groups, *options.direct_columns.values()]
        ):
            raise InputError(
                f"{show(name)} is an answer or the group, and cannot be a covariate too"
            )
    try:
        rows = Rows(frame, options, names)
    except AbsentColumnError as error:
        written = canonical(f"{sensitive.text} {(neutral or sensitive).text}")
        bare = (name for name in error.columns if f"`{canonical(name)}`" not in written)
        if any(not name.isidentifier() and canonical(name) in written for name in bare):
            raise InputError(f"{error}. {BACKTICKS}") from None
        raise
    read_in = {name: covariates.read(rows.reader(name)) for name in names}
    whole = Specification(
        model=model,
        family=family,
        sensitive=sensitive,
        neutral=neutral or sensitive,
        answers=rows.answers,
        treated=rows.arm == 1,
        covariates=read_in,
        shared=options.shared,
        penalty=penalty,
        keeps_influence=bool(rows.direct),
    )
    if len(options.population_columns) > 1:
        raise InputError("regress takes one column of populations; cross others in the formula")
    named = whole.find_population(next(iter(options.population_columns), None))
    population = named or whole.likeliest_population()
    if options.shared and population is None:
        raise InputError("shared=True needs the column of populations; name it with population=")
    if options.shared and population is not None and neutral is None:
        whole = dataclasses.replace(whole, neutral=sensitive.without(population))
    is_described = ~np.any([*map(covariates.is_missing, read_in.values()), ~rows.in_use], axis=0)
    incomplete = _drop_incomplete(rows, read_in, whole.neutral, population)

    # The double design is clustered by respondent, so it always needs a sampling design.
    with_sampling = bool(options.sampling_features) or options.is_double

    def select() -> tuple[Selection, Specification, Respondents]:
        selection = Selection.one_by_one(rows, with_sampling=with_sampling)
        used = selection.used
        chosen = dataclasses.replace(
            whole,
            answers=selection.answers,
            treated=selection.arm == 1,
            covariates={name: covariates.take(values, used) for name, values in read_in.items()},
            absorbed=_absorbed(rows, used),
        )
        if population is not None:
            chosen = chosen.with_population(population, named=named is not None)
        codes, labels, _ = chosen.populations
        return selection, chosen, Respondents.from_selection(selection, codes, labels)

    selection, chosen, respondents = select()
    counts = counts_by_cell(respondents.layout, respondents.tabulate())
    screen_largest_answers(respondents.layout, counts, options.answer_columns_by_question)
    require_some_below_the_cap(respondents.layout, counts)
    doubts = doubts_about_origin(counts, options.answer_columns_by_question).values()
    Features(respondents.layout, "survey", doubt_about_origin=next(iter(doubts), "")).require(model)
    notes = rows.notes + nonresponse_caveat(
        compare_nonresponse(rows, np.zeros(len(rows.in_use), np.int64), [None])
    )
    if options.strata is not None and not _has_own_neutral_mean(options.strata, chosen):
        # A control group that did not say its population was given an arbitrary one.
        known = np.where(bool(incomplete) & ~chosen.treated, -1, respondents.population)
        tested = dataclasses.replace(respondents, population=known)
        if strata := within_strata(tested, selection, display_name, _compared_together(chosen)):
            selection, chosen, respondents = select()
            respondents = strata.applied(respondents, selection)
            notes.append(strata.note)
    respondents, incomplete_blocks = within_blocks(respondents, selection)
    people = _participants(chosen, respondents, is_described[selection.used])
    if not people.is_listed.all():
        chosen, respondents = (
            _of_listed(chosen, people.is_listed),
            respondents.subset(people.is_listed),
        )
    layout, sampling = respondents.layout, respondents.sampling
    refuse_incomplete_blocks(incomplete_blocks, layout)
    chosen = _with_limits(chosen, respondents)
    if sampling is not None and sampling.features and not sampling.has_only_equal_weights:
        chosen = dataclasses.replace(chosen, sampling=sampling)
        notes = [sampling.description, *notes]
    if layout.is_double:
        chosen = _stacked(chosen, respondents)
    return RegressionData(chosen, people, named, incomplete, rows.left_out(), notes)


def _participants(
    specification: Specification, respondents: Respondents, is_described: Flags
) -> Participants:
    sampling, direct = respondents.sampling, respondents.direct.get(None)
    return Participants(
        specification.covariates,
        dataclasses.replace(sampling, blocks=None) if sampling and sampling.features else None,
        respondents.group >= 0,
        is_described,
        np.nonzero(~np.isnan(respondents.answers))[0],
        direct,
        None if direct is None else respondents.skipped_direct,
    )


def _of_listed(specification: Specification, is_listed: Flags) -> Specification:
    """Without those who were only asked directly. All the categories stay."""
    rows, absorbed = np.flatnonzero(is_listed), specification.absorbed
    return dataclasses.replace(
        specification,
        answers=specification.answers[rows],
        treated=specification.treated[rows],
        covariates={
            name: covariates.rows_of(one, rows) for name, one in specification.covariates.items()
        },
        absorbed=None if absorbed is None else renumbered(absorbed[rows]),
    )


def _with_limits(specification: Specification, respondents: Respondents) -> Specification:
    """With the cap, and the length of the list that each answer is to."""
    layout = respondents.layout
    if not layout.limits:
        return specification
    lengths, caps = zip(*layout.limits.values(), strict=True)
    if len(set(caps)) > 1 or (None in lengths and any(lengths)):
        raise InputError(
            "a regression takes one top_code for all, and a list_length for all or none"
        )
    by_answer = None
    if any(lengths):
        by_group = np.empty((len(layout.groups), 1 + layout.is_double))
        for group, question, _ in layout.cells:
            length = layout.limits_of(question).list_length
            by_group[layout.position[group], question.number - 1] = length
        by_answer = by_group[respondents.group].reshape(specification.answers.shape)
    return dataclasses.replace(specification, lengths=by_answer, top_code=caps[0])


def _drop_incomplete(
    rows: Rows, read_in: dict[str, Covariate], neutral: FormulaSide, population: str | None
) -> list[str]:
    """A shared control group needs no population. It gets any, which its answers never meet."""
    incomplete = []
    for name, covariate in read_in.items():
        missing = covariates.is_missing(covariate)
        excused = name == population and name not in neutral.variables
        rows.drop(missing & rows.needs_population if excused else missing, f"no {name}")
        if (missing & rows.in_use).any():
            incomplete.append(name)
    for name in incomplete:
        missing = covariates.is_missing(read_in[name])
        source = np.where(missing, np.argmax(rows.in_use & ~missing), np.arange(len(missing)))
        read_in[name] = covariates.rows_of(read_in[name], source)
    return incomplete


def _absorbed(rows: Rows, used: Ints) -> Ints | None:
    column = rows.options.absorb
    return (
        None
        if column is None
        else renumbered(read_identifiers(rows, column, "level to absorb")[used])
    )


def _has_own_neutral_mean(column: str | None, specification: Specification) -> bool:
    """Whether the neutral mean differs freely between the column's values."""
    for name in specification.neutral.variables:
        if canonical(name) == canonical(column):
            covariate = specification.covariates[name]
            as_category = name in map(made_categorical, specification.neutral.factors)
            return as_category or not covariates.is_measured(covariate)
    return False


def _compared_together(specification: Specification) -> Ints:
    """Equal numbers for respondents whom the model compares with each other."""
    if specification.absorbed is not None:
        return specification.absorbed
    within = specification.populations.codes
    for name in specification.neutral.variables:
        if isinstance(covariate := specification.covariates[name], Categories):
            within = renumbered(within * len(covariate.labels) + covariate.codes)
    return within


def _stacked(specification: Specification, respondents: Respondents) -> Specification:
    """The double design as a regression: a row for each answer, clustered by respondent."""
    assert respondents.sampling is not None
    respondent, question = np.nonzero(~np.isnan(specification.answers))
    name, levels, lengths = "question", specification.absorbed, specification.lengths
    while name in specification.covariates:
        name += "_"
    repeated = {
        column: covariates.rows_of(values, respondent)
        for column, values in specification.covariates.items()
    }
    factors = _question_weights(respondents, respondents.sampling)[respondent, question]
    sampling = respondents.sampling.repeated(respondent, factors)
    if sampling.blocks is not None:
        # Each question is evened out among those who answered it.
        block, group = sampling.blocks
        by_question = blocks_from(np.where(block < 0, -1, 2 * block + question), group)
        sampling = dataclasses.replace(sampling, blocks=by_question)
    return dataclasses.replace(
        specification,
        answers=specification.answers[respondent, question],
        treated=specification.treated[respondent] == (question == 0),
        covariates={**repeated, name: Categories(question, (1, 2))},
        lengths=None if lengths is None else lengths[respondent, question],
        question=name,
        sampling=sampling,
        absorbed=None if levels is None else renumbered(2 * levels[respondent] + question),
    )


def _question_weights(respondents: Respondents, sampling: Sampling) -> Floats:
    """A population's questions get the weights of `prevalence`, and its groups equal ones."""
    layout, population, group = respondents.layout, respondents.population, respondents.group
    sample = SimpleSample(layout, respondents.tabulate())
    best = [sample.blend(layout.groups_of(label))["weight"] for label in layout.populations]
    first = np.clip(best, LEAST_WEIGHT, 1 - LEAST_WEIGHT)[population]
    evened = np.ones(len(group))
    if sampling.blocks is None:  # Blocks even out the groups themselves.
        evened = (
            np.bincount(population, sampling.weights)[population]
            / np.bincount(group, sampling.weights)[group]
        )
    weights: Floats = np.column_stack([first * evened, (1 - first) * evened])
    return weights
