"""`monitor`: judge the periods that a table has completed since the last run, and tell of any alerts."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from sdcor_spark.columns.schema import path_of, resolved
from sdcor_spark.core.source import MAX_COLUMNS
from sdcor_spark.errors import InputError
from sdcor_spark.inputs import InputSource
from sdcor_spark.job.options import Choosing, Keywords, Reading, Reporting, described
from sdcor_spark.job.reporting import REPORT_OPTIONS
from sdcor_spark.job.runs import GateTripped
from sdcor_spark.monitoring import webhook
from sdcor_spark.monitoring.ledger import Ledger
from sdcor_spark.monitoring.night import Night
from sdcor_spark.monitoring.periods import EVERY, Clock, lately, wall_clock
from sdcor_spark.monitoring.sources import ArrowSource, SparkSource, TableSource
from sdcor_spark.monitoring.state import State
from sdcor_spark.monitoring.text import MonitorSummary
from sdcor_spark.monitoring.views import summary_of
from sdcor_spark.phases import Phases
from sdcor_spark.redact import logger_for, redact
from sdcor_spark.settings import Options, between, one_of, setting
from sdcor_spark.spark.conf import setting_of

log = logger_for(__name__)

_MOST_NEW_PERIODS = 1_000


@dataclass(frozen=True)
class Monitoring(Options):
    time_col: list[str] | None = setting(
        None, "The date, timestamp or partition key that places a row in time, or year,month,day."
    )
    every: str | None = setting(None, "The length of a period; a day by default.", one_of(*EVERY))
    until: str | None = setting(None, "Judge the periods that end by this date or time. By default, now.")
    time_zone: str | None = setting(None, "Where a period begins and ends. By default, the Spark session's.")
    redo: list[str] | None = setting(None, "Periods with alerts to judge again, once their rows are mended.")
    webhook: str | None = setting(None, "A URL to post alerts to, as JSON that Slack shows.")
    keep_periods: int | None = setting(
        None, "Delete the results and history of all but this many periods.", between(1, 100_000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # A range would quote the value, which is a secret.
        if self.webhook is not None and not self.webhook.startswith(("https://", "http://")):
            raise InputError("webhook must start with https:// or http://.")


MONITOR_OPTIONS = described(Monitoring, Reading, Choosing) + REPORT_OPTIONS


def monitor(
    spark: SparkSession | None, source: InputSource | pa.Table | ArrowSource, output: str, **options: Any
) -> MonitorSummary:
    """Watch a table, keeping what is learnt in the folder `output`. Alerts raise GateTripped.

    An Arrow table needs no session.
    """
    plain = {name: as_option(name, value) for name, value in options.items()}
    given, phases, state = Keywords(plain, MONITOR_OPTIONS, "A monitor"), Phases(), State(spark, output)
    table = _source(spark, source, given[Reading], phases)
    asked, ledger, columns = given[Monitoring], state.read(), 0
    if ledger:
        _require_the_same(ledger, given, state)
    else:
        ledger, columns = _new_ledger(spark, table, given)
    ledger.keep_periods = asked.keep_periods
    if given.params(REPORT_OPTIONS):
        state.set_report_rows(ledger, given[Reporting].report_rows)
    night, stop = Night(state, ledger, table, phases), _stop(ledger, asked.until)
    starts = due(ledger, stop, asked.redo or [])
    if not ledger.periods:
        night.learn_past(starts[0], columns)
        if not ledger.periods:
            _require_rows(table, ledger, starts[0], stop)
    elif starts and ledger.contents is None:
        night.restore_contents()
    summary = catch_up(state, ledger, night, starts, asked.webhook)
    summary.update(seconds=phases.elapsed, phases=phases.seconds)
    if summary["alerts"]:
        raise GateTripped(summary)
    return summary


def catch_up(
    state: State, ledger: Ledger, night: Night, starts: list[datetime], url: str | None
) -> MonitorSummary:
    """With nothing to judge, it gives the last run's verdict again, so a scheduler's retry hides no alert."""
    if starts:
        ledger.reported = [] if ledger.finished else ledger.reported
        ledger.changed = ledger.changed if not ledger.version else []
        night.learn_accepted()
    for start in starts:
        period = night.judge(start)
        ledger.reported.append(label := ledger.label(period))
        ledger.unposted += [label] if url and period.alerts else []
        ledger.finished = start == starts[-1] and not summary_of(ledger)["alerts"]
        state.commit(ledger)
        ledger.changed = []
    summary = MonitorSummary(summary_of(ledger), output=redact(state.path), judged=len(starts))
    is_settled = ledger.finished
    waiting = [
        alert for each in ledger.labelled(ledger.unposted) if not each.is_learnt for alert in each.alerts
    ]
    if url and waiting:
        failure = webhook.post(url, webhook.message(ledger.table, waiting))
        summary["webhook"] = f"failed with {failure}" if failure else "delivered"
        if failure:
            log.warning("The webhook failed with %s. The next run will post these alerts again.", failure)
        else:
            ledger.unposted, is_settled = [], False
    if not is_settled:
        ledger.finished = True
        # Whatever becomes of this commit, the alerts must come out.
        try:
            state.commit(ledger)
        except InputError as error:
            log.warning("%s", error)
    state.prune(ledger)
    return summary


def as_option(name: str, value: Any) -> Any:
    """Python callers may give one name without a list, and a date or a time as itself."""
    if name in ("time_col", "redo", "period", "finding") and value is not None:
        return list(map(str, value if isinstance(value, list | tuple) else [value]))
    return value.isoformat() if name == "until" and hasattr(value, "isoformat") else value


def _source(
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


def _new_ledger(spark: SparkSession | None, source: TableSource, given: Keywords) -> tuple[Ledger, int]:
    asked, choices = given[Monitoring], asdict(given[Choosing])
    if not asked.time_col:
        raise InputError("The first run needs --time-col (time_col): the column that holds each row's date.")
    zone = asked.time_zone or (spark and setting_of(spark, "spark.sql.session.timeZone")) or "UTC"
    every = EVERY[asked.every or "day"]
    stop = every.start(wall_clock(asked.until, zone, "--until"))
    try:
        table, times = source.first_times(asked.time_col)
    except InputError as refusal:
        # The files at fault may be of a time that will never be read.
        try:
            table, times = source.first_times(asked.time_col, lately(asked.time_col[0], stop, every))
        except InputError:
            raise refusal from None
    schema, names = table.table.schema, times.column_names
    if not times.num_rows:
        raise InputError(
            f"No row of the table has a value in {', '.join(names)}, so there is nothing to learn."
        )
    if len(schema) > MAX_COLUMNS:
        raise InputError(f"The table has {len(schema):,} columns, and a monitor takes {MAX_COLUMNS:,}.")
    clock = Clock.of(times, zone, every, [path_of(schema.field(name)) for name in names])
    if choices["key"]:
        choices["key"] = resolved(choices["key"], schema, "to use as the key")
    return Ledger(table.facts["input"], clock, every, [], choices), len(schema)


def _require_the_same(ledger: Ledger, given: Keywords, state: State) -> None:
    first = {"time_col": ledger.clock.columns, "every": ledger.every.name, "time_zone": ledger.clock.zone}
    for name, value in (asdict(given[Monitoring]) | asdict(given[Choosing])).items():
        was = (first | ledger.choices).get(name, value)
        if value is not None and str(value).lower() != str(was).lower():
            spelt = "none" if was is None else was if isinstance(was, str) else ",".join(was)
            raise InputError(
                f"{state.path} was begun with another --{name.replace('_', '-')} ({spelt}). "
                "Give the same, or name a new folder."
            )


def _stop(ledger: Ledger, until: str | None) -> datetime:
    """The end of the last whole period. One that is still to come would be judged empty for good."""
    asked, now = (wall_clock(text, ledger.clock.zone, "--until") for text in (until, None))
    if ledger.every.start(asked) > now:
        raise InputError(f"--until is in the future: it is {now:%Y-%m-%d %H:%M} ({ledger.clock.zone}).")
    return ledger.every.start(asked)


def due(ledger: Ledger, stop: datetime, redo: list[str]) -> list[datetime]:
    """The starts of the periods to judge. The first run judges only the last."""
    if not ledger.periods:
        return ledger.clock.starts(ledger.every, stop - 2 * ledger.every.length, stop)[-1:]
    last = ledger.periods[-1]
    if (behind := (stop - last.start) // ledger.every.length - 1) > _MOST_NEW_PERIODS:
        raise InputError(
            f"{behind:,} {ledger.every.name}s have ended since {ledger.label(last)}, and a run judges up to "
            f"{_MOST_NEW_PERIODS:,}. Give an earlier --until, or name a new folder."
        )
    again = [each.start for each in ledger.named(redo) if not each.is_learnt]
    return again + ledger.clock.starts(ledger.every, last.start + ledger.every.length, stop)


def _require_rows(source: TableSource, ledger: Ledger, start: datetime, stop: datetime) -> None:
    with source.between(ledger.clock, start, stop) as part:
        if part.table.count():
            return
    raise InputError(
        f"The table has no rows shortly before {ledger.every.label(stop)} to learn from; its last is at "
        f"{source.latest(ledger.clock)}. Give --until a date near that."
    )
