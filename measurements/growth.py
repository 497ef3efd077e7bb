"""How the CPU time of everyday commands grows with a stack. docs/reference/figures.md has the figures.

Usage: .venv/bin/python -m measurements.growth [install] [login] [plan] [publish]
"""

import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from archstack.build.easystack import read_easystack
from archstack.build.plan import plan
from archstack.model.targets import CPUS, Target
from archstack.plumbing.files import write_atomically
from archstack.publishing import pack
from archstack.stack.layout import Stack, Tree
from archstack.stack.records import DEPENDENCY, Record
from archstack.stack.selection import inspect_host

ROUNDS = 5
SMALL, LARGE = 300, 3000
TARGETS = [Target(cpu) for cpu in CPUS if cpu.family in ("x86_64", "aarch64")][:15]
ARCHSTACK = [sys.executable, "-P", "-m", "archstack"]
RECIPE = """easyblock = 'Bundle'
name, version, homepage, description = '{name}', '{version}', 'none', 'words'
toolchain = {toolchain}
dependencies = {dependencies}
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure(*command: object, variables: Mapping[str, object] | None = None) -> Cost:
    """Return the CPU time of a command and its children, and the peak memory of the largest."""
    environment = {**os.environ, **{name: str(value) for name, value in (variables or {}).items()}}
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{command} failed: {errors.read()[-2000:].decode()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def compare(title: str, ways: Mapping[str, Callable[[], Cost]], rounds: int = ROUNDS) -> None:
    """Run the ways in turn, and print each one's median, and the first one's as a multiple of it."""
    samples = [{name: way() for name, way in ways.items()} for _ in range(rounds)]
    medians = {name: statistics.median(each[name].seconds for each in samples) for name in ways}
    print(title)
    for name, seconds in medians.items():
        peak = max(each[name].megabytes for each in samples)
        print(f"  {name:42}{seconds:8.2f} s{peak:6.0f} MB{next(iter(medians.values())) / seconds:7.2f} x", flush=True)


def recipe_text(name: str, version: str = "1.0", toolchain: object = "SYSTEM", dependencies: object = "[]") -> str:
    return RECIPE.format(name=name, version=version, toolchain=toolchain, dependencies=dependencies)


def dependencies_of(number: int) -> list[str]:
    """Return three of the first twenty packages, as a stack has a few libraries that most software needs."""
    return [f"Pkg{each}" for each in random.Random(number).sample(range(min(number, 20)), min(number, 3))]


def install(tree: Tree, module: str, inputs: dict[str, str]) -> Record:
    """Write a tiny installation, with a module file of the shape that EasyBuild gives one."""
    name, words, home = module.partition("/")[0], "words " * 40, tree.installation(module)
    record = Record(module, tree.subdir, inputs, "tested", description=words)
    lines = [f"help([==[{words}]==])", f"whatis([==[Description: {words}]==])", f'local root = "{home}"']
    lines += [f'conflict("{name}")', *(f'depends_on("{each}")' for each in record.dependencies)]
    lines += ['prepend_path("CMAKE_PREFIX_PATH", root)', 'prepend_path("PATH", pathJoin(root, "bin"))']
    lines += [f'setenv("EBROOT{name.upper()}", root)', f'setenv("EBVERSION{name.upper()}", "1.0")']
    for path, text in {home / "bin/tool": "#!/bin/sh\n", tree.module_file(module): "\n".join(lines)}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    record.save(tree)
    return record


def fill(tree: Tree, count: int) -> list[Record]:
    records: dict[str, Record] = {}
    for number in range(count):
        keys = {f"{DEPENDENCY}{name}/1.0": records[name].key for name in dependencies_of(number)}
        records[f"Pkg{number}"] = install(tree, f"Pkg{number}/1.0", {"recipe": str(number), **keys})
    return list(records.values())


def filled_stack(work: Path, count: int) -> tuple[Stack, Tree]:
    stack = Stack(work / f"filled{count}")
    tree = Tree(stack.prefix, "x86_64/common")
    if not tree.is_installed:
        fill(tree, count)
        measure(*ARCHSTACK, "init", "--root", stack.root)
    return stack, tree


def lmod_command(stack: Stack) -> Path:
    if not (lmod := inspect_host(stack).lmod):
        raise SystemExit("This needs the host's Lmod.")
    return lmod


def installing(work: Path) -> None:
    recipe = work / "recipes" / "New-1.0.eb"
    write_atomically(recipe, recipe_text("New"))
    (small, _), (large, tree) = filled_stack(work, SMALL), filled_stack(work, LARGE)
    build = [*ARCHSTACK, "build", recipe, "--rebuild", "--target=generic", "--root"]
    eb = [sys.executable, "-m", "easybuild.main", recipe, "--rebuild", "--rpath", "--prefix", work / "plain"]
    eb.append("--allow-use-as-root-and-accept-consequences")
    variables = {"MODULEPATH": tree.modules, "LMOD_CMD": lmod_command(large)}
    variables["EB_SCRIPT_PATH"] = Path(sys.executable).with_name("eb")
    ways = {
        f"archstack among {LARGE}": lambda: measure(*build, large.root),
        f"archstack among {SMALL}": lambda: measure(*build, small.root),
        f"plain eb among {LARGE}": lambda: measure(*eb, variables=variables),
    }
    compare("One tiny installation", ways)


def logging_in(work: Path) -> None:
    stack, tree = filled_stack(work, LARGE)
    shell = ["env", "-i", "PATH=/usr/bin:/bin", f"HOME={work}", "bash", "-c"]
    plain = f"export MODULEPATH={tree.modules}; source {lmod_command(stack).parents[1]}/init/bash"
    ways = {
        "archstack": lambda: measure(*shell, f"source {stack.init}/bash && module load Pkg100"),
        "plain Lmod": lambda: measure(*shell, f"{plain} && module load Pkg100"),
    }
    compare(f"Login and `module load` among {LARGE}", ways, rounds=3 * ROUNDS)


def easystack_of(work: Path, count: int) -> Path:
    folder = work / f"recipes{count}"
    # A toolchain of the compiler's name makes each recipe one to be tuned.
    write_atomically(folder / "GCCcore-12.3.0.eb", recipe_text("GCCcore", "12.3.0"))
    names = [f"Pkg{number}-1.0-GCCcore-12.3.0.eb" for number in range(count)]
    for number, name in enumerate(names):
        needed = [(each, "1.0") for each in dependencies_of(number)]
        toolchain = {"name": "GCCcore", "version": "12.3.0"}
        (folder / name).write_text(recipe_text(f"Pkg{number}", "1.0", toolchain, needed))
    (folder / "all.yml").write_text("".join(["easyconfigs:\n", *(f"  - {name}\n" for name in names)]))
    return folder / "all.yml"


def planning(work: Path) -> None:
    targets = [f"--target={target.path}" for target in TARGETS]
    easystacks = {count: easystack_of(work, count) for count in (SMALL, LARGE)}

    def run(count: int, *command: str) -> Cost:
        stack = Stack(work / f"planned{count}")
        stack.open_for_writing()
        variables = {"ARCHSTACK_OFFLINE": "1", "ARCHSTACK_ROOT": stack.root}
        return measure(*ARCHSTACK, *command, easystacks[count], *targets, variables=variables)

    def compare_sizes(title: str, *command: str, rounds: int = 3) -> None:
        compare(title, {f"{count} recipes": partial(run, count, *command) for count in (LARGE, SMALL)}, rounds)

    compare_sizes(f"The first plan for {len(TARGETS)} targets", "build", "--dry-run", rounds=1)
    compare_sizes("`build --dry-run` again, with nothing installed", "build", "--dry-run")
    compare_sizes("`status`, with nothing installed", "status")
    # A process's peak memory counts its parent's, so this one stays small.
    with ProcessPoolExecutor(1) as pool:
        for count, easystack in easystacks.items():
            pool.submit(install_all, Stack(work / f"planned{count}"), easystack).result()
    compare_sizes("`build --dry-run`, with all installed", "build", "--dry-run")
    compare_sizes("`status`, with all installed", "status")


def install_all(stack: Stack, easystack: Path) -> None:
    for job in plan(stack, read_easystack(easystack), TARGETS).jobs:
        record = install(job.tree, job.recipe.module, job.wanted.inputs)
        replace(record, easybuild_version=job.recipe.easybuild_version).save(job.tree)


def published_stack(work: Path, count: int) -> Path:
    stack, out, published = Stack(work / f"builder{count}"), work / f"out{count}", work / f"published{count}"
    out.mkdir()
    write_atomically(stack.init / "bash", "")
    pack.write_tarball(stack, None, [], out, work / "key", 1)
    for tree in (Tree(stack.prefix, target.path) for target in TARGETS):
        pack.write_tarball(stack, tree, fill(tree, count), out, work / "key", 1)
    options = ["--to", published, "--prefix", stack.root, "--allowed-signers", work / "allowed"]
    measure(*ARCHSTACK, "publish", *out.iterdir(), *options)
    return published


def unpublishing(work: Path) -> None:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", work / "key"], check=True)
    (work / "allowed").write_text(f"builder {(work / 'key.pub').read_text()}")
    stacks = {count: published_stack(work, count) for count in (1000, 100)}
    numbers = itertools.count(30)
    ways = {}
    for count, to in stacks.items():
        ways[f"unpublish among {count}"] = partial(unpublish_next, to, numbers)
        ways[f"rollback among {count}"] = partial(measure, *ARCHSTACK, "rollback", "--to", to)
    compare(f"One module of each of {len(TARGETS)} trees", ways)


def unpublish_next(to: Path, numbers: Iterator[int]) -> Cost:
    return measure(*ARCHSTACK, "unpublish", f"Pkg{next(numbers)}/1.0", "--yes", "--to", to)


PARTS = {"install": installing, "login": logging_in, "plan": planning, "publish": unpublishing}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
