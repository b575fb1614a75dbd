"""The words in which a saved model's format is stated, and how arrays are kept beside the JSON.

A codec turns a value into a tree of JSON values and NumPy arrays, and back. Classes come from the format,
never from the file.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Codec:
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]
    attribute: str | None = None  # in a record, where the class has another name for it than the file


TEXT = Codec(str, str)
FLAG = Codec(bool, bool)
INTEGER = Codec(int, int)
# JSON has no infinity or NaN, so those are text.
NUMBER = Codec(lambda value: float(value) if math.isfinite(value) else str(value), float)
ARRAY = Codec(np.asarray, np.asarray)


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else codec.write(value),
        lambda tree: None if tree is None else codec.read(tree),
    )


def many(codec: Codec) -> Codec:
    """A tuple."""
    return Codec(lambda values: list(map(codec.write, values)), lambda tree: tuple(map(codec.read, tree)))


def by_name(codec: Codec) -> Codec:
    """A dict whose keys are text."""
    return Codec(
        lambda values: {name: codec.write(value) for name, value in values.items()},
        lambda tree: {name: codec.read(value) for name, value in tree.items()},
    )


def by_place(codec: Codec) -> Codec:
    """A dict whose keys are whole numbers, as a list of pairs."""
    return Codec(
        lambda values: [[place, codec.write(value)] for place, value in values.items()],
        lambda tree: {place: codec.read(value) for place, value in tree},
    )


def held_in(attribute: str, codec: Codec) -> Codec:
    return Codec(codec.write, codec.read, attribute)


def record(kind: type, /, *unsaved: str, **keys: Codec) -> Codec:
    """A dataclass as a JSON object with these keys. It must account for each of the class's fields.

    A field that is newer than the file has its default.
    """
    attributes = {key: codec.attribute or key for key, codec in keys.items()}
    if odd := {each.name for each in fields(kind)} ^ {*attributes.values(), *unsaved}:
        raise TypeError(f"{kind.__name__} and its record differ in {sorted(odd)}.")
    return Codec(
        lambda value: {key: codec.write(getattr(value, attributes[key])) for key, codec in keys.items()},
        lambda tree: kind(
            **{attributes[key]: codec.read(tree[key]) for key, codec in keys.items() if key in tree}
        ),
    )


def packed(tree: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Plain JSON, and one flat array for each dtype, which the JSON points into."""
    pieces: dict[str, list[np.ndarray]] = {}
    lengths: dict[str, int] = {}

    def pack(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: pack(each) for key, each in item.items()}
        if isinstance(item, list):
            return list(map(pack, item))
        if not isinstance(item, np.ndarray):
            return item
        dtype = item.dtype.name
        start = lengths.get(dtype, 0)
        lengths[dtype] = start + item.size
        pieces.setdefault(dtype, []).append(item.ravel())
        return {"array": dtype, "start": start, "shape": list(item.shape)}

    return pack(tree), {dtype: np.concatenate(arrays) for dtype, arrays in pieces.items()}


def unpacked(item: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(item, list):
        return [unpacked(each, arrays) for each in item]
    if not isinstance(item, dict):
        return item
    # A table's columns may have these three names, but then `start` is no number.
    if item.keys() == {"array", "start", "shape"} and isinstance(start := item["start"], int):
        return arrays[item["array"]][start : start + math.prod(item["shape"])].reshape(item["shape"])
    return {key: unpacked(each, arrays) for key, each in item.items()}
