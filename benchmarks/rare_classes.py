"""More labelled tables for `benchmarks.accuracy`: `python -m benchmarks.rare_classes FOLDER`.

In each table of `benchmarks.real_tables`, the rows of one category stand for the outliers, and are thinned
to one in twenty. It is the category that a classifier tells best, if it tells any well.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from benchmarks.real_tables import half_of, tables

SHARE, FEWEST_OUTLIERS, FEWEST_NUMBERS, MOST_ROWS, MOST_CATEGORIES = 0.05, 25, 5, 10_000, 10
LEAST_AUROC = 0.85


def outlier_table(table):
    table = table.sample(min(len(table), MOST_ROWS), random_state=0)
    numbers = table.select_dtypes("number").replace([np.inf, -np.inf], np.nan).dropna(axis=1, how="all")
    classes = table.select_dtypes("object").loc[:, lambda each: each.nunique().between(2, MOST_CATEGORIES)]
    found, best = None, LEAST_AUROC
    for name in classes.columns[:MOST_CATEGORIES] if numbers.shape[1] >= FEWEST_NUMBERS else ():
        counts = classes[name].value_counts()[1:].loc[lambda each: each >= FEWEST_OUTLIERS]
        if not len(counts):
            continue
        label, features = (classes[name] == counts.index[-1]).to_numpy(), numbers.fillna(numbers.median())
        tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
        auroc = roc_auc_score(
            label, cross_val_predict(tree, features, label, cv=3, method="predict_proba")[:, 1]
        )
        if auroc > best:
            if classes.shape[1] > 1:
                features = features.join(pd.get_dummies(classes.drop(columns=name), drop_first=True))
            kept = ~label | (label.cumsum() <= SHARE * np.sum(~label))
            features = features.set_axis([f"f{place}" for place in range(features.shape[1])], axis=1)
            found, best = features.astype(float).assign(label=label.astype(int))[kept], auroc
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the folders `tuning` and `held-out`")
    folder = parser.parse_args().folder
    for package, item, table in tables():
        if (found := outlier_table(table)) is not None:
            (folder / half_of(package)).mkdir(parents=True, exist_ok=True)
            found.to_parquet(folder / half_of(package) / f"{package}_{item}.parquet", index=False)


if __name__ == "__main__":
    main()
