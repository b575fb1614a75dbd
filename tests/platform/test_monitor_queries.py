"""The queries and the commands that a monitor's pages print, run in Spark as they are printed."""

import html
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sdcor_spark import GateTripped, monitor
from tests.monitor.nights import days, events, ids, night, on
from tests.report.monitors import LAST, ODD, SEGMENT, broken, copied, shop, typed


def code(state, kind, alert=None, period=""):
    """From the card of that alert, or else from anywhere on the page."""
    page = (state / (period and f"periods/{period}") / "report.html").read_text()
    cards = re.findall(r'<section class="alert.*?</section>', page, re.DOTALL) if alert else [page]
    [card] = [each for each in cards if not alert or f'"chip">{alert}</bdi>' in html.unescape(each)]
    return html.unescape(re.search(rf'<pre class="{kind}".*?<code>(.*?)</code>', card, re.DOTALL)[1])


def write(orders, folder):
    folder.mkdir(exist_ok=True)
    rows = pa.Table.from_pandas(orders, preserve_index=False)
    pq.write_table(rows, folder / "rows.parquet", coerce_timestamps="us")
    return folder


@pytest.fixture(scope="module")
def orders():
    rows = shop().drop_duplicates()
    letters = np.random.default_rng(0).choice(list("abcdefgh"), (len(rows), 12))
    notes = ["".join(each[: 8 + row % 5]) for row, each in enumerate(letters)]
    return rows.assign(id=np.arange(len(rows)), note=notes)


@pytest.fixture(scope="module")
def begun(orders, tmp_path_factory):
    state = tmp_path_factory.mktemp("begun") / "state"
    night(state, orders, "2024-01-29")
    return state


def some(orders, column, value, every=3):
    """The orders, with that value in some rows of their last day, and which those are."""
    chosen = on(orders, LAST) & (orders.id % every == 0)
    return orders.assign(**{column: orders[column].mask(chosen, value)}), orders[chosen]


def with_copies(orders):
    again = orders[on(orders, LAST)][:40]
    return pd.concat([orders, again]), pd.concat([again, again])


def with_a_shared_id(orders):
    first, second = orders.index[on(orders, LAST)][:2]
    orders = orders.assign(id=orders.id.mask(orders.index == first, orders.id[second]))
    return orders, orders.loc[[first, second]]


def in_another_unit(orders):
    chosen = on(orders, LAST) & (orders.region == SEGMENT)
    return orders.assign(amount=orders.amount.mask(chosen, 100 * orders.amount)), orders[chosen]


def with_a_thinned_past(orders):
    orders = orders[~(on(orders, "2024-01-20", "2024-01-21") & (orders.id % 2 == 0))]
    return orders, orders[on(orders, "2024-01-20", "2024-01-21")]


def with_half_a_day(orders):
    orders = orders[~(on(orders, LAST) & (orders.id % 2 == 0))]
    return orders, orders[on(orders, LAST)]


def with_shared_ids(orders):
    day = orders[on(orders, LAST)]
    orders = orders.assign(id=orders.id.mask(on(orders, LAST), orders.id // 2 + 10**6))
    return orders, orders.loc[day.index].loc[lambda rows: rows.id.duplicated(keep=False)]


FAULTS = {
    "rows": with_half_a_day,
    "keys:id": with_shared_ids,
    f"nulls:{ODD}": lambda orders: some(orders, ODD, None),
    "nulls:amount": lambda orders: some(orders, "amount", np.nan),
    "category:channel": lambda orders: some(orders, "channel", f" {SEGMENT}\r\nKIOSK"),
    "untimed": lambda orders: some(orders, "at", pd.NaT, every=15),
    "repeats": with_copies,
    "duplicate:id": with_a_shared_id,
    "level:amount": in_another_unit,
    "rewritten": with_a_thinned_past,
}


@pytest.mark.parametrize("alert", FAULTS)
def test_an_alerts_query_returns_exactly_its_rows(spark, orders, begun, tmp_path, alert):
    state, (rows, wrong) = copied(begun, tmp_path), FAULTS[alert](orders)
    assert alert in ids(night(state, rows, LAST, **({"key": ["id"]} if alert == "duplicate:id" else {})))
    assert sorted(returned(spark, state, rows, tmp_path, alert).id) == sorted(wrong.id)


def returned(spark, state, rows, tmp_path, alert=None, period=""):
    """In their order. With no alert, it is the query of the period's own page."""
    spark.read.parquet(str(write(rows, tmp_path / "t"))).createOrReplaceTempView("monitored")
    found = spark.sql(code(state, "query", alert, period)).toPandas()
    spark.catalog.dropTempView("monitored")
    return found


@pytest.mark.parametrize(
    ("alert", "change", "size"),
    [
        ("level:amount", lambda values: values / 100, lambda values: values),
        ("length:note", lambda values: values + values, lambda values: -values.str.len()),
    ],
)
def test_a_shifted_days_query_returns_its_rows_with_the_furthest_first(
    spark, orders, begun, tmp_path, alert, change, size
):
    state, column, last = copied(begun, tmp_path), alert.partition(":")[2], on(orders, LAST)
    rows = orders.assign(**{column: orders[column].mask(last, change(orders[column]))})
    assert alert in ids(night(state, rows, LAST))
    found = returned(spark, state, rows, tmp_path, alert)
    assert sorted(found.id) == sorted(orders.id[last])
    assert size(found[column]).is_monotonic_increasing


def test_too_many_flagged_rows_lead_to_the_scores(spark, orders, begun, tmp_path):
    state, (rows, wrong) = copied(begun, tmp_path), some(orders, "amount", 1e6, every=30)
    summary = night(state, rows, LAST)
    assert ids(summary) == ["flagged"]
    found = returned(spark, state, rows, tmp_path, "flagged")
    assert len(found) == summary["periods"][-1]["flagged"]
    assert set(found.id) >= set(wrong.id)


def test_a_snapshots_query_returns_the_rows_that_are_newly_filled(spark, orders, tmp_path):
    state, table = tmp_path / "state", orders[["id", "amount"]][:2_000]
    for day, every in enumerate([4, 4, 2], 1):
        rows = table.assign(amount=table.amount.where(table.id % every == 0))[: 1_990 + day]
        summary = night(state, rows, f"2024-01-0{day}")
    assert ids(summary) == ["nulls:amount"]
    assert sorted(returned(spark, state, rows, tmp_path, "nulls:amount").id) == list(rows.dropna().id)


def test_a_days_page_returns_its_rows_from_a_view_if_spark_cannot_read_the_files(spark, orders, tmp_path):
    state, rows = tmp_path / "state", orders[orders["at"] >= "2024-01-20"]
    rows.to_parquet(tmp_path / "nanoseconds.parquet", index=False)
    monitor(spark, tmp_path / "nanoseconds.parquet", state, time_col="at", until="2024-01-31")
    assert sorted(returned(spark, state, rows, tmp_path, period=LAST).id) == list(rows.id[on(rows, LAST)])


def test_a_private_page_names_no_new_category_and_counts_the_values_instead(spark, orders, begun, tmp_path):
    state, (rows, wrong) = copied(begun, tmp_path), some(orders, "channel", "kiosk")
    night(state, rows, LAST, report_rows=0)
    assert not [each for each in state.rglob("*.html") if "kiosk" in each.read_text()]
    spark.read.parquet(str(write(rows, tmp_path / "t"))).createOrReplaceTempView("monitored")
    assert dict(spark.sql(code(state, "query")).collect())["kiosk"] == len(wrong)
    spark.catalog.dropTempView("monitored")


def test_a_catalog_table_is_named_in_its_query_and_a_week_is_judged_again(spark, tmp_path):
    def load(rows, folder):
        spark.read.parquet(str(write(rows, tmp_path / folder))).createOrReplaceTempView("`my orders`")

    weeks = events(days(63), lambda day: 30)[["at", "channel"]]
    last, state = on(weeks, "2024-02-26", "2024-03-03"), tmp_path / "state"
    load(weeks.assign(channel=weeks.channel.mask(last)), "broken")
    with pytest.raises(GateTripped):
        monitor(spark, "`my orders`", state, time_col="at", every="week", until="2024-03-04")
    assert spark.sql(code(state, "query", "nulls:channel")).count() == last.sum()
    load(weeks, "mended")
    assert typed(code(state, "redo", "nulls:channel")) == 0
    spark.catalog.dropTempView("`my orders`")
    assert "2024-02-26 is healthy" in (state / "periods/2024-02-26/report.html").read_text()


def test_a_folders_pages_lead_to_its_rows_and_judge_it_again_from_any_folder(
    spark, orders, tmp_path, monkeypatch
):
    def nested(rows):
        return rows.assign(geo=[{"code": each} for each in rows.pop(ODD)])

    def ids_of(query):
        return sorted(each.id for each in spark.sql(query).select("id").collect())

    monkeypatch.chdir(tmp_path)
    orders = orders[orders["at"] >= "2024-01-20"]
    rows, state = (
        pd.concat([orders[~on(orders, LAST)], broken(orders)[on(orders, LAST)]]),
        tmp_path / "it's a state",
    )
    last = rows[on(rows, LAST) & (rows.id > 0) & (rows.channel != "shop")]
    rows.loc[last.index[:3], "channel"] = "fax"
    folder = write(nested(rows), tmp_path / "the `orders`")
    channels = write(pd.DataFrame({"name": ["web", "app"]}), tmp_path / "channels")
    stated = {"rules": {"small": "amount < 2000 -- dollars"}, "references": {"channel": f"{channels}:name"}}
    where = "-id<0 AND channel != 'shop'"
    with pytest.raises(GateTripped):
        monitor(spark, folder, state.name, time_col="at", until="2024-01-31", where=where, **stated)

    monkeypatch.chdir("/")
    assert ids_of(code(state, "query", "nulls:geo.code")) == sorted(last.id)
    assert ids_of(code(state, "query", "rule:small", LAST)) == sorted(last.id[last.amount >= 2000])
    assert ids_of(code(state, "query", "orphan:channel")) == sorted(last.id[:3])
    page = (state / "periods" / LAST / "report.html").read_text()
    findings = re.findall(r"returns all (\d+) rows:</p>\s*<pre><code>(.*?)</code>", page, re.DOTALL)
    assert findings
    assert all(spark.sql(html.unescape(query)).count() == int(rows) for rows, query in findings)

    write(nested(orders.copy()), folder)
    assert typed(code(state, "redo", "rule:small", LAST)) == 0
    assert f"{LAST} is healthy" in (state / "periods" / LAST / "report.html").read_text()
    assert [each.name for each in (state / "periods").iterdir()] == [LAST]
