"""What the methods' benchmark and tests share. A table's label is a cluster from 0, or STRAY."""

import ast
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from sdcor_spark.methods import method_named
from sdcor_spark.model.fitting import fit_model
from sdcor_spark.model.passes import ArrayDataset

STRAY = -1

_VOCABULARY = 20_000
_TOPIC_WORDS = 400
_ON_TOPIC = 0.4
# Docstrings from each package, and packages that lend a few strays each.
_SUBJECTS = {"matplotlib": 1200, "pyspark.sql.functions": 400, "scipy.stats": 150, "sklearn.metrics": 60}
_STRAY_SUBJECTS = ("email", "asyncio", "logging", "http", "unittest", "importlib", "xml", "multiprocessing")


def fit(method, table, **settings):
    detector = method_named(method)
    chosen = detector.settings_class(**settings)
    return fit_model(detector, chosen, ArrayDataset.of(table, chosen))


def rings(rows=20_000, strays=20, seed=0):
    """Rings of radius 1 and 2 with noise 0.08, and strays midway between them."""
    random = np.random.default_rng(seed)
    label = np.r_[random.integers(2, size=rows), np.full(strays, STRAY)]
    radius = np.where(label == STRAY, 1.5, 1 + label + random.normal(0, 0.08, len(label)))
    angle = random.uniform(0, 2 * np.pi, len(label))
    return _shuffled(np.c_[radius * np.cos(angle), radius * np.sin(angle)], label, random)


def noisy_shape(name, rows=5_000, seed=0):
    """Moons, rings or uneven blobs, with 2% more rows spread evenly over their bounding box."""
    if name == "moons":
        points, label = make_moons(rows, noise=0.06, random_state=seed)
    elif name == "rings":
        points, label = rings(rows, 0, seed)
    else:
        sizes = [round(rows * share) for share in (0.6, 0.25, 0.1, 0.05)]
        centres = [(0, 0), (10, 1), (2, 9), (10, 9)]
        points, label = make_blobs(sizes, centers=centres, cluster_std=[1.5, 1, 0.6, 0.4], random_state=seed)
    random = np.random.default_rng([seed, 1])
    noise = random.uniform(points.min(axis=0), points.max(axis=0), (rows // 50, 2))
    return _shuffled(np.vstack([points, noise]), np.r_[label, np.full(len(noise), STRAY)], random)


def documents(sizes=(2_000, 600, 200, 60, 30), strays=30, seed=0):
    """TF-IDF rows of 40 to 120 words: 40% from the cluster's topic and the rest common to all.

    Each stray has a topic of its own. Words follow Zipf's law.
    """
    random = np.random.default_rng(seed)
    sizes = np.r_[sizes, np.ones(strays, int)]
    topic = np.repeat(np.arange(len(sizes)), sizes)
    topic_words = random.integers(_VOCABULARY // 10, _VOCABULARY, (len(sizes), _TOPIC_WORDS))
    row = np.repeat(np.arange(len(topic)), random.integers(40, 121, len(topic)))
    own = topic_words[topic[row], _zipf(random, _TOPIC_WORDS, len(row))]
    word = np.where(random.random(len(row)) < _ON_TOPIC, own, _zipf(random, _VOCABULARY, len(row)))
    counts = sparse.csr_matrix((np.ones(len(row)), (row, word)), (len(topic), _VOCABULARY))
    label = np.where(topic < len(sizes) - strays, topic, STRAY)
    return _shuffled(TfidfTransformer().fit_transform(counts), label, random)


def docstrings(seed=0):
    """Real text as TF-IDF: docstrings of four installed packages, and three each from eight others."""
    random = np.random.default_rng(seed)
    wanted = [(name, count, label) for label, (name, count) in enumerate(_SUBJECTS.items())]
    texts, labels = [], []
    for name, count, label in wanted + [(name, 3, STRAY) for name in _STRAY_SUBJECTS]:
        found = _docstrings_of(name)
        chosen = random.permutation(len(found))[:count]
        texts += [found[number] for number in chosen]
        labels += [label] * len(chosen)
    rows = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
    return _shuffled(rows, np.array(labels), random)


def _docstrings_of(package):
    found = set()
    for path in Path(find_spec(package).origin).parent.rglob("*.py"):
        if "tests" not in path.parts:
            nodes = ast.walk(ast.parse(path.read_bytes()))
            found |= {ast.get_docstring(n) for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    return sorted(text for text in found if text and len(text.split()) >= 40)


def _zipf(random, words, count):
    weights = 1 / np.arange(1, words + 1)
    return random.choice(words, count, p=weights / weights.sum())


def _shuffled(rows, label, random):
    order = random.permutation(len(label))
    return rows[order], label[order]
