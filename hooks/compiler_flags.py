"""Compile for the chosen target, whatever CPU the build runs on."""

from typing import Any

from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import update_build_option
from easybuild.tools.toolchain.compiler import OPTARCH_GENERIC

from archstack.errors import InputError
from archstack.tuning import Tuning, tuning_for
from hooks import placement

ARCHSPEC_NAME_OF_FAMILY = {"Clang": "clang", "GCC": "gcc", "Intel": "oneapi", "LLVM": "clang", "ROCm": "clang"}


def compiler_of(easyconfig: Any) -> tuple[str, str] | None:
    """Return archspec's name for the toolchain's compiler, and its version. The system toolchain has none."""
    toolchain = easyconfig.toolchain
    if toolchain.is_system_toolchain():
        return None
    name = ARCHSPEC_NAME_OF_FAMILY.get(toolchain.comp_family(), toolchain.comp_family())
    for part in [*(toolchain.tcdeps or []), {"name": toolchain.name, "version": toolchain.version}]:
        if part["name"] == toolchain.COMPILER_MODULE_NAME[0]:
            return name, part["version"].split("-")[0]
    raise EasyBuildError(f"The toolchain {toolchain.name}/{toolchain.version} names no compiler.")


def _tuning(app: Any) -> Tuning | None:
    compiler = compiler_of(app.cfg)
    try:
        return tuning_for(placement.trees().target.cpu, *compiler) if compiler else None
    except InputError as error:
        raise EasyBuildError(str(error)) from error


def apply(app: Any) -> None:
    tuning = _tuning(app)
    # Many easyblocks probe the host unless they find the word GENERIC in this option.
    is_generic = placement.trees().target.cpu.is_generic
    update_build_option("optarch", tuning.flags if tuning and not is_generic else OPTARCH_GENERIC)
    if tuning:
        # This outranks both that option and whatever the recipe asks for.
        app.toolchain.options["optarch"] = tuning.flags
        if tuning.notice:
            print_msg(f"note: {tuning.notice}", log=app.log, silent=app.silent)


def module_lines(app: Any) -> str:
    facts = [f"Target: {placement.tree_for(app.cfg).subdir}"]
    if tuning := _tuning(app):
        facts.append(f"Target flags: {tuning.flags}")
        if tuning.notice:
            facts.append(f"Note: {tuning.notice}")
    return "".join(f'whatis("{fact}")\n' for fact in facts)


def flags(app: Any) -> str:
    tuning = _tuning(app)
    return tuning.flags if tuning else ""
