"""Planted faults in real tables: `python -m benchmarks.faults FOLDER... [--peers NAME...] [--job]`.

Each Parquet table has the columns `label`, `fault` and `fault_columns`, which no detector sees. A table whose
every cell is text is given to each detector as the CSV file that it came from.
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv
from sklearn.metrics import average_precision_score

from benchmarks import accuracy, deequ
from benchmarks.labelled import show
from sdcor_spark.checks.registry import CHECKS, OF_ONE_TABLE
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.phases import Phases
from sdcor_spark.storage.saved_model import SavedModel
from sdcor_spark.table.fitting import Roles, fit_table
from sdcor_spark.table.in_memory import ArrowTable

ROW = "row_number"
TRUTH = ["label", "fault", "fault_columns"]


def scored(rows, **settings):
    """The added columns, from the job's own fit and scorer with no JVM."""
    table, checks = ArrowTable(rows), [*CHECKS, *OF_ONE_TABLE]
    fitted, _ = fit_table(table, SDCORDetector, SDCORSettings(**settings), Roles(), Phases(), checks)
    scorer = SavedModel(fitted).with_reasons().scorer_for(table)
    return pa.Table.from_batches(map(scorer, table.batches(scorer.columns))).to_pandas()


def sdcor(rows):
    return _verdicts(scored(rows))


@contextmanager
def saved(rows):
    """The path of a file with the rows and their numbers."""
    with tempfile.TemporaryDirectory() as folder:
        path, write = (
            (f"{folder}/rows.csv", csv.write_csv)
            if _is_text(rows)
            else (f"{folder}/rows.parquet", pq.write_table)
        )
        write(rows.append_column(ROW, pa.array(np.arange(len(rows)))), path)
        yield path


def _is_text(rows):
    return set(rows.schema.types) == {pa.string()}


def sdcor_job(rows):
    from sdcor_spark import scan
    from sdcor_spark.spark.session import open_session

    with saved(rows) as path:
        scan(open_session(), path, f"{path}.out", exclude=[ROW])
        return _verdicts(pd.read_parquet(f"{path}.out/scores").sort_values(ROW))


def deequ_job(rows):
    """It has no score, and cannot quote a name, so the columns get plain ones."""
    with saved(rows.rename_columns([f"c{place}" for place in range(rows.num_columns)])) as path:
        options = {"header": True, "inferSchema": True, "multiLine": True, "escape": '"'}
        table = deequ.session().read.load(path, path.rpartition(".")[2], **options)
        found = deequ.verified(table).toPandas().sort_values(ROW)
    flagged = found.get(deequ.PASSED, found[ROW] >= 0).eq(False).to_numpy()
    return flagged.astype(float), flagged, None


def _verdicts(added):
    first = [
        None if reasons is None or not len(reasons) else reasons[0]["column"]
        for reasons in added.outlier_reasons
    ]
    return added.outlier_score.fillna(0).to_numpy(), added.is_outlier.to_numpy(), first


def _frame(rows):
    """In a CSV file, a column is of numbers if most of its cells are."""
    table = rows.to_pandas(date_as_object=False, ignore_metadata=True)
    for name in table if _is_text(rows) else ():
        numbers = pd.to_numeric(table[name], errors="coerce")
        table[name] = numbers if 2 * numbers.count() > table[name].count() else table[name]
    return table


def _numbers(rows):
    numbers = _frame(rows).select_dtypes(["number", "bool"]).astype(float).dropna(axis=1, how="all")
    numbers = numbers.replace([np.inf, -np.inf], np.nan) if numbers.shape[1] else numbers.assign(none=0.0)
    return numbers.fillna(numbers.median()).to_numpy()


def isolation_forest(rows):
    return *accuracy.isolation_forest(_numbers(rows), 0), None


def knn(rows):
    """The distance to the 10th neighbour among all rows, with the top 1% flagged."""
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import robust_scale

    # The best of the scalings tried. Faults inflate a standard deviation, and so hide in z-scores.
    scaled = robust_scale(_numbers(rows), quantile_range=(1, 99))
    score = NearestNeighbors(n_neighbors=10).fit(scaled).kneighbors()[0][:, -1]
    return score, score > np.quantile(score, 0.99), None


def outlier_tree(rows):
    """David Cortes's, from PyPI. It is fitted on 15,000 rows to depth 2."""
    from outliertree import OutlierTree

    table = _frame(rows)
    for name in table.select_dtypes(["datetime", "datetimetz"]):
        table[name] = (table[name] - table[name].min()).dt.total_seconds()
    table = table.drop(
        columns=[name for name in table.select_dtypes("object") if table[name].nunique() > 1_000]
    )
    some = table.sample(min(len(table), 15_000), random_state=0)
    found = OutlierTree(max_depth=2, nthreads=1).fit(some, outliers_print=0).predict(table)
    chance = found.outlier_score.to_numpy(float)
    return (
        -np.nan_to_num(chance, nan=1.0),
        ~np.isnan(chance),
        [each.get("column") for each in found.suspicious_value],
    )


PEERS = {"Deequ": deequ_job, "Isolation Forest": isolation_forest, "kNN": knn, "OutlierTree": outlier_tree}


def measures(path, detector):
    rows = pq.read_table(path)
    truth = rows.select(TRUTH).to_pandas()
    score, flagged, first = detector(rows.drop(TRUTH))
    planted = truth.label.to_numpy() == 1
    caught = np.flatnonzero(planted & flagged) if first else []
    return {
        "Average precision": average_precision_score(planted, score) if planted.any() else np.nan,
        "Planted flagged": pd.Series(flagged[planted]).mean(),
        "Untouched flagged, %": 100 * flagged[~planted].mean(),
        "Right first reason": pd.Series(
            [first[row] in truth.fault_columns[row].split(",") for row in caught]
        ).mean(),
        "Mismatches flagged": pd.Series(flagged[truth.fault.isin(["mismatch"]).to_numpy()]).mean(),
    }


def by_table(paths, detector):
    return pd.DataFrame({path.stem: measures(path, detector) for path in paths}).T.rename_axis("Table")


def means(table):
    return table.mean().to_dict() | {"Worst table, %": table["Untouched flagged, %"].max()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[], help="also run these")
    parser.add_argument("--job", action="store_true", help="run SDCOR through `scan`, on Spark")
    given = parser.parse_args()
    if "Deequ" in given.peers:
        deequ.session()  # Only the first session can add a jar.
    detectors = {"SDCOR": sdcor_job if given.job else sdcor}
    detectors |= {name: PEERS[name] for name in given.peers}
    for folder in given.folders:
        found = {name: by_table(sorted(folder.glob("*.parquet")), each) for name, each in detectors.items()}
        show(f"SDCOR on {folder.name}", found["SDCOR"])
        show(
            "Means",
            pd.DataFrame({name: means(table) for name, table in found.items()}).T.rename_axis("Detector"),
        )


if __name__ == "__main__":
    main()
