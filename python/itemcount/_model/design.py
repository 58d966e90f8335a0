"""A survey that has not been run: true prevalences, neutral questions and relative group sizes."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core, _random
from .._checks import instance, number, positive, proportion, show, whole
from .._errors import InputError
from .._labels import Labelled, by_population, for_each, is_sequence
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._structs import Group, Joint, Quantity
from .._types import Floats, Label, PerPopulation, Rng
from .counts import Counts
from .layout import Layout, Part, group_name
from .limits import Limits
from .neutral import Neutral, NeutralLike, Poisson, as_neutral
from .paired import Paired, as_paired, first_of
from .pairs import PairCounts, margins
from .reports import reports
from .survey import Survey

MAX_TOTAL = 10**12


@frozen
class Design(Result):
    """What a survey would be drawn from.

    Build one with `classic`, `shared`, `double` or `several`.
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
    _neutral: tuple[Neutral | Paired, ...]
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
    def double(
        cls,
        prevalence: PerPopulation[float],
        neutral: PerPopulation[Paired],
        *,
        first_share: PerPopulation[float] = 1,
        second_share: PerPopulation[float] = 1,
    ) -> "Design":
        """Everyone answers two neutral questions, and has the sensitive item in one of them.

        The shares are those of the groups that have it in the first question, and in the second.
        """
        labels = _labels(prevalence, neutral, first_share, second_share)
        pairs = [as_paired(pair) for pair in for_each("neutral", neutral, labels)]
        firsts, seconds = (
            [positive(name, share) for share in for_each(name, shares, labels)]
            for name, shares in (("first_share", first_share), ("second_share", second_share))
        )
        return cls._of(Layout.double(labels), prevalence, pairs * 2, firsts, seconds)

    @classmethod
    def several(
        cls,
        prevalence: Mapping[Label, PerPopulation[float]],
        neutral: PerPopulation[NeutralLike],
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: PerPopulation[float] = 1,
    ) -> "Design":
        """The classic design for several sensitive items, which share the control groups.

        `prevalence` has an entry for each item. A plan meets its targets for every item, and its
        power is that of the weakest. For k like items `allocate` makes a control group about √k
        times a treatment group.

        >>> import itemcount as ic
        >>> design = ic.Design.several({"tax": (0.1, 0.2), "vote": (0.3, 0.4)}, ic.Poisson(2))
        >>> design.groups(600)[1, "vote"]
        100
        """
        by_item = dict(prevalence) if isinstance(prevalence, Mapping) else {}
        labels = _labels(*by_item.values() or [0], neutral, treatment_share, control_share)
        layout = Layout.several(Layout.classic(labels), list(by_item))
        designs = [
            cls.classic(
                dict(zip(labels, for_each(f"item {show(item)}", values, labels), strict=True)),
                neutral,
                treatment_share=treatment_share,
                control_share=control_share,
            )
            for item, values in by_item.items()
        ]
        count = len(labels)
        groups = [(design, group) for design in designs for group in range(count)]
        groups += [(designs[0], count + group) for group in range(count)]
        each = ((d._prevalence[group], d._neutral[group], d._shares[group]) for d, group in groups)
        return cls(layout.with_limits(designs[0]._layout.limits), *zip(*each, strict=True))

    def item(self, item: Label) -> "Design":
        """One of several sensitive items, with the control groups, as a classic design."""
        return self._of_part(self._layout.parts[self._layout.part("item", item)])

    @property
    def items(self) -> tuple[Label, ...]:
        """The sensitive items, if there are several."""
        return self._layout.items

    def _of_part(self, part: Part) -> "Design":
        each = ((self._prevalence[g], self._neutral[g], self._shares[g]) for g in part.cells)
        return Design(part.layout, *zip(*each, strict=True))

    @property
    def _each_item(self) -> list[tuple["Design", Any]]:
        """Each item's design, and where its groups stand in this one."""
        return self._parts if self.items else [(self, slice(None))]

    @cached_property
    def _parts(self) -> list[tuple["Design", Any]]:
        return [(self._of_part(part), part.cells) for part in self._layout.parts.values()]

    @classmethod
    def _of(
        cls,
        layout: Layout,
        prevalence: Any,
        neutrals: Sequence[Neutral | Paired],
        treatment: Any,
        control: list[Any],
    ) -> "Design":
        labels = layout.populations
        values = [proportion("prevalence", p) for p in for_each("prevalence", prevalence, labels)]
        shares = [
            positive("treatment_share", s) for s in for_each("treatment_share", treatment, labels)
        ]
        shares += [positive("control_share", share) for share in control]
        layout = _with_lists(layout, neutrals[: len(labels)])
        return cls(layout, (*values, *[0.0] * len(control)), tuple(neutrals), tuple(shares))

    @property
    def populations(self) -> tuple[Label, ...]:
        return self._layout.populations

    @property
    def is_shared(self) -> bool:
        return self._layout.assumes_alike

    @property
    def prevalence(self) -> Mapping[Label, float]:
        """By population; with several items, by (item, population)."""
        if self.items:
            return Labelled(
                zip(itertools.product(self.items, self.populations), self._prevalence, strict=False)
            )
        return Labelled(zip(self.populations, self._prevalence, strict=False))

    @property
    def neutral(self) -> Mapping[Label, Any]:
        """By population, its question; in the double design, a `Paired`."""
        return Labelled(zip(self.populations, self._neutral, strict=False))

    def groups(self, n_total: int) -> Mapping[Label, int]:
        """The whole groups into which `draw` and the simulations split `n_total`.

        The keys are (population, "treatment" or "control"); a shared control group's is None. The
        double design has "first" and "second", and several items have their names.
        """
        return Labelled(zip(self._layout.groups, self._sizes(n_total), strict=True))

    def draw(self, n_total: int, *, rng: Rng = None) -> Survey:
        """A simulated survey of `n_total` respondents in all."""
        drawn = _core.draw(self._core(n_total), _random.key(rng))
        if self._layout.is_paired:
            pairs = tuple(PairCounts(g["answers"].reshape(-1, 2), g["people"]) for g in drawn)
            return Survey(self._layout, margins(pairs), _pairs=pairs)
        tables = (np.bincount(g["answers"].astype(np.int64), g["people"]) for g in drawn)
        return Survey(self._layout, tuple(Counts._of(t.astype(np.int64)) for t in tables))

    @property
    def _fractions(self) -> Floats:
        return np.array(self._shares, dtype=np.float64) / sum(self._shares)

    def _truth(self, quantity: Quantity) -> float:
        population, baseline = quantity
        return self._prevalence[population] - (
            0 if baseline is None else self._prevalence[baseline]
        )

    def _cumulants(
        self, groups: Iterable[int], sizes: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The variance and the third central moment of one answer in each of `groups`.

        That of a blend depends a little on the groups' `sizes`, which are by default the shares.
        """
        found = []
        for group in groups:
            neutral, p = self._neutral[group], self._prevalence[group]
            if isinstance(neutral, Paired):
                question, population = divmod(group, len(self.populations))
                own = (self._fractions if sizes is None else sizes)[
                    population :: len(self.populations)
                ]
                share = float(own[0].sum() / own.sum())
                found.append(neutral._blend(self._prevalence[population], share, question))
            else:
                yes = p * (1 - p)
                found.append((neutral.variance + yes, neutral._third + yes * (1 - 2 * p)))
        variance, third = np.array(found).T
        return variance, third

    def _families(self, *, lists: bool) -> list[str]:
        """Each population's family, where a simulation is not told one and may fit `lists`."""
        found = []
        for question in self.neutral.values():
            if lists and question.list_length:
                binomial = question.mean * (1 - question.mean / question.list_length)
                wide = question.variance > binomial * (1 + 1e-9)
                found.append("betabinomial" if wide else "binomial")
            else:
                found.append("poisson" if isinstance(question, Poisson) else "negbin")
        return found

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
        self._require_enough(n_total, sizes)
        return sizes

    def _require_enough(self, n_total: float, sizes: Sequence[float]) -> None:
        least = self._layout.least_size
        if min(sizes) < least - 1e-9:
            group = self._layout.groups[list(sizes).index(min(sizes))]
            raise InputError(
                f"n_total={n_total:g} leaves {group_name(*group)} with fewer than {least} "
                "respondents; it counts everyone, and must be at least "
                f"{np.ceil(least / self._fractions.min()):,.0f}"
            )

    def _core(self, n_total: int) -> list[Group]:
        sizes = self._sizes(n_total)
        if max(sizes) > _core.MAX_GROUP:
            raise InputError(
                f"n_total={n_total:,} makes a group larger than the limit of {_core.MAX_GROUP:,} "
                "for simulation; power has a closed form for any size"
            )
        return list(map(self._group, range(len(sizes)), sizes))

    def _group(self, group: int, size: int) -> Group:
        neutral = self._neutral[group]
        if not isinstance(neutral, Paired):
            return Group(neutral._core, self._prevalence[group], size)
        question, population = divmod(group, len(self.populations))
        no, yes = reports(neutral._joint, self._prevalence[population], question)
        return Group(Joint(no + yes), 0.0, size)

    def _derived(self) -> dict[str, Any]:
        shares = zip(self._layout.groups, self._fractions, strict=True)
        return {
            "design": self._layout.name,
            "prevalence": {i: self.item(i).prevalence for i in self.items} or self.prevalence,
            "neutral": self.neutral,
            "groups": [{"population": p, "group": arm, "share": s} for (p, arm), s in shares],
        }

    def _summary(self) -> Summary:
        rows = (
            (*group, None if cell.adds is None else prevalence, str(neutral), float(share))
            for group, cell, prevalence, neutral, share in zip(
                self._layout.groups,
                self._layout.cells,
                self._prevalence,
                self._neutral,
                self._fractions,
                strict=False,
            )
        )
        columns = ("population", "group", "prevalence", "neutral_question", "share")
        return [self._layout.name.capitalize(), Table(columns, rows)]


def any_design(design: object) -> Design:
    return instance("design", design, Design, "build one with Design.classic or Design.shared")


def as_design(design: object) -> Design:
    """One with a single sensitive item."""
    found = any_design(design)
    found._layout.require_one_item("design")
    return found


def _with_lists(layout: Layout, questions: Sequence[Neutral | Paired]) -> Layout:
    """With the lengths of those of the populations' questions that are lists."""
    asked = list(map(first_of, questions))
    asked += [question.second for question in questions if isinstance(question, Paired)]
    return layout.with_limits([Limits(each.list_length) for each in asked[: layout.questions]])


def _is_several(value: object) -> bool:
    return hasattr(value, "items") or is_sequence(value)


def _labels(prevalence: object, *others: object) -> tuple[Label, ...]:
    """The populations, from the first argument that names them or else lists them."""
    arguments = (prevalence, *others)
    named = [value for value in arguments if hasattr(value, "items")]
    first = named[0] if named else next(filter(is_sequence, arguments), prevalence)
    return tuple(by_population("the design", first))
