"""pyspark.ml Params made from settings, and their saving and loading on classic Spark and on Connect."""

import json
import time
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.redact import redact
from sdcor_spark.settings import Setting
from sdcor_spark.spark.storage import storage_for
from sdcor_spark.storage.paths import child
from sdcor_spark.storage.saved_model import ARRAYS, DOCUMENT, METADATA
from sdcor_spark.storage.staging import recover, staged


class SettingParams(Params, MLWritable, MLReadable):
    """Each setting of a subclass becomes a Param in camel case, with its getter and setter."""

    settings: ClassVar[tuple[Setting, ...]] = ()

    def __init_subclass__(cls, settings: Iterable[Setting] = (), **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for each in settings:
            cls.settings += (each,)
            name, title = each.param, each.param[0].upper() + each.param[1:]
            setattr(cls, name, Param(Params._dummy(), name, each.help, partial(_checked, cls, name)))
            setattr(cls, "get" + title, lambda self, name=name: self.getOrDefault(name))
            setattr(cls, "set" + title, lambda self, value, name=name: self._set(**{name: value}))

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{each.param: each.default for each in self.settings})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        known = [each.param for each in self.settings]
        for name in params:
            if name not in known:
                raise InputError(f"{type(self).__name__} has no Param {name!r}.{did_you_mean(name, known)}")
        return self._set(**params)

    def values_of(self, settings: Iterable[Setting]) -> dict[str, Any]:
        return {each.name: self.getOrDefault(each.param) for each in settings}

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)

    def write_into(self, spark: SparkSession | None, folder: str) -> None:
        """Into a folder that someone else publishes."""
        metadata = {
            "class": f"{type(self).__module__}.{type(self).__name__}",
            "timestamp": round(time.time() * 1000),
            "sparkVersion": spark.version if spark else "",
            "uid": self.uid,
            "paramMap": {param.name: value for param, value in self._paramMap.items()},
            "defaultParamMap": {},
        }
        storage_for(spark, folder).write_bytes(child(folder, METADATA), json.dumps(metadata).encode() + b"\n")

    @classmethod
    def blank_from(cls, spark: SparkSession | None, path: str) -> Self:
        """The saved instance, before its Params are set."""
        return cls()


def _checked(owner: type[SettingParams], name: str, value: Any) -> Any:
    """By name, since a Param is pickled with its converter, and a setting's range cannot be."""
    return next(each for each in owner.settings if each.param == name).checked(value)


class _Writer(MLWriter):
    def __init__(self, instance: SettingParams) -> None:
        super().__init__()
        self._instance = instance

    def save(self, path: str) -> None:
        """Whole or not at all. The stock writer first deletes whatever is there, and needs the JVM."""
        ours = {DOCUMENT, ARRAYS, "metadata"}
        spark = self.sparkSession

        def is_ours(names: list[str]) -> bool:
            return set(names) <= ours and _metadata(spark, path).get("class", "").startswith("sdcor_spark.")

        with staged(spark, str(path), overwrite=self.shouldOverwrite, is_ours=is_ours) as folder:
            self._instance.write_into(spark, folder)


class _Reader(MLReader):
    def __init__(self, kind: type[SettingParams]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> SettingParams:
        path, spark = str(path), self.sparkSession
        if not storage_for(spark, path).exists(path):
            recover(spark, path)
        instance, metadata = self._kind.blank_from(spark, path), _metadata(spark, path)
        if metadata.get("class") != f"sdcor_spark.{type(instance).__name__}":
            raise InputError(
                f"{redact(path)} holds no saved {type(instance).__name__}, or its metadata is damaged."
            )
        return instance._resetUid(metadata["uid"]).setParams(**metadata["paramMap"])


def _metadata(spark: SparkSession, path: str) -> dict[str, Any]:
    storage = storage_for(spark, str(path))
    try:
        return dict(json.loads(storage.read_bytes(child(storage.qualify(str(path)), METADATA))))
    except (OSError, ValueError, TypeError):
        return {}
