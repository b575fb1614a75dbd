import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.replay import nulled, replaced, scaled
from sdcor_spark import InputError, accept
from tests.monitor.orders import DAY, TODAY, said

pytestmark = pytest.mark.usefixtures("no_pages")


def statuses(summary):
    return [each["status"] for each in summary["periods"] if each["rows"]]


def test_a_change_of_unit_alerts_until_it_is_accepted_and_again_once_that_is_undone(shop):
    replay = shop(scaled("weight", 1 / 60))
    model = replay.run(TODAY)["model"]
    summary = replay.run(TODAY + 30 * DAY)
    assert said(summary) == [("level", "weight")] * 26
    assert summary["model"] == model

    assert accept(None, replay.folder, period=(TODAY + 29 * DAY).date())["accepted"] == ["2024-03-14"]
    summary = replay.run(TODAY + 40 * DAY)
    assert said(summary) == []
    assert summary["model"] != model
    back = replay.fork(replay.folder.with_name("back"))
    assert said(back.run(TODAY + 41 * DAY)) == [("level", "weight")]

    summary = accept(None, replay.folder, undo=True)
    assert said(summary) == [("level", "weight")] * 8
    assert summary["model"] == model
    assert said(replay.run(TODAY + 41 * DAY)) == [("level", "weight")]


@pytest.mark.parametrize(
    "fault",
    [
        nulled("amount"),
        lambda rows: rows.drop_columns(["amount"]),
        lambda rows: rows.filter(pa.array(rows["store"].to_pandas() != "south")),
    ],
    ids=["nulls", "schema", "category"],
)
def test_an_accepted_change_stays_quiet(shop, fault):
    replay = shop(fault)
    assert len(replay.run(TODAY + DAY)["alerts"]) == 1
    assert accept(None, replay.folder)["alerts"] == []
    assert said(replay.run(TODAY + 10 * DAY)) == []


def test_accepting_a_holiday_does_not_excuse_the_next_empty_day(shop):
    replay = shop(lambda rows: rows[:0])
    replay.run(TODAY + DAY)
    accept(None, replay.folder)
    replay.fault = None
    assert said(replay.run(TODAY + 2 * DAY)) == []
    replay.fault = lambda rows: rows[:0]
    assert said(replay.run(TODAY + 3 * DAY)) == [("rows", None)]


def test_an_accepted_alert_id_is_quiet_for_good_and_no_other(shop):
    replay = shop(nulled("customer"))
    replay.run(TODAY + DAY)
    with pytest.raises(InputError, match="Did you mean 'nulls:customer'"):
        accept(None, replay.folder, finding="nulls:custome")
    assert accept(None, replay.folder, finding="nulls:customer")["alerts"] == []
    replay.fault = lambda rows: nulled("customer")(nulled("store")(rows))
    assert said(replay.run(TODAY + 2 * DAY)) == [("nulls", "store")]


def refunds(rows):
    amount = rows["amount"].to_numpy()
    return replaced(rows, "amount", pa.array(np.where(np.arange(len(rows)) % 30, amount, -amount)))


def test_broken_rows_beside_good_ones_alert_until_their_finding_is_accepted(shop):
    replay = shop(refunds)
    summary = replay.run(TODAY + 7 * DAY)
    assert said(summary) == [("flagged", None)] * 6
    assert "negative:amount" in summary["alerts"][0]["text"]
    assert accept(None, replay.folder, finding="negative:amount")["alerts"] == []
    [line] = replay.run(TODAY + 8 * DAY)["periods"]
    assert line["status"] == "healthy"
    assert line["flagged"] < 3
    accept(None, replay.folder, undo=True)
    assert said(replay.run(TODAY + 9 * DAY)) == [("flagged", None)]


def beside(change):
    def fault(rows):
        more = replaced(rows, "order_id", pa.array(rows["order_id"].to_numpy() + 50_000))[: len(rows) // 3]
        more = replaced(
            more,
            "customer",
            pa.array([f"c{7 * each}" for each in more["order_id"].to_pylist()], pa.string()),
        )
        return pa.concat_tables([rows, change(more)])

    return fault


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: replaced(rows, "store", pa.array(np.full(len(rows), "west"), pa.string())),
        lambda rows: scaled("weight", 3)(scaled("amount", 2)(rows)),
    ],
    ids=["a new store", "a new cluster"],
)
def test_a_new_segment_beside_the_old_ones_becomes_normal_by_lasting(shop, change):
    found = statuses(shop(beside(change)).run(TODAY + 10 * DAY))
    assert found == [*["alerted"] * 2, "lasted", *["healthy"] * 6]


@pytest.mark.parametrize(("filler", "settles"), [(None, True), (-999.0, False)], ids=["values", "a filler"])
def test_nulls_that_give_way_to_real_values_become_normal_by_lasting(shop, filler, settles):
    def fault(rows):
        values = rows["discount"].to_numpy()
        real = np.random.default_rng(len(rows)).normal(5, 1, len(rows))
        return replaced(rows, "discount", pa.array(np.where(np.isnan(values), filler or real, values)))

    found = statuses(shop(fault).run(TODAY + 4 * DAY))
    assert found == (["alerted", "alerted", "lasted", "healthy"] if settles else ["alerted"] * 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"undo": True}, "no acceptance to undo"),
        ({"period": "2024-05-01"}, "not among the periods judged lately: 2024-02-13"),
        ({"period": "yesterday"}, "must be like 2026-03-01"),
        ({"undo": True, "period": "2024-02-13"}, "takes no --period"),
    ],
)
def test_an_acceptance_that_means_nothing_is_refused(shop, options, message):
    with pytest.raises(InputError, match=message):
        accept(None, shop().folder, **options)


def test_accepting_one_alert_leaves_the_other_open_and_teaches_the_model_nothing(shop):
    replay = shop(lambda rows: nulled("customer")(scaled("weight", 60)(rows)))
    both = said(replay.run(TODAY + DAY))
    assert sorted(both) == [("level", "weight"), ("nulls", "customer")]
    model = replay.run(TODAY + 2 * DAY)["model"]
    with pytest.raises(InputError, match="no alert 'nulls:costumer'"):
        accept(None, replay.folder, alert="nulls:costumer")

    summary = accept(None, replay.folder, period=TODAY.date(), alert="nulls:customer")
    assert (summary["accepted"], said(summary)) == (["nulls:customer on 2024-02-14"], [("level", "weight")])
    summary = replay.run(TODAY + 3 * DAY)
    assert (said(summary), summary["model"]) == ([("level", "weight")], model)

    assert said(accept(None, replay.folder, undo=True)) == both
    assert pd.read_parquet(replay.folder / "history").query("measure == 'nulls'").alert.count() == 3
