"""HTTP with a forge's manners: rate limits, backing off, and conditional requests."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests

from archstack import __version__
from bot.forge.interface import Rejected, TryLater

TIMEOUT_SECONDS = 30
LONGEST_PAUSE = 900
MAX_REMEMBERED = 500
# Of an hour's writes, so many may come at once. The others are spread over the hour.
WRITES_IN_A_BURST = 60


@dataclass(frozen=True)
class Answer:
    body: bytes
    next_url: str | None
    etag: str | None

    def json(self) -> Any:
        return json.loads(self.body)

    def may_gain_a_next_page(self, url: str) -> bool:
        """Return whether it is a full last page. Its ETag stays the same when a link to another page is added."""
        size = parse_qs(urlsplit(url).query).get("per_page")
        return size is not None and not self.next_url and len(self.json() or ()) >= int(size[-1])


class Client:
    def __init__(
        self,
        url: str,
        seconds_between_writes: float = 0,
        headers: dict[str, str] | None = None,
        writes_per_hour: int | None = None,
    ) -> None:
        self.url, self.seconds_between_writes = url.rstrip("/"), seconds_between_writes
        self.now = 0.0  # by the forge's clock, at its last answer
        self.paused_until = self._last_write = 0.0
        self.writes_per_hour = writes_per_hour
        self._writes_spread_until = 0.0
        # In a row, counted apart, because a forge goes on answering reads while it refuses writes.
        self._failures = {"read": 0, "write": 0}
        self._remembered: dict[str, Answer] = {}
        self._session = requests.Session()
        self._session.headers.update({"User-Agent": f"archstack/{__version__}", **(headers or {})})

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self.paused_until

    def request(
        self,
        method: str,
        url: str,
        token: str,
        content: object = None,
        fresh_token: Callable[[], str | None] | None = None,
    ) -> Answer:
        if url.startswith("/"):
            url = self.url + url
        if not url.startswith(f"{self.url}/"):
            raise Rejected(f"The forge points to {url}, which is not under api_url. Correct that setting.", 0)
        if self.is_paused:
            raise TryLater("The forge is being left alone for a while.")
        if method != "GET":
            self._count_write()
        known = None
        if method == "GET":
            known = self._remembered.get(url)
        response = self._send(method, url, token, content, known)
        if response.status_code == 401 and fresh_token and (other := fresh_token()):
            response = self._send(method, url, other, content, known)
        self._check(method, url, response)
        if known and response.status_code == 304:
            return known
        answer = Answer(response.content, response.links.get("next", {}).get("url"), response.headers.get("ETag"))
        self._remembered.pop(url, None)
        if method == "GET" and answer.etag and not answer.may_gain_a_next_page(url):
            self._remembered[url] = answer
            if len(self._remembered) > MAX_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
        return answer

    def _count_write(self) -> None:
        """Refuse a write that could take an hour's writes above the limit."""
        if self.writes_per_hour:
            now, spacing = time.monotonic(), 3600 / (self.writes_per_hour - WRITES_IN_A_BURST)
            wait = self._writes_spread_until - now - (WRITES_IN_A_BURST - 1) * spacing
            if wait > 0:
                raise TryLater(f"The forge allows {self.writes_per_hour} writes an hour, so this one waits.", wait)
            self._writes_spread_until = max(self._writes_spread_until, now) + spacing

    def _send(self, method: str, url: str, token: str, content: object, known: Answer | None) -> requests.Response:
        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            """As a plain header, the token would give way to a .netrc."""
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        if method != "GET":
            time.sleep(max(0, self._last_write + self.seconds_between_writes - time.monotonic()))
        headers = {}
        if known and known.etag:
            headers = {"If-None-Match": known.etag}
        try:
            return self._session.request(
                method, url, json=content, headers=headers, auth=authorise, timeout=TIMEOUT_SECONDS
            )
        except requests.RequestException as error:
            raise self._back_off(method, f"{method} {url} got no answer ({type(error).__name__})", 2) from error
        finally:
            if method != "GET":
                self._last_write = time.monotonic()

    def _check(self, method: str, url: str, response: requests.Response) -> None:
        status, headers = response.status_code, response.headers
        self.now = parsedate_to_datetime(headers["Date"]).timestamp() if "Date" in headers else time.time()
        if status < 400:
            self._failures[_kind(method)] = 0
            return
        problem = f"{method} {url} got {status}: {' '.join(response.text[:300].split())}"
        if status in (403, 429):
            if headers.get("Retry-After", "").isdigit():
                raise self._pause(method, problem, int(headers["Retry-After"]))
            if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdigit():
                raise self._pause(method, problem, int(headers["X-RateLimit-Reset"]) - self.now + 1)
            if status == 429 or "rate limit" in response.text.lower():
                raise self._back_off(method, problem, 60)
        # With a wrong token nothing can be done, and nothing should be given up.
        if status >= 500 or status == 401:
            raise self._back_off(method, problem, 2)
        raise Rejected(problem, status)

    def _back_off(self, method: str, problem: str, first_seconds: float) -> TryLater:
        return self._pause(method, problem, min(first_seconds * 2 ** self._failures[_kind(method)], LONGEST_PAUSE))

    def _pause(self, method: str, problem: str, seconds: float) -> TryLater:
        self.paused_until = time.monotonic() + seconds
        self._failures[_kind(method)] += 1
        return TryLater(f"{problem}. Trying again in {seconds:.0f} s.")


def _kind(method: str) -> str:
    if method == "GET":
        return "read"
    return "write"
