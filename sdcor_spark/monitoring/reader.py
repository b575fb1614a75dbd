"""The passes that a monitor makes over its table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from sdcor_spark.constraints.options import Constraining
from sdcor_spark.core.stats.sketches import Distinct
from sdcor_spark.core.sums import ByKey, States, added
from sdcor_spark.errors import InputError
from sdcor_spark.job.outcome import Outcome, ScoringPlan
from sdcor_spark.monitoring.constrained import Marked, Unchecked, count_breaches, for_the_models_flags, marked
from sdcor_spark.monitoring.judging.calendars import Holidays
from sdcor_spark.monitoring.learning import Learner
from sdcor_spark.monitoring.measuring.census import NO_ROWS, Census
from sdcor_spark.monitoring.measuring.measurer import Measurer
from sdcor_spark.monitoring.measuring.measures import ROW_COUNT, Measure, Measurement, Period
from sdcor_spark.monitoring.measuring.profiles import PeriodProfile, Profiler
from sdcor_spark.monitoring.measuring.reducers import (
    BatchReducer,
    RandomRows,
    Tallied,
    by_period,
    reduce_rows,
)
from sdcor_spark.monitoring.measuring.segments import SegmentTotals
from sdcor_spark.monitoring.state.folder import State, StateError
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.tables.file_index import FileChanges, FileTimes
from sdcor_spark.monitoring.tables.sources import Slice, TableSource
from sdcor_spark.phases import Phases
from sdcor_spark.redact import redact
from sdcor_spark.spark.failures import SPARK_ERRORS, root_cause
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.protocol import BREACHES
from sdcor_spark.table.sampling import Sample

T = TypeVar("T")

# Enough to find two or three periods that cannot be read among a thousand, by halving.
_MOST_FAILURES = 30
# Periods times columns, which bounds a pass's memory.
MOST_PROFILES = 10_000


class Unreadable(Exception):
    """Its message says why some rows cannot be read."""


class PeriodRows(NamedTuple):
    """What one pass over a period gives."""

    period: Period
    census: Census = NO_ROWS
    sample: Sample | None = None
    segments: SegmentTotals | None = None
    outcome: Outcome | None = None


class Measured(NamedTuple):
    """What one pass over many periods gives."""

    periods: dict[datetime, Period]  # An unreadable one says so.
    censuses: dict[datetime, Census]
    segments: SegmentTotals | None


class Counted(NamedTuple):
    censuses: dict[datetime, Census]  # of the periods that could be read
    columns: set[str]
    problems: dict[datetime, str]


class TableReader:
    def __init__(
        self,
        source: TableSource,
        state: State,
        ledger: Ledger,
        learner: Learner,
        stated: Constraining,
        phases: Phases,
    ) -> None:
        self._source, self._state, self._ledger = source, state, ledger
        self._learner, self._stated, self._phases = learner, stated, phases
        self._holidays = Holidays(ledger.preferences.holidays)

    def list_files(self, judged_until: datetime) -> FileChanges | None:
        """Bring the index up to date. None if the table shows no files, or has not before."""
        ledger, keys = self._ledger, self._source.files()
        was_listed = ledger.index.files is not None
        if keys is None:
            ledger.index.files = None
            return None
        new = ledger.index.unknown(keys)
        if ledger.clock and new:
            times = self._source.times_of(new, ledger.clock, ledger.every, judged_until)
        else:
            times = [FileTimes()] * len(new)
        # A file that cannot be read counts against the latest period.
        latest = ledger.every.number(ledger.until) - 1
        placed = [each._replace(first=latest, last=latest) if each.problem else each for each in times]
        changes = ledger.index.update(set(keys), dict(zip(new, placed, strict=True)))
        return changes if was_listed else None

    def count_untimed(self) -> int:
        ledger, files = self._ledger, self._ledger.index.untimed()
        if ledger.clock is None or (files and not files.keys):
            return 0
        try:
            with _unless_unreadable(), self._phases("measure", "Counting the rows with no time"):
                return self._source.count_untimed(ledger.clock, files)
        except Unreadable:  # The file's own period says so.
            return ledger.untimed

    def latest(self, stop: datetime) -> datetime | None:
        assert self._ledger.clock is not None
        return self._source.latest(self._ledger.clock, stop)

    @contextmanager
    def opened(self, starts: Sequence[datetime]) -> Iterator[Slice | None]:
        """None if no file can hold rows of these periods. Any failure to read is raised as Unreadable."""
        ledger, every = self._ledger, self._ledger.every
        spans = every.spans(starts)
        files = ledger.index.holding([(every.number(start), every.number(stop) - 1) for start, stop in spans])
        if files and not files.keys:
            yield None
            return
        with _unless_unreadable(), self._source.rows(ledger.clock, spans, files) as rows:
            self._state.claim(rows.locations)
            yield rows

    def count(self, starts: Sequence[datetime], with_checksums: bool) -> Counted:
        """Without checksums, only the time column is read."""
        clock, columns = self._ledger.clock, set[str]()
        assert clock is not None
        if not starts:
            return Counted({}, columns, {})

        def count(rows: Slice, own: Sequence[datetime]) -> ByKey | None:
            names = rows.table.schema.names
            columns.update(names)
            reducer = self._by_period(own, partial(Census.of, names if with_checksums else []))
            return reduce_rows(rows.table, [reducer], columns=names if with_checksums else clock.columns)[0]

        with self._phases("measure", f"Counting the rows of {self._named(starts)}"):
            parts, problems = self._in_readable_parts(starts, count)
        found = {start: census for part in parts for start, census in (part or {}).items()}
        return Counted(
            {start: found.get(start, NO_ROWS) for start in starts if start not in problems}, columns, problems
        )

    def measure(self, starts: Sequence[datetime]) -> Measured:
        """Many periods at once. Their rows are scored, but none is written."""
        columns = max([1, *(len(each.schema) for each in self._ledger.periods)])
        size = max(1, MOST_PROFILES // columns)
        periods, censuses, segments = dict[datetime, Period](), dict[datetime, Census](), None
        measurer, before = self._measurer(), self._contents_before(starts[0])
        for chunk in (starts[first : first + size] for first in range(0, len(starts), size)):
            with self._phases("measure", f"Measuring {self._named(chunk)}"):
                parts, problems = self._in_readable_parts(chunk, self._measure_part)
            found: dict[datetime, tuple[dict[str, str], PeriodProfile]] = {}
            for types, (profiles, counted, totals) in parts:
                found |= {start: (types, each) for start, each in (profiles or {}).items()}
                censuses |= counted or {}
                segments = (
                    added(segments, totals)
                    if segments and totals and segments.measures == totals.measures
                    else totals or segments
                )
            for start in chunk:
                period = (
                    self._dated(measurer(start, *found[start], before))
                    if start in found
                    else self.empty(start)
                )
                periods[start] = period
                period.unreadable, before = problems.get(start), period.contents or before
        return Measured(periods, censuses, segments)

    def read(self, rows: Slice | None, start: datetime, scores: str) -> PeriodRows:
        """One period. Constraints that cannot be checked stop no other check."""
        if rows is None:
            return PeriodRows(self.empty(start))
        try:
            with marked(self._stated, rows.table) as checked:
                self._state.claim(checked.locations)
                return self._read(rows, checked, start, scores)
        except Unchecked as problem:
            self._state.delete(scores)
            read = self._read(rows, Marked(rows.table), start, scores)
            read.period.unchecked = str(problem) if read.period.rows else None
            return read

    def breaching(self, starts: Sequence[datetime]) -> dict[datetime, dict[Measure, int]]:
        """The rows that breach each constraint, in those of these periods that can be checked."""
        stated = self._stated
        if not starts or not (stated.key or stated.rules or stated.references):
            return {}
        with (
            self._phases("constraints", f"Checking the constraints on {self._named(starts)}"),
            suppress(Unreadable, Unchecked),
            self.opened(starts) as rows,
        ):
            if rows:
                with marked(stated, rows.table) as checked:
                    counted = self._count_breaches(checked, starts)
                return {
                    start: {measure: count for measure, count in counts.items() if count}
                    for start, counts in counted.items()
                }
        return {}

    def measure_sample(self, rows: Slice, start: datetime, sample: pa.Table) -> Period:
        [batch] = sample.combine_chunks().to_batches()
        return self._dated(self._measurer()(start, rows.types, self._profiler(rows)(batch, start), None))

    def empty(self, start: datetime) -> Period:
        return self._dated(Period(start, 0, {}, {ROW_COUNT: Measurement(0, 0)}))

    def holidays_in(self, start: datetime) -> int:
        return self._holidays.days_in(start, self._ledger.every)

    def _read(self, rows: Slice, checked: Marked, start: datetime, scores: str) -> PeriodRows:
        """In one pass that also writes the flagged rows, or in more if the model fails."""
        model, unscored = self._learner.model, None
        if model:
            try:
                return self._scored(rows, checked, model, start, scores)
            except InputError as error:
                self._state.delete(scores)
                unscored = str(error)
        with self._phases("measure", f"Measuring {self._named([start])}"):
            states = reduce_rows(rows.table, [*self._reducers(rows, [start]), RandomRows.of])
            read = self._period_rows(rows, start, states)
            if checked.breaches and read.period.rows:
                _add_breaches(read.period, self._count_breaches(checked, [start])[start])
        read.period.unscored = unscored if read.period.rows else None
        return read

    def _scored(
        self, rows: Slice, checked: Marked, model: SavedModel, start: datetime, scores: str
    ) -> PeriodRows:
        shown = self._ledger.preferences.report_rows
        plan = ScoringPlan.of(rows.table, model.with_reasons(), None, shown, checked)
        names = plan.scorer.names
        reducers = self._reducers(rows, [start], names.prediction_col)
        if checked.breaches:
            reducers = [partial(for_the_models_flags, names, each) for each in reducers]
        reducers += [RandomRows.of, partial(Tallied.of, plan.tallier, plan.tallied_columns)]
        write = (scores, names.prediction_col) if shown else None
        with self._phases("score", f"Scoring and measuring {self._named([start])}"):
            *states, tallied = reduce_rows(
                checked.table, reducers, plan.scorer, write, rows.table.schema.names
            )
        read = self._period_rows(rows, start, States(states))
        return _with_outcome(read, plan.outcome(read.sample, tallied.tally)) if read.sample else read

    def _count_breaches(
        self, checked: Marked, starts: Sequence[datetime]
    ) -> dict[datetime, dict[Measure, int]]:
        clock = self._ledger.clock
        reducer = self._by_period(starts, partial(count_breaches, len(checked.breaches)))
        # A reader counts its rows by a column of the table's own.
        own = clock.columns if clock else checked.table.schema.names[:1]
        [counted] = reduce_rows(checked.table, [reducer], columns=[*own, BREACHES])
        measures = [Measure.named(each.id) for each in checked.breaches]
        return {
            start: dict(zip(measures, map(int, counts.values), strict=True))
            for start, counts in (counted or {}).items()
        }

    def _measure_part(self, rows: Slice, starts: Sequence[datetime]) -> tuple[dict[str, str], States]:
        model = self._learner.model
        if model:
            with suppress(InputError):
                scorer = model.scorer_for(rows.table)
                return rows.types, reduce_rows(
                    rows.table, self._reducers(rows, starts, scorer.names.prediction_col), scorer
                )
        return rows.types, reduce_rows(rows.table, self._reducers(rows, starts))

    def _in_readable_parts(
        self, starts: Sequence[datetime], work: Callable[[Slice, Sequence[datetime]], T]
    ) -> tuple[list[T], dict[datetime, str]]:
        """Periods that cannot be read together are halved, until those at fault are found."""
        results, problems, waiting, failures = list[T](), dict[datetime, str](), [starts], 0
        while waiting:
            own = waiting.pop()
            try:
                with self.opened(own) as rows:
                    found = [work(rows, own)] if rows else []
                results += found
            except Unreadable as problem:
                failures += 1
                if len(own) > 1 and failures < _MOST_FAILURES:
                    waiting += [own[: len(own) // 2], own[len(own) // 2 :]]
                else:
                    problems |= dict.fromkeys(own, str(problem))
        return results[::-1], problems

    def _reducers(
        self, rows: Slice, starts: Sequence[datetime], flags: str | None = None
    ) -> list[BatchReducer]:
        """Of profiles, censuses and segments."""
        names = rows.table.schema.names
        return [
            self._by_period(starts, self._profiler(rows, flags)),
            self._by_period(starts, partial(Census.of, names)),
            partial(SegmentTotals.of, list(self._ledger.roles.segments), names, flags),
        ]

    def _by_period(
        self, starts: Sequence[datetime], reducer: Callable[[pa.RecordBatch, datetime], Any]
    ) -> BatchReducer:
        return partial(by_period, self._ledger.clock, list(map(self._ledger.every.span, starts)), reducer)

    def _profiler(self, rows: Slice, flags: str | None = None) -> Profiler:
        ledger = self._ledger
        time_columns = ledger.clock.columns if ledger.clock else []
        return Profiler(rows.table.schema.names, time_columns, ledger.zone, ledger.roles, ledger.key, flags)

    def _period_rows(self, rows: Slice, start: datetime, states: States) -> PeriodRows:
        profiles, censuses, segments, drawn = states
        if not profiles:
            return PeriodRows(self.empty(start))
        period = self._dated(
            self._measurer()(start, rows.types, profiles[start], self._contents_before(start))
        )
        return PeriodRows(period, censuses[start], drawn.sample(), segments)

    def _measurer(self) -> Measurer:
        return Measurer(self._ledger.periods, self._ledger.key, self._ledger.roles)

    def _contents_before(self, start: datetime) -> Distinct | None:
        return next((each.contents for each in reversed(self._ledger.before(start)) if each.rows), None)

    def _dated(self, period: Period) -> Period:
        period.holidays, period.age = self.holidays_in(period.start), self._ledger.age(period.start)
        return period

    def _named(self, starts: Sequence[datetime]) -> str:
        return " to ".join(dict.fromkeys(self._ledger.every.label(starts[end]) for end in (0, -1)))


def _with_outcome(read: PeriodRows, outcome: Outcome) -> PeriodRows:
    period, breaching = read.period, outcome.breaching_rows()
    flagging = (each for each in outcome.findings() if each["flagged"])
    period.findings = {each["id"]: each["rows"] for each in flagging if each["id"] not in breaching}
    period.only_breaching = outcome.tally.flagged - (period.flagged or 0)
    period.flagged = outcome.tally.flagged
    _add_breaches(period, {Measure.named(name): rows for name, rows in breaching.items()})
    return read._replace(outcome=outcome)


def _add_breaches(period: Period, counts: dict[Measure, int]) -> None:
    for measure, rows in counts.items():
        period.measurements[measure] = Measurement(rows / period.rows, period.rows)


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    try:
        yield
    except StateError:
        raise
    except InputError as error:
        raise Unreadable(str(error)) from None
    except SPARK_ERRORS as error:
        raise Unreadable(redact(f"{root_cause(error)}.")) from None
