"""A survey that has not been run: true prevalences, neutral questions and relative group sizes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core, _random
from .._checks import instance, number, positive, proportion, whole
from .._errors import InputError
from .._labels import Labelled, by_population, for_each, is_sequence
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._structs import Group, Quantity
from .._types import Floats, Label, PerPopulation, Rng
from .counts import Counts
from .layout import Layout, group_name
from .neutral import Neutral, NeutralLike, Poisson, as_neutral
from .survey import Survey

MAX_TOTAL = 10**12


@frozen
class Design(Result):
    """What a survey would be drawn from. Build one with `classic` or `shared`.

    Arguments for each population take one value, a mapping, or a sequence (labelled 1, 2, ...).
    Shares are relative group sizes.

    >>> import itemcount as ic
    >>> design = ic.Design.classic(prevalence=(0.1, 0.2), neutral=ic.Poisson(2), treatment_share=3)
    >>> design.groups(800)[2, "treatment"]
    300
    """

    _layout: Layout
    _prevalence: tuple[float, ...]
    """For each group, as are the next two."""
    _neutral: tuple[Neutral, ...]
    _shares: tuple[float, ...]

    @classmethod
    def classic(
        cls,
        prevalence: PerPopulation[float],
        neutral: PerPopulation[NeutralLike],
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: PerPopulation[float] = 1,
    ) -> "Design":
        """Each population has its own neutral question, with a treatment and a control group."""
        labels = _labels(prevalence, neutral, treatment_share, control_share)
        shares = for_each("control_share", control_share, labels)
        if any(number("control_share", share, 0) == 0 for share in shares):
            raise InputError("the classic design needs control groups; without, see Design.shared")
        neutrals = [as_neutral(question) for question in for_each("neutral", neutral, labels)]
        return cls._of(Layout.classic(labels), prevalence, neutrals * 2, treatment_share, shares)

    @classmethod
    def shared(
        cls,
        prevalence: PerPopulation[float],
        neutral: NeutralLike,
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: float = 0,
    ) -> "Design":
        """All populations get one neutral question. A `control_share` adds one control group."""
        labels = _labels(prevalence, treatment_share)
        if _is_several(neutral):
            raise InputError(
                "the shared design has one neutral question; give one distribution, wrap pilot "
                "answers in Empirical, or see Design.classic"
            )
        shares = [control_share] if number("control_share", control_share, 0) else []
        if len(labels) + len(shares) < 2:
            raise InputError("one population needs a control group; give a positive control_share")
        neutrals = [as_neutral(neutral)] * (len(labels) + len(shares))
        return cls._of(
            Layout.shared(labels, control=bool(shares)),
            prevalence,
            neutrals,
            treatment_share,
            shares,
        )

    @classmethod
    def _of(
        cls,
        layout: Layout,
        prevalence: Any,
        neutrals: list[Neutral],
        treatment: Any,
        control: list[Any],
    ) -> "Design":
        labels = layout.populations
        values = [proportion("prevalence", p) for p in for_each("prevalence", prevalence, labels)]
        shares = [
            positive("treatment_share", s) for s in for_each("treatment_share", treatment, labels)
        ]
        shares += [positive("control_share", share) for share in control]
        return cls(layout, (*values, *[0.0] * len(control)), tuple(neutrals), tuple(shares))

    @property
    def populations(self) -> tuple[Label, ...]:
        return self._layout.populations

    @property
    def is_shared(self) -> bool:
        return self._layout.assumes_alike

    @property
    def prevalence(self) -> Mapping[Label, float]:
        return Labelled(zip(self.populations, self._prevalence, strict=False))

    @property
    def neutral(self) -> Mapping[Label, Neutral]:
        return Labelled(zip(self.populations, self._neutral, strict=False))

    def groups(self, n_total: int) -> Mapping[Label, int]:
        """The whole groups into which `draw` and the simulations split `n_total`.

        The keys are (population, "treatment" or "control"); a shared control group's is None.
        """
        return Labelled(zip(self._layout.groups, self._sizes(n_total), strict=True))

    def draw(self, n_total: int, *, rng: Rng = None) -> Survey:
        """A simulated survey of `n_total` respondents in all."""
        tables = _core.draw(self._core(n_total), _random.key(rng))
        return Survey(self._layout, tuple(map(Counts._of, tables)))

    @property
    def _fractions(self) -> Floats:
        return np.array(self._shares, dtype=np.float64) / sum(self._shares)

    def _truth(self, quantity: Quantity) -> float:
        population, baseline = quantity
        return self._prevalence[population] - (
            0 if baseline is None else self._prevalence[baseline]
        )

    def _cumulants(self, groups: Iterable[int]) -> tuple[Floats, Floats]:
        """The variance and the third central moment of one answer in each of `groups`."""
        pairs = [(self._neutral[group], self._prevalence[group]) for group in groups]
        return (
            np.array([neutral.variance + p * (1 - p) for neutral, p in pairs]),
            np.array([neutral._third + p * (1 - p) * (1 - 2 * p) for neutral, p in pairs]),
        )

    @property
    def _families(self) -> list[str]:
        """Each population's family, where a simulation is not told one."""
        return ["poisson" if isinstance(n, Poisson) else "negbin" for n in self.neutral.values()]

    def _with_shares(self, shares: Sequence[float]) -> "Design":
        return Design(self._layout, self._prevalence, self._neutral, tuple(map(float, shares)))

    def _sizes(self, n_total: int) -> list[int]:
        """Splits by largest remainders."""
        n_total, total = whole("n_total", n_total, 1, MAX_TOTAL), sum(self._shares)
        exact = [n_total * share / total for share in self._shares]
        sizes = [int(size) for size in exact]
        if short := n_total - sum(sizes):
            for group in sorted(range(len(sizes)), key=lambda g: sizes[g] - exact[g])[:short]:
                sizes[group] += 1
        self._require_two(n_total, sizes)
        return sizes

    def _require_two(self, n_total: float, sizes: Sequence[float]) -> None:
        if min(sizes) < 2 - 1e-9:
            group = self._layout.groups[list(sizes).index(min(sizes))]
            raise InputError(
                f"n_total={n_total:g} leaves {group_name(*group)} with fewer than 2 respondents; "
                "it counts everyone, and must be at least "
                f"{np.ceil(2 / self._fractions.min()):,.0f}"
            )

    def _core(self, n_total: int) -> list[Group]:
        sizes = self._sizes(n_total)
        if max(sizes) > _core.MAX_GROUP:
            raise InputError(
                f"n_total={n_total:,} makes a group larger than the limit of {_core.MAX_GROUP:,} "
                "for simulation; power has a closed form for any size"
            )
        return list(
            map(Group, (neutral._core for neutral in self._neutral), self._prevalence, sizes)
        )

    def _derived(self) -> dict[str, Any]:
        shares = zip(self._layout.groups, self._fractions, strict=True)
        return {
            "design": self._layout.name,
            "prevalence": self.prevalence,
            "neutral": self.neutral,
            "groups": [{"population": p, "group": arm, "share": s} for (p, arm), s in shares],
        }

    def _summary(self) -> Summary:
        rows = (
            (*group, prevalence if group[1] == "treatment" else None, str(neutral), float(share))
            for group, prevalence, neutral, share in zip(
                self._layout.groups, self._prevalence, self._neutral, self._fractions, strict=True
            )
        )
        columns = ("population", "group", "prevalence", "neutral_question", "share")
        return [self._layout.name.capitalize(), Table(columns, rows)]


def as_design(design: object) -> Design:
    return instance("design", design, Design, "build one with Design.classic or Design.shared")


def _is_several(value: object) -> bool:
    return hasattr(value, "items") or is_sequence(value)


def _labels(prevalence: object, *others: object) -> tuple[Label, ...]:
    """The populations, from the first argument that names them or else lists them."""
    arguments = (prevalence, *others)
    named = [value for value in arguments if hasattr(value, "items")]
    first = named[0] if named else next(filter(is_sequence, arguments), prevalence)
    return tuple(by_population("the design", first))
