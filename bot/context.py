"""The parts that the bot's activities share."""

import logging
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import InputError
from archstack.publishing.destination import Destination
from archstack.publishing.opening import open_destination
from archstack.stack.layout import Stack
from archstack.stack.lmodcache import Spider
from archstack.stack.selection import inspect_host
from bot.config import Config, read_secret
from bot.forge.gitea import Gitea
from bot.forge.github import GitHub, GitHubApp
from bot.forge.interface import Forge
from bot.order import JobFolder
from bot.sandbox import sandbox
from bot.store import Job, Store

SECONDS_FOR_OTHER_PUBLISHER = 60
# Module files are a pull request's code too.
SECONDS_FOR_SPIDER = 600

log = logging.getLogger("archstack.bot")


@dataclass
class Context:
    config: Config
    store: Store
    forge: Forge
    destination: Destination

    @classmethod
    def open(cls, config: Config) -> "Context":
        return cls(config, Store(config.state_folder), _forge(config), _destination(config))

    def folder_of(self, job: Job) -> JobFolder:
        return JobFolder(self.config.jobs_folder / str(job.id))


def _forge(config: Config) -> Forge:
    if config.token_file:
        return (GitHub if config.forge == "github" else Gitea)(config.api_url, read_secret(config.token_file))
    return GitHubApp(config.api_url, read_secret(Path(str(config.app_key_file))), str(config.app_id))


def _destination(config: Config) -> Destination:
    stack = Stack(Path(config.prefix or config.publish_to.replace("cvmfs:", "/cvmfs/", 1)))
    stack = Stack(stack.root, stack.live_version or stack.version)
    if (lmod := inspect_host(stack).lmod) is None:
        raise InputError("The bot needs Lmod, to write the caches. Install it, or publish the stack's own first.")

    def confined(folder: Path) -> list[str]:
        start = sandbox([*config.sandbox_folders, stack.prefix.parent, folder])
        return [*start, "timeout", "--signal=KILL", str(SECONDS_FOR_SPIDER)]

    spider = Spider(lmod, confined)
    is_closed = "publish_to" in config.closed_to_outsiders
    return open_destination(config.publish_to, config.prefix, spider, SECONDS_FOR_OTHER_PUBLISHER, log.info, is_closed)
