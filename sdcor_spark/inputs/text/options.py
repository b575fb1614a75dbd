"""The options of CSV and JSON. A mistyped one would be passed over, and the file read in another way."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.inputs.files import CHOOSING_OPTIONS

_OURS = (
    *("decimal", "textColumns", "header", "skipRows", "encoding", "charset", "nullValue"),
    *("sep", "delimiter", "quote", "escape", "comment", "multiLine"),
)
# Spark's own, which a program may pass out of habit. Here the cells themselves settle what they would say.
_OF_SPARK = (
    *("mode", "samplingRatio", "locale", "timeZone", "lineSep", "compression", "columnNameOfCorruptRecord"),
    *("nanValue", "emptyValue", "positiveInf", "negativeInf", "primitivesAsString", "dropFieldIfAllNull"),
    *("unescapedQuoteHandling", "charToEscapeQuoteEscaping", "escapeQuotes", "quoteAll"),
    *("allow*", "enable*", "ignore*", "infer*", "max*", "prefer*", "*Format", "*Schema"),
    "*.*",  # a setting of Hadoop's
)


def refuse_unknown(options: Mapping[str, str], format: str) -> None:
    """Their names are in lower case."""
    known = (*_OURS, *CHOOSING_OPTIONS, *_OF_SPARK)
    for name in options:
        if not any(fnmatchcase(name, pattern.lower()) for pattern in known):
            raise InputError(f"{format} has no option {name!r}.{did_you_mean(name, _OURS)}")
