import numpy as np
import pyarrow as pa
import pytest

from sdcor_spark.local import LocalSDCOR, load_model

ROWS = 3_000


def baskets():
    random = np.random.default_rng(0)

    def item():
        return {"sku": f"P{random.integers(10_000):05d}", "price": float(random.lognormal(3, 0.4))}

    lines = [[item() for _ in range(random.integers(4))] for _ in range(ROWS)]
    sizes = [[("height", random.normal(180, 8)), ("weight", random.normal(2, 0.1))] for _ in range(ROWS)]
    lines[0], lines[1] = [item(), item() | {"price": -20.0}], [item() | {"sku": "1234"}]
    sizes[2], sizes[3] = [("height", 2.0), ("weight", 2.0)], [*sizes[3], ("wieght", 2.0)]
    return pa.table({"lines": lines, "size": pa.array(sizes, pa.map_(pa.string(), pa.float64()))})


@pytest.fixture(scope="module")
def reasons(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("nested") / "model")
    LocalSDCOR().fit(baskets()).save(path)
    return load_model(path).with_reasons().added_columns(baskets())["outlier_reasons"].to_pylist()


def test_a_broken_item_flags_its_row_and_is_named(reasons):
    firsts = [
        (each[0]["column"], each[0]["kind"], each[0]["value"], each[0]["category"]) for each in reasons[:4]
    ]
    assert firsts == [
        ("lines.price", "negative", -20, None),
        ("lines.sku", "format", None, "1234"),
        ("size[height]", "low", 2, None),
        ("size.key", "misspelt", None, "wieght"),
    ]


def test_sound_rows_pass_with_empty_arrays_among_them(reasons):
    assert sum(each is not None for each in reasons[4:]) <= 0.003 * ROWS
