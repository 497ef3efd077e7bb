"""What a login costs, and `module load` and `module avail` in large trees.

Usage: .venv/bin/python -m measurements.selection
"""

import os
import sys
import tempfile
from pathlib import Path

from archstack.eb.init_folder import write_init
from archstack.model.targets import CPUS
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import inspect_host
from measurements import median_seconds, print_against

VERSIONS_OF_EACH = 5
MODULE = """\
help("Package {number}")
whatis("Description: package {number}")
conflict("Package{number}")
prepend_path("PATH", "/opt/package{number}/bin")
prepend_path("CMAKE_PREFIX_PATH", "/opt/package{number}")
setenv("EBROOTPACKAGE{number}", "/opt/package{number}")
"""


def make_stack(root: Path, modules: int) -> Stack:
    """Every CPU tree exists. The host's best tree and the generic one both hold all the modules."""
    stack = Stack(root)
    runnable = inspect_host(stack).runnable
    for cpu in CPUS:
        Tree(stack.prefix, cpu.path).modules.mkdir(parents=True)
    for cpu in (runnable[0], runnable[-1]):
        for index in range(modules):
            number, version = divmod(index, VERSIONS_OF_EACH)
            path = Tree(stack.prefix, cpu.path).module_file(f"Package{number}/1.{version}")
            path.parent.mkdir(exist_ok=True)
            path.write_text(MODULE.format(number=number))
    write_init(stack)
    return stack


def bash(script: str) -> list[str]:
    return ["bash", "--norc", "-c", script]


def measure_login(stack: Stack, env: dict[str, str]) -> None:
    init, reference = f". {stack.init}/bash", "python -m archspec cpu"
    site = f". {inspect_host(stack).value('lmod')}/init/bash; module use {stack.init}/../site; module load Site"
    (stack.prefix / "site").mkdir()
    (stack.prefix / "site/Site.lua").write_text('setenv("SITE", "1")')
    commands = {
        reference: [sys.executable, "-m", "archspec", "cpu"],
        "bash, doing nothing": bash(":"),
        "bash, sourcing init/bash": bash(init),
        "bash, loading a site's module": bash(site),
        "bash, loading a site's module, then sourcing init/bash": bash(f"{site}; {init}"),
        "the same, with ARCHSTACK_INIT_DIRECT=1": bash(f"{site}; ARCHSTACK_INIT_DIRECT=1 {init}"),
    }
    print_against(reference, median_seconds(commands, env, rounds=40))


def measure_lmod(stack: Stack, modules: int, env: dict[str, str]) -> None:
    init = f". {stack.init}/bash"
    # Lmod would otherwise save a cache of the user's own after the first slow run.
    uncached = f"{init}; export LMOD_IGNORE_CACHE=1"
    commands = {
        f"{modules} modules: module avail, without the caches": bash(f"{uncached}; module avail"),
        f"{modules} modules: module avail": bash(f"{init}; module avail"),
        f"{modules} modules: module load": bash(f"{init}; module load Package7"),
        f"{modules} modules: module load, LMOD_CACHED_LOADS=yes": bash(
            f"{init}; LMOD_CACHED_LOADS=yes module load Package7"
        ),
    }
    print_against(next(iter(commands)), median_seconds(commands, env, rounds=3))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = {"PATH": os.defpath, "HOME": folder}
        for modules in (500, 5000):
            stack = make_stack(Path(folder, str(modules)), modules)
            if inspect_host(stack).lmod is None:
                sys.exit("This needs the system's Lmod. Install it.")
            if modules == 500:
                measure_login(stack, env)
            measure_lmod(stack, modules, env)


if __name__ == "__main__":
    main()
