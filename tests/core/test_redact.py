import logging
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdcor_spark
from sdcor_spark.errors import InputError
from sdcor_spark.redact import logger_for, redact

PLACES = [
    "s3a://AKIA123:{}@bucket/day=1",
    "https://{}@git.example/repo",
    "https://lake.example/a.csv?sv=2024&sig={}",
    "s3://bucket/a?X-Amz-Signature={}&X-Amz-Date=1",
    "sc://spark.example:443/;use_ssl=true;token={}",
    "jdbc:postgresql://db/sales?user=ann&password={}",
    "jdbc:oracle:thin:ann/{}@db:1521:sales",
    "jdbc:sqlserver://db;user=ann;password={{a b{}}}",
    "jdbc:mysql://db/sales?password=it's{}",
    "jdbc:db2://db/sales:password='two {} words';",
    'jdbc:oracle:thin:ann/"{}"@db:1521:sales',
    "jdbc:aws-wrapper:oracle:thin:ann/{}@db",
    "--option password={}",
    "--password {}",
    "spark.hadoop.fs.s3a.secret.key={}",
    "fs.azure.account.key.lake.dfs.core.windows.net={}",
    "fs.azure.sas.box.lake.blob.core.windows.net={}",
    "AWS_SECRET_ACCESS_KEY={} sdcor scan",
    "{{'sfPassword': 'two {} words', 'sep': ','}}",
    '{{"api_key": "{}"}}',
    "Authorization: Bearer {}",
    "https://chat.example/hooks/T0/{}",
    "HTTP://127.0.0.1:8080/{}/x",
    "https://team.example/webhookb2/a@b/IncomingWebhook/{}/c",
    "htps://chat.example/{}",
    "https//chat.example/{}",
    "file:/home/ann/https:/chat.example/{}",
    "hooks.slack.com/services/T0/B0/{}",
]


@pytest.mark.parametrize("place", PLACES)
@given(tail=st.text("abcXYZ019-_.%+=", max_size=12))
def test_a_credential_is_removed_wherever_it_stands(place, tail):
    cleaned = redact(f"Cannot read {place.format('hunter2' + tail + 'end')} today")
    assert "hunter2" not in cleaned
    assert "end" not in cleaned
    assert cleaned.startswith("Cannot read ")
    assert cleaned.endswith(" today")
    assert redact(cleaned) == cleaned


def test_a_quoted_jdbc_address_keeps_its_closing_quote():
    assert redact("{'url': 'jdbc:h2:a;pw=b', 'sep': ','}") == "{'url': 'jdbc:h2:***', 'sep': ','}"


def test_a_password_may_hold_slashes_and_at_signs():
    assert redact("s3a://id:ab/c@d+e@bucket/x") == "s3a://***@bucket/x"


@pytest.mark.parametrize(
    "text",
    [
        "hdfs://namenode:8020/mail/ann@example.org/day=1",
        "abfss://container@account.dfs.core.windows.net/sales",
        "file:///data/part-?.parquet",
        "s3://http-logs/https/requests//day=1",
        "http://127.0.0.1:9000",
        "There is no column 'password'. Did you mean 'passes'?",
        "--features monkey,turkey --where store_key=3",
    ],
)
def test_text_without_credentials_is_left_alone(text):
    assert redact(text) == text


def test_no_module_logs_past_the_mask():
    sources = Path(sdcor_spark.__file__).parent.rglob("*.py")
    assert [source.name for source in sources if "getLogger(__name__)" in source.read_text()] == []


def test_errors_and_log_records_mask_what_they_are_given(caplog):
    address = "s3a://id:hunter2@bucket/x"
    try:
        raise OSError(address)
    except OSError:
        logger_for("sdcor_spark.example").warning("Cannot open %s", address, exc_info=True)
    # Once a query has failed, Spark 4 has changed the format of `caplog.text`.
    text = logging.Formatter().format(caplog.records[0])
    assert text.count("s3a://***@bucket/x") == 2
    assert "hunter2" not in text + repr(InputError(f"Cannot open {address}."))
