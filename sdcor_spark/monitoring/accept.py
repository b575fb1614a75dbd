"""`accept`: tell the monitor that a period or a finding is fine, or take that back. It reads no rows."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.job.reporting import session_for
from sdcor_spark.monitoring.judging.incidents import open_alerts
from sdcor_spark.monitoring.judging.rules import Mute
from sdcor_spark.monitoring.lake.acceptances import Membership
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Alert, Period
from sdcor_spark.monitoring.measuring.periods import wall_clock
from sdcor_spark.monitoring.options import ACCEPT_OPTIONS, Excusing, keywords
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.state.ledger import Acceptance, AcceptedAlert, Ledger, Rewrite
from sdcor_spark.monitoring.state.views import summary_of
from sdcor_spark.redact import redact


def accept(spark: SparkSession | None, output: str, **options: Any) -> dict[str, Any]:
    """Returns the monitor's summary as it then stands. A folder on this machine needs no session."""
    asked, state = keywords(options, ACCEPT_OPTIONS, "An acceptance")[Excusing], State(spark, output)
    if asked.undo and (asked.period or asked.alert or asked.finding):
        raise InputError(
            "--undo takes back the last acceptance, and takes no --period, --alert or --finding."
        )
    if [] in (asked.period, asked.alert, asked.finding):
        raise InputError("--period, --alert or --finding is blank.")
    if asked.expires and not asked.finding:
        raise InputError("--expires says how long --finding holds. Give one.")
    in_lake = Membership.of(state)
    ledger = state.read()
    if not ledger:
        raise InputError(f"There is no monitor's state at {state.path}. Name the --output of sdcor monitor.")
    if in_lake and in_lake.is_missing:
        in_lake.accept_loss(asked.undo)
        loss = {"undone" if asked.undo else "accepted": ["the loss of the table"], "alerts": []}
        return summary_of(ledger) | loss | {"output": redact(state.path)}
    done = _undo(ledger) if asked.undo else _accept(ledger, asked)
    in_part = [f"{each.id} on {each.period}" for each in done.alerts if each.period not in done.cleared]
    names = list(dict.fromkeys([*done.cleared, *in_part, *(each.id for each in done.mutes)]))
    if names:
        ledger.changed += [*done.cleared, *(each.alert["period"] for each in ledger.rewrites)]
        # The command that undoes the last acceptance moves from one period's page to another's.
        for acceptance in ledger.acceptances[-2:]:
            ledger.changed += sorted(ledger.periods_of(acceptance))
        ledger.move_to(replace(ledger.origin, output=state.address))
        state.commit(ledger)
    if names and in_lake:
        in_lake.follow(ledger)
    return summary_of(ledger) | {"undone" if asked.undo else "accepted": names, "output": redact(state.path)}


def accept_at(output: str, **options: Any) -> dict[str, Any]:
    """For the command, which starts Spark only to reach a folder elsewhere."""
    return accept(session_for(output), output, **options)


def _accept(ledger: Ledger, asked: Excusing) -> Acceptance:
    reported = ledger.latest_run()
    periods, rewrites = _chosen(ledger, asked)
    done = Acceptance(
        [alert for period in periods for alert in _alerts_asked(period, asked)],
        [each.number for each in rewrites],
        [each for each in _mutes(ledger, asked) if each not in ledger.mutes],
        [each.alert["period"] for each in rewrites],
        ledger.label(ledger.periods[-1]),
        ledger.model,
        list(ledger.unlearnt),
    )
    if not (done.alerts or done.rewrites or done.mutes):
        return done
    ledger.acceptances.append(done)
    unsound = [each for each in periods if not each.is_sound]
    # The alerts that followed for the same cause end with it.
    since = min(each.start for each in (*periods, *reported))
    for period in [each for each in ledger.periods if each.start >= since and open_alerts(each)]:
        ledger.judge(period)
        if period in periods and open_alerts(period):
            # Its breaches may have other causes now than when it was first judged.
            done.alerts += _alerts_asked(period, asked)
            ledger.judge(period)
        ledger.changed.append(ledger.label(period))
        if period.is_learnt:
            done.cleared.append(ledger.label(period))
    # The model must not learn a period that still has another fault.
    ledger.unlearnt += [ledger.label(each) for each in unsound if each.is_sound]
    return done


def _alerts_asked(period: Period, asked: Excusing) -> list[AcceptedAlert]:
    return [
        AcceptedAlert(each["period"], each["id"], each["side"])
        for each in open_alerts(period)
        if _is_asked(each, asked)
    ]


def _is_asked(alert: Alert, asked: Excusing) -> bool:
    return asked.alert is None or alert["id"] in asked.alert


def _chosen(ledger: Ledger, asked: Excusing) -> tuple[list[Period], list[Rewrite]]:
    """Those that have an alert open."""
    rewrites = [
        each
        for each in ledger.rewrites
        if (ledger.alert_of(each) or {}).get("status") in (m.ALERTED, m.WARNED)
    ]
    if asked.period or (asked.finding and not asked.alert):
        labels = [label for text in asked.period or [] for label in _labels(ledger, text)]
        periods, rewrites = (
            ledger.labelled(labels),
            [each for each in rewrites if each.originals.keys() & set(labels)],
        )
    else:
        periods, rewrites = ledger.latest_run(), [each for each in rewrites if each.is_reported]
    known = [
        *(alert["id"] for each in periods for alert in each.alerts),
        *(each.alert["id"] for each in ledger.rewrites),
    ]
    for name in asked.alert or []:
        if name not in known:
            where = ", ".join(asked.period) if asked.period else "The latest run"
            raise InputError(f"{where} has no alert {name!r}.{did_you_mean(name, known)}")
    return (
        [each for each in periods if _alerts_asked(each, asked)],
        [each for each in rewrites if _is_asked(each.alert, asked)],
    )


def _labels(ledger: Ledger, text: str) -> list[str]:
    """Of the period that holds this time. Where each run is a period, a date names all of its runs."""
    label = ledger.every.label(ledger.every.start(wall_clock(text, ledger.zone, "A period")))
    judged = [ledger.label(each) for each in ledger.periods if each.is_judged]
    known = [*judged, *(name for each in ledger.rewrites for name in each.originals)]
    found = [each for each in known if each == label or (ledger.every.is_run and each.startswith(f"{text}T"))]
    if not found:
        span = " to ".join(dict.fromkeys([judged[0], judged[-1]]))
        raise InputError(f"{label} is not among the periods judged lately: {span}.")
    return found


def _mutes(ledger: Ledger, asked: Excusing) -> list[Mute]:
    """An alert is muted on the side of its band where it last was."""
    alerts = [
        *(alert for each in ledger.periods for alert in each.alerts),
        *(each.alert for each in ledger.rewrites),
    ]
    sides = {name: [m.HIGH] for each in ledger.periods for name in each.findings}
    sides |= {each.id: each.sides for each in ledger.mutes} | {each["id"]: [each["side"]] for each in alerts}
    for name in asked.finding or []:
        if name not in sides:
            raise InputError(f"No recent period has a finding or alert {name!r}.{did_you_mean(name, sides)}")
    until = None
    if asked.expires:
        end = wall_clock(asked.expires, ledger.zone, "--expires")
        until = ledger.every.label(ledger.every.start(end - timedelta(seconds=1)))
        if until < ledger.label(ledger.periods[-1]):
            raise InputError(
                f"--expires is before the end of {ledger.label(ledger.periods[-1])}, the last period judged."
            )
    return [Mute(name, sides[name], until) for name in dict.fromkeys(asked.finding or [])]


def _undo(ledger: Ledger) -> Acceptance:
    """The model goes back to what it was, and the periods since are judged again from their measures."""
    if not ledger.undoable():
        limit = f"{ledger.every.remembered // 2} {ledger.every.name}s"
        raise InputError(f"There is no acceptance to undo. One can be undone for {limit}.")
    last = ledger.acceptances.pop()
    ledger.model, ledger.unlearnt = last.model, last.unlearnt
    first = min([last.latest, *(each.period for each in last.alerts)])
    for period in ledger.periods:
        label = ledger.label(period)
        may_be_cleared_in_part = bool(period.alerts) and label >= first
        if period.is_judged and (label in last.cleared or label >= last.latest or may_be_cleared_in_part):
            ledger.judge(period)
            ledger.changed.append(label)
    return last
