import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from benchmarks.method_tables import documents, fit
from sdcor_spark.errors import InputError
from sdcor_spark.local import LocalSDCOR
from sdcor_spark.report.clusion import MAX_ROWS, plot_clusion
from tests.methods.saving import reloaded


def blobs(sizes=(200, 120, 80)):
    random = np.random.default_rng(0)
    table = random.normal(size=(sum(sizes), 3)) + 15 * np.repeat(np.eye(3), sizes, axis=0)
    table[0] = -30
    return random.permutation(table)


def drawn(model, rows=None):
    """The image, the rows of each block, and the blocks' names."""
    ax = plot_clusion(model, Figure().subplots(), rows)
    image = np.asarray(ax.images[0].get_array())
    borders = [int(line.get_ydata()[0] + 0.5) for line in ax.lines[::2]]
    return image, np.split(np.arange(len(image)), borders), [each.get_text() for each in ax.get_yticklabels()]


def test_it_takes_a_local_detector_and_a_loaded_model():
    detector = LocalSDCOR().fit(pd.DataFrame(blobs()))
    for front in (detector, detector.saved):
        assert np.array_equal(drawn(front)[0], drawn(detector.model_)[0])


def assert_blocks_show(image, blocks):
    means = np.array([[image[np.ix_(one, other)].mean() for other in blocks] for one in blocks])
    assert np.diag(means).min() > 2 * means[~np.eye(len(blocks), dtype=bool)].max()


@pytest.mark.parametrize("method", ["sdcor", "sdoclust", "micropartition", "dbscan", "kmeans"])
def test_clusters_are_dark_squares_and_flagged_rows_come_last(method):
    table = blobs()
    model = fit(method, table, **({"n_clusters": 3} if method == "kmeans" else {}))
    verdicts = model.score(table)
    image, blocks, names = drawn(model)
    assert names == ["0", "1", "2", "flagged"]
    sizes = [*np.bincount(verdicts.cluster[~verdicts.flagged]), verdicts.flagged.sum()]
    assert [len(block) for block in blocks] == sizes
    assert_blocks_show(image, blocks[:-1])


def test_the_shade_of_each_pair_follows_its_distance():
    table = blobs()
    model = fit("kmeans", table, threshold=1e9)
    verdicts = model.score(table)
    ordered = model.scaled(table[np.lexsort((verdicts.score, verdicts.cluster))])
    assert spearmanr(drawn(model)[0].ravel(), cdist(ordered, ordered).ravel())[0] < -0.999


def test_sparse_documents_show_their_blocks_and_pale_strays():
    rows, _ = documents((500, 150, 50), strays=10)
    model = fit("micropartition", rows)
    image, blocks, _ = drawn(model, rows)
    assert len(blocks) == 4
    assert_blocks_show(image, blocks[:-1])
    assert image[blocks[-1]].mean() < image[blocks[0]].mean() / 3
    image, blocks, _ = drawn(reloaded(model))
    assert_blocks_show(image, blocks[:3])


def test_many_rows_with_gaps_and_infinities_give_a_bounded_finite_picture():
    table = blobs((900, 500, 300))
    table[::7, 0], table[::50, 1] = np.nan, np.inf
    image, blocks, _ = drawn(fit("sdoclust", table), table)
    assert image.shape == (MAX_ROWS, MAX_ROWS)
    assert np.isfinite(image).all()
    assert_blocks_show(image, blocks[:-1])


def test_a_method_without_clusters_is_refused():
    with pytest.raises(InputError, match="knn finds no clusters"):
        plot_clusion(fit("knn", blobs()))
