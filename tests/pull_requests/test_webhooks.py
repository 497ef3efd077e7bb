import hmac
import json

import pytest

from bot.store import PullId, Store
from bot.webhooks import application, is_signed
from tests.pull_requests import WEBHOOK_SECRET

SECRET = WEBHOOK_SECRET.encode()
EVENT = {
    "action": "created",
    "issue": {"number": 7, "pull_request": {"url": ""}},
    "repository": {"full_name": "Org/Stack"},
}


@pytest.fixture
def deliver(tmp_path):
    client = application(Store(tmp_path), SECRET, ["org/stack"], lambda: None).test_client()

    def delivering(content=EVENT, id="1", event="issue_comment", secret=SECRET, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        signed = {"X-Hub-Signature-256": f"sha256={hmac.digest(secret, body, 'sha256').hex()}"}
        return client.post(
            "/webhook", data=body, headers={"X-GitHub-Event": event, "X-GitHub-Delivery": id, **signed, **headers}
        ).status_code

    assert client.get("/health").json["status"] == "ok"
    return delivering


def test_githubs_test_vector():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert is_signed(SECRET, b"Hello, World!", f"sha256={digest}")
    assert not is_signed(SECRET, b"Hello, World?", f"sha256={digest}")


def test_a_wrong_signature_gets_nowhere(deliver, tmp_path):
    assert deliver(secret=b"a guess") == 401
    assert [deliver(**{"X-Hub-Signature-256": text}) for text in ("", "sha256=", "é")] == [401] * 3
    assert Store(tmp_path).pending_events() == {}


def test_an_event_is_stored_before_its_answer_and_only_once(deliver, tmp_path):
    assert (deliver(), deliver()) == (202, 200)
    ((pull, last),) = (store := Store(tmp_path)).pending_events().items()
    assert (pull, last) == (PullId("org/stack", 7), 1)
    store.finish_events(pull, last)
    assert (deliver(), store.pending_events()) == (200, {})


def test_what_is_not_about_our_pull_requests_is_dropped(deliver, tmp_path):
    assert deliver(event="ping") == 200
    assert deliver(EVENT | {"issue": {"number": 7}}) == 200
    assert deliver(EVENT | {"repository": {"full_name": "another/stack"}}) == 200
    bad = [b"payload=%7B", b"[" * 100_000, b"[]", EVENT | {"pull_request": {"number": "7/../8"}}]
    assert list(map(deliver, bad)) == [400] * len(bad)
    assert Store(tmp_path).pending_events() == {}
