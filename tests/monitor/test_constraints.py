import numpy as np
import pandas as pd
import pytest

from sdcor_spark import InputError, accept
from tests.monitor.nights import days, events, ids, night, on, text

pytestmark = pytest.mark.usefixtures("no_pages")

DATES = days(12)


@pytest.fixture
def table():
    rows = events(DATES)
    return rows.assign(id=np.arange(len(rows)))


def doubled(table, day):
    """One row of that day takes the id of the next."""
    first = np.flatnonzero(on(table, day))[0]
    return table.assign(id=table.id.mask(table.index == first, table.id + 1))


def flagged(state, day):
    rows = pd.read_parquet(state / f"periods/{day:%Y-%m-%d}/scores")
    return rows.assign(kinds=[[reason["kind"] for reason in each] for each in rows.outlier_reasons])


def test_one_doubled_key_alerts_and_flags_both_rows_until_it_is_mended(tmp_path, table):
    assert ids(night(tmp_path, table, DATES[-2], key=["ID"])) == []
    summary = night(tmp_path, doubled(table, DATES[-1]), DATES[-1])
    assert ids(summary) == ["duplicate:id"]
    assert (
        text(summary) == f"The key id is not unique: it is shared in 2 of {on(table, DATES[-1]).sum()} rows."
    )
    rows = flagged(tmp_path, DATES[-1])
    assert sum("duplicate" in each for each in rows.kinds) == 2
    assert len(rows) == summary["periods"][-1]["flagged"]
    assert ids(night(tmp_path, table, DATES[-1])) == []


def test_an_update_that_doubles_a_key_in_a_judged_day_alerts(tmp_path, table):
    night(tmp_path, table, DATES[-2], key=["id"])
    [alert] = night(tmp_path, doubled(table, DATES[3]), DATES[-1])["alerts"]
    assert (alert["id"], alert["period"]) == ("duplicate:id", "2024-01-04")


def test_a_key_can_be_stated_later_and_be_warned_of_muted_or_ignored(tmp_path, table):
    table = doubled(table, DATES[-1])
    assert ids(night(tmp_path, table, DATES[-1])) == []
    assert ids(night(tmp_path, table, DATES[-1], key=["id"])) == ["duplicate:id"]
    assert ids(night(tmp_path, table, DATES[-1], ignore="duplicate:id")) == []
    summary = night(tmp_path, table, DATES[-1], ignore="none", warn="duplicate")
    assert (ids(summary), [each["id"] for each in summary["warnings"]]) == ([], ["duplicate:id"])
    assert accept(None, tmp_path, finding="duplicate:id")["warnings"] == []


def test_a_breach_that_lasts_never_becomes_normal_and_the_model_goes_on_learning(tmp_path, table):
    table["id"] //= 2
    summaries = [night(tmp_path, table, day, key=["id"]) for day in DATES[-4:]]
    assert [ids(each) for each in summaries] == [["duplicate:id"]] * 4
    assert {each["alerts"][0]["since"] for each in summaries} == {"2024-01-09"}
    assert len({each["model"] for each in summaries}) == 4


def test_rows_with_no_key_are_no_duplicates_and_a_dropped_key_is_an_alert(tmp_path, table):
    table["id"] = table.id.mask(table.id % 10 == 0)
    assert ids(night(tmp_path, table, DATES[-2], key=["id"])) == []
    assert set(ids(night(tmp_path, table.drop(columns="id"), DATES[-1]))) == {"schema:id", "unchecked"}


def test_an_ignored_finding_flags_no_row_and_an_id_of_no_column_is_refused(tmp_path, table):
    with pytest.raises(InputError, match="names no column"):
        night(tmp_path, table, DATES[-1], ignore="negative:amont")
    table.loc[on(table, DATES[-1]) & (table.id % 25 == 0), "amount"] *= -1
    assert ids(night(tmp_path, table, DATES[-1])) == ["flagged"]
    assert ids(night(tmp_path, table, DATES[-1], ignore="negative:amount")) == []
    assert (flagged(tmp_path, DATES[-1]).amount > 0).all()


def test_an_arrow_table_takes_no_rule(tmp_path, table):
    with pytest.raises(InputError, match="need a DataFrame"):
        night(tmp_path, table, DATES[-1], rules={"paid": "amount > 0"})
