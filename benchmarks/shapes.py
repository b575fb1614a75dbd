"""Made-up tables whose right flags are known. Each function gives the rows, and which are planted."""

import numpy as np


def segments(shares, rows=40_000, columns=5, planted=0, seed=1):
    """Round clusters of these relative sizes. A planted row lies 12 deviations from its own."""
    random = np.random.default_rng(seed)
    centres = random.uniform(-30, 30, (len(shares), columns))
    offsets = random.normal(size=(rows, columns))
    away = random.normal(size=(planted, columns))
    offsets[:planted] += 12 * away / np.linalg.norm(away, axis=1, keepdims=True)
    own = random.choice(len(shares), rows, p=np.divide(shares, sum(shares)))
    return centres[own] + offsets, np.arange(rows) < planted


def junk_among_amounts(seed=1):
    random = np.random.default_rng(seed)
    junk = random.random((50_000, 1)) < 0.02
    return np.where(junk, random.uniform(0, 300, (50_000, 4)), random.lognormal(3, 0.7, (50_000, 4))), junk[
        :, 0
    ]


SHAPES = {
    "small segments": lambda: segments([60, 20, 10, 5, 3, 1.5, 0.5], planted=100),
    "200 clusters": lambda: segments([1] * 200, columns=6, planted=100),
    "3% planted": lambda: segments([1, 1], 10_000, planted=300),
    "junk among amounts": junk_among_amounts,
}
