"""Rehearsals: real recipes and easyblocks, run to their end on stand-ins for archives that cannot be downloaded.

sources/ holds the stand-ins. Each has upstream's build interface and its known traps, and none of its code.
The libraries under them, such as Open MPI and OpenBLAS, are built from real source as scripts/from-registries does it.
dependencies/ stands in for the three that cannot be: CUDA, Julia and EasyBuild's Clang.
It also has conda-forge's MPIs, on which the usual run of the tests rehearses sc22.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from archstack.eb.sources.provenance import STAND_IN_MARKER
from archstack.stack.base import is_base_recipe
from tests import hosts
from tests.registries import from_registries
from tests.support import InstalledStack, require, run, succeeded, write_recipe

HERE = Path(__file__).resolve().parent
REPRODUCIBLE_TAR = ["--sort=name", "--mtime=@1600000000", "--owner=0", "--group=0", "--mode=go-w"]
# Any test host runs it.
TARGET = "haswell"
GPU_TARGET = f"{TARGET}/cc80"
OPEN_MPI, MPICH = "OpenMPI/4.1.5-GCC-12.3.0", "MPICH/4.2.1-GCC-12.3.0"
OPEN_BLAS, NUMPY = "OpenBLAS/0.3.23-GCC-12.3.0", "numpy/1.25.1-GCC-12.3.0"


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@dataclass
class Command:
    folder: str
    program: str
    arguments: list[str]

    @property
    def text(self):
        return " ".join(self.arguments)

    @property
    def definitions(self):
        """What the -D options set, where the last one counts."""
        pairs = (word[2:].partition("=") for word in self.arguments if word.startswith("-D"))
        return {name.partition(":")[0]: value for name, _, value in pairs}

    @property
    def output(self):
        return self.arguments[self.arguments.index("-o") + 1] if "-o" in self.arguments else ""


@dataclass
class Rehearsal:
    """A stack, and the files that make its builds use stand-ins."""

    stack: InstalledStack
    folder: Path
    downloads: Path
    variables: dict = field(default_factory=dict)
    plan: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)

    def __post_init__(self):
        self.dependencies.mkdir(parents=True, exist_ok=True)
        (self.folder / "repository/hooks").mkdir(exist_ok=True)
        (self.folder / "repository/archstack.toml").write_text('format = 1\nhooks = ["hooks/rehearsing.py"]\n')
        shutil.copy(HERE / "hooks.py", self.folder / "repository/hooks/rehearsing.py")
        (self.folder / "archives").mkdir(exist_ok=True)
        (self.folder / "commands.log").touch()
        self._save_plan()

    @property
    def dependencies(self):
        return self.folder / "repository/easyconfigs"

    def add_dependencies(self, *patterns):
        for pattern in patterns:
            shutil.copy(next((HERE / "dependencies").glob(pattern)), self.dependencies)

    def install_from_registries(self, *modules):
        """Build these modules, and all that they need, from real source."""
        self.jobs |= from_registries(self.stack, self.downloads, *modules, target=TARGET)

    def add_empty_dependency(self, name, version, toolchain, suffix="", files=None):
        """Stand in for a library of EasyBuild's that a recipe names, and that no stand-in calls."""
        commands = ["mkdir -p %(installdir)s/{bin,include,lib}"]
        for file, text in (files or {}).items():
            commands.append(f"echo {shlex.quote(text)} | install -D /dev/stdin %(installdir)s/{file}")
        body = f"versionsuffix = {suffix!r}\npostinstallcmds = {commands!r}"
        setting = repr(dict(zip(("name", "version"), toolchain.split("-"), strict=True)))
        write_recipe(self.dependencies, name, body, "Bundle", setting, f"-{toolchain}{suffix}", version)

    def stand_in(self, upstream_name, source, prepare=None):
        """Pack sources/`source`, after `prepare` has changed a copy of it, to be built in place of that archive."""
        tree = self.folder / "trees" / source
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(HERE / "sources" / source, tree)
        (tree / STAND_IN_MARKER).touch()
        if prepare:
            prepare(tree)
        archive = self.folder / "archives" / f"stand-in-{source}.tar.gz"
        succeeded(run(["tar", "-czf", archive, *REPRODUCIBLE_TAR, "-C", tree.parent, source]))
        self.plan[upstream_name] = archive.name
        self._save_plan()

    @contextlib.contextmanager
    def changed(self, upstream_name, change):
        """For a while, the stand-in for that archive is as `change` leaves it."""
        archive = self.folder / "archives" / self.plan[upstream_name]
        original = archive.read_bytes()
        with tempfile.TemporaryDirectory() as scratch:
            succeeded(run(["tar", "-xf", archive, "-C", scratch]))
            (tree,) = Path(scratch).iterdir()
            change(tree)
            succeeded(run(["tar", "-czf", archive, "-C", scratch, tree.name]))
        try:
            yield
        finally:
            archive.write_bytes(original)

    def _save_plan(self):
        (self.folder / "plan.json").write_text(json.dumps(self.plan))

    @property
    def environment(self):
        # Generated archives land in the first folder, and must not outlive this rehearsal.
        sources = [self.folder / "archives", os.environ["EASYBUILD_SOURCEPATH"], self.downloads / "archives"]
        return {
            "ARCHSTACK_BUILD_ENV": "REHEARSAL_*,*_IS_WRONG,OFFLOAD_IS_IGNORED,QUDA_FORCE_ERROR",
            "ARCHSTACK_BUILD_FOLDERS": self.folder / "commands.log",
            "ARCHSTACK_REPO": self.folder / "repository",
            "REHEARSAL_PLAN": self.folder / "plan.json",
            "REHEARSAL_LOG": self.folder / "commands.log",
            "EASYBUILD_SOURCEPATH": ":".join(map(str, sources)),
            **self.variables,
        }

    @property
    def gpu_node(self):
        """The variables that make this host pass for one with GPU_TARGET's GPU."""
        return {**hosts.nvidia_gpus(self.folder / "gpu-node", "8.0"), "ARCHSTACK_OVERRIDE_GPU_CHECK": "1"}

    def build(self, easyconfigs, *arguments, **variables):
        """Map each module to its job's part of `build --json`."""
        command = ("build", *easyconfigs, "--json", "--accept-eula-for", "CUDA", *arguments)
        result = self.stack.archstack(*command, env={**self.environment, **variables}, timeout=None)
        assert result.stdout, result.stderr
        return {job["module"]: job for job in json.loads(result.stdout)["jobs"]}

    def built(self, easyconfigs, *arguments, **variables):
        jobs = self.build(easyconfigs, *arguments, **variables)
        failures = {module: job["failure"] for module, job in jobs.items() if job["failure"]}
        assert not failures, json.dumps(failures, indent=1)
        return jobs

    def fetch(self, easyconfigs, **variables):
        command = ("sources fetch", *easyconfigs, "--accept-eula-for", "CUDA")
        succeeded(self.stack.archstack(*command, env={**self.environment, **variables}))

    def fetch_base(self, easyconfigs, target):
        jobs = self.build(easyconfigs, "--dry-run", "--target", target).values()
        if names := [Path(job["easyconfig"]).name for job in jobs if is_base_recipe(Path(job["easyconfig"]))]:
            succeeded(self.stack.archstack("sources fetch", *names))

    def install(self, easyconfigs, target=TARGET, **variables):
        """Offline, so that nothing tries to reach an upstream host."""
        self.fetch_base(easyconfigs, target)
        self.jobs |= self.built(easyconfigs, "--jobs", "2", "--target", target, ARCHSTACK_OFFLINE="1", **variables)

    def failure(self, module, target=TARGET, **variables):
        """The step and the text of a rebuild that must fail."""
        easyconfig = module if module.endswith(".eb") else f"{module.replace('/', '-')}.eb"
        variables = {"ARCHSTACK_OFFLINE": "1", "REHEARSAL_LOG": os.devnull, **variables}
        jobs = self.build([easyconfig], "--rebuild", "--target", target, **variables)
        (failure,) = (job["failure"] for job in jobs.values() if job["failure"])
        return failure["step"], "\n".join([failure["message"], *failure["lines"]])

    def run(self, command, *modules, env=None, **options):
        variables = {**self.variables, **(env or {})}
        return self.stack.run(command, modules=modules, target="intel/haswell", env=variables, **options)

    def run_sealed(self, command, *modules, **options):
        """With no network, in a read-only folder, and nothing writable but an empty folder for temporary files."""
        script = shlex.quote(command)
        mounts = "--ro-bind / / --dev /dev --proc /proc --chdir /usr"
        variables = "--setenv TMPDIR /dev/shm --setenv HOME /usr"
        return self.run(f"{require('bwrap')} --unshare-net {mounts} {variables} bash -c {script}", *modules, **options)

    def prefix(self, module):
        return self.stack.tree(self.jobs[module]["tree"]).software / module

    def commands(self, software, program):
        """The calls of a program that were really made while NAME, or NAME/VERSION, was built."""
        lines = (line.split("\t") for line in (self.folder / "commands.log").read_text().splitlines())
        calls = (Command(words[0], words[1], words[2:]) for words in lines if len(words) > 1)
        name, _, version = software.partition("/")
        folder = f"/{re.sub('[-.]', '', name)}/{version}/".replace("//", "/")
        return [call for call in calls if call.program == program and folder in f"{call.folder}/"]

    def configuration(self, software):
        """The definitions with which CMake was last run for that software."""
        return [call for call in self.commands(software, "cmake") if "-G" in call.arguments][-1].definitions
