"""How the band of the row count does on ten real daily counts, each with its own holidays.

python -m benchmarks.volumes DATA

DATA holds business/daily_volumes.parquet. Each series' last 200 days are judged. Nothing is accepted.
"""

import argparse
from pathlib import Path

import pandas as pd

from sdcor_spark.monitoring.judging.calendars import Holidays
from sdcor_spark.monitoring.judging.past import judge_past
from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.judging.verdicts import judge
from sdcor_spark.monitoring.measuring.measures import ALERTED, ROW_COUNT, Measurement, Period
from sdcor_spark.monitoring.measuring.periods import DAY, EVERY

DAYS = 200
HOLIDAYS = {
    "births": "US",
    "blog_views": "AU-VIC",
    "deaths": "PR",
    "flights": "US",
    "power": "AU-VIC",
    "retail": "GB-ENG",
    "station": "US-IL",
    "taxis": "US-NY",
    "trades": "NYSE",
    "walkers": "AU-VIC",
}


def judged(first, counts, past, holidays=(), **rules):
    """The periods after the `past`, of a table that has these daily counts and no columns."""
    rules, calendar = Rules(EVERY["day"], **rules), Holidays(holidays)
    starts = [first + day * DAY for day in range(len(counts))]
    periods = [
        Period(
            start,
            rows,
            {},
            {ROW_COUNT: Measurement(rows, rows)},
            holidays=calendar.days_in(start, rules.every),
        )
        for start, rows in zip(starts, counts, strict=True)
    ]
    oldest = max(0, past - rules.every.remembered)
    judge_past(periods[oldest:past], rules)
    for place in range(past, len(periods)):
        judge(periods[place], periods[oldest:place], rules)
    return periods[past:]


def outcomes(data, tables=1):
    """For each series and day: whether it alerts, and whether it would with a part of its rows lost."""
    lines = []
    for name, days in pd.read_parquet(data / "business/daily_volumes.parquet").groupby("series"):
        first = pd.Timestamp(days.date.iloc[0]).to_pydatetime()
        counts, share = days.rows.tolist(), Rules.false_alarms / tables
        for each in judged(first, counts, len(days) - DAYS, [HOLIDAYS[name]], false_alarms=share):
            # A band does not depend on the count that it judges. A day with no rows has none to lose.
            low = each.bands[ROW_COUNT].low
            caught = [float(int(each.rows * kept) < low) if each.rows else None for kept in (0.75, 0.5)]
            lines.append((name, each.status == ALERTED, *caught))
    return pd.DataFrame(lines, columns=["series", "alerts", "a quarter lost", "half lost"]).set_index(
        "series"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", type=int, default=1, help="as one of a lake of so many")
    given = parser.parse_args()
    found = outcomes(given.data, given.tables)
    shares = pd.concat([found.groupby("series").mean(), found.mean().to_frame("all").T])
    print(shares.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
