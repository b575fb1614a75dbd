"""The options of CSV and JSON. A mistyped one would be passed over, and the file read in another way."""

import re
from collections.abc import Mapping

from sdcor_spark.errors import InputError, did_you_mean
from sdcor_spark.inputs.files import CHOOSING_OPTIONS

_OURS = (
    *("decimal", "textColumns", "header", "skipRows", "encoding", "charset", "nullValue"),
    *("sep", "delimiter", "quote", "escape", "comment", "multiLine"),
)
# Spark's own, which a program may pass out of habit. Here the cells themselves settle what they would say.
_OF_SPARK = re.compile(
    r"allow.*|ignore.*|infer.*|.*format|.*schema|prefers?d.*|(nan|empty)value|(posi|nega)tiveinf|max.*"
    r"|mode|samplingratio|locale|timezone|linesep|compression|primitivesasstring|dropfieldifallnull"
    r"|columnnameofcorruptrecord|unescapedquotehandling|chartoescapequoteescaping|enable.*"
    r"|.*\..*"  # a setting of Hadoop's
)


def refuse_unknown(options: Mapping[str, str], format: str) -> None:
    """Their names are in lower case."""
    known = {name.lower() for name in (*_OURS, *CHOOSING_OPTIONS)}
    for name in options:
        if name not in known and not _OF_SPARK.fullmatch(name):
            raise InputError(f"{format} has no option {name!r}.{did_you_mean(name, _OURS)}")
