"""Gitea and Forgejo."""

from collections.abc import Iterator
from itertools import count

from bot.forge.client import Client
from bot.forge.interface import Remark
from bot.forge.rest import RestForge, login_of, seconds
from bot.store import PullId


class Gitea(RestForge):
    latest_first = "sort=recentupdate"

    def __init__(self, url: str, secret: str) -> None:
        super().__init__(Client(url))
        self._secret = secret

    def token(self, repository: str) -> str:
        return self._secret

    def labellings(self, pull: PullId) -> Iterator[Remark]:
        # A timeline has pages, but no link to the next.
        for page in count(1):
            if not (
                entries := self._call("GET", pull.repository, f"issues/{pull.number}/timeline?limit=50&page={page}")
            ):
                return
            for each in entries:
                # The body tells setting a label from removing it.
                if each["type"] == "label" and each["body"] == "1" and each["label"]:
                    yield Remark(each["id"], login_of(each["user"]), each["label"]["name"], seconds(each["created_at"]))
