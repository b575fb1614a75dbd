import shlex

import pandas as pd
import pytest

from sdcor_spark.job.cli import main
from tests.examples import blocks, orders, put_inputs

PAGE = "docs/rules.md"
ORDERS = orders()
BREACHING = (ORDERS["items"] == 8) | (ORDERS.channel == "shop")


@pytest.fixture
def example(spark, tmp_path, monkeypatch):
    put_inputs(tmp_path, weather=False)
    (tmp_path / "channels.csv").write_text("name,fee\nweb,1\napp,2\n")
    monkeypatch.chdir(tmp_path)

    def text(language):
        [block] = blocks(PAGE, language)
        # The JVM does not follow this process into another folder.
        for name in ("out/scores", "quarantine", "clean"):
            block = block.replace(f'"{name}"', repr(str(tmp_path / name)))
        return block

    return text


def test_the_command_and_the_config_file_run(example, tmp_path, capsys):
    assert main([*shlex.split(example("sh"))[1:], "--quiet"]) == 0
    assert pd.read_parquet("out/scores").is_outlier.sum() >= BREACHING.sum()
    (tmp_path / "scan.toml").write_text(example("toml"))
    assert (
        main(["score", "orders.parquet", "--model", "out", "--output", "again", "--config", "scan.toml"]) == 3
    )
    assert "Breached: rule:few_items" in capsys.readouterr().err


def test_a_load_is_split_into_clean_rows_and_a_quarantine(example, spark):
    exec(example("python"), {"spark": spark})
    clean, quarantine = pd.read_parquet("clean"), pd.read_parquet("quarantine")
    assert list(clean) == list(ORDERS)
    assert sorted(clean.order_id) == list(ORDERS.order_id[~BREACHING])
    assert sorted(quarantine.order_id) == list(ORDERS.order_id[BREACHING])
