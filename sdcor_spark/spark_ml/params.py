"""pyspark.ml Params made from settings, and their saving and loading on classic Spark and on Connect."""

from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.settings import Options, Setting
from sdcor_spark.spark.storage import staged_for, storage_for
from sdcor_spark.storage.base import Storage
from sdcor_spark.storage.saved_model import is_ours, read_metadata, write_metadata
from sdcor_spark.storage.staging import recover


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

    @property
    def given(self) -> dict[str, Any]:
        """The Params that were set, by name."""
        return {param.name: value for param, value in self._paramMap.items()}

    def values_of(self, kind: type[Options]) -> dict[str, Any]:
        return {each.name: self.getOrDefault(each.param) for each in kind.described()}

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)

    def write_into(self, storage: Storage, folder: str) -> None:
        # A saved pipeline imports the class by this name, so it is the package's, which will never move.
        write_metadata(storage, folder, f"sdcor_spark.{type(self).__name__}", self.uid, self.given)

    @classmethod
    def read_from(cls, storage: Storage, path: str) -> Self:
        metadata = read_metadata(storage, path)
        if metadata.get("class") != f"sdcor_spark.{cls.__name__}":
            raise InputError(f"{path} holds no saved {cls.__name__}, or its metadata is damaged.")
        return cls()._resetUid(metadata["uid"]).setParams(**metadata["paramMap"])


def _checked(owner: type[SettingParams], name: str, value: Any) -> Any:
    """By name, since a Param is pickled with its converter, and a setting's range cannot be."""
    return next(each for each in owner.settings if each.param == name).checked(value)


class _Writer(MLWriter):
    def __init__(self, instance: SettingParams) -> None:
        super().__init__()
        self._instance = instance

    def save(self, path: str) -> None:
        """Whole or not at all. The stock writer first deletes whatever is there, and needs the JVM."""
        spark, path = self.sparkSession, str(path)
        ours = partial(is_ours, storage_for(spark, path), path)
        with staged_for(spark, path, overwrite=self.shouldOverwrite, is_ours=ours) as folder:
            self._instance.write_into(storage_for(spark, folder), folder)


class _Reader(MLReader):
    def __init__(self, kind: type[SettingParams]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> SettingParams:
        path, storage = str(path), storage_for(self.sparkSession, str(path))
        if not storage.exists(path):
            recover(storage, path)
        return self._kind.read_from(storage, path)
