"""Build EasyBuild's unchanged recipes on the prebuilt base, which stands in for the operating system too."""

import os
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.constants import EASYCONFIG_CONSTANTS
from easybuild.framework.easyconfig.easyconfig import EasyConfig, get_easyblock_class

from archstack.eb import linkers, placement
from archstack.eb.compilers import compiler_under, has_prebuilt_compiler, uses_prebuilt_base
from archstack.model.trees import TreeKind
from archstack.stack import base

_SYSTEM = EASYCONFIG_CONSTANTS["SYSTEM"][0]
# By the name of an operating system's package: the base's software that supplies it.
_SUPPLIER_OF_PACKAGE = {
    "libibverbs-dev": "rdma-core",
    "libibverbs-devel": "rdma-core",
    "rdma-core-devel": "rdma-core",
    "libudev-dev": "libudev",
    "libssl-dev": "OpenSSL",
    "openssl-devel": "OpenSSL",
}
_COMES_WITH_COMPILER = {"perl", "libc6-dev", "glibc-devel", "glibc-static", "make", "patch", "unzip"}
_CLANGS = {"Clang", "LLVM", "ROCm-LLVM"}
_COMPILERS = {base.COMPILER, "GCC", *_CLANGS}
# Inside an installation of the base's compiler.
_BUILD_TOOLS, _SYSROOT = "libexec/build-tools", "sysroot"


def adapt_dependencies(easyconfig: EasyConfig) -> None:
    """Take from the base what a recipe would take from the host: its compiler, Perl and its OS packages."""
    if not uses_prebuilt_base():
        return
    toolchain, locked = easyconfig["toolchain"], base.locked_generations(placement.repository())
    if toolchain["name"] == _SYSTEM["name"]:
        if not _needs_hosts_compiler(easyconfig):
            return
        compiler = [(base.COMPILER, locked.get(base.DEFAULT_GENERATION) or min(locked.values()))]
    elif any(toolchain["version"] in pair for pair in locked.items()):
        compiler = []
    else:
        return
    adapted = [
        [*compiler, *(each for each in needed if not _is_build_tool(each, toolchain))] for needed in _rounds(easyconfig)
    ]
    easyconfig["builddependencies"] = adapted if _is_iterated(easyconfig) else adapted[0]
    _supply_os_packages(easyconfig)


def _is_build_tool(dependency: Any, toolchain: dict[str, str]) -> bool:
    """Return whether the compiler brings this build dependency.

    Software that runs on Perl still gets the one it names.
    """
    # EasyBuild's first libraries are built with the binutils that its GCC was bootstrapped with.
    is_for_bootstrap = toolchain == _SYSTEM or _SYSTEM in dependency
    return _name(dependency) == "Perl" or (_name(dependency) == "binutils" and is_for_bootstrap)


def _is_iterated(easyconfig: EasyConfig) -> bool:
    """Return whether the recipe has a list of build dependencies for each round.

    A recipe that is built several times over may have a list of build dependencies for each round.
    """
    return any(not isinstance(each, dict) and not isinstance(each[0], str) for each in easyconfig["builddependencies"])


def _rounds(easyconfig: EasyConfig) -> list[list[Any]]:
    listed: list[Any] = easyconfig["builddependencies"]
    if _is_iterated(easyconfig):
        return listed
    return [listed]


def _name(dependency: Any) -> str:
    return str(dependency["name"] if isinstance(dependency, dict) else dependency[0])


def _needs_hosts_compiler(easyconfig: EasyConfig) -> bool:
    """Return whether a recipe of the SYSTEM toolchain compiles something, and names no compiler to do it with."""
    from easybuild.easyblocks.generic.configuremake import ConfigureMake
    from easybuild.easyblocks.generic.mesonninja import MesonNinja

    needed = [*easyconfig["dependencies"], *(each for listed in _rounds(easyconfig) for each in listed)]
    # What archstack-extend builds is for this host, and its user may not be able to install a compiler.
    if placement.is_extension() or _COMPILERS & {easyconfig.name, *map(_name, needed)}:
        return False
    easyblocks = [get_easyblock_class(easyconfig["easyblock"], name=easyconfig.name)]
    if easyconfig.get("default_easyblock"):
        easyblocks.append(get_easyblock_class(easyconfig["default_easyblock"]))
    return any(issubclass(easyblock, (ConfigureMake, MesonNinja)) for easyblock in easyblocks)


def _supply_os_packages(easyconfig: EasyConfig) -> None:
    left_to_host = []
    for wanted in easyconfig["osdependencies"]:
        names = wanted
        if isinstance(wanted, str):
            names = [wanted]
        supplier = next((_SUPPLIER_OF_PACKAGE[name] for name in names if name in _SUPPLIER_OF_PACKAGE), None)
        if supplier and not (base.recipe_folder() / supplier).is_dir():
            left_to_host.append(wanted)
        elif supplier and supplier not in map(_name, easyconfig["dependencies"]):
            recipe = max(base.recipe_folder().glob(f"{supplier}/*.eb"))
            version, dash, suffix = recipe.stem.removeprefix(f"{supplier}-").partition("-")
            easyconfig["dependencies"] = [*easyconfig["dependencies"], (supplier, version, dash + suffix, _SYSTEM)]
        elif not supplier and _COMES_WITH_COMPILER.isdisjoint(names):
            left_to_host.append(wanted)
    easyconfig["osdependencies"] = left_to_host


def _compiler_installation(app: EasyBlock) -> Path | None:
    """Return the folder of the prebuilt compiler that the installation is built on, if it is."""
    compiler = None
    if has_prebuilt_compiler(app.cfg):
        compiler = compiler_under(app.cfg.path)
    if app.name == base.COMPILER or compiler is None:
        return None
    module = compiler.full_mod_name
    # Under archstack-extend, it may be in the user's prefix or in the stack.
    own, stacks = (
        trees.of_kind(TreeKind.COMMON)
        for trees in (placement.trees(), placement.stack().trees(placement.trees().target))
    )
    return (own if own.module_file(module).exists() else stacks).installation(module)


def replace_host(app: EasyBlock) -> None:
    """Put the base's tools ahead of the host's, and keep CMake and pkg-config from finding the host's libraries."""
    if not (compiler := _compiler_installation(app)):
        return
    variables = {
        "PATH": f"{compiler / _BUILD_TOOLS}:{os.environ['PATH']}",
        "ARCHSTACK_SYSROOT": str(compiler / _SYSROOT),
        "CMAKE_TOOLCHAIN_FILE": str(Path(__file__).with_name("sysroot.cmake")),
        # Not a folder of the compiler's: some packages, such as ncurses, install their own files where this points.
        "PKG_CONFIG_LIBDIR": "",
    }
    os.environ.update(variables)
    # EasyBuild goes back to this for extensions and for the sanity check.
    app.initial_environ = {**app.initial_environ, **variables}


def give_clang_the_sysroot(app: EasyBlock) -> None:
    """Make a Clang that is built here compile against the base's glibc, and not the host's."""
    if app.name in _CLANGS and (compiler := _compiler_installation(app)):
        with app.cfg.disable_templating():
            app.cfg["configopts"] += f" -DDEFAULT_SYSROOT={compiler / _SYSROOT}"


def give_clang_the_linkers(app: EasyBlock) -> None:
    """Make a Clang that was built here link as the base's GCC does, unless its easyblock has seen to that."""
    clang = Path(app.installdir)
    if app.name not in _CLANGS or not (clang / "bin/clang").exists() or (clang / linkers.SHARED_PART).exists():
        return
    if compiler := _compiler_installation(app):
        linkers.wrap_for_clang(clang, compiler, compiler)


def module_lines(app: EasyBlock) -> str:
    """Return the Lua code with which buildenv keeps the host's libraries from a build by hand."""
    if app.name != "buildenv" or not (compiler := _compiler_installation(app)):
        return ""
    return f'pushenv("PKG_CONFIG_LIBDIR", "{compiler / _SYSROOT}/usr/lib64/pkgconfig")\n'
