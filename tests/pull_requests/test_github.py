"""The client, against the mock."""

import contextlib
import itertools
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from archstack.errors import InputError
from bot.forge.github import GitHub, GitHubApp
from bot.forge.interface import Rejected, TryLater
from bot.store import PullId
from tests.pull_requests.mock_github import APP_ID, TOKEN

PULL = PullId("org/stack", 7)


@pytest.fixture
def github(site):
    site.github.open(*PULL, {})
    return site.github


@pytest.fixture
def app(github):
    key = rsa.generate_private_key(65537, 2048)
    github.app_key = key.public_key()
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    made = GitHubApp(github.url, key.private_bytes(*form).decode(), APP_ID)
    made.client.seconds_between_writes = 0
    return made


@pytest.fixture
def clock(monkeypatch):
    """Moves this process's monotonic clock on."""
    real, ahead = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(ahead))
    return ahead.append


def test_an_apps_token_is_kept_and_then_renewed_before_it_expires(app, github, clock):
    assert app.login == "stackbot[bot]"
    for minutes, tokens in [(0, 1), (45, 1), (10, 2), (120, 3)]:
        github.let_pass(60 * minutes)
        clock(60 * minutes)
        app.add_comment(PULL, "text")
        assert len(github.installation_tokens) == tokens
    assert [status for _, _, status, _ in github.requests if status >= 400] == []


def test_a_revoked_token_is_replaced_at_once(app, github):
    app.pull_request(PULL)
    github.installation_tokens.clear()
    assert app.pull_request(PULL).author == "contributor"


def test_a_key_that_is_none(github):
    with pytest.raises(InputError, match="no private RSA key"):
        GitHubApp(github.url, "text", APP_ID)


def test_every_page_is_read_and_costs_no_quota_while_it_is_unchanged(github):
    for number in range(250):
        github.comment(PULL, "reader", str(number))
    forge = GitHub(github.url, TOKEN)
    for _ in range(2):
        assert [each.text for each in forge.comments(PULL)] == list(map(str, range(250)))
    assert [status for _, _, status, _ in github.requests] == [200] * 3 + [304] * 3


@pytest.mark.parametrize("count", [99, 100, 200])
def test_what_follows_a_full_page_is_not_missed(github, count):
    forge = GitHub(github.url, TOKEN)
    for added in (count, 1, 1):
        for _ in range(added):
            github.comment(PULL, "reader", "text")
            github.label(PULL, "reader", "name")
        assert len(list(forge.comments(PULL))) == len(list(forge.labellings(PULL))) == len(github.comments)


def test_the_wait_after_a_refused_write_grows_although_reads_succeed(github, clock):
    forge = GitHub(github.url, TOKEN)
    github.writes_per_hour = 0
    for pause in (60, 120, 240):
        with pytest.raises(TryLater, match=f"again in {pause} s"):
            forge.add_comment(PULL, "text")
        clock(pause)
        assert forge.pull_request(PULL).is_open


def test_a_busy_bot_stays_within_an_hours_writes_and_goes_on_reading(github, clock):
    forge = GitHub(github.url, TOKEN)
    for _ in range(1790):
        with contextlib.suppress(TryLater):
            forge.add_comment(PULL, "text")
        clock(2)
        assert not forge.is_paused
    assert 480 < len(github.writes) <= 500


def test_the_token_goes_to_no_other_address(github):
    github.faults.append(("comments", 200, {"Link": f'<{github.url}0/next>; rel="next"'}, False))
    answer = (forge := GitHub(github.url, TOKEN)).client.request("GET", "/repos/org/stack/issues/7/comments", TOKEN)
    with pytest.raises(Rejected, match="not under api_url"):
        forge.client.request("GET", answer.next_url, TOKEN)


@pytest.mark.parametrize(
    ("status", "headers", "pauses"),
    [
        (429, {"Retry-After": "17"}, [17, 17]),
        (403, {"Retry-After": "1700"}, [1700, 1700]),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": 2000}, [2001, 2001]),
        (403, {"message": "You have exceeded a secondary rate limit"}, [60, 120, 240]),
        (502, {}, [2, 4, 8, 16]),
    ],
)
def test_nothing_is_sent_during_a_pause(github, clock, status, headers, pauses):
    forge = GitHub(github.url, TOKEN)
    for count, pause in enumerate(pauses, start=1):
        reset = (
            {"X-RateLimit-Reset": github.now + headers["X-RateLimit-Reset"]} if "X-RateLimit-Reset" in headers else {}
        )
        github.faults.append(("", status, headers | reset, False))
        for seconds in (pause * 0.5, pause * 0.55):
            with pytest.raises(TryLater):
                forge.pull_request(PULL)
            clock(seconds)
        assert len(github.requests) == count
    assert forge.pull_request(PULL).is_open


def test_a_refusal_is_no_reason_to_pause(github):
    forge = GitHub(github.url, TOKEN)
    github.faults.append(("", 403, {"X-RateLimit-Remaining": "4999"}, False))
    for call, status in [(lambda: forge.pull_request(PULL), 403), (lambda: forge.add_comment(PULL, "x" * 65_537), 422)]:
        with pytest.raises(Rejected) as refusal:
            call()
        assert refusal.value.status == status


def test_writes_are_a_second_apart(github):
    forge = GitHub(github.url, TOKEN)
    for _ in range(3):
        forge.add_comment(PULL, "text")
    assert min(b - a for a, b in itertools.pairwise(when for *_, when in github.requests)) >= 1


def test_a_comment_whose_answer_was_lost_is_not_posted_twice(site):
    site.github.faults.append(("POST .*/comments", 502, {}, True))
    assert "planned" in site.finish(site.open())


def test_a_comment_that_is_refused_as_too_long_is_shortened(site):
    site.github.longest_comment = 9000
    assert "more rows are left out" in site.finish(site.open("modules = [f'App{n}/1.0' for n in range(900)]"))


def test_the_guide_starts_a_bot_that_answers(site, reader):
    pull = site.open()
    site.restart(listen="127.0.0.1:0")
    site.github.comment(pull, "maintainer", "bot: show_config")
    # The server runs until it is stopped.
    changes = [("archstack bot serve", "briefly archstack bot serve"), ("bot.yml", str(site.config_file))]
    reader.follow("docs/guides/bot.md", replacing=changes, before='briefly() { timeout 3 "$@" || [ $? = 124 ]; }')
    assert "show_config" in site.github.bot_comments(pull)[0]
