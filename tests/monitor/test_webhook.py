import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.replay import nulled, without
from sdcor_spark.monitoring import webhook
from tests.monitor.orders import DAY, TODAY


@pytest.fixture
def hook(monkeypatch):
    """A server that answers with each of `codes`, and then with 200."""
    monkeypatch.setattr(webhook, "_WAITS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.codes.pop(0) if server.codes else 200)
            self.send_header("Location", server.url)
            self.end_headers()

        def log_message(self, *message):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.codes, server.url = [], [], f"http://127.0.0.1:{server.server_port}/T0/hush"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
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


def test_alerts_that_could_not_be_posted_go_with_the_next_run(shop, hook, caplog):
    replay, hook.codes = shop(nulled("customer")), [500, 429, 503]
    assert replay.run(TODAY + DAY, webhook=hook.url)["webhook"] == "failed with HTTP 503"
    assert len(hook.posts) == 3
    replay.fault = None
    summary = replay.run(TODAY + 2 * DAY, webhook=hook.url)
    assert (summary["alerts"], summary["webhook"]) == ([], "delivered")
    assert [each["id"] for each in hook.posts[-1]["alerts"]] == ["nulls:customer"]
    assert "hush" not in caplog.text


@pytest.mark.parametrize("code", [302, 404])
def test_a_refusal_or_a_redirect_is_a_failure_and_is_not_tried_again(hook, code):
    hook.codes = [code]
    assert webhook.post(hook.url, {}) == f"HTTP {code}"
    assert len(hook.posts) == 1


def test_a_name_cannot_mention_a_slack_channel():
    alert = dict.fromkeys(["id", "period", "kind", "column"], "") | {"text_without_values": "<!channel> & co"}
    assert "&lt;!channel&gt; &amp; co" in webhook.message("orders", [alert])["text"]
