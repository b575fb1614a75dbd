import json

from sdcor_spark.core.records import packed, unpacked
from sdcor_spark.storage import model_format


def saved(model):
    return packed(model_format.model(type(model.detector)).write(model))


def reloaded(model):
    document, arrays = saved(model)
    assert all(array.dtype != object for array in arrays.values()), "it could be saved only by pickling"
    tree = unpacked(json.loads(json.dumps(document, allow_nan=False)), arrays)
    return model_format.model(type(model.detector)).read(tree)
