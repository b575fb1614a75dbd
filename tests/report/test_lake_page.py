import json
import re
import shlex
import shutil

import pytest

from sdcor_spark.job.cli import main
from tests.monitor.lakes import BEGUN, daily, night, stores
from tests.report.tables import MARKUP

ODD = f"../{MARKUP} $(date) #1"
LONG = "a_name_" + "x" * 150


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """One lake when it is healthy, and after two nights on which three of its tables broke."""
    folder = tmp_path_factory.mktemp("it's a lake")
    night(folder / "healthy", {"stores": stores(), ODD: daily(BEGUN), LONG: stores(), "old": stores()}, BEGUN)
    shutil.copytree(folder / "healthy", folder / "alerting")
    lake = {"stores": stores(30), ODD: daily(BEGUN + 2, broken=[BEGUN + 2]), LONG: stores()}
    night(folder / "alerting", lake, BEGUN + 1, include=["stores", "old"])
    night(folder / "alerting", lake, BEGUN + 2, owner=MARKUP)
    return folder


def test_a_healthy_lake_says_so_and_tells_how_each_table_is_watched(page, states):
    page.goto((states / "healthy/report.html").as_uri())
    assert page.inner_text("h1") == "Nothing needs attention in 4 tables."
    assert page.locator("#attention").count() == 0
    watched = page.locator("#tables .watched").all_inner_texts()
    assert [each.splitlines()[0] for each in watched] == ["Each day, by at", *["As a snapshot"] * 3]


def test_the_new_fault_leads_and_the_keyboard_reaches_its_table(page, states):
    page.goto((states / "alerting/report.html").as_uri())
    assert page.inner_text("h1") == "3 of 4 tables need attention."
    assert page.locator("#attention h3").all_inner_texts() == [ODD, "old", "stores"]
    assert "amount is null in 100% of the rows" in page.inner_text("#attention li li")
    assert page.locator("img, script").count() == 0
    page.keyboard.press("Tab")
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "2024-01-12" in page.inner_text("h1")


@pytest.mark.parametrize("name", ["healthy", "alerting"])
def test_the_page_fits_a_desktop_and_a_phone_in_either_theme(page, states, name):
    page.goto((states / name / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    backgrounds = set()
    for width, theme in ((1280, "light"), (830, "light"), (360, "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        backgrounds.add(page.evaluate("getComputedStyle(document.querySelector('#tables')).backgroundColor"))
    assert len(backgrounds) == 2
    assert not re.findall(r"\b(?:nan|inf|None)\b", page.content())


def test_the_commands_on_the_page_accept_its_alerts(page, states, tmp_path):
    state = states / "alerting"
    shutil.copytree(state, tmp_path / "kept")
    try:
        page.goto((state / "report.html").as_uri())
        for command in page.locator("#attention pre").all_text_contents():
            assert main(shlex.split(command)[1:]) == 0
        page.reload()
        assert page.inner_text("h1") == "Nothing needs attention in 3 tables."
        assert page.locator(".legend > span").all_inner_texts() == ["Accepted: 2", "Healthy: 1"]
        assert json.loads((state / "summary.json").read_text())["alerts"] == []
    finally:
        shutil.rmtree(state)
        shutil.copytree(tmp_path / "kept", state)
