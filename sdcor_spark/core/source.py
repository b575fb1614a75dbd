"""A table as a detector sees it: its size and a bounded sample."""

from dataclasses import dataclass

from sdcor_spark.core.arrays import Matrix
from sdcor_spark.errors import InputError
from sdcor_spark.settings import Settings

MIN_ROWS = 10
MAX_COLUMNS = 2_000
_SAMPLE_ROWS = 50_000
_FEWEST_SAMPLE_ROWS = 10_000
_SAMPLE_VALUES = 4_000_000
# A contamination share is read from about this many sampled rows above the cut, where memory allows.
_TAIL_ROWS = 200


@dataclass(frozen=True)
class Source:
    rows: int  # in the whole table
    sample: Matrix  # uniform and shuffled, so that any first rows of it are a uniform sample too


def require_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        held = f"only {rows} row{'s' * (rows > 1)} (n_samples={rows})" if rows else "no rows"
        raise InputError(f"The table has {held}; at least {MIN_ROWS} are needed to learn what is normal.")


def sample_size(rows: int, width: int, settings: Settings) -> int:
    """How many rows to bring to the driver. It stops growing with the table."""
    wanted = max(_SAMPLE_ROWS, _TAIL_ROWS / (settings.contamination or 1))
    affordable = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // width)
    return min(rows, max(int(min(wanted, affordable)), settings.rows_needed(rows)))


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"There are {width:,} feature values a row, and the limit is {MAX_COLUMNS:,}; choose fewer."
        )
