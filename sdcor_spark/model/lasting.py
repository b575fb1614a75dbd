"""What becomes normal without being accepted. `update` and the monitor both go by this.

A change becomes normal when it has come three times in a row, and the rows that used to come still do.
Size alone cannot tell a new segment from a burst of bad rows, but time can.
"""

from collections.abc import Sequence

from sdcor_spark.core.arrays import Bools

LASTING = 3
_MOST = 0.5


def has_lasted(came: Sequence[bool] | Bools) -> bool:
    """`came` says of each period or update, up to the present one, whether it had the change."""
    return len(came) >= LASTING and all(came[-LASTING:])


def keeps_old_rows(unchanged_rows: float, usual_rows: float) -> bool:
    """Whether the change only adds to the table. What it adds may be larger than what was there."""
    return unchanged_rows >= _MOST * usual_rows
