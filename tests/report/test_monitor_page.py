import re
from datetime import date

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from benchmarks.replay import nulled
from sdcor_spark import GateTripped, accept, monitor
from tests.monitor.orders import orders
from tests.report.tables import MARKUP


@pytest.fixture(scope="module")
def state(spark, tmp_path_factory):
    """Three weeks of a shop, with a column that is null on the last day, and an early day loaded twice."""
    folder, rows = tmp_path_factory.mktemp("monitored"), orders(days=23)
    rows = rows.rename_columns([MARKUP if name == "customer" else name for name in rows.column_names])
    first = rows["day"].index(rows["day"][-1]).as_py()
    (folder / "orders").mkdir()
    pq.write_table(rows.filter(pc.equal(rows["day"], date(2024, 1, 10))), folder / "orders/again.parquet")
    pq.write_table(rows[:first], folder / "orders/past.parquet")
    pq.write_table(nulled(MARKUP)(rows[first:]), folder / "orders/last.parquet")
    with pytest.raises(GateTripped):
        monitor(spark, folder / "orders", folder / "state", time_col="day", until="2024-01-24")
    return folder / "state"


def test_the_page_leads_with_the_alert_and_marks_it_outside_its_band(page, state):
    page.goto((state / "report.html").as_uri())
    assert page.inner_text("h1") == "2024-01-23 has 1 alert."
    assert f"{MARKUP} is null in 100% of the rows" in page.inner_text("#verdict li")
    assert page.locator("img, script").count() == 0
    cause, rows = page.locator("#measures figure").all()[:2]
    mark, band = (cause.locator(each).bounding_box() for each in ("path.alert", "path.band"))
    assert mark["y"] + mark["height"] < band["y"]
    assert "Row count" in rows.inner_text()
    assert rows.locator("path.alert title").text_content().startswith("2024-01-10")


def test_an_incident_of_the_past_is_marked_as_set_aside(page, state):
    page.goto((state / "report.html").as_uri())
    assert page.locator(".strip .set_aside").count() == 1
    assert re.fullmatch(
        r"2024-01-10, \d+ rows: row count, duplicate rows.*", page.inner_text("#set-aside li")
    )


def test_the_page_fits_a_desktop_and_a_phone_with_no_broken_number(page, state):
    page.goto((state / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert not re.findall(r"\b(?:nan|inf|None)\b", page.content())


def test_a_day_links_to_its_findings_and_the_verdict_follows_an_acceptance(page, state):
    accept(None, state)
    page.goto((state / "report.html").as_uri())
    accept(None, state, undo=True)
    assert page.inner_text("h1") == "2024-01-23 was accepted, and nothing needs attention."
    page.click("#periods a")
    assert page.url.endswith("periods/2024-01-23/report.html")
    assert "rows" in page.inner_text("h1")
