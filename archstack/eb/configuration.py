"""EasyBuild's configuration for the stack, as environment variables, so that any `eb` can be given it."""

import os
import sys
import sysconfig
from pathlib import Path

from archstack.eb import build_environment
from archstack.eb.versions import objection_to_version
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.targets import Target, build_family
from archstack.stack.base import BASE_VARIABLE, Base, base_of
from archstack.stack.layout import Stack

# These say where scratch files go and how to download, not what gets installed, so a user's own values stand.
USER_CHOICES = {
    "EASYBUILD_ACCEPT_EULA_FOR",
    "EASYBUILD_BUILDPATH",
    "EASYBUILD_DOWNLOAD_TIMEOUT",
    "EASYBUILD_EXTRA_SOURCE_URLS",
    "EASYBUILD_HTTP_HEADER_FIELDS_URLPAT",
    "EASYBUILD_MAX_PARALLEL",
    "EASYBUILD_PARALLEL",
    "EASYBUILD_SOURCEPATH",
    "EASYBUILD_TMPDIR",
    "EASYBUILD_USE_CCACHE",
}


def settings(
    share: str, root: str, work: str, prefix: str, target: str, base: str = Base.SOURCE, family: str = ""
) -> dict[str, str]:
    """Return the variables for building `target` into `prefix` with the recipes and hooks in `share`."""
    # The hooks send each installation to its tree. EasyBuild would create `modules/all` before anything is in it.
    scratch = f"{work}/easybuild"
    # The empty entry stands for EasyBuild's own recipes, which the base's are meant to hide.
    recipes = [f"{share}/easyconfigs", *([f"{share}/base/{family}"] if base == Base.PREBUILT else []), ""]
    options = {
        "prefix": scratch,
        "installpath": scratch,
        "installpath_software": f"{scratch}/software",
        "installpath_modules": f"{scratch}/modules",
        "disable_pre_create_installdir": "1",
        "buildpath": f"{work}/build/{target}",
        "sourcepath": f"{work}/sources",
        "tmp_logdir": f"{work}/logs",
        "robot_paths": ":".join(recipes),
        "hooks": f"{share}/hooks/entry.py",
        "include_easyblocks": f"{share}/easyblocks/*.py,{share}/easyblocks/generic/*.py",
        "include_toolchains": f"{share}/toolchains/*.py",
        "include_module_naming_schemes": f"{share}/hooks/naming_scheme.py",
        "module_naming_scheme": "ArchstackMNS",
        "modules_tool": "Lmod",
        "module_syntax": "Lua",
        "disable_generate_devel_module": "1",
        "rpath": "1",
        "strict_rpath_sanity_check": "1",
        # The default, /usr.*, would also drop a stack that is installed under /usr/local.
        # A compiler's system root is only to link against: its C library does not work with the host's loader.
        "rpath_filter": "/lib(32|64)?(/.*)?,/usr/lib(32|64)?(/.*)?,.*/sysroot/.*",
        "filter_env_vars": "LD_LIBRARY_PATH",
        "allow_loaded_modules": "EasyBuild",
        # EasyBuild's locks outlive a killed build; the hooks take ones that do not.
        "ignore_locks": "1",
    }
    variables = {f"EASYBUILD_{name.upper()}": value for name, value in options.items()}
    places = {"ARCHSTACK_INSTALL_ROOT": root, "ARCHSTACK_INSTALL_PREFIX": prefix, "ARCHSTACK_INSTALL_TARGET": target}
    return {**variables, **places, BASE_VARIABLE: str(base)}


def stack_variables(stack: Stack, target: Target, lmod: Path | None) -> dict[str, str]:
    """Return what has to be set for `eb` to install into this stack."""
    share, root, work, prefix = map(str, (resources.SHARE, stack.root, stack.work, stack.prefix))
    variables = settings(share, root, work, prefix, target.path, base_of(stack), build_family())
    variables.update({name: value for name, value in os.environ.items() if name in USER_CHOICES})
    if build_path := os.environ.get("EASYBUILD_BUILDPATH"):
        # One recipe may be building for several targets at once.
        variables["EASYBUILD_BUILDPATH"] = f"{build_path.removesuffix(target.path).rstrip('/')}/{target.path}"
    variables["MODULEPATH"] = ":".join(str(tree.modules) for tree in stack.trees(target).visible)
    variables["EB_PYTHON"] = sys.executable
    if lmod:
        variables["LMOD_CMD"] = str(lmod)
    if os.geteuid() == 0:
        variables["EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"] = "1"
    return variables


def environment(stack: Stack, target: Target, lmod: Path | None) -> dict[str, str]:
    """Return the whole environment of a build.

    No loaded module, no compiler flag and no configuration of the user's.
    """
    if objection := objection_to_version():
        raise InputError(objection)
    kept = build_environment.inherited()
    # EasyBuild looks for its own easyconfigs and scripts relative to this.
    kept["EB_SCRIPT_PATH"] = str(eb_script())
    if config_files := _user_config_files(kept):
        kept["EASYBUILD_IGNORECONFIGFILES"] = ",".join(map(str, config_files))
    return {**kept, **stack_variables(stack, target, lmod)}


def eb_command(*arguments: str) -> list[str]:
    """Return the command that runs EasyBuild with this Python. The `eb` script searches PATH, and may find none."""
    return [sys.executable, "-P", "-u", "-m", "easybuild.main", *arguments]


def eb_script() -> Path:
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    candidates = [Path(sysconfig.get_path("scripts", scheme), "eb") for scheme in schemes]
    return next((path for path in candidates if path.exists()), candidates[0])


def _user_config_files(environment: dict[str, str]) -> list[Path]:
    user = Path(environment.get("XDG_CONFIG_HOME", "~/.config")).expanduser() / "easybuild" / "config.cfg"
    folders = environment.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    system = [path for folder in folders for path in Path(folder).glob("easybuild.d/*.cfg")]
    return [path for path in (user, *system) if path.is_file()]
