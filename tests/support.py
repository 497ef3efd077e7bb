"""What the tests share: running archstack, and real shells, as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import archspec
import easybuild
import pytest

from archstack.model.launchers import ON_ANY_HOST
from archstack.stack.layout import Stack, Tree

REPO = Path(__file__).resolve().parents[1]
CPU_DESCRIPTIONS = Path(archspec.__file__).parent / "json" / "tests" / "targets"
ARCHSTACK = [sys.executable, "-P", "-m", "archstack"]
PORT = "LULESH-Enzyme/1.0-clompi-15.0.7-port"
MPI_ON_ANY_HOST = {**ON_ANY_HOST, "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo"}


def missing(what):
    """CI installs every real component, so there its absence is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing; .ci/run lists the packages")


def require(command):
    return shutil.which(command, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or missing(command)


@cache
def _can_overlay(bwrap):
    return (
        run([bwrap, "--dev-bind", "/", "/", "--overlay-src", "/usr", "--tmp-overlay", "/usr", "true"]).returncode == 0
    )


def require_overlays():
    """Return bwrap."""
    return bwrap if _can_overlay(bwrap := require("bwrap")) else missing("bubblewrap 0.11, with user namespaces,")


def run(command, env=None, timeout=900, **options):
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run(
        [str(word) for word in command], env=environment, capture_output=True, text=True, timeout=timeout, **options
    )


def archstack(*arguments, wrapper=(), **options):
    result = run([*wrapper, *ARCHSTACK, *arguments], **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def start_archstack(*arguments, output):
    with output.open("w") as file:
        # A test run that was started in the background ignores SIGINT, and would pass that on.
        command = [require("env"), "--default-signal=INT", *ARCHSTACK, *map(str, arguments)]
        return subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)


def succeeded(result):
    assert result.returncode == 0, f"{result.args}\n{result.stdout}\n{result.stderr}"
    return result


def refused(result, *phrases):
    assert result.returncode == 2, f"{result.stdout}\n{result.stderr}"
    for phrase in phrases:
        assert phrase in result.stderr


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def is_alive(pid):
    """One read, since the process may end between two."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def git(folder, *arguments, **options):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return succeeded(run([require("git"), *identity, *arguments], cwd=folder, **options)).stdout.strip()


def repository_of_working_tree(folder):
    """Uncommitted changes are included."""
    for name in git(REPO, "ls-files", "-co", "--exclude-standard").splitlines():
        if (REPO / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, folder / name)
    for command in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "test"]):
        git(folder, *command)
    return folder


def write_recipe(folder, name, body="", easyblock="Bundle", toolchain="SYSTEM", suffix="", version="1.0"):
    path = folder / f"{name}-{version}{suffix}.eb"
    head = f"easyblock = {easyblock!r}\nname = {name!r}\nversion = {version!r}\n"
    head += "homepage = '(none)'\ndescription = 'A test'\n"
    path.write_text(f"{head}toolchain = {toolchain}\n{body}\n")
    return path


def write_program_recipe(folder, name, source, command="$CC $CFLAGS main.c -o {name}", extra="", toolchain="clompi"):
    """A recipe that compiles one C file with the quick toolchain, and runs it."""
    (folder / f"{name}.c").write_text(source)
    body = f"""
sources = [{{'filename': '{name}.c', 'extract_cmd': 'cp %s main.c'}}]
extract_sources = True
install_cmd = {f"{command.replace('{name}', name)} && install -D {name} %(installdir)s/bin/{name}"!r}
sanity_check_paths = {{'files': ['bin/{name}'], 'dirs': []}}
sanity_check_commands = [{name!r}]
{extra}"""
    return write_recipe(
        folder, name, body, "Binary", repr({"name": toolchain, "version": "15.0.7"}), f"-{toolchain}-15.0.7"
    )


def newer_easybuild(folder, number="5.4.99"):
    """The variables for an EasyBuild with a later version, all of whose easyblocks and toolchains have changed."""
    package = shutil.copytree(Path(easybuild.__file__).parent, folder / "easybuild")
    version = package / "tools/version.py"
    version.write_text(re.sub(r"LooseVersion\('[\d.]+'\)", f"LooseVersion({number!r})", version.read_text()))
    for path in (*package.glob("easyblocks/generic/*.py"), *package.glob("toolchains/*.py")):
        path.write_text(f"{path.read_text()}\nIS_LATER = True\n")
    return {"PYTHONPATH": folder}


def write_tool(folder, name, script):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def write_external_library(folder):
    """A site's libanswer with a Tcl module, as from before archstack. Return the folder of modules."""
    (lib := folder / "answer/lib").mkdir(parents=True)
    source = "int answer(void) { return 6 * 7; }"
    succeeded(run([require("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", lib / "libanswer.so"], input=source))
    (folder / "modules/answer").mkdir(parents=True)
    (folder / "modules/answer/1.0").write_text(f"#%Module\nprepend-path LD_LIBRARY_PATH {lib}\n")
    return folder / "modules"


@dataclass
class InstalledStack:
    root: Path

    @property
    def layout(self):
        return Stack(self.root)

    def tree(self, subdir):
        return Tree(self.layout.prefix, subdir)

    def archstack(self, command, *arguments, **options):
        return archstack(*command.split(), "--root", self.root, *arguments, **options)

    def build(self, *arguments, **options):
        return succeeded(self.archstack("build", *arguments, **options))

    def keep_evidence(self, *further_recipes):
        """scripts/evidence sets the variable."""
        if folder := os.environ.get("TEST_EVIDENCE_FOLDER"):
            succeeded(self.archstack("evidence collect", *further_recipes, "--in", folder))

    def build_report(self, *arguments, **options):
        """Map (software, tree) to each job's part of `build --json`."""
        jobs = json.loads(self.archstack("build", "--json", *arguments, **options).stdout)["jobs"]
        return {(job["module"].partition("/")[0], job["tree"]): job for job in jobs}

    def audit_failure(self, recipe, target="generic"):
        """The findings of a build that must fail in the audit and install nothing."""
        *_, job = self.build_report(recipe, "--target", target).values()
        assert job["failure"]["step"] == "audit", job
        assert not self.tree(job["tree"]).module_file(job["module"]).exists()
        return "\n".join(job["failure"]["lines"])

    def run(self, command, *, modules=("LULESH-Enzyme",), target=None, env=None, timeout=300, cwd=None):
        """Run a bash command after sourcing init and loading the modules. `target` is a tree of this host's family."""
        variables = {**MPI_ON_ANY_HOST, "ARCHSTACK_SILENT": "1", **(env or {})}
        if target:
            variables["ARCHSTACK_SOFTWARE_SUBDIR_OVERRIDE"] = f"x86_64/{target}"
        loading = f"module load {' '.join(modules)}" if modules else ":"
        script = f"source {self.root}/latest/init/bash && {loading} && {{\n{command}\n}}"
        return run(["bash", "-c", script], env=variables, timeout=timeout, cwd=cwd)
