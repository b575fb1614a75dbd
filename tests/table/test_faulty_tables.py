from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks import faults


def flags(table, seed=0):
    scored = faults.scored(pa.Table.from_pandas(table, preserve_index=False), seed=seed)
    return set(table.index[scored.is_outlier.to_numpy()])


def test_planted_faults_are_flagged_and_untouched_rows_are_not(labelled_data):
    found = faults.means(faults.by_table(sorted((labelled_data / "faulty").glob("*.parquet")), faults.sdcor))
    assert found["Average precision"] >= 0.83
    assert found["Planted flagged"] >= 0.87
    assert found["Untouched flagged, %"] <= 0.3
    assert found["Worst table, %"] <= 1
    assert found["Right first reason"] >= 0.9
    assert found["Mismatches flagged"] >= 0.5


@pytest.mark.parametrize("name", ["business/taxis", "business/retail", "faulty/stock_index"])
def test_the_seed_and_the_order_of_the_rows_hardly_matter(labelled_data, name):
    table = pd.read_parquet(labelled_data / f"{name}.parquet").drop(columns=faults.TRUTH, errors="ignore")[
        :80_000
    ]
    found = [flags(table.sample(frac=1, random_state=seed), seed) for seed in range(3)]
    assert min(len(one & other) / len(one | other) for one, other in combinations(found, 2)) >= 0.7


def test_a_few_faults_do_not_double_the_other_flags(labelled_data):
    table = pd.read_parquet(labelled_data / "business/taxis.parquet")
    broken, rows = table.copy(), np.random.default_rng(0).choice(len(table), 13, replace=False)
    broken.loc[rows, "fare"] *= 100
    assert set(rows) <= flags(broken)
    assert len(flags(broken) - set(rows)) < 2 * len(flags(table))


def test_the_usual_toll_is_normal_and_a_dear_trip_to_nowhere_is_not(labelled_data):
    table = pd.read_parquet(labelled_data / "business/taxis.parquet")
    flagged = table.index.isin(flags(table))
    assert flagged[table.tolls == 5.76].mean() <= 0.1
    assert flagged[(table.distance == 0) & (table.fare >= 20)].mean() >= 0.7
