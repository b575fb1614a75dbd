"""JSON lines. One word among a column's numbers makes Spark call it text, so text columns are checked."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, StringType, StructField, StructType

from sdcor_spark.errors import InputError
from sdcor_spark.inputs.failures import shown
from sdcor_spark.inputs.files import Files
from sdcor_spark.inputs.text.cell_kinds import Kind
from sdcor_spark.inputs.text.cells import FILE, REMARK
from sdcor_spark.inputs.text.column_types import ColumnTypes, holds_numbers, text_columns
from sdcor_spark.inputs.text.survey import Survey, Tally
from sdcor_spark.inputs.text.text_files import read_head, require_utf8
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.names import column

_RAW_RECORD = "sdcor_raw_record"
_ONLY_UTF8 = "as JSON must be"
# The text types that may hide numbers, and what they would then be.
_TEXT_TYPES: dict[DataType, DataType] = {
    StringType(): DoubleType(),
    ArrayType(StringType()): ArrayType(DoubleType()),
}


def read_json(files: Files, given: Mapping[str, str]) -> DataFrame:
    options = _spark_options(files, given)
    # Otherwise Spark may take "amount" and "Amount" for one key, and then read only one of them.
    with configured(files.spark, {"spark.sql.caseSensitive": "true"}):
        schema = files.load("json", options).schema
    if _RAW_RECORD in schema.names:
        _refuse_broken_record(files, options)
    _refuse_records_run_together(files, options)
    _refuse_keys_alike(schema, files.source)
    frame = files.load("json", options, schema)
    if not frame.columns:
        raise InputError(f"{files.source} holds no records. Export it again.")
    as_text = text_columns(given, frame.columns)
    texts = [field for field in frame.schema if field.dataType in _TEXT_TYPES and field.name not in as_text]
    if not texts:
        return frame
    types = ColumnTypes(_survey(frame, texts), given, usual_mark=".")
    numeric = {
        field: position for position, field in enumerate(texts) if holds_numbers(types.tallies[position])
    }
    whole = [field for field, position in numeric.items() if not _holds_amounts(types.tallies[position])]
    keys = _always_quoted(files, options, whole)
    typed = {field.name: _typed(types, n, field) for field, n in numeric.items() if field not in keys}
    return frame.select(*(typed.get(name, column(name)).alias(name) for name in frame.columns))


def _spark_options(files: Files, given: Mapping[str, str]) -> dict[str, str]:
    head = read_head(files, files.uris[0], given, _ONLY_UTF8)
    if head.encoding.startswith(("utf-16", "utf-32")):
        raise InputError(f"{shown(files.uris[0])} is not UTF-8 text. Save it as UTF-8, {_ONLY_UTF8}.")
    first = head.text.strip().partition("\n")[0].strip()
    one_array = first.startswith("[") and not first.endswith("]")
    # Sampling or dropping records would hide the very cells that must be named.
    settled = {"mode": "PERMISSIVE", "samplingratio": "1", "columnnameofcorruptrecord": _RAW_RECORD}
    return {"multiline": str(one_array), **given, **settled}


def _refuse_records_run_together(files: Files, options: Mapping[str, str]) -> None:
    """Spark reads the first value of a line, or with multiLine of a file, and drops the rest in silence."""
    whole_files = options["multiline"].lower() == "true"
    split = {"wholetext": str(whole_files)} | {key: options[key] for key in options.keys() & {"linesep"}}
    # In brackets, one value makes a list of one, and anything more makes a longer list or none.
    listed = F.concat(F.lit("["), F.btrim("value", F.lit("\ufeff \t\r\n,")), F.lit("\n]"))
    dialect = {key: value for key, value in options.items() if key.startswith(("allow", "mode"))}
    values = F.from_json(listed, "array<string>", dialect)
    # Looking for a bracket first spares a flat record the far slower pattern.
    nested = F.expr("contains(substring(value, 2), '{') or contains(value, '[')")
    doubtful = files.load("text", split).where(nested & F.col("value").rlike(r"[}\]][\s,]*+[{\[]"))
    for (uri,) in (
        doubtful.where(values.isNull() | (F.size(values) > 1)).select("_metadata.file_path").head(1)
    ):
        raise InputError(
            f"{shown(uri)} has several JSON values in one {'file' if whole_files else 'line'}, and Spark "
            "would read only the first. Save every file with one object a line, or every file as one array."
        )


def _refuse_keys_alike(kind: DataType, source: str) -> None:
    if isinstance(kind, ArrayType):
        _refuse_keys_alike(kind.elementType, source)
    spellings: dict[str, str] = {}
    for field in kind if isinstance(kind, StructType) else ():
        if (other := spellings.setdefault(field.name.lower(), field.name)) != field.name:
            raise InputError(
                f"{source} has the keys {other!r} and {field.name!r}, which differ only in letter case. "
                "Spell them alike, or rename one."
            )
        _refuse_keys_alike(field.dataType, source)


def _survey(frame: DataFrame, texts: Sequence[StructField]) -> Survey:
    """An array's items all count as cells of its column."""
    lists = [
        F.array(column(field.name)) if field.dataType == StringType() else column(field.name)
        for field in texts
    ]
    rows = frame.withColumns({FILE: F.col("_metadata.file_path"), REMARK: F.lit(None).cast("int")})
    return Survey.of(rows, F.array(*lists), len(texts))


def _holds_amounts(tally: Tally) -> bool:
    return bool(tally.cells[Kind.POINT] or tally.cells[Kind.POINT_ZERO]) or any(tally.units)


def _typed(types: ColumnTypes, position: int, field: StructField) -> Column:
    if field.dataType == StringType():
        return types.typed(position, field.name, column(field.name))
    return F.transform(column(field.name), lambda item: types.typed(position, field.name, item))


def _refuse_broken_record(files: Files, options: Mapping[str, str]) -> None:
    # Spark will not query the raw record alone.
    schema = StructType([StructField(name, StringType()) for name in (_RAW_RECORD, REMARK)])
    records = files.load("json", options, schema).select(_RAW_RECORD, "_metadata.file_path", REMARK)
    broken = records.where(F.col(_RAW_RECORD).isNotNull())
    for text, uri, _ in broken.withColumn(_RAW_RECORD, F.substring(_RAW_RECORD, 1, 120)).head(1):
        require_utf8(files, files.uris, _ONLY_UTF8)
        raise InputError(
            f"{shown(uri)} has a record that is not a whole JSON object: {text.strip()!r}. "
            "If the file is truncated, export it again; if one record spans the file, give multiLine=true."
        )


def _always_quoted(
    files: Files, options: Mapping[str, str], fields: Sequence[StructField]
) -> set[StructField]:
    """The columns in which no record has a bare number: "12345" is a key, and its writer meant it as text."""
    if not fields:
        return set()
    schema = StructType([StructField(field.name, _TEXT_TYPES[field.dataType]) for field in fields])
    numbers = files.load("json", options, schema)
    # An empty array fits any type, so it shows nothing.
    values = (column(f.name) if f.dataType == StringType() else F.array_max(column(f.name)) for f in fields)
    counts = numbers.agg(*map(F.count, values)).head(1)[0]
    return {field for field, count in zip(fields, counts, strict=True) if not count}
