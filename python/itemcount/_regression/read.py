"""Reads a frame or a file into the specification of a regression."""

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

MIN_QUESTION_WEIGHT = 0.02
"""The smallest weight of a question in the double design.

The optimal weight may be negative, but least squares needs positive weights.
"""


class Participants(NamedTuple):
    """The respondents of a regression, one row each, including any who were only asked directly."""

    covariates: Mapping[str, Covariate]
    sampling: Sampling | None
    """The sampling design without its blocks, which matter only for comparing the groups."""
    has_item_count: Flags
    """Whether each respondent answered the item count question."""
    has_covariates: Flags
    """Whether each respondent has every covariate. A shared control group may not."""
    respondent_of_answer: Ints
    """The respondent who gave each of the fitted answers."""
    direct: Floats | None
    skipped_direct: Flags | None

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.has_item_count)) if self.sampling is None else self.sampling.weights


class RegressionData(NamedTuple):
    specification: Specification
    people: Participants
    population: str | None
    """The column of populations, if the user named it or it is the only covariate."""
    incomplete: list[str]
    """The covariates that are missing for some of the control group, which does not need them."""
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
        raise InputError("a regression needs both groups; name the column of groups with treated=")
    names = list(dict.fromkeys([*sensitive.variables, *(neutral or sensitive).variables]))
    for name in names:
        if canonical(name) in map(
            canonical, [*options.answers_and_groups, *options.direct_columns.values()]
        ):
            raise InputError(
                f"{show(name)} is a column of answers or of groups, so it cannot also be a "
                "covariate; leave it out of the covariates"
            )
    try:
        rows = Rows(frame, options, names)
    except AbsentColumnError as error:
        written = canonical(f"{sensitive.text} {(neutral or sensitive).text}")
        bare = (name for name in error.columns if f"`{canonical(name)}`" not in written)
        if any(not name.isidentifier() and canonical(name) in written for name in bare):
            raise InputError(f"{error}. {BACKTICKS}") from None
        raise
    all_covariates = {name: covariates.read(rows.reader(name)) for name in names}
    for_all_rows = Specification(
        model=model,
        family=family,
        sensitive=sensitive,
        neutral=neutral or sensitive,
        answers=rows.answers,
        treated=rows.arm == 1,
        covariates=all_covariates,
        shared=options.shared,
        penalty=penalty,
        keeps_influence=bool(rows.direct),
    )
    if len(options.population_columns) > 1:
        raise InputError(
            "regress takes only one column of populations; put any others in the formula, as an "
            "interaction"
        )
    named = for_all_rows.find_population(next(iter(options.population_columns), None))
    population = named or for_all_rows.likeliest_population()
    if options.shared and population is None:
        raise InputError("shared=True needs the column of populations; name it with population=")
    if options.shared and population is not None and neutral is None:
        for_all_rows = dataclasses.replace(for_all_rows, neutral=sensitive.without(population))
    has_covariates = ~np.any(
        [*map(covariates.is_missing, all_covariates.values()), ~rows.in_use], axis=0
    )
    incomplete = _drop_incomplete(rows, all_covariates, for_all_rows.neutral, population)

    # The double design is clustered by respondent, so it always needs a sampling design.
    with_sampling = bool(options.sampling_features) or options.is_double

    def select() -> tuple[Selection, Specification, Respondents]:
        selection = Selection.one_by_one(rows, with_sampling=with_sampling)
        used = selection.used
        chosen = dataclasses.replace(
            for_all_rows,
            answers=selection.answers,
            treated=selection.arm == 1,
            covariates={
                name: covariates.take(values, used) for name, values in all_covariates.items()
            },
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
    if options.strata is not None and not _has_separate_neutral_means(options.strata, chosen):
        # Control respondents with a missing population were given an arbitrary one, which must not
        # be tested.
        known = np.where(bool(incomplete) & ~chosen.treated, -1, respondents.population)
        tested = dataclasses.replace(respondents, population=known)
        if strata := within_strata(tested, selection, display_name, _compared_together(chosen)):
            selection, chosen, respondents = select()
            respondents = strata.applied(respondents, selection)
            notes.append(strata.note)
    respondents, incomplete_blocks = within_blocks(respondents, selection)
    people = _participants(chosen, respondents, has_covariates[selection.used])
    if not people.has_item_count.all():
        chosen = _without_direct_only(chosen, people.has_item_count)
        respondents = respondents.subset(people.has_item_count)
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
    specification: Specification, respondents: Respondents, has_covariates: Flags
) -> Participants:
    sampling, direct = respondents.sampling, respondents.direct.get(None)
    return Participants(
        specification.covariates,
        dataclasses.replace(sampling, blocks=None) if sampling and sampling.features else None,
        respondents.group >= 0,
        has_covariates,
        np.nonzero(~np.isnan(respondents.answers))[0],
        direct,
        None if direct is None else respondents.skipped_direct,
    )


def _without_direct_only(specification: Specification, has_item_count: Flags) -> Specification:
    """Drops the respondents who were only asked directly, but keeps all the categories."""
    rows, absorbed = np.flatnonzero(has_item_count), specification.absorbed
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
    """Adds the cap, and the length of the list behind each answer, to the specification."""
    layout = respondents.layout
    if not layout.limits:
        return specification
    lengths, caps = zip(*layout.limits.values(), strict=True)
    if len(set(caps)) > 1 or (None in lengths and any(lengths)):
        raise InputError(
            "a regression needs the same top_code for all questions, and a list_length either for "
            "all of them or for none"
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
    rows: Rows, all_covariates: dict[str, Covariate], neutral: FormulaSide, population: str | None
) -> list[str]:
    """Drops the rows with a missing covariate, and names the covariates that still have gaps.

    A shared control group does not need a population. Where it is missing, we fill in an arbitrary
    one, which is not a term of the model for that group's answers.
    """
    incomplete = []
    for name, covariate in all_covariates.items():
        missing = covariates.is_missing(covariate)
        excused = name == population and name not in neutral.variables
        rows.drop(missing & rows.needs_population if excused else missing, f"no {name}")
        if (missing & rows.in_use).any():
            incomplete.append(name)
    for name in incomplete:
        missing = covariates.is_missing(all_covariates[name])
        source = np.where(missing, np.argmax(rows.in_use & ~missing), np.arange(len(missing)))
        all_covariates[name] = covariates.rows_of(all_covariates[name], source)
    return incomplete


def _absorbed(rows: Rows, used: Ints) -> Ints | None:
    column = rows.options.absorb
    return (
        None
        if column is None
        else renumbered(read_identifiers(rows, column, "level to absorb")[used])
    )


def _has_separate_neutral_means(column: str | None, specification: Specification) -> bool:
    """Whether the model has a separate neutral mean for each of the column's values."""
    for name in specification.neutral.variables:
        if canonical(name) == canonical(column):
            covariate = specification.covariates[name]
            as_category = name in map(made_categorical, specification.neutral.factors)
            return as_category or not covariates.is_continuous(covariate)
    return False


def _compared_together(specification: Specification) -> Ints:
    """A code for each respondent. The model compares respondents who have the same code."""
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
        # The groups are balanced within blocks separately for each question, among those who
        # answered it.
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
    """Each respondent's weights for the two questions of the double design.

    Within a population, the questions are weighted as in `prevalence`, and the two groups get equal
    total weights.
    """
    layout, population, group = respondents.layout, respondents.population, respondents.group
    sample = SimpleSample(layout, respondents.tabulate())
    best = [sample.blend(layout.groups_of(label))["weight"] for label in layout.populations]
    first = np.clip(best, MIN_QUESTION_WEIGHT, 1 - MIN_QUESTION_WEIGHT)[population]
    balancing = np.ones(len(group))
    if sampling.blocks is None:  # Blocks already balance the groups.
        balancing = (
            np.bincount(population, sampling.weights)[population]
            / np.bincount(group, sampling.weights)[group]
        )
    weights: Floats = np.column_stack([first * balancing, (1 - first) * balancing])
    return weights
