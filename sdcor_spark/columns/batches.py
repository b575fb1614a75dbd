"""Arrow batches of a size that is cheap to process and safe to hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

BATCH_ROWS = 262_144
BATCH_BYTES = 32 << 20
# A sample holds this many characters of a text, and categories and keys are told apart by as many.
LONGEST_TEXT = 256


def rows_per_batch(row_bytes: float, most_rows: int = BATCH_ROWS) -> int:
    return max(1, min(most_rows, int(BATCH_BYTES / max(row_bytes, 1))))


def resized(batches: Iterable[pa.RecordBatch], most_rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
    """The same rows in order: small batches joined, large ones cut and empty ones dropped.

    Asking for more rows than usual allows more bytes in proportion, up to four times as many.
    """
    room = min(max(most_rows / BATCH_ROWS, 1), 4)
    held: list[pa.RecordBatch] = []
    filled = 0.0
    for batch in batches:
        if not batch.num_rows:
            continue
        limit = rows_per_batch(_row_bytes(batch) / room, most_rows)
        for start in range(0, batch.num_rows, limit):
            piece = batch.slice(start, limit)
            share = piece.num_rows / limit
            if held and filled + share > 1:
                yield _drained(held)
                filled = 0.0
            held.append(piece)
            filled += share
    if held:
        yield _drained(held)


def batch_of(arrays: list[pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """It has `schema`, except that a dictionary stays one."""
    for place, values in enumerate(arrays):
        if pa.types.is_dictionary(values.type):
            schema = schema.set(place, schema.field(place).with_type(values.type))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def clipped_text(values: pa.Array) -> pa.Array:
    """Bytes that are not UTF-8 become the replacement sign. Spark lets them into a string."""
    if not pa.types.is_string(values.type):
        return values
    try:
        if not is_ascii(values):
            values.validate(full=True)
    except pa.ArrowInvalid:
        raw = values.view(pa.binary()).to_pylist()
        values = pa.array([each and each.decode(errors="replace") for each in raw], pa.string())
    if np.diff(bytes_of(values)[1]).max(initial=0) > LONGEST_TEXT:
        return pc.utf8_slice_codeunits(values, 0, LONGEST_TEXT)
    return values


def bytes_of(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """All the texts' bytes, and where each text starts among them and the last one ends."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets or bytes(4), np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0] if starts[
        0
    ] else starts


def is_ascii(texts: pa.Array) -> bool:
    return bool(bytes_of(texts)[0].max(initial=0) < 128)


def clipped(batch: pa.RecordBatch) -> pa.RecordBatch:
    """As a sample holds it."""
    return pa.RecordBatch.from_arrays(
        [clipped_text(decoded(each)) for each in batch.columns], batch.schema.names
    )


def longest(texts: pa.Array) -> int:
    """In bytes."""
    return pc.max(pc.binary_length(texts)).as_py() or 0


def _drained(held: list[pa.RecordBatch]) -> pa.RecordBatch:
    """As one batch. The list is emptied, so that its rows are not in memory twice while they are used."""
    if len(held) == 1:
        return held.pop()
    # One file may have a column as a dictionary, and the next as plain text.
    columns = zip(*(map(decoded, each.columns) for each in held), strict=True)
    joined = pa.RecordBatch.from_arrays(list(map(pa.concat_arrays, columns)), held[0].schema.names)
    held.clear()
    return joined


def _row_bytes(batch: pa.RecordBatch) -> float:
    """What a row will take as doubles, plain text and dense vectors."""
    total = 0.0
    for values in batch.columns:
        if pa.types.is_primitive(values.type):
            total += 8
            continue
        total += values.nbytes / len(values)
        if pa.types.is_dictionary(values.type):
            total += longest(values.dictionary)
        if pa.types.is_struct(values.type) and pa.field("size", pa.int32()) in list(values.type):
            total += 8 * (pc.max(pc.struct_field(values, "size")).as_py() or 0)
    return total
