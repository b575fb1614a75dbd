import numpy as np
import pytest

from tests.table.shop import fitted, sales

TABLE = sales(2_000)
ROW = np.arange(len(TABLE))


def names(table):
    return fitted(table).fitted.row_names


def test_a_key_names_a_row_by_itself():
    assert names(TABLE) == ("order_id",)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("user_id", [f"u{row}@example.org" for row in ROW]),
        ("contact_id", [f"555-010-{row:04d}" for row in ROW]),
        ("account_number", 10**9 + ROW),
        ("who", TABLE["product"] + " " + TABLE.town),
    ],
)
def test_what_may_be_a_persons_own_never_names_a_row(name, values):
    assert name not in names(TABLE.drop(columns="order_id").assign(**{name: values}))


def test_several_columns_name_a_row_where_no_one_does():
    table = TABLE[["price"]].assign(store_id=ROW % 40, till_id=ROW // 40)
    assert names(table) == ("store_id", "till_id")


def test_a_key_still_names_a_row_where_some_rows_came_twice():
    table = sales(3_000)[["sold", "weight"]].assign(ticket=np.arange(3_000))
    assert fitted(table.iloc[np.arange(3_300) % 3_000]).fitted.row_names == ("ticket",)
