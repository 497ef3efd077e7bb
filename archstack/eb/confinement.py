"""What EasyBuild sees of the machine. Recipes are code, so it always runs in a sandbox if one can be made."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from archstack.eb.configuration import repository_in
from archstack.eb.showing import paths_in, show, show_argument, show_linked_archives
from archstack.errors import InputError
from archstack.model import resources
from archstack.plumbing.sandbox import Sandbox, callers_path, program_folders
from archstack.stack.layout import Stack
from archstack.stack.lmodcache import folders_of_lmod

FOLDERS_VARIABLE = "ARCHSTACK_BUILD_FOLDERS"
ADVICE = (
    "A build can write only to its own installation, %(installdir)s, and it sees only the system, the stack, its "
    f"recipes and its sources. Correct the recipe, or name further folders in {FOLDERS_VARIABLE}."
)

# Not the whole repository, at whose top a key or the bot's token may lie.
_IN_REPOSITORY = ("easyblocks", "easyconfigs", "easystacks", "hooks", "toolchains", "*.json", "*.py", "*.toml")
_DEVICES = ("cxi*", "dri", "hfi1*", "infiniband", "kfd", "nvidia*")
# These are looked for where the caller would.
_TOOLS = ("ccache", "git", "nvidia-smi", "qemu-aarch64", "qemu-ppc64le", "qemu-riscv64", "qemu-x86_64", "ssh")
# The paths that these name are not shown, or not for that reason.
_UNSHOWN_VARIABLES = (
    *("HOME", "PWD", "OLDPWD", "PYTHONPATH", "PYTHONUSERBASE", "TMPDIR", "XDG_*", "SLURM_*", "CCACHE_DIR"),
    *("ARCHSTACK_ROOT", "ARCHSTACK_REPO", "ARCHSTACK_INSTALL_ROOT", "ARCHSTACK_INSTALL_REPO"),
    *("ARCHSTACK_CALLERS_PATH", "ARCHSTACK_FAILURE_FILE", "ARCHSTACK_OVERLAY_*", FOLDERS_VARIABLE),
    *("EASYBUILD_PREFIX", "EASYBUILD_INSTALLPATH*", "EASYBUILD_BUILDPATH", "EASYBUILD_TMP*", "EASYBUILD_SOURCEPATH"),
    *("EASYBUILD_IGNORECONFIGFILES", "EASYBUILD_RPATH_FILTER", "EASYBUILD_USE_CCACHE"),
)
_FOR_DOWNLOADS = ("SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "NETRC", "PIP_CONFIG_FILE")
_FILES_FOR_DOWNLOADS = (
    *("/etc/gitconfig", "/etc/pip.conf", "/etc/ssh/ssh_config", "/etc/ssh/ssh_config.d", "/etc/ssh/ssh_known_hosts"),
    *("~/.ssh/config", "~/.ssh/known_hosts", "~/.config/pip/pip.conf", "~/.pip/pip.conf"),
)


def sandbox_for(stack: Stack, environment: Mapping[str, str], arguments: Iterable[str], folder: Path) -> Sandbox:
    """Return a view in which EasyBuild can read all that its settings and arguments name, and keep nothing."""
    sandbox = Sandbox()
    sandbox.readable += [*resources.own_files(), *_python_folders(), *_tools(environment)]
    show(sandbox, Path("/opt"))
    if repository := repository_in(environment):
        for path in (each for pattern in _IN_REPOSITORY for each in repository.folder.glob(pattern)):
            show(sandbox, path)
    for name, value in environment.items():
        if not any(fnmatchcase(name, pattern) for pattern in (*_UNSHOWN_VARIABLES, *_FOR_DOWNLOADS)):
            for path in paths_in(value):
                if not path.is_relative_to(stack.prefix):
                    show(sandbox, path)
    for argument in arguments:
        show_argument(sandbox, argument, folder)
    for added in added_folders(environment):
        sandbox.writable.append(added)
        # What lies in there is writable too, except where the root or the home folder is hidden again.
        sandbox.readable = [
            path for path in sandbox.readable if _nearest(path, [added, stack.work, Path.home()]) != added
        ]
    sandbox.readable += [stack.prefix.parent, stack.latest, stack.host_injections, *source_folders(environment)]
    sandbox.empty += [stack.work, *(Path(environment[name]) for name in ("EASYBUILD_PREFIX", "EASYBUILD_TMP_LOGDIR"))]
    if Path.home() != Path("/"):
        sandbox.empty.append(Path.home())
    return sandbox


def let_download(sandbox: Sandbox, environment: Mapping[str, str]) -> None:
    """Let EasyBuild fill the source cache, with the user's SSH agent and the files that their variables name."""
    cache = source_folders(environment)[0]
    sandbox.readable += [Path(name).expanduser() for name in _FILES_FOR_DOWNLOADS]
    sandbox.readable += [path for name in _FOR_DOWNLOADS for path in paths_in(environment.get(name, ""))]
    for folder in source_folders(environment):
        show_linked_archives(sandbox, folder)
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError:
        # EasyBuild says so, if it has to store a file there.
        return
    sandbox.writable.append(cache)


def let_compile(sandbox: Sandbox, environment: Mapping[str, str], software: str) -> None:
    """Add what one software's build needs besides its own folders: the GPUs, ccache's folder, and linked sources."""
    sandbox.devices += [path for pattern in _DEVICES for path in Path("/dev").glob(pattern)]
    for name in ("CCACHE_DIR", "EASYBUILD_USE_CCACHE"):
        if environment.get(name, "").startswith("/"):
            Path(environment[name]).mkdir(parents=True, exist_ok=True)
            sandbox.writable.append(Path(environment[name]))
    for cache in source_folders(environment):
        for folder in (cache / software[0].lower() / software, cache / software):
            show_linked_archives(sandbox, folder)


def replace_versions(sandbox: Sandbox, installation: Path, folder: Path) -> None:
    """Make a folder writable in place of the one above an installation, since some builds remove and create theirs."""
    sandbox.replaced[installation.parent] = folder
    others = (path for path in installation.parent.iterdir() if path != installation)
    sandbox.readable += [path for path in others if path.is_dir() and not path.is_symlink()]


def source_folders(environment: Mapping[str, str]) -> list[Path]:
    return [Path(folder).absolute() for folder in environment["EASYBUILD_SOURCEPATH"].split(":") if folder]


def _nearest(path: Path, folders: list[Path]) -> Path | None:
    """Return the deepest of the folders that the path lies in."""
    return max(filter(path.is_relative_to, folders), key=lambda folder: len(folder.parts), default=None)


def added_folders(environment: Mapping[str, str]) -> list[Path]:
    folders = [Path(name).expanduser() for name in environment.get(FOLDERS_VARIABLE, "").split(":") if name]
    for folder in folders:
        if not (folder.is_absolute() and os.access(folder, os.F_OK)):
            raise InputError(
                f"{FOLDERS_VARIABLE} names {folder}, which is not the absolute path of a folder on this host. "
                "Correct it, and put a colon between two folders."
            )
    return folders


def _python_folders() -> list[Path]:
    """Return where this Python finds its packages. If it comes from a module, its libraries are other modules'."""
    folders = [Path(entry) for entry in sys.path if entry.startswith("/") and Path(entry) != resources.SHARE]
    folders = [folder for folder in folders if not Path.home().is_relative_to(folder)]
    folders += [folder.parent for folder in resources.easybuilds_recipe_folders()]
    if sys.base_prefix != "/usr":
        import bz2, ctypes, lzma, ssl  # noqa: E401, F401, I001

        libraries = re.findall(r" (/\S+)/[^/]+\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)
        folders += map(Path, set(libraries))
    return [Path(sys.executable), *folders]


def _tools(environment: Mapping[str, str]) -> Iterator[Path]:
    for name in _TOOLS:
        if program := shutil.which(name, path=callers_path()):
            yield from program_folders(Path(program))
    if lmod := environment.get("LMOD_CMD"):
        yield from folders_of_lmod(Path(lmod))
