import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from benchmarks.labelled import read
from sdcor_spark.core.sdcor.valleys import density_peaks
from tests.core.tables import judged


def whole_numbers(random, centres):
    return np.vstack([random.normal(centre, 0.8, (600, 3)).round() for centre in centres])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("centres", [[0], [0, 8]])
def test_rows_that_repeat_by_chance_are_no_density_peaks(centres, seed):
    peaks, _ = density_peaks(whole_numbers(np.random.default_rng(seed), centres), 6)
    assert [len(peak) for peak in peaks] == [600] * len(centres)


@pytest.mark.parametrize("name", ["breastw", "wbc", "lymphography", "glass"])
def test_a_small_table_gets_the_same_scores_in_any_order(labelled_data, name):
    table, _ = read(labelled_data / "adbench" / f"{name}.parquet")
    for seed in range(1, 6):
        np.testing.assert_allclose(judged(table, random_state=seed).score, judged(table).score, rtol=1e-6)


def test_a_few_rows_fewer_do_not_flip_a_table_of_whole_numbers(labelled_data):
    table, label = read(labelled_data / "adbench" / "breastw.parquet")
    for seed in range(20):
        kept = np.random.default_rng(seed).random(len(table)) > 0.03
        verdicts = judged(table[kept])
        # A cell's check may put a row first, whatever the clusters are.
        by_distance = ~verdicts.flagged
        assert by_distance.mean() > 0.99
        assert average_precision_score(label[kept][by_distance], verdicts.score[by_distance]) >= 0.97
