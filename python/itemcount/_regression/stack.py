"""The double design as a regression: a row for each answer, clustered by respondent."""

import dataclasses

import numpy as np

from .._base.types import Floats
from .._input.sampling_columns import renumbered
from .._model.pairs import PairCounts, blends
from .._survey.records import positions
from .._survey.sampling import Sampling
from . import covariates
from .covariates import Categories
from .specification import Specification

LEAST_WEIGHT = 0.02
"""Least squares needs positive weights, though the best one of a question may be below zero."""


def stacked(given: Specification, sampling: Sampling) -> Specification:
    """From one with two columns of answers, in which the first group counts as treated."""
    respondent, question = np.nonzero(~np.isnan(given.answers))
    name, levels = "question", given.absorbed
    while name in given.covariates:
        name += "_"
    sample = {
        each: covariates.rows_of(found, respondent) for each, found in given.covariates.items()
    }
    return dataclasses.replace(
        given,
        answers=given.answers[respondent, question],
        treated=given.treated[respondent] == (question == 0),
        covariates={**sample, name: Categories(question, (1, 2))},
        lengths=None if given.lengths is None else given.lengths[respondent, question],
        question=name,
        sampling=sampling.repeated(respondent, _weights(given, sampling)[respondent, question]),
        absorbed=None if levels is None else renumbered(2 * levels[respondent] + question),
    )


def _weights(given: Specification, sampling: Sampling) -> Floats:
    """A population's questions get the weights of `prevalence`, and its groups equal ones."""
    codes, labels = given.populations
    group = codes + len(labels) * ~given.treated
    rows = positions(group, 2 * len(labels))
    best = [blend["weight"] for blend in blends([PairCounts(given.answers[each]) for each in rows])]
    first = np.clip(best, LEAST_WEIGHT, 1 - LEAST_WEIGHT)[codes]
    evened = np.ones(len(codes))
    if sampling.blocks is None:  # Blocks even out the groups themselves.
        evened = (
            np.bincount(codes, sampling.weights)[codes]
            / np.bincount(group, sampling.weights)[group]
        )
    weights: Floats = np.column_stack([first * evened, (1 - first) * evened])
    return weights
