"""Delta and Iceberg tables with a random past, written by the connectors and the libraries in turn."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog import load_catalog
from pyiceberg.types import LongType, StringType
from pyspark.sql import types as T

from sdcor_spark.spark.arrow_types import arrow_schema
from sdcor_spark.spark.failures import SPARK_ERRORS

COLUMNS = (
    "id bigint, n int, x float, shop string, note string, day date, at timestamp, wall timestamp_ntz, "
    "price decimal(6, 2), paid boolean, s struct<a: int, tags: array<string>>"
)
TEXTS = ["", " ", "a", "b", "A", "a b%/:=", "é名", "null", "z" * 40 + "a", "z" * 40 + "b"]
WHOLE = [-3, 0, 1, 7, 2**31 - 1]
FRACTIONS = [math.nan, -0.0, 0.0, 1.5, -2.25, math.inf]
DAYS = [date(2026, 3, 1), date(2026, 3, 2), date(2026, 3, 29), date(1969, 12, 31)]
OFFSETS = [
    timedelta(0),
    timedelta(microseconds=999),
    timedelta(hours=2.5),
    timedelta(days=1, microseconds=-1),
]
PRICES = [Decimal("-1.50"), Decimal("0.00"), Decimal("9999.99")]
WIDER = {
    "int": ["bigint", "double", "decimal(12, 1)"],
    "float": ["double"],
    "decimal(6,2)": ["decimal(10, 2)", "decimal(20, 4)"],
    "date": ["timestamp_ntz"],
}


def value_of(random, kind):
    if random.random() < 0.12:
        return None
    if isinstance(kind, T.StructType):
        return {field.name: value_of(random, field.dataType) for field in kind}
    if isinstance(kind, T.ArrayType):
        return [value_of(random, kind.elementType) for _ in range(random.randrange(3))]
    if isinstance(kind, T.TimestampType | T.TimestampNTZType):
        time = datetime.combine(random.choice(DAYS), datetime.min.time()) + random.choice(OFFSETS)
        return time.replace(tzinfo=UTC) if isinstance(kind, T.TimestampType) else time
    pools = {
        T.StringType: TEXTS,
        T.IntegralType: WHOLE,
        T.DecimalType: PRICES,
        T.FractionalType: FRACTIONS,
        T.DateType: DAYS,
        T.BooleanType: [False, True],
    }
    return random.choice(next(pool for family, pool in pools.items() if isinstance(kind, family)))


def condition_on(random, schema, depth=2):
    if depth and random.random() < 0.45:
        first, second = (condition_on(random, schema, depth - 1) for _ in range(2))
        return random.choice(
            [f"{first} AND {second}", f"{first} AND {second}", f"({first} OR {second})", f"NOT ({first})"]
        )
    field = random.choice([field for field in schema if isinstance(field.dataType, T.AtomicType)])

    def literal():
        value = random.randrange(40) if field.name == "id" else value_of(random, field.dataType)
        return "NULL" if value is None else f"CAST('{value}' AS {field.dataType.simpleString()})"

    sign = random.choice(["=", "<", "<=", ">", ">=", "!=", "<=>"])
    comparisons = [f"{sign} {literal()}"] * 4
    others = [
        f"IN ({literal()}, {literal()})",
        f"BETWEEN {literal()} AND {literal()}",
        "IS NULL",
        "IS NOT NULL",
    ]
    return f"`{field.name}` {random.choice(comparisons + others)}"


def partitioned_by(keys):
    return f"PARTITIONED BY ({keys})" if keys else ""


class RandomTable:
    """`past` lists what was done to it. A change that its writer does not offer for it is passed over."""

    def __init__(self, spark, random, name):
        self.spark, self.random, self.name = spark, random, name
        self.past, self.last_id = [], 0
        self.create()
        self.folder = spark.sql(f"DESCRIBE EXTENDED {name}").where("col_name = 'Location'").first()[1]
        self.path = Path(self.folder.removeprefix("file:"))
        self.insert()

    @property
    def schema(self):
        return self.spark.table(self.name).schema

    def sql(self, statement):
        self.spark.sql(statement)
        self.past.append(statement)

    def change(self):
        by_connector = [
            self.insert,
            self.delete,
            self.delete,
            self.update,
            self.merge,
            self.alter,
            self.alter,
            self.tidy,
        ]
        if self.random.random() < 0.6:
            with suppress(*SPARK_ERRORS):
                self.random.choice(by_connector)()
        else:
            with suppress(Exception):  # Neither library has a base class for its errors.
                self.past.append(f"with the library: {self.change_with_library()}")
            self.spark.catalog.refreshTable(self.name)

    def rows(self, some_known=False):
        """Several rows share their values, so that a file has narrow statistics and a delete splits it."""
        schema, first = self.schema, self.last_id // 2 if some_known else self.last_id
        kinds = [{field.name: value_of(self.random, field.dataType) for field in schema} for _ in range(3)]
        rows = [kinds[id % 3] | {"id": id} for id in range(first, first + 12)]
        self.last_id = max(self.last_id, first + 12)
        return pa.Table.from_pylist(rows, arrow_schema(schema))

    def as_view(self, rows):
        self.spark.createDataFrame(rows, self.schema).coalesce(1).createOrReplaceTempView("arriving")
        return "arriving"

    def insert(self):
        self.sql(f"INSERT INTO {self.name} SELECT * FROM {self.as_view(self.rows())}")

    def delete(self):
        self.sql(f"DELETE FROM {self.name} WHERE id % 5 = {self.random.randrange(5)}")

    def update(self):
        self.sql(f"UPDATE {self.name} SET id = id + 1000 WHERE id % 4 = {self.random.randrange(4)}")

    def merge(self):
        self.sql(
            f"MERGE INTO {self.name} t USING {self.as_view(self.rows(some_known=True))} s ON t.id = s.id "
            "WHEN MATCHED AND s.id % 4 = 0 THEN DELETE "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def alter(self):
        fields = self.schema.fields[1:]
        one, other = self.random.sample(fields, 2)
        narrow = self.random.choice(
            [field for field in fields if field.dataType.simpleString() in WIDER] or fields
        )
        wider = self.random.choice(WIDER.get(narrow.dataType.simpleString(), ["string"]))
        new = f"c{len(self.past)}"
        changes = [
            [f"ADD COLUMNS ({new} string, s.{new} date)"],
            [f"RENAME COLUMN {one.name} TO {new}", f"RENAME COLUMN {other.name} TO {one.name}"],
            [f"DROP COLUMN {one.name}", f"ADD COLUMN {one.name} {one.dataType.simpleString()}"],
            [f"ALTER COLUMN {narrow.name} TYPE {wider}"],
            [f"ALTER COLUMN {narrow.name} TYPE {wider}"],
            ["ALTER COLUMN s.a TYPE bigint"],
            [f"ALTER COLUMN {one.name} AFTER id"],
        ]
        for change in self.random.choice(changes):
            self.sql(f"ALTER TABLE {self.name} {change}")


class RandomDelta(RandomTable):
    def create(self):
        keys = self.random.sample(["n", "x", "shop", "shop", "day", "at", "wall", "price", "paid"], 2)
        keys = ", ".join(dict.fromkeys(keys[: self.random.randrange(3)]))
        # The library writes only to a table with few features.
        features = [
            "'delta.enableDeletionVectors' = 'true'",
            "'delta.enableTypeWidening' = 'true'",
            f"'delta.columnMapping.mode' = '{self.random.choice(['name', 'id'])}'",
            "'delta.checkpointInterval' = '2'",
        ]
        share = self.random.choice([0, 0.5, 0.9])
        properties = ["'a' = 'b'", *(feature for feature in features if self.random.random() < share)]
        self.sql(
            f"CREATE TABLE {self.name} ({COLUMNS}) USING delta {partitioned_by(keys)} "
            f"TBLPROPERTIES ({', '.join(properties)})"
        )

    @property
    def is_partitioned_by_time(self):
        keys = DeltaTable(self.path).metadata().partition_columns
        return any(self.schema[key].dataType == T.TimestampType() for key in keys)

    def tidy(self):
        self.sql(self.random.choice([f"OPTIMIZE {self.name}", f"RESTORE {self.name} TO VERSION AS OF 1"]))

    def change_with_library(self):
        table, some = DeltaTable(self.path), f"id % 3 = {self.random.randrange(3)}"
        change = self.random.choice(
            ["append", "new column", "delete", "update", "merge", "compact", "checkpoint"]
        )
        if change == "append":
            write_deltalake(table, self.rows(), mode="append")
        elif change == "new column":
            rows = self.rows().append_column(f"c{len(self.past)}", pa.array(["new"] * 12))
            write_deltalake(table, rows, mode="append", schema_mode="merge")
        elif change == "delete":
            table.delete(some)
        elif change == "update":
            table.update({"id": "id + 1000"}, predicate=some)
        elif change == "merge":
            merging = table.merge(self.rows(some_known=True), "t.id = s.id", "s", "t")
            merging.when_matched_update_all().when_not_matched_insert_all().execute()
        elif change == "compact":
            table.optimize.compact()
        else:
            table.create_checkpoint()
        return change


class RandomIceberg(RandomTable):
    TRANSFORMS = (
        *("n", "x", "x", "shop", "day", "at", "wall", "price", "paid"),
        *("days(at)", "hours(wall)", "months(day)", "bucket(3, id)", "truncate(1, note)", "truncate(4, n)"),
    )

    def create(self):
        keys = ", ".join(dict.fromkeys(self.random.sample(self.TRANSFORMS, self.random.randrange(3))))
        mode = self.random.choice(["copy-on-write", "merge-on-read", "merge-on-read"])
        properties = {
            "format-version": self.random.choice("223"),
            # The connector's faster reader fails on the booleans that PyArrow writes.
            "read.parquet.vectorization.enabled": "false",
            "write.delete.granularity": self.random.choice(["file", "partition"]),
            **{f"write.{change}.mode": mode for change in ("delete", "update", "merge")},
        }
        listed = ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())
        self.sql(
            f"CREATE TABLE {self.name} ({COLUMNS}) USING iceberg {partitioned_by(keys)} "
            f"TBLPROPERTIES ({listed})"
        )

    def tidy(self):
        short, key = self.name.removeprefix("iceberg."), self.random.choice(self.TRANSFORMS)
        first = self.spark.table(f"{self.name}.history").orderBy("made_current_at").first().snapshot_id
        statements = [
            f"CALL iceberg.system.rewrite_data_files('{short}', options => map('rewrite-all', 'true'))",
            f"CALL iceberg.system.rollback_to_snapshot('{short}', {first})",
            f"ALTER TABLE {self.name} ADD PARTITION FIELD {key}",
            f"ALTER TABLE {self.name} SET TBLPROPERTIES ('format-version' = '3')",
        ]
        self.sql(self.random.choice(statements))

    def change_with_library(self):
        """In a catalog of the library's own. The table's latest metadata then goes back to Spark's."""
        metadata = self.path / "metadata"
        number = max(int(file.name[1:].partition(".")[0]) for file in metadata.glob("v*.metadata.json"))
        catalog = load_catalog("own", uri="sqlite:///:memory:", warehouse=self.folder)
        catalog.create_namespace("db")
        table = catalog.register_table("db.t", f"{metadata}/v{number}.metadata.json")
        change = self.random.choice(["append", "append", "delete", "upsert", "alter"])
        try:
            if change == "append":
                table.append(self.rows())
            elif change == "delete":
                table.delete(f"id IN ({self.random.randrange(12)}, {self.random.randrange(24)})")
            elif change == "upsert":
                table.overwrite(self.rows(some_known=True), f"id >= {self.last_id // 2}")
            else:
                with table.update_schema() as columns:
                    columns.add_column(f"c{len(self.past)}", StringType())
                    columns.update_column("n", LongType())
            latest = Path(table.metadata_location.removeprefix("file:"))
            if latest.name != f"v{number}.metadata.json":
                latest.rename(metadata / f"v{number + 1}.metadata.json")
        finally:
            for file in metadata.glob("0*.metadata.json"):
                file.unlink()
        return change
