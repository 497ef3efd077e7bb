"""EasyBuild's configuration for the stack, as environment variables, so that any `eb` can be given it."""

import os
import re
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from archstack.eb import build_environment
from archstack.eb.versions import objection_to_version
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import Repository, site_repository
from archstack.model.targets import Target, build_family
from archstack.stack import sharing
from archstack.stack.base import BASE_VARIABLE, Base, base_of
from archstack.stack.layout import STACK_VERSION, Stack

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
OFFLINE_VARIABLE = "ARCHSTACK_OFFLINE"
# These keep a user's own EASYBUILD_HOOKS and EASYBUILD_ROBOT_PATHS, once those variables hold ours.
USERS_HOOKS_VARIABLE = "ARCHSTACK_INSTALL_USERS_HOOKS"
USERS_RECIPES_VARIABLE = "ARCHSTACK_INSTALL_USERS_RECIPES"
_REPOSITORY_VARIABLES = ("ARCHSTACK_INSTALL_REPO", "ARCHSTACK_INSTALL_HOOKS", "ARCHSTACK_INSTALL_EXTERNAL_MODULES")
_SEPARATOR_OF_LIST_OPTION = {
    "--robot-paths": ":",
    "--include-easyblocks": ",",
    "--include-toolchains": ",",
    "--include-module-naming-schemes": ",",
}


def recipe_folders(share: str, base: str, family: str, repository: Repository | None) -> list[str]:
    """Return the folders of the repositories' and the base's recipes, in the order of look-up."""
    folders = []
    if repository:
        folders = [str(repository.easyconfigs)]
        if base == Base.PREBUILT and repository.has_own_base:
            folders.append(f"{repository.base_folder}/{family}")
    folders.append(f"{share}/easyconfigs")
    if base == Base.PREBUILT:
        folders.append(f"{share}/base/{family}")
    return folders


def users_recipe_folders() -> list[str]:
    """Return the folders in the caller's EASYBUILD_ROBOT_PATHS, unless archstack set that variable itself."""
    if os.environ.get("ARCHSTACK_INSTALL_PREFIX"):
        return list(filter(None, os.environ.get(USERS_RECIPES_VARIABLE, "").split(":")))
    return [str(Path(folder).absolute()) for folder in os.environ.get("EASYBUILD_ROBOT_PATHS", "").split(":") if folder]


def users_hooks() -> str:
    """Return the file in the caller's EASYBUILD_HOOKS, unless archstack set that variable itself."""
    named = os.environ.get("EASYBUILD_HOOKS", "")
    if os.environ.get("ARCHSTACK_INSTALL_PREFIX") and named.endswith("/hooks/entry.py"):
        return os.environ.get(USERS_HOOKS_VARIABLE, "")
    return named and str(Path(named).absolute())


def repository_variables(repository: Repository | None) -> dict[str, str]:
    """Return the variables that tell the hooks of a repository, since they may have no pydantic to read it with."""
    if not repository:
        return dict.fromkeys(_REPOSITORY_VARIABLES, "")
    values = ([repository.folder], repository.hooks, repository.external_modules)
    return {name: ":".join(map(str, paths)) for name, paths in zip(_REPOSITORY_VARIABLES, values, strict=True)}


def repository_in(variables: Mapping[str, str]) -> Repository | None:
    """Return the repository that `repository_variables` described."""
    folder, hooks, external_modules = (
        tuple(map(Path, filter(None, variables.get(name, "").split(":")))) for name in _REPOSITORY_VARIABLES
    )
    if not folder:
        return None
    return Repository(folder[0], hooks, external_modules)


def adding_to_ours(arguments: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """Return eb's arguments, with our folders and files after those of each option that would replace them."""
    added, words = [], iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if separator := _SEPARATOR_OF_LIST_OPTION.get(option):
            ours = variables[f"EASYBUILD_{option.removeprefix('--').replace('-', '_').upper()}"]
            given = (value if equals else next(words, "")).split(separator)
            word = f"{option}={separator.join([*filter(None, given), ours])}"
        added.append(word)
    return added


def settings(
    share: str,
    root: str,
    work: str,
    prefix: str,
    target: str,
    base: str,
    family: str,
    repository: Repository | None,
    version: str,
) -> dict[str, str]:
    """Return the variables for building `target` into `prefix`, with archstack's recipes and hooks in `share`."""
    # The hooks send each installation to its tree. EasyBuild would create `modules/all` before anything is in it.
    scratch = f"{work}/easybuild"
    # The empty entry stands for EasyBuild's own recipes, which the base's are meant to hide.
    recipes = [*recipe_folders(share, base, family, repository), ""]
    # Of two files with one name, EasyBuild takes the first.
    easyblocks, toolchains = (
        [f"{share}/easyblocks/*.py", f"{share}/easyblocks/generic/*.py"],
        [f"{share}/toolchains/*.py"],
    )
    if repository:
        easyblocks = repository.patterns_in("easyblocks") + easyblocks
        toolchains = repository.patterns_in("toolchains") + toolchains
    options = {
        "prefix": scratch,
        "installpath": scratch,
        "installpath_software": f"{scratch}/software",
        "installpath_modules": f"{scratch}/modules",
        "disable_pre_create_installdir": "1",
        "buildpath": _build_folder(f"{work}/build", version, target),
        "sourcepath": f"{work}/sources",
        "tmp_logdir": f"{work}/logs",
        "robot_paths": ":".join(recipes),
        "hooks": f"{share}/hooks/entry.py",
        "include_easyblocks": ",".join(easyblocks),
        "include_toolchains": ",".join(toolchains),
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
        # A test report would list the whole environment.
        "test_report_env_filter": ".*",
    }
    variables = {f"EASYBUILD_{name.upper()}": value for name, value in options.items()}
    places = {"ARCHSTACK_INSTALL_ROOT": root, "ARCHSTACK_INSTALL_PREFIX": prefix, "ARCHSTACK_INSTALL_TARGET": target}
    return {**variables, **places, **repository_variables(repository), BASE_VARIABLE: str(base)}


def _build_folder(top: str, version: str, target: str) -> str:
    """Return a folder that no other target or version builds in, since one recipe may be building for several."""
    own = target
    if version != STACK_VERSION:
        own = f"{target}/{version}"
    return f"{top.removesuffix(own).rstrip('/')}/{own}"


def build_folder_of(build_path: str, software: str) -> Path:
    """Return the folder under which EasyBuild builds every version of the software."""
    return Path(build_path, re.sub(r"\W", "", software, flags=re.ASCII)).absolute()


def stack_variables(stack: Stack, target: Target, lmod: Path | None) -> dict[str, str]:
    """Return what has to be set for `eb` to install into this stack."""
    share, root, work, prefix = map(str, (resources.SHARE, stack.root, stack.work, stack.prefix))
    repository = site_repository()
    variables = settings(
        share, root, work, prefix, target.path, base_of(stack), build_family(), repository, stack.version
    )
    variables[sharing.RULE_VARIABLE] = sharing.rule_of(stack).as_json()
    variables[USERS_RECIPES_VARIABLE] = ":".join(users_recipe_folders())
    variables["EASYBUILD_ROBOT_PATHS"] += "".join(f"{folder}:" for folder in users_recipe_folders())
    variables[USERS_HOOKS_VARIABLE] = ""
    variables.update({name: value for name, value in os.environ.items() if name in USER_CHOICES})
    if build_path := os.environ.get("EASYBUILD_BUILDPATH"):
        variables["EASYBUILD_BUILDPATH"] = _build_folder(build_path, stack.version, target.path)
    module_path = [tree.modules for tree in stack.trees(target).visible]
    if repository:
        module_path += repository.external_modules
    variables["MODULEPATH"] = ":".join(map(str, module_path))
    variables["EB_PYTHON"] = sys.executable
    if lmod:
        variables["LMOD_CMD"] = str(lmod)
    if stack.is_shared:
        variables |= {"EASYBUILD_UMASK": "002", "EASYBUILD_GROUP_WRITABLE_INSTALLDIR": "1"}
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
    # Through this, Lmod knows the trees' aliases, and reads only the modules that the build asks for.
    kept["LMOD_PACKAGE_PATH"] = kept["LMOD_CONFIG_DIR"] = str(resources.INIT / "lmod")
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
