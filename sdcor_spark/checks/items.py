"""The items of arrays and maps get every other check, as the rows of a table of their own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import ClassVar, Self

import numpy as np

from sdcor_spark.checks.check import Check, Evidence
from sdcor_spark.checks.checks import SAVED_CHECKS, Checks
from sdcor_spark.checks.failures import Failure
from sdcor_spark.columns.cells import Cells
from sdcor_spark.columns.dates import is_time
from sdcor_spark.columns.features import Features, Nested
from sdcor_spark.columns.nested import is_nested, items_of
from sdcor_spark.columns.profile import SAVED_PROFILE, Profile
from sdcor_spark.columns.schema import kind_of
from sdcor_spark.columns.values import texts
from sdcor_spark.core.arrays import Floats, Ints
from sdcor_spark.core.records import (
    ARRAY,
    Codec,
    by_place,
    optional,
    record,
)
from sdcor_spark.core.scaling import Column
from sdcor_spark.core.streams import stream
from sdcor_spark.core.sums import ByKey, States

_REMEMBERED_ITEMS = 5_000


@dataclass(frozen=True)
class ItemChecks:
    checks: Checks
    profile: Profile | None
    reference: Floats  # a few sampled items, which an update reads the limits from


@dataclass(frozen=True)
class Items(Check):
    name: ClassVar = "items"
    reads_text: ClassVar = True
    counts_every_row: ClassVar = False

    columns: dict[int, ItemChecks] = field(default_factory=dict)  # by the place of their first part

    @classmethod
    def saved(cls) -> Codec:
        each = record(ItemChecks, checks=SAVED_CHECKS, profile=optional(SAVED_PROFILE), reference=ARRAY)
        return record(cls, columns=by_place(each))

    @classmethod
    def begin(cls, sample: Cells) -> Self:
        from sdcor_spark.checks.registry import CHECKS  # which lists this check too

        return cls(
            {
                place: ItemChecks(Checks.begin(CHECKS, items), None, items.matrix[:0])
                for place, items, _ in _items(sample)
            }
        )

    def count(self, cells: Cells) -> ByKey:
        found = ((place, items) for place, items, _ in _items(cells) if place in self.columns)
        return ByKey(
            {
                place: States((items.profile(), _Rows(items.matrix), self.columns[place].checks.count(items)))
                for place, items in found
            }
        )

    @property
    def counts(self) -> ByKey:
        return ByKey(
            {
                place: States((each.profile, _Rows(each.reference), each.checks.counts))
                for place, each in self.columns.items()
            }
        )

    def learn(self, evidence: Evidence, counts: ByKey) -> Self:
        learnt = {}
        for place, nested in _places(evidence.layout):
            if place in counts:
                profile, rows, own = counts[place]
                sample = Cells(nested.items, np.asfortranarray(stream(0).permutation(rows.matrix)))
                spreads = [Column.of(each).spread for each in sample.matrix.T[: nested.items.numeric_width]]
                checks = self.columns[place].checks.learn(Evidence(profile, sample, np.array(spreads)), own)
                learnt[place] = ItemChecks(checks, profile, sample.matrix[:_REMEMBERED_ITEMS].copy())
        return type(self)(learnt)

    def failures(self, cells: Cells) -> Iterator[Failure]:
        for place, items, owners in _items(cells):
            checks = self.columns[place].checks if place in self.columns else Checks(())
            for failure in checks.failures(items):
                yield _of_owners(failure, checks, items, owners, place)


@dataclass(frozen=True)
class _Rows:
    matrix: Floats

    def __add__(self, other: "_Rows") -> "_Rows":
        return _Rows(np.concatenate([self.matrix, other.matrix[: max(len(self.matrix), _REMEMBERED_ITEMS)]]))

    def weighted(self, weight: float) -> "_Rows":
        return self


def _places(layout: Features) -> Iterator[tuple[int, Nested]]:
    starts = accumulate((each.items.width for each in layout.nested), initial=layout.first_item)
    return zip(starts, layout.nested, strict=False)


def _items(cells: Cells) -> Iterator[tuple[int, Cells, Ints]]:
    """Of each nested column that still has the fields that it had: its place, its items, and their rows."""
    for place, nested in _places(cells.layout):
        if place in cells.arrow and is_nested(cells.arrow[place].type):
            table, owners = items_of(nested.column, cells.arrow[place], nested.keys)
            found = (
                each
                for each in table.schema
                if kind_of(each.type) or is_time(each.type) or is_nested(each.type)
            )
            if len(owners) and set(nested.items.columns) <= {each.name for each in found}:
                yield place, Cells.of(nested.items, table), owners


def _of_owners(failure: Failure, checks: Checks, items: Cells, owners: Ints, place: int) -> Failure:
    """The worst item of each row stands for it."""
    scores = np.broadcast_to(failure.score, len(failure.rows))
    order = np.argsort(-scores, kind="stable")
    worst = order[np.unique(owners[failure.rows[order]], return_index=True)[1]]
    rows, column, layout = failure.rows[worst], failure.column, items.layout

    def own(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else values[worst]

    value, text, expected = own(failure.value), own(failure.text), None
    if column < layout.first_category:
        possible = np.full((len(rows), items.width), np.nan)
        possible[:, column] = np.nan if failure.expected is None else failure.expected[worst]
        for check in checks.members:
            check.make_possible(possible)
        value, expected = items.matrix[rows, column], possible[:, column]
    elif column < layout.first_item:
        text = np.array(texts(items.arrow[column].take(rows)).to_pylist(), object)
    other = failure.other + place if failure.other >= 0 else -1
    return Failure(
        failure.problem,
        place + column,
        owners[rows],
        scores[worst],
        other,
        expected,
        own(failure.expected_text),
        value,
        text,
    )
