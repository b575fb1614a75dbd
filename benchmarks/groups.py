"""Real tables in groups, with and without the pool: `python -m benchmarks.groups`.

The tables and their halves are those of `benchmarks.planted_tables`. A program plants the faults.
"""

import re
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.bench import print_table
from benchmarks.planted_tables import TABLES, loaded
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.model.pool import Pool

SHARE = 0.005
DESIGNS = {
    "As built": nullcontext,
    "A model for each group": lambda: patch.object(Pool, "of", return_value=None),
}


def keys_of(table):
    """The two columns that make the most groups, of those that make ten of 80 rows."""
    named = table.select_dtypes("integer").filter(regex="(?i)year|yr|state|school|region|id$")
    found = [
        name
        for name, values in table.select_dtypes("object").join(named).items()
        if values.notna().all() and values.nunique() <= 1_000 and (values.value_counts() >= 80).sum() >= 10
    ]
    return sorted(found, key=lambda name: -table[name].nunique())[:2]


def planted(table, key, random):
    """Numbers that are ten times too large or another row's, and categories that only other groups have."""
    others = table.drop(columns=key)
    numbers = [
        name
        for name, values in others.select_dtypes("number").items()
        if values.nunique() > 12
        and values.count() > 0.9 * len(table)
        and not re.search("(?i)id$|year|^id", name)
    ]
    texts = [name for name, values in others.select_dtypes("object").items() if values.nunique() <= 30]
    broken, labels = table.astype(dict.fromkeys(numbers, float)), np.zeros(len(table), bool)
    wanted, groups = max(10, SHARE * len(table)), table.groupby(key)
    for row in random.permutation(len(table))[: int(60 * wanted)] if numbers else ():
        name = random.choice(numbers + texts)
        own, old = groups[name].get_group(table.at[row, key]), table.at[row, name]
        new = table.at[random.integers(len(table)), name]
        if name in texts:
            labels[row] = len(own) > 200 and pd.notna(new) and not (own == new).any()
        else:
            new = random.choice([new, 10 * old])
            labels[row] = abs(new - old) > 3 * own.std()
        if labels[row]:
            broken.at[row, name] = new
            if labels.sum() >= wanted:
                break
    return broken, labels


def groupings(names):
    for name in names:
        table = loaded(name).reset_index(drop=True)
        for key in keys_of(table):
            broken, labels = planted(table, key, np.random.default_rng(0))
            if labels.any():
                yield broken, key, labels


def measures(table, key, labels):
    model = LocalSDCOR(group_by=[key]).fit(table)
    found, fitted = model.verdicts(table), model.saved.fitted
    precision = average_precision_score(labels, np.nan_to_num(found.score))
    pooled = 1 - len(fitted.groups) / max(1, len(fitted.known_groups))
    return precision, found.flagged[labels].mean(), found.flagged[~labels].mean(), pooled


def lines():
    for half, names in ("tuned on", TABLES[::2]), ("held out", TABLES[1::2]):
        cases = list(groupings(names))
        for design, chosen in DESIGNS.items():
            with chosen():
                precision, recall, false, pooled = np.mean([measures(*each) for each in cases], axis=0)
            yield [
                f"{len(cases)} {half}",
                design,
                f"{precision:.2f}",
                f"{recall:.0%}",
                f"{false:.2%}",
                f"{pooled:.0%}",
            ]


if __name__ == "__main__":
    header = [
        "Groupings",
        "Design",
        "Average precision",
        "Faults flagged",
        "Other rows flagged",
        "Groups in the pool",
    ]
    print_table("Groups", header, lines())
