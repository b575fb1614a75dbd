"""Cut a group where one column has a clear gap.

Segments that differ in one column alone show no valley in many dimensions: the other columns' noise is as
wide as the gaps.
"""

import numpy as np

from sdcor_spark.core.arrays import Floats, Ints

# A gap is a stretch that holds only min_pts rows, yet is this much wider than its two flanks together.
_WIDER = 1.25
_FLANK_PTS = 3
_FLANK_VALUES = 10
_FEWEST_PTS = 6


def cut_at_gaps(rows: Floats, group: Ints, min_pts: int) -> list[Ints]:
    """The group's pieces, less the few rows inside each gap."""
    inside = max(min_pts, _FEWEST_PTS)
    flank = _FLANK_PTS * inside
    pieces, uncut = [], [group]
    while uncut:
        piece = uncut.pop()
        ordered = np.sort(rows[piece], axis=0)
        distinct = np.cumsum(np.diff(ordered, axis=0, prepend=ordered[:1]) > 0, axis=0)
        places = max(0, len(piece) - inside - 2 * flank)
        marks = [slice(start, start + places) for start in (0, flank, flank + inside, 2 * flank + inside)]
        first, low, high, last = (ordered[mark] for mark in marks)
        # A flank of a few repeated values is a step of a discrete column, not the edge of a segment.
        variety = np.minimum(distinct[marks[1]] - distinct[marks[0]], distinct[marks[3]] - distinct[marks[2]])
        edges = variety >= _FLANK_VALUES
        width = np.divide(high - low, low - first + last - high, out=np.zeros_like(low), where=edges)
        if width.max(initial=0.0) <= _WIDER:
            pieces.append(piece)
            continue
        place, column = np.unravel_index(width.round(6).argmax(), width.shape)
        values = rows[piece, column]
        uncut += [piece[values <= low[place, column]], piece[values >= high[place, column]]]
    return pieces
