"""What became of the periods that were judged, and the alerts for changes that are not usual."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sdcor_spark.monitoring.habits import LEAST_SHARE, Habits, PeriodChange
from sdcor_spark.monitoring.judging.categories import measure_categories
from sdcor_spark.monitoring.judging.late_rows import habit_periods, with_version
from sdcor_spark.monitoring.judging.sentences import some, title
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.census import GAINED, LOST, NO_ROWS, UPDATED, Census, Change
from sdcor_spark.monitoring.measuring.measures import Measure, Period
from sdcor_spark.monitoring.reader import Counted, TableReader
from sdcor_spark.monitoring.state.ledger import Ledger, Rewrite
from sdcor_spark.monitoring.tables.file_index import FileChanges, held
from sdcor_spark.report import words

_SIDES = {LOST: m.LOW, GAINED: m.HIGH, UPDATED: UPDATED}
# Outside its band by this many times its width, a measure is at fault even in a change that is usual.
_CLEARLY = 2


def count_again(ledger: Ledger, reader: TableReader, files: FileChanges | None, since: datetime) -> Counted:
    """The periods before `since` that the changed files may hold. With no files to go by, the recent ones."""
    every, stop = ledger.every, ledger.every.number(since)
    oldest = max(every.number(ledger.watched_from), every.number(ledger.until) - every.watched)
    recent = max(oldest, stop - every.remembered)
    if files is None:
        whole, by_time = set[int](), set(range(recent, stop))
    else:
        # Rows that were only added show in a count, which spares the other columns if they may be anywhere.
        changed = [*files.added, *files.removed]
        whole = held((each for each in changed if each.is_exact), oldest, stop) | held(
            files.removed, recent, stop
        )
        by_time = held(changed, oldest, stop) - whole
    first, second = (
        reader.count(list(map(every.numbered, sorted(numbers))), with_checksums=numbers is whole)
        for numbers in (whole, by_time)
    )
    return Counted(
        first.censuses | second.censuses, first.columns | second.columns, first.problems | second.problems
    )


class PastJudge:
    def __init__(self, ledger: Ledger, reader: TableReader, habits: Habits) -> None:
        self._ledger, self._reader, self._habits = ledger, reader, habits

    def judge(self, counted: Counted) -> list[datetime]:
        """Returns the periods that have changed."""
        ledger = self._ledger
        before = dict(ledger.censuses or {})
        changes = self._take_censuses(before, counted)
        settled = {*self._habits.cut_by_retention(before, changes), *self._mark_stale(changes)}
        faults = self._measure_again([each for each in changes.values() if each.start not in settled])
        for start, census in counted.censuses.items():
            if self._is_restored(start, census, start in changes, start in faults and bool(faults[start][1])):
                settled.add(start)

        unusual: dict[str, list[PeriodChange]] = {}
        for found in (each for start, each in changes.items() if start not in settled):
            now, broken = faults.get(found.start, (None, []))
            kind = max(found.shares, key=found.shares.__getitem__) if broken else self._unusual_kind(found)
            if kind:
                unusual.setdefault(kind, []).append(found)
                continue
            self._habits.note(found)
            if now and not now.unreadable:
                self._take(now)
        for kind, own in unusual.items():
            self._tell(
                kind, own, [measure for each in own for measure in faults.get(each.start, (None, []))[1]]
            )
        self._tell_unreadable(counted.problems, before)
        self._habits.forget_old()
        return list(changes)

    def _take_censuses(
        self, before: dict[datetime, Census], counted: Counted
    ) -> dict[datetime, PeriodChange]:
        """Returns the periods that have changed."""
        changes, censuses = {}, dict(before)
        for start, now in sorted(counted.censuses.items()):
            then = before.get(start, NO_ROWS)
            change = Change.between(then, now, counted.columns)
            if any(change):
                changes[start] = PeriodChange(start, then, now, change)
            if any(change) or now.checksum:
                censuses[start] = now
        self._ledger.censuses = {start: each for start, each in censuses.items() if each.rows}
        return changes

    def _mark_stale(self, changes: dict[datetime, PeriodChange]) -> list[datetime]:
        """A period that was short or at fault is judged afresh, unless it has lost all its rows."""
        ledger = self._ledger
        doubtful = [each for each in ledger.periods if each.is_judged and (each.breaches or each.early)]
        stale = [each.start for each in doubtful if each.start in changes and changes[each.start].after.rows]
        for start in stale:
            ledger.stale.append(ledger.every.label(start))
            self._habits.note(changes[start])
        return stale

    def _measure_again(self, changes: Sequence[PeriodChange]) -> dict[datetime, tuple[Period, list[Measure]]]:
        """Those that the ledger has measures of: each as it now is, with what is newly at fault in it."""
        known = {each.start: each for each in self._ledger.periods}
        starts = [each.start for each in changes if each.after.rows and each.start in known]
        now = self._reader.measure(starts).periods if starts else {}
        return {start: (each, _new_faults(known[start], each)) for start, each in now.items()}

    def _unusual_kind(self, found: PeriodChange) -> str | None:
        period = self._ledger.period_at(found.start)
        is_being_mended = period is not None and period.status == m.SET_ASIDE and found.after.rows > 0
        return None if is_being_mended else self._habits.unusual_kind(found)

    def _is_restored(self, start: datetime, now: Census, has_changed: bool, has_faults: bool) -> bool:
        """Whether it is back as it was before a rewrite, which then ends for this period."""
        ledger, label = self._ledger, self._ledger.every.label(start)
        rewrites = [each for each in ledger.rewrites if label in each.originals and not has_faults]
        undone = [each for each in rewrites if _is_undone(each, each.originals[label], now, has_changed)]
        for rewrite in undone:
            del rewrite.originals[label]
            ledger.changed.append(rewrite.alert["period"])
        return bool(undone)

    def _take(self, now: Period) -> None:
        """The period as it now is, under the verdict that it had."""
        ledger, old = self._ledger, self._ledger.period_at(now.start)
        assert old is not None
        if old.age < habit_periods(ledger.every):
            measure_categories(now, ledger.before(now.start), ledger.rules, in_bulk_only=True)
        now.measurements.pop(Measure(m.AGAIN), None)
        now.measurements = old.measurements | now.measurements
        with_version(old, now, ledger.every)
        period = replace(
            now,
            numbers=old.numbers | now.numbers,
            length_deviations=old.length_deviations | now.length_deviations,
            schema=old.schema or now.schema,
            **{name: getattr(old, name) for name in m.VERDICT},
        )
        if period.status == m.SET_ASIDE:
            mended = [each for each, band in period.bands.items() if band.holds(period.value(each))]
            period.breaches = [each for each in period.breaches if each not in mended]
            period.status = m.SET_ASIDE if period.doubted() else m.PAST
        ledger.put(period)

    def _tell(self, kind: str, changes: Sequence[PeriodChange], faults: Sequence[Measure]) -> None:
        rows, of_rows = sum(each.rows(kind) for each in changes), sum(each.before.rows for each in changes)
        originals, faults = {each.start: each.before for each in changes}, list(dict.fromkeys(faults))
        text = f"The past changed: {self._named(list(originals))} {_what_happened(kind, rows, of_rows)}."
        if faults:
            text += f" Now out of range there: {some(list(map(title, faults)), ', ')}."
        impact = round(rows / max(rows, of_rows), 4)
        number = self._add(
            m.REWRITTEN, originals, text, side=_SIDES[kind], impact=impact, effects=list(map(str, faults))
        )
        for found in changes:
            self._habits.note(found, number)

    def _tell_unreadable(self, problems: dict[datetime, str], before: dict[datetime, Census]) -> None:
        ledger = self._ledger
        earlier = (each for each in ledger.rewrites if each.alert["kind"] == m.UNREADABLE)
        told = {datetime.fromisoformat(label) for each in earlier for label in each.originals}
        starts = sorted(problems.keys() & before.keys() - told)
        if starts:
            text = f"The past cannot be read any more: {self._named(starts)}."
            originals = {start: before[start] for start in starts}
            self._add(m.UNREADABLE, originals, f"{text} {problems[starts[-1]]}", text_without_values=text)

    def _add(self, kind: str, originals: dict[datetime, Census], text: str, **details: object) -> int:
        """Returns the new rewrite's number."""
        ledger = self._ledger
        accepted = [number for each in ledger.acceptances for number in each.rewrites]
        number = 1 + max([0, *accepted, *(each.number for each in ledger.rewrites)])
        labels = list(map(ledger.every.label, originals))
        alert = {
            **dict.fromkeys(["id", "kind", "measure"], kind),
            **dict.fromkeys(["text", "text_without_values"], text),
            **dict.fromkeys(["column", "value", "low", "high"]),
            "period": labels[-1],
            "periods": labels,
            "side": m.HIGH,
            "impact": 1.0,
            "effects": [],
            "since": {"period": ledger.last_ended, "id": f"{kind} {number}"},
        }
        by_label = dict(zip(labels, originals.values(), strict=True))
        ledger.rewrites.append(Rewrite(number, alert | details, by_label, ledger.last_ended))
        ledger.changed.append(labels[-1])
        return number

    def _named(self, starts: list[datetime]) -> str:
        every = self._ledger.every
        first, last = every.label(starts[0]), every.label(starts[-1])
        return first if len(starts) == 1 else f"{words.count(len(starts), every.name)} from {first} to {last}"


def _is_undone(rewrite: Rewrite, original: Census, now: Census, has_changed: bool) -> bool:
    left, least = Change.between(original, now, original.columns), LEAST_SHARE * original.rows
    if left.gained + left.lost > least or not (has_changed or rewrite.alert["kind"] == m.UNREADABLE):
        return False
    # Values that are mended by a second update seldom come back to the last digit, but their faults go.
    return rewrite.alert["side"] != UPDATED or left.updated <= least or bool(rewrite.alert["effects"])


def _new_faults(old: Period, new: Period) -> list[Measure]:
    """The measures that were within their bands, and are now far outside. The rows are counted apart."""
    faults = []
    for measure, band in old.bands.items():
        if measure in new.measurements and measure.kind not in (m.ROWS, m.AGAIN):
            is_far_out = not band.holds(new.value(measure)) and band.excess(new.value(measure)) > _CLEARLY
            faults += [measure] if is_far_out and band.holds(old.value(measure)) else []
    return faults


def _what_happened(kind: str, rows: int, of_rows: int) -> str:
    if kind == GAINED:
        before = f"beside the {of_rows:,} that were there" if of_rows else "where there were none"
        return f"gained {words.count(rows, 'row')}, {before}"
    if kind == UPDATED:
        return f"had about {words.number(words.rounded(rows, rows))} of {words.count(of_rows, 'row')} updated"
    return f"lost {'all' if rows == of_rows else f'{rows:,} of'} {words.count(of_rows, 'row')}"
