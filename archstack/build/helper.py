"""Run one of the programs that use EasyBuild as a library, whose configuration is global to a process."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from archstack.eb import configuration, confinement
from archstack.eb.showing import show_linked_archives
from archstack.errors import InputError
from archstack.model.targets import generic_target
from archstack.plumbing.sandbox import Sandbox, callers_path, usable_bubblewrap
from archstack.stack.access import make_build_folder
from archstack.stack.layout import Stack


def ask_helper(
    stack: Stack,
    program: str,
    request: object,
    options: tuple[str, ...],
    variables: Mapping[str, str] | None = None,
    shows_progress: bool = False,
    files: Sequence[str] = (),
) -> dict[str, Any]:
    """Return the program's answer to the request, which names those files and folders."""
    with tempfile.TemporaryDirectory() as scratch:
        result_file = Path(scratch, "result.json")
        environment = configuration.environment(stack, generic_target(), lmod=None)
        # Nothing is compiled here, and the caller's git may be the only one.
        environment["PATH"] = callers_path()
        environment.update(variables or {}, EASYBUILD_TMPDIR=scratch, EASYBUILD_TMP_LOGDIR=scratch, TMPDIR=scratch)
        command = [sys.executable, "-P", "-m", f"archstack.eb.{program}", str(result_file)]
        command += configuration.adding_to_ours(options, environment)
        if usable_bubblewrap():
            sandbox = confinement.sandbox_for(stack, environment, [*options, *files], Path.cwd())
            sandbox.writable.append(Path(scratch))
            if program == "sources.fetcher":
                _let_fetch(sandbox, stack, environment, files)
            command, environment = sandbox.command(command, environment, Path.cwd())
        progress = sys.stderr.fileno() if shows_progress else subprocess.DEVNULL
        process = subprocess.run(
            command, input=json.dumps(request), env=environment, stdout=progress, stderr=subprocess.PIPE, text=True
        )
        if not result_file.is_file() or result_file.is_symlink():
            reason = process.stderr.strip().rpartition("\n")[2].split(".py: error: ", 1)[-1]
            names = []
            if isinstance(request, list):
                names = request[:5]
            what = " ".join([*names, *options]) or "these recipes"
            raise InputError(f"EasyBuild refused {what}: {reason}. See `archstack eb -H`.")
        answer: dict[str, Any] = json.loads(result_file.read_text())
    if "error" in answer:
        raise InputError(answer["error"])
    return answer


def _let_fetch(sandbox: Sandbox, stack: Stack, environment: dict[str, str], files: Sequence[str]) -> None:
    confinement.let_download(sandbox, environment)
    for folder in filter(Path.is_dir, map(Path, files)):
        show_linked_archives(sandbox, folder)
    # Sources are unpacked there to be checked, and may be too large for the temporary folder.
    unpacked = configuration.build_folder_of(environment["EASYBUILD_BUILDPATH"], "source_checks")
    make_build_folder(unpacked, stack.is_shared)
    sandbox.writable.append(unpacked)
    environment["EASYBUILD_BUILDPATH"] = str(unpacked)
