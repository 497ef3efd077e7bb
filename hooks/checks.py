"""Run a build's programs and checks as far as this host allows, under QEMU if need be, and say how far that was."""

import json
import os
import shlex
import shutil
import tempfile
from functools import cache
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option
from easybuild.tools.environment import setvar
from easybuild.tools.hooks import SANITYCHECK_STEP, TEST_STEP
from easybuild.tools.run import run_shell_cmd

from archstack.eb import placement
from archstack.model import expected_values
from archstack.model.launchers import ON_ONE_NODE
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
    return inspect_host(placement.stack(), with_gpus, {"PATH": callers_path()}, [placement.trees().target.path])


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
            reason = "neither can QEMU"
            if target.cpu.qemu_model:
                reason = f"qemu-{target.cpu.family} is not installed"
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
    if checks.emulator:
        return "tested", f"under QEMU, as {checks.emulator[2]}"
    return "tested", ""


def allow_gpu_modules() -> None:
    setvar("ARCHSTACK_OVERRIDE_GPU_CHECK", "1", verbose=False)


def allow_mpi_checks(app: EasyBlock) -> None:
    _export(app, ON_ONE_NODE)


def export_expected_values(app: EasyBlock) -> None:
    _export(app, expected_values.patterns())


def _export(app: EasyBlock, variables: dict[str, str]) -> None:
    for name, value in variables.items():
        setvar(name, value, verbose=False)
    # EasyBuild resets the environment before the sanity check, apart from these.
    app.tweaked_env_vars.update(variables)


def prepare_emulation(app: EasyBlock) -> None:
    """Preload emulate.c into the build's programs. A cross compiler's build knows that it can run nothing."""
    cpu = placement.cpu_for(app.cfg)
    is_native = not placement.support_of(app.cfg).cross_family and not app.toolchain.is_system_toolchain()
    if app.dry_run or not is_native or host_can_run(cpu):
        return
    folder = Path(tempfile.mkdtemp(prefix="emulation-"))
    report, library = folder / "illegal-instruction", folder / "emulate.so"
    state.current().illegal_instruction_report = report
    trees = [placement.trees().of_kind(kind).path for kind in (TreeKind.CPU, TreeKind.ACCELERATOR)]
    if placement.is_extension():
        trees.append(placement.stack().trees(placement.trees().target).of_kind(TreeKind.CPU).path)
    # Programs are known by their real paths.
    places = [f"{Path(place).resolve()}/" for place in (app.builddir, tempfile.gettempdir(), *trees)]
    strings = {"FOLDERS": places, "REPORT": [str(report)]}
    if qemu := _qemu(cpu):
        strings |= {"QEMU": [qemu], "MODEL": [f"{cpu.qemu_model}"]}
    command = [app.toolchain.compilers()[0][0], "-O1", "-shared", "-fPIC", str(Path(__file__).with_name("emulate.c"))]
    command += [f"-D{name}={','.join(map(json.dumps, values))}" for name, values in strings.items()]
    # It must come before the constructors of the program's libraries, which are the target's code too.
    run_shell_cmd(shlex.join([*command, "-Wl,-z,initfirst", "-o", str(library)]), hidden=True)
    setvar("LD_PRELOAD", str(library), verbose=False)
    app.tweaked_env_vars["LD_PRELOAD"] = os.environ["LD_PRELOAD"]


def _qemu(cpu: Cpu) -> str | None:
    if not cpu.qemu_model:
        return None
    return shutil.which(f"qemu-{cpu.family}", path=callers_path())


def refuse_illegal_instruction() -> None:
    """Fail even if the command did not: a configure script takes a test program's death for an answer."""
    report = state.current().illegal_instruction_report
    if not (report and report.exists()):
        return
    program, cpu = report.read_text(errors="replace"), placement.trees().target.cpu
    report.unlink()
    remedy = "Build it on a node with that CPU, or send it to one with --scheduler slurm."
    if cpu.qemu_model and not _qemu(cpu):
        remedy += " Or install qemu-user here."
    raise EasyBuildError(
        f"The build runs {Path(program).name}, whose code for {cpu.path} this host cannot run. {remedy}"
    )
