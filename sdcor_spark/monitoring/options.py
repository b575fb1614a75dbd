"""The options of `monitor` and `accept`."""

from dataclasses import dataclass
from typing import Any

from sdcor_spark.constraints.options import Constraining
from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.job.options import Choosing, Keywords, Reading, described
from sdcor_spark.job.reporting import REPORT_OPTIONS
from sdcor_spark.monitoring.judging.rules import SENSITIVITIES
from sdcor_spark.monitoring.measuring.measures import ALERT_KINDS
from sdcor_spark.settings import Options, Setting, between, one_of, setting

# It clears a list that the state remembers.
NONE = "none"
_CLEARED = ("holidays", "warn", "ignore")
_LISTS = ("time_col", "redo", "period", "alert", "finding", *_CLEARED)


@dataclass(frozen=True)
class Monitoring(Options):
    time_col: list[str] | None = setting(
        None,
        "The column that holds each row's date or time, or several, such as year,month,day. "
        "Without it, each run judges the whole table.",
    )
    every: str | None = setting(
        None, "The length of a period; a day by default.", one_of("hour", "day", "week")
    )
    until: str | None = setting(None, "Judge the periods that end by this date or time. By default, now.")
    time_zone: str | None = setting(None, "The time zone of the periods. By default, the Spark session's.")
    holidays: list[str] | None = setting(
        None, "Expect unusual days on the holidays of these places, such as US, AU-VIC or NYSE."
    )
    sensitivity: str | None = setting(
        None, "How small a change raises an alert. The default is normal.", one_of(*SENSITIVITIES)
    )
    warn: list[str] | None = setting(
        None, "Kinds or ids of alerts to treat as warnings, so that the run exits with 0."
    )
    redo: list[str] | None = setting(None, "Periods to judge again, as they now are.")
    webhook: str | None = setting(None, "A URL to post incidents to, as JSON that Slack shows.")
    keep_periods: int | None = setting(
        None, "Delete the results and history of all but this many periods.", between(1, 100_000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # A range would quote the value, which is a secret.
        if self.webhook is not None and not self.webhook.startswith(("https://", "http://")):
            raise InputError("webhook must start with https:// or http://.")
        # It is most often a scheduler's unset variable, and must not turn the table into a snapshot.
        if self.time_col is not None and not any(self.time_col):
            raise InputError("--time-col is blank. Name a column, or leave it out for a table that has none.")
        for kind in (name.partition(":")[0] for name in self.warn or ()):
            if kind not in ALERT_KINDS:
                raise InputError(f"--warn knows no kind of alert {kind!r}.{did_you_mean(kind, ALERT_KINDS)}")


@dataclass(frozen=True)
class Excusing(Options):
    period: list[str] | None = setting(
        None, "Periods that are fine, such as 2026-03-01. By default, those with alerts in the latest run."
    )
    alert: list[str] | None = setting(
        None, "Accept only the alerts with these ids, and leave the periods' other alerts open."
    )
    finding: list[str] | None = setting(None, "Ids of findings or alerts to mute.")
    expires: str | None = setting(
        None, "The date or time when the mute of --finding ends. By default, never."
    )
    undo: bool = setting(False, "Take back the last acceptance.")


# The key is among the choices of columns, and any breach is an alert.
_STATED = tuple(each for each in Constraining.described() if each.name in ("rules", "references", "ignore"))
MONITOR_OPTIONS = described(Monitoring, Reading, Choosing) + _STATED + REPORT_OPTIONS
ACCEPT_OPTIONS = Excusing.described()


def keywords(options: dict[str, Any], accepted: tuple[Setting, ...], owner: str) -> Keywords:
    return Keywords({name: _plain(name, value) for name, value in options.items()}, accepted, owner)


def _plain(name: str, value: Any) -> Any:
    """Python callers may give one name without a list, and a date or a time as itself."""
    if name in _LISTS and value is not None:
        names = list(map(str, value if isinstance(value, list | tuple) else [value]))
        return [each for each in names if name not in _CLEARED or each.lower() != NONE]
    return value.isoformat() if name in ("until", "expires") and hasattr(value, "isoformat") else value
