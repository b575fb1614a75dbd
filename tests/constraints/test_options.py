import pytest

from sdcor_spark import InputError
from sdcor_spark.constraints.options import Constraining
from sdcor_spark.job.cli.arguments import parse

SCAN = ["scan", "in", "--output", "out"]
CONFIG = """
key = ["order_id"]
ignore = "negative:altitude"

[rule]
positive = "amount > 0"
in_order = "a <= b"

[references]
geo.city_id = "s3a://lake/cities:id"
"""


def test_flags_may_be_repeated_and_hold_signs_of_their_own():
    flags = ["--rule", "same = a = b", "--rule", "listed=c IN (1, 2)", "--references", "c=s3a://lake/t:id"]
    flags += ["--ignore", "filler:x=-999", "--ignore", "null:a,null:b", "--key", "a", "--key", "b"]
    assert parse([*SCAN, *flags]).options == {
        "rules": {"same": " a = b", "listed": "c IN (1, 2)"},
        "references": {"c": "s3a://lake/t:id"},
        "ignore": ["filler:x=-999", "null:a", "null:b"],
        "key": ["a", "b"],
    }


def test_a_flag_adds_to_the_config_files_rules_or_replaces_one(tmp_path):
    (tmp_path / "c.toml").write_text(CONFIG)
    flags = ["--config", str(tmp_path / "c.toml"), "--rule", "positive=amount >= 0", "--rule", "new=b < 9"]
    assert parse([*SCAN, *flags]).options == {
        "key": ["order_id"],
        "ignore": ["negative:altitude"],
        "rules": {"positive": "amount >= 0", "in_order": "a <= b", "new": "b < 9"},
        "references": {"geo.city_id": "s3a://lake/cities:id"},
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rule", "a=b > 0", "--rule", "a=c > 0"], "--rule is given twice for a"),
        (["--references", "a=t:x", "--references", "a=u:x"], "--references is given twice for a"),
        (["--rule", "amount > 0"], "NAME=VALUE"),
        (["--rule", "amount >= 0"], "Write NAME=CONDITION"),
        (["--rule", "blank= "], "needs a SQL condition"),
        (["--references", "a=customers"], "must be TABLE:COLUMN"),
        (["--ignore", "altitude"], "not the id of a finding"),
        (["--rules", "a=b > 0"], "Did you mean '--rule'"),
    ],
)
def test_what_is_misspelt_is_refused_before_spark_starts(flags, message):
    with pytest.raises(InputError, match=message):
        parse([*SCAN, *flags])


@pytest.mark.parametrize("given", [{"rules": {"a": True}}, {"references": {"a": 3}}, {"ignore": "null:a"}])
def test_a_keyword_of_the_wrong_type_is_refused(given):
    with pytest.raises(InputError):
        Constraining(**given)


def test_a_fit_takes_no_rule():
    with pytest.raises(InputError, match="has no flag '--rule'"):
        parse(["fit", "in", "--output", "out", "--rule", "a=b > 0"])
