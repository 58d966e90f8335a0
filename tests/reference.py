"""A second implementation in pure NumPy, against which the tests check the package.

It is written from the formulas, and imports nothing from the package. A group is an array with one
answer for each respondent. A question is a list of treatment groups and a control group, which may
be empty. The dispersion is 1/r.
"""

import math
from statistics import NormalDist

import numpy as np

# Test statistics


def welch(groups, signs):
    """The estimate, its standard error and Satterthwaite's degrees of freedom."""
    parts = np.array([s * s * g.var(ddof=1) / len(g) for s, g in zip(signs, groups, strict=True)])
    df = parts.sum() ** 2 / sum(
        part**2 / (len(g) - 1) for part, g in zip(parts, groups, strict=True)
    )
    return sum(s * g.mean() for s, g in zip(signs, groups, strict=True)), np.sqrt(parts.sum()), df


def skewness(questions, coefficients, weights=None):
    """The skewness of a contrast, whose groups are listed question by question.

    Its magnitude is reduced by 0.01 and capped at 0.25.
    """
    second = third = 0
    for index, (groups, factors) in enumerate(zip(questions, coefficients, strict=True)):
        residuals = np.concatenate([y - y.mean() for y in groups])
        each = weights[index] if weights else [np.ones(len(y)) for y in groups]
        shares = np.concatenate([a * w / w.sum() for a, w in zip(factors, each, strict=True)])
        second += np.mean(residuals**2) * (shares**2).sum()
        third += np.mean(residuals**3) * (shares**3).sum()
    return np.sign(third) * np.clip(abs(third) / second**1.5 - 0.01, 0, 0.25)


def hall(t, skew):
    return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6


def pooled(y1, y2, lost):
    """Test (7) with `lost` = 0, Student's test with 2."""
    s2 = (len(y1) * y1.var() + len(y2) * y2.var()) / (len(y1) + len(y2) - lost)
    return (y2.mean() - y1.mean()) / np.sqrt(s2 * (1 / len(y1) + 1 / len(y2)))


def restricted_variances(prevalence, neutral_variance, control, treatment):
    """The classic design's variances under the null and the alternative; NaN if undefined."""
    p, v, c, t = map(np.array, (prevalence, neutral_variance, control, treatment))
    u = v * (1 / c + 1 / t)
    d = u + p * (1 - p) / t
    if d.min() <= 0:
        return np.nan, np.nan
    common = (d[1] * p[0] + d[0] * p[1]) / d.sum()
    return u.sum() + common * (1 - common) * (1 / t).sum(), d.sum()


def double(first, second):
    """One population of the double design, from two arrays with a column for each question.

    It gives the weight, the two groups' blends, the variance, its df, and the t of agreement.
    """
    s = sum((g - g.mean(0)).T @ (g - g.mean(0)) for g in (first, second))
    w = (s[1, 1] + s[0, 1]) / s.sum()
    blends = [w * g[:, 0] - (1 - w) * g[:, 1] for g in (first, second)]
    _, error, df = welch(blends, (1, -1))
    gap, gap_error, _ = welch([first.sum(1), second.sum(1)], (1, -1))
    return w, blends, error**2 * (1 + (1 + (gap / gap_error) ** 2) / df), df - 1, gap / gap_error


def combined(treatment, control, said_treatment, said_control):
    """The estimate with a direct question, and its standard error."""
    said = np.concatenate([said_treatment, said_control])
    d = said.mean()
    gap, error, _ = welch([treatment[~said_treatment], control[~said_control]], (1, -1))
    return d + (1 - d) * gap, np.sqrt(
        (1 - d) ** 2 * error**2 + (1 - gap) ** 2 * d * (1 - d) / len(said)
    )


def hill(t, df):
    """The normal deviate with the p-value of t."""
    c, b = np.sqrt((df - 0.5) * np.log1p(t * t / df)), 48 * (df - 0.5) ** 2
    higher = 4 * c**7 + 33 * c**5 + 240 * c**3 + 855 * c
    return c + (c**3 + 3 * c) / b - higher / (10 * b * b + 8 * b * c**4 + 1000 * b)


def alexander_govern(populations):
    """The statistic of the test of homogeneity.

    Each population is a treatment and a control group, or only a treatment group in the shared
    design.
    """
    signs = (1, -1)[: len(populations[0])]
    precision = np.array([1 / sum(1 / len(y) for y in groups) for groups in populations])
    if len(signs) == 2:
        precision /= [np.concatenate([y - y.mean(), x - x.mean()]).var() for y, x in populations]
    share, statistic = precision / precision.sum(), 0
    for index, factors in enumerate(np.eye(len(share)) - share):
        groups, coefficients = [y for each in populations for y in each], np.outer(factors, signs)
        value, error, df = welch(groups, coefficients.ravel())
        shared = len(signs) == 1
        skew = skewness(*(([groups], coefficients.T) if shared else (populations, coefficients)))
        statistic += (1 - share[index]) * hill(hall(value / error, skew), df) ** 2
    return statistic


# Sampling designs. A design is a matrix that takes the rows' scores to the units' totals, and the
# matrix P of the variance u′Pu.


def clustered(strata, clusters):
    units, unit = np.unique(np.column_stack([strata, clusters]), axis=0, return_inverse=True)
    same = units[:, :1] == units[:, 0]
    size = same.sum(1)
    centred = (np.eye(len(units)) - same / size) * size / np.maximum(size - 1, 1)
    return np.equal.outer(np.arange(len(units)), unit.ravel()) * 1.0, centred + np.diag(size == 1)


def replicated(weights, replicates, scales):
    return replicates / weights - 1, np.diag(scales)


def block_transfers(weights, block, treated):
    """The matrix that adjusts the scores for the reweighting of each group within its block."""
    in_block = np.equal.outer(block, block) * weights[:, None]
    in_group = in_block * np.equal.outer(treated, treated)
    return np.eye(len(weights)) - in_group / in_group.sum(0) + in_block / in_block.sum(0)


def bell_mccaffrey(design, parts):
    """The corrected test's variance and degrees of freedom.

    The estimate is a sum of independent `parts`. Each part is a tuple of the rows' influence on the
    estimate, the matrix that turns their errors into residuals, their working variances, and their
    answers.
    """
    totals, p = design
    u = omega = with_estimate = variance = 0
    for influence, residual_maker, v, y in parts:
        scores = totals @ (influence[:, None] * residual_maker)
        part_variance = influence**2 @ v
        scores *= np.sqrt(part_variance / np.trace(p @ (scores * v) @ scores.T))
        u, omega = u + scores @ y, omega + (scores * v) @ scores.T
        with_estimate, variance = with_estimate + scores @ (v * influence), variance + part_variance
    inverse_df = min(np.trace(p @ omega @ p @ omega) / variance**2, 1)
    return u @ p @ u, 1 / max(
        inverse_df - with_estimate @ p @ with_estimate / variance**2, inverse_df / 2
    )


def sampled_contrast(design, weights, cells):
    """The estimate, R's variance, and the test's variance and df.

    Each cell is its coefficient, which rows are in it, and every row's answer.
    """
    value, scores, parts = 0, 0, []
    for coefficient, inside, y in cells:
        share = weights * inside / (weights @ inside)
        value += coefficient * share @ y
        scores = scores + coefficient * share * (y - share @ y)
        v = np.full(len(y), y[inside].var(ddof=1))
        parts.append((coefficient * share, np.eye(len(y)) - share, v, y))
    u = design[0] @ scores
    return value, u @ design[1] @ u, *bell_mccaffrey(design, parts)


def least_squares(x, y, weights):
    """The coefficients, each row's influence on each, and the matrix that makes the residuals."""
    influence = np.linalg.solve(x.T * weights @ x, x.T * weights)
    return influence @ y, influence, np.eye(len(y)) - x @ influence


# Power


def normal_power(difference, null, actual, alpha, side, far_tail=True, df=np.inf, skew=(0, 0, 0)):
    """Power by the normal approximation, with a correction for skewness.

    `null` and `actual` are the variances under the null and the alternative. `skew` holds the
    skewness of the estimate, its standardised covariance with the estimated variance, and the
    skewness that the test corrects for.
    """
    normal = NormalDist()
    z = normal.inv_cdf(1 - (alpha if side else alpha / 2))
    estimate_skew, covariance, correction = np.clip(skew, -0.25, 0.25)

    def tail(sign):
        u = (z * np.sqrt(null) - sign * difference / np.sqrt(1 + z * z / (2 * df))) / np.sqrt(
            actual
        )
        v = np.clip(u, -3, 3)
        return normal.cdf(
            sign
            * (
                estimate_skew * (v * v - 1) / 6
                - covariance * z * v / 2
                + correction * (2 * z * z + 1) / 6
            )
            - u
        )

    near = side or (1 if difference >= 0 else -1)
    return min(tail(near) + tail(-near) * (far_tail and not side), 1)


def welch_power(difference, questions, corrected, *test):
    """The power of Welch's test, with or without the correction for skewness.

    Each question is a list of groups. Each group is a tuple of its sign, variance, third cumulant
    and size.
    """
    sign, v, k3, n = np.concatenate(questions).T
    variance = (v / n).sum()
    true_skew = sign @ (k3 / n**2) / variance**1.5
    each = [np.array(groups).T for groups in questions]
    pooled_skew = (
        sum(np.average(k, weights=m) * (s @ m**-2.0) for s, _, k, m in each) / variance**1.5
    )
    skew = true_skew, true_skew, corrected * np.sign(pooled_skew) * max(abs(pooled_skew) - 0.01, 0)
    return normal_power(
        difference, variance, variance, *test, variance**2 / ((v / n) ** 2 / (n - 1)).sum(), skew
    )


def student_power(difference, groups, *test):
    v, k3, n = np.array(groups).T
    null, actual, df = np.average(v, weights=n - 1) * (1 / n).sum(), (v / n).sum(), n.sum() - 2
    covariance = (k3[0] - k3[1]) * (1 / n).sum() / df / (actual * np.sqrt(null))
    return normal_power(
        difference,
        null,
        actual,
        *test,
        df,
        (np.dot([1, -1], k3 / n**2) / actual**1.5, covariance, 0),
    )


def noncentrality(prevalence, variance, treatment, control, critical):
    """The noncentrality of the test of homogeneity. `control` is None in the shared design."""
    p, v, t = map(np.array, (prevalence, variance, treatment))
    n = np.array([t] if control is None else [t, control])
    parts = np.array([v + p * (1 - p), v + 0 * p][: len(n)]) / n
    precision = t if control is None else n.prod(0) / (parts * n * n).sum(0)
    share, total = precision / precision.sum(), 0
    for index, factors in enumerate(np.eye(len(p)) - share):
        gap = factors**2 * parts
        df = gap.sum() ** 2 / (gap**2 / (n - 1)).sum()
        lost = 1 + max(critical - len(p) + 2, 0) / (2 * df)
        total += (1 - share[index]) * (factors @ p) ** 2 / gap.sum() / lost
    return total


def shared_variances(prevalence, variance, sizes):
    p, n = np.array(prevalence), np.array(sizes)
    common = np.average(p, weights=n)
    return (variance + common * (1 - common)) * (1 / n).sum(), ((variance + p * (1 - p)) / n).sum()


# Likelihood


def pmf(k, mean, dispersion):
    """The negative binomial probability of k, which is zero at k = −1. The arguments broadcast."""
    k, mean, dispersion = np.asarray(k), np.asarray(mean, float), np.asarray(dispersion, float)
    excess = np.maximum(mean * dispersion, 1e-300)
    log = -mean * np.log1p(excess) / excess + 0.0 * k
    for i in range(int(k.max(initial=0))):
        step = np.maximum(mean * (1 + i * dispersion) / ((1 + excess) * (i + 1)), 1e-300)
        log = log + (k > i) * np.log(step)
    return np.exp(log) * (k >= 0)


def log_probability(y, prevalence, mean, dispersion):
    chance = (1 - prevalence) * pmf(y, mean, dispersion) + prevalence * pmf(y - 1, mean, dispersion)
    return np.log(np.maximum(chance, 1e-320))


def loglik(treatment, control, prevalence, mean, dispersion=0.0):
    groups = zip([*treatment, control], [*prevalence, 0], strict=True)
    return sum(log_probability(y, p, mean, dispersion).sum() for y, p in groups)


def best_dispersion(values, weights):
    """The maximum likelihood dispersion at the weighted mean, by bisection on the score."""
    mean = np.average(values, weights=weights)
    if np.average((values - mean) ** 2, weights=weights) <= mean:
        return 0.0
    steps = np.arange(values.max())
    above = np.array([weights[values > i].sum() for i in steps])
    low, high = math.log(1e-9), math.log(1e9)
    for _ in range(60):
        r = math.exp((low + high) / 2)
        rising = (above / (r + steps)).sum() > weights.sum() * np.log1p(mean / r)
        low, high = (math.log(r), high) if rising else (low, math.log(r))
    return 1 / r


def em_step(treatment, control, prevalence, mean, dispersion, negbin):
    """One step of the paper's EM algorithm, equations (10)-(13)."""
    yes = []
    for y, p in zip(treatment, prevalence, strict=True):
        rate = mean * (1 + np.maximum(y - 1, 0) * dispersion) / (1 + mean * dispersion)
        yes.append(p * y / np.maximum(p * y + (1 - p) * rate, 1e-300))
    y, z = np.concatenate(treatment), np.concatenate(yes)
    values = np.concatenate([y, np.maximum(y - 1, 0), control])
    weights = np.concatenate([1 - z, z, np.ones(len(control))])
    dispersion = best_dispersion(values, weights) if negbin else 0.0
    return [share.mean() for share in yes], np.average(values, weights=weights), dispersion


def _best_line(terms, low, high):
    """The maximum over p of Σ count × log((1 − p − gap) no + (p + gap) yes), by bisection."""
    no, yes, count, gap = (np.concatenate(part, axis=-1) for part in zip(*terms, strict=True))
    base, rise = no + gap * (yes - no), yes - no
    low, high = np.full((len(no), 1), float(low)), np.full((len(no), 1), float(high))
    ends = [low, high]
    for _ in range(32 * (high > low).any()):
        middle = (low + high) / 2
        rising = ((rise / np.maximum(base + middle * rise, 1e-300)) @ count > 0)[:, None]
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return np.max(
        [np.log(np.maximum(base + p * rise, 1e-320)) @ count for p in [*ends, low]], axis=0
    )


def _heights(tables, no, yes, held, gap):
    """The log-likelihood at each grid point, maximised over the prevalences.

    Each row of `no` and `yes` has the probabilities of the reports at one grid point.
    """

    def term(table, shift=0.0):
        k = np.flatnonzero(table)
        return no[:, k], yes[:, k], table[k], np.full(len(k), shift)

    lines = [([term(table)], 0, 1) for table in tables[:-1]] + [([term(tables[-1])], 0, 0)]
    if held is not None:
        lines[0] = (lines[0][0], held, held)
    if gap is not None:
        lines[:2] = [([term(tables[0]), term(tables[1], gap)], max(0, -gap), min(1, 1 - gap))]
    return sum(_best_line(*line) for line in lines)


def dense_search(treatment, control, negbin, held=None, gap=None):
    """The highest log-likelihood on a grid of means and dispersions, zoomed in on its best point.

    Here groups are frequency tables. `held` fixes the first prevalence; `gap` fixes the second
    minus the first.
    """
    tables = [np.asarray(table, float) for table in [*treatment, control]]
    overall = sum(table @ np.arange(len(table)) for table in tables) / sum(map(np.sum, tables))

    def heights(mean, dispersion):
        f = pmf(np.arange(-1, max(map(len, tables))), mean[:, None], dispersion[:, None])
        return _heights(tables, f[:, 1:], f, held, gap)

    # The second axis is the variance in excess of the mean, on a scale that reaches far.
    points = (31, 31) if negbin else (301, 1)
    box = np.array([[max(overall - 1, 0), overall], [0, 3.5 if negbin else 0]])
    limits, best = box.copy(), -np.inf
    for _ in range(5 if negbin else 2):
        axes = [np.linspace(*ends, count) for ends, count in zip(box, points, strict=True)]
        mean, scale = (axis.ravel() for axis in np.meshgrid(*axes))
        logliks = heights(mean, np.expm1(scale**2) / np.maximum(mean, 1e-9))
        top, best = logliks.argmax(), max(best, logliks.max())
        reach = np.diff(box).ravel() * (0.1 if negbin else 0.01)
        centre = np.array([mean[top], scale[top]])
        box = np.clip(
            np.column_stack([centre - reach, centre + reach]), limits[:, :1], limits[:, 1:]
        )
    return best


def closed_reports(mean, dispersion, length=None, cap=None):
    """The chances of each report after a no and after a yes, for a list or a count, capped or not.

    A list's dispersion is the correlation of two items.
    """
    mean, rho = np.reshape(mean, (-1, 1)), np.reshape(dispersion, (-1, 1))
    if length:
        t, p = np.arange(length), mean / length
        up, down, both = (
            np.cumprod(np.column_stack([np.ones(len(mean)), x * (1 - rho) + t * rho]), axis=1)
            for x in (p, 1 - p, np.ones_like(p))
        )
        ways = [math.comb(length, k) for k in range(length + 1)]
        no = np.pad(ways * up * down[:, ::-1] / both[:, -1:], ((0, 0), (0, 1)))
        no = no if cap is None else np.column_stack([no[:, :cap], no[:, cap:].sum(1)])
    else:
        no = pmf(np.arange(cap), mean, rho)
        no = np.column_stack([no, np.maximum(1 - no.sum(1), 0)])
    yes = np.pad(no[:, :-1], ((0, 0), (1, 0)))
    yes[:, -1] += no[:, -1]
    return no, yes


def dense_closed_search(treatment, control, dispersed, length, cap, held=None, gap=None):
    """As `dense_search`, for a list or a capped count."""
    tables = [np.asarray(table, float) for table in [*treatment, control]]
    # A count's axes are the roots of log(1 + mean) and of log(variance/mean).
    limits = np.array([[0, length or 2.6], [0, dispersed * (0.999 if length else 2.6)]], float)
    box, best = limits.copy(), -np.inf
    for _ in range(5):
        points = (41, 21) if dispersed else (201, 1)
        axes = [np.linspace(*ends, count) for ends, count in zip(box, points, strict=True)]
        x, y = (axis.ravel() for axis in np.meshgrid(*axes))
        mean = x if length else np.expm1(x**2)
        dispersion = y if length else np.expm1(y**2) / np.maximum(mean, 1e-9)
        logliks = _heights(tables, *closed_reports(mean, dispersion, length, cap), held, gap)
        top, best = logliks.argmax(), max(best, logliks.max())
        centre, reach = np.array([[x[top]], [y[top]]]), np.diff(box) * (0.1 if dispersed else 0.02)
        box = np.clip(np.hstack([centre - reach, centre + reach]), limits[:, :1], limits[:, 1:])
    return best


def below_cap(treatment, control, cap):
    """The prevalence among those below the cap, and its standard error by the delta method."""
    below = control < cap
    estimate = (treatment.mean() - control.mean()) / below.mean()
    return estimate, welch([treatment, control + estimate * below], (1, -1))[1] / below.mean()


def list_bounds(treatment, control, length):
    """The bounds on the prevalence if respondents may hide a yes at either end of the list."""
    gaps = [np.mean(control <= k) - np.mean(treatment <= k) for k in range(1, length)]
    return treatment.mean() - control.mean(), sum(gaps) + np.mean(
        (control == 0) | (control == length)
    )


def regression_loglik(theta, y, treated, sensitive, neutral, weights, negbin):
    """The coefficients are the sensitive ones, the neutral ones, and then any dispersion."""
    first, last = sensitive.shape[1], sensitive.shape[1] + neutral.shape[1]
    prevalence = treated / (1 + np.exp(-sensitive @ theta[:first]))
    mean = np.exp(neutral @ theta[first:last])
    return weights @ log_probability(y, prevalence, mean, theta[last] if negbin else 0.0)


# Fieldwork


def fielded_population(rng, chances, prevalence, clusters, replicates, **setting):
    """Each person's report, weight and arm, by replicate, cluster and place. Half are treated."""
    size, answers = setting.get("cluster_size", 2), np.arange(len(chances))
    x_copies, z_copies = (np.sqrt(setting.get(name, 0)) for name in ("neutral_icc", "icc"))
    correlation = setting.get("correlation", 0) / (1 - abs(x_copies - z_copies))
    yes_given = tilted(chances, prevalence, correlation)

    def drawn(shape):
        x = rng.choice(answers, shape, p=chances)
        return x, rng.random(shape) < yes_given[x]

    shape = (replicates, clusters, size)
    (personal_x, personal_z), (common_x, common_z) = drawn(shape), drawn((replicates, clusters, 1))
    copying, treated = rng.random(shape), np.arange(size) % 2 == np.zeros(shape)
    if "cluster_size" in setting and setting.get("randomise", "people") == "people":
        treated = rng.random(shape) < 0.5
    if setting.get("randomise") == "clusters":
        treated = np.arange(clusters)[:, None] % 2 == np.zeros(shape)
    x, z = (
        np.where(copying < x_copies, common_x, personal_x),
        np.where(copying < z_copies, common_z, personal_z),
    )
    y = x + (treated & z & (rng.random(shape) >= setting.get("liars", 0)))
    cap = setting.get("top_code", np.inf)
    at_random = rng.integers(min(np.argmax(np.cumsum(chances) >= 0.99), cap) + 1, size=shape)
    y = np.minimum(np.where(rng.random(shape) < setting.get("inattentive", 0), at_random, y), cap)
    weights = rng.lognormal(0, np.sqrt(np.log1p(setting.get("weight_cv", 0) ** 2)), shape)
    return y, weights * (rng.random(shape) < setting.get("response_rate", 1)), treated


def tilted(chances, prevalence, correlation):
    """P(yes | answer), with log-odds linear in the answer, by Newton's method."""
    terms = np.array([np.ones(len(chances)), np.arange(len(chances))])
    terms[1] -= chances @ terms[1]
    covariance = correlation * np.sqrt(chances @ terms[1] ** 2 * prevalence * (1 - prevalence))
    coefficients = np.array([np.log(prevalence / (1 - prevalence)), 0])
    for _ in range(30):
        yes = 1 / (1 + np.exp(-coefficients @ terms))
        slopes = (terms * chances * yes * (1 - yes)) @ terms.T
        coefficients += np.linalg.solve(slopes, [prevalence, covariance] - terms @ (chances * yes))
    return yes


def fielded_prevalence(y, weights, treated, cap=np.inf):
    """Each replicate's estimate, and its variance over the clusters."""

    def mean(values, group):
        shares = weights * group / (weights * group).sum(axis=(1, 2), keepdims=True)
        value = (shares * values).sum(axis=(1, 2), keepdims=True)
        return value, shares * (values - value)

    (first, of_first), (second, of_second) = mean(y, treated), mean(y, ~treated)
    below, of_below = mean(y < cap, ~treated)
    estimate = (first - second) / below
    totals = ((of_first - of_second - estimate * of_below) / below).sum(axis=2)
    return estimate.ravel(), totals.var(axis=1, ddof=1) * totals.shape[1]
