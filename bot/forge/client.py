"""HTTP with a forge's manners: rate limits, backing off, and conditional requests."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import requests

from archstack import __version__
from bot.forge.interface import Rejected, TryLater

TIMEOUT_SECONDS = 30
LONGEST_PAUSE = 900
MAX_REMEMBERED = 500


@dataclass(frozen=True)
class Answer:
    body: bytes
    next_url: str | None
    etag: str | None

    def json(self) -> Any:
        return json.loads(self.body)


class Client:
    def __init__(self, url: str, seconds_between_writes: float = 0, headers: dict[str, str] | None = None) -> None:
        self.url, self.seconds_between_writes = url.rstrip("/"), seconds_between_writes
        self.now = 0.0  # by the forge's clock, at its last answer
        self.paused_until = self._last_write = 0.0
        self._failures = 0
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
        url = self.url + url if url.startswith("/") else url
        if not url.startswith(f"{self.url}/"):
            raise Rejected(f"The forge points to {url}, which is not under api_url. Correct that setting.", 0)
        if self.is_paused:
            raise TryLater("The forge is being left alone for a while.")
        known = self._remembered.get(url) if method == "GET" else None
        response = self._send(method, url, token, content, known)
        if response.status_code == 401 and fresh_token and (other := fresh_token()):
            response = self._send(method, url, other, content, known)
        self._check(f"{method} {url}", response)
        if known and response.status_code == 304:
            return known
        answer = Answer(response.content, response.links.get("next", {}).get("url"), response.headers.get("ETag"))
        if method == "GET" and answer.etag:
            self._remembered[url] = answer
            if len(self._remembered) > MAX_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
        return answer

    def _send(self, method: str, url: str, token: str, content: object, known: Answer | None) -> requests.Response:
        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            """As a plain header, the token would give way to a .netrc."""
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        if method != "GET":
            time.sleep(max(0, self._last_write + self.seconds_between_writes - time.monotonic()))
        headers = {"If-None-Match": known.etag} if known and known.etag else {}
        try:
            return self._session.request(
                method, url, json=content, headers=headers, auth=authorise, timeout=TIMEOUT_SECONDS
            )
        except requests.RequestException as error:
            raise self._pause(
                f"{method} {url} got no answer ({type(error).__name__})", 2 * 2**self._failures
            ) from error
        finally:
            self._last_write = time.monotonic() if method != "GET" else self._last_write

    def _check(self, request: str, response: requests.Response) -> None:
        status, headers = response.status_code, response.headers
        self.now = parsedate_to_datetime(headers["Date"]).timestamp() if "Date" in headers else time.time()
        if status < 400:
            self._failures = 0
            return
        problem = f"{request} got {status}: {' '.join(response.text[:300].split())}"
        if status in (403, 429):
            if headers.get("Retry-After", "").isdigit():
                raise self._pause(problem, int(headers["Retry-After"]), is_told=True)
            if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdigit():
                raise self._pause(problem, int(headers["X-RateLimit-Reset"]) - self.now + 1, is_told=True)
            if status == 429 or "rate limit" in response.text.lower():
                raise self._pause(problem, 60 * 2**self._failures)
        # With a wrong token nothing can be done, and nothing should be given up.
        if status >= 500 or status == 401:
            raise self._pause(problem, 2 * 2**self._failures)
        raise Rejected(problem, status)

    def _pause(self, problem: str, seconds: float, is_told: bool = False) -> TryLater:
        seconds = seconds if is_told else min(seconds, LONGEST_PAUSE)
        self.paused_until, self._failures = time.monotonic() + seconds, min(self._failures + 1, 20)
        return TryLater(f"{problem}. Trying again in {seconds:.0f} s.")
