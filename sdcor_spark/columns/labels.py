"""A label column as people keep it, as 1 for an outlier and 0 for a normal row."""

import numpy as np
import pyarrow as pa

from sdcor_spark.core.arrays import Ints
from sdcor_spark.core.stats.histogram import INLIER, OUTLIER, UNLABELLED
from sdcor_spark.errors import InputError

_MEANINGS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "outlier", "anomaly"], OUTLIER),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "inlier", "normal"], INLIER),
    **dict.fromkeys(["", "nan", "none"], UNLABELLED),
}


def labels_of(values: pa.Array, column: str) -> Ints:
    """INLIER, OUTLIER or UNLABELLED for each row."""
    if pa.types.is_nested(values.type):
        raise InputError(
            f"The label {column!r} must hold one value a row: 1 for an outlier and 0 for a normal row."
        )
    if pa.types.is_integer(values.type) and not values.null_count:
        numbers = values.to_numpy()
        if numbers.min(initial=0) >= INLIER and numbers.max(initial=0) <= OUTLIER:
            return numbers.astype(np.int8)
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    meanings = []
    for value in coded.dictionary.to_pylist():
        word = str(int(value) if value in (0, 1) else value).strip().lower()
        if word not in _MEANINGS:
            raise InputError(
                f"The label {column!r} holds {value!r}; it must be 1, true or yes for an outlier, "
                "and 0, false or no for a normal row."
            )
        meanings.append(_MEANINGS[word])
    return np.array([*meanings, UNLABELLED], np.int8)[coded.indices.fill_null(len(meanings)).to_numpy()]
