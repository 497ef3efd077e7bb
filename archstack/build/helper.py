"""Run one of the programs that use EasyBuild as a library, whose configuration is global to a process."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from archstack.eb import configuration
from archstack.eb.build_environment import callers_path
from archstack.errors import InputError
from archstack.model.targets import Target, build_family, cpu_named
from archstack.stack.layout import Stack


def ask_helper(
    stack: Stack,
    program: str,
    request: object,
    options: tuple[str, ...],
    variables: Mapping[str, str] | None = None,
    shows_progress: bool = False,
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        result_file = Path(scratch, "result.json")
        environment = configuration.environment(stack, Target(cpu_named(f"{build_family()}/generic")), lmod=None)
        # Nothing is compiled here, and the caller's git may be the only one.
        environment["PATH"] = callers_path()
        environment.update(variables or {}, EASYBUILD_TMPDIR=scratch, EASYBUILD_TMP_LOGDIR=scratch)
        command = [sys.executable, "-P", "-m", f"archstack.eb.{program}", str(result_file)]
        command += configuration.adding_to_ours(options, environment)
        progress = sys.stderr.fileno() if shows_progress else subprocess.DEVNULL
        process = subprocess.run(
            command, input=json.dumps(request), env=environment, stdout=progress, stderr=subprocess.PIPE, text=True
        )
        if not result_file.exists():
            reason = process.stderr.strip().rpartition("\n")[2].removeprefix(f"{program}.py: error: ")
            names = request[:5] if isinstance(request, list) else []
            what = " ".join([*names, *options]) or "these recipes"
            raise InputError(f"EasyBuild refused {what}: {reason}. See `archstack eb -H`.")
        answer: dict[str, Any] = json.loads(result_file.read_text())
    if "error" in answer:
        raise InputError(answer["error"])
    return answer
