"""Tables of a few plain columns, and one run of the monitor on a table as it stands."""

import numpy as np
import pandas as pd
import pyarrow as pa

from sdcor_spark import GateTripped, monitor

DAY = pd.Timedelta(days=1)


def days(count, first="2024-01-01"):
    return pd.date_range(first, periods=count)


def events(dates, rows=lambda day: 300, seed=0, exact=False):
    """About `rows(day)` on each day, or exactly so many."""
    random = np.random.default_rng(seed)
    at = pd.DatetimeIndex(dates).repeat([rows(day) if exact else random.poisson(rows(day)) for day in dates])
    count = len(at)
    return pd.DataFrame(
        {
            "at": at + pd.to_timedelta(random.integers(0, 86_400, count), "s"),
            "amount": random.lognormal(3.5, 0.5, count).round(2),
            "channel": random.choice(["web", "app", "shop"], count, p=[0.5, 0.3, 0.2]),
        }
    )


def on(table, first, last=None):
    """Which rows are of these days."""
    return table["at"].dt.normalize().between(first, last or first)


def night(state, table, day, **options):
    """The summary of the run that follows `day`."""
    rows = pa.Table.from_pandas(table, preserve_index=False)
    first = {"time_col": "at"} if "at" in table else {}
    try:
        return monitor(None, rows, state, **{"until": pd.Timestamp(day) + DAY} | first | options)
    except GateTripped as gate:
        return gate.summary


def ids(summary):
    return [each["id"] for each in summary["alerts"]]


def text(summary):
    return " ".join(each["text"] for each in summary["alerts"])
