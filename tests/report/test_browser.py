import json
import re

import pytest

from sdcor_spark.report.page.render import render
from tests.report.in_memory import report_of
from tests.report.tables import DOLLARS, LONG, MARKUP, QUOTED, SCANS, SCORINGS
from tests.table import shop

TEXT_AND_GROUND = """() => [...document.querySelectorAll('main :not(svg, svg *)')]
  .filter(each => [...each.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim()))
  .map(each => {
    const ground = element => element ? getComputedStyle(element).backgroundColor : 'rgb(255, 255, 255)';
    let behind = each;
    while (ground(behind) == 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    return [getComputedStyle(each).color, ground(behind)];
  })"""
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    if (texts.currentNode.parentElement.closest('pre')) continue;
    for (const word of texts.currentNode.data.matchAll(/[A-Z]?[a-z]+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def luminance(colour):
    """As WCAG defines it."""
    parts = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (
        each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in parts
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.fixture
def opened(page, scanned):
    def open_report(name):
        page.goto((scanned(name) / "report.html").as_uri())
        return page

    return open_report


@pytest.mark.parametrize("name", [*SCANS, *SCORINGS])
def test_every_report_fits_a_desktop_and_a_phone_with_no_broken_number(opened, name):
    page = opened(name)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert not re.findall(r"\b(?:nan|inf|None(?! of))\b|e\+30", page.content())


def test_a_clean_table_is_told_from_the_verdict_down_to_the_fit(opened, scanned):
    page, summary = opened("clean"), json.loads((scanned("clean") / "summary.json").read_text())
    parts = page.locator("header, section").evaluate_all("parts => parts.map(part => part.id)")
    assert parts == ["verdict", "unchecked", "findings", "top", "scores", "normal", "accuracy", "fit"]
    assert page.inner_text("h1").startswith(f"{summary['flagged']} of 6,000 rows")
    assert "amount is far above its usual range" in page.inner_text("#findings summary")
    first = page.inner_text("#top tbody tr")
    assert "A-70000" in first
    assert "amount is 9412.75; rows like it have about" in first
    assert page.inner_text("#blamed tr").split() == ["amount", str(blamed := summary["blamed"]["amount"])]
    assert 12 <= blamed <= 12 + 0.001 * 6000  # the planted rows, and the tails' budget
    assert page.locator(".sizes tbody tr").count() == 3
    assert page.text_content(".pin") == "1"
    assert f"area {summary['auroc']:.3f}" in page.inner_text("#accuracy")
    assert "wrong is the label" in page.inner_text("#unchecked")


def test_the_verdict_names_the_biggest_problem_and_leads_to_its_rows_by_keyboard(opened):
    page = opened("clean")
    assert "The biggest problem: amount is far above its usual range " in page.inner_text("h1")
    for _ in page.locator("#verdict a").all():
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    finding = page.locator(".finding:target")
    assert finding.locator("th").all_inner_texts() == ["Row", "Value", "Expected"]
    key, value, expected = finding.locator("tbody tr").first.locator("td").all_inner_texts()
    assert (key.split(), value, expected[:5]) == (["order_id", "A-70000"], "9412.75", "about")
    finding.locator("pre").click()
    assert page.evaluate("getSelection().toString()").strip() == finding.locator("pre").text_content()
    finding.locator("summary").press("Enter")
    assert not finding.locator("pre").is_visible()


@pytest.mark.parametrize("name", ["messy", "drifted"])
def test_every_link_of_the_verdict_leads_to_something_that_shows(opened, name):
    page = opened(name)
    targets = page.locator("#verdict a").evaluate_all("links => links.map(link => link.hash)")
    assert targets
    assert all(page.locator(f"{target}:not(details:not([open]))").is_visible() for target in targets)


@pytest.mark.parametrize(
    ("scheme", "media", "is_dark"),
    [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)],
)
def test_all_text_can_be_read_in_each_theme_and_paper_stays_light(opened, scheme, media, is_dark):
    page = opened("messy")
    page.emulate_media(color_scheme=scheme, media=media)
    pairs = [tuple(map(luminance, pair)) for pair in page.evaluate(TEXT_AND_GROUND)]
    assert {text > ground for text, ground in pairs} == {is_dark}
    assert min((max(pair) + 0.05) / (min(pair) + 0.05) for pair in pairs) >= 4.5


def test_printing_shows_what_is_folded(opened):
    page, shows = opened("messy"), "all => all.map(each => each.checkVisibility())"
    assert not all(page.locator("pre, tr").evaluate_all(shows))
    page.emulate_media(media="print")
    assert all(page.locator("pre, tr").evaluate_all(shows))


def test_on_a_phone_no_word_of_a_name_is_broken(page):
    names = {"price": "averagePricePerRoomNight", "total": "previous_bookings_not_canceled_total"}
    table = shop.orders(2000)
    table.loc[:3, "price"], table.loc[4:6, "total"] = -5, 999_999
    page.set_viewport_size({"width": 360, "height": 800})
    page.set_content(render(report_of(table.rename(columns=names))))
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert all(name in page.inner_text("#verdict") for name in names.values())
    assert page.evaluate(BROKEN_WORDS) == []


def test_only_a_private_page_warns_of_the_folder_beside_it(opened):
    assert "scores/ holds every row of the table" in opened("private").inner_text("#private")
    assert opened("clean").locator("#private").count() == 0


def test_a_mistyped_value_is_not_blamed_on_its_neighbours_too(opened):
    assert "items is" not in opened("clean").inner_text("#top tbody tr")


def test_markup_in_names_and_values_stays_text(opened):
    page = opened("messy")
    text = page.inner_text("main")
    assert all(name in text for name in (MARKUP, DOLLARS, QUOTED, LONG[:40], LONG[-20:]))
    assert LONG[:200] not in page.inner_text("#top")
    assert page.locator("img, script").count() == 0


def test_a_messy_table_names_what_needs_attention(opened):
    page = opened("messy")
    assert "is missing; it almost never is" in page.inner_text("#findings")
    assert ": -Infinity" in page.inner_text("#verdict")
    assert "is infinite; rows like it" in page.inner_text("#top")


def test_a_table_with_nothing_flagged_says_so_and_lists_no_rows(opened):
    page = opened("calm")
    assert page.inner_text("h1") == "None of 2,000 rows is flagged as unusual, and nothing needs attention."
    assert page.locator("#top, #blamed").count() == 0


def test_a_wide_table_keeps_most_columns_behind_a_click(opened):
    page = opened("wide")
    assert page.locator(".profile tbody tr:visible").count() == 8
    page.click("#normal summary")
    assert page.locator(".profile tbody tr:visible").count() == 200


def test_one_column_is_mapped_in_its_own_units(opened):
    page = opened("one_column")
    assert "temperature" in page.inner_text("#map .x-label")
    assert "20" in page.locator("#map text").all_text_contents()


def test_a_grouped_model_shows_groups_and_not_clusters(opened):
    page = opened("grouped")
    assert "Cluster" not in page.inner_text("main")
    assert page.inner_text("#groups tbody tr").split()[:3] == ["Store", "3", "5"]
    assert "10 rows from small or new groups" in page.inner_text("#groups")


def test_drift_is_in_the_verdict_and_has_a_section(opened):
    page = opened("drifted")
    assert "The column distance has changed" in page.inner_text("#verdict")
    assert "distance: its" in page.inner_text("#drift")


def test_a_method_with_no_reasons_still_names_the_odd_value(opened):
    assert "amount is 9412.75" in opened("no_reasons").inner_text("#top tbody tr")


def test_an_empty_table_is_not_called_fine(opened):
    assert opened("empty").inner_text("h1") == "The table has no rows, so nothing was checked."
