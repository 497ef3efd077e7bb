"""Random sequences of changes, builds, packs, publications, rollbacks and kills, over several targets.

The planner, transactions, packing, signatures, publishing and Lmod's spider are real. EasyBuild would take seconds for
each step, so the recipes are made here, and are installed by the calls that the hooks make. What users get is judged
from the files alone. TEST_SEQUENCES=FIRST:LAST chooses other seeds; each is a sequence of 100 steps.
"""

import json
import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from archstack.build import plan as planning
from archstack.build.easystack import Request
from archstack.build.resolution import Resolution
from archstack.eb.recipe import Recipe
from archstack.model.support import Support
from archstack.model.targets import parse_target
from archstack.model.trees import TreeKind
from archstack.plumbing.files import write_atomically
from archstack.publishing.directory import KEPT_REVISIONS, Directory
from archstack.publishing.pack import pack_target
from archstack.publishing.rules import Refusal
from archstack.publishing.tarballs import Tarball
from archstack.publishing.verification import verify
from archstack.stack import inventory, superseded
from archstack.stack.digests import Digests
from archstack.stack.layout import Stack
from archstack.stack.lmodcache import Spider
from archstack.stack.records import Record
from archstack.stack.selection import inspect_host
from archstack.stack.transaction import Transaction
from tests.publishing import GENERIC, HASWELL, Builder
from tests.publishing.test_interruptions import killed_at

STEPS = 100
SEEDS = range(*map(int, os.environ.get("TEST_SEQUENCES", "0:3").split(":")))
TARGETS = [parse_target(path) for path in (GENERIC, HASWELL, f"{GENERIC}/accel/nvidia/cc80")]
MODULES = [f"{name}/1.0" for name in "ABCDE"]


@dataclass
class Installed:
    tree: str
    key: str
    dependencies: dict
    built: int


def visible_builds(stack, target):
    """Map each module to its builds, in the order in which the target's hosts look."""
    found = {}
    for tree in stack.trees(target).visible:
        for module in tree.installed_modules():
            record = Record.load(tree, module)
            built = int((tree.installation(module) / "built").read_text())
            found.setdefault(module, []).append(Installed(tree.subdir, record.key, record.dependency_keys, built))
    return found


class World:
    def __init__(self, seed, folder, signer):
        self.random, self.seen = random.Random(seed), Counter()
        self.builder = Builder(folder, signer)
        self.stack, self.said, self.clock = self.builder.layout, [], 0
        spider = Spider(inspect_host(self.stack).lmod)
        self.destination = Directory(self.builder.prefix, spider, 0, self.said.append, folder / "published")
        self.published = Stack(self.destination.path)
        self.recipes = {}
        for module in MODULES:
            self.edit(module)
        self.packs, self.compatible = [], set()
        self.destination.publish([self.verified(self.builder.tarball())])
        self.restored = {}  # for each revision that a rollback made, the first one with its state
        self.revisions = {1: self.state()}

    def edit(self, module):
        earlier = MODULES[: MODULES.index(module)]
        kind = self.random.choices(list(TreeKind), [12, 7, 1])[0]
        self.recipes[module] = (
            kind,
            self.random.sample(earlier, min(len(earlier), self.random.randrange(3))),
            self.clock,
        )

    def resolve(self, stack, names, options):
        recipes = {}
        for module, (kind, dependencies, edited) in self.recipes.items():
            kind = max([kind, *(recipes[each].support.kind for each in dependencies)])
            support = Support(kind, "nvidia" if kind == TreeKind.ACCELERATOR else None, None, {})
            digests = Digests({"recipe": f"{self.recipes[module]} {edited}"}, {}, {}, {})
            recipes[module] = Recipe(module, f"/{module}.eb", dependencies, None, support, None, {}, digests)
        return Resolution(names, recipes)

    def verified(self, path):
        return Tarball.verified(path, self.builder.signer.allowed, 1)

    def state(self):
        return [visible_builds(self.published, target) for target in TARGETS]

    def some(self, things):
        return self.random.sample(things, self.random.randint(1, len(things)))

    def run(self, action):
        """Run a command. Now and then it is first killed at a random write, and must then be run again."""

        def in_child():
            try:
                action()
            except Refusal:
                self.said.clear()

        def counts(event, arguments):
            return event in ("os.rename", "os.remove", "os.link")

        if self.random.random() < 0.25:
            if not killed_at(1 + int(self.random.expovariate(1 / 25)), in_child, counts):
                return False
            self.seen["kills"] += 1
            self.check_published()
        action()
        return True

    def change(self):
        module = self.random.choice(MODULES)
        if self.random.random() < 0.5:
            self.edit(module)
        else:
            self.recipes[module] = (*self.recipes[module][:2], self.clock)

    def build(self, modules=None, targets=None):
        requests, targets = list(map(Request, modules or self.some(MODULES))), targets or self.some(TARGETS)
        is_forced = not modules and self.random.random() < 0.15

        def building():
            for job in planning.plan(self.stack, requests, targets, is_forced).jobs:
                if job.reason_to_build:
                    self.install(job)

        self.run(building)
        planned = planning.plan(self.stack, requests, targets)
        assert [str(job) for job in planned.jobs if job.reason_to_build] == []
        for target in targets:
            for job in planning.plan(self.stack, requests, [target]).jobs:
                trees = [
                    tree for tree in self.stack.trees(target).visible if tree.module_file(job.recipe.module).exists()
                ]
                assert trees[0] == job.tree

    def install(self, job):
        tree, module = job.tree, job.recipe.module
        transaction = Transaction(tree, module)
        transaction.begin(on_wait=pytest.fail)
        transaction.announce()
        transaction.set_previous_aside()
        write_atomically(tree.installation(module) / "built", str(self.clock))
        Record(module, tree.subdir, job.wanted.inputs, "tested", build_only=[], options={}).save(tree)
        os.utime(tree.record_file(module), (self.clock, self.clock))
        inventory.save(tree, module)
        transaction.staged_module_file.write_text(f'whatis("{self.clock}")\n')
        transaction.commit()
        transaction.end()
        superseded.retire_twins(tree, module, None, self.said.append)

    def pack(self, targets=None):
        paths = []
        for target in targets or self.some(TARGETS):
            trees = self.stack.trees(target).visible
            installed = sorted({module for tree in trees for module in tree.installed_modules()})
            if installed and not any(tree.set_aside_modules() for tree in trees):
                names, out = installed if targets else self.some(installed), self.builder.out / f"{self.clock}"
                arguments = (self.stack, target, names, None, out / str(len(paths)), self.builder.signer.key, 1)
                self.run(lambda arguments=arguments: pack_target(*arguments))
                paths += sorted(arguments[4].glob("*.tar.zst"))
        self.packs = [*self.packs, list(map(self.verified, paths))][-4:]

    def publish(self, tarballs=None):
        """Return whether it was accepted."""
        accepted = []
        if tarballs is None:
            tarballs = [each for pack in self.some(self.packs or [[]])[:2] for each in pack]
            modules = [unit.build.place.module for tarball in tarballs for unit in tarball.manifest.units]
            accepted = self.some(modules) if modules and self.random.random() < 0.1 else []
        self.compatible.update(accepted)
        before, number = self.state(), self.destination.published.head["number"]
        self.said.clear()
        try:
            # Only a command that ran here has said anything here.
            was_heard = self.run(lambda: self.destination.publish(tarballs, accepted))
        except Refusal:
            assert (self.state(), self.destination.published.head["number"]) == (before, number)
            self.seen["refusals"] += 1
            return False
        assert self.destination.published.head["number"] in (number, number + 1)
        for build in (unit.build for tarball in tarballs for unit in tarball.manifest.units) if was_heard else ():
            now = self.destination.published.build_at(build.place)
            assert (now and now.key == build.key) or f"left out {build.place}" in "".join(self.said), build
        self.seen["publications"] += self.destination.published.head["number"] - number
        return True

    def release(self):
        """Build, pack and publish everything, which must be accepted."""
        self.build(MODULES, TARGETS)
        self.pack(TARGETS)
        recipes = self.resolve(None, [], ()).recipes
        # A CPU's build of what now needs a GPU stays for the hosts without one, and can no longer be rebuilt.
        stacks = (self.stack, self.published)
        for_gpus = {module for module, recipe in recipes.items() if recipe.support.gpu_vendor}
        has_orphans = any(for_gpus & visible_builds(stack, target).keys() for stack in stacks for target in TARGETS[:2])
        assert self.publish(self.packs[-1]) or has_orphans

    def roll_back(self):
        number = self.destination.published.head["number"]
        if number > 1:
            chosen = self.random.choice([None, None, self.random.randint(max(1, number - 10), number)])
            aim = chosen or self.restored.get(number, number) - 1
            if aim < max(1, number - KEPT_REVISIONS):
                return
            self.restored[number + 1] = self.restored.get(aim, aim) if aim != number else number + 1
            self.run(lambda: self.destination.roll_back(chosen, dry_run=False))
            assert self.state() == self.revisions[aim]
            assert self.destination.published.head["number"] in (number, number + 1)
            self.seen["rollbacks"] += 1

    def check_published(self):
        for target, builds in zip(TARGETS, self.state(), strict=True):
            for module, (live, *hidden) in builds.items():
                assert all(live.built >= other.built for other in hidden), (target.path, module)
                self.seen["hidden twins"] += len(hidden)
                for needed, key in live.dependencies.items():
                    found = builds[needed][0]
                    assert found.key == key or self.was_accepted(found, needed, key), (target.path, module, needed)

    def was_accepted(self, build, module, key):
        entry = self.destination.published.root / f".archstack/builds/{self.stack.version}/{build.tree}/{module}.json"
        return module in self.compatible and key in json.loads(entry.read_text()).get("stands_in_for", [])

    def step(self):
        self.clock += 1
        actions = [self.change, self.build, self.pack, self.publish, self.release, self.roll_back]
        self.random.choices(actions, [20, 22, 18, 22, 8, 10])[0]()
        self.check_published()
        self.revisions[self.destination.published.head["number"]] = self.state()


@pytest.mark.parametrize("seed", SEEDS)
def test_closure_one_live_build_and_repeated_commands(seed, tmp_path, signer, monkeypatch):
    world = World(seed, tmp_path, signer)
    for name in ("resolve", "resolve_what_can_be"):
        monkeypatch.setattr(planning, name, world.resolve)
    for _ in range(STEPS):
        world.step()
    assert verify(world.destination.path, None).faults == []
    assert world.seen["kills"] + world.seen["publications"] > 0
    print(json.dumps(world.seen))
