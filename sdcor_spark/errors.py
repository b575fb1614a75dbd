"""The one error that means "fix the input or the settings"."""

from collections.abc import Iterable
from difflib import get_close_matches

from sdcor_spark.redact import redact


class InputError(ValueError):
    """Bad data, path or setting. The message is one line that names the cause; the command exits with 2."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing when none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
