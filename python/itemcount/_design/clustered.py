"""A design that is fielded in clusters or with weights."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import randomness
from .._base.core_arguments import ClusteredGroup, Clusters, ClusterSet, ComplexSample
from .._base.errors import InputError
from .._base.types import Floats, Rng
from .._survey.assemble import tabulated
from .._survey.records import Records
from .._survey.sampling import Sampling
from .._survey.survey import Survey
from .fielded import D, Fielded
from .weights import weights_of

FEWEST_CLUSTERS = 2


class Sharing(NamedTuple):
    """Groups that share clusters. Without clusters, each person of a group is one."""

    groups: list[int]
    cluster_size: int

    def clusters(self, sizes: Floats) -> Floats:
        """How many, though it need not be whole."""
        found: Floats = sizes[self.groups].sum(axis=0) / self.cluster_size
        return found

    def split(self, sizes: Floats, clusters: Floats) -> Floats:
        """So many whole clusters, shared out among the groups as `sizes` are."""
        ends = np.cumsum(sizes[self.groups], axis=0)
        people = clusters * self.cluster_size
        found: Floats = np.diff(np.floor(ends / ends[-1] * people + 0.5), axis=0, prepend=0)
        return found


@dataclasses.dataclass(frozen=True)
class Clustered(Fielded[D]):
    divisible: bool = False
    """Whether the formula may split a person between groups. Without that it has kinks."""

    @cached_property
    def sites(self) -> list[Sharing]:
        found: dict[object, Sharing] = {}
        for group, (label, _) in enumerate(self.layout.groups):
            setting = self.setting(group)
            shares = setting.is_clustered and setting.randomise == "people"
            site = Sharing([], setting.cluster_size or 1)
            found.setdefault((label,) if shares else group, site).groups.append(group)
        return list(found.values())

    @cached_property
    def site_of(self) -> dict[int, int]:
        """By group, the position of its site."""
        return {group: index for index, site in enumerate(self.sites) for group in site.groups}

    @cached_property
    def least(self) -> Floats:
        least = super().least.copy()
        for groups, cluster_size in self.sites:
            share = np.ceil(FEWEST_CLUSTERS * cluster_size / len(groups))
            least[groups] = np.maximum(least[groups], share)
        return least

    def whole(self, sizes: Floats) -> Floats:
        """In whole clusters."""
        sizes = super().whole(sizes)
        for site in self.sites:
            sizes[site.groups] = site.split(sizes, np.ceil(site.clusters(sizes) - 1e-9))
        return sizes

    def alike_in_every_cluster(self, sizes: Floats) -> Floats:
        """The nearest groups that take the same whole number of people from each cluster."""
        sizes = sizes.copy()
        for site in self.sites:
            each = site.split(sizes, np.ones(()))
            if each.all():
                sizes[site.groups] = each * site.clusters(sizes)
        return sizes

    def require_enough(self, n_total: float, sizes: Floats) -> None:
        super().require_enough(n_total, sizes)
        for site in self.sites:
            if site.clusters(sizes) < FEWEST_CLUSTERS - 0.5:
                raise InputError(
                    f"n_total={n_total:,.0f} puts {self.layout.group_names[site.groups[0]]} in a "
                    f"single cluster of {site.cluster_size:,}, which gives no variance; raise it, "
                    "or lower the cluster_size"
                )

    def require_simple(self, method: str) -> None:
        raise InputError(
            f"{method} cannot honour the fieldwork's {' and '.join(self.features)}; use the "
            "default method"
        )

    @property
    def features(self) -> tuple[str, ...]:
        declared = {
            "weights": any(setting.weight_cv for setting in self.settings),
            "clusters": any(setting.is_clustered for setting in self.settings),
        }
        return tuple(name for name, there in declared.items() if there)

    def sample(self, sizes: Sequence[int]) -> ComplexSample:
        if sum(sizes) > _core.MAX_PEOPLE:
            raise InputError(
                f"a survey in clusters or with weights is simulated with at most "
                f"{_core.MAX_PEOPLE:,} people, not {sum(sizes):,}; power has a closed form "
                "for any size"
            )
        return ComplexSample([self._site(site, sizes) for site in self.sites if self._own(site)])

    def _own(self, site: Sharing) -> list[int]:
        return [group for group in site.groups if group in self._places]

    @cached_property
    def _places(self) -> dict[int, int]:
        return {group: place for place, group in enumerate(self.groups)}

    def _site(self, site: Sharing, sizes: Sequence[int]) -> ClusterSet:
        """People are dealt round the clusters, so these differ by one person at most."""
        people = [sizes[group] for group in site.groups]
        clusters = int(sum(people) / site.cluster_size + 0.5)
        starts = dict(zip(site.groups, np.cumsum([0, *people]) % clusters, strict=False))
        setting, groups = self.setting(site.groups[0]), []
        for group in self._own(site):
            own = self.answering(group)
            groups.append(
                ClusteredGroup(
                    self._places[group],
                    sizes[group],
                    int(starts[group]),
                    own.question,
                    np.append(own.own.reshape(3, -1).T, own.copied),
                    setting.response_rate,
                    own.yes.ravel(),
                )
            )
        weights, width = weights_of(setting.weight_cv), own.neutral.shape[1]
        cap = setting.top_code if self.layout.is_paired else self._cap(site.groups[0])
        return ClusterSet(clusters, width, own.neutral.ravel(), weights, cap, groups)

    def _cap(self, group: int) -> int | None:
        return self.layout.limits_of(self.layout.cells[group].question).top_code

    def draw(self, n_total: int, rng: Rng) -> Survey:
        layout, sample = self.layout, self.sample(self.sizes(n_total))
        drawn = _core.draw_people(sample.cluster_sets, randomness.key(rng))
        answered = [own["weights"] > 0 for own in drawn]
        for name, own in zip(layout.group_names, answered, strict=True):
            if own.sum() < layout.least_size:
                raise InputError(f"too few in {name} answered in this draw; raise n_total")
        used = np.concatenate(answered)
        group = np.repeat(self.groups, [own.sum() for own in answered])
        weights = np.concatenate([own["weights"] for own in drawn])[used]
        cluster = np.concatenate([own["clusters"] for own in drawn])
        answers = np.concatenate(
            [
                np.transpose(own["answers"]) if layout.is_paired else own["answers"][0]
                for own in drawn
            ]
        )[used]
        units = Clusters(cluster[used], np.zeros(cluster.max() + 1, np.int64))
        sampling = Sampling(weights / weights.mean(), units, None, self.features)
        shared = np.array([label is None for label, _ in layout.groups])
        population = np.where(shared, -1, self.sources)[group]
        tables, pairs = tabulated(layout, group, answers)
        absent = self._absent([(~own).sum() for own in answered])
        records = Records(answers, group, population, {}, sampling)
        return Survey(layout, tables, absent, (), records, pairs)
