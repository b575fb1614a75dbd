"""A period's verdict: its bands, its breaches, one alert for each cause, and what becomes normal."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sdcor_spark.model.lasting import LASTING, has_lasted, keeps_old_rows
from sdcor_spark.monitoring.judging.bands import bands_of
from sdcor_spark.monitoring.judging.categories import Shifts, measure_categories
from sdcor_spark.monitoring.judging.causes import causes_of
from sdcor_spark.monitoring.judging.incidents import began, open_alerts
from sdcor_spark.monitoring.judging.late_rows import with_late_rows
from sdcor_spark.monitoring.judging.placeholders import placeholders_in
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.judging.sentences import Sentences, schema_changes
from sdcor_spark.monitoring.judging.snapshots import unchanged_band
from sdcor_spark.monitoring.judging.stated import NO_BREACH, with_stated
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import (
    FLAGGED_SHARE,
    ROW_COUNT,
    Alert,
    Band,
    Measure,
    Measurement,
    Period,
)


def judge(
    period: Period,
    history: Sequence[Period],
    rules: Rules,
    age: int = 0,
    locate: Callable[[Period], None] | None = None,
) -> None:
    """Against `history`, when `age` later periods have ended. `locate` finds the segments of its faults."""
    label = rules.every.label(period.start)
    if period.flagged is not None:
        muted = sum(period.findings.get(name, 0) for name in rules.quiet_findings(label))
        period.measurements[FLAGGED_SHARE] = Measurement(
            max(0, period.flagged - period.only_breaching - muted) / period.rows, period.rows
        )
    shifts = measure_categories(period, history, rules)
    changes = _schema_changes(period, history)
    _set_breaches(period, history, rules, age, list(changes))
    period.placeholders = placeholders_in(period, history, shifts)
    if locate and period.breaches:
        locate(period)

    sentences = Sentences(period, history, rules.every, shifts, changes)
    period.alerts, period.steps = [], []
    status_of = partial(_status, period, rules)
    causes = causes_of(period, shifts, lambda each: status_of(each) != m.ALERTED)
    for cause, effects in with_stated(causes, period, rules).items():
        status = status_of(cause)
        if status in (m.ACCEPTED, _MUTED_FOR_GOOD):
            period.steps += [each for each in (cause, *effects) if each.kind not in m.STATED]
        if status not in (_MUTED, _MUTED_FOR_GOOD):
            alert = _alert(period, label, sentences, shifts, cause, effects) | {"status": status}
            period.alerts.append(alert | {"since": began(alert, history)})
    period.alerts.sort(key=lambda each: -each["impact"])
    period.status = _worst_status(period.alerts, m.HEALTHY)
    with_rows = [*(each for each in history if each.rows), period]
    if has_lasted([_only_adds(each) for each in with_rows[-LASTING:]]):
        mark_lasted(period)


def mark_lasted(period: Period) -> None:
    period.alerts = [each for each in period.alerts if each["kind"] in m.STATED]
    period.status, period.steps = _worst_status(period.alerts, m.LASTED), list(period.breaches)


def _worst_status(alerts: Sequence[Alert], otherwise: str) -> str:
    statuses = {each["status"] for each in alerts}
    return next((each for each in (m.ALERTED, m.WARNED, m.ACCEPTED) if each in statuses), otherwise)


# A mute that expires teaches nothing, so a fault that outlasts it alerts again.
_MUTED, _MUTED_FOR_GOOD = "muted", "muted for good"


def _status(period: Period, rules: Rules, cause: Measure) -> str:
    label, side = rules.every.label(period.start), period.side(cause)
    if (cause.alert_id, side) in rules.accepted.get(label, ()):
        return m.ACCEPTED
    if cause.alert_id in rules.ignored:
        return _MUTED_FOR_GOOD
    for mute in rules.mutes:
        if mute.id == cause.alert_id and side in mute.sides and mute.lasts_to(label):
            return _MUTED if mute.until else _MUTED_FOR_GOOD
    return rules.status_of(cause)


def _schema_changes(period: Period, history: Sequence[Period]) -> dict[str, str]:
    if not period.rows:
        return {}
    sound = (each for each in reversed(history) if each.rows and not _has_another_schema(each))
    before = next((each.schema for each in sound), period.schema)
    # A column with no values is saved as any type.
    period.schema |= {name: kind for name, kind in before.items() if period.schema.get(name) == m.NO_TYPE}
    return schema_changes(before, period.schema)


def _has_another_schema(period: Period) -> bool:
    return any(each.kind == m.SCHEMA and each not in period.steps for each in period.breaches)


def _set_breaches(
    period: Period, history: Sequence[Period], rules: Rules, age: int, retyped: list[str]
) -> None:
    settled = {} if period.unreadable and not period.rows else bands_of(period, history, rules)
    for measure in period.measurements:
        if measure.kind == m.STOPPED:
            settled[measure] = Band(0, 0, 0)
    resting = unchanged_band(history) if rules.every.is_run else None
    if resting:
        settled[Measure(m.UNCHANGED)] = resting
    if period.holidays:  # Any part of the business may be closed.
        settled = {measure: band for measure, band in settled.items() if measure.kind not in m.CATEGORIES}
    period.bands = with_late_rows(settled, age, history, rules.every)
    period.bands |= {each: NO_BREACH for each in period.measurements if each.kind in m.STATED}
    outside = [measure for measure, band in settled.items() if not band.holds(period.value(measure))]
    period.early = [measure for measure in outside if period.bands[measure].holds(period.value(measure))]
    late_segments = (Measure(m.STOPPED, each.column) for each in period.early if each.kind == m.VANISHED)
    period.early += [each for each in late_segments if each in outside and each not in period.early]
    period.breaches = [Measure(m.SCHEMA, name) for name in retyped]
    period.breaches += [
        Measure(kind) for kind, why in ((m.UNREADABLE, period.unreadable), (m.MODEL, period.unscored)) if why
    ]
    period.breaches += [measure for measure in outside if measure not in period.early]
    # Any fault changes a dimension's rows, and so does mending it.
    again = Measure(m.AGAIN)
    if (
        again in period.breaches
        and period.side(again) == m.LOW
        and len([*period.breaches, *history[-1].breaches]) > 1
    ):
        period.breaches.remove(again)


def _alert(
    period: Period, label: str, sentences: Sentences, shifts: Shifts, cause: Measure, effects: list[Measure]
) -> Alert:
    band = period.bands.get(cause)
    return {
        "id": cause.alert_id,
        "period": label,
        "kind": cause.alert_kind,
        "column": cause.column or None,
        "side": period.side(cause),
        "text": sentences.of(cause, effects, with_values=True),
        "text_without_values": sentences.of(cause, effects, with_values=False),
        "measure": str(cause),
        "value": period.value(cause) if band else None,
        "low": band.low if band else None,
        "high": band.high if band and band.high < np.inf else None,
        "impact": round(min(1.0, _impact(period, shifts, cause)), 4),
        "effects": list(map(str, effects)),
    }


def _impact(period: Period, shifts: Shifts, cause: Measure) -> float:
    """About what share of the rows is wrong or missing."""
    if cause.kind == m.STOPPED:
        return sum(each.size for each in shifts[cause])
    if cause not in period.bands or cause.kind == m.UNCHANGED:
        return 1.0
    value, expected = period.value(cause), period.bands[cause].expected
    if cause.kind not in (m.ROWS, m.LEVEL, m.SPREAD, m.LENGTH):
        return abs(value - expected)
    return abs(value - expected) / max(abs(value), abs(expected), 1e-300)


def may_be_a_segment(period: Period) -> bool:
    """Whether the flagged rows, if they were new and fine, could account for every alert."""
    if FLAGGED_SHARE not in period.breaches:
        return False
    could_be_theirs = (m.LEVEL, m.SPREAD, m.FLAGGED) if _keeps_old_rows(period, FLAGGED_SHARE) else ()
    return all(_has_grown(period, cause) or cause.kind in could_be_theirs for cause in _open_causes(period))


def _open_causes(period: Period) -> list[Measure]:
    return [Measure.named(each["measure"]) for each in open_alerts(period) if each["kind"] not in m.STATED]


def _only_adds(period: Period) -> bool:
    """Rows that are flagged, with no new category to tell them by, are for the model to decide on."""
    causes, is_plain = _open_causes(period), FLAGGED_SHARE not in period.breaches
    return bool(causes) and all(
        _has_grown(period, each) and (is_plain or each.kind == m.APPEARED) for each in causes
    )


def _has_grown(period: Period, cause: Measure) -> bool:
    """More rows, a new category beside the old ones, or values where there were nulls."""
    if cause.column in period.placeholders:
        return False
    if cause.kind == m.NULLS:
        # A filler would show in the column's other measures, and values that moved in another column's nulls.
        related = [each for each in period.breaches if each.kind == m.NULLS or each.column == cause.column]
        return all(each.kind == m.NULLS and period.side(each) == m.LOW for each in related)
    if cause.kind == m.APPEARED:
        went = (Measure(kind, cause.column) in period.breaches for kind in (m.VANISHED, m.STOPPED))
        return not any(went) and _keeps_old_rows(period, cause)
    return cause == ROW_COUNT and period.side(cause) == m.HIGH


def _keeps_old_rows(period: Period, new: Measure) -> bool:
    return keeps_old_rows(period.rows * (1 - period.value(new)), period.bands[ROW_COUNT].expected)
