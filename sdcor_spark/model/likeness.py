"""Which groups are like the others once in common units. One model of all would miss faults in the rest."""

from collections.abc import Sequence

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints
from sdcor_spark.model.group_units import parted, some_of_each, tamed, ties_of
from sdcor_spark.model.groups import BEYOND_CHANCE, is_enough

# A group is unlike the others if it is this many times narrower, or lacks this share of their values.
_NARROWER, _MOST_LACKED = 2.0, 1 / 3
_CONSTANT_SHARE = 0.99
_BLUR = 0.01


def are_alike(own: Floats, common: Floats, group: Ints) -> Bools:
    """For each group, from the measures in both units. The rows lie group by group."""
    samples = parted(common, group)
    is_alike = np.array(list(map(is_enough, samples))) & ~_are_narrower(samples, np.bincount(group))
    # Rescaling smears the steps of a count, so each group would seem to lack the others' values.
    measures = np.where(np.isnan(ties_of(some_of_each(parted(own, group)))), common, own)
    for values, some in zip(measures.T, some_of_each(parted(measures, group)).T, strict=True):
        found = counted_by_group(_stretches(values, some), group)[:, 1:]
        lacked = is_lacking(found) @ (found.sum(axis=0) / max(1, found.sum()))
        is_constant = found.max(axis=1, initial=0) >= _CONSTANT_SHARE * found.sum(axis=1)
        is_alike &= lacked <= np.where(is_constant, 0, _MOST_LACKED)
    return is_alike


def have_usual_flags(flagged: Ints, sizes: Ints, most_share: float) -> Bools:
    """A group with many more flagged rows than is usual has something that is normal only there."""
    usual = sizes * min(float(np.median(flagged / sizes)), most_share)
    return flagged <= 2 * usual + 3 * (np.sqrt(usual) + 1)


def counted_by_group(kinds: Ints, group: Ints) -> Ints:
    """A line for each group, and a place in it for each kind of row."""
    count = int(kinds.max()) + 1
    return np.bincount(group * count + kinds, minlength=(group.max() + 1) * count).reshape(-1, count)


def is_lacking(found: Ints) -> Bools:
    expected = np.outer(found.sum(axis=1), found.sum(axis=0) / max(1, found.sum()))
    return BEYOND_CHANCE * (found + 1) <= expected


def _stretches(values: Floats, some: Floats) -> Ints:
    """Between the tenths of `some` values. A gap is 0. An edge may be a tie, so it is one too."""
    given = np.sort(some[np.isfinite(some)])
    edges = np.unique(given[len(given) * np.arange(1, 10) // 10]) if len(given) else given
    stretches = (~np.isnan(values)).astype(np.int8)
    for edge in edges:
        stretches += values >= edge
        stretches += values > edge
    return stretches


def _are_narrower(measures: Sequence[Floats], sizes: Ints) -> Bools:
    """Whether a group's columns are tied more closely, along any line, than they are in the typical group."""
    width = measures[0].shape[1]
    correlations = np.array([_correlations(each) for each in measures]) + _BLUR * np.eye(width)
    whitener = np.linalg.inv(np.linalg.cholesky(correlations.mean(axis=0)))
    least = np.linalg.eigvalsh(whitener @ correlations @ whitener.T)[:, 0]
    by_chance = 1 - np.sqrt(width / sizes)  # after Marchenko and Pastur
    return _NARROWER * np.sqrt(least) < by_chance


def _correlations(rows: Floats) -> Floats:
    residuals = tamed(rows)[1]
    scatter = residuals.T @ residuals
    lengths = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), np.inf))
    correlations = scatter / lengths / lengths[:, None]
    np.fill_diagonal(correlations, 1.0)
    return correlations
