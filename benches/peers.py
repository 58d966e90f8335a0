"""NumPy and SciPy code for timing comparisons on the tasks that `baselines.py` does not cover."""

import numpy as np
from baselines import Z_SQUARED, _moments, draw_tables
from scipy import optimize, special, stats


def per_respondent(rng, mean, prevalences, n_group, replicates):
    """Power of Student's test, drawing every respondent."""
    shape = (replicates, n_group)
    first, second = (rng.poisson(mean, shape) + (rng.random(shape) < p) for p in prevalences)
    return np.mean(stats.ttest_ind(first, second, axis=1).pvalue < 0.05)


def scipy_power(rng, mean, prevalences, n_group, replicates):
    draws = [
        lambda size, p=p: rng.poisson(mean, size) + (rng.random(size) < p) for p in prevalences
    ]
    return stats.power(
        stats.ttest_ind, draws, [n_group] * 2, significance=0.05, n_resamples=replicates
    ).power


def _negative_loglik(theta, tables, owners, negbin):
    """The negative log-likelihood and its gradient.

    `theta` holds the mean, the dispersion if there is one, and the prevalences. `owners` gives the
    position of each table's prevalence, or -1 for a control group.
    """
    mean, k = theta[0], np.arange(tables.shape[1])
    dispersion = theta[1] if negbin else 0.0
    inflation = 1 + dispersion * np.maximum(k - 1, 0)
    rate = mean / (1 + mean * dispersion)
    zero = np.log1p(mean * dispersion) / dispersion if negbin else mean
    prevalence = np.append(theta[1 + negbin :], 0)[owners, None]
    ratio = k / (inflation * rate)
    lift = 1 - prevalence + prevalence * ratio
    value = (tables * (np.log(lift) + np.cumsum(np.log(inflation)) + k * np.log(rate) - zero)).sum()
    yes = tables * prevalence * ratio / lift
    counts, yeses = tables.sum(0), yes.sum(0)
    gradient = [(counts @ (k - mean) - yeses.sum()) * rate / mean**2]
    if negbin:
        step = np.maximum(k - 1, 0) / inflation
        gradient.append(
            counts @ (np.cumsum(step) - k * rate + (zero - rate) / dispersion)
            + yeses @ (rate - step)
        )
    scores = np.bincount(owners % (len(theta) - negbin), (tables * (ratio - 1) / lift).sum(1))
    return -value, -np.concatenate([gradient, scores[: len(theta) - 1 - negbin]])


def _maximum(tables, owners, negbin):
    """One local search, with analytic gradients, on frequency tables."""
    tables = tables[:, : np.flatnonzero(tables.sum(0))[-1] + 1]
    mean, free = tables.sum(0) @ np.arange(tables.shape[1]) / tables.sum(), max(owners) + 1
    bounds = [(1e-3, None)] + [(1e-6, None)] * negbin + [(0, 0.999)] * free
    start = [max(mean - 0.2, 0.1)] + [0.2] * negbin + [0.2] * free
    arguments = (tables, np.array(owners), negbin)
    return optimize.minimize(
        _negative_loglik, start, arguments, "L-BFGS-B", jac=True, bounds=bounds
    )


def _surveys(rng, neutral, prevalences, n_group, replicates):
    return np.stack(
        [draw_tables(rng, neutral, p, n_group, replicates) for p in prevalences], axis=1
    )


def scipy_shared_fit(rng, neutral, prevalences, n_group, replicates):
    return [
        _maximum(tables, [0, 1], True).x
        for tables in _surveys(rng, neutral, prevalences, n_group, replicates)
    ]


def scipy_classic_fit(rng, neutral, prevalences, n_group, replicates):
    surveys = [_surveys(rng, neutral, (p, 0), n_group, replicates) for p in prevalences]
    return [[_maximum(tables, [0, -1], False).x for tables in population] for population in surveys]


def scipy_likelihood_ratio(rng, neutral, prevalences, n_group, replicates):
    surveys = _surveys(rng, neutral, prevalences, n_group, replicates)
    losses = [
        _maximum(t.sum(0)[None], [0], False).fun - _maximum(t, [0, 1], False).fun for t in surveys
    ]
    return np.mean(2 * np.array(losses) > Z_SQUARED)


def numpy_restricted_ml(rng, neutral, prevalences, n_group, replicates):
    """Test (15), with Newton's method for r across all replicates at once."""
    estimates, variances = [], []
    for prevalence in prevalences:
        control = draw_tables(rng, neutral, 0, n_group, replicates)
        control = control[:, : np.flatnonzero(control.sum(0))[-1] + 1]
        mean, variance = _moments(control, n_group)
        above, steps = n_group - control.cumsum(1), np.arange(control.shape[1])
        r = mean**2 / np.maximum(variance - mean, 1e-6)
        for _ in range(4):
            inverse = 1 / (r[:, None] + steps)
            score = (terms := above * inverse).sum(1) - n_group * np.log1p(mean / r)
            slope = n_group * mean / (r * (r + mean)) - (terms * inverse).sum(1)
            r = np.clip(r - score / np.minimum(slope, -1e-300), r / 3, r * 3)
        size, p = n_group * neutral.args[0], neutral.args[1]
        total = rng.negative_binomial(size, p, replicates) + rng.binomial(
            n_group, prevalence, replicates
        )
        estimates.append(total / n_group - mean)
        variances.append(2 * (mean + mean**2 / r))
    weights = [v + p * (1 - p) for v, p in zip(variances, estimates, strict=True)][::-1]
    pooled = np.average(estimates, axis=0, weights=weights)
    return np.mean(
        n_group * np.diff(estimates, axis=0) ** 2
        > Z_SQUARED * (sum(variances) + 2 * pooled * (1 - pooled))
    )


def scipy_regression(frame, covariates, method):
    """Poisson item count regression, with analytic gradients. It gives no standard errors."""
    x = np.column_stack([np.ones(len(frame)), frame[covariates].to_numpy()])
    y, treated, width = (
        frame["answer"].to_numpy(float),
        frame["treated"].to_numpy(float),
        len(covariates) + 1,
    )

    def negative_loglik(theta):
        predictor = x @ theta[:width]
        mean, prevalence = np.exp(predictor), treated * special.expit(x @ theta[width:])
        said = prevalence * y / mean
        lift = 1 - prevalence + said
        yes = said / lift
        value = y @ predictor - mean.sum() + np.log(lift).sum()
        return -value / len(y), -np.concatenate(
            [(y - yes - mean) @ x, (yes - prevalence) @ x]
        ) / len(y)

    start = np.zeros(2 * width)
    start[0] = np.log(y[treated == 0].mean())
    options = {"gtol": 1e-7} | ({"ftol": 1e-14} if method == "L-BFGS-B" else {})
    return optimize.minimize(negative_loglik, start, jac=True, method=method, options=options).x


def scipy_list_regression(frame, covariates, items):
    """Binomial item count regression by one BFGS run, with analytic gradients.

    It gives no standard errors.
    """
    x = np.column_stack([np.ones(len(frame)), frame[covariates].to_numpy()])
    y, treated, width = (
        frame["answer"].to_numpy(float),
        frame["treated"].to_numpy(float),
        x.shape[1],
    )
    # The probabilities of y - 1 and of y neutral items, divided by a common factor.
    after_yes, after_no = y * treated, np.where(treated, items + 1 - y, 1)

    def negative_loglik(theta):
        predictor = x @ theta[:width]
        odds, prevalence = np.exp(predictor), treated * special.expit(x @ theta[width:])
        said = prevalence * after_yes / odds
        lift = (1 - prevalence) * after_no + said
        yes = said / lift
        value = y @ predictor - items * np.log1p(odds).sum() + np.log(lift).sum()
        scores = y - yes - items * odds / (1 + odds), yes - prevalence
        return -value / len(y), -np.concatenate([score @ x for score in scores]) / len(y)

    start = np.zeros(2 * width)
    start[0] = special.logit(y[treated == 0].mean() / items)
    return optimize.minimize(negative_loglik, start, jac=True, options={"gtol": 1e-7}).x
