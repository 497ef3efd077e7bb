"""The bot's one loop: poll, catch up, deploy, watch the jobs, and show what has changed."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator

from archstack.errors import InputError
from bot.context import Context, log
from bot.conversation import catch_up
from bot.deploying import deploy
from bot.forge.interface import Rejected, TryLater
from bot.jobs import Jobs
from bot.showing import show
from bot.store import PullId

SECONDS_BETWEEN_ROUNDS = 0.5
SECONDS_BETWEEN_CLEANINGS = 3600
SECONDS_AFTER_REJECTION = 300
# A forge's list may lag behind its pull requests.
SECONDS_OF_OVERLAP = 300


class Engine:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._jobs = Jobs(context)
        self._due: dict[object, float] = {}
        self.wake_up = threading.Event()

    def run(self) -> None:
        while True:
            self.round()
            self.wake_up.wait(SECONDS_BETWEEN_ROUNDS)
            self.wake_up.clear()

    def round(self) -> None:
        config = self._context.config
        for repository in filter(self._is_due, config.repositories):
            with self._asking_the_forge(repository):
                self._require_own_login_unlisted()
                poll(self._context, repository)
                self._due[repository] = time.monotonic() + config.poll_seconds
        for id, last in self._store.pending_events().items():
            if (known := self._store.repository(id.repository)) and self._is_due(("events", id)):
                with self._asking_the_forge(("events", id)):
                    self._catch_up(id, known[0])
                    self._store.finish_events(id, last)
        self._jobs.advance()
        for pull in self._store.unshown_pulls():
            if self._is_due(pull.id):
                with self._asking_the_forge(pull.id):
                    if not pull.deploying or self._jobs.make_way_for_deploy():
                        deploy(self._context, pull)
                        show(self._context, pull)
        if self._is_due("cleaning"):
            self._due["cleaning"] = time.monotonic() + SECONDS_BETWEEN_CLEANINGS
            self._jobs.clean_up()
            self._store.forget_old_events()

    def _catch_up(self, id: PullId, first_seen: float) -> None:
        try:
            if id.repository in self._context.config.repositories:
                catch_up(self._context, id, first_seen)
        except Rejected as error:
            if error.status not in (404, 410):
                raise
            log.warning("%s is no pull request", id)

    def _require_own_login_unlisted(self) -> None:
        login, config = self._context.forge.login, self._context.config
        if any(config.permits(login, action) for action in ("command", "build", "deploy")):
            raise InputError(f"{login} is the bot itself, and is in a permission list. Give it an account of its own.")

    def _is_due(self, what: object) -> bool:
        return time.monotonic() >= self._due.get(what, 0)

    @contextlib.contextmanager
    def _asking_the_forge(self, what: object) -> Iterator[None]:
        """What fails stays in the store, and is tried again."""
        was_paused = self._context.forge.is_paused
        try:
            yield
        except TryLater as error:
            if not was_paused:
                log.warning("%s", error)
            self._due[what] = time.monotonic() + error.seconds
        except (Rejected, ValueError, KeyError, TypeError) as error:
            log.error("%s: %r. Check the token's permissions, and api_url.", what, error)
            self._due[what] = time.monotonic() + SECONDS_AFTER_REJECTION


def poll(context: Context, repository: str) -> None:
    """Add an event for each pull request that has changed since the bot last looked at it."""
    known, started = context.store.repository(repository), None
    for request in context.forge.pull_requests(repository, known and known[1] - SECONDS_OF_OVERLAP):
        started, pull = started or request.seen, context.store.pull(request.id)
        # Times have whole seconds, so one more look is taken.
        if request.head != pull.head or request.updated + 1 >= pull.synced:
            context.store.add_event(f"poll {uuid.uuid4()}", request.id)
    context.store.save_poll(repository, started or context.forge.now)
