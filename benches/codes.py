"""How often the rule for missing-value codes refuses valid answers, or misses a code."""

import numpy as np
from common import long_tail, markdown
from itemcount._input.missing_codes import Tally, among_answers
from scipy import stats

SIZES = (30, 100, 300, 1_000, 3_000, 20_000, 200_000)
ANSWERS = np.arange(3_000)


def negative_binomial(mean, variance):
    return stats.nbinom.pmf(ANSWERS, mean**2 / (variance - mean), mean / variance)


def heaped(chances, share):
    """The probabilities after a `share` of the respondents round their answers.

    They round to a multiple of 5 from 4 upwards, of 10 from 25 upwards, and of 50 from 75 upwards.
    """
    unit = np.select([ANSWERS < 4, ANSWERS < 25, ANSWERS < 75], [1, 5, 10], 50)
    rounded = np.minimum((ANSWERS + unit // 2) // unit * unit, ANSWERS[-1])
    return (1 - share) * chances + share * np.bincount(rounded, chances, len(ANSWERS))


def questions():
    by_name = {
        "Poisson(2)": stats.poisson.pmf(ANSWERS, 2),
        "Poisson(5)": stats.poisson.pmf(ANSWERS, 5),
        "Poisson(70)": stats.poisson.pmf(ANSWERS, 70),
        "A list of 4": stats.binom.pmf(ANSWERS, 4, 0.5),
        "A list of 9": stats.binom.pmf(ANSWERS, 9, 0.7),
    }
    for mean, variance in [(0.5, 5), (1, 3), (3, 20), (3, 100), (5, 400), (10, 300), (30, 2000)]:
        by_name[f"Negative binomial({mean}, {variance})"] = negative_binomial(mean, variance)
    for mean, variance in [(2, 6), (3, 20), (10, 300)]:
        for share in (0.5, 0.9):
            name = f"Negative binomial({mean}, {variance}), {share:.0%} rounded"
            by_name[name] = heaped(negative_binomial(mean, variance), share)
    name, tail = long_tail()
    return by_name | {name: tail.pmf(ANSWERS)}


def alarms(chances, size, replicates, rng, code=None, times=0):
    """The codes that are flagged in each simulated sample, after adding `code` so many `times`."""
    flagged = []
    for counts in rng.multinomial(size, chances / chances.sum(), replicates):
        counts[code or 0] += times
        given = np.flatnonzero(counts)
        flagged.append(among_answers(Tally(given.astype(float), counts[given].astype(float))))
    return flagged


def false_codes():
    rng, rows = np.random.default_rng(1), []
    for name, chances in questions().items():
        by_size = [alarms(chances, size, 10_000, rng) for size in SIZES]
        rates = (f"{100 * np.mean(list(map(bool, each))):.2f}" for each in by_size)
        rounds = sum(code % 5 == 0 for each in by_size for codes in each for code in codes)
        rows.append([name, *rates, rounds])
    header = ["Question", *(f"{size:,}" for size in SIZES), "Round numbers named"]
    markdown("Real samples refused for a missing-value code, in percent", header, rows)


def missed_codes():
    rng, known, rows = np.random.default_rng(1), questions(), []
    cases = [(999, 1), (99, 1), (99, 4), (88, 1), (88, 4), (9, 1), (9, 5), (9, 30)]
    for name in ("A list of 4", "Poisson(2)", "Negative binomial(3, 20)", long_tail()[0]):
        for size in (200, 2_000):
            missed = (
                [
                    code not in flagged
                    for flagged in alarms(known[name], size, 1_000, rng, code, times)
                ]
                for code, times in cases
            )
            rows.append([name, f"{size:,}", *(f"{100 * np.mean(each):.0f}" for each in missed)])
    header = ["Question", "Answers", *(f"{times} × {code}" for code, times in cases)]
    markdown("Codes missed, in percent", header, rows)


SECTIONS = (false_codes, missed_codes)
