"""A table's columns as one flat Arrow schema, so that `geo.lat` can be a feature, a key or the label.

What Arrow's types cannot say is in each field's metadata: `noted` writes it, and the rest read it.
"""

import json
from collections import deque
from collections.abc import Collection, Sequence
from enum import Enum
from typing import Any

import pyarrow as pa

from sdcor_spark.errors import InputError, did_you_mean

Path = tuple[str, ...]

_VECTOR_FIELDS = {"type", "size", "indices", "values"}


class Kind(Enum):
    NUMBER = "a number"
    VECTOR = "a vector or an array of numbers"
    TEXT = "text"


def flat_schema(schema: pa.Schema, partition_keys: Collection[str] = ()) -> pa.Schema:
    """With its structs opened. A column that is itself named `geo.lat` hides the field."""
    taken, keys = {name.lower() for name in schema.names}, {name.lower() for name in partition_keys}
    waiting: deque[tuple[Path, pa.Field]] = deque(((field.name,), field) for field in schema)
    leaves = []
    while waiting:
        path, field = waiting.popleft()
        name = ".".join(path)
        if _opens(field.type):
            waiting.extendleft(((*path, each.name), each) for each in reversed(list(field.type)))
        elif len(path) == 1 or name.lower() not in taken:
            taken.add(name.lower())
            leaves.append(noted(field.with_name(name), path=path, partition_key=name.lower() in keys))
    return pa.schema(leaves)


def noted(field: pa.Field, **notes: Any) -> pa.Field:
    """`slots` names a vector's values by place, and `type_name` is the type as Spark spells it."""
    written = {f"sdcor.{name}".encode(): json.dumps(value).encode() for name, value in notes.items()}
    return field.with_metadata((field.metadata or {}) | written)


def path_of(field: pa.Field) -> Path:
    """The top-level column, and then the way through its structs."""
    return tuple(note_of(field, "path", [field.name]))


def is_partition_key(field: pa.Field) -> bool:
    return note_of(field, "partition_key", False)


def slots_of(field: pa.Field, width: int) -> tuple[str, ...]:
    """The names that VectorAssembler and its kin record, so that reasons speak of the original columns."""
    names = note_of(field, "slots", {})
    slots = tuple(names.get(str(place)) or "" for place in range(width if names else 0))
    return slots if all(slots) else ()


def type_name(field: pa.Field) -> str:
    return note_of(field, "type_name", str(field.type))


def is_ml_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == _VECTOR_FIELDS


def kind_of(kind: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        return Kind.NUMBER
    if types.is_string(kind) or types.is_large_string(kind):
        return Kind.TEXT
    if types.is_list(kind):
        return Kind.VECTOR if kind_of(kind.value_type) is Kind.NUMBER else None
    return Kind.VECTOR if is_ml_vector(kind) else None


def resolved(names: Sequence[str], schema: pa.Schema, role: str) -> list[str]:
    """The table's own spelling of each name. As in Spark, letter case does not matter."""
    names = list(map(str, names))  # pandas numbers its unnamed columns
    spellings: dict[str, list[str]] = {}
    for name in schema.names:
        spellings.setdefault(name.lower(), []).append(name)
    for name in names:
        if name.lower() not in spellings:
            for inner in (each for each in schema.names if each.lower().startswith(f"{name.lower()}.")):
                raise InputError(f"Column {name!r} is a struct; name its fields, such as {inner!r}.")
            raise InputError(f"The table has no column {name!r} {role}.{did_you_mean(name, schema.names)}")
        if len(spellings[name.lower()]) > 1:
            raise InputError(f"The table has more than one column named {name!r}; rename one of them.")
    return list(dict.fromkeys(spellings[name.lower()][0] for name in names))


def names_alike(names: Sequence[str]) -> tuple[str, str] | None:
    """The first two names that Spark takes for one, since they differ in letter case at most."""
    seen: dict[str, str] = {}
    for name in names:
        if name.lower() in seen:
            return seen[name.lower()], name
        seen[name.lower()] = name
    return None


def _opens(kind: pa.DataType) -> bool:
    if not pa.types.is_struct(kind) or is_ml_vector(kind):
        return False
    return kind.num_fields > 0 and not names_alike([field.name for field in kind])


def note_of(field: pa.Field, name: str, default: Any) -> Any:
    written = (field.metadata or {}).get(f"sdcor.{name}".encode())
    return default if written is None else json.loads(written)
