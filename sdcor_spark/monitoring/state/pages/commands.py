"""The commands that a page prints. Each is whole, and works from any folder."""

import csv
import io
import shlex
from datetime import datetime
from typing import Any

from sdcor_spark.monitoring.measuring.measures import Alert
from sdcor_spark.monitoring.state.ledger import Acceptance, Ledger
from sdcor_spark.redact import MASK
from sdcor_spark.report.monitor.cards import Code
from sdcor_spark.table.summary import listed


def to_accept(ledger: Ledger, alert: Alert, labels: list[str]) -> Code:
    command = _accept(ledger, "--period", ",".join(labels), "--alert", _one_name(alert["id"]))
    return Code("accept", "If this is fine, accept it. Other alerts stay open.", command)


def to_mute(ledger: Ledger, alert: Alert) -> Code:
    command = _accept(ledger, "--finding", _one_name(alert["id"]))
    return Code("mute", "If it will always be fine, mute it.", command)


def to_undo(ledger: Ledger, last: Acceptance) -> Code:
    names = [
        *(f"{each.id} on {each.period}" for each in last.alerts),
        *(
            f"{each.alert['id']} on {each.alert['period']}"
            for each in ledger.rewrites
            if each.number in last.rewrites
        ),
        *(f"the mute of {each.id}" for each in last.mutes),
    ]
    limit = f"{ledger.every.remembered // 2} {ledger.every.name}s"
    purpose = f"Undo the last acceptance, within {limit}: {listed(names)}."
    return Code("undo", purpose, _accept(ledger, "--undo"))


def to_judge_again(ledger: Ledger, labels: list[str]) -> Code:
    """`--until` keeps it from judging a new period whose rows may still be on their way."""
    origin, every = ledger.origin, ledger.every
    flags: dict[str, Any] = {}
    purpose = "Once the table is mended, judge it again."
    if not every.is_run:
        end = datetime.fromisoformat(labels[-1]) + every.length
        flags = {"redo": labels, "until": every.label(end)}
        purpose = f"Once the rows are mended, judge {listed(labels)} again."
    if origin.input is None:
        session = "None" if ledger.layout.format == "arrow" else "spark"
        keywords = (f"{name}={each!r}" for name, each in ({"where": origin.where} | flags).items() if each)
        call = ", ".join([session, "table", repr(origin.output), *keywords])
        purpose += " This is Python, and needs your rows in the variable table."
        return Code("redo", purpose, f"sdcor_spark.monitor({call})")
    has_secret_reference = any(MASK in each for each in ledger.preferences.references.values())
    words = ["sdcor", "monitor", origin.input, "--output", origin.output]
    words += ["--format", origin.format] if origin.format else []
    words += [word for each in origin.options for word in ("--option", each)]
    for column, target in ledger.preferences.references.items():
        words += ["--references", f"{column}={target}"] if has_secret_reference else []
    words += ["--redo", ",".join(labels), "--until", flags["until"]] if flags else []
    command = shlex.join(words)
    if origin.where:  # After a space, a condition that begins with a minus would be taken for a flag.
        command += f" --where={shlex.quote(origin.where)}"
    return Code("redo", purpose, command)


def _accept(ledger: Ledger, *flags: str) -> str:
    return shlex.join(["sdcor", "accept", ledger.origin.output, *flags])


def _one_name(name: str) -> str:
    """A flag's list is read as a line of CSV, and a column's name may hold a comma."""
    line = io.StringIO()
    csv.writer(line).writerow([name])
    return line.getvalue().removesuffix("\r\n")
