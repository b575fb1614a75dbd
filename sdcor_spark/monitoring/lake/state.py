"""A lake's STATE folder. `tables/` holds ordinary monitors' states, and `register/` the lake's own."""

import json
from dataclasses import dataclass, field

from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError
from sdcor_spark.job.publish import publishing
from sdcor_spark.monitoring.lake.records import TableRecord
from sdcor_spark.monitoring.state.folder import State
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.staging import LITTER, recover

MARKER = "_sdcor_lake"
_REGISTER, _DOCUMENT = "register", "register.json"
_FORMAT = 1


@dataclass
class Register:
    source: str
    night: str = ""  # when the latest run began, or its --until
    run: str = ""  # the id of the run that may commit
    watched: list[str] = field(default_factory=list)  # by that run
    tables: dict[str, TableRecord] = field(default_factory=dict)


class LakeState:
    def __init__(self, spark: SparkSession | None, path: str) -> None:
        self.folder = State(spark, path)
        self.storage = storage_for(spark, self.folder.path)
        self._document = self.folder.uri(_REGISTER, _DOCUMENT)

    def of_table(self, record: TableRecord) -> State:
        return State(self.folder.spark, child(self.folder.path, record.folder))

    def exists(self) -> bool:
        return any(map(self.storage.exists, (self.folder.uri(MARKER), self._document)))

    def read(self) -> Register | None:
        """None before the first run."""
        storage, path = self.storage, self.folder.path
        if not self.exists():
            if storage.exists(path) and (not storage.is_dir(path) or set(storage.list(path)) - LITTER):
                raise InputError(
                    f"{path} holds something other than a lake's state. Name a new or empty folder."
                )
            return None
        recover(storage, self.folder.uri(_REGISTER))
        if not storage.exists(self._document):
            return None
        try:
            document = json.loads(storage.read_bytes(self._document))
            is_newer = document.pop("format") > _FORMAT
            if not is_newer:
                tables = {each["name"]: TableRecord(**each) for each in document.pop("tables")}
                return Register(**document, tables=tables)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{child(path, _REGISTER)} is damaged ({error}). Delete it: each table keeps its own state."
            ) from None
        raise InputError(f"{path} was written by a later release; upgrade sdcor-spark.")

    def commit(self, register: Register, takes_over: bool = False) -> None:
        """Of two runs at once, the later one `takes_over`, and the earlier is refused."""
        document = vars(register) | {"format": _FORMAT, "tables": list(map(vars, register.tables.values()))}
        try:
            if not self.storage.exists(self.folder.uri(MARKER)):
                self.storage.write_bytes(self.folder.uri(MARKER), b"")
        except OSError as error:
            raise InputError(f"Cannot write {self.folder.path} ({error}). Choose another path.") from None
        with publishing(
            self.folder.spark, self.folder.uri(_REGISTER), overwrite=True, inputs=(), builds_on_it=True
        ) as new:
            if not takes_over and json.loads(self.storage.read_bytes(self._document))["run"] != register.run:
                raise InputError(
                    f"Another run took over {self.folder.path} meanwhile, and goes on from here."
                )
            self.storage.write_bytes(child(new, _DOCUMENT), json.dumps(document).encode())
