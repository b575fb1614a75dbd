"""What is wrong with a cell, in words that hold none of its row's values."""

from sdcor_spark.checks.failures import Kind

_SENTENCES = {
    Kind.NULL: "{} is missing; it almost never is",
    Kind.NEGATIVE: "{} is negative; it never is",
    Kind.HIGH: "{} is far above its usual range",
    Kind.LOW: "{} is far below its usual range",
    Kind.DATE: "{} is far from the table's other dates",
    Kind.MISSPELT: "{} looks like a misspelling of a common value",
    Kind.RARE: "{} has a value that is hardly ever seen",
    Kind.ORDER: "{} is before {}",
    Kind.INTERVAL: "{} is unusually long after {}",
    Kind.RELATION: "{} does not fit {}",
    Kind.PAIR: "{} has a value that never goes with this {}",
    Kind.DISTANCE: "{} is unusual for the rest of its row",
}


def problem_text(kind: Kind, column: object, other: object) -> str:
    return _SENTENCES[kind].format(column, other)


def finding_id(kind: str, column: str) -> str:
    return f"{kind}:{column}"
