"""Each mechanism of the default fit left out in turn: `python -m benchmarks.ablation FAULTY RANKED`.

FAULTY holds tables for `benchmarks.faults`, and RANKED tables for `benchmarks.accuracy`.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn import metrics

from benchmarks import faults
from benchmarks.labelled import local_sdcor, read, show
from benchmarks.shapes import SHAPES

RANKED_ROWS = 20_000


def nothing(*_):
    return ()


# What to replace, under `sdcor_spark`, and with what.
WITHOUT = {
    "Ranges and signs": ("checks.ranges.Ranges.failures", nothing),
    "Nulls": ("checks.nulls.Nulls.failures", nothing),
    "Rare categories": ("checks.categories.Categories.failures", nothing),
    "Formats": ("checks.formats.Formats.failures", nothing),
    "Near twins": ("checks.twins.Twins.failures", nothing),
    "Placeholders and encodings": ("checks.placeholders.Placeholders.failures", nothing),
    "Dependencies": ("checks.dependencies.Dependencies.failures", nothing),
    "Pairs": ("checks.pairs.Pairs.failures", nothing),
    "Relations": ("checks.relations.relations_of", nothing),
    "The log scale": ("checks.log_scale._origin_and_unit", lambda _: None),
    "The joint check": ("checks.joint.LogDistance.of", lambda *_: None),
    "The Gaussian limit": ("model.fitting.gaussian_limit", lambda *_: None),
    "Segments": ("core.sdcor.detector.with_segments", lambda model: model),
    "Finer valleys": ("core.sdcor.seed._has_tiny_clusters", lambda *_: False),
    "Halves of bent clusters": ("core.sdcor.seed.lobes", lambda _, group, __: [group]),
    "Shortened long axes": ("core.sdcor.finalise.shortened", lambda *_: None),
    "Variance for discrete columns": ("core.sdcor.regularisation._discrete_variance", lambda *_: 0.0),
}


def measured(faulty, ranked, shapes):
    planted = faults.means(faults.by_table(faulty, faults.sdcor))
    scores = [(label, local_sdcor(table, 0)[0]) for table, label in ranked]
    flags = [(own, local_sdcor(table, 0)[1]) for table, own in shapes]
    return {
        "Faults: precision": planted["Average precision"],
        "Faults: false, %": planted["Untouched flagged, %"],
        "Ranking: AUROC": np.mean([metrics.roc_auc_score(*each) for each in scores]),
        "Ranking: precision": np.mean([metrics.average_precision_score(*each) for each in scores]),
        "Shapes: F1": np.mean([metrics.f1_score(*each) for each in flags]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faulty", type=Path)
    parser.add_argument("ranked", type=Path)
    given = parser.parse_args()
    faulty, ranked = (sorted(folder.rglob("*.parquet")) for folder in (given.faulty, given.ranked))
    tables = []
    for table, label in map(read, ranked):
        kept = np.random.default_rng(0).permutation(len(label))[:RANKED_ROWS]
        tables.append((table[kept], label[kept]))
    shapes, lines = [make() for make in SHAPES.values()], {}
    for name, change in {"Nothing": None, **WITHOUT}.items():
        with patch(f"sdcor_spark.{change[0]}", change[1]) if change else nullcontext():
            lines[name] = measured(faulty, tables, shapes)
    show("Leaving out", pd.DataFrame(lines).T.rename_axis("Left out"))


if __name__ == "__main__":
    main()
