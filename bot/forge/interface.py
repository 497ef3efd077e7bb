"""All that the bot asks of a forge. Nothing here says how a forge is reached."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from archstack.errors import ArchstackError
from bot.store import PullId

DEPLOY_LABEL = "bot:deploy"


class TryLater(ArchstackError):
    """The forge is down, or wants a pause. A request that changes something may have done so."""

    def __init__(self, message: str = "", seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds  # before which the same request would fail again


class Rejected(ArchstackError):
    """The same request would fail again."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class PullRequest:
    id: PullId
    head: str
    base_branch: str
    clone_url: str
    author: str
    is_open: bool
    is_merged: bool
    labels: list[str]
    updated: float
    seen: float  # when the forge said all this


@dataclass(frozen=True)
class Remark:
    """A comment, or the setting of a label."""

    id: int
    author: str
    text: str
    created: float
    is_edited: bool = False


class Forge(ABC):
    """Any call may raise TryLater or Rejected."""

    @property
    @abstractmethod
    def login(self) -> str:
        """Return the bot's own account."""

    @property
    @abstractmethod
    def now(self) -> float:
        """Return the time of the forge's last answer, by the forge's clock."""

    @property
    @abstractmethod
    def is_paused(self) -> bool:
        """Return whether the forge is being left alone, after an outage or a rate limit."""

    @abstractmethod
    def git_header(self, repository: str) -> str:
        """Return the HTTP header with which git may fetch from the repository."""

    @abstractmethod
    def pull_request(self, pull: PullId) -> PullRequest: ...

    @abstractmethod
    def pull_requests(self, repository: str, since: float | None) -> Iterator[PullRequest]:
        """Yield those that have changed since that time, latest first; without a time, the open ones."""

    @abstractmethod
    def comments(self, pull: PullId) -> Iterator[Remark]:
        """Yield the comments, oldest first."""

    @abstractmethod
    def labellings(self, pull: PullId) -> Iterator[Remark]:
        """Yield each setting of a label, oldest first."""

    @abstractmethod
    def add_comment(self, pull: PullId, text: str) -> int:
        """Post a comment, and return its id."""

    @abstractmethod
    def edit_comment(self, pull: PullId, id: int, text: str) -> None: ...

    @abstractmethod
    def set_status(self, pull: PullId, commit: str, context: str, state: str, description: str) -> None:
        """Mark a commit as pending, success, failure or error, under the name `context`."""
