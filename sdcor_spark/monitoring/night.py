"""One run's work on one table: learn its past once, then measure, judge and learn each new period."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from sdcor_spark.columns.schema import Kind, kind_of
from sdcor_spark.errors import InputError
from sdcor_spark.job.outcome import Outcome, ScoringPlan
from sdcor_spark.job.publish import publishing
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.alerts import may_be_a_segment
from sdcor_spark.monitoring.history import Measure, Measurement, Period
from sdcor_spark.monitoring.learning import Learner
from sdcor_spark.monitoring.ledger import Ledger
from sdcor_spark.monitoring.measuring import BatchReducer, RandomRows, Tallied, reduce_rows
from sdcor_spark.monitoring.profiles import PeriodProfile, Profiler, calendar_columns
from sdcor_spark.monitoring.results import write_result
from sdcor_spark.monitoring.sources import Slice, TableSource
from sdcor_spark.monitoring.state import State
from sdcor_spark.monitoring.views import PERIODS, shown_of
from sdcor_spark.phases import Phases
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.table.sampling import Sample

# Periods times columns, which bounds the first run's memory.
_MOST_PROFILES = 10_000
_SHORTEST_PAST = 15
_CALENDAR_ROWS = 2_000


class _Read(NamedTuple):
    """What one pass over a period gives. With no rows, that is nothing."""

    profile: PeriodProfile | None = None
    sample: Sample | None = None
    outcome: Outcome | None = None
    unscored: str | None = None  # why the model could not score the rows


class Night:
    def __init__(self, state: State, ledger: Ledger, source: TableSource, phases: Phases) -> None:
        self._state, self._ledger, self._source, self._phases = state, ledger, source, phases
        self._learner = Learner(state, ledger, phases)

    def learn_past(self, stop: datetime, columns: int) -> None:
        """In four passes: two samples, the fit's fold, and the profiles."""
        ledger, every = self._ledger, self._ledger.every
        length = min(every.remembered, max(_SHORTEST_PAST, _MOST_PROFILES // columns))
        starts = ledger.clock.starts(every, stop - length * every.length, stop)
        with self._opened(starts[0], stop) as past:
            if not (rows := past.table.count()):
                return
            simple = (
                each.name for each in past.table.schema if kind_of(each.type) in (Kind.NUMBER, Kind.TEXT)
            )
            names = list(dict.fromkeys([*ledger.clock.columns, *simple]))
            with self._phases("sample", "Sampling the table's past"):
                sample = Sample.of(past.table, names, rows, _CALENDAR_ROWS, 0).rows
                ledger.calendar = calendar_columns(sample, ledger.clock, every, starts)
            self._learner.fit(past.table, must=any(ledger.choices.values()))
            model = self._learner.model
            scorer = model.scorer_for(past.table) if model else None
            flags = scorer.names.prediction_col if scorer else None
            with self._phases("measure", "Measuring the table's past"):
                [profiles] = reduce_rows(past.table, [self._profiler(past, starts, flags)], scorer)
            types = past.types
        for start in starts[starts.index(min(profiles)) :]:
            profile = profiles.get(start)
            period = h.measured(start, types, profile, ledger.contents, ledger.key)
            if profile and model:
                period.measurements[Measure(h.FLAGGED)] = Measurement(
                    profile.flagged / profile.rows, profile.rows
                )
            h.with_shifts(period, h.category_shifts(period, ledger.periods))
            ledger.periods.append(period)
            ledger.changed.append(ledger.label(period))
            ledger.contents = profile.contents if profile else ledger.contents

    def restore_contents(self) -> None:
        """After a migration, which cannot hash the last period's rows again."""
        ledger = self._ledger
        for last in [each for each in ledger.periods if each.rows][-1:]:
            with self._opened(last.start, last.start + ledger.every.length) as rows:
                profile = self._read_unscored(rows, last.start).profile
            ledger.contents = profile.contents if profile else None

    def learn_accepted(self) -> None:
        ledger = self._ledger
        for period in ledger.labelled(ledger.unlearnt):
            with self._opened(period.start, period.start + ledger.every.length) as rows:
                [drawn] = reduce_rows(rows.table, [RandomRows.of])
                if drawn:
                    self._learner.learn(rows.table, drawn.sample(), accept=_has_other_rows(period))
        ledger.unlearnt = []

    def judge(self, start: datetime) -> Period:
        """A new period, or afresh one that had an alert. It reads the rows twice at most."""
        ledger, label = self._ledger, self._ledger.every.label(start)
        is_new = not ledger.periods or start > ledger.periods[-1].start
        result = publishing(self._state.spark, self._state.uri(PERIODS, label), overwrite=True, inputs=())
        with self._opened(start, start + ledger.every.length) as rows, result as folder:
            read = self._read(rows, start, child(folder, "scores"))
            period = h.measured(
                start, rows.types, read.profile, ledger.contents if is_new else None, ledger.key
            )
            period.unscored = read.unscored
            if read.outcome:
                period.flagged = read.outcome.tally.flagged
                period.findings = {
                    each["id"]: each["rows"] for each in read.outcome.findings() if each["flagged"]
                }
            ledger.judge(period)
            if read.sample:
                self._learn(period, rows, read.sample)
            self._state.require_current(ledger)
            verdict = rows.facts | {
                "output": f"{PERIODS}/{label}",
                "period": label,
                "status": period.status,
                "rows": period.rows,
                "alerts": shown_of(ledger, period).alerts(period),
            }
            period.has_report = write_result(
                self._state.spark, folder, verdict, read.outcome, ledger.report_rows, self._phases
            )
        others = [each for each in ledger.periods if each.start != start]
        ledger.periods = sorted([*others, period], key=lambda each: each.start)
        if read.profile and start == ledger.periods[-1].start:
            ledger.contents = read.profile.contents
        return period

    @contextmanager
    def _opened(self, start: datetime, stop: datetime) -> Iterator[Slice]:
        with self._source.between(self._ledger.clock, start, stop) as rows:
            self._state.claim(rows.locations)
            yield rows

    def _read(self, rows: Slice, start: datetime, scores: str) -> _Read:
        model, shown = self._learner.model, self._ledger.report_rows
        if model is None:
            return self._read_unscored(rows, start)
        try:
            plan = ScoringPlan.of(rows.table, model.with_reasons(), None, shown)
            flags = plan.scorer.names.prediction_col
            reducers: list[BatchReducer] = [
                self._profiler(rows, [start], flags),
                RandomRows.of,
                partial(Tallied.of, plan.tallier, plan.tallied_columns),
            ]
            with self._phases("score", f"Scoring and measuring {self._ledger.every.label(start)}"):
                write = (scores, flags) if shown else None
                profiles, drawn, tallied = reduce_rows(rows.table, reducers, plan.scorer, write)
        except InputError as error:
            storage_for(self._state.spark, scores).delete(scores)
            read = self._read_unscored(rows, start)
            return read._replace(unscored=str(error)) if read.profile else read
        if not profiles:
            return _Read()
        return _Read(profiles[start], drawn.sample(), plan.outcome(drawn.sample(), tallied.tally))

    def _read_unscored(self, rows: Slice, start: datetime) -> _Read:
        with self._phases("measure", f"Measuring {self._ledger.every.label(start)}"):
            profiles, drawn = reduce_rows(rows.table, [self._profiler(rows, [start]), RandomRows.of])
        return _Read(profiles[start], drawn.sample()) if profiles else _Read()

    def _learn(self, period: Period, rows: Slice, sample: Sample) -> None:
        if period.is_learnt:
            if not period.unscored:
                self._learner.learn(rows.table, sample, accept=_has_other_rows(period))
        elif may_be_a_segment(period) and self._has_its_old_rows(period, rows, sample):
            self._learner.learn(rows.table, sample)
            if self._learner.flagged(sample).mean() <= period.bands[Measure(h.FLAGGED)].high:
                period.status, period.alerts = h.LASTED, []

    def _has_its_old_rows(self, period: Period, rows: Slice, sample: Sample) -> bool:
        """Whether the rows that are not flagged would make a healthy period by themselves."""
        sound = sample.rows.filter(pa.array(~self._learner.flagged(sample)))
        if not sound.num_rows:
            return False
        profile = self._profiler(rows, [period.start])(sound.combine_chunks().to_batches()[0])[period.start]
        others = h.measured(period.start, rows.types, profile, None)
        self._ledger.judge(others)
        return all(each.kind == h.ROWS for each in others.breaches)

    def _profiler(self, rows: Slice, starts: Sequence[datetime], flags: str | None = None) -> Profiler:
        ledger = self._ledger
        return Profiler(ledger.clock, starts, rows.table.schema.names, ledger.calendar, ledger.key, flags)


def _has_other_rows(period: Period) -> bool:
    """And not just more or fewer: a holiday's flagged rows are no better for its having few rows."""
    return bool(period.unscored) or any(each.column or each.kind == h.FLAGGED for each in period.breaches)
