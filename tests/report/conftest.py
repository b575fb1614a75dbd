import shutil
from functools import cache

import pytest

from tests.report.tables import SCANS, SCORINGS


@pytest.fixture(scope="session")
def scanned(spark, tmp_path_factory):
    """From a table's name to the output folder of its scan, which is run once. Tests must not change it."""
    from sdcor_spark import scan, score

    folder = tmp_path_factory.mktemp("reports")

    @cache
    def output_of(name):
        make, options = (SCANS | SCORINGS)[name]
        table, output = folder / f"{name}.parquet", folder / name
        make().to_parquet(table, index=False)
        if name in SCANS:
            scan(spark, str(table), str(output), **options)
        else:
            score(spark, str(table), str(output_of("clean")), str(output), **options)
        return output

    return output_of


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test if what it opens asks for anything or logs anything."""
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda happened: events.append(str(happened)))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
    yield page
    page.close()
    assert events == []
