"""Whether a fault lies in the rows that have one value of a column, such as one region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.batches import clipped_text
from sdcor_spark.columns.profile import is_countable
from sdcor_spark.columns.schema import Kind, kind_of
from sdcor_spark.columns.text import CodedText
from sdcor_spark.columns.values import floats
from sdcor_spark.core.arrays import Floats
from sdcor_spark.core.sums import added
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import FLAGGED_SHARE, ROW_COUNT, Band, Measure, Period, Segment

_MOST_VALUES = 200
# Of pairs of a column to split by and a column to sum.
_MOST_PAIRS = 400
# A fault lies in a segment that holds this much of it, if the other rows are hardly off beside it.
_MOST_OF_IT, _HARDLY = 0.7, 0.25
_FEWEST_ROWS = 3
# The usual totals are those of about this many periods.
_PERIODS = 5


@dataclass(frozen=True)
class SegmentTotals:
    """For each column and value: its rows, its flagged rows, and each column's nulls and sum among them."""

    measures: tuple[Measure, ...]
    totals: dict[tuple[str, str], Floats]

    @classmethod
    def of(
        cls, by: Sequence[str], columns: Sequence[str], flags: str | None, batch: pa.RecordBatch
    ) -> "SegmentTotals":
        summed = dict(_summed(batch, columns, flags))
        totals: dict[tuple[str, str], Floats] = {}
        for column in [name for name in by if name in columns][: max(1, _MOST_PAIRS // len(columns))]:
            if not is_countable(batch[column].type):
                continue
            text = CodedText.of(clipped_text(batch[column].cast(pa.string())))
            if len(text.distinct) <= _MOST_VALUES:
                size = len(text.distinct) + 1
                sums = [
                    np.zeros(size) if each is None else np.bincount(text.places, each, size)
                    for each in summed.values()
                ]
                keys = [(column, value) for value in text.distinct.to_pylist()]
                totals |= dict(zip(keys, np.transpose(sums), strict=False))
        return cls(tuple(summed), totals)

    def __add__(self, other: "SegmentTotals") -> "SegmentTotals":
        keys = list(self.totals | other.totals)[: _MOST_VALUES * _MOST_PAIRS // len(self.measures)]
        return SegmentTotals(
            self.measures, {key: added(self.totals.get(key), other.totals.get(key)) for key in keys}
        )

    def then(self, latest: "SegmentTotals") -> "SegmentTotals":
        """What is usual after one more healthy period."""
        if latest.measures != self.measures or not self.totals:
            return latest
        rows, new_rows = (sum(each[0] for each in side.totals.values()) for side in (self, latest))
        weight = min(1, (_PERIODS - 1) * new_rows / rows)
        return latest + SegmentTotals(
            self.measures,
            {key: each * weight for key, each in self.totals.items() if each[0] * weight >= 0.5},
        )

    def of_measure(self, measure: Measure, keys: Sequence[tuple[str, str]]) -> tuple[Floats, Floats]:
        """Its total in each of these segments, and the rows that it is a total of."""
        lines = np.array([self.totals.get(key, np.zeros(len(self.measures))) for key in keys])
        rows = lines[:, 0]
        if measure.kind == m.LEVEL:
            rows = rows - lines[:, self.measures.index(Measure(m.NULLS, measure.column))]
        return lines[:, self.measures.index(measure)], rows


def _summed(
    batch: pa.RecordBatch, columns: Sequence[str], flags: str | None
) -> Iterator[tuple[Measure, Floats | None]]:
    """None stands for zeros."""
    yield ROW_COUNT, np.ones(batch.num_rows)
    yield FLAGGED_SHARE, floats(batch[flags]) if flags else None
    for name in columns:
        values = batch[name]
        is_null = values.is_null(nan_is_null=True)
        yield Measure(m.NULLS, name), floats(is_null) if is_null.true_count else None
        if kind_of(values.type) is Kind.NUMBER:
            yield (
                Measure(m.LEVEL, name),
                np.nan_to_num(floats(values), posinf=0, neginf=0).clip(-1e150, 1e150),
            )


def locate(now: SegmentTotals, usual: SegmentTotals, period: Period) -> None:
    """Give `period` the segments that its breaches lie in."""
    wanted = [Measure(m.LEVEL, each.column) if each.kind == m.SPREAD else each for each in period.breaches]
    found = {measure: _segment_of(measure, now, usual, period) for measure in wanted}
    flagged = found.get(FLAGGED_SHARE)
    if flagged and period.findings:
        # Too few rows to move a column's level may still be flagged for it.
        level = Measure(m.LEVEL, max(period.findings, key=period.findings.__getitem__).partition(":")[2])
        split = _Split.of(level, flagged.column, now, usual)
        segment = split and split.segment(level, split.keys.index((flagged.column, flagged.value)))
        if segment and abs(segment.now - segment.usual) > abs(segment.usual) / 2:
            found.setdefault(level, segment)
    period.segments = {measure: segment for measure, segment in found.items() if segment}


def _segment_of(measure: Measure, now: SegmentTotals, usual: SegmentTotals, period: Period) -> Segment | None:
    """Of several that hold the fault, the one with the fewest rows."""
    band = period.bands.get(measure)
    if band is None:
        return None
    found = []
    for column in dict.fromkeys(column for column, _ in now.totals if column != measure.column):
        split = _Split.of(measure, column, now, usual, band.expected)
        if split and split.holds_fault(measure, band):
            found.append((split.rows[split.worst], split.segment(measure, split.worst)))
    return min(found)[1] if found else None


class _Split(NamedTuple):
    """A measure's totals by the values of one column."""

    keys: list[tuple[str, str]]
    totals: Floats
    expected: Floats
    rows: Floats

    @classmethod
    def of(
        cls, measure: Measure, column: str, now: SegmentTotals, usual: SegmentTotals, expected_rows: float = 0
    ) -> "_Split | None":
        keys = [key for key in now.totals | usual.totals if key[0] == column]
        if len(keys) < 2 or measure not in now.measures or measure not in usual.measures:
            return None
        (totals, rows), (usual_totals, usual_rows) = (each.of_measure(measure, keys) for each in (now, usual))
        if not usual_rows.sum():
            return None
        if measure == ROW_COUNT:
            expected = usual_rows / usual_rows.sum() * expected_rows
            return cls(keys, totals, expected, expected)
        overall = usual_totals.sum() / usual_rows.sum()
        means = np.where(usual_rows >= _FEWEST_ROWS, usual_totals / np.maximum(usual_rows, 1), overall)
        return cls(keys, totals, rows * means, rows)

    @property
    def worst(self) -> int:
        off = self.totals - self.expected
        return int(np.argmax(off * np.sign(off.sum())))

    def holds_fault(self, measure: Measure, band: Band) -> bool:
        """Whether the worst segment has most of it, and the other rows are about as usual."""
        is_own = np.arange(len(self.keys)) == self.worst
        off, others_off = (abs((self.totals - self.expected)[each].sum()) for each in (is_own, ~is_own))
        rows, other_rows = self.rows[is_own].sum(), self.rows[~is_own].sum()
        if min(rows, other_rows) < _FEWEST_ROWS or off <= _MOST_OF_IT * (off + others_off):
            return False
        usual_range = max(band.high - band.low, _HARDLY * abs(band.expected))
        return bool(others_off / other_rows < min(_HARDLY * off / rows, usual_range))

    def segment(self, measure: Measure, place: int) -> Segment:
        rows = 1 if measure == ROW_COUNT else max(1, self.rows[place])
        return Segment(
            *self.keys[place], float(self.totals[place] / rows), float(self.expected[place] / rows)
        )
