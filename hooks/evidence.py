"""Run a recipe's checks as far as this host allows, and say how far that was."""

import shlex
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from easybuild.tools.config import build_option
from easybuild.tools.hooks import SANITYCHECK_STEP, TEST_STEP

from archstack.build_environment import callers_path
from archstack.files import is_elf
from archstack.layout import TreeKind
from archstack.selection import Selection, inspect_host
from archstack.targets import Cpu
from hooks import placement

# EasyBuild runs sanity check commands, and nothing else, in a folder of this name.
_CHECK_FOLDER_PREFIX = "eb-sanity-check-"


@dataclass
class _Checks:
    emulator: list[str] | None = None
    are_skipped: bool = False
    shortfall: str = ""  # why the installation is only "compiled"
    launchers: str = ""
    were_emulated: bool = False


_checks = _Checks()


@cache
def _host(with_gpus: bool) -> Selection:
    # A site may keep nvidia-smi where only the caller's PATH leads.
    return inspect_host(placement.stack(), with_gpus, {"PATH": callers_path()})


def host_can_run(cpu: Cpu) -> bool:
    return cpu in _host(with_gpus=False).runnable


def plan_checks(app: Any) -> None:
    global _checks
    _checks = _Checks()
    target, kind = placement.trees().target, placement.support_of(app.cfg).kind
    if kind != TreeKind.COMMON and not host_can_run(target.cpu):
        # A test suite runs programs from the build directory, which no launcher stands in front of.
        app.cfg["skipsteps"] = [*app.cfg["skipsteps"], TEST_STEP]
        qemu = shutil.which(f"qemu-{target.cpu.family}", path=callers_path())
        if qemu and target.cpu.qemu_model:
            _checks.emulator = [qemu, "-cpu", target.cpu.qemu_model]
        else:
            reason = f"qemu-{target.cpu.family} is not installed" if target.cpu.qemu_model else "neither can QEMU"
            _checks.are_skipped, _checks.shortfall = True, f"the build host cannot run {target.cpu.path}, and {reason}"
    if kind == TreeKind.ACCELERATOR and target.accelerator:
        if target.accelerator in _host(with_gpus=True).runnable_accelerators:
            commands = [*app.cfg.get_ref("sanity_check_commands"), *app.cfg.get_ref("gpu_check_commands")]
            app.cfg["sanity_check_commands"] = commands
        else:
            _checks.shortfall = _checks.shortfall or "the build host lacks the target's GPU"
    for pattern, device in app.cfg["checks_need"].items():
        if not any(Path("/").glob(pattern.lstrip("/"))):
            _checks.are_skipped, _checks.shortfall = True, f"the build host has no {device}"
    if build_option("skip_sanity_check") or SANITYCHECK_STEP in app.cfg["skipsteps"]:
        _checks.shortfall = "its sanity check was skipped"


def write_launchers(app: Any) -> None:
    """For each installed program, a script of the same name that starts it under QEMU."""
    if not _checks.emulator or app.dry_run:
        return
    sysroot = getattr(app.toolchain, "sysroot", None)
    emulator = [*_checks.emulator, "-L", str(sysroot)] if sysroot else _checks.emulator
    _checks.launchers = tempfile.mkdtemp(prefix="qemu-")
    for program in Path(app.installdir).glob("bin/*"):
        if is_elf(program):
            launcher = Path(_checks.launchers, program.name)
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*emulator, str(program)])} "$@"\n')
            launcher.chmod(0o755)


def is_check_folder(folder: str | None) -> bool:
    return Path(folder or "").name.startswith(_CHECK_FOLDER_PREFIX)


def adapted_command(command: Any, folder: str | None) -> str | None:
    """What to run in place of a sanity check command; None to leave it as it is."""
    if not is_check_folder(folder):
        return None
    if _checks.are_skipped:
        return "true"
    if not _checks.launchers:
        return None
    _checks.were_emulated = True
    return f"PATH={shlex.quote(_checks.launchers)}:$PATH; {command}"


def level() -> tuple[str, str]:
    """The evidence level, and a note on it."""
    if _checks.shortfall:
        return "compiled", _checks.shortfall
    if _checks.emulator and not _checks.were_emulated:
        return "compiled", "it has no sanity check command to run under QEMU"
    return "tested", f"under QEMU, as {_checks.emulator[2]}" if _checks.emulator else ""
