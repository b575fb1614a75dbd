import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.volumes import judged
from sdcor_spark import GateTripped, InputError, accept, monitor_all
from sdcor_spark.monitoring.lake import run, table_run
from sdcor_spark.monitoring.lake.views import lake_text
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.monitoring.tables.sources import ArrowSource
from tests.monitor.lakes import BEGUN, DATES, alerts, all_bytes, daily, night, stores
from tests.monitor.test_webhook import hook  # noqa: F401

NEXT = BEGUN + 1
SECRET_CELL = "a cell's secret"


class Broken(ArrowSource):
    def files(self):
        raise RuntimeError(SECRET_CELL)


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    state = tmp_path_factory.mktemp("lake") / "state"
    return state, night(state, {"orders": daily(BEGUN), "stores": stores()}, BEGUN)


@pytest.fixture
def state(begun, tmp_path):
    return shutil.copytree(begun[0], tmp_path / "state")


def shown(state):
    return json.loads((state / "summary.json").read_text())


def test_the_first_run_says_how_it_watches_each_table_and_shares_the_budget(begun):
    state, summary = begun
    assert lake_text(summary).splitlines()[:3] == [
        "orders: healthy, watched by at. It alone has rows on most days.",
        "stores: healthy, watched as a snapshot. No column holds a date or a time.",
        "0 of 2 tables have alerts.",
    ]
    assert State(None, state / "tables/orders").read().rules.false_alarms == 0.01


def test_an_alert_is_posted_once_and_an_acceptance_reaches_the_page_and_the_history(state, hook):  # noqa: F811
    lake = {"stores": stores(), "orders": daily(NEXT, broken=[NEXT])}
    own = {"orders": {"owner": "<!channel>", "webhook": f"{hook.url}/own"}}
    options = {"webhook": hook.url, "tables": own, "page_url": "https://pages.example/lake"}
    with pytest.raises(GateTripped, match=r"1 alert on the given tables\. orders: amount is null"):
        monitor_all(None, lake, state, until=DATES[NEXT + 1], **options)
    assert alerts(night(state, lake, NEXT, **options)) == [("orders", "nulls:amount")]
    assert len(hook.posts) == 2
    for post in hook.posts:
        _, alert, link = post["text"].splitlines()
        assert alert.startswith("• orders (&lt;!channel&gt;), 2024-01-11: amount is null")
        assert link == "See https://pages.example/lake"
    assert b"hush" not in all_bytes(state)

    with pytest.raises(InputError, match="is a lake's state"):
        accept(None, state)
    accept(None, state / "tables/orders")
    assert (shown(state)["alerts"], shown(state)["tables"]["orders"]["status"]) == ([], "accepted")
    history = pq.read_table(state / "history").to_pandas()
    assert history[history.alert.notna()][["table_name", "status"]].values.tolist() == [
        ["orders", "accepted"]
    ]
    for name in lake:
        assert (history.table_name == name).sum() == len(pq.read_table(state / "tables" / name / "history"))


def test_a_table_that_fails_stops_no_other_and_one_message_tells_of_the_night(state, hook, caplog):  # noqa: F811
    lake = {"bad": Broken(stores().parts), "private": Broken(stores().parts), "orders": daily(NEXT)}
    lake |= {"empty": pa.table({"x": pa.array([], pa.int64())})}
    hook.codes = [404]
    options = {"webhook": hook.url, "tables": {"private": {"report_rows": 0}, "order": {}}}
    summary = night(state, lake, NEXT, **options)
    assert dict(alerts(summary)) == {
        "bad": "failed",
        "private": "failed",
        "order": "missing",
        "stores": "missing",
    }
    assert [each["table"] for each in summary["alerts"] if SECRET_CELL in each["text"]] == ["bad"]
    assert "Did you mean 'orders'?" in summary["tables"]["order"]["alerts"][0]["text"]
    assert [summary["tables"][name]["status"] for name in ("orders", "empty")] == ["healthy", "empty"]
    assert f"private: It could not be judged. RuntimeError: {SECRET_CELL}." in caplog.messages
    assert summary["webhook"] == "failed with HTTP 404"

    lake = {"orders": daily(NEXT), "stores": stores()}
    assert alerts(night(state, lake, NEXT, webhook=hook.url)) == []
    assert [(each["table"], each["id"]) for each in hook.posts[-1]["ended"]] == [("stores", "missing")]
    assert len(hook.posts) == 2
    assert SECRET_CELL not in str(hook.posts)


def test_a_table_that_is_gone_alerts_until_it_is_excluded_or_accepted(state):
    lake = {"orders": daily(BEGUN)}
    assert alerts(night(state, lake, BEGUN)) == [("stores", "missing")]
    assert list(night(state, lake, BEGUN, exclude="ST*")["tables"]) == ["orders"]
    assert alerts(night(state, lake, BEGUN)) == [("stores", "missing")]
    accept(None, state / "tables/stores")
    assert list(shown(state)["tables"]) == ["orders"]
    accept(None, state / "tables/stores", undo=True)
    assert alerts(shown(state)) == [("stores", "missing")]
    accept(None, state / "tables/stores")
    assert alerts(night(state, lake, BEGUN)) == []
    assert "stores" in night(state, lake | {"stores": stores()}, BEGUN)["tables"]


@pytest.mark.parametrize("step", ["update_history", "post_news"])
def test_the_night_after_a_killed_run_tells_what_that_run_found(state, hook, monkeypatch, step):  # noqa: F811
    def killed(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, step, killed)
        with pytest.raises(KeyboardInterrupt):
            night(state, {"orders": daily(NEXT, [NEXT]), "stores": stores()}, NEXT, webhook=hook.url)
    lake = {"orders": daily(NEXT + 1, [NEXT]), "stores": stores()}
    assert alerts(night(state, lake, NEXT + 1, webhook=hook.url)) == [("orders", "nulls:amount")]
    assert [[each["period"] for each in post["alerts"]] for post in hook.posts] == [["2024-01-11"]]
    assert pq.read_table(state / "history")["alert"].drop_null().to_pylist()[0].startswith("amount is null")


def test_a_still_snapshot_is_passed_over_and_its_monitor_learns_how_long_it_rested(state, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(State, "read", None)
        for day in (NEXT, NEXT + 5):
            assert alerts(night(state, {"orders": None, "stores": stores()}, day, include="stores")) == []
    summary = night(state, {"orders": None, "stores": stores(40)}, NEXT + 6, include="stores")
    assert alerts(summary) == [("stores", "rows")]
    history = pq.read_table(state / "history").to_pandas()
    assert history[history.measure == "unchanged"].value.tolist() == [0, 6, 0]


def test_a_table_that_stops_changing_alerts_as_it_would_by_itself(tmp_path):
    for day in range(7):
        night(tmp_path, {"stores": stores(100 + day)}, day)
    found = [alerts(night(tmp_path, {"stores": stores(106)}, day)) for day in (9, 11)]
    assert found == [[], [("stores", "unchanged")]]


def test_a_daily_table_that_gets_no_rows_alerts(state):
    assert alerts(night(state, {"orders": daily(BEGUN), "stores": stores()}, NEXT)) == [("orders", "rows")]


@pytest.mark.parametrize(("tables", "statuses"), [(1, ["alerted", "alerted"]), (256, ["healthy", "alerted"])])
def test_a_sparse_tables_first_empty_day_is_within_a_large_lakes_chance(tables, statuses):
    counts = [*np.random.default_rng(0).poisson(9, 60).tolist(), 0, 0]
    periods = judged(DATES[0].to_pydatetime(), counts, 60, false_alarms=0.02 / tables)
    assert [each.status for each in periods] == statuses


def test_a_table_with_one_day_of_rows_gets_its_time_column_on_its_second_night(tmp_path):
    chosen = [night(tmp_path, {"new": daily(day)}, day)["tables"]["new"] for day in (0, 1)]
    assert [(each["time_col"], each["alerts"]) for each in chosen] == [(None, []), (["at"], [])]
    assert set(pq.read_table(tmp_path / "history")["period"].to_pylist()) == {"2024-01-01", "2024-01-02"}


def test_of_two_runs_at_once_the_earlier_is_refused(state, monkeypatch):
    lake = {"orders": daily(BEGUN), "stores": stores()}

    def overtaken(_):
        monkeypatch.undo()
        night(state, lake, BEGUN)

    monkeypatch.setattr(table_run.TableRun, "run", overtaken)
    with pytest.raises(InputError, match="Another run took over"):
        night(state, lake, BEGUN, parallel=1)


def test_a_folder_that_is_not_a_lakes_state_and_a_time_to_come_are_refused(state):
    with pytest.raises(InputError, match="other than a lake's state"):
        night(state / "tables/orders", {"stores": stores()}, NEXT)
    with pytest.raises(InputError, match="in the future"):
        night(state, {"stores": stores()}, NEXT, until="2200-01-01")
    (state / "register/register.json").write_text("{")
    with pytest.raises(InputError, match="is damaged"):
        night(state, {"stores": stores()}, NEXT)
    assert accept(None, state / "tables/orders")["accepted"] == []
    shutil.rmtree(state / "register")
    assert night(state, {"orders": daily(BEGUN)}, BEGUN)["tables"]["orders"]["time_col"] == ["at"]
