"""Format 3 of a saved model: the `state` in model.json, key by key.

Each keyword is a key in the file. When a class renames a field, keep the key and say `held_in`. Any other
change to a released format needs the next number, and a step in `migrations`.

Each check states its own keys, in its `saved`.

Points, means and covariances are in scaled units. `reference`, `recent` and the checks are in the
columns' own.
"""

from dataclasses import asdict
from functools import cache

from sdcor_spark.checks.checks import SAVED_CHECKS
from sdcor_spark.checks.relations import Relations
from sdcor_spark.checks.tails import SAVED_TAIL
from sdcor_spark.columns.dates import DateStyle
from sdcor_spark.columns.features import Categorical, Checked, Features, Nested, Numeric, Role
from sdcor_spark.columns.profile import SAVED_PROFILE
from sdcor_spark.columns.text_numbers import NumberStyle
from sdcor_spark.core.detector import Detector
from sdcor_spark.core.records import (
    ARRAY,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Codec,
    by_name,
    by_place,
    held_in,
    many,
    optional,
    record,
)
from sdcor_spark.core.scaling import Scaling
from sdcor_spark.core.sdcor.detector import SDCORDetector
from sdcor_spark.core.sdcor.finalise import FinalCluster
from sdcor_spark.core.sdcor.miniclusters import Minicluster, Miniclusters
from sdcor_spark.core.sdcor.regularisation import Regulariser
from sdcor_spark.core.sdcor.retained import RetainedSet
from sdcor_spark.core.sdcor.settings import SDCORSettings
from sdcor_spark.core.sdcor.skew import Skew
from sdcor_spark.core.stats.gaussian import Gaussian
from sdcor_spark.core.stats.moments import Moments
from sdcor_spark.core.stats.prototypes import Prototypes
from sdcor_spark.model.group_states import GroupStates
from sdcor_spark.model.group_units import GroupUnits
from sdcor_spark.model.groups import Group
from sdcor_spark.model.model import Model
from sdcor_spark.model.pool import Pool
from sdcor_spark.model.ranking import Ranking
from sdcor_spark.model.rarity import CategoryRarity
from sdcor_spark.settings import Settings
from sdcor_spark.table.model import TableModel

FORMAT = 3


@cache
def table_model(method: type[Detector]) -> Codec:
    return record(
        TableModel,
        features=held_in("layout", FEATURES),
        left_out=by_name(TEXT),  # the reason, by column
        overall=held_in("model", model(method)),
        group_by=many(TEXT),
        groups=by_name(model(method)),  # by the JSON list of the key's values, each as text or null
        learnt=many(TEXT),  # fingerprints of inputs
        held_back=many(TEXT),
        seconds=by_name(NUMBER),
        keys=many(TEXT),
        row_names=many(TEXT),
        filled=by_name(NUMBER),
        pool=optional(_pool(method)),
    )


def _pool(method: type[Detector]) -> Codec:
    """Its model is in common units, and its groups' samples are in the columns' own."""
    return record(
        Pool,
        common=model(method),
        groups=by_name(
            record(Group, sample=ARRAY, rows=INTEGER, held_back=many(ARRAY), usual_rows=optional(INTEGER))
        ),
        units=record(GroupUnits, centre=ARRAY, spread=ARRAY, fillers=by_place(many(NUMBER))),
        states=GroupStates.saved(),
        relations=Relations.saved(),
        flagged_share=NUMBER,
    )


@cache
def model(method: type[Detector]) -> Codec:
    return record(
        Model,
        settings=_settings(method.settings_class),
        scaling=optional(record(Scaling, centre=ARRAY, spread=ARRAY)),
        detector=SDCOR if method is SDCORDetector else _other_detector(method),
        categories=optional(CATEGORIES),
        threshold=NUMBER,
        rows=INTEGER,
        flagged_share=NUMBER,
        reference=optional(ARRAY),  # sampled rows
        recent=many(ARRAY),  # sampled rows of each of the last updates
        usual_rows=optional(INTEGER),
        checks=optional(SAVED_CHECKS),
        tail=SAVED_TAIL,
        accepted=many(Codec(list, tuple)),  # a kind of fault and a column's place
        profile=optional(SAVED_PROFILE),
        ranking=optional(record(Ranking, prototypes=PROTOTYPES, weights=ARRAY)),
    )


def _settings(kind: type[Settings]) -> Codec:
    """By their public names."""
    return Codec(asdict, lambda tree: kind(**tree))


_STYLE = Codec(asdict, lambda tree: DateStyle(**tree) if "order" in tree else NumberStyle(**tree))
_ITEMS = Codec(lambda items: FEATURES.write(items), lambda tree: FEATURES.read(tree))
# A row is the numeric features (a vector's values side by side), the checked columns, and the codes.
FEATURES: Codec = record(
    Features,
    "absent",
    numeric=many(
        record(Numeric, column=TEXT, width=optional(INTEGER), slots=many(TEXT), style=optional(_STYLE))
    ),
    categorical=many(record(Categorical, column=TEXT, levels=many(TEXT))),
    sparse=FLAG,
    checked=many(record(Checked, column=TEXT, role=Codec(str, Role), style=optional(_STYLE))),
    texts=many(TEXT),
    nested=many(record(Nested, column=TEXT, items=_ITEMS, keys=optional(many(TEXT)))),
)
CATEGORIES = record(
    CategoryRarity, counts=many(ARRAY), headroom=NUMBER
)  # for each column, by cluster and code

PROTOTYPES = record(Prototypes, centre=ARRAY, unit=ARRAY, points=ARRAY, weights=ARRAY, blur=NUMBER)
GAUSSIAN = record(Gaussian, mean=ARRAY, covariance=ARRAY, whitener=ARRAY, reach=NUMBER, padding=ARRAY)
MOMENTS = record(Moments, count=NUMBER, mean=ARRAY, scatter=ARRAY)
MINICLUSTERS = record(
    Miniclusters,
    settings=_settings(SDCORSettings),
    eps=NUMBER,
    min_pts=INTEGER,
    regulariser=held_in("allowance", record(Regulariser, floor=ARRAY, discrete=ARRAY, standardized=FLAG)),
    members=many(record(Minicluster, moments=MOMENTS, gaussian=GAUSSIAN, parent=INTEGER)),
    limits=many(NUMBER),
    retained=record(RetainedSet, rows=ARRAY, keys=ARRAY, count=NUMBER, cutoff=NUMBER),
)
SKEW = record(Skew, mean=ARRAY, unit=ARRAY, low=ARRAY, high=ARRAY, most_stretch=NUMBER)
SDCOR = record(
    SDCORDetector,
    "history",
    clusters=held_in(
        "final", many(record(FinalCluster, gaussian=GAUSSIAN, count=NUMBER, shortened=optional(GAUSSIAN)))
    ),
    miniclusters=optional(MINICLUSTERS),
    skew=optional(SKEW),
)


def _other_detector(method: type[Detector]) -> Codec:
    # Here, since they load SciPy, which scoring with SDCOR does not need.
    from sdcor_spark.methods.documents import Documents
    from sdcor_spark.methods.space import Space

    documents = record(Documents, values=ARRAY, columns=ARRAY, starts=ARRAY, width=INTEGER, jaccard=FLAG)
    space = record(Space, points=optional(ARRAY), documents=optional(documents), scale=NUMBER)
    keys = {
        "sdo": {"points": ARRAY, "drawn": INTEGER, "neighbours": INTEGER},
        "sdoclust": {"points": ARRAY, "drawn": INTEGER, "neighbours": INTEGER, "labels": ARRAY},
        "micropartition": {"kept": space, "labels": ARRAY, "neighbours": INTEGER},
        "knn": {"points": ARRAY, "neighbours": INTEGER, "mean": FLAG, "radius": optional(NUMBER)},
        "lof": {"points": ARRAY, "neighbours": INTEGER, "k_distances": ARRAY, "densities": ARRAY},
        "parzen": {"points": ARRAY, "box": FLAG, "bandwidth": NUMBER},
        "kmeans": {"points": ARRAY},
        "dbscan": {"points": ARRAY, "min_pts": INTEGER, "core": ARRAY, "labels": ARRAY},
    }
    return record(method, cut=NUMBER, **keys[method.name])
