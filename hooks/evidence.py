"""Run a recipe's checks as far as this host allows, and say how far that was."""

import shlex
import shutil
import tempfile
from functools import cache
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.config import build_option
from easybuild.tools.hooks import SANITYCHECK_STEP, TEST_STEP

from archstack.eb import placement
from archstack.model.targets import Cpu
from archstack.model.trees import TreeKind
from archstack.plumbing.files import is_elf
from archstack.plumbing.sandbox import callers_path
from archstack.stack.selection import Selection, inspect_host
from hooks import state

# EasyBuild runs sanity check commands, and nothing else, in a folder of this name.
_CHECK_FOLDER_PREFIX = "eb-sanity-check-"


@cache
def _host(with_gpus: bool) -> Selection:
    # A site may keep nvidia-smi where only the caller's PATH leads.
    return inspect_host(placement.stack(), with_gpus, {"PATH": callers_path()})


def host_can_run(cpu: Cpu) -> bool:
    return cpu in _host(with_gpus=False).runnable


def plan_checks(app: EasyBlock) -> None:
    checks = state.current().checks
    target, kind = placement.trees().target, placement.support_of(app.cfg).kind
    if kind != TreeKind.COMMON and not host_can_run(target.cpu):
        # A test suite runs programs from the build directory, which no launcher stands in front of.
        app.cfg["skipsteps"] = [*app.cfg["skipsteps"], TEST_STEP]
        qemu = shutil.which(f"qemu-{target.cpu.family}", path=callers_path())
        if qemu and target.cpu.qemu_model:
            checks.emulator = [qemu, "-cpu", target.cpu.qemu_model]
        else:
            reason = f"qemu-{target.cpu.family} is not installed" if target.cpu.qemu_model else "neither can QEMU"
            checks.are_skipped, checks.shortfall = True, f"the build host cannot run {target.cpu.path}, and {reason}"
    if kind == TreeKind.ACCELERATOR and target.accelerator:
        if target.accelerator in _host(with_gpus=True).runnable_accelerators:
            commands = [*app.cfg.get_ref("sanity_check_commands"), *app.cfg.get_ref("gpu_check_commands")]
            app.cfg["sanity_check_commands"] = commands
        else:
            checks.shortfall = checks.shortfall or "the build host lacks the target's GPU"
    for pattern, device in app.cfg["checks_need"].items():
        if not any(Path("/").glob(pattern.lstrip("/"))):
            checks.are_skipped, checks.shortfall = True, f"the build host has no {device}"
    if build_option("skip_sanity_check") or SANITYCHECK_STEP in app.cfg["skipsteps"]:
        checks.shortfall = "its sanity check was skipped"


def write_launchers(app: EasyBlock) -> None:
    """Write, for each installed program, a script of the same name that starts it under QEMU."""
    checks = state.current().checks
    if not checks.emulator or app.dry_run:
        return
    sysroot = getattr(app.toolchain, "sysroot", None)
    emulator = [*checks.emulator, "-L", str(sysroot)] if sysroot else checks.emulator
    checks.launchers = tempfile.mkdtemp(prefix="qemu-")
    for program in Path(app.installdir).glob("bin/*"):
        if is_elf(program):
            launcher = Path(checks.launchers, program.name)
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*emulator, str(program)])} "$@"\n')
            launcher.chmod(0o755)


def is_check_folder(folder: str | None) -> bool:
    return Path(folder or "").name.startswith(_CHECK_FOLDER_PREFIX)


def adapted_command(command: str | list[str], folder: str | None) -> str | None:
    """Return what to run in place of a sanity check command; None to leave it as it is."""
    checks = state.current().checks
    if not is_check_folder(folder):
        return None
    if checks.are_skipped:
        return "true"
    if not checks.launchers:
        return None
    checks.were_emulated = True
    return f"PATH={shlex.quote(checks.launchers)}:$PATH; {command}"


def level() -> tuple[str, str]:
    """Return the evidence level, and a note on it."""
    checks = state.current().checks
    if checks.shortfall:
        return "compiled", checks.shortfall
    if checks.emulator and not checks.were_emulated:
        return "compiled", "it has no sanity check command to run under QEMU"
    return "tested", f"under QEMU, as {checks.emulator[2]}" if checks.emulator else ""
