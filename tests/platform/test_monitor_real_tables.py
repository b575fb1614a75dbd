"""The monitor on real tables."""

from datetime import datetime

import pyarrow.parquet as pq

from benchmarks.replay import Replay
from benchmarks.volumes import outcomes


def test_real_daily_counts_seldom_alert_and_their_losses_are_caught(labelled_data):
    shares = outcomes(labelled_data).mean()
    assert shares["alerts"] <= 0.025
    assert shares["a quarter lost"] >= 0.5
    assert shares["half lost"] >= 0.85


def test_the_storm_of_8_march_alerts_and_the_calm_days_before_it_only_miss_a_carrier(labelled_data, tmp_path):
    """YV had flown on every weekday until 5 March, and then dropped its Tuesdays and Wednesdays."""
    flights = pq.read_table(labelled_data / "business/flights.parquet")
    replay = Replay(flights, "flight_date", tmp_path / "state")
    replay.run(datetime(2013, 3, 1))
    [alert] = replay.run(datetime(2013, 3, 6))["alerts"]
    assert (alert["period"], alert["text"].partition(":")[0]) == ("2013-03-05", "carrier 'YV' stopped")
    alerts = replay.run(datetime(2013, 3, 9))["alerts"]
    assert [each for each in alerts if each["period"] == "2013-03-08" and each["column"] != "carrier"]
