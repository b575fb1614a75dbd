import hashlib
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark.checks import repeats
from sdcor_spark.checks.checks import Checks
from sdcor_spark.checks.dependencies import Dependencies
from sdcor_spark.checks.failures import Failure, Problem, scores_of
from sdcor_spark.checks.placeholders import Placeholders
from sdcor_spark.checks.rare_texts import RareTexts
from sdcor_spark.checks.twins import WordTwins
from sdcor_spark.columns.cells import Cells
from sdcor_spark.local import LocalSDCOR, load_model
from sdcor_spark.report import words
from tests.table.shop import after, fitted, sales, scanned
from tests.table.shop import words as made_up_words


def swapped(text):
    return text[0] + text[2] + text[1] + text[3:]


CLEAN = sales()
COMMON_TOWN = CLEAN.town.mode()[0]
# A column, what breaks its cell, the kind of its first reason, and how that reads.
FAULTS = [
    ("order_id", lambda text: text[4:], "format", "order_id has a format that is hardly ever seen"),
    ("order_id", lambda text: text[:-2], "format", "it is 'ORD-10000'"),
    ("phone", lambda text: "5.55E+06", "format", "it is '5.55E+06'"),
    ("phone", lambda text: None, "null", "phone is missing"),
    ("note", lambda text: "N/A", "placeholder", "note is blank or a placeholder"),
    ("note", lambda text: "***", "placeholder", "note is blank or a placeholder"),
    ("note", lambda text: "  ", "placeholder", "note is blank or a placeholder"),
    ("note", lambda text: text + " cafÃ©", "garbled", "wrong encoding"),
    ("note", swapped, "misspelt", "which looks like a slip for"),
    ("town", lambda text: swapped(COMMON_TOWN), "misspelt", f"a slip for '{COMMON_TOWN}'"),
    (
        "weight",
        lambda text: "12.0 oz",
        "unreadable",
        "weight is not a number like the others: it is '12.0 oz'",
    ),
    ("sold", lambda text: "31/02/2025", "unreadable", "sold is not a date like the others"),
    ("sold", lambda text: "14/99/2025", "unreadable", "it is '14/99/2025'"),
    ("sold", lambda text: "14/03/2095", "date", "it is 2095-03-14"),
]


def with_faults(table):
    table = table.copy()
    for row, (column, fault, *_) in enumerate(FAULTS):
        table.loc[row, column] = fault(table.loc[row, column])
    return table


def first_reasons(model, table):
    reasons = model.with_reasons().transform(table).outlier_reasons
    return {row: each[0] for row, each in reasons.dropna().items()}


@pytest.fixture(scope="module")
def model():
    return fitted(CLEAN)


@pytest.fixture(scope="module", params=["fitted with them", "fitted without them"])
def found(request, model):
    if request.param == "fitted with them":
        return first_reasons(fitted(with_faults(CLEAN)), with_faults(CLEAN))
    return first_reasons(model, with_faults(CLEAN))


@pytest.mark.parametrize("row", range(len(FAULTS)))
def test_a_broken_text_is_the_first_reason_and_says_what_is_wrong(found, row):
    column, _, kind, sentence = FAULTS[row]
    assert (found[row]["column"], found[row]["kind"]) == (column, kind)
    assert sentence in words.reason(found[row])


def test_no_column_is_left_out_and_sound_rows_pass(found, model):
    assert model.summary.left_out == {}
    assert len(found) - len(FAULTS) <= 0.002 * len(CLEAN)
    assert model.transform(sales(seed=1)).is_outlier.mean() <= 0.002


def test_the_rest_of_a_column_with_a_word_in_it_is_still_measured():
    table = with_faults(CLEAN)
    table.loc[500, "weight"] = "5000.0"
    reason = first_reasons(fitted(table), table)[500]
    assert (reason["kind"], reason["value"]) == ("high", 5000)


def test_a_product_settles_its_name_and_price():
    table = CLEAN.copy()
    first, second = (table.index[table.sku == sku][0] for sku in table.sku.value_counts().index[:2])
    right = table.price[first]
    table.loc[first, "price"] += 1
    table.loc[second, "product"] = table["product"][first]
    found = first_reasons(fitted(table), table)
    assert (found[first]["column"], found[first]["kind"], found[first]["expected"]) == (
        "price",
        "dependency",
        right,
    )
    assert found[second]["kind"] == "dependency"
    assert len(found) <= 2 + 0.002 * len(table)


def test_a_new_price_that_keeps_coming_becomes_the_usual_one(model):
    sku = CLEAN.sku.mode()[0]

    def day(seed):
        rows = sales(2_000, seed)
        rows.loc[:9, ["sku", "product", "price"]] = CLEAN.loc[
            CLEAN.sku == sku, ["sku", "product", "price"]
        ].values[0]
        rows.loc[rows.sku == sku, "price"] += 1
        return rows

    assert model.transform(day(1)).is_outlier[:10].all()
    for seed in range(1, 6):
        model, _ = after(model, day(seed))
    assert not model.transform(day(9)).is_outlier[:10].any()


def test_a_near_miss_ranks_first_among_the_rows_that_pass_and_says_why_at_a_lower_threshold(model):
    day = sales(2_000, 1)
    day.loc[0, "note"] = swapped(day.note[0])
    odds = np.exp(model.transform(day).outlier_score[0] - 5)
    fit = model.fitted.model
    stricter = replace(fit.checks, discount=fit.checks.discount + np.log(2 * odds))
    model = replace(model, fitted=replace(model.fitted, model=replace(fit, checks=stricter)))
    scored = model.transform(day)
    assert not scored.is_outlier[0]
    assert scored.outlier_score[0] >= scored.outlier_score[~scored.is_outlier].quantile(0.995)
    assert first_reasons(model.with_params({"threshold": 4.5}), day)[0]["kind"] == "misspelt"


def test_a_key_whose_rows_have_always_differed_is_not_settled_by_one_day():
    def with_a_bundle(table, prices):
        bundle = table[: len(prices)].assign(sku="P99999", product="Bundle", price=prices)
        return pd.concat([bundle, table[len(prices) :]])

    model = fitted(with_a_bundle(CLEAN, [18.0, 21.0, 24.0] * 4)[["sku", "price", "weight"]])
    model, _ = after(model, with_a_bundle(sales(2_000, 1), [18.0] * 15))
    assert not model.transform(with_a_bundle(sales(2_000, 2), [21.0, 24.0])).is_outlier[:2].any()


def test_a_table_with_no_number_is_checked_saved_and_updated(tmp_path):
    texts = ["order_id", "sku", "product", "town", "phone"]
    fitted(CLEAN[texts]).save(str(tmp_path / "model"))
    model, _ = after(load_model(str(tmp_path / "model")), sales(2_000, 1)[texts])
    scored = model.transform(with_faults(sales(2_000, 2))[texts])
    assert scored.is_outlier[:4].all()
    assert scored.is_outlier.sum() <= 8
    assert scored.cluster.isna().all()


def test_a_saved_and_a_pickled_model_give_the_same_scores(model, tmp_path):
    model.save(str(tmp_path / "model"))
    day = with_faults(sales(2_000, 1))
    for copy in load_model(str(tmp_path / "model")), pickle.loads(pickle.dumps(model)):
        assert copy.transform(day).outlier_score.equals(model.transform(day).outlier_score)


def test_a_table_may_lack_a_column_of_text(model):
    scored = model.transform(with_faults(CLEAN).drop(columns=["note", "town"]))
    assert scored.is_outlier[[0, 2, 4, 8]].tolist() == [True, True, False, False]


def test_each_group_has_the_text_checks_of_the_whole_table():
    table = with_faults(CLEAN).assign(shop=np.arange(len(CLEAN)) % 3)
    assert fitted(table, group_by=["shop"]).transform(table).is_outlier[: len(FAULTS)].all()


def test_bytes_that_are_no_utf8_are_a_finding(model):
    table = pa.Table.from_pandas(CLEAN[:100], preserve_index=False)
    notes = pa.array([b"caf\xe9 au lait", *(each.encode() for each in CLEAN.note[1:100])]).view(pa.string())
    added = model.with_reasons().added_columns(table.drop(["note"]).append_column("note", notes))
    assert added["outlier_reasons"][0].as_py()[0]["kind"] == "garbled"


def test_only_a_scan_flags_a_repeated_key():
    table = CLEAN.copy()
    table.loc[7, "order_id"] = table.order_id[3]
    found = first_reasons(scanned(table), table)
    assert [found[row]["kind"] for row in (3, 7)] == ["repeated"] * 2
    assert not fitted(table).transform(table).is_outlier[[3, 7]].any()


def test_no_reason_expects_the_value_that_its_row_has():
    table = with_faults(CLEAN)
    scored = fitted(table, contamination=0.05, top_reasons=5).transform(table)
    reasons = [each for row in scored.outlier_reasons.dropna() for each in row]
    assert len(reasons) > 300
    assert not [each for each in reasons if each["value"] is not None and each["value"] == each["expected"]]
    assert not [
        each for each in reasons if each["category"] and each["category"] == each["expected_category"]
    ]


def test_new_rows_of_a_wide_and_short_table_pass():
    rows = np.random.default_rng(0).normal(size=(4_000, 500))
    assert np.mean(LocalSDCOR().fit(rows[:3_000]).predict(rows[3_000:]) < 0) <= 0.005


def test_a_column_with_more_values_than_the_model_keeps_scores_alike_in_every_batch(monkeypatch):
    for module in ("columns.vocabulary", "checks.known_texts"):
        monkeypatch.setattr(f"sdcor_spark.{module}.MOST_TEXTS", 50)
    rows = CLEAN[["town", "weight"]].assign(town=lambda rows: rows.town.mask(rows.index % 2 == 1, CLEAN.note))
    model = fitted(rows)
    rows.loc[0, "town"] = swapped(COMMON_TOWN)
    first, again = model.transform(rows), model.transform(rows)
    assert first.outlier_reasons[0][0]["kind"] == "misspelt"
    assert list(first.outlier_score) == list(again.outlier_score)


def test_a_hash_has_no_words_and_one_that_is_cut_is_flagged():
    hashes = [hashlib.md5(bytes(str(each), "ascii")).hexdigest() for each in range(len(CLEAN))]
    rows = CLEAN[["note", "weight"]].assign(digest=[hashes[0][:-3], *hashes[1:]])
    model = fitted(rows)
    names, with_words = model.fitted.layout.names, model.fitted.model.checks.find(WordTwins).columns
    assert [names[column] for column in with_words] == ["note"]
    assert model.transform(rows).outlier_reasons[0][0]["column"] == "digest"


def test_past_its_limit_the_check_of_repeats_keeps_both_rows_of_each_value_that_it_keeps(monkeypatch):
    monkeypatch.setattr(repeats, "MOST_LINES", 3_000)
    hashes = np.random.default_rng(0).integers(1, 2**63, 6_000).astype(np.uint64)
    parts = [repeats._LowestHashes((each,)) for each in np.split(np.append(hashes, hashes[::500]), 6)]
    repeated = repeats.Repeats().learn(None, {0: sum(parts[1:], parts[0])}).repeated[0]
    assert 0 < len(repeated) < 12
    assert list(repeated) == sorted(hashes[::500])[: len(repeated)]


@dataclass(frozen=True)
class Doubting(Placeholders):
    """Doubts some rows of one column, at odds of 1 to 2."""

    gives_odds = True
    doubt: tuple = ()

    def failures(self, cells):
        kind, column, rows = self.doubt
        yield Failure(Problem(kind, ""), column, np.array(rows), scores_of(np.full(len(rows), 0.5)))


def test_doubts_of_different_kinds_add_up_in_the_same_cell_alone():
    doubts = [("format", 0, [0, 1, 2, 3]), ("misspelt", 0, [0, 4]), ("format", 0, [1]), ("misspelt", 1, [2])]
    checks = Checks(tuple(Doubting(doubt=each) for each in doubts))
    assert checks.failing(Cells.of_numbers(np.zeros((5, 2)))).tolist() == [True, False, False, False, False]


def test_a_key_that_was_saved_as_a_fraction_is_still_unique():
    table = pd.DataFrame({"order_id": [f"{100_000 + row}.0" for row in range(3_000)]})
    table.loc[5, "order_id"] = table.order_id[900]
    assert {row: each["kind"] for row, each in first_reasons(scanned(table), table).items()} == {
        5: "repeated",
        900: "repeated",
    }


def test_rows_that_were_loaded_twice_teach_no_dependency():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 3)), columns=list("abc"))
    model = fitted(pd.concat([rows, rows[:1_000]])).fitted.model
    assert not model.checks.find(Dependencies).dependencies


def test_a_lone_text_among_recurring_ones_ranks_first_and_passes_even_after_an_update():
    def towns(seed):
        random, names = np.random.default_rng(seed), made_up_words(1_100, np.random.default_rng(0))
        return pd.DataFrame({"town": random.choice(names, 20_000), "weight": random.normal(500, 40, 20_000)})

    model, day = fitted(towns(0)), towns(1)
    day.loc[0, "town"] = "Zzyzxabc"
    for each in (model, after(model, towns(2))[0]):
        scored = each.transform(day)
        assert not scored.is_outlier[0]
        assert scored.outlier_score[0] > scored.outlier_score.quantile(0.999)
    assert not fitted(CLEAN[["note", "town", "price"]]).fitted.model.checks.find(RareTexts).odds
