"""One baseline for the groups that differ mainly in level and spread, which are fitted and scored together.

Its limits come from all their rows, where a group alone would flag whatever its few rows had not shown.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from sdcor_spark.checks.check import Check
from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.failures import Failure
from sdcor_spark.checks.joint import Joint
from sdcor_spark.checks.ranges import Ranges
from sdcor_spark.checks.relations import Relations
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.features import Features
from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.core.detector import Blame
from sdcor_spark.core.source import sample_size
from sdcor_spark.model.fitting import Folded
from sdcor_spark.model.group_states import GroupStates
from sdcor_spark.model.group_units import GroupUnits, parted
from sdcor_spark.model.groups import Group, is_enough
from sdcor_spark.model.likeness import are_alike, have_usual_flags
from sdcor_spark.model.model import Model, Verdicts
from sdcor_spark.model.passes import OnlySample

# Fewer cannot show how groups differ by nature, and cost little one by one.
_FEWEST_GROUPS = 10
_TRIED_ROWS = 2_000
_OF_MEASURES = (Ranges, Joint, Relations)
# In the whole table, these may have learnt only how the groups' levels go together.
_ACROSS_MEASURES = (Joint, Relations)


@dataclass(frozen=True)
class Pool:
    common: Model  # of the measures, in common units
    groups: dict[str, Group]  # in the order of their numbers
    units: GroupUnits
    states: GroupStates
    relations: Relations  # of the whole table, in its own units
    flagged_share: float = 0.0  # of the samples, at fit time

    @classmethod
    def of(cls, overall: Model, layout: Features, groups: Mapping[str, Group]) -> "Pool | None":
        """It leaves out each group that needs a model of its own."""
        # A share that the user asks for holds in each group.
        if len(groups) < _FEWEST_GROUPS or not overall.checks or overall.settings.contamination:
            return None
        samples = [each.sample for each in groups.values()]
        sizes = np.array([len(each) for each in samples])
        group = np.repeat(np.arange(len(samples)), sizes)
        cells = Cells(layout, np.concatenate(samples), group=group).by_column()
        own = cells.matrix[:, : layout.numeric_width]
        units = GroupUnits.of(parted(own, group))
        if not is_enough(units.common(own, group)):
            return None
        units = _aligned(units, overall, layout, own, group)
        measures = units.common(own, group)
        kept = are_alike(own, measures, group)
        if kept.sum() < _FEWEST_GROUPS:
            return None
        common = _fitted(overall, layout, measures, np.flatnonzero(kept[group]))
        pool = cls(common, dict(groups), units, GroupStates.begin(cells), Relations())
        pool = pool._with_relations(overall, cells[:: 1 + len(cells) // _TRIED_ROWS])
        flagged = np.bincount(group[pool.beside(overall).score(cells).flagged], minlength=len(sizes))
        most_share = common.flagged_share + overall.flagged_share
        kept[kept] = have_usual_flags(flagged[kept], sizes[kept], most_share)
        if kept.sum() < _FEWEST_GROUPS:
            return None
        return pool._only(kept, float(flagged[kept].sum() / sizes[kept].sum()))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {key: number for number, key in enumerate(self.groups)}

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.groups.values())

    def beside(self, overall: Model) -> Model:
        """The model of these groups' rows, whose cells must say which group each is in."""
        assert overall.checks is not None
        of_numbers = (each for each in overall.checks.members if not each.reads_text)
        members = (each for each in of_numbers if not isinstance(each, _ACROSS_MEASURES))
        checks = _PooledChecks(
            (*members, self.relations, self.states), discount=overall.checks.discount, pool=self
        )
        model = _PooledModel(**vars(self.common), pool=self)
        return replace(model, checks=checks, accepted=overall.accepted, flagged_share=self.flagged_share)

    def for_scoring(self) -> Self:
        no_rows = np.empty(0)
        return replace(self, groups={key: Group(no_rows, each.rows) for key, each in self.groups.items()})

    def in_common(self, cells: Cells) -> Cells:
        assert cells.group is not None
        measures = self.units.common(cells.matrix[:, : cells.layout.numeric_width], cells.group)
        return Cells(Features(cells.layout.numeric), measures, excused=cells.excused)

    def _with_relations(self, overall: Model, cells: Cells) -> Self:
        """Those of the whole table's that know more than the pool does, such as an exact sum."""
        assert overall.checks is not None
        _, blame = self.beside(overall)._by_distance(cells)
        measures = cells.matrix[:, : cells.layout.numeric_width]
        found = overall.checks.find(Relations) or Relations()
        return replace(self, relations=found.better_than(blame.expected, measures))

    def _only(self, kept: Bools, flagged_share: float) -> "Pool":
        groups = dict(compress(self.groups.items(), kept))
        return Pool(
            self.common, groups, self.units.only(kept), self.states.only(kept), self.relations, flagged_share
        )


@dataclass(frozen=True, kw_only=True)
class _PooledChecks(Checks):
    """The whole table's checks, since a rule such as a sum holds in the rows' own units. Then the pool's."""

    pool: Pool

    def _of_each_check(self, cells: Cells, comparing: bool | None) -> Iterator[tuple[Check, Failure]]:
        yield from super()._of_each_check(cells, comparing)
        assert self.pool.common.checks is not None
        assert cells.group is not None
        checks = self.pool.common.checks.ignoring(self.ignored)
        for check, failure in checks._of_each_check(self.pool.in_common(cells), comparing):
            if failure.expected is not None:
                own = self.pool.units.own(failure.expected, cells.group[failure.rows], failure.column)
                failure = replace(failure, expected=own)
            yield check, failure


@dataclass(frozen=True, kw_only=True)
class _PooledModel(Model):
    pool: Pool

    def _by_measures(self, cells: Cells) -> Verdicts:
        return super()._by_measures(self.pool.in_common(cells))

    def _by_distance(self, cells: Cells) -> tuple[Floats, Blame]:
        assert cells.group is not None
        scores, blame = self.pool.common._by_distance(self.pool.in_common(cells))
        return scores, Blame(blame.strength, self.pool.units.own(blame.expected, cells.group))


def _aligned(units: GroupUnits, overall: Model, layout: Features, own: Floats, group: Ints) -> GroupUnits:
    """A first fit shows each row's cluster, by which its group's units are then put right."""
    measures = units.common(own, group)
    rough = _fitted(overall, layout, measures, np.arange(len(measures)))
    if rough.detector.clusters == 1:
        return units
    assert rough.scaling is not None
    means = rough.scaling.invert(np.array([each.mean for each in rough.detector.gaussians]))
    return units.aligned(parted(own, group), parted(means[rough.score(measures).cluster], group))


def _fitted(overall: Model, layout: Features, measures: Floats, rows: Ints) -> Model:
    settings = overall.settings
    drawn = settings.random().permutation(rows)[: sample_size(len(rows), measures.shape[1], settings)]
    sample = Cells(Features(layout.numeric), measures[drawn])
    folded = Folded.of(type(overall.detector), settings, OnlySample(len(rows), sample), _OF_MEASURES)
    return folded.calibrated(sample).for_scoring()
