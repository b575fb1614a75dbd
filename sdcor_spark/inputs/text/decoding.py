"""From a file's bytes to its text, in Unicode or else in the encoding that the user names."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sdcor_spark.errors import InputError

HEAD_LINES = 200
HEAD_BYTES = 1 << 20
BLOCK_BYTES = 8 << 20
MAX_COLUMNS = 20_000
MAX_ROW_CHARACTERS = 64 << 20


class Misread(Exception):
    """Text that does not fit its layout. `problem` follows the file's name in a sentence.

    `cure` has changes to the layout under which it might fit.
    """

    def __init__(self, problem: str, **cure: Any) -> None:
        super().__init__(problem)
        self.problem, self.cure = problem, cure


@dataclass(frozen=True)
class Head:
    text: str
    encoding: str
    is_whole_file: bool

    @classmethod
    def of(cls, start: bytes, options: Mapping[str, str]) -> "Head":
        """`start` is the file's first `HEAD_BYTES` or `HEAD_LINES`, or else all of it."""
        # Bytes do not tell one legacy encoding from another, so only Unicode's own forms are recognised.
        name = options.get("encoding") or options.get("charset") or json.detect_encoding(start)
        try:
            io.TextIOWrapper(io.BytesIO(), encoding := codecs.lookup(name).name.removesuffix("-sig"))
        except LookupError:
            raise InputError(f"{name!r} is not an encoding. Use a name such as windows-1252.") from None
        lines = "".join(decoded([start], encoding)).split("\n", HEAD_LINES)
        is_whole_file = len(lines) < HEAD_LINES and len(start) < HEAD_BYTES
        return cls("\n".join(lines if is_whole_file else lines[:-1] or lines), encoding, is_whole_file)


def decoded(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """With no byte-order mark, and \\n for every line end. Half a character at the very end is held back."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    mark = "\ufeff"
    for chunk in chunks:
        try:
            yield decoder.decode(chunk).removeprefix(mark)
        except UnicodeError as error:
            start = getattr(error, "start", 0)
            example = getattr(error, "object", chunk)[max(start - 20, 0) : start + 20].decode(
                errors="replace"
            )
            raise Misread(
                f"is not {encoding.upper()} text, as in {example!r}. Save it as UTF-8, or name the encoding "
                "of all the input's files with an option such as encoding=windows-1252 (Western Europe) or "
                "encoding=windows-1250 (Central Europe)."
            ) from None
        mark = ""


def blocks(texts: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Text of a good size to parse, and whether it is the last, which then ends with a line end."""
    held: list[str] = []
    size = 0
    for text in texts:
        if size >= BLOCK_BYTES // 2:
            yield "".join(held), False
            held, size = [], 0
        held.append(text)
        size += len(text)
    yield "".join([*held, "\n"]), True
