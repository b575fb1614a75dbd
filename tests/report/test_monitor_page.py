"""The monitor's pages in a browser, and the commands that they print. No test here needs a JVM."""

import json
import re
import shutil

import pandas as pd
import pyarrow as pa
import pytest

import sdcor_spark
from sdcor_spark import GateTripped, accept
from sdcor_spark.job.options import Reading
from sdcor_spark.job.reporting import rebuild
from sdcor_spark.monitoring.tables.sources import ArrowSource
from sdcor_spark.monitoring.tables.spark_source import SparkSource
from sdcor_spark.phases import Phases
from tests.monitor.nights import days, events, ids, night, on
from tests.report.monitors import LAST, ODD, SEGMENT, broken, copied, printed, shop, show, typed

NULLS = f"nulls:{ODD}"


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    state = tmp_path_factory.mktemp("healthy") / "state"
    night(state, shop(), "2024-01-27")
    assert ids(night(state, shop(), "2024-01-28")) == []
    return state


@pytest.fixture(scope="module")
def alerting(healthy, tmp_path_factory):
    state = copied(healthy, tmp_path_factory.mktemp("alerting"))
    assert ids(night(state, broken(shop()), LAST)) == [NULLS, NULLS, "level:amount"]
    return state


@pytest.fixture(scope="module")
def accepted(alerting, tmp_path_factory):
    state = copied(alerting, tmp_path_factory.mktemp("accepted"))
    accept(None, state)
    return state


@pytest.fixture(scope="module")
def hourly(tmp_path_factory):
    state, table = tmp_path_factory.mktemp("hourly") / "state", events(days(4), lambda day: 2_400)
    table.loc[table["at"].dt.floor("h") == "2024-01-04 14:00", "amount"] = None
    for hour in (13, 15):
        night(state, table, "2024-01-04", every="hour", until=f"2024-01-04T{hour}")
    return state


@pytest.fixture
def own(alerting, tmp_path):
    """The alerting state, for a test that changes it. Its pages name its folder, so it is put back after."""
    saved = copied(alerting, tmp_path)
    yield alerting
    shutil.rmtree(alerting)
    saved.rename(alerting)


def verdicts(page, state):
    """Each day's status on its own page, once the overview, its summary and the history are seen to agree."""
    show(page, state)
    cells = page.eval_on_selector_all(".sheet a[href]", "all => all.map(a => [a.title, a.classList[1]])")
    history = pd.read_parquet(state / "history").groupby("period").status.first()
    for day, status in cells:
        summary = json.loads((state / "periods" / day / "summary.json").read_text())
        assert show(page, state, day).startswith(day)
        assert page.get_attribute("#verdict", "class") == status == summary["status"] == history[day]
        assert sorted(page.locator(".alert h2").all_text_contents()) == sorted(
            each["text"] for each in summary["alerts"]
        )
    return [status for _, status in cells]


def test_the_newest_and_worst_alert_comes_first_and_leads_to_its_chart(page, alerting):
    assert show(page, alerting) == f"The run up to {LAST} found 3 alerts."
    first, second = page.locator("#verdict li").all_inner_texts()
    assert first.startswith(f"{LAST} and 1 earlier day: {ODD} is null in 100% of the rows")
    assert f"100 times too high where region is {SEGMENT}" in second
    assert page.locator("img, script").count() == 0
    assert page.locator("#columns .when").all_inner_texts() == [
        f"alert on {LAST}",
        f"alert on {LAST}, and 1 before",
    ]
    page.click("#verdict li:nth-child(2) a")
    page.wait_for_load_state()
    assert page.inner_text(":target figcaption") == "Typical value of amount"
    dot, band = (page.locator(f":target path.{each}").last.bounding_box() for each in ("alerted", "band"))
    assert 0 < dot["y"] < band["y"] < page.viewport_size["height"]


def test_a_day_has_its_date_its_alerts_above_its_findings_and_a_way_back(page, alerting):
    show(page, alerting)
    page.click("#periods a:has-text('too high')")
    page.wait_for_load_state()
    assert (page.title(), page.inner_text("h1")) == (
        f"{LAST}: alert · an Arrow table",
        f"{LAST} has 2 alerts.",
    )
    assert page.inner_text(":target h2").startswith("amount is about 100 times too high")
    assert page.inner_text("#verdict li").startswith(f"{ODD} is null in 100%")
    assert page.locator("#verdict ~ #findings").count() == 1
    assert not re.search("needs attention|Every row", page.inner_text("main"), re.IGNORECASE)
    assert "Every flagged row and its score is in scores/" in page.inner_text("#top")
    page.click("nav a")
    page.wait_for_load_state()
    assert page.url == (alerting / "report.html").as_uri()
    assert show(page, alerting, "2024-01-28") == "2024-01-28 is healthy."


def test_a_healthy_table_says_so_and_shows_what_was_set_aside(page, healthy):
    assert show(page, healthy) == "2024-01-28 is healthy, and nothing needs attention."
    assert page.locator("pre, .alert").count() == 0
    assert page.get_attribute(".sheet .set_aside", "title") == "2024-01-10"
    assert re.fullmatch(r"2024-01-10, \d+ rows: row count, duplicate.*", page.inner_text("#set-aside li"))


def test_the_printed_commands_accept_one_alert_and_undo_that_and_every_page_follows(page, own):
    show(page, own)
    assert typed(printed(page, "#alert-1 .accept")) == 0
    assert verdicts(page, own) == ["healthy", "healthy", "accepted", "alerted"]
    assert show(page, own, LAST) == f"{LAST} has 1 alert."
    assert page.inner_text("#verdict li").startswith("amount is")

    assert typed(printed(page, ".accept")) == 0
    assert show(page, own) == f"{LAST} was accepted, and nothing needs attention."
    show(page, own, "2024-01-29")
    assert page.locator(".undo").count() == 0, "It would undo the acceptance of another day."
    for day in (LAST, "2024-01-29"):
        show(page, own, day)
        assert typed(printed(page, ".undo")) == 0
    assert verdicts(page, own) == ["healthy", "healthy", "alerted", "alerted"]


def test_the_printed_mute_shows_on_the_pages_and_a_warning_is_no_alert(page, own):
    show(page, own)
    assert typed(printed(page, "#alert-1 .mute")) == 0
    night(own, broken(shop()), LAST, warn="level")
    assert show(page, own) == f"{LAST} has no alert, but 1 incident is open."
    assert page.inner_text("#accepted li") == f"{NULLS} is muted when it is high, for good."
    assert verdicts(page, own) == ["healthy", "healthy", "healthy", "warned"]
    show(page, own, "2024-01-29")
    assert re.match(r"Nulls in <img.* Muted\s+100%\s+0% to", page.inner_text(".readings tr:has(.muted)"))


def test_the_printed_call_judges_a_mended_day_again_and_no_new_one(page, own):
    show(page, own, "2024-01-29")
    mended = shop().assign(amount=broken(shop()).amount)
    names = {"sdcor_spark": sdcor_spark, "table": pa.Table.from_pandas(mended)}
    with pytest.raises(GateTripped) as gate:
        exec(printed(page, ".redo"), names)
    assert ids(gate.value.summary) == ["level:amount"]
    assert verdicts(page, own) == ["healthy", "healthy", "healthy", "alerted"]


def test_a_changed_past_shows_on_each_of_its_days_until_it_is_accepted(page, healthy, tmp_path):
    state, table = copied(healthy, tmp_path), shop()
    lost = on(table, "2024-01-27", "2024-01-28") & (table.channel == "web")
    assert ids(night(state, table[~lost], "2024-01-29")) == ["rewritten"]
    assert show(page, state, "2024-01-27") == "2024-01-27 has 1 alert."
    day = on(table, "2024-01-28")
    assert page.inner_text(".changes tbody tr").split() == [
        "2024-01-28",
        f"{day.sum()}",
        f"{(day & ~lost).sum()}",
    ]
    assert typed(printed(page, ".accept")) == 0
    assert show(page, state, "2024-01-27") == "2024-01-27 was accepted."
    assert typed(printed(page, ".undo")) == 0
    assert show(page, state, "2024-01-28") == "2024-01-28 has 1 alert."
    night(state, table, "2024-01-29")
    assert verdicts(page, state) == ["healthy"] * 3


def test_an_empty_day_has_a_page_and_a_pruned_one_has_no_link(page, healthy, tmp_path):
    state, table = copied(healthy, tmp_path), shop()
    table = table[~on(table, "2024-01-29")]
    night(state, table, "2024-01-29", keep_periods=2)
    night(state, table, "2024-01-29", redo="2024-01-29")
    assert verdicts(page, state) == ["healthy", "alerted"]
    assert page.inner_text("#verdict li").startswith("The day has no rows")


def test_the_commands_on_a_days_page_follow_a_state_that_has_moved(page, accepted):
    show(page, accepted, "2024-01-27")
    assert repr(str(accepted)) in printed(page, ".redo")


def test_a_table_with_no_time_column_has_a_page_for_each_run(page, tmp_path):
    table = events(days(1), lambda day: 1_000).drop(columns="at")
    for day, rows in zip(days(3), (table, table, table[:400]), strict=True):
        night(tmp_path, rows, day)
    assert show(page, tmp_path) == "2024-01-04T000000 has 1 alert."
    assert typed(printed(page, ".accept")) == 0
    assert verdicts(page, tmp_path) == ["healthy", "healthy", "accepted"]


def test_a_private_state_shows_no_value_on_any_page(own):
    def pages():
        return "".join(each.read_text() for each in own.rglob("*.html")).lower()

    values = ["env:home", *broken(shop()).nlargest(1, "amount")["at"].dt.strftime("%H:%M:%S")]
    assert all(each in pages() for each in values)
    night(own, broken(shop()), LAST, report_rows=0)
    assert "for one value of region" in (own / "periods" / LAST / "report.html").read_text()
    # A segment with a third of the rows is no secret of any one row, and may be named as the typical one.
    shown = re.sub(r'<section id="normal">.*?</section>', "", pages(), flags=re.DOTALL)
    assert not [each for each in values if each in shown]


@pytest.mark.parametrize("is_folder", [True, False])
def test_a_command_keeps_a_folders_options_and_no_secret(page, own, tmp_path, monkeypatch, is_folder):
    options = {
        "sep": ";",
        "password": "two words",
        "auth" if not is_folder else "fs.s3a.secret.key": "hunter2",
    }
    source = tmp_path if is_folder else "jdbc:postgresql://me:hunter2@127.0.0.1/shop"
    monkeypatch.setattr(
        ArrowSource, "origin", SparkSource(None, source, Reading(options=options), Phases()).origin
    )
    night(own, broken(shop()), LAST)
    show(page, own, LAST)
    assert not re.search("words|hunter2", page.content())
    assert ("'sep=;'" in printed(page, ".redo")) == is_folder
    assert "put yours in place of ***" in page.inner_text("#alert-1")


def test_a_day_keeps_its_verdict_if_its_report_is_drawn_again_or_damaged(page, own):
    rebuild(own / "periods" / LAST)
    assert show(page, own, LAST) == f"{LAST} has 2 alerts."
    rebuild(own / "periods" / LAST, report_rows=0)
    assert "times too high" not in (own / "periods" / LAST / "report.html").read_text()
    (own / "periods" / LAST / "report.json").write_text('{"top": 1}')
    accept(None, own)
    assert show(page, own, LAST) == f"{LAST} was accepted."


def test_the_keyboard_reaches_an_alert_and_reads_its_chart_at_any_day(page, alerting):
    show(page, alerting)
    for key in ("Tab", "Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    assert re.fullmatch(rf"{LAST}: 100%, expected 0% to [\d.]+% \(alert\)", page.input_value(":focus"))
    cursor, dot = (page.locator(f"#alert-1 path.{each}").first for each in ("cursor", "alerted"))
    page.keyboard.press("ArrowUp")
    centres = [box["x"] + box["width"] / 2 for box in (cursor.bounding_box(), dot.bounding_box())]
    assert centres[0] == pytest.approx(centres[1], abs=1)
    page.keyboard.press("ArrowUp")
    assert re.fullmatch(r"2024-01-28: 0%, expected 0% to [\d.]+%", page.input_value(":focus"))


def test_a_charts_figures_are_those_of_the_history(page, alerting):
    show(page, alerting)
    counts = pd.read_parquet(alerting / "history").query("measure == 'rows'")
    expected = [
        f"{each.period}: {each.value:.0f}, expected {each.low:.0f} to {each.high:.0f}"
        for each in counts.itertuples()
    ]
    read = page.locator("#measures select").first.locator("option").all_text_contents()
    assert [each.removesuffix(" (set aside)") for each in read] == expected


@pytest.mark.parametrize(("name", "period"), [("alerting", "2024-01-29"), ("hourly", "2024-01-04T14")])
def test_a_finger_opens_the_period_that_it_touches(browser, request, name, period):
    with browser.new_context(viewport={"width": 360, "height": 700}, has_touch=True) as phone:
        page = phone.new_page()
        show(page, request.getfixturevalue(name))
        cell = page.locator(f".sheet [title='{period}']")
        assert min(cell.bounding_box()["width"], cell.bounding_box()["height"]) >= 32
        cell.tap(position={"x": 3, "y": 3})
        page.wait_for_url(f"**/{period}/report.html")
        assert page.inner_text("h1") == f"{period} has 1 alert."


# The least contrast between any of the monitor's text and what lies behind it, as WCAG counts it.
_LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = colours => {
    for (const each of colours) { pen.fillStyle = each; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = each => each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
  return Math.min(...[...document.querySelectorAll("h1, a, select, pre, .badge, .when, .note")].map(each => {
    const ratio = light([getComputedStyle(each).color]) / light(behind(each));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.mark.parametrize("name", ["healthy", "alerting", "accepted", "hourly"])
def test_the_pages_fit_a_phone_and_can_be_read_in_the_dark(page, request, name):
    state = request.getfixturevalue(name)
    for period in (None, max((state / "periods").iterdir()).name):
        show(page, state, period)
        assert not re.findall(r"\b(?:nan|inf|None(?!, table))\b", page.inner_text("main"))
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        grounds = set()
        for width, theme in ((1280, "light"), (360, "dark")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=theme)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(_LEAST_CONTRAST) >= 4.5
            grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(grounds) == 2
