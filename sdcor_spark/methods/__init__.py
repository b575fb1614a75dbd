"""Every method by name. docs/contributing.md says how to add one."""

from importlib import import_module

from sdcor_spark.core.detector import Detector
from sdcor_spark.errors import InputError, did_you_mean

DEFAULT_METHOD = "sdcor"
# Imported on first use, so that SDCOR never waits for what the others need.
METHODS = {
    "sdcor": "sdcor_spark.core.sdcor.detector.SDCORDetector",
    "sdo": "sdcor_spark.methods.sdo.SDODetector",
    "sdoclust": "sdcor_spark.methods.sdoclust.SDOclustDetector",
    "micropartition": "sdcor_spark.methods.micropartition.MicroPartitionDetector",
    "knn": "sdcor_spark.methods.knn.KNNDetector",
    "lof": "sdcor_spark.methods.lof.LOFDetector",
    "parzen": "sdcor_spark.methods.parzen.ParzenDetector",
    "kmeans": "sdcor_spark.methods.kmeans.KMeansDetector",
    "dbscan": "sdcor_spark.methods.dbscan.DBSCANDetector",
}


def method_named(name: str) -> type[Detector]:
    if name not in METHODS:
        raise InputError(
            f"There is no method {name!r}; choose from {', '.join(METHODS)}.{did_you_mean(name, METHODS)}"
        )
    module, _, detector = METHODS[name].rpartition(".")
    return getattr(import_module(module), detector)


def title_of(method: type[Detector]) -> str:
    """The name that the method's Estimator, Model and local detector are built from."""
    return method.__name__.removesuffix("Detector")
