"""The first lines of a text file, and its encoding: Unicode, or else the one that the user names."""

import codecs
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import functions as F

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.files import Files

HEAD_LINES = 200
_LINE_BYTES = 1 << 19
_HIGH_BYTES = bytes(range(128, 256))
_SPARK_NAMES = {"ascii": "UTF-8", "utf-8-sig": "UTF-8", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE"}
_NAME_THE_ENCODING = (
    "or name the encoding of all the input's files with an option such as "
    "encoding=windows-1252 (Western Europe) or encoding=windows-1250 (Central Europe)"
)


@dataclass(frozen=True)
class Head:
    text: str
    encoding: str
    is_whole_file: bool


def read_head(files: Files, uri: str, options: Mapping[str, str], remedy: str = _NAME_THE_ENCODING) -> Head:
    """Spark reads it, since Spark knows every compression."""
    lines = files.load("text", {"lineSep": "\n"}, only=[uri])
    cut = F.substring(F.col("value").cast("binary"), 1, _LINE_BYTES)
    first = [bytes(row[0]) for row in lines.select(cut).take(HEAD_LINES)]
    last = next((n for n, line in enumerate(first) if len(line) == _LINE_BYTES), len(first))
    head = b"\n".join(first[: last + 1])
    whole = len(first) < HEAD_LINES and len(head) < _LINE_BYTES
    # Bytes do not tell one legacy encoding from another, so only Unicode's own forms are recognised.
    name = options.get("encoding") or options.get("charset") or json.detect_encoding(head)
    try:
        codec = codecs.lookup(name)
        # The head may end in half a character, which an incremental decoder holds back.
        text = codec.incrementaldecoder().decode(head)
    except LookupError:
        raise InputError(f"{name!r} is not an encoding. Use a name such as windows-1252.") from None
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        raise _not_text(
            uri, name, head[max(start - 20, 0) : start + 20].decode(errors="replace"), remedy
        ) from None
    return Head(text.removeprefix("\ufeff"), codec.name, whole)


def require_utf8(files: Files, uris: Sequence[str], remedy: str = _NAME_THE_ENCODING) -> None:
    """Below the head, Spark reads a stray byte as U+FFFD, which sound text may hold too."""
    # `replace` works on the bytes, and a regular expression on the decoded text.
    rest = F.replace(F.col("value"), F.lit("\ufffd"))
    found = F.regexp_extract(rest, ".{0,20}\ufffd.{0,20}", 0)
    lines = files.load("text", {}, only=uris).where(rest.rlike("\ufffd"))
    for text, uri in lines.select(found, "_metadata.file_path").head(1):
        raise _not_text(uri, "utf-8", text, remedy)


def _not_text(uri: str, encoding: str, example: str, remedy: str) -> InputError:
    return InputError(
        f"{shown(uri)} is not {encoding.upper()} text, as in {example!r}. Save it as UTF-8, {remedy}."
    )


def spark_encoding(encoding: str) -> str:
    """Spark 4 knows one single-byte encoding, so all are read as that one and put right by `recoding`."""
    return "ISO-8859-1" if recoding(encoding) else _SPARK_NAMES.get(encoding, encoding.upper())


def recoding(encoding: str) -> tuple[str, str] | None:
    """For a single-byte encoding, the characters that Spark reads and those that were meant."""
    if not encoding.startswith(("cp125", "cp437", "cp8", "iso8859", "koi8", "mac-")):
        return None
    return _HIGH_BYTES.decode("latin-1"), _HIGH_BYTES.decode(encoding, "replace")
