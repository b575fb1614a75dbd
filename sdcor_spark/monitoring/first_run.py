"""A monitor's first look at its table: its columns, its model and its past."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa

from sdcor_spark.columns.nested import is_nested
from sdcor_spark.columns.schema import Kind, kind_of
from sdcor_spark.errors import InputError
from sdcor_spark.monitoring.judging.categories import measure_categories
from sdcor_spark.monitoring.judging.past import judge_past
from sdcor_spark.monitoring.learning import Learner
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.column_roles import calendar_columns
from sdcor_spark.monitoring.measuring.measures import Measure, Measurement, Period
from sdcor_spark.monitoring.reader import MOST_PROFILES, TableReader, Unreadable
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.tables.sources import Slice
from sdcor_spark.phases import Phases
from sdcor_spark.table.sampling import Sample

_SHORTEST_PAST = 15
# The periods before those that the bands remember are watched too, as far back as so many files go.
_COUNTED_FILES = 1_000
_SURVEYED_VALUES = 1_000_000
_SURVEYED_ROWS = (2_000, 20_000)


class FirstRun:
    def __init__(self, ledger: Ledger, reader: TableReader, learner: Learner, phases: Phases) -> None:
        self._ledger, self._reader, self._learner, self._phases = ledger, reader, learner, phases

    def learn_table(self, start: datetime) -> None:
        """Of a table with no time column, which has no past."""
        try:
            with self._reader.opened([start]) as rows:
                if rows:
                    self._survey(rows, [start])
                    self._learner.fit(rows.table, must=any(self._ledger.choices.values()))
        except Unreadable as problem:
            raise InputError(str(problem)) from None

    def learn_past(self, stop: datetime, columns: int) -> None:
        """Of the periods before `stop`, in a fixed number of passes."""
        ledger, every = self._ledger, self._ledger.every
        ledger.censuses, ledger.last_cut = {}, ledger.until
        problems = self.take_censuses(ledger.until)
        if not ledger.censuses and not problems:
            latest = self._reader.latest(ledger.until)
            if latest is None:
                raise InputError(f"The table has no rows before {every.label(ledger.until)} to learn from.")
            problems = self.take_censuses(every.start(latest) + every.length)
        if not ledger.censuses and problems:
            raise InputError(next(iter(problems.values())))
        ledger.censuses.pop(stop, None)
        if not ledger.censuses:
            self.fit([stop], survey=True)
            return
        length = min(every.remembered, max(_SHORTEST_PAST, MOST_PROFILES // columns))
        # Of a table that stopped long ago, it learns how it was then.
        end = max(ledger.censuses) + every.length
        end = stop if stop - end < length // 4 * every.length else end
        starts = every.starts(max(min(ledger.censuses), end - length * every.length), end, ledger.zone)
        starts += every.starts(max(end, stop - length * every.length), stop, ledger.zone)
        readable = [each for each in starts if each not in problems]
        self.fit(readable, survey=True)
        self._measure(starts)
        faulty = [each.start for each in ledger.periods if any(name.column for name in each.doubted())]
        if faulty and self._learner.model and 2 * len(faulty) < len(readable):
            self.fit([each for each in readable if each not in faulty])
            self._measure(starts)

    def take_censuses(self, stop: datetime) -> dict[datetime, str]:
        """Of the periods before `stop`, from the time column alone. Returns why some cannot be read."""
        ledger, every = self._ledger, self._ledger.every
        end = every.number(stop)
        reach = min(end - every.remembered - 1, ledger.index.reach(_COUNTED_FILES, end))
        ledger.watched_from = every.numbered(max(end - every.watched, reach))
        first = min(end, max(every.number(ledger.watched_from), ledger.index.earliest()))
        starts = every.starts(every.numbered(first), stop, ledger.zone)
        counted = self._reader.count(starts, with_checksums=False)
        ledger.censuses = {start: each for start, each in counted.censuses.items() if each.rows}
        return counted.problems

    def fit(self, starts: Sequence[datetime], survey: bool = False) -> None:
        """To these periods, or to the later of them where they cannot all be read together."""
        must = any(self._ledger.choices.values()) and not self._ledger.version
        refusal = None
        while starts:
            try:
                with self._reader.opened(starts) as rows:
                    if rows and survey:
                        self._survey(rows, starts)
                    if rows:
                        self._learner.fit(rows.table, must)
                return
            except Unreadable as problem:
                refusal, starts = refusal or problem, starts[(len(starts) + 1) // 2 :]
        if must and refusal:
            raise InputError(str(refusal))

    def survey(self, starts: Sequence[datetime]) -> None:
        with suppress(Unreadable), self._reader.opened(starts) as rows:
            if rows:
                self._survey(rows, starts)

    def _survey(self, rows: Slice, starts: Sequence[datetime]) -> None:
        ledger, clock = self._ledger, self._ledger.clock
        time_columns = clock.columns if clock else []
        simple = (
            each.name
            for each in rows.table.schema
            if kind_of(each.type) in (Kind.NUMBER, Kind.TEXT) or _has_items(each)
        )
        names = list(dict.fromkeys([*time_columns, *simple]))
        if not names:
            return
        size = int(np.clip(_SURVEYED_VALUES // len(names), *_SURVEYED_ROWS))
        with self._phases("sample", "Sampling the table's columns"):
            sample = Sample.of(rows.table, names, rows.table.count(), size, 0).rows
            if clock and not ledger.version:
                ledger.roles.calendar = calendar_columns(sample, clock, list(map(ledger.every.span, starts)))
            ledger.roles.survey(sample, clock)

    def _measure(self, starts: Sequence[datetime]) -> None:
        ledger = self._ledger
        ledger.periods = []
        measured = self._reader.measure(starts)
        assert ledger.censuses is not None
        ledger.censuses |= measured.censuses
        ledger.usual_segments, ledger.periods = measured.segments, list(measured.periods.values())
        rules = ledger.rules
        for place, period in enumerate(ledger.periods):
            measure_categories(period, ledger.periods[:place], rules, in_bulk_only=True)
        self.spread_untimed(ledger.periods)
        judge_past(ledger.periods, rules)
        ledger.changed = list(map(ledger.label, ledger.periods))

    def spread_untimed(self, periods: Sequence[Period]) -> None:
        """When the rows with no time came is not known, so each period is taken to have had its share."""
        ledger = self._ledger
        rows = sum(each.rows for each in (ledger.censuses or {}).values())
        ledger.untimed_judged = ledger.untimed
        for period in (each for each in periods if each.rows):
            period.measurements[Measure(m.UNTIMED)] = Measurement(
                ledger.untimed / max(1, rows + ledger.untimed), period.rows
            )


def _has_items(column: pa.Field) -> bool:
    """Other than numbers, which say nothing of their role and may be a great many."""
    return is_nested(column.type) and kind_of(column.type) is not Kind.VECTOR
