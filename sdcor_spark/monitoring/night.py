"""One run's work on one table: look at its past, then measure, judge and learn each period that is due."""

from collections.abc import Collection
from contextlib import suppress
from copy import copy
from datetime import datetime
from functools import partial
from typing import Any

import pyarrow as pa

from sdcor_spark.constraints.options import Constraining
from sdcor_spark.job.publish import publishing
from sdcor_spark.model.newcomers import BURST_SHARE
from sdcor_spark.monitoring.first_run import FirstRun
from sdcor_spark.monitoring.habits import Habits
from sdcor_spark.monitoring.identity import require_same_table
from sdcor_spark.monitoring.judging.late_rows import habit_periods, with_version
from sdcor_spark.monitoring.judging.snapshots import as_before, measure_unchanged
from sdcor_spark.monitoring.judging.verdicts import mark_lasted, may_be_a_segment
from sdcor_spark.monitoring.learning import Learner
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import FLAGGED_SHARE, ROW_COUNT, Measure, Measurement, Period
from sdcor_spark.monitoring.measuring.reducers import RandomRows, reduce_rows
from sdcor_spark.monitoring.measuring.segments import locate
from sdcor_spark.monitoring.reader import PeriodRows, TableReader, Unreadable
from sdcor_spark.monitoring.rewrites import PastJudge, count_again
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.state.ledger import PERIODS, Ledger
from sdcor_spark.monitoring.state.results import verdict_of, write_result
from sdcor_spark.monitoring.state.views import shown_of
from sdcor_spark.monitoring.tables.sources import Slice, TableSource
from sdcor_spark.monitoring.upgrade import complete
from sdcor_spark.phases import Phases
from sdcor_spark.storage.paths import child
from sdcor_spark.table.sampling import Sample

# So many of the latest periods that could not be read are tried again by each run.
_RETRIED = 3


class Night:
    def __init__(
        self, state: State, ledger: Ledger, source: TableSource, stated: Constraining, phases: Phases
    ) -> None:
        self._state, self._ledger, self._source, self._phases = state, ledger, source, phases
        self._learner = Learner(state, ledger, phases)
        self._reader = TableReader(source, state, ledger, self._learner, stated, phases)
        self._first_run = FirstRun(ledger, self._reader, self._learner, phases)
        self.is_unchanged = False  # whether the last run's measures are known to hold

    def begin(self, start: datetime, columns: int) -> None:
        """On a first run, before it judges the period that begins at `start`."""
        self._reader.list_files(start)
        if self._ledger.every.is_run:
            self._first_run.learn_table(start)
        else:
            self._ledger.untimed = self._reader.count_untimed()
            self._first_run.learn_past(start, columns)

    def look_back(self, since: datetime, must_read: bool) -> None:
        """On a later run. `since` is the end of the periods that have been judged.

        With `must_read`, the same rows may get another verdict, so files that have not changed prove nothing.
        """
        ledger = self._ledger
        files = self._reader.list_files(since)
        self.is_unchanged = files is not None and not files and not must_read
        require_same_table(ledger, self._source, self._reader, self._state.path)
        if ledger.every.is_run:
            return
        if files is None or any(each.may_be_untimed for each in (*files.added, *files.removed)):
            ledger.untimed = self._reader.count_untimed()
        is_upgrade = ledger.censuses is None
        if is_upgrade and not ledger.preferences.report_rows:
            self._state.withdraw_values()
        if is_upgrade:
            counted = complete(ledger, self._reader, self._first_run)
        else:
            counted = count_again(ledger, self._reader, files, since)
        habits = Habits(ledger, since, is_first_look=is_upgrade)
        self._check_again(PastJudge(ledger, self._reader, habits).judge(counted))
        recent = ledger.periods[-habit_periods(ledger.every) :]
        unreadable = [each for each in recent if each.unreadable and each.is_judged]
        overdue = [each for each in ledger.periods if each.early and self._is_overdue(each)]
        ledger.stale += map(ledger.label, [*unreadable[-_RETRIED:], *overdue])

    def _check_again(self, changed: Collection[datetime]) -> None:
        """A period whose late or updated rows have made or mended a breach is judged again."""
        ledger = self._ledger
        periods = {each.start: each for each in ledger.periods if each.start in changed}
        for start, breaching in self._reader.breaching(list(periods)).items():
            if breaching != periods[start].breaching():
                ledger.stale.append(ledger.every.label(start))

    def mark_holidays(self) -> None:
        for period in self._ledger.periods:
            period.holidays = self._reader.holidays_in(period.start)

    def prepare_model(self) -> None:
        """Fit another if its files are lost, and teach it the periods that were accepted."""
        ledger = self._ledger
        if self._learner.is_lost:
            sound = [each.start for each in ledger.periods if each.rows and each.is_sound]
            self._first_run.fit(sound[-1:] if ledger.every.is_run else sound[-ledger.every.remembered :])
        for period in ledger.labelled(ledger.unlearnt):
            with suppress(Unreadable), self._reader.opened([period.start]) as rows:
                drawn = reduce_rows(rows.table, [RandomRows.of])[0] if rows else None
                if rows and drawn:
                    self._learn(period, rows, drawn.sample())
        ledger.unlearnt = []

    def judge(self, start: datetime) -> Period:
        """A new period, or an earlier one as it now is. It reads the rows twice at most."""
        ledger, label = self._ledger, self._ledger.every.label(start)
        state, result = self._state, self._state.uri(PERIODS, label)
        with publishing(state.spark, result, overwrite=True, inputs=()) as folder:
            read, facts = self._read_and_judge(start, child(folder, "scores"))
            period, rows_shown = read.period, ledger.preferences.report_rows
            state.require_current(ledger)
            facts = facts | {"output": f"{PERIODS}/{label}", "period": label, "rows": period.rows}
            verdict = verdict_of(period, shown_of(ledger, period))
            period.has_report = write_result(
                state.spark, folder, facts, verdict, read.outcome, rows_shown, self._phases
            )
        is_new = ledger.period_at(start) is None
        ledger.put(period)
        if is_new:
            share, rows = period.measurements.get(Measure(m.UNTIMED), (0, 0))
            ledger.untimed_judged = min(ledger.untimed, ledger.untimed_judged + round(share * rows))
        if ledger.censuses is not None and (period.rows or not period.unreadable):
            ledger.censuses.pop(start, None)
            ledger.censuses |= {start: read.census} if period.rows else {}
        return period

    def _read_and_judge(self, start: datetime, scores: str) -> tuple[PeriodRows, dict[str, Any]]:
        """With what the period's summary says of the input."""
        ledger, facts = self._ledger, {"input": self._ledger.table}
        if ledger.every.is_run and self.is_unchanged and not ledger.periods[-1].unreadable:
            return self._judged(PeriodRows(as_before(ledger.periods[-1], self._reader.empty(start)))), facts
        problem = None
        # A file that was being written may be whole by the second try.
        for _ in range(2):
            try:
                with self._reader.opened([start]) as rows:
                    ledger.layout = rows.layout if rows else ledger.layout
                    read = self._judged(self._reader.read(rows, start, scores))
                    if rows and read.sample:
                        self._learn_if_sound(read, rows, read.sample)
                return read, rows.facts if rows else facts
            except Unreadable as error:
                problem = str(error)
                self._state.delete(scores)
        period = self._reader.empty(start)
        period.unreadable = problem
        return self._judged(PeriodRows(period)), facts

    def _judged(self, read: PeriodRows) -> PeriodRows:
        ledger, period = self._ledger, read.period
        period.unreadable = period.unreadable or ledger.index.problem_in(ledger.every.number(period.start))
        earlier = ledger.period_at(period.start)
        if ledger.every.is_run:
            measure_unchanged(period, ledger.before(period.start))
        else:
            self._measure_untimed(period, earlier)
        if earlier:
            with_version(earlier, period, ledger.every)
            period.is_in_model = earlier.is_in_model
        usual = ledger.usual_segments
        ledger.judge(period, partial(locate, read.segments, usual) if read.segments and usual else None)
        return read

    def _measure_untimed(self, period: Period, earlier: Period | None) -> None:
        """Rows with no time are shared among the periods of the run that first sees them."""
        ledger, untimed = self._ledger, Measure(m.UNTIMED)
        if earlier and untimed in earlier.measurements:
            share, rows = earlier.measurements[untimed]
            own = min(ledger.untimed, round(share * rows))
        elif period.start > max((each.start for each in ledger.periods), default=datetime.min):
            own = max(0, ledger.untimed - ledger.untimed_judged) // (ledger.age(period.start) + 1)
        else:
            return
        if own or period.rows:
            period.measurements[untimed] = Measurement(own / (own + period.rows), own + period.rows)

    def _learn_if_sound(self, read: PeriodRows, rows: Slice, sample: Sample) -> None:
        ledger, period = self._ledger, read.period
        if not period.is_sound and may_be_a_segment(period) and self._has_its_old_rows(period, rows, sample):
            self._learner.learn(rows.table, sample)
            if self._learner.flagged(sample).mean() <= period.bands[FLAGGED_SHARE].high:
                mark_lasted(period)
                period.is_in_model = True
        if not period.is_sound:
            return
        if not period.is_in_model and not period.unscored:
            self._learn(period, rows, sample)
        if read.segments and not period.doubted():
            ledger.usual_segments = (
                ledger.usual_segments.then(read.segments) if ledger.usual_segments else read.segments
            )
        ledger.roles.survey(sample.rows.select(rows.table.schema.names), ledger.clock)

    def _learn(self, period: Period, rows: Slice, sample: Sample) -> None:
        # A holiday's flagged rows are no better for its having few rows.
        has_other_rows = any(each.column or each.kind in (m.FLAGGED, m.MODEL) for each in period.steps)
        longer = sum(period.findings.get(f"format:{name}", 0) for name in self._ledger.roles.serials)
        accept = has_other_rows or FLAGGED_SHARE in period.early or longer > BURST_SHARE * period.rows
        self._learner.learn(rows.table, sample, accept)
        period.is_in_model = True

    def _has_its_old_rows(self, period: Period, rows: Slice, sample: Sample) -> bool:
        """Whether the rows that are not flagged would make a healthy period by themselves."""
        sound = sample.rows.filter(pa.array(~self._learner.flagged(sample)))
        unflagged = period.rows * (1 - period.value(FLAGGED_SHARE))
        if not sound.num_rows or unflagged < period.bands[ROW_COUNT].low:
            return False
        others = self._reader.measure_sample(rows, period.start, sound)
        self._ledger.judge(others)
        # A sample may well miss a small segment.
        return all(
            each.kind == m.ROWS or (each.kind == m.STOPPED and not sample.is_whole)
            for each in others.breaches
        )

    def _is_overdue(self, period: Period) -> bool:
        """Whether it is still off by more than periods of its age are."""
        older = copy(period)
        self._ledger.judge(older)
        return set(older.breaches) != set(period.breaches)
