import numpy as np
import pandas as pd
import pytest

from tests.monitor.nights import ids, night

pytestmark = pytest.mark.usefixtures("no_pages")

ZONE = "America/New_York"


def readings(first, last, freq="15min"):
    times = pd.date_range(first, last, freq=freq, tz="UTC").repeat(10)
    return pd.DataFrame({"at": times, "volts": np.random.default_rng(0).normal(230, 2, len(times))})


def office(first, last):
    """Busy from nine to five in New York."""
    table = readings(first, last, "5min")
    local = table["at"].dt.tz_convert(ZONE)
    table = table.assign(hour=local.dt.hour, day=local.dt.date)
    return table[local.dt.hour.between(9, 16) | (np.random.default_rng(0).random(len(table)) < 0.2)]


def on_the_wall(table):
    return table.assign(at=table["at"].dt.tz_convert(ZONE).dt.tz_localize(None))


@pytest.mark.parametrize("change", ["2024-03-10", "2024-11-03"])
@pytest.mark.parametrize(
    ("table", "zone"),
    [(readings, ZONE), (lambda *span: on_the_wall(readings(*span)), "UTC"), (office, "UTC")],
    ids=["in the zone", "with no zone", "in the table"],
)
@pytest.mark.parametrize(("every", "before", "after"), [("day", 30, 72), ("hour", 8, 15)])
def test_a_change_of_the_clocks_raises_nothing(tmp_path, change, table, zone, every, before, after):
    day = pd.Timestamp(change)
    rows = table(day - pd.Timedelta(days=before), day + pd.Timedelta(days=4))
    assert ids(night(tmp_path, rows, day, until=day, every=every, time_zone=zone)) == []
    assert ids(night(tmp_path, rows, day, until=day + pd.Timedelta(hours=after))) == []
