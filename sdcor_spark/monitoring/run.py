"""`monitor`: judge the periods that a table has completed since the last run, and tell of any alerts."""

from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from sdcor_spark.columns.schema import path_of, resolved
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.core.source import MAX_COLUMNS
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.job.options import Choosing, Keywords, Reading, Reporting
from sdcor_spark.job.reporting import REPORT_OPTIONS
from sdcor_spark.job.runs import GateTripped
from sdcor_spark.monitoring.constrained import in_force, require_fit
from sdcor_spark.monitoring.judging.incidents import open_alerts
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.measures import Period
from sdcor_spark.monitoring.measuring.periods import EVERY, wall_clock
from sdcor_spark.monitoring.night import Night
from sdcor_spark.monitoring.notices import post_failure, post_incidents
from sdcor_spark.monitoring.options import MONITOR_OPTIONS, Monitoring, keywords
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.state.ledger import Ledger, Preferences
from sdcor_spark.monitoring.state.views import summary_of
from sdcor_spark.monitoring.tables.sources import ArrowSource, TableSource
from sdcor_spark.monitoring.tables.spark_source import SparkSource
from sdcor_spark.monitoring.text import MonitorSummary
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for, redact
from sdcor_spark.spark.conf import setting_of

log = logger_for(__name__)

_MOST_NEW_PERIODS = 1_000


def monitor(
    spark: SparkSession | None, source: InputSource | pa.Table | ArrowSource, output: str, **options: Any
) -> MonitorSummary:
    """Watch a table, keeping what is learnt in the folder `output`. Alerts raise GateTripped.

    An Arrow table needs no session.
    """
    given, phases = keywords(options, MONITOR_OPTIONS, "A monitor"), Phases()
    url, table = given[Monitoring].webhook, source_of(spark, source, given[Reading], phases)
    try:
        summary = watch(State(spark, output), table, given, phases)
    except Exception as error:
        if url:
            post_failure(url, table.name, error)
        raise
    if summary["alerts"]:
        raise GateTripped(summary)
    return summary


def watch(state: State, source: TableSource, given: Keywords, phases: Phases) -> MonitorSummary:
    """With nothing to judge, it gives the last run's verdict again, so a scheduler's retry hides no alert."""
    url = given[Monitoring].webhook
    ledger, judged = judge_due(state, source, given, phases, is_posted=bool(url))
    summary = MonitorSummary(summary_of(ledger), output=redact(state.path), judged=judged)
    _finish(state, ledger, summary, url)
    summary.update(seconds=phases.elapsed, phases=phases.seconds)
    return summary


def judge_due(
    state: State,
    source: TableSource,
    given: Keywords,
    phases: Phases,
    is_posted: bool,
    budget_shares: int | None = None,
) -> tuple[Ledger, int]:
    """With how many periods it judged. Their alerts come again until the ledger is marked as finished."""
    asked, ledger, columns = given[Monitoring], state.read(), 0
    if ledger:
        _require_the_same(ledger, given, state)
    else:
        ledger, columns = _new_ledger(state.spark, source, given)
    ledger.move_to(replace(source.origin, output=state.address))
    before, since, stated_before = ledger.preferences, ledger.until, _stated(ledger)
    ledger.keep_periods, ledger.preferences = asked.keep_periods, _preferences(before, given)
    ledger.preferences.budget_shares = budget_shares or before.budget_shares
    if ledger.version and given[Choosing].key is not None:
        ledger.choices["key"] = _key(ledger, source, given[Choosing].key or [])
    is_restated = _stated(ledger) != stated_before
    # The ledger keeps no secret, so a reference that has one is opened as it was given.
    references = given[Constraining].references or ledger.preferences.references
    stated = in_force(replace(_stated(ledger), references=references))
    if is_restated or (stated.key and not ledger.version):
        source.try_on(partial(require_fit, stated))
    night, stop = Night(state, ledger, source, stated, phases), _stop(ledger, asked.until)
    new, redo = _new_periods(ledger, stop), _periods_to_redo(ledger, asked.redo or [], stop)
    ledger.until = max(since, stop)
    if not ledger.periods:
        night.begin(new[0], columns)
    elif not ledger.every.is_run:
        _begin_later_run(ledger, night, ledger.periods[-1].start + ledger.every.length, new, False)
        ledger.stale += [] if new else _to_check_again(ledger, is_restated)
    elif new:
        must_read = is_restated or bool(stated.references or ledger.periods[-1].unchecked)
        new = _begin_later_run(ledger, night, since, new, must_read)
    if ledger.version and before != ledger.preferences:
        _apply_preferences(state, ledger, night, before)
    return ledger, _judge_all(state, ledger, night, new, redo, is_posted)


def _begin_later_run(
    ledger: Ledger, night: Night, since: datetime, new: list[datetime], must_read: bool
) -> list[datetime]:
    """Returns the new periods. A run on a snapshot that has not changed that day is none."""
    told = list(ledger.rewrites)
    night.look_back(since, must_read)
    if ledger.every.is_run and night.is_unchanged and ledger.until.date() == since.date():
        ledger.until = since
        return []
    if new and ledger.finished:
        ledger.reported = []
        for rewrite in told:
            rewrite.is_reported = False
    return new


def _to_check_again(ledger: Ledger, is_restated: bool) -> list[str]:
    """The periods of the latest verdict that other constraints, or another table's rows, may change."""
    if is_restated:
        return [
            ledger.label(each)
            for each in ledger.latest_run()
            if each.breaching() or each.unchecked or each is ledger.periods[-1]
        ]
    return [
        ledger.label(period)
        for period in ledger.latest_run()
        if any(each["kind"] in (m.ORPHAN, m.UNCHECKED) for each in open_alerts(period))
    ]


def _judge_all(
    state: State, ledger: Ledger, night: Night, new: list[datetime], redo: list[datetime], is_posted: bool
) -> int:
    """Each period is committed as it is judged."""
    starts = sorted({*map(datetime.fromisoformat, ledger.stale), *redo, *new})
    if starts:
        night.prepare_model()
    for start in starts:
        earlier, label = ledger.period_at(start), ledger.every.label(start)
        period = night.judge(start)
        if earlier is None or start in (*redo, *new) or _is_news(earlier, period):
            ledger.reported.append(label)
            ledger.unposted += [label] if is_posted and period.alerts else []
        ledger.stale = [each for each in ledger.stale if each != label]
        ledger.finished = start == starts[-1] and not summary_of(ledger)["alerts"]
        state.commit(ledger)
    if not starts and state.is_behind(ledger):
        ledger.finished = False
        state.commit(ledger)
    elif not starts:  # The last run may have been killed before it got so far.
        state.show(ledger)
    return len(starts)


def _is_news(earlier: Period, now: Period) -> bool:
    """Whether it has cleared, or is at fault in another way."""
    before, after = (
        {(each, period.side(each)) for each in (*period.breaches, *period.breaching())}
        for period in (earlier, now)
    )
    return now.is_learnt != earlier.is_learnt or bool(after - before)


def _finish(state: State, ledger: Ledger, summary: MonitorSummary, url: str | None) -> None:
    posted = post_incidents(url, ledger) if url else None
    if posted:
        summary["webhook"] = posted
    if posted or not ledger.finished:
        ledger.finished = True
        # Whatever becomes of this commit, the alerts must come out.
        try:
            state.commit(ledger)
        except InputError as error:
            log.warning("%s", error)
    state.prune(ledger)


def source_of(
    spark: SparkSession | None, source: InputSource | pa.Table | ArrowSource, reading: Reading, phases: Phases
) -> TableSource:
    if isinstance(source, pa.Table | ArrowSource):
        if reading != Reading():
            raise InputError(
                "An Arrow table has been read already, so it takes no format, options or condition."
            )
        return ArrowSource.of(source) if isinstance(source, pa.Table) else source
    if spark is None:
        raise InputError("Only an Arrow table can be monitored with no Spark session.")
    return SparkSource(spark, source, reading, phases)


def zone_of(spark: SparkSession | None, asked: Monitoring) -> str:
    return asked.time_zone or (spark and setting_of(spark, "spark.sql.session.timeZone")) or "UTC"


def _new_ledger(spark: SparkSession | None, source: TableSource, given: Keywords) -> tuple[Ledger, int]:
    """With the number of the table's columns."""
    asked, choices = given[Monitoring], asdict(given[Choosing])
    if asked.every and not asked.time_col:
        raise InputError("--every needs --time-col (time_col): the column that holds each row's date.")
    zone = zone_of(spark, asked)
    wall_clock(asked.until, zone, "--until")  # so that a wrong zone or time is refused before any work
    every, clock = EVERY[asked.every or ("day" if asked.time_col else "run")], None
    schema, times = source.first_times(asked.time_col or [])
    if len(schema) > MAX_COLUMNS:
        raise InputError(f"The table has {len(schema):,} columns, and a monitor takes {MAX_COLUMNS:,}.")
    if asked.time_col:
        if not times.num_rows:
            named = ", ".join(times.column_names)
            raise InputError(f"No row of the table has a value in {named}, so there is nothing to learn.")
        clock = Clock.of(times, zone, every, [path_of(schema.field(name)) for name in times.column_names])
    if choices["key"]:
        choices["key"] = resolved(choices["key"], schema, "to use as the key")
    return Ledger(source.name, source.address, clock, zone, every, choices), len(schema)


def _require_the_same(ledger: Ledger, given: Keywords, state: State) -> None:
    time_col = ledger.clock.columns if ledger.clock else None
    first = {"time_col": time_col, "every": ledger.every.name if time_col else None, "time_zone": ledger.zone}
    for name, value in (asdict(given[Monitoring]) | asdict(replace(given[Choosing], key=None))).items():
        was = (first | ledger.choices).get(name, value)
        if value is not None and str(value).lower() != str(was).lower():
            spelt = "none" if was is None else was if isinstance(was, str) else ",".join(was)
            raise InputError(
                f"{state.path} was begun with another --{name.replace('_', '-')} ({spelt}). "
                "Give the same, or name a new folder."
            )


def _preferences(before: Preferences, given: Keywords) -> Preferences:
    asked, changes = given[Monitoring], dict[str, Any]()
    if given.params(REPORT_OPTIONS):
        changes["report_rows"] = given[Reporting].report_rows
    if asked.sensitivity:
        changes["sensitivity"] = asked.sensitivity
    stated = given[Constraining]
    lists = {"holidays": asked.holidays, "warn": asked.warn, "rules": stated.rules, "ignore": stated.ignore}
    changes |= {name: each for name, each in lists.items() if each is not None}
    if stated.references is not None:
        changes["references"] = {name: redact(each) for name, each in stated.references.items()}
    return replace(before, **changes)


def _stated(ledger: Ledger) -> Constraining:
    kept = ledger.preferences
    return Constraining(ledger.key, kept.rules, kept.references, kept.ignore)


def _key(ledger: Ledger, source: TableSource, names: list[str]) -> list[str]:
    """As the table spells it."""
    if list(map(str.lower, names)) == list(map(str.lower, ledger.key)):
        return ledger.key
    schema, _ = source.first_times(ledger.clock.columns if ledger.clock else [])
    return resolved(names, schema, "to use as the key")


def _apply_preferences(state: State, ledger: Ledger, night: Night, before: Preferences) -> None:
    """They hold for the latest run's verdict too."""
    if before.report_rows and not ledger.preferences.report_rows:
        state.withdraw_values()
    night.mark_holidays()
    for period in ledger.latest_run():
        ledger.judge(period)
    ledger.changed += map(ledger.label, ledger.recent())


def _stop(ledger: Ledger, until: str | None) -> datetime:
    """The end of the last whole period. One that is still to come would be judged empty for good."""
    asked, now = (wall_clock(text, ledger.zone, "--until") for text in (until, None))
    if ledger.every.start(asked) > now:
        raise InputError(f"--until is in the future: it is {now:%Y-%m-%d %H:%M} ({ledger.zone}).")
    if ledger.every.is_run and until is None:  # Two runs within a second are two periods.
        return max(ledger.every.start(asked), ledger.until + timedelta(seconds=1))
    return ledger.every.start(asked)


def _new_periods(ledger: Ledger, stop: datetime) -> list[datetime]:
    """Their starts. The first run judges only the last."""
    every = ledger.every
    if every.is_run:
        return [stop] if stop >= ledger.until else []
    if not ledger.periods:
        return every.starts(stop - 2 * every.length, stop, ledger.zone)[-1:]
    last = ledger.periods[-1]
    behind = (stop - last.start) // every.length - 1
    if behind > _MOST_NEW_PERIODS:
        raise InputError(
            f"{behind:,} {every.name}s have ended since {ledger.label(last)}, and a run judges up to "
            f"{_MOST_NEW_PERIODS:,}. Give an earlier --until, or name a new folder."
        )
    return every.starts(last.start + every.length, stop, ledger.zone)


def _periods_to_redo(ledger: Ledger, names: list[str], stop: datetime) -> list[datetime]:
    if names and ledger.every.is_run:
        raise InputError(
            "A table with no time column has no earlier rows for --redo. Run again to judge it as it now is."
        )
    starts = [ledger.every.start(wall_clock(text, ledger.zone, "A period")) for text in names]
    for start in starts:
        if start >= max(stop, ledger.until):
            raise InputError(
                f"{ledger.every.label(start)} has not been judged yet, so --redo cannot judge it again."
            )
    return starts
