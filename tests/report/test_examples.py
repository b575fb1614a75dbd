"""What a finding and the verdict say, with no JVM."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdcor_spark import checks
from sdcor_spark.checks.compared import split_problem
from sdcor_spark.checks.failures import Problem
from sdcor_spark.columns.values import texts
from sdcor_spark.report import words
from sdcor_spark.report.page.render import render
from sdcor_spark.report.page.verdict import Verdict
from sdcor_spark.report.privacy import WITHHELD, private_report
from sdcor_spark.table.scoring.tally import example_ranks
from tests.conftest import SHARED_DATA
from tests.report.in_memory import report_of
from tests.table import shop


def findings_of(report):
    return {each["id"]: each for each in report["summary"]["findings"]}


def cells_of(example):
    return [(each["column"], words.cell(each["value"]), each["odd"]) for each in example["cells"]]


@pytest.fixture(scope="module")
def players():
    """No column is a key, and many rows share every date but one."""
    random, rows = np.random.default_rng(0), 6000

    def years(low, high):
        return pd.to_timedelta(365 * random.integers(low, high, rows), "D")

    born = pd.Timestamp("1900-01-01") + years(0, 70)
    table = pd.DataFrame({"birthDate": born, "debut": born + years(20, 26)})
    table["finalGame"] = table.debut + years(0, 9)
    table["weight"], table["height"] = (
        random.normal(180, 15, rows).round(2),
        random.normal(72, 2, rows).round(),
    )
    table["bats"], table["built"] = random.choice(["L", "R"], rows), random.normal(1990, 8, rows).round()
    dates = {
        0: ("1965-05-05", "1930-01-01", "1934-01-01"),
        1: ("1950-01-01", "1930-02-02", "1975-01-01"),
        2: ("1910-01-01", "1980-03-03", "1936-01-01"),
        3: ("1950-01-01", "2199-12-31", "1975-01-01"),
    }
    for row, own in dates.items():
        table.loc[row, ["birthDate", "debut", "finalGame"]] = list(map(pd.Timestamp, own))
    table.loc[10:15, "weight"], table.loc[16:17, "weight"] = 999_999, [18_123.45, 17_500]
    table.loc[20:26, "weight"], table.loc[30:31, "weight"] = -table.weight[20:27], np.nan
    table.loc[40, "bats"], table.loc[41, "built"] = None, 20_080
    return table


@pytest.fixture(scope="module")
def report(players):
    return report_of(players)


@pytest.fixture(scope="module")
def sales():
    table = shop.sales(4000, products=300)
    table.loc[0, "product"] = table["product"][table.sku != table.sku[0]].iloc[0]
    table.loc[1, "order_id"], table.loc[2, "sold"], table.loc[3, "town"] = "17", "soon", " "
    table.loc[100:499, "weight"] = "secret"
    return table


def test_of_two_dates_out_of_order_both_show_and_the_odd_one_is_marked(report):
    findings = findings_of(report)
    [born] = findings["order:birthDate"]["examples"]
    assert cells_of(born) == [("birthDate", "1965-05-05", True), ("debut", "1930-01-01", False)]
    assert born["expected"] == "on or before debut"
    assert sorted(map(cells_of, findings["order:debut"]["examples"])) == [
        [("debut", "1930-02-02", True), ("birthDate", "1950-01-01", False)],
        [("debut", "1980-03-03", True), ("finalGame", "1936-01-01", False)],
    ]
    wild = [
        name for name, each in findings.items() if "2199" in str([row["cells"] for row in each["examples"]])
    ]
    assert [name.partition(":")[2] for name in wild] == ["debut"]


def test_with_only_two_dates_the_one_outside_its_span_is_blamed(players):
    table = players[100:].reset_index()[["birthDate", "debut", "weight"]]
    table.loc[0, ["birthDate", "debut"]] = pd.Timestamp("1985-01-01"), pd.Timestamp("1950-01-01")
    table.loc[1, ["birthDate", "debut"]] = pd.Timestamp("1950-01-01"), pd.Timestamp("1940-01-01")
    findings = findings_of(report_of(table))
    assert (findings["order:birthDate"]["rows"], findings["order:debut"]["rows"]) == (1, 1)


def test_a_title_is_true_of_all_its_rows(report):
    finding = findings_of(report)["order:debut"]
    assert finding["text"] == "debut is after finalGame, or is before birthDate"
    assert finding["problems"] == {"debut is after finalGame": 1, "debut is before birthDate": 1}


def test_a_repeated_filler_does_not_hide_a_second_cause_and_values_are_not_rounded(report):
    values = {each["cells"][0]["value"] for each in findings_of(report)["high:weight"]["examples"]}
    assert values >= {"999999", "18123.45", "17500"}


def test_with_no_key_column_each_example_still_matches_one_row(report, players):
    examples = [row for each in findings_of(report).values() for row in each["examples"]] + report["top"]
    assert len(examples) > 30
    for example in examples:
        rows = players
        for name, value in example["keys"].items():
            own = rows[name]
            rows = rows[own.isna() if value is None else own == pd.Series([value]).astype(own.dtype)[0]]
        assert len(rows) == 1, example


def test_every_example_says_what_was_expected(report, sales):
    of_text = findings_of(report_of(sales))
    for finding in [*findings_of(report).values(), *of_text.values()]:
        assert all(each["expected"] and each["cells"] for each in finding["examples"]), finding
    assert of_text["format:order_id"]["examples"][0]["expected"] == "a format such as AAA-9999999"


def test_a_text_that_its_key_settles_expects_the_other_rows_and_a_personal_key_is_withheld(sales):
    sound = shop.sales(4000, products=300)
    table = sales[["order_id", "product", "weight"]].assign(email=sound.sku + "@example.org")
    table["email"] = (sound.groupby("sku").cumcount() // 5).astype(str) + table.email
    [wrong] = findings_of(report_of(table))["dependency:product"]["examples"]
    assert wrong["expected"] == sound["product"][0]
    assert cells_of(wrong)[1] == ("email", WITHHELD, False)


def test_a_missing_part_is_shown_beside_its_whole():
    towns = shop.words(2000, np.random.default_rng(0))
    table = pd.DataFrame({"town_id": towns, "shop_id": [f"{town}-{row}" for row, town in enumerate(towns)]})
    table.loc[3, "town_id"] = towns[4]
    [example] = findings_of(report_of(table))["part:town_id"]["examples"]
    assert example["expected"] == "a part of shop_id"
    assert cells_of(example) == [("town_id", towns[4], True), ("shop_id", f"{towns[3]}-3", False)]


def test_a_private_page_has_queries_and_no_value_in_them(sales):
    report = report_of(sales)
    assert "secret" in render(report)
    private = private_report(report)
    assert "r.kind" in render(private)
    assert not any(text in json.dumps(private) for text in ("secret", "soon", "ORD-"))


def test_the_verdict_names_the_biggest_problem_and_the_column_behind_most_flags(report):
    verdict, findings = Verdict.of(report), findings_of(report).values()
    assert verdict.level == "attention"
    assert verdict.sentence.endswith("The biggest problem: weight is far above its usual range (8 rows).")
    rows = sum(each["rows"] for each in findings if each["columns"] == ["weight"])
    assert (
        verdict.concerns[0].text
        == f"One column, weight, causes {rows} of the {report['summary']['flagged']} flags."
    )
    assert any("(1 row: 2199-12-31)" in each.text for each in verdict.concerns)


def test_a_value_that_is_only_rare_needs_no_attention():
    table = shop.orders(2000)
    table.loc[0, "weight"] = 1000
    verdict = Verdict.of(report_of(table))
    assert verdict.level == "look"
    assert "The commonest reason" in verdict.sentence


def test_years_have_no_comma(report):
    [built] = [line for line in report["profile"] if line["column"] == "built"]
    assert built["cells"][0][0] == "1990"
    assert findings_of(report)["high:built"]["examples"][0]["expected"].startswith("about 19")


@given(st.floats(allow_nan=False, allow_infinity=False).filter(lambda value: abs(value) < 1e30))
def test_a_rows_own_number_reads_back_as_itself(value):
    shown = float(words.exact(value))
    assert shown == value or float(np.float32(shown)) == value
    assert words.exact(float(np.float32(0.1))) == "0.1"


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 6), st.integers(0, 9)), min_size=1, max_size=30)
)
def test_each_problems_first_examples_all_differ_in_value(rows):
    causes = pa.array([{"problem": problem, "value": float(value)} for problem, value, _ in rows])
    ranks = example_ranks(causes, np.array([float(score) for *_, score in rows]))
    for _, own in (
        pd.DataFrame(rows, columns=["problem", "value", "score"]).assign(place=ranks).groupby("problem")
    ):
        own = own.sort_values("place")
        assert own.place.tolist() == list(range(len(own)))
        assert own.value[: own.value.nunique()].is_unique
        assert own.score.iloc[0] == own.score.max()


def test_every_problem_that_compares_gives_its_other_column_back():
    modules = [
        import_module(f"{checks.__name__}.{each.name}") for each in pkgutil.iter_modules(checks.__path__)
    ]
    problems = {each for module in modules for each in vars(module).values() if isinstance(each, Problem)}
    for problem in problems:
        other = "b is before c" if "{other}" in problem.sentence else None
        assert split_problem(problem.about("a {b}", other), "a {b}")[1] == other


def test_findings_of_the_last_release_still_show_their_examples(report):
    stored = Path(__file__).parents[1] / "monitor/saved_states/format-1/state/periods/2024-01-20/summary.json"
    findings = json.loads(stored.read_text())["findings"]
    page = render(report | {"summary": report["summary"] | {"findings": findings}})
    assert (
        "note is missing; it almost never is"
        in page.partition('<table class="examples">')[2].partition("</table>")[0]
    )


def test_no_email_address_or_phone_number_is_shown_whether_it_is_broken_or_expected():
    table = shop.sales(4000, products=300)[["order_id", "sku", "weight"]]
    table["contact"] = "jane" + table.sku.str.lower() + "@example.org"
    table["phone"] = [f"555-010-{each:04}" for each in range(4000)]
    table.loc[6, "contact"] = "janet.example.org"
    table.loc[7, "phone"], table.loc[8, "phone"] = "555-O10-4242", "N/A"
    report = report_of(table)
    shown = [row["cells"][0]["value"] for each in findings_of(report).values() for row in each["examples"]]
    assert {"aaaaa.aaaaaaa.aaa (masked)", "999-A99-9999 (masked)", "N/A"} <= set(shown)
    assert (
        findings_of(report)["format:contact"]["examples"][0]["expected"] == "aaaaa99999@example.org (masked)"
    )
    assert not any(text in json.dumps(report) + render(report) for text in ("jane", "555-"))


@pytest.mark.parametrize("name", ["faulty/diamonds", "faulty/hotel_bookings", "outside/power_rates"])
def test_in_a_real_table_with_no_key_an_example_matches_only_its_row_and_its_copies(name):
    if not (path := SHARED_DATA / f"{name}.parquet").exists():
        pytest.skip("the real tables are not in ../shared/data")
    table = pd.read_parquet(path).drop(columns=["label", "fault", "fault_columns"])
    spelt = pd.DataFrame({name: texts(pa.array(table[name])).to_pylist() for name in table}).drop_duplicates()
    examples = [row for each in findings_of(report_of(table)).values() for row in each["examples"]]
    assert len(examples) > 20
    for example in examples:
        rows = spelt
        for column, value in example["keys"].items():
            rows = rows[rows[column].isin([value])]
        assert len(rows) == 1, example
