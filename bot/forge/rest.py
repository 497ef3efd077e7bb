"""The REST API that GitHub, Gitea and Forgejo have in common."""

import base64
from abc import abstractmethod
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from bot.forge.client import Answer, Client
from bot.forge.interface import Forge, PullRequest, Remark
from bot.store import PullId


class RestForge(Forge):
    latest_first: str  # the query that sorts pull requests so

    def __init__(self, client: Client) -> None:
        self.client = client

    @abstractmethod
    def token(self, repository: str) -> str: ...

    @property
    def now(self) -> float:
        return self.client.now

    @property
    def is_paused(self) -> bool:
        return self.client.is_paused

    def renew_token(self, repository: str) -> bool:
        """Drop a token that the forge has refused, and return whether another can be had."""
        return False

    @cached_property
    def login(self) -> str:
        return str(self.client.request("GET", "/user", self.token("")).json()["login"])

    def git_header(self, repository: str) -> str:
        return f"Authorization: Basic {base64.b64encode(f'x-access-token:{self.token(repository)}'.encode()).decode()}"

    def pull_request(self, pull: PullId) -> PullRequest:
        return self._pull_request(pull.repository, self._call("GET", pull.repository, f"pulls/{pull.number}"))

    def pull_requests(self, repository: str, since: float | None) -> Iterator[PullRequest]:
        for content in self._pages(repository, f"pulls?state={'all' if since else 'open'}&{self.latest_first}"):
            if since and seconds(content["updated_at"]) < since:
                return
            yield self._pull_request(repository, content)

    def comments(self, pull: PullId) -> Iterator[Remark]:
        for each in self._pages(pull.repository, f"issues/{pull.number}/comments?"):
            created, updated = seconds(each["created_at"]), seconds(each["updated_at"])
            yield Remark(each["id"], login_of(each["user"]), each["body"] or "", created, updated > created)

    def add_comment(self, pull: PullId, text: str) -> int:
        return int(self._call("POST", pull.repository, f"issues/{pull.number}/comments", {"body": text})["id"])

    def edit_comment(self, pull: PullId, id: int, text: str) -> None:
        self._call("PATCH", pull.repository, f"issues/comments/{id}", {"body": text})

    def set_status(self, pull: PullId, commit: str, context: str, state: str, description: str) -> None:
        content = {"context": context, "state": state, "description": description[:140]}
        self._call("POST", pull.repository, f"statuses/{commit}", content)

    def _call(self, method: str, repository: str, path: str, content: object = None) -> Any:
        return self._request(method, repository, f"/repos/{repository}/{path}", content).json()

    def _pages(self, repository: str, query: str) -> Iterator[Any]:
        # Each forge ignores the other's word for the size of a page.
        url: str | None = f"/repos/{repository}/{query}&per_page=100&limit=50"
        while url:
            answer = self._request("GET", repository, url)
            yield from answer.json() or ()
            url = answer.next_url

    def _request(self, method: str, repository: str, url: str, content: object = None) -> Answer:
        def fresh_token() -> str | None:
            if self.renew_token(repository):
                return self.token(repository)
            return None

        return self.client.request(method, url, self.token(repository), content, fresh_token)

    def _pull_request(self, repository: str, content: dict[str, Any]) -> PullRequest:
        return PullRequest(
            PullId(repository, content["number"]),
            content["head"]["sha"],
            content["base"]["ref"],
            content["base"]["repo"]["clone_url"],
            login_of(content["user"]),
            content["state"] == "open",
            bool(content["merged_at"]),
            [label["name"] for label in content["labels"] or ()],
            seconds(content["updated_at"]),
            self.client.now,
        )


def seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def login_of(user: dict[str, Any] | None) -> str:
    """Return the user's login. A deleted account has none."""
    if not user:
        return ""
    return str(user["login"])
