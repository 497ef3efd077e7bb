"""Build EasyBuild's unchanged recipes on the prebuilt base, which stands in for the operating system too."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from easybuild.framework.easyconfig.constants import EASYCONFIG_CONSTANTS
from easybuild.framework.easyconfig.easyconfig import get_easyblock_class, process_easyconfig

from archstack import base
from archstack.layout import TreeKind
from hooks import placement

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
_COMPILERS = {base.COMPILER, "GCC", "LLVM", "Clang"}
# Inside an installation of the base's compiler.
_BUILD_TOOLS, _SYSROOT = "libexec/build-tools", "sysroot"


def is_in_use() -> bool:
    return os.environ.get(base.BASE_VARIABLE) == base.Base.PREBUILT and base.recipe_folder().is_dir()


def adapt_dependencies(easyconfig: Any) -> None:
    """Take from the base what a recipe would take from the host: its compiler, Perl and its OS packages."""
    if not is_in_use():
        return
    toolchain = easyconfig["toolchain"]
    if toolchain["name"] == _SYSTEM["name"]:
        if not _needs_hosts_compiler(easyconfig):
            return
        compiler = [(base.COMPILER, base.GENERATIONS[base.DEFAULT_GENERATION])]
    elif toolchain["version"] in (*base.GENERATIONS, *base.GENERATIONS.values()):
        compiler = []
    else:
        return
    adapted = [
        [*compiler, *(each for each in needed if not _is_build_tool(each, toolchain))] for needed in _rounds(easyconfig)
    ]
    easyconfig["builddependencies"] = adapted if _is_iterated(easyconfig) else adapted[0]
    _supply_os_packages(easyconfig)


def _is_build_tool(dependency: Any, toolchain: dict[str, str]) -> bool:
    """Whether the compiler brings this build dependency. Software that runs on Perl still gets the one it names."""
    # EasyBuild's first libraries are built with the binutils that its GCC was bootstrapped with.
    is_for_bootstrap = toolchain == _SYSTEM or _SYSTEM in dependency
    return _name(dependency) == "Perl" or (_name(dependency) == "binutils" and is_for_bootstrap)


def _is_iterated(easyconfig: Any) -> bool:
    """A recipe that is built several times over may have a list of build dependencies for each round."""
    return any(not isinstance(each, dict) and not isinstance(each[0], str) for each in easyconfig["builddependencies"])


def _rounds(easyconfig: Any) -> list[list[Any]]:
    listed: list[Any] = easyconfig["builddependencies"]
    return listed if _is_iterated(easyconfig) else [listed]


def _name(dependency: Any) -> str:
    return str(dependency["name"] if isinstance(dependency, dict) else dependency[0])


def _needs_hosts_compiler(easyconfig: Any) -> bool:
    """Whether a recipe of the SYSTEM toolchain compiles something, and names no compiler to do it with."""
    from easybuild.easyblocks.generic.configuremake import ConfigureMake
    from easybuild.easyblocks.generic.mesonninja import MesonNinja

    needed = [*easyconfig["dependencies"], *(each for listed in _rounds(easyconfig) for each in listed)]
    # What archstack-extend builds is for this host, and its user may not be able to install a compiler.
    if placement.is_extension() or _COMPILERS & {easyconfig.name, *map(_name, needed)}:
        return False
    easyblocks = [get_easyblock_class(easyconfig["easyblock"], name=easyconfig.name)]
    if "components" in easyconfig and easyconfig["default_easyblock"]:
        easyblocks.append(get_easyblock_class(easyconfig["default_easyblock"]))
    return any(issubclass(easyblock, (ConfigureMake, MesonNinja)) for easyblock in easyblocks)


def _supply_os_packages(easyconfig: Any) -> None:
    left_to_host = []
    for wanted in easyconfig["osdependencies"]:
        names = [wanted] if isinstance(wanted, str) else wanted
        supplier = next((_SUPPLIER_OF_PACKAGE[name] for name in names if name in _SUPPLIER_OF_PACKAGE), None)
        if supplier and supplier not in map(_name, easyconfig["dependencies"]):
            recipe = max(base.recipe_folder().glob(f"{supplier}/*.eb"))
            version, dash, suffix = recipe.stem.removeprefix(f"{supplier}-").partition("-")
            easyconfig["dependencies"] = [*easyconfig["dependencies"], (supplier, version, dash + suffix, _SYSTEM)]
        elif not supplier and _COMES_WITH_COMPILER.isdisjoint(names):
            left_to_host.append(wanted)
    easyconfig["osdependencies"] = left_to_host


@cache
def compiler_under(path: str) -> Any:
    """Return the easyconfig of the GCCcore that the recipe is, or is built on; None if there is none."""
    easyconfig = process_easyconfig(path)[0]["ec"]
    if easyconfig.name == base.COMPILER:
        return easyconfig
    files = placement.dependency_files(easyconfig)
    # Its own toolchain comes first: a dependency of the SYSTEM toolchain may be built by another compiler.
    toolchain = None if easyconfig.toolchain.is_system_toolchain() else files.get(easyconfig.toolchain.mod_full_name)
    return next(filter(None, (compiler_under(file) for file in (toolchain, *files.values()) if file)), None)


def has_prebuilt_compiler(easyconfig: Any) -> bool:
    compiler = compiler_under(easyconfig.path) if is_in_use() else None
    return compiler is not None and base.is_base_recipe(Path(compiler.path))


def glibc_floor(easyconfig: Any) -> str | None:
    """Return the latest glibc that the installation may need. What a bootstrapped GCC compiles has no such limit."""
    if not is_in_use() or (compiler_under(easyconfig.path) and not has_prebuilt_compiler(easyconfig)):
        return None
    return base.GLIBC_FLOOR


def _compiler_installation(app: Any) -> Path | None:
    """Return the folder of the prebuilt compiler that the installation is built on, if it is."""
    if app.name == base.COMPILER or not has_prebuilt_compiler(app.cfg):
        return None
    module = compiler_under(app.cfg.path).full_mod_name
    # Under archstack-extend, it may be in the user's prefix or in the stack.
    own, stacks = (
        trees.of_kind(TreeKind.COMMON)
        for trees in (placement.trees(), placement.stack().trees(placement.trees().target))
    )
    return (own if own.module_file(module).exists() else stacks).installation(module)


def replace_host(app: Any) -> None:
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


def give_clang_the_sysroot(app: Any) -> None:
    """A Clang that is built here must compile against the base's glibc too, and not against the host's."""
    if app.name in ("LLVM", "Clang") and (compiler := _compiler_installation(app)):
        with app.cfg.disable_templating():
            app.cfg["configopts"] += f" -DDEFAULT_SYSROOT={compiler / _SYSROOT}"
