"""Linear algebra for rows with missing values.

Rows are batched by how many gaps they have, not by where, so the time is the same when every row has its
own pattern: a row costs the cube of its gaps or of its values, whichever are fewer.
"""

from collections.abc import Iterator

import numpy as np

from sdcor_spark.core.arrays import Bools, Floats, Ints, blocks, has_gaps

# The hidden scatter is a smooth average, so this many rows of a block give it closely enough.
_SCATTER_ROWS = 128
_FEW_GAPS = 6
MAX_DONORS = 1_000


def zeroed(rows: Floats) -> Floats:
    # On the bits, since `np.where` branches at each cell, and gaps fall where no processor can foresee.
    return (rows.view(f"i{rows.itemsize}") * ~np.isnan(rows)).view(rows.dtype)


def complete(residuals: Floats, missing: Bools, covariance: Floats, precision: Floats) -> None:
    """Put each gap at its conditional mean, which makes a row's distance the marginal one.

    In place, on residuals that lie column by column in memory.
    """
    count, width = residuals.shape
    cells = residuals.T.reshape(-1)
    batches = [(rows, columns, columns * count + rows) for rows, columns in _by_count(missing)]
    for *_, places in batches:
        cells[places] = 0.0
    pull = precision @ residuals.T
    for rows, columns, places in batches:
        if 2 * columns.shape[1] <= width:
            cells[places] = -_solve(precision, columns, pull.take(places))
        else:
            seen = np.nonzero(~missing[rows[:, 0]])[1].reshape(len(rows), -1)
            weights = np.zeros((len(rows), width))
            np.put_along_axis(weights, seen, _solve(covariance, seen, residuals[rows, seen]), axis=1)
            residuals[rows[:, 0]] = weights @ covariance


def hidden_scatter(missing: Bools, precision: Floats, padding: Floats) -> Floats:
    """The sum over the rows of their gaps' conditional covariance, less padding, which would pile up."""
    width = len(precision)
    some = missing[:: max(1, len(missing) // _SCATTER_ROWS)]
    total = np.zeros(width * width)
    for _, columns in _by_count(some):
        cells = columns[:, :, None] * width + columns[:, None, :]
        total += np.bincount(cells.ravel(), np.linalg.inv(precision.take(cells)).ravel(), width * width)
    scatter = total.reshape(width, width) - np.diag(some.sum(axis=0) * padding)
    scatter *= len(missing) / max(1, len(some))
    return (scatter + scatter.T) / 2


def marginal_precisions(missing: Bools, precision: Floats) -> Floats:
    """For each cell, one over its variance given the row's other values. Meaningless at a gap."""
    diagonal = precision.diagonal()[None].repeat(len(missing), axis=0)
    for rows, columns in _by_count(missing, len(precision)):
        links = precision[columns]
        through_gaps = np.linalg.inv(_submatrices(precision, columns)) @ links
        diagonal[rows[:, 0]] -= np.einsum("nmp,nmp->np", links, through_gaps)
    return diagonal


def filled_from_neighbours(rows: Floats, donors: Floats) -> Floats:
    """Each gap takes the value of the most similar donor that has one, for steps that need whole rows.

    A mean would put rows between the clusters, where DBSCAN would take them for a cluster of their own.
    """
    if not has_gaps(rows):
        return rows
    filled = np.array(rows)
    donors = donors[:MAX_DONORS]
    offered, values = ~np.isnan(donors), zeroed(donors)
    gappy = np.flatnonzero(np.isnan(rows).any(axis=1))
    for block in blocks(len(gappy), len(donors)):
        index = gappy[block]
        seen, own = ~np.isnan(rows[index]), zeroed(rows[index])
        shared = seen.astype(float) @ offered.T
        squares = own**2 @ offered.T - 2 * own @ values.T + seen @ (values**2).T
        unlikeness = np.where(shared > 0, squares / np.maximum(shared, 1), np.finfo(float).max)
        for column in np.flatnonzero(~seen.all(axis=0)):
            needy = ~seen[:, column]
            donor = np.where(offered[:, column], unlikeness[needy], np.inf).argmin(axis=1)
            filled[index[needy], column] = values[donor, column]
    return filled


def _by_count(marked: Bools, width: int = 0) -> Iterator[tuple[Ints, Ints]]:
    """Rows (n by 1) and their marked columns (n by m), for each count m, in batches of bounded size."""
    if not len(cells := marked.T.ravel().nonzero()[0]):
        return
    columns = cells // len(marked)
    rows = cells - columns * len(marked)
    counts = np.bincount(rows)[rows]
    # One sort by count, row and column, each in its own bits, so that the work is in the marks alone.
    row_bits, column_bits = (size.bit_length() for size in marked.shape)
    keys = np.sort((counts << row_bits | rows) << column_bits | columns)
    rows, columns = (keys >> column_bits) & (2**row_bits - 1), keys & (2**column_bits - 1)
    start = 0
    while start < len(keys):
        count = keys.item(start) >> (row_bits + column_bits)
        stop = int(keys.searchsorted((count + 1) << (row_bits + column_bits)))
        own_rows, own_columns = rows[start:stop:count, None], columns[start:stop].reshape(-1, count)
        for block in blocks(len(own_rows), count * max(count, width)):
            yield own_rows[block], own_columns[block]
        start = stop


def _submatrices(matrix: Floats, columns: Ints) -> Floats:
    return matrix.take(columns[:, :, None] * len(matrix) + columns[:, None, :])


def _solve(matrix: Floats, columns: Ints, targets: Floats) -> Floats:
    if columns.shape[1] == 1:
        return targets / np.diag(matrix)[columns]
    if (columns[-1] == columns[0]).all() and (columns == columns[0]).all():
        return np.linalg.solve(_submatrices(matrix, columns[:1])[0], targets.T).T
    if columns.shape[1] > _FEW_GAPS:
        return np.linalg.solve(_submatrices(matrix, columns), targets[:, :, None])[:, :, 0]
    # LAPACK's cost for each call dwarfs so small a system, so eliminate in all of them at once. They are
    # positive definite, which needs no pivoting.
    across = np.ascontiguousarray(columns.T)
    system = np.concatenate([matrix.take(across[:, None] * len(matrix) + across), targets.T[:, None]], axis=1)
    for step in range(len(across)):
        pivot = system[step, step + 1 :] / system[step, step]
        system[:, step + 1 :] -= system[:, step, None] * pivot
        system[step, step + 1 :] = pivot
    return system[:, -1].T
