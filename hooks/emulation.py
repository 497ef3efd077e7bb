"""Let a build run what it has compiled for a richer CPU than the host's, or say where it can be built."""

import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.environment import setvar
from easybuild.tools.run import run_shell_cmd

from archstack.eb import placement
from archstack.model.targets import Cpu
from archstack.model.trees import TreeKind
from archstack.plumbing.sandbox import callers_path
from hooks import evidence, state


def prepare(app: EasyBlock) -> None:
    """Preload emulate.c into the build's programs. A cross compiler's build knows that it can run nothing."""
    cpu = placement.trees().target.cpu
    is_native = not placement.support_of(app.cfg).cross_family and not app.toolchain.is_system_toolchain()
    if app.dry_run or not is_native or evidence.host_can_run(cpu):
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
    return shutil.which(f"qemu-{cpu.family}", path=callers_path()) if cpu.qemu_model else None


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
