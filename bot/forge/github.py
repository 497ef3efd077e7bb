"""GitHub, with a token or as an App."""

import time
from collections.abc import Iterator
from functools import cached_property

import jwt

from archstack.errors import InputError
from bot.forge.client import Client
from bot.forge.interface import Remark
from bot.forge.rest import RestForge, login_of, seconds
from bot.store import PullId

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
# GitHub's secondary limit on requests that create content.
WRITES_PER_HOUR = 500
# A clone must be able to finish with it.
SECONDS_BEFORE_EXPIRY = 600


class GitHub(RestForge):
    latest_first = "sort=updated&direction=desc"

    def __init__(self, url: str, secret: str) -> None:
        super().__init__(Client(url, seconds_between_writes=1, headers=HEADERS, writes_per_hour=WRITES_PER_HOUR))
        self._secret = secret

    def token(self, repository: str) -> str:
        return self._secret

    def labellings(self, pull: PullId) -> Iterator[Remark]:
        for each in self._pages(pull.repository, f"issues/{pull.number}/events?"):
            if each["event"] == "labeled":
                yield Remark(each["id"], login_of(each["actor"]), each["label"]["name"], seconds(each["created_at"]))


class GitHubApp(GitHub):
    def __init__(self, url: str, key: str, app_id: str) -> None:
        super().__init__(url, key)
        self._app_id = app_id
        self._tokens: dict[str, tuple[str, float]] = {}
        try:
            self._app_token()
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError) as error:
            raise InputError("app_key_file holds no private RSA key. Download one from the App's settings.") from error

    @cached_property
    def login(self) -> str:
        return f"{self.client.request('GET', '/app', self._app_token()).json()['slug']}[bot]"

    def token(self, repository: str) -> str:
        if repository not in self._tokens or time.monotonic() > self._tokens[repository][1]:
            installation = self.client.request("GET", f"/repos/{repository}/installation", self._app_token()).json()
            url, only = f"/app/installations/{installation['id']}/access_tokens", [repository.partition("/")[2]]
            grant = self.client.request("POST", url, self._app_token(), {"repositories": only}).json()
            lifetime = seconds(grant["expires_at"]) - self.client.now - SECONDS_BEFORE_EXPIRY
            self._tokens[repository] = grant["token"], time.monotonic() + lifetime
        return self._tokens[repository][0]

    def renew_token(self, repository: str) -> bool:
        self._tokens.pop(repository, None)
        return True

    def _app_token(self) -> str:
        """GitHub allows ten minutes, and its clock may differ from ours."""
        now = int(time.time())
        return jwt.encode({"iat": now - 60, "exp": now + 480, "iss": self._app_id}, self._secret, "RS256")
