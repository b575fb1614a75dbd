"""Whatever was done to a table, and whatever the condition, every way to read it gives the connector's rows.

For other seeds, set LAKE_SEEDS to a range such as 100:200.
"""

import os
from random import Random

import pyarrow as pa
import pytest

from sdcor_spark import InputError
from sdcor_spark.inputs import read_input
from sdcor_spark.inputs.lakes import snapshots
from sdcor_spark.spark.conf import configured
from sdcor_spark.spark.direct.refusals import NeedsSpark
from sdcor_spark.spark.session import open_session
from tests.lake.random_tables import RandomDelta, RandomIceberg, condition_on

SEEDS = range(*map(int, os.environ.get("LAKE_SEEDS", "8:11").split(":")))
CHANGES = 7
CONDITIONS = 3
TIME_ZONE = "spark.sql.session.timeZone"


def comparable(rows):
    """As text, in which NaN is itself and -0.0 is not 0.0."""
    return sorted(map(repr, rows.to_pylist()))


def rows_by_reader(source, where):
    """In whichever process has the session."""
    opened = read_input(open_session(), source, where=where)
    found = {"spark": comparable(opened.frame.toArrow())}
    try:
        reader, pieces = opened.pieces(opened.frame, opened.where)
    except NeedsSpark:
        return found
    batches = [batch for _, batch in reader.read(pieces, reader.schema)]
    return found | {"pyarrow": comparable(pa.Table.from_batches(batches, reader.schema))}


def in_zone(zone, source, where):
    with configured(open_session(), {TIME_ZONE: zone}):
        return rows_by_reader(source, where)


@pytest.mark.parametrize("kind", [RandomDelta, RandomIceberg])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_gives_the_connectors_rows(spark, no_jars, monkeypatch, kind, seed):
    random = Random(f"{kind.__name__} {seed}")
    zone = random.choice(["UTC", "Europe/Berlin"])
    with configured(spark, {TIME_ZONE: zone}):
        table = kind(spark, random, f"{'iceberg.db.' if kind is RandomIceberg else ''}random_{seed}")
        while len(table.past) < 2 + CHANGES:
            table.change()
        print(zone, *table.past, sep="\n")
        references = [spark.table(table.name)]
        if kind is RandomIceberg:
            # The connector skips a file of NaNs for `x > 0`, which in Spark's SQL keeps them. Either will do.
            references.append(references[0].localCheckpoint())
        for where in [None, *(condition_on(random, table.schema) for _ in range(CONDITIONS))]:
            print("WHERE", where)
            expected = [comparable(frame.where(where or "true").toArrow()) for frame in references]
            ways = {"both": rows_by_reader(table.name, where)}
            with monkeypatch.context() as patch:
                patch.setattr(snapshots, "find_spec", lambda name: None)
                ways["connector"] = rows_by_reader(table.folder, where)
            if kind is RandomDelta and zone != "UTC" and table.is_partitioned_by_time:
                with pytest.raises(InputError, match="timeZone is UTC"):
                    no_jars(in_zone, zone, table.folder, where)
            else:
                ways["library"] = no_jars(in_zone, zone, table.folder, where)
                assert where or ("pyarrow" in ways["both"] and "pyarrow" in ways["library"])
            for way, by_reader in ways.items():
                for reader, rows in by_reader.items():
                    assert rows in expected, (way, reader)
