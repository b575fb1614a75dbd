"""Bounded, mergeable counts of scored rows: all that the summary and the report know of the whole table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sdcor_spark.columns.group_keys import group_keys
from sdcor_spark.columns.hashing import hashed
from sdcor_spark.columns.labels import labels_of
from sdcor_spark.columns.nested import items_and_rows
from sdcor_spark.columns.values import floats, whole
from sdcor_spark.core.arrays import Floats, Ints, has_gaps
from sdcor_spark.core.row_hashes import together
from sdcor_spark.core.stats.histogram import INLIER, OUTLIER, UNLABELLED, ScoreHistogram
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.table.scoring.breaches import BREACH_KINDS
from sdcor_spark.table.scoring.common_faults import CommonFault
from sdcor_spark.table.scoring.copies import KEPT_HASHES, Copies
from sdcor_spark.table.scoring.scorer import OutputColumns

_WAITING_BATCHES, _WAITING_BYTES = 16, 32 << 20
EXAMPLES = 5
_MOST_EXAMPLES = 300


@dataclass
class RowsByKey:
    """Rows, and flagged rows, by some key."""

    rows: Counter = field(default_factory=Counter)
    flagged: Counter = field(default_factory=Counter)

    def count(self, keys: Sequence[object], place: Ints, flagged: Ints) -> None:
        """`place` says which key each row has. The key None is not counted."""
        for counter, places in ((self.rows, place), (self.flagged, place[flagged])):
            found = np.bincount(places)
            counter.update({keys[each]: int(found[each]) for each in np.flatnonzero(found).tolist()})
            del counter[None]

    def __add__(self, other: "RowsByKey") -> "RowsByKey":
        return RowsByKey(self.rows + other.rows, self.flagged + other.flagged)


@dataclass
class Tally:
    rows: int = 0
    flagged: int = 0
    unscored: int = 0
    histogram: ScoreHistogram = field(default_factory=ScoreHistogram.empty)
    labels: RowsByKey = field(default_factory=RowsByKey)
    clusters: RowsByKey = field(default_factory=RowsByKey)
    groups: RowsByKey = field(default_factory=RowsByKey)  # those with a baseline of their own
    causes: Counter = field(default_factory=Counter)  # rows by kind, column and problem: see `causes_of`
    common: Counter = field(default_factory=Counter)  # rows by the number of their `CommonFault`
    unexplained: int = 0  # flagged rows that have no reason
    hashes: Distinct = field(
        default_factory=lambda: Distinct.of(np.empty(0, np.uint64), KEPT_HASHES)
    )  # see `Copies`
    top: pa.Table | None = None  # the highest-scoring rows, highest first
    examples: pa.Table | None = None  # a few of each problem: see `example_ranks`

    @property
    def blamed(self) -> Counter:
        """Flagged rows by the column of each of their causes."""
        blamed: Counter = Counter()
        for (_, column, _), rows in sorted(self.causes.items()):
            blamed[column] += rows
        return blamed

    def accuracy(self) -> dict[str, float]:
        """Nothing unless the label has both values."""
        if not self.histogram.has_both_labels:
            return {}
        found, false_alarms = self.labels.flagged[OUTLIER], self.labels.flagged[INLIER]
        return {
            "auroc": self.histogram.auroc(),
            "average_precision": self.histogram.average_precision(),
            "precision": found / max(1, found + false_alarms),
            "recall": found / self.labels.rows[OUTLIER],
            "f1": 2 * found / (found + false_alarms + self.labels.rows[OUTLIER]),
        }


@dataclass
class _Waiting:
    """Parts of the last few batches. To merge them costs about as much for a few rows as for a great many."""

    scores: list[Floats] = field(default_factory=list)
    labels: list[Ints] = field(default_factory=list)
    hashes: list[Ints] = field(default_factory=list)
    flagged: list[pa.RecordBatch] = field(default_factory=list)
    size: int = 0  # in bytes

    @property
    def is_full(self) -> bool:
        return len(self.scores) >= _WAITING_BATCHES or self.size >= _WAITING_BYTES


@dataclass(frozen=True)
class Tallier:
    """The task that tallies a partition of scored rows. Top rows keep every column of their batch."""

    names: OutputColumns
    label: str | None
    top_rows: int
    has_reasons: bool = False
    group_by: tuple[str, ...] = ()
    known_groups: frozenset[str] = frozenset()
    copies: Copies | None = None
    common: tuple[CommonFault, ...] | None = None

    def __call__(self, partition: int, batches: Iterator[pa.RecordBatch]) -> Tally:
        tally, waiting = Tally(), _Waiting()
        for batch in batches:
            self._count(tally, batch, waiting)
            if waiting.is_full:
                self._merge(tally, waiting)
                waiting = _Waiting()
        self._merge(tally, waiting)
        return tally

    def combine(self, first: Tally, second: Tally) -> Tally:
        rows = ("top", "examples")
        sums = {name: value + vars(second)[name] for name, value in vars(first).items() if name not in rows}
        examples = self._examples(_stacked(first.examples, second.examples))
        return Tally(**sums, top=self._highest(first.top, second.top), examples=examples)

    def _count(self, tally: Tally, batch: pa.RecordBatch, waiting: _Waiting) -> None:
        scores = floats(batch.column(self.names.score_col))
        flagged = np.flatnonzero(batch.column(self.names.prediction_col).to_numpy(zero_copy_only=False))
        tally.rows += batch.num_rows
        tally.flagged += len(flagged)

        cluster = batch.column(self.names.cluster_col)
        places = (cluster.fill_null(-1) if cluster.null_count else cluster).to_numpy() + 1
        tally.clusters.count([None, *range(places.max(initial=0))], places, flagged)
        labels: Ints = np.full(batch.num_rows, UNLABELLED, np.int8)
        if self.label:
            labels = labels_of(batch.column(self.label), self.label)
            tally.labels.count(range(3), labels, flagged)
        if self.known_groups:
            keys, place = group_keys(batch, self.group_by)
            tally.groups.count([key if key in self.known_groups else None for key in keys], place, flagged)
        tally.unexplained += len(flagged)
        if len(flagged) and self.has_reasons:
            waiting.flagged.append(batch.take(pa.array(flagged)))
            waiting.size += waiting.flagged[-1].get_total_buffer_size()
        for number, fault in enumerate(self.common or ()):
            tally.common[number] += fault.rows_in(batch)
        if self.copies:
            waiting.hashes.append(self.copies(batch))

        full = tally.top is not None and 0 < self.top_rows == len(tally.top)
        lowest = tally.top.column(self.names.score_col)[-1].as_py() if tally.top and full else -np.inf
        if self.top_rows and len(higher := np.flatnonzero(scores > lowest)):
            if len(higher) > self.top_rows:
                higher = higher[
                    scores[higher] >= np.partition(scores[higher], -self.top_rows)[-self.top_rows]
                ]
            chosen = higher[np.argsort(-scores[higher], kind="stable")[: self.top_rows]]
            tally.top = self._highest(tally.top, pa.Table.from_batches([batch.take(pa.array(chosen))]))
        if has_gaps(scores):
            scored = ~np.isnan(scores)
            scores, labels = scores[scored], labels[scored]
        tally.unscored += batch.num_rows - len(scores)
        waiting.scores.append(scores)
        waiting.size += scores.nbytes
        waiting.labels.append(labels)

    def _merge(self, tally: Tally, waiting: _Waiting) -> None:
        if waiting.scores:
            scores, labels = np.concatenate(waiting.scores), np.concatenate(waiting.labels)
            for label in (INLIER, OUTLIER, UNLABELLED):
                if (own := labels == label).any():
                    tally.histogram = tally.histogram.counting(scores if own.all() else scores[own], label)
        if waiting.hashes:
            tally.hashes += Distinct.of(np.concatenate(waiting.hashes), KEPT_HASHES)
        if waiting.flagged:
            rows = pa.Table.from_batches(waiting.flagged)
            causes, owners = causes_of(whole(rows, self.names.reasons_col))
            tally.unexplained -= len(np.unique(owners))
            problems = pa.table({name: causes.field(name) for name in ("kind", "column", "problem")})
            counts = problems.group_by(problems.column_names, use_threads=False).aggregate(
                [([], "count_all")]
            )
            for each in counts.to_pylist():
                tally.causes[each["kind"], each["column"], each["problem"]] += each["count_all"]
            tally.examples = self._examples(_stacked(tally.examples, rows))

    def _highest(self, first: pa.Table | None, second: pa.Table | None) -> pa.Table | None:
        if (both := _stacked(first, second)) is None:
            return None
        order = np.argsort(-both.column(self.names.score_col).to_numpy(), kind="stable")
        return both.take(pa.array(order[: self.top_rows])).combine_chunks()

    def _examples(self, rows: pa.Table | None) -> pa.Table | None:
        if rows is None:
            return None
        causes, owners = causes_of(whole(rows, self.names.reasons_col))
        scores = rows.column(self.names.score_col).to_numpy()
        ranks = example_ranks(causes, scores[owners])
        chosen = np.flatnonzero(ranks < EXAMPLES)
        # Where there is no room for all, each problem keeps its first ones.
        chosen = chosen[np.lexsort((-scores[owners[chosen]], ranks[chosen]))[:_MOST_EXAMPLES]]
        return rows.take(pa.array(np.unique(owners[chosen]))).combine_chunks()


def example_ranks(causes: pa.StructArray, scores: Floats) -> Ints:
    """Each cause's place among the examples of its problem, from 0.

    One problem can have two origins, such as a filler and a slip of the unit. So the highest and the lowest
    scores take turns, and a value comes again only when there is no other.
    """
    problems = causes.field("problem").dictionary_encode().indices.to_numpy()
    cells = [hashed(causes.field(each.name)) for each in causes.type if each.name in ("value", "category")]
    highest = np.argsort(-scores, kind="stable")
    repeats = np.empty(len(scores), np.int8)
    values = together([problems.astype(np.uint64), *cells], len(scores))
    repeats[highest] = _times_before(values[highest]).clip(max=EXAMPLES)
    ranks = np.full(len(scores), len(scores))
    for turn, by_score in enumerate((highest, highest[::-1])):
        order = by_score[np.argsort(repeats[by_score], kind="stable")]
        ranks[order] = np.minimum(ranks[order], 2 * _times_before(problems[order]) + turn)
    # With few values, both ends would reach the same rows.
    order = np.lexsort((ranks, repeats))
    ranks[order] = _times_before(problems[order])
    return ranks


def _times_before(codes: Ints) -> Ints:
    return pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()


def causes_of(reasons: pa.Array) -> tuple[pa.StructArray, Ints]:
    """Each breach and each row's first other reason, and their rows."""
    items, owners = items_and_rows(reasons)
    is_breach = pc.is_in(items.field("kind"), pa.array(BREACH_KINDS)).to_numpy(zero_copy_only=False)
    # Breaches come first in a row.
    is_cause = np.diff(owners, prepend=-1) > 0
    is_cause[1:] |= is_breach[:-1]
    return items.filter(pa.array(is_cause)), owners[is_cause]


def _stacked(first: pa.Table | None, second: pa.Table | None) -> pa.Table | None:
    if first is None or second is None:
        return second if first is None else first
    return pa.concat_tables([first, second.cast(first.schema)])
