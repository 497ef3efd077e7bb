import time
from pathlib import Path

import pytest

from archstack.model.resources import PACKAGE
from bot.config import Config
from bot.context import Context
from bot.engine import Engine
from bot.store import PLAN, PullId
from tests.binaries import mirror
from tests.publishing import Builder, Place
from tests.publishing.conftest import repository  # noqa: F401 (a fixture)
from tests.pull_requests import write_config
from tests.pull_requests.mock_github import TOKEN, MockGitHub
from tests.support import require_overlays, succeeded, wait_for

INSTANT = {"archstack/__init__.py": f"__path__.append({str(PACKAGE)!r})", "recipe.py": ""}
INSTANT["archstack/__main__.py"] = Path(__file__).with_name("instant_archstack.py").read_text()


class Site:
    """The bot, in this process, with real sandboxes and a published stack, and a mock for GitHub."""

    def __init__(self, folder, signer, place=None):
        self.folder, self.signer, self.github = folder, signer, MockGitHub(folder / "github")
        self.place = place or Place(str(folder / "published"), folder / "published", folder / "published", signer)
        self.builder = Builder(folder, signer, self.place.prefix)
        succeeded(self.place.publish(self.builder.tarball()))
        (folder / "gate").mkdir()
        # A recipe that holds its build until the test opens the gate.
        self.waiting = (
            f"import time\nwhile step == 'build' and not os.path.exists('{folder}/gate/open'): time.sleep(.05)\n"
        )
        self.restart()

    def restart(self, **settings):
        usual = {"forge": "github", "api_url": self.github.url, "repositories": ["org/stack", "org/other"]}
        usual |= {"publish_to": self.place.to, "sandbox_folders": ["gate", str(PACKAGE)]}
        self.config_file = write_config(self.folder, self.signer, TOKEN, **usual | settings)
        self.context = Context.open(Config.read(self.config_file))
        self.context.forge.client.seconds_between_writes = 0
        self.context.forge.client.writes_per_hour = None
        self.engine = Engine(self.context)

    def mirror(self):
        """Start the mirror with what is published."""
        return mirror(self.folder / "mirror", self.signer, self.builder.tarball())

    def open(self, recipe="", number=7, name="org/stack", author="contributor"):
        self.engine.round()
        self.github.open(name, number, INSTANT, author)
        self.github.push(pull := PullId(name, number), {"recipe.py": recipe, "change": ""})
        self.until(lambda: self.github.bot_comments(pull))
        return pull

    def say(self, pull, text, author="maintainer"):
        """Return the latest answer."""
        self.github.comment(pull, author, text)
        return self.hear(pull)

    def hear(self, pull):
        self.context.store.add_event(str(time.monotonic()), pull)
        self.engine.round()
        return next(reversed(self.context.store.pull(pull).answers), ["", ""])[1]

    def build(self, pull, arguments="arch:generic"):
        self.say(pull, f"bot: build {arguments}")
        return self.finish(pull)

    def finish(self, pull):
        self.until(lambda: not (self.context.store.live_jobs() or self.context.store.unshown_pulls()))
        (text,) = self.github.bot_comments(pull)
        return text

    def until(self, condition):
        return wait_for(lambda: self.engine.round() or condition())

    def jobs(self, pull):
        return [job for job in self.context.store.jobs_of(pull) if job.target != PLAN]

    def until_building(self, pull):
        logs = [self.context.folder_of(job).path / "build/build.log" for job in self.jobs(pull) if job.is_live]
        self.until(lambda: all(log.exists() for log in logs))

    def open_gate(self):
        (self.folder / "gate/open").touch()

    def starts(self, job):
        return (self.context.folder_of(job).path / "build/output.txt").read_text().count("started on")


@pytest.fixture
def site(request, tmp_path, signer):
    require_overlays()
    place = request.getfixturevalue("repository") if "repository" in request.fixturenames else None
    made = Site(tmp_path, signer, place)
    yield made
    made.open_gate()
    made.github.server.shutdown()
    made.github.server.server_close()
