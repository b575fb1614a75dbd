"""`accept`: tell the monitor that a period or a finding is fine, or take that back. It reads no rows."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.job.options import Keywords
from sdcor_spark.job.reporting import session_for
from sdcor_spark.monitoring import history as h
from sdcor_spark.monitoring.ledger import Acceptance, Ledger
from sdcor_spark.monitoring.run import as_option
from sdcor_spark.monitoring.state import State
from sdcor_spark.monitoring.views import summary_of
from sdcor_spark.redact import redact
from sdcor_spark.settings import Options, setting


@dataclass(frozen=True)
class Accepting(Options):
    period: list[str] | None = setting(
        None, "Periods that are fine, such as 2026-03-01. By default, those with alerts in the latest run."
    )
    finding: list[str] | None = setting(None, "Ids of findings or alerts that are to stay quiet for good.")
    undo: bool = setting(False, "Take back the last acceptance.")


ACCEPT_OPTIONS = Accepting.described()


def accept(spark: SparkSession | None, output: str, **options: Any) -> dict[str, Any]:
    """Returns the monitor's summary as it then stands. A folder on this machine needs no session."""
    plain = {name: as_option(name, value) for name, value in options.items()}
    asked, state = Keywords(plain, ACCEPT_OPTIONS, "An acceptance")[Accepting], State(spark, output)
    if asked.undo and (asked.period or asked.finding):
        raise InputError("--undo takes back the last acceptance, and takes no --period or --finding.")
    if [] in (asked.period, asked.finding):
        raise InputError("--period or --finding is blank.")
    if not (ledger := state.read()):
        raise InputError(f"There is no monitor's state at {state.path}. Name the --output of sdcor monitor.")
    ledger.changed = []
    done = _undo(ledger) if asked.undo else _accept(ledger, asked)
    if done.periods or done.findings:
        state.commit(ledger)
    told = {"undone" if asked.undo else "accepted": done.periods + done.findings}
    return summary_of(ledger) | told | {"output": redact(state.path)}


def accept_at(output: str, **options: Any) -> dict[str, Any]:
    """For the command, which starts Spark only to reach a folder elsewhere."""
    return accept(session_for(output), output, **options)


def _accept(ledger: Ledger, asked: Accepting) -> Acceptance:
    reported = ledger.latest_run()
    chosen = ledger.named(asked.period or []) if asked.period or asked.finding else reported
    periods = [each for each in chosen if not each.is_learnt]
    findings = [name for name in dict.fromkeys(asked.finding or []) if name not in ledger.muted]
    done = Acceptance([], findings, ledger.label(ledger.periods[-1]), ledger.model, list(ledger.unlearnt))
    _require_known(ledger, findings)
    ledger.acceptances.append(done)
    for period in periods:
        period.status = h.ACCEPTED
        ledger.unlearnt.append(ledger.label(period))
    # The alerts that followed for the same cause end with it.
    since = min(each.start for each in (*periods, *reported))
    for period in ledger.recent():
        if is_open := not period.is_learnt and period.start >= since and bool(periods or findings):
            ledger.judge(period)
        if period.is_learnt and (is_open or period in periods):
            done.periods.append(ledger.label(period))
    ledger.changed += done.periods
    return done


def _require_known(ledger: Ledger, names: list[str]) -> None:
    findings = {name for each in ledger.periods for name in each.findings}
    known = findings | {alert["id"] for each in ledger.periods for alert in each.alerts}
    for name in names:
        if name not in known:
            raise InputError(f"No recent period has a finding or alert {name!r}.{did_you_mean(name, known)}")


def _undo(ledger: Ledger) -> Acceptance:
    """The model goes back to what it was, and the periods since are judged again from their measures."""
    if not ledger.undoable():
        limit = f"{ledger.every.remembered // 2} {ledger.every.name}s"
        raise InputError(f"There is no acceptance to undo. One can be undone for {limit}.")
    last = ledger.acceptances.pop()
    ledger.model, ledger.unlearnt = last.model, last.unlearnt
    for period in ledger.periods:
        if ledger.label(period) in last.periods or ledger.label(period) > last.latest:
            ledger.judge(period)
    return last
