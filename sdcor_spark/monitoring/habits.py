"""Which changes of a table's past are usual for it: its retention, and what has come often enough to last."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sdcor_spark.model.lasting import LASTING
from sdcor_spark.monitoring.judging.late_rows import habit_periods
from sdcor_spark.monitoring.measuring.census import GAINED, LOST, UPDATED, Census, Change
from sdcor_spark.monitoring.measuring.periods import DAY
from sdcor_spark.monitoring.state.ledger import Ledger, SeenChange

# A change matters from this share of a period's rows, and this many.
LEAST_SHARE, _LEAST_ROWS = 0.01, 3
# A habit covers changes this many times as large as its own, in periods this many times as old.
_LARGER, _OLDER = 3, 2
_HABIT_SPAN = 15 * DAY
# Until there have been nights enough to show a habit, periods this young may gain rows and be updated, and so
# may this share of older ones.
_YOUNG, _SLIGHT_SHARE = 7 * DAY, 0.1
# Retention runs at least once a month.
_LONGEST_CUT = 31 * DAY


class PeriodChange(NamedTuple):
    start: datetime
    before: Census
    after: Census
    change: Change

    @property
    def shares(self) -> dict[str, float]:
        """Of the period's rows, for each kind of change that it has."""
        rows = self.before.rows + self.change.gained
        return {kind: self.rows(kind) / rows for kind in (LOST, GAINED, UPDATED) if self.rows(kind)}

    def rows(self, kind: str) -> int:
        return getattr(self.change, kind)


class Habits:
    """As one run sees them. `since` is the end of the periods that had been judged before it.

    At a first look, nothing is known of how long the changes took to gather.
    """

    def __init__(self, ledger: Ledger, since: datetime, is_first_look: bool) -> None:
        self._ledger, self._since, self._is_first_look = ledger, since, is_first_look
        self._elapsed = max(1, (ledger.until - since) // ledger.every.length)

    def cut_by_retention(
        self, starts: Collection[datetime], changes: dict[datetime, PeriodChange]
    ) -> list[datetime]:
        """The oldest of the periods that had rows, if no more are gone than have come since the last cut."""
        ledger, length, cut = self._ledger, self._ledger.every.length, []
        for start in sorted(starts):
            if start in changes and changes[start].change.lost:
                cut.append(start)
            if start not in changes or changes[start].after.rows:
                break
        gone = sum(not changes[start].after.rows for start in cut)
        allowed = min(
            (ledger.until - ledger.last_cut) // length + 1, _LONGEST_CUT // length, len(starts) // 2
        )
        if self._is_first_look:
            allowed = len(starts) - _YOUNG // length
        if gone:
            ledger.last_cut = ledger.until
        return cut if gone <= max(allowed, self._elapsed + 1) else []

    def unusual_kind(self, found: PeriodChange) -> str | None:
        """The first kind of its change that matters and is no habit."""
        ledger = self._ledger
        is_young = ledger.until - found.start <= _YOUNG + ledger.every.length
        for kind, share in found.shares.items():
            matters = share >= LEAST_SHARE and found.rows(kind) >= _LEAST_ROWS
            is_too_soon_to_tell = ledger.looks < LASTING - 1 and (is_young or share < _SLIGHT_SHARE)
            is_excused = kind != LOST and (self._is_first_look or is_too_soon_to_tell)
            if matters and not is_excused and not self._covers(kind, self._age(found), share):
                return kind
        return None

    def note(self, found: PeriodChange, rewrite: int | None = None) -> None:
        """`rewrite` is the number of the alert that it raised."""
        seen, age = self._ledger.seen_changes, self._age(found)
        for kind, share in found.shares.items():
            # A loss too small to matter, or one that mends a fault, must not teach that losses are usual.
            if kind == LOST and rewrite is None and not self._covers(kind, age, share):
                continue
            new = SeenChange(self._ledger.last_ended, kind, age, share, rewrite)
            if not any(_outdoes(each, new) for each in seen):
                seen[:] = [*(each for each in seen if not _outdoes(new, each)), new]

    def forget_old(self) -> None:
        ledger, length = self._ledger, self._ledger.every.length
        ledger.looks += ledger.until > self._since
        oldest = ledger.until - max(_HABIT_SPAN, habit_periods(ledger.every) * length)
        ledger.seen_changes = [each for each in ledger.seen_changes if each.run >= ledger.every.label(oldest)]

    def _covers(self, kind: str, age: int, share: float) -> bool:
        """Lost rows are a habit only if they were accepted."""
        accepted = {None, *(number for each in self._ledger.acceptances for number in each.rewrites)}
        alike = (each for each in self._ledger.seen_changes if each.kind == kind and _OLDER * each.age >= age)
        large = (each for each in alike if _LARGER * self._elapsed * each.share >= share)
        runs = {each.run for each in large if kind != LOST or each.rewrite in accepted}
        return len(runs - {self._ledger.last_ended}) >= LASTING - 1

    def _age(self, found: PeriodChange) -> int:
        """1 for the period that was the newest at the run before."""
        return (self._since - found.start) // self._ledger.every.length


def _outdoes(one: SeenChange, other: SeenChange) -> bool:
    is_alike = (one.run, one.kind, one.rewrite) == (other.run, other.kind, other.rewrite)
    return is_alike and one.age >= other.age and one.share >= other.share
