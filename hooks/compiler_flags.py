"""Compile for the chosen target, whatever CPU the build runs on."""

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.build_log import EasyBuildError, print_msg
from easybuild.tools.config import update_build_option
from easybuild.tools.toolchain.compiler import OPTARCH_GENERIC

from archstack.eb import placement
from archstack.eb.compilers import compiler_of
from archstack.errors import InputError
from archstack.model.tuning import Tuning, tuning_for


def _tuning(app: EasyBlock) -> Tuning | None:
    compiler = compiler_of(app.cfg)
    try:
        return tuning_for(placement.trees().target.cpu, *compiler) if compiler else None
    except InputError as error:
        raise EasyBuildError(str(error)) from error


def apply(app: EasyBlock) -> None:
    tuning = _tuning(app)
    # Many easyblocks probe the host unless they find the word GENERIC in this option.
    is_generic = placement.trees().target.cpu.is_generic
    update_build_option("optarch", tuning.flags if tuning and not is_generic else OPTARCH_GENERIC)
    if tuning:
        # This outranks both that option and whatever the recipe asks for.
        app.toolchain.options["optarch"] = tuning.flags
        if tuning.notice:
            print_msg(f"note: {tuning.notice}", log=app.log, silent=app.silent)


def module_lines(app: EasyBlock) -> str:
    facts = [f"Target: {placement.tree_for(app.cfg).subdir}"]
    if tuning := _tuning(app):
        facts.append(f"Target flags: {tuning.flags}")
        if tuning.notice:
            facts.append(f"Note: {tuning.notice}")
    return "".join(f'whatis("{fact}")\n' for fact in facts)


def flags(app: EasyBlock) -> str:
    tuning = _tuning(app)
    return tuning.flags if tuning else ""
