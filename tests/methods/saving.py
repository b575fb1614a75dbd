import json

from sdcor_spark.core.detector import Detector
from sdcor_spark.core.model import Model
from sdcor_spark.core.state import from_state, to_state
from sdcor_spark.settings import Settings


def reloaded(model):
    document, arrays = to_state(model)
    assert all(array.dtype != object for array in arrays.values()), "it could be saved only by pickling"
    classes = {Detector: type(model.detector), Settings: type(model.settings)}
    return from_state(Model, json.loads(json.dumps(document, allow_nan=False)), arrays, classes)
