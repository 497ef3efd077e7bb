"""Random lives of a site: local builds, removals, cleaning, two versions, promotions, a mirror, and a user who pulls.

As in test_sequences.py, all is real but EasyBuild. A build that fails midway is resumed by running it again.
TEST_SEQUENCES=FIRST:LAST chooses other seeds; each is a sequence of 100 steps.
"""

import contextlib
import json
from functools import partial
from types import SimpleNamespace

import pytest

from archstack.binaries import pulling
from archstack.binaries.mirror import Mirror
from archstack.binaries.source import Source
from archstack.build import dependants
from archstack.build import plan as planning
from archstack.build.easystack import Request
from archstack.errors import ArchstackError
from archstack.plumbing.files import write_atomically
from archstack.publishing.changes import to_unpublish
from archstack.publishing.pack import pack_target, write_tarball
from archstack.publishing.revision import Revision
from archstack.stack.graph import Installed
from archstack.stack.layout import INIT, STACK_VERSION, Stack
from archstack.stack.promotion import promote_in_root
from archstack.upkeep import cleaning, removal
from tests.publishing.test_sequences import MODULES, SEEDS, STEPS, TARGETS, World, visible_builds

VERSIONS = [STACK_VERSION, "2027.06"]


class Life(World):
    def __init__(self, seed, folder, signer):
        super().__init__(seed, folder, signer)
        self.destination.spider = None
        self.mirror = Mirror(folder / "mirror", signer.key, signer.allowed, self.said.append)
        self.pulled = folder / "pulled"
        self.init_tarballs = {}
        for version in VERSIONS:
            write_atomically((stack := Stack(self.stack.root, version)).init / "bash", "# init\n")
            self.init_tarballs[version] = self.verified(write_tarball(stack, None, [], self.builder.out, signer.key, 1))
        self.mirror.update([self.init_tarballs[STACK_VERSION]])

    def switch_version(self):
        self.stack = Stack(self.stack.root, self.random.choice(VERSIONS))

    def build(self, modules=None, targets=None):
        requests, targets = list(map(Request, modules or self.some(MODULES))), targets or self.some(TARGETS)
        plan_with = partial(planning.plan, self.stack, requests, targets, False, False, False)
        planned, added = dependants.with_dependants(self.stack, targets, plan_with, mends=True)
        jobs = [job for job in planned.jobs if job.reason_to_build]
        self.seen["dependants rebuilt"] += len(added)
        if jobs and self.random.random() < 0.2:
            for job in jobs[: self.random.randrange(len(jobs))]:
                self.install(job)
            self.seen["resumed"] += 1
            planned, _ = dependants.with_dependants(self.stack, targets, plan_with, mends=True)
            jobs = [job for job in planned.jobs if job.reason_to_build]
        for job in jobs:
            self.install(job)
        for job in planned.requested:
            write_atomically(job.tree.request_marker(job.recipe.module), "")

    def remove(self):
        going = removal.chosen(self.stack, [self.random.choice(MODULES)], self.stack.installed_trees(), True)
        removal.remove(self.stack, going, None, self.said.append)

    def clean(self):
        unwanted = cleaning.unwanted_installations(self.stack)
        removal.remove(self.stack, unwanted, None, self.said.append)
        self.seen["cleaned"] += len(unwanted)

    def release(self):
        tarballs = [self.init_tarballs[self.stack.version]]
        for number, target in enumerate(TARGETS):
            if names := sorted({each.module for each in Installed(self.stack.trees(target).visible)}):
                out = self.builder.out / f"{self.clock}-{number}"
                tarballs += map(self.verified, pack_target(self.stack, target, names, None, out, self.mirror.key, 1)[1])
        with contextlib.suppress(ArchstackError):
            self.destination.publish(tarballs)
        self.mirror.update(tarballs)

    def unpublish(self):
        names = [self.random.choice(MODULES)]
        self.mirror.update([], removed=to_unpublish(self.mirror.read()[1], self.stack.version, names, [], True))
        self.destination.publish(
            [], removed=to_unpublish(self.destination.published, self.stack.version, names, [], True)
        )

    def roll_back(self):
        self.random.choice([self.mirror, self.destination]).roll_back(None, dry_run=False)

    def promote(self):
        promote_in_root(self.stack, True, False, self.said.append)
        self.destination.promote(self.stack.version, True, False)
        self.mirror.promote(self.stack.version, False)

    def pull(self):
        index, contents = self.mirror.read()
        root = Revision(self.pulled / ".archstack/current")
        version = root.live_version if root.live_version in index.versions else index.live_version
        if not (targets := [each for each in TARGETS if each.path in contents.trees(version)]):
            return
        try:
            pull = pulling.Pull(
                Source(self.mirror.folder.as_uri()), self.pulled, self.mirror.allowed_signers, self.said.append
            )
            assert pull.run([], targets, dry_run=False).version == version
        except ArchstackError as error:
            pytest.fail(f"a pull was refused: {error}")
        has, offered = ({each.place: each.digest for each in graph.builds(version)} for graph in (root, contents))
        assert has.items() <= offered.items()
        assert {place.module for place in has} >= {place.module for place in offered if place.tree != INIT}

    def check(self):
        """Every module that a user can load has the dependencies that it was built on."""
        for root in (self.stack.root, self.destination.path, self.pulled):
            for stack, target in ((Stack(root, version), target) for version in VERSIONS for target in TARGETS):
                builds = visible_builds(stack, target)
                for module, (live, *_) in builds.items():
                    for needed, key in live.dependencies.items():
                        assert builds[needed][0].key == key, (root.name, stack.version, target.path, module, needed)

    def step(self):
        self.clock += 1
        weights = {self.change: 16, self.build: 26, self.remove: 4, self.clean: 4, self.switch_version: 6}
        weights |= {self.release: 14, self.unpublish: 5, self.roll_back: 8, self.promote: 4, self.pull: 13}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        try:
            action()
            self.seen[action.__name__] += 1
        except ArchstackError:
            self.seen[f"{action.__name__} refused"] += 1
        self.check()


# A build that is cut off among the dependants, a `clean` beside a hidden twin, and a GPU tree with no CPU tree.
RARE_SEQUENCES = [14, 21, 128]


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_SEQUENCES}))
def test_every_module_has_what_it_was_built_on_and_a_pulled_root_agrees(seed, tmp_path, signer, monkeypatch):
    life = Life(seed, tmp_path, signer)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("resolve", "resolve_what_can_be"):
        monkeypatch.setattr(planning, name, life.resolve)
    monkeypatch.setattr(dependants, "requests_of_installed", lambda _: {each: Request(each) for each in MODULES})
    monkeypatch.setattr(cleaning, "default_easystacks", list)
    # Lmod's caches are test_sequences.py's concern, and would take most of the time.
    monkeypatch.setattr(pulling, "inspect_host", lambda _: SimpleNamespace(lmod=None))
    for _ in range(STEPS):
        life.step()
    # Some sequences refuse most builds, for a dependant whose recipe has become one for GPUs.
    assert life.seen["build"] >= 5
    print("SEEN", json.dumps(life.seen))
