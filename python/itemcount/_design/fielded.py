"""A design in the field: what its groups will report, and how many of them will answer.

`sizes` count the people approached, with one row for each group.
"""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from .. import _core
from .._base import randomness
from .._base.core_arguments import ComplexSample, Group, JointPmf, Pmf, Quantity, SimpleSample, Term
from .._base.errors import InputError
from .._base.types import Floats, Label, Rng
from .._input.rows import LeftOut
from .._model.counts import Counts
from .._model.layout import Layout
from .._model.limits import Limits
from .._model.paired import Paired, first_of
from .._model.pairs import PairCounts, margins
from .._model.reports import reports
from .._survey.survey import Survey
from . import scores
from .answering import Answering, answering
from .blueprint import Blueprint
from .fieldwork import Fieldwork, Setting

D = TypeVar("D", bound=Blueprint)


@dataclasses.dataclass(frozen=True)
class Fielded(Generic[D]):
    """A simple sample, in which each group has as many respondents as expected."""

    design: D
    settings: tuple[Setting, ...]
    """For each population."""
    design_effect: float = 1.0
    item: Label = None
    """With several items, the one whose groups the terms of a contrast refer to."""

    def of(self, **changes: Any) -> Self:
        """With these fields of the design changed."""
        return dataclasses.replace(self, design=dataclasses.replace(self.design, **changes))

    @property
    def fieldwork(self) -> Fieldwork | None:
        if set(self.settings) == {Setting()}:
            return None
        return Fieldwork._of(self.design._layout.populations, self.settings)

    @cached_property
    def layout(self) -> Layout:
        """The design's, with the caps."""
        layout, caps = self.design._layout, [setting.top_code for setting in self.settings]
        if not any(caps):
            return layout
        if layout.questions == 1 and len(set(caps)) > 1:
            raise InputError(f"the {layout.name} has one question; give one top_code")
        lengths = (layout.limits_of(question).list_length for question in range(layout.questions))
        return layout.with_limits(list(map(Limits.of, lengths, caps * 2)))

    @cached_property
    def each_item(self) -> list[Self]:
        return [dataclasses.replace(self, item=item) for item in self.layout.items] or [self]

    @cached_property
    def groups(self) -> list[int]:
        """Where the item's groups stand in the whole design."""
        if self.item is None:
            return list(range(len(self.layout.groups)))
        return self.layout.parts[self.item].cells

    @cached_property
    def sources(self) -> list[int]:
        """Each group's population. By default a shared one's is that which answers most readily."""
        place = {label: index for index, label in enumerate(self.layout.populations)}
        source = self.design._source
        if source is None:
            source = max(place.values(), key=lambda index: self.settings[index].response_rate)
        return [place.get(label, source) for label, _ in self.layout.groups]

    def setting(self, group: int) -> Setting:
        return self.settings[self.sources[group]]

    # Sizes

    @cached_property
    def response_rate(self) -> Floats:
        return np.array([self.settings[source].response_rate for source in self.sources])

    @cached_property
    def _worth(self) -> Floats:
        """What one person approached is worth, in independent respondents of equal weight."""
        each = [
            own.response_rate / (self.design_effect * (1 + own.weight_cv**2))
            for own in self.settings
        ]
        return np.array([each[source] for source in self.sources])

    def effective(self, sizes: Floats) -> Floats:
        """The simple random samples that are as precise, but for any clusters."""
        return sizes * self._worth[:, None]

    @cached_property
    def least(self) -> Floats:
        """The smallest valid groups."""
        return np.ceil(self.layout.least_size / np.minimum(self._worth, self.response_rate) - 1e-9)

    def whole(self, sizes: Floats) -> Floats:
        """The smallest valid groups that are at least as large."""
        return np.maximum(np.ceil(sizes - 1e-9), self.least[:, None])

    def require_enough(self, n_total: float, sizes: Floats) -> None:
        """For one column of sizes."""
        worth = np.minimum(self._worth, 1)
        self.design._require_enough(n_total, (sizes * worth).tolist(), worth)

    def sizes(self, n_total: int) -> list[int]:
        """Whole groups to simulate."""
        sizes = self.design._sizes(n_total)
        if self.design_effect != 1 or set(self.settings) != {Setting()}:
            self.require_enough(n_total, np.array(sizes, np.float64))
        return sizes

    def require_simple(self, method: str) -> None:
        """For the methods that cannot honour clusters or weights."""

    # Answers

    @cached_property
    def is_ideal(self) -> bool:
        return not any(setting.changes_answers for setting in self.settings)

    def answering(self, group: int) -> Answering:
        asked, prevalence = self.design._neutral[group], self.design._prevalence[group]
        if isinstance(asked, Paired):
            question, population = divmod(group, len(self.settings))
            prevalence = self.design._prevalence[population]
            return answering(asked, prevalence, self.setting(group), question)
        is_control = self.layout.cells[group].adds is None
        return answering(asked, None if is_control else prevalence, self.setting(group), None)

    def require_moments(self) -> None:
        self.layout.of_one_item.require_moments()

    @cached_property
    def scores(self) -> dict[int, scores.Score]:
        """For each of the item's groups."""
        self.require_moments()
        layout, found = self.layout.of_one_item, dict[int, scores.Score]()
        if not layout.is_capped and not layout.is_paired:
            return {group: scores.plain(self.answering(group)) for group in self.groups}
        for population in range(len(self.settings)):
            groups = self.groups[population :: len(self.settings)]
            first, second = map(self.answering, groups)
            own: Sequence[scores.Score]
            if layout.is_paired:
                own = scores.blended((first, second), self.design._fractions[groups].tolist())
            elif layout.limits_of(population).top_code:
                own = scores.below_cap(first, second)
            else:
                own = scores.plain(first), scores.plain(second)
            found.update(zip(groups, own, strict=True))
        return found

    def cumulants(
        self, groups: Sequence[int], sizes: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The variance and the third central moment of an answer in each of the item's groups."""
        if self.is_ideal:
            return self.design._cumulants(groups, sizes)
        variance, third = np.array([self.scores[group][1:3] for group in groups]).T
        return variance, third

    def truth(self, quantity: Quantity) -> float:
        prevalences = [self.design._prevalence[self.groups[p]] for p in quantity.populations]
        return prevalences[0] - sum(prevalences[1:])

    def expected(self, terms: Sequence[Term]) -> float:
        """What the contrast estimates, less its `null`."""
        if self.is_ideal:
            return sum(a * self.design._prevalence[self.groups[cell]] for cell, a, _ in terms)
        found = sum(a * self.scores[self.groups[cell]].mean for cell, a, _ in terms)
        # The tables of probabilities end where their tails are negligible.
        return round(found - self.null(terms), 10)

    def null(self, terms: Sequence[Term]) -> float:
        """What unlike answers to a shared question add to it. Only `compare_designs` has those."""
        if not self.layout.assumes_alike or len(set(self.design._neutral)) == 1:
            return 0.0
        if self.is_ideal:
            return sum(a * first_of(self.design._neutral[cell]).mean for cell, a, _ in terms)
        controls = {
            cell: answering(self.design._neutral[cell], None, self.setting(cell), None)
            for cell, _, _ in terms
        }
        return sum(a * scores.plain(controls[cell]).mean for cell, a, _ in terms)

    # Simulation

    def sample(self, sizes: Sequence[int]) -> SimpleSample | ComplexSample:
        """The item's groups, as a study takes them."""
        layout = self.layout.of_one_item
        caps = [limits.top_code for limits in layout.limits]
        groups = [self._group(group, sizes[group]) for group in self.groups]
        return SimpleSample(groups, caps if layout.is_capped and layout.is_classic else [])

    def _group(self, group: int, approached: int) -> Group:
        size, asked = round(approached * float(self._worth[group])), self.design._neutral[group]
        if size > _core.MAX_GROUP_SIZE:
            raise InputError(
                f"n_total makes a group larger than the limit of {_core.MAX_GROUP_SIZE:,} for "
                "simulation; power has a closed form for any size"
            )
        if not self.is_ideal:
            chances = self.answering(group).reports()
            return Group(
                JointPmf(chances) if self.layout.is_paired else Pmf(chances[:, 0]), 0.0, size
            )
        if not isinstance(asked, Paired):
            return Group(asked._core, self.design._prevalence[group], size)
        question, population = divmod(group, len(self.settings))
        no, yes = reports(asked._joint, self.design._prevalence[population], question)
        return Group(JointPmf(no + yes), 0.0, size)

    def draw(self, n_total: int, rng: Rng) -> Survey:
        sizes = self.sizes(n_total)
        drawn = _core.draw_tables(list(map(self._group, self.groups, sizes)), randomness.key(rng))
        absent = self._absent(np.round(sizes * (1 - self.response_rate)).tolist())
        if self.layout.is_paired:
            pairs = tuple(PairCounts(g["answers"].reshape(-1, 2), g["people"]) for g in drawn)
            return Survey(self.layout, margins(pairs), absent, _pairs=pairs)
        tables = (np.bincount(g["answers"].astype(np.int64), g["people"]) for g in drawn)
        return Survey(self.layout, tuple(Counts._of(t.astype(np.int64)) for t in tables), absent)

    def _absent(self, counts: Sequence[float]) -> tuple[LeftOut, ...]:
        each = zip(self.layout.groups, counts, strict=True)
        return tuple(LeftOut(label, str(arm), "no answer", int(n)) for (label, arm), n in each if n)
