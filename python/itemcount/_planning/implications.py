"""What a plan implies besides its targets: the power for each pair, and the effect of bias."""

import itertools
from collections.abc import Iterator

from scipy import special

from .._analysis.estimate import critical_value
from .._base.labels import display_name
from .._base.types import Floats
from .._model.layout import Quantity
from .._output.table import Table
from .goal import Goal
from .plan_wording import joined
from .power import PowerFormula

MOST_PAIRS = 45


def pair_table(goal: Goal, sizes: Floats) -> Table:
    """The power for each pair by the formula. At most `MOST_PAIRS` pairs are listed."""
    test, column, rows = goal.formula.test, sizes[:, None], []
    pairs = (Quantity(b, a) for a, b in itertools.combinations(test.layout.populations, 2))
    levels = goal.with_levels_at(sizes).formula.levels or {}
    method = test.method if test.method in ("t", "restricted") else "corrected"
    for pair in itertools.islice(pairs, MOST_PAIRS):
        single = test.of(pair)._replace(method=method, alternative="two-sided")
        # A pair whose answers cannot vary has no test.
        items = [
            one for one in goal.scenario.each_item if one.cumulants(one.contrast(pair))[0].any()
        ]
        powers = (
            PowerFormula(single, levels.get((one.item, pair), goal.formula.alpha)).power_of_item(
                one, column
            )[0]
            for one in items
        )
        difference = min((one.truth(pair) for one in goal.scenario.each_item), key=abs)
        rows.append(
            (
                *pair[:2],
                round(difference, 10),
                min(map(float, powers), default=None),
                goal.bias_of(pair),
            )
        )
    return Table(("population", "baseline", "difference", "power", "bias"), rows)


def bias_sentences(goal: Goal, sizes: Floats) -> Iterator[str]:
    """States the biases, and the coverage of the interval that they harm most."""
    column, quantities = sizes[:, None], {}
    if goal.formula.test.quantity.baseline is not None:
        quantities["the difference"] = goal.bias, goal.margin_of(column)[0]
    for label, bias in goal.prevalence_bias.items():
        if bias:
            quantities[f"the prevalence in {display_name(label)}"] = (
                bias,
                goal.margin_of(column, label)[0],
            )
    biased = {name: (bias, margin) for name, (bias, margin) in quantities.items() if bias}
    if not biased:
        return
    largest = sorted(biased, key=lambda name: -abs(biased[name][0]))[:6]
    phrases = [f"{name} by {bias:+.4f}" for name, (bias, _) in biased.items() if name in largest]
    if others := len(biased) - len(largest):
        phrases.append(f"{others} more by smaller amounts")
    yield f"The fieldwork biases {joined(phrases)}."
    z = critical_value(goal.formula.alpha, 0)
    shift = z * max(abs(bias) / margin for bias, margin in biased.values())
    coverage = special.ndtr(z - shift) - special.ndtr(-z - shift)
    yield (
        "The margins of error do not include this bias, so a confidence interval may cover only "
        f"{coverage:.0%} of the time."
    )
