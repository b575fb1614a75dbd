import json
import threading
import traceback
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from benchmarks.replay import nulled, scaled, without
from sdcor_spark import InputError, accept, monitor, scan
from sdcor_spark.job.cli import main
from sdcor_spark.monitoring import notices, webhook
from tests.monitor.orders import DAY, TODAY

pytestmark = pytest.mark.usefixtures("no_pages")

NOW = 1_800_000_000


@pytest.fixture
def hook(monkeypatch):
    """A server that answers with each of `codes`, and then with 200. `waits` are the client's sleeps."""
    waits = []
    monkeypatch.setattr(webhook, "time", SimpleNamespace(sleep=waits.append, time=lambda: NOW))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.codes.pop(0) if server.codes else 200)
            self.send_header("Location", server.url)
            self.send_header("Retry-After", server.retry_after)
            with suppress(OSError):
                while not server.may_finish.wait(0.01):
                    self.flush_headers()
                    self.wfile.write(b"x")
                self.end_headers()

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.codes, server.url = [], [], f"http://127.0.0.1:{server.server_port}/T0/hush"
        server.waits, server.retry_after, server.may_finish = waits, "", threading.Event()
        server.may_finish.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_finish.set()
        server.shutdown()


def test_an_alert_is_posted_once_and_without_the_rows_values(shop, hook):
    replay = shop()
    replay.run(TODAY + DAY, webhook=hook.url)
    assert hook.posts == []
    replay.fault = without("store", "south")
    assert "'south'" in replay.run(TODAY + 2 * DAY, webhook=hook.url)["alerts"][0]["text"]
    replay.run(TODAY + 2 * DAY, webhook=hook.url)
    [post] = hook.posts
    assert "2024-02-15: 1 value of store vanished" in post["text"]
    assert "south" not in json.dumps(post)


def test_an_incident_is_posted_when_it_begins_and_when_it_ends_with_the_worst_first(shop, hook):
    replay = shop(lambda rows: nulled("customer")(scaled("weight", 2)(rows)))
    for night in (1, 2):
        replay.run(TODAY + night * DAY, webhook=hook.url)
    replay.fault = nulled("customer")
    replay.run(TODAY + 3 * DAY, webhook=hook.url)
    accept(None, replay.folder)
    replay.run(TODAY + 4 * DAY, webhook=hook.url)
    told = [[[each["id"] for each in post[part]] for part in ("alerts", "ended")] for post in hook.posts]
    assert told == [
        [["nulls:customer", "level:weight"], []],
        [[], ["level:weight"]],
        [[], ["nulls:customer"]],
    ]
    assert "Ended: level:weight, which began on 2024-02-14." in hook.posts[1]["text"]


def test_a_run_that_fails_is_posted(shop, hook):
    replay = shop()
    (replay.folder / "ledger/ledger.json.gz").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        replay.run(TODAY + DAY, webhook=hook.url)
    [post] = hook.posts
    assert post["text"].startswith("sdcor: the monitor of an Arrow table failed with InputError")


def test_alerts_that_could_not_be_posted_go_with_the_next_run(shop, hook, caplog):
    replay, hook.codes = shop(nulled("customer")), [500, 429, 503]
    assert replay.run(TODAY + DAY, webhook=hook.url)["webhook"] == "failed with HTTP 503"
    assert len(hook.posts) == 3
    replay.fault = None
    summary = replay.run(TODAY + 2 * DAY, webhook=hook.url)
    assert (summary["alerts"], summary["webhook"]) == ([], "delivered")
    assert [each["id"] for each in hook.posts[-1]["alerts"]] == ["nulls:customer"]
    assert "HTTP 503" in caplog.text
    assert "hush" not in caplog.text


@pytest.mark.parametrize("code", [302, 404])
def test_a_refusal_or_a_redirect_is_a_failure_and_is_not_tried_again(hook, code):
    hook.codes = [code]
    assert webhook.post(hook.url, {}) == f"HTTP {code}"
    assert len(hook.posts) == 1


@pytest.mark.parametrize(
    ("retry_after", "waits"),
    [
        ("30", [30, 30]),
        ("2", [2, 4]),
        (formatdate(NOW + 45, usegmt=True), [45, 45]),
        (formatdate(NOW - 45), [1, 4]),
        ("soon", [1, 4]),
        ("-5", [1, 4]),
        ("61", []),
        ("9" * 400, []),
    ],
)
def test_a_server_gets_the_rest_that_it_asks_for_or_is_left_to_the_next_run(hook, retry_after, waits):
    hook.codes, hook.retry_after = [429, 503], retry_after
    assert webhook.post(hook.url, {}) == (None if waits else "HTTP 429")
    assert (hook.waits, len(hook.posts)) == (waits, len(waits) + 1)


def test_a_reply_that_never_stops_dripping_is_given_up(hook, monkeypatch):
    monkeypatch.setattr(webhook, "_TIMEOUT", 0.2)
    hook.may_finish.clear()
    assert webhook.post(hook.url, {}) == "TimeoutError"
    assert hook.waits == [1, 4]


@pytest.mark.parametrize("tail", [" x", "/\u00e9", "\nx"])
def test_an_address_that_cannot_be_sent_to_is_not_quoted(hook, tail, capsys):
    failure = webhook.post(hook.url + tail, {})
    assert (failure in ("InvalidURL", "UnicodeEncodeError"), capsys.readouterr().err, hook.posts) == (
        True,
        "",
        [],
    )


# Each of these is refused before Spark starts and before anything is sent.
SECRET = "https://hooks.example/services/T0/hush"
MONITOR = "monitor orders --output state --verbose"


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{MONITOR} {flag} URL"
            for flag in ("--webhok", "-webhook", "webhook", "\u2014webhook", "--web hook", "")
        ),
        *(
            f"{MONITOR} {flag}URL"
            for flag in ("--webhok=", "--webhook:", "--webhook", "webhook=", "--quiet=")
        ),
        *(
            f"{MONITOR} {flag} URL"
            for flag in ("--keep-periods", "--every", "--method", "--config", "--option")
        ),
        f"{MONITOR} --webhook https://hooks.example/services/T0/ hush",
        f"{MONITOR} --webhook= hooks.example/hush",
        f"{MONITOR} --webhook:hooks.example/hush",
        "--webhook URL monitor orders",
        "monitor --webhok URL orders --output state",
        "scan orders --output out --mlflow --webhook URL",
    ],
)
def test_a_mistyped_flag_never_prints_the_address(command, capsys):
    assert main(command.replace("URL", SECRET).split()) == 2
    printed = "".join(capsys.readouterr())
    assert printed.startswith("sdcor: ")
    assert "hush" not in printed


@pytest.mark.parametrize(
    "line",
    [
        'web-hook = "URL"',
        'webhook = ["URL"]',
        'webhook.url = "URL"',
        "webhook = URL",
        '"URL" = true',
        'quiet = "URL"',
        'webhook = "htps://hooks.example/hush"',
        'webhook = "hooks.example/hush"',
    ],
)
def test_a_mistyped_config_file_never_prints_the_address(line, tmp_path, capsys):
    (tmp_path / "monitor.toml").write_text(line.replace("URL", SECRET))
    assert main([*MONITOR.split(), "--config", str(tmp_path / "monitor.toml")]) == 2
    assert "hush" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("job", "options"),
    [
        (monitor, {"web_hook": SECRET}),
        (monitor, {"webhook": [SECRET]}),
        (monitor, {"webhook": SECRET.encode()}),
        (monitor, {"webhook": SECRET[1:]}),
        (scan, {"webhook": SECRET}),
    ],
)
def test_a_mistyped_keyword_never_shows_the_address(job, options, tmp_path):
    with pytest.raises(InputError) as refusal:
        job(None, "orders", tmp_path, **options)
    assert "hush" not in "".join(traceback.format_exception(refusal.value))


def test_a_name_cannot_mention_a_slack_channel():
    alert = dict.fromkeys(["id", "period", "kind", "column", "status"], "")
    alert |= {"text_without_values": "<!channel> & co", "impact": 1, "since": {"period": ""}}
    assert "&lt;!channel&gt; &amp; co" in notices.message("orders", [alert], [])["text"]
