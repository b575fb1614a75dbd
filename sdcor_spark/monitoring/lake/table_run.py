"""One table's part of a lake's run. Whatever goes wrong in it becomes that table's alert."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Any, cast

from sdcor_spark import __version__
from sdcor_spark.errors import InputError
from sdcor_spark.job.options import Reading, Reporting
from sdcor_spark.job.reporting import REPORT_OPTIONS
from sdcor_spark.monitoring.lake.discovery import LakeTable
from sdcor_spark.monitoring.lake.options import table_keywords
from sdcor_spark.monitoring.lake.records import FAILED, TableRecord
from sdcor_spark.monitoring.lake.resting import AsLastListed, goes_on, rest_of
from sdcor_spark.monitoring.lake.time_column import TimeChoice, choose_time, may_hold_times
from sdcor_spark.monitoring.measuring.measures import Alert
from sdcor_spark.monitoring.measuring.periods import EVERY, wall_clock
from sdcor_spark.monitoring.notices import as_posted, unposted_alerts
from sdcor_spark.monitoring.options import NONE, Monitoring
from sdcor_spark.monitoring.run import judge_due, source_of, zone_of
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.state.ledger import Ledger
from sdcor_spark.monitoring.tables.sources import FIRST_ROWS, TableSource
from sdcor_spark.phases import Phases
from sdcor_spark.redact import LOG_PREFIX, logger_for, redact
from sdcor_spark.spark.failures import root_cause
from sdcor_spark.spark.frame_table import FrameTable
from sdcor_spark.spark.table import SparkTable
from sdcor_spark.table.protocol import Draw

log = logger_for(__name__)

# A table whose times still span one day after so many runs is rebuilt each day.
_RUNS_TO_TELL = 7
# They do not bear on a verdict.
_UNJUDGED = ("until", "owner", "webhook")


def _may_begin_anew(ledger: Ledger) -> bool:
    return not ledger.clock and not ledger.acceptances and len(ledger.periods) < _RUNS_TO_TELL


@dataclass
class TableRun:
    table: LakeTable
    record: TableRecord
    state: State
    options: dict[str, Any]
    budget_shares: int
    night: str

    def __post_init__(self) -> None:
        self.options = {"format": self.table.format} | self.options
        self.judged = 0  # periods
        self.unposted: list[Alert] = []
        self.is_rested = False
        self._is_finished = True
        self._phases = Phases()
        self._given = table_keywords(self.options)
        self._is_private = not self._given[Reporting].report_rows

    def run(self) -> None:
        prefix = LOG_PREFIX.set(f"{self.table.name}: ")
        try:
            self._judge()
            self.record.problem = None
        except Exception as error:
            log.debug("It failed.", exc_info=True)
            cause = root_cause(error)
            told = str(error) if isinstance(error, InputError) else redact(f"{cause.kind}: {cause}.")
            log.warning("It could not be judged. %s", told)
            # The error's own message may quote a cell.
            bare = f"The table could not be judged ({cause.kind}). The log has the cause."
            text = bare if self._is_private else f"The table could not be judged. {told}"
            self.record.raise_problem(FAILED, self.night, text, bare)
        finally:
            LOG_PREFIX.reset(prefix)

    def finish(self) -> None:
        """Once the lake has told its alerts. Until then, a later run would find them again."""
        if self._is_finished:
            return
        try:
            ledger = self.state.read()
            assert ledger is not None
            ledger.finished, ledger.unposted = True, []
            self.state.commit(ledger)
        except (InputError, OSError) as error:
            log.warning("%s", error)

    def _judge(self) -> None:
        record, asked = self.record, self._given[Monitoring]
        source = source_of(self.state.spark, self.table.rows, self._given[Reading], self._phases)
        fingerprint = self._fingerprint(source)
        if goes_on(record.rest, fingerprint, self.state.version(), asked.until):
            self.is_rested = True
            return
        ledger = self.state.read()
        if ledger and not self._given.params(REPORT_OPTIONS):
            self._is_private = not ledger.preferences.report_rows
        choice = self._time_choice(source, ledger)
        if choice is None:
            record.why, record.verdict, record.incidents = "It has no rows yet.", None, []
            return
        record.why, record.is_time_final = choice.why, choice.is_final
        options = self.options | {"time_col": choice.columns}
        if not choice.columns:
            options |= {"every": None, "redo": None}
        if ledger and not ledger.clock and not choice.columns:
            self._record_rest(source, ledger, options)
        elif ledger and not ledger.clock and asked.time_col is None:
            self.state.delete(self.state.uri())  # It was a snapshot only until its days could tell.
        ledger, self.judged = self._judge_due(source, options)
        self.state.prune(ledger)
        record.take_verdict(ledger)
        record.rest = rest_of(ledger, fingerprint)
        self.unposted = list(map(as_posted, unposted_alerts(ledger)))
        self._is_finished = ledger.finished and not ledger.unposted

    def _judge_due(self, source: TableSource, options: dict[str, Any]) -> tuple[Ledger, int]:
        given = table_keywords(options)
        return judge_due(self.state, source, given, self._phases, True, self.budget_shares)

    def _record_rest(self, source: TableSource, ledger: Ledger, options: dict[str, Any]) -> None:
        """One period stands for all the runs that passed a snapshot over."""
        rest, self.record.rest = self.record.rest, None
        if not rest or not rest["seen"] or rest["version"] != ledger.version or not ledger.index.files:
            return
        if datetime.fromisoformat(rest["seen"]).date() > ledger.until.date():
            self._judge_due(cast(TableSource, AsLastListed(source, ledger)), {"until": rest["seen"]})

    def _fingerprint(self, source: TableSource) -> str | None:
        """Of all that a verdict depends on, but time. None where that is not known."""
        if self.options.get("references") or self.options.get("redo"):
            return None
        listed = self.table.stamps() or sorted(source.files() or ())
        if not listed:
            return None
        options = sorted(each for each in self.options.items() if each[0] not in _UNJUDGED)
        facts = (listed, source.name, redact(repr(options)), self.budget_shares, __version__)
        return blake2b(repr(facts).encode(), digest_size=16).hexdigest()

    def _time_choice(self, source: TableSource, ledger: Ledger | None) -> TimeChoice | None:
        """None if the table is new and has no rows."""
        asked, record = self._given[Monitoring], self.record
        if asked.time_col:
            is_snapshot = [name.lower() for name in asked.time_col] == [NONE]
            if is_snapshot and ledger and ledger.clock:
                raise InputError(f"{self.state.path} was begun with a time column. Delete it to begin again.")
            return TimeChoice(None if is_snapshot else asked.time_col, "The config says so.")
        if ledger and (record.is_time_final or not _may_begin_anew(ledger)):
            why = record.why if record.is_time_final else "Its state was begun so."
            return TimeChoice(ledger.clock.columns if ledger.clock else None, why)
        zone = zone_of(self.state.spark, asked)
        with source.rows(None, [], None) as rows:
            table, names = rows.table, may_hold_times(rows.table.schema)
            first = FrameTable(table.frame.limit(FIRST_ROWS)) if isinstance(table, SparkTable) else table
            first_rows = first.sample(names or table.schema.names[:1], Draw(1.0, 0))[:FIRST_ROWS]
            if not first_rows.num_rows:
                return TimeChoice(None, record.why, is_final=False) if ledger else None
            until = wall_clock(asked.until, zone, "--until")
            return choose_time(table, first_rows.select(names), zone, EVERY[asked.every or "day"], until)
