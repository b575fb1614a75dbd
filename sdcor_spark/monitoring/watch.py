"""The nightly work on one table: learn its past once, then measure, judge and learn each new period."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from typing import Any, Protocol

from sdcor_spark.columns.schema import Kind, kind_of
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.source import MAX_COLUMNS
from sdcor_spark.errors import InputError
from sdcor_spark.job.options import Choosing
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.alerts import may_be_a_segment
from sdcor_spark.monitoring.history import Measure, Period, Reading
from sdcor_spark.monitoring.ledger import Ledger
from sdcor_spark.monitoring.profiles import Profiler, Profiles, calendar_columns, merged
from sdcor_spark.monitoring.state import State
from sdcor_spark.monitoring.views import shown_of
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import fit_table
from sdcor_spark.table.protocol import Table, combined
from sdcor_spark.table.sampling import Sample
from sdcor_spark.table.scoring.scorer import OutputColumns
from sdcor_spark.table.updating import Update, update_table

log = logger_for(__name__)

# Periods times columns, which bounds the first run's memory.
_MOST_PROFILES = 10_000
_SHORTEST_PAST = 15
_CALENDAR_ROWS = 2_000


class Slice(Protocol):
    """The table's rows in a span of time."""

    @property
    def table(self) -> Table: ...

    @property
    def schema(self) -> dict[str, str]: ...

    def score(self, model: SavedModel) -> dict[str, Any]:
        """The summary of its scores. Raises InputError if the model cannot read the rows."""

    def finish(self, verdict: dict[str, Any]) -> bool:
        """Complete the period's result, and say whether it has a page."""


class Feed(Protocol):
    def opened(
        self, start: datetime, stop: datetime, label: str | None = None
    ) -> AbstractContextManager[Slice]:
        """With a label, leaving the block publishes that period's result."""


class Watch:
    def __init__(self, state: State, ledger: Ledger, feed: Feed, phases: Phases) -> None:
        self._state, self._ledger, self._feed, self._phases = state, ledger, feed, phases
        self._model = state.model(ledger.model)

    def learn_past(self, stop: datetime, columns: int) -> None:
        """In four passes: two samples, the fit's fold, and the profiles."""
        ledger, every = self._ledger, self._ledger.every
        if columns > MAX_COLUMNS:
            raise InputError(f"The table has {columns:,} columns, and a monitor takes {MAX_COLUMNS:,}.")
        length = min(every.remembered, max(_SHORTEST_PAST, _MOST_PROFILES // columns))
        starts = ledger.clock.starts(every, stop - length * every.length, stop)
        with self._feed.opened(starts[0], stop) as past:
            if not (rows := past.table.count()):
                return
            simple = (
                each.name for each in past.table.schema if kind_of(each.type) in (Kind.NUMBER, Kind.TEXT)
            )
            names = list(dict.fromkeys([*ledger.clock.columns, *simple]))
            with self._phases("sample", "Sampling the table's past"):
                sample = Sample.of(past.table, names, rows, _CALENDAR_ROWS, 0).rows
                ledger.calendar = calendar_columns(sample, ledger.clock, every, starts)
            self._keep(self._fitted(past.table, must=any(ledger.choices.values())))
            profiles = self._profiles(past.table, starts, self._model)
            schema = past.schema
        for start in starts[starts.index(min(profiles)) :]:
            profile = profiles.get(start)
            period = h.measured(start, schema, profile, ledger.contents, ledger.key)
            if profile and self._model:
                period.readings[Measure(h.FLAGGED)] = Reading(profile.flagged / profile.rows, profile.rows)
            h.with_shifts(period, h.category_shifts(period, ledger.periods))
            ledger.periods.append(period)
            ledger.changed.append(ledger.label(period))
            ledger.contents = profile.contents if profile else ledger.contents

    def learn_accepted(self) -> None:
        ledger = self._ledger
        for period in ledger.labelled(ledger.unlearnt):
            with self._feed.opened(period.start, period.start + ledger.every.length) as part:
                if part.table.count():
                    self._learn(period, part.table)
        ledger.unlearnt = []

    def judge(self, start: datetime) -> Period:
        """A new period, or afresh one that had an alert."""
        ledger, label = self._ledger, self._ledger.every.label(start)
        is_new = not ledger.periods or start > ledger.periods[-1].start
        with self._feed.opened(start, start + ledger.every.length, label) as part:
            profile = self._profiles(part.table, [start]).get(start)
            period = h.measured(start, part.schema, profile, ledger.contents if is_new else None, ledger.key)
            if profile and self._model:
                self._score(period, part, self._model)
            ledger.judge(period)
            if profile and period.is_learnt:
                self._learn(period, part.table)
            if profile:
                self._try_as_a_segment(period, part)
            self._state.require_current(ledger)
            verdict = {"period": label, "status": period.status, "rows": period.rows}
            period.has_report = part.finish(verdict | {"alerts": shown_of(ledger, period).alerts(period)})
        others = [each for each in ledger.periods if each.start != start]
        ledger.periods = sorted([*others, period], key=lambda each: each.start)
        if profile and start == ledger.periods[-1].start:
            ledger.contents = profile.contents
        return period

    def _score(self, period: Period, part: Slice, model: SavedModel) -> None:
        try:
            summary = part.score(model)
        except InputError as error:
            period.unscored = str(error)
            return
        period.flagged = summary["flagged"]
        period.findings = {each["id"]: each["rows"] for each in summary["findings"] if each["flagged"]}

    def _learn(self, period: Period, table: Table) -> None:
        # A holiday's flagged rows are no better for its having few rows.
        accept = bool(period.unscored) or any(
            each.column or each.kind == h.FLAGGED for each in period.breaches
        )
        model = self._model and self._updated(self._model, table, accept)[0]
        # The columns that it read may be gone for good.
        self._keep(model or (self._model if self._model and not accept else self._fitted(table)))

    def _try_as_a_segment(self, period: Period, part: Slice) -> None:
        """Flagged rows beside unchanged ones go to a second model, which takes over once it learns them."""
        ledger = self._ledger
        name, ledger.candidate = ledger.candidate, None
        if period.is_learnt or not self._model or not may_be_a_segment(period):
            return
        start, flagged = period.start, Measure(h.FLAGGED)
        profile = self._profiles(part.table, [start], self._model, skips_flagged=True).get(start)
        others = h.measured(start, part.schema, profile, None)
        ledger.judge(others)
        if any(each.kind != h.ROWS for each in others.breaches):
            return
        candidate, result = self._updated(self._state.model(name) or self._model, part.table, accept=False)
        if candidate and result is Update.LEARNT:
            left = self._profiles(part.table, [start], candidate)[start].flagged
            if left <= period.bands[flagged].high * period.rows:
                period.status, period.alerts = h.LASTED, []
                self._keep(candidate)
                return
        ledger.candidate = self._state.add_model(ledger, candidate) if candidate else None

    def _updated(
        self, model: SavedModel, table: Table, accept: bool
    ) -> tuple[SavedModel | None, Update | None]:
        forget = 1 / self._ledger.every.remembered
        try:
            fitted, result = update_table(table, model.fitted, forget, self._phases, accept)
        except InputError as error:
            log.info("The model cannot learn these rows. %s", error)
            return None, None
        return replace(model, fitted=fitted), result

    def _fitted(self, table: Table, must: bool = False) -> SavedModel | None:
        """The other checks need no model, so a table that none can be fitted to is still watched."""
        roles = Choosing(**self._ledger.choices).roles(None)
        calendar = (
            [] if roles.features else [name for name in self._ledger.calendar if name in table.schema.names]
        )
        roles = replace(roles, exclude=[*roles.exclude, *calendar])
        try:
            fitted, _ = fit_table(table, SDCORDetector, SDCORDetector.settings_class(), roles, self._phases)
        except InputError as error:
            if must:
                raise
            log.warning("No rows are scored, though every other check runs. %s", error)
            return None
        taken = {name.lower().partition(".")[0] for name in table.schema.names}
        clashes = [each for each in OutputColumns.described() if each.default in taken]
        return SavedModel(fitted, {each.param: f"sdcor_{each.default}" for each in clashes})

    def _keep(self, model: SavedModel | None) -> None:
        if model is not self._model:
            self._model, self._ledger.model = (
                model,
                self._state.add_model(self._ledger, model) if model else None,
            )

    def _profiles(
        self,
        table: Table,
        starts: Sequence[datetime],
        model: SavedModel | None = None,
        skips_flagged: bool = False,
    ) -> Profiles:
        ledger, scorer = self._ledger, model.scorer_for(table) if model else None
        profiler = Profiler(ledger.clock, starts, ledger.calendar, ledger.key, scorer, skips_flagged)
        span = dict.fromkeys(ledger.every.label(starts[end]) for end in (0, -1))
        with self._phases("measure", f"Measuring {' to '.join(span)}"):
            return combined(table.reduce(table.schema.names, profiler, merged), merged, profiler)
