import re
from importlib.util import find_spec

import pytest

from docs import write_reference
from sdcor_spark.local import load_model
from tests.examples import ROOT, blocks, put_inputs

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES_WITHOUT_BENCHMARKS = [page for page in PAGES if "benchmarks" not in page.read_text(encoding="utf-8")]
FLAG = r"(?<![\w-])--[a-z][a-z-]*[a-z]"
FLAGS_OF_OTHER_PROGRAMS = {"--broken", "--deps", "--json", "--py-files", "--write"}


def test_the_reference_page_matches_the_settings():
    assert write_reference.PAGE.read_text(encoding="utf-8") == write_reference.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_between_pages_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES_WITHOUT_BENCHMARKS, ids=lambda page: page.name)
def test_every_flag_that_a_page_names_exists(page):
    known = set(re.findall(FLAG, write_reference.page()))
    named = re.findall(FLAG, page.read_text(encoding="utf-8"))
    assert {flag.replace("--no-", "--") for flag in named} - known - FLAGS_OF_OTHER_PROGRAMS == set()


def test_the_python_pages_examples_run(spark, tmp_path, monkeypatch):
    put_inputs(tmp_path, weather=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    names = {"spark": spark}
    for example in blocks("docs/python.md", "python"):
        if "mlflow" not in example or find_spec("mlflow"):
            # The JVM does not follow this process into another folder.
            exec(example.replace('"orders.parquet"', repr(str(tmp_path / "orders.parquet"))), names)
    assert names["summary"]["top"][0]["reasons"][0]["value"] == 9000
    assert re.search("amount is 9,?000", names["summary"]._repr_html_())
    assert load_model("model").summary.rows == 2500
    assert names["scored"].is_outlier.sum() == names["summary"]["flagged"]
    assert names["detector"].predict(names["orders"])[0] == -1
