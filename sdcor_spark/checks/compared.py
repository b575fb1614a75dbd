"""Which column a cell was compared with. A reason says so only in its sentence, which costs no field."""

from sdcor_spark.checks.dates import INTERVAL, INTERVAL_OF_EARLIER, ORDER, ORDER_OF_EARLIER
from sdcor_spark.checks.dependencies import DEPENDENCY
from sdcor_spark.checks.pairs import PAIR
from sdcor_spark.checks.parts import LACKING, NOT_WITHIN
from sdcor_spark.checks.relations import RELATION

# Each starts with its own column's name, and ends with the other's.
COMPARING = (
    ORDER,
    ORDER_OF_EARLIER,
    INTERVAL,
    INTERVAL_OF_EARLIER,
    DEPENDENCY,
    NOT_WITHIN,
    LACKING,
    PAIR,
    RELATION,
)
_STEMS = [problem.about("", "") for problem in COMPARING]


def split_problem(sentence: str, column: str) -> tuple[str, str | None]:
    """Into what it says of the column, and the other column's name if it has one."""
    for stem in _STEMS:
        if sentence.startswith(column + stem):
            return column + stem, sentence.removeprefix(column + stem)
    return sentence, None
