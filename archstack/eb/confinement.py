"""Run a build's commands under bubblewrap, where the stack is read-only but for the build's own installation."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from archstack.eb.build_environment import callers_path

# With the value `detect`, bubblewrap is not used.
CONTAINMENT_VARIABLE = "ARCHSTACK_CONTAINMENT"
_WHOLE_SYSTEM = ["--dev-bind", "/", "/"]


@cache
def working_bubblewrap() -> str | None:
    bwrap = shutil.which("bwrap", path=callers_path())
    if not bwrap or os.environ.get(CONTAINMENT_VARIABLE) == "detect":
        return None
    probe = subprocess.run([bwrap, *_WHOLE_SYSTEM, "--ro-bind", "/usr", "/usr", "/bin/true"], capture_output=True)
    return None if probe.returncode else bwrap


def confined(
    bwrap: str, protected: list[Path], installation: Path, command: list[str], environment: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the command under bubblewrap, and the environment to start that with."""
    # Some builds remove and create the installation's folder, so the mount is the folder above it.
    installation.parent.mkdir(parents=True, exist_ok=True)
    siblings = [path for path in installation.parent.iterdir() if path != installation and not path.is_symlink()]
    mounts = [("--ro-bind-try", path) for path in protected]
    mounts += [("--bind", installation.parent), *(("--ro-bind-try", path) for path in siblings)]
    # A shell can miss Ctrl-C, and must not go on writing after its build has ended.
    words = [bwrap, "--die-with-parent", *_WHOLE_SYSTEM]
    for option, path in mounts:
        words += [option, str(path.resolve()), str(path.resolve())]
    # The loader's variables are for the command. They might break bubblewrap, or be dropped by a setuid one.
    delayed = {name: value for name, value in environment.items() if name.startswith("LD_") or name == "TMPDIR"}
    for name, value in delayed.items():
        words += ["--setenv", name, value]
    return [*words, "--", *command], {name: value for name, value in environment.items() if name not in delayed}
