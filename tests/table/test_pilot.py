from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.phases import Phases
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.in_memory import ArrowTable

ROWS, BROKEN = 240_000, np.arange(100_000, 240_000, 7_000)


class PilotedTable(ArrowTable):
    """Its pilot is the worst that there could be: only its first rows."""

    def __init__(self, rows):
        super().__init__(pa.Table.from_pandas(rows, preserve_index=False))
        self.reads = Counter()

    def pilot(self, columns, size, seed):
        return self._rows[:size].select(columns)

    def batches(self, columns, marking=None, **options):
        self.reads["whole"] += 1
        return super().batches(columns, marking, **options)


def readings():
    random = np.random.default_rng(0)
    site = random.choice(3, ROWS, p=[0.6, 0.38, 0.02])
    table = pd.DataFrame(random.normal(size=(ROWS, 3)) + 15 * np.eye(3)[site], columns=["a", "b", "c"])
    return table.assign(channel=random.choice(["web", "shop", "phone"], ROWS), site=site)


def reads_and_flags(table):
    table = table.drop(columns="site").reset_index(drop=True)
    table.loc[BROKEN, "b"] += 60
    source = PilotedTable(table)
    fitted, sample = fit_table(source, SDCORDetector, SDCORSettings(), Roles(), Phases())
    assert sample.rows.num_rows == pytest.approx(50_000, rel=0.03)
    assert np.mean(sample.rows["a"].to_numpy()) == pytest.approx(table.a.mean(), abs=0.15)
    return source.reads["whole"], SavedModel(fitted).transform(table).is_outlier.to_numpy()


def test_a_fit_reads_a_shuffled_table_once():
    reads, flagged = reads_and_flags(readings())
    assert reads == 1
    assert flagged[BROKEN].all()
    assert flagged.mean() < 0.001


@pytest.mark.parametrize("column", ["site", "channel", "c"])
def test_a_sorted_table_is_read_again_and_fits_as_well(column):
    reads, flagged = reads_and_flags(readings().sort_values(column))
    assert reads == 2
    assert flagged[BROKEN].all()
    assert flagged.mean() < 0.001


def test_a_column_that_fills_only_in_later_rows_is_checked():
    table = readings()
    table["added"] = np.where(table.index > 80_000, np.random.default_rng(1).normal(50, 1, ROWS), np.nan)
    table.loc[200_001, "added"] = 500
    flagged = reads_and_flags(table)[1]
    assert flagged[200_001]
    assert flagged.mean() < 0.001
