"""All that one run hands to the next, but for the models."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sdcor_spark.monitoring.judging.late_rows import habit_periods
from sdcor_spark.monitoring.judging.rules import Mute, Rules
from sdcor_spark.monitoring.judging.verdicts import judge
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.census import Census
from sdcor_spark.monitoring.measuring.clock import Clock
from sdcor_spark.monitoring.measuring.column_roles import ColumnRoles
from sdcor_spark.monitoring.measuring.measures import Alert, Measure, Period
from sdcor_spark.monitoring.measuring.periods import EVERY, Every
from sdcor_spark.monitoring.measuring.segments import SegmentTotals
from sdcor_spark.monitoring.tables.file_index import FileIndex
from sdcor_spark.monitoring.tables.origin import Layout, Origin
from sdcor_spark.table.scoring.ignoring import Ignored

PERIODS = "periods"  # the folder that holds their results
# Of each period's contents but the last one's. They serve when a period is judged again.
_KEPT_HASHES = 128
# A period with fewer before it is judged against the later ones too.
_SHORT_HISTORY = 7


class AcceptedAlert(NamedTuple):
    period: str
    id: str
    side: str


@dataclass
class Acceptance:
    """One `accept`. These are the only record of what an owner has called fine."""

    alerts: list[AcceptedAlert]
    rewrites: list[int]
    mutes: list[Mute]
    cleared: list[str]  # the periods whose alerts it ended
    latest: str  # the last period that had been judged
    model: str | None  # as before it
    unlearnt: list[str]  # likewise


@dataclass
class Rewrite:
    """A change of periods that had been judged, which is neither the table's habit nor its retention."""

    number: int
    alert: Alert
    originals: dict[str, Census]  # of those periods that have not been restored since
    found: str  # the period that was the last to have ended
    is_reported: bool = True  # whether the latest run found it


class SeenChange(NamedTuple):
    """The largest change of one kind that a run found in periods of about one age."""

    run: str  # the last period that had ended
    kind: str
    age: int
    share: float  # of a period's rows
    rewrite: int | None  # if it was an alert


@dataclass
class Preferences:
    """Each holds until a run gives another."""

    report_rows: int = 20
    holidays: list[str] = field(default_factory=list)
    sensitivity: str = "normal"
    warn: list[str] = field(default_factory=list)
    budget_shares: int = 1  # The tables of a lake share one budget of false alarms.
    rules: dict[str, str] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)  # without their secrets
    ignore: list[str] = field(default_factory=list)


@dataclass
class Ledger:
    """Periods are named by their labels, which sort as time does."""

    table: str
    address: str | None  # None if the release that began it kept none
    clock: Clock | None  # None if each run is a period
    zone: str
    every: Every
    choices: dict[str, Any]  # the first run's choice of columns
    preferences: Preferences = field(default_factory=Preferences)
    keep_periods: int | None = None
    origin: Origin = field(default_factory=Origin)
    layout: Layout = field(default_factory=Layout)

    # What the table has been like.
    roles: ColumnRoles = field(default_factory=ColumnRoles)
    periods: list[Period] = field(default_factory=list)
    until: datetime = datetime.min  # the end of the last period that a run set out to judge
    usual_segments: SegmentTotals | None = None
    model: str | None = None
    acceptances: list[Acceptance] = field(default_factory=list)  # oldest first

    # What it holds, and how that has changed.
    index: FileIndex = field(default_factory=FileIndex)
    censuses: dict[datetime, Census] | None = (
        None  # of the periods that have rows. None until a run takes them.
    )
    watched_from: datetime = datetime.min  # Earlier periods have none.
    untimed: int = 0  # rows
    untimed_judged: int = 0  # as many as there were when a period was last judged
    rewrites: list[Rewrite] = field(default_factory=list)
    seen_changes: list[SeenChange] = field(default_factory=list)
    looks: int = 0  # how many nights have looked for changes
    last_cut: datetime = datetime.min  # when retention last took its oldest periods, or the watch began

    # Work that a killed run leaves to the next.
    unlearnt: list[str] = field(default_factory=list)  # accepted, and waiting for a run to read their rows
    stale: list[str] = field(default_factory=list)  # waiting to be judged again
    reported: list[str] = field(default_factory=list)  # what the latest run judged
    finished: bool = False  # whether that run came as far as telling its alerts
    unposted: list[str] = field(default_factory=list)  # periods whose alerts no webhook has seen
    posted: list[Alert] = field(default_factory=list)  # of the incidents whose end it has yet to hear of
    changed: list[str] = field(default_factory=list)  # since the version before
    version: int = 0

    @property
    def key(self) -> list[str]:
        return self.choices.get("key") or []

    @property
    def mutes(self) -> list[Mute]:
        return [mute for each in self.acceptances for mute in each.mutes]

    @property
    def muted(self) -> list[Mute]:
        """Those that have not expired."""
        return [each for each in self.mutes if each.lasts_to(self.last_ended)]

    @property
    def last_ended(self) -> str:
        return self.every.label(self.until if self.every.is_run else self.until - self.every.length)

    @property
    def rules(self) -> Rules:
        accepted: dict[str, list[tuple[str, str]]] = {}
        for alert in (alert for each in self.acceptances for alert in each.alerts):
            accepted.setdefault(alert.period, []).append((alert.id, alert.side))
        return Rules(
            self.every,
            self.zone,
            has_instants=self.clock is None or self.clock.has_instants,
            key=", ".join(self.key),
            identifiers=[*self.roles.identifiers, *self.key],
            segment_columns=list(self.roles.segments),
            serials=self.roles.serials,
            sensitivity=self.preferences.sensitivity,
            false_alarms=Rules.false_alarms / self.preferences.budget_shares,
            warnings=self.preferences.warn,
            mutes=self.mutes,
            ignored=Ignored.of_any(self.preferences.ignore),
            accepted=accepted,
        )

    def label(self, period: Period) -> str:
        return self.every.label(period.start)

    def labelled(self, labels: list[str]) -> list[Period]:
        starts = set(map(datetime.fromisoformat, labels))
        return [each for each in self.periods if each.start in starts]

    def period_at(self, start: datetime) -> Period | None:
        return next((each for each in reversed(self.periods) if each.start == start), None)

    def before(self, start: datetime) -> list[Period]:
        return [each for each in self.periods if each.start < start]

    def put(self, period: Period) -> None:
        others = [each for each in self.periods if each.start != period.start]
        self.periods = sorted([*others, period], key=lambda each: each.start)
        self.changed.append(self.label(period))

    def move_to(self, origin: Origin) -> None:
        """The periods' pages print commands that name the table and the state."""
        if origin != self.origin:
            self.origin = origin
            self.changed += [self.label(each) for each in self.periods if each.is_judged]

    def age(self, start: datetime) -> int:
        """How many later periods have ended."""
        return 0 if self.every.is_run else self.every.number(self.until) - self.every.number(start) - 1

    def judge(self, period: Period, locate: Callable[[Period], None] | None = None) -> None:
        history = self.before(period.start)
        if len(history) < _SHORT_HISTORY:
            history = [each for each in self.periods if each.start != period.start]
        judge(period, history, self.rules, self.age(period.start), locate)

    def alert_of(self, rewrite: Rewrite) -> Alert | None:
        """None if it is muted, or if its periods are all restored."""
        alert = rewrite.alert
        is_muted = any(
            each.id == alert["id"] and alert["side"] in each.sides and each.lasts_to(rewrite.found)
            for each in self.mutes
        )
        if is_muted or not rewrite.originals:
            return None
        is_accepted = any(rewrite.number in each.rewrites for each in self.acceptances)
        return alert | {"status": m.ACCEPTED if is_accepted else self.rules.status_of(Measure(alert["kind"]))}

    def undoable(self) -> list[Acceptance]:
        """Undoing one needs enough of the periods from before it."""
        oldest = self.label(self.periods[max(0, len(self.periods) - 1 - self.every.remembered // 2)])
        return [each for each in self.acceptances if each.latest >= oldest]

    def periods_of(self, acceptance: Acceptance) -> set[str]:
        """Those whose verdict it changed."""
        rewritten = (each.originals for each in self.rewrites if each.number in acceptance.rewrites)
        return {each.period for each in acceptance.alerts}.union(acceptance.cleared, *rewritten)

    @property
    def oldest_kept(self) -> datetime:
        """The first period whose result is not pruned."""
        if not self.keep_periods:
            return datetime.min
        if self.every.is_run:
            return (
                self.periods[-self.keep_periods].start
                if len(self.periods) >= self.keep_periods
                else datetime.min
            )
        return self.periods[-1].start - (self.keep_periods - 1) * self.every.length

    def latest_run(self) -> list[Period]:
        """The periods that the verdict speaks of. The last one is always among them."""
        return self.labelled([*self.reported, self.label(self.periods[-1])])

    def recent(self) -> list[Period]:
        """The latest periods. Of earlier ones, only those that the bands need are kept."""
        if self.every.is_run:
            return self.periods[-self.every.remembered :]
        oldest = self.periods[-1].start - self.every.remembered * self.every.length
        return [each for each in self.periods if each.start >= EVERY["week"].start(oldest)]

    def trim(self) -> None:
        sound = [each for each in self.periods if each.is_sound and not each.doubted()][
            -self.every.remembered :
        ]
        kept = {each.start for each in (*self.recent(), *self.latest_run(), *sound)}
        self.periods = [each for each in self.periods if each.start in kept]
        for period in [each for each in self.periods if each.contents][:-1]:
            period.contents = period.contents and period.contents.cut_to(_KEPT_HASHES)
        for period in self.periods[: -2 * habit_periods(self.every)]:
            period.versions = []
        self.unposted = [self.label(each) for each in self.labelled(self.unposted)]

        first, undoable = self.label(self.recent()[0]), self.undoable()
        self.rewrites = [each for each in self.rewrites if each.found >= first]
        oldest = self.label(self.periods[0])
        self.acceptances = [
            each for each in self.acceptances if each.mutes or each in undoable or each.latest >= oldest
        ]
        if self.censuses:
            watched = self.until - self.every.watched * self.every.length
            self.censuses = {start: each for start, each in self.censuses.items() if start >= watched}
