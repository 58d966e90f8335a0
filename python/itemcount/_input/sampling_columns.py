"""The columns of a sampling design: weights, strata, clusters and replicate weights."""

from typing import Any

import numpy as np

from .._base.checks import listing, number, show
from .._base.core_arguments import Clusters, ReplicateWeights
from .._base.errors import InputError
from .._base.labels import is_sequence
from .._base.types import Floats, Ints
from . import categories, cells
from .rows import FILTERED_OUT, Rows

MAX_REPLICATE_CELLS = 5 * 10**8


def read_weights(rows: Rows) -> Floats:
    """Every row's weight. A row with a weight of zero is left out."""
    if rows.options.weights is None:
        return np.ones(len(rows.in_use))
    weights = rows.checked(
        rows.options.weights, 0, 1e30, "a weight must be a number that is not negative"
    )
    rows.drop(weights == 0, "zero weight")
    return weights


def people_in(rows: Rows, population: Ints, count: int) -> Floats:
    """The total weight of each of `count` populations, including those who did not answer."""
    people = (population >= 0) & ~rows.dropped_for(FILTERED_OUT)
    weights = None
    for name in (rows.options.weights, rows.options.frequency):
        if name is not None:
            # A row that is left out may have an invalid weight, which then counts as zero.
            column = rows.reader(name).column
            values = column.data
            if column.values is not None:
                mark = cells.decimal_mark(name, rows.reader(name).distinct().values.values())
                values = np.array([cells.number_of(v, mark) for v in column.values], float)[values]
            is_code = ~rows.in_use & np.isin(values, rows.reader(name).general_codes)
            values = np.where((values > 0) & (values <= 1e30) & ~is_code, values, 0)[people]
            weights = values if weights is None else weights * values
    return np.bincount(population[people], weights, count).astype(np.float64)


def read_clusters(rows: Rows, respondents: Ints) -> Clusters:
    options = rows.options
    sampled = np.concatenate([respondents, np.flatnonzero(~rows.in_use)])
    strata, units = np.zeros(len(sampled), np.int64), np.arange(len(sampled))
    if options.strata is not None:
        strata = read_identifiers(rows, options.strata, "stratum")[sampled]
    if options.cluster is not None:
        units = read_identifiers(rows, options.cluster, "cluster")[sampled]
    known = (strata >= 0) & (units >= 0)
    sampled, strata, units = sampled[known], renumbered(strata[known]), units[known]
    cluster = renumbered(units if options.cluster is None else strata * (units.max() + 1) + units)
    stratum = np.empty(cluster.max() + 1, dtype=np.int64)
    stratum[cluster] = strata
    if len(stratum) == 1:
        raise InputError(
            "the sample is a single cluster, so its variance cannot be estimated. Check that "
            "cluster= names the right column"
        )
    lonely = np.bincount(stratum) == 1
    if lonely.any() and options.strata is not None and options.single_cluster == "refuse":
        raise InputError(
            f"stratum {listing(rows.values(options.strata, sampled[lonely[strata]]))} has only "
            "one cluster (sampling unit), so its variance cannot be estimated. Merge it with a "
            "similar stratum, or add single_cluster='adjust' (--single-cluster adjust) for a "
            "conservative variance"
        )
    return Clusters(cluster[: len(respondents)], stratum)


def read_replicates(rows: Rows, respondents: Ints, weights: Floats) -> ReplicateWeights:
    """The replicate weights, checked against the respondents' full-sample `weights`."""
    columns, scale = rows.options.replicates, rows.options.replicate_scale
    if scale is None:
        raise InputError(
            "replicate weights need replicate_scale (--replicate-scale), which is the factor that "
            "multiplies each squared deviation in the variance. The survey's documentation should "
            "give it. With R replicates it is 1/R for the bootstrap and BRR, 1/(R(1 - rho)^2) for "
            "Fay's method, 4/R for successive differences, and (R - 1)/R for the simple jackknife"
        )
    given: Any = scale if is_sequence(scale) else [scale] * len(columns)
    if len(given) != len(columns):
        raise InputError(
            f"replicate_scale has {len(given)} values for {len(columns)} replicates. Give one "
            "value, or one for each replicate"
        )
    scales = [number("replicate_scale", value, 0, 1e6) for value in given]
    if len(columns) * len(respondents) > MAX_REPLICATE_CELLS:
        raise InputError(
            f"{len(columns):,} replicates of {len(respondents):,} respondents exceed the limit of "
            f"{MAX_REPLICATE_CELLS:,} weights. Filter the rows, or use fewer replicates"
        )
    replicates = np.empty((len(columns), len(respondents)))
    for replicate, column in zip(replicates, columns, strict=True):
        # Calibration can make a replicate weight negative.
        values = rows.checked(column, -1e30, 1e30, "a replicate weight must be a number")
        replicate[:] = values[respondents]
    _require_whole_weights(replicates, weights, rows.options.weights)
    return ReplicateWeights(replicates, scales)


def _require_whole_weights(replicates: Floats, weights: Floats, column: str | None) -> None:
    """Refuses replicate factors, which average to 1 rather than to the respondent's weight."""
    sample = slice(None, None, len(weights) // 1000 + 1)
    replicates, weights = replicates[:, sample], weights[sample]
    mean = replicates.mean(axis=0)
    from_weight, from_one = np.median(abs(mean / weights - 1)), np.median(abs(mean - 1))
    chance = 3 * np.median(replicates.std(axis=0) / weights) / np.sqrt(len(replicates))
    if from_weight > max(chance, 0.02) or from_weight > max(3 * from_one, 0.02):
        advice = (
            "Name the full sample's weights with weights= (--weights)"
            if column is None
            else f"If they are factors, multiply each of them by column {show(column)}"
        )
        raise InputError(
            f"the replicate weights do not average to the full sample's weights. {advice}"
        )


def any_identifiers(rows: Rows, column: str) -> Ints:
    """The column's identifiers for all rows, including those left out. A blank is −1."""
    return categories.identifiers(rows.reader(column)._replace(in_use=np.ones_like(rows.in_use)))


def read_identifiers(rows: Rows, column: str, what: str) -> Ints:
    """The column's identifiers. Only a row that is left out may have a blank, which is −1."""
    codes = any_identifiers(rows, column)
    if (codes[rows.in_use] < 0).any():
        rule = f"every respondent needs a {what}. Fill it in, or filter the row out"
        raise rows.reader(column).error(codes < 0, "", rule)
    return codes


def renumbered(numbers: Ints) -> Ints:
    """The same grouping, numbered 0, 1, 2, ... without gaps."""
    if numbers.max() > 8 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
