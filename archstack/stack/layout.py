"""The paths inside an installed stack. The init files know them too; no other Python module does."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from archstack.errors import InputError, trying_to
from archstack.model.naming import checked_version
from archstack.model.repository import site_repository
from archstack.model.targets import Target, build_family
from archstack.model.trees import TreeKind, accelerator_tree, common_tree, is_all_common, trees_seen_from
from archstack.plumbing import stored
from archstack.plumbing.files import write_atomically
from archstack.stack.access import close_to_others

# Of a root that has no version yet, unless another is asked for.
STACK_VERSION = "2026.12"
VERSION_VARIABLE = "ARCHSTACK_STACK_VERSION"
LAYOUT_FORMAT = 1
PUBLISHERS_FOLDER = ".archstack"
INIT = "init"  # in place of a tree, and of a module
RECORD_FILE = "archstack.json"
RETEST_FILE = "retest.json"
_FORMAT_FILE = ".layout-format"
# The first line of a module file whose installation is being replaced.
PLACEHOLDER_MARK = "-- archstack: being rebuilt"

# Prebuilt packages leave 255 bytes for their prefix, of which a tree and an installation take up to 130.
MAX_ROOT_LENGTH = 120
# EasyBuild and make put paths into commands and comma-separated lists without quoting them.
_UNSAFE_IN_ROOT = re.compile(r"[^A-Za-z0-9_./+@-]")
_REMEDY = "Choose another with --root or ARCHSTACK_ROOT."


@dataclass(frozen=True)
class Tree:
    """The software and modules of one target, or the target-neutral `common` ones of one family."""

    prefix: Path
    subdir: str

    @cached_property
    def path(self) -> Path:
        return self.prefix / "software" / "linux" / self.subdir

    @cached_property
    def software(self) -> Path:
        return self.path / "software"

    @cached_property
    def modules(self) -> Path:
        return self.path / "modules" / "all"

    @property
    def lmod(self) -> Path:
        return self.path / ".lmod"

    @property
    def is_installed(self) -> bool:
        return self.modules.is_dir()

    def module_file(self, module: str) -> Path:
        return self.modules / f"{module}.lua"

    # A plan asks these three of every module in every tree, and joining texts takes a tenth as long as joining paths.
    def has_module_file(self, module: str) -> bool:
        return os.access(f"{self.modules}/{module}.lua", os.F_OK)

    def has_pending(self, module: str, name: str) -> bool:
        return os.access(f"{self._all_pending}/{module}/{name}", os.F_OK)

    def record_path(self, module: str) -> str:
        return f"{self.software}/{module.replace('/.', '/')}/easybuild/{RECORD_FILE}"

    def installation(self, module: str) -> Path:
        """Return the module's folder. A hidden module has a dot before its version; its folder does not."""
        return self.software / module.replace("/.", "/")

    def twin_uses_folder(self, module: str) -> bool:
        """Return whether the hidden form of a module, or the visible form of a hidden one, is installed."""
        twin = module.replace("/.", "/") if "/." in module else module.replace("/", "/.")
        return self.has_module_file(twin)

    def record_file(self, module: str) -> Path:
        return Path(self.record_path(module))

    def inventory_file(self, module: str) -> Path:
        return self.record_file(module).with_name("archstack-files.jsonl.gz")

    def installed_modules(self) -> list[str]:
        return sorted(module for name in _names_in(self.modules) for module in self.installed_versions_of(name))

    def installed_versions_of(self, software: str) -> list[str]:
        """Return the software's modules. Its folder may go at any moment, when its last version is removed."""
        names = _names_in(f"{self.modules}/{software}")
        return [f"{software}/{name[:-4]}" for name in names if name[-4:] == ".lua" and name != ".modulerc.lua"]

    def pending(self, module: str) -> Path:
        """Return the folder that holds an installation's lock, and its old state while it is being replaced."""
        return self._all_pending / module

    @cached_property
    def _all_pending(self) -> Path:
        return self.path / ".pending"

    @property
    def lock_file(self) -> Path:
        return self._all_pending / ".locks"

    def change_marker(self, module: str) -> Path:
        """Return the file that exists while a build works on the module."""
        return self.pending(module) / "changing"

    def request_marker(self, module: str) -> Path:
        """Return the file that exists if a `build` has named the module, and not only needed it."""
        return self._all_pending / ".asked-for" / module

    def retest_file(self, module: str) -> Path:
        """Return the file with the result of checks that were run after the build. An overlay can write there too."""
        return self.pending(module) / RETEST_FILE

    def aside(self, module: str) -> Path:
        """Return the folder that stands for the software's own in a sandbox, and gets the new installation."""
        return self.pending(module) / "aside"

    def for_replaced(self, module: str) -> Tree:
        """Return the tree that keeps a copy of the module while its dependants are checked with a new build."""
        return Tree(self.pending(module) / "replaced", self.subdir)

    def replacing_lock(self, module: str) -> Path:
        return self.pending(module) / "replacing.lock"

    def swap_marker(self, module: str) -> Path:
        """Return the file that exists while the new installation and its module file take the old ones' places."""
        return self.pending(module) / "swapping"

    def previous_module_file(self, module: str) -> Path:
        return self.pending(module) / "previous.lua"

    def is_set_aside(self, module: str) -> bool:
        """Return whether a build, which may have been killed, is in the middle of replacing the installation."""
        if not self.has_pending(module, "previous.lua"):
            return False
        if self.swap_marker(module).exists():
            return True
        try:
            return self.module_file(module).read_bytes().startswith(PLACEHOLDER_MARK.encode())
        except FileNotFoundError:
            # As the first release leaves it.
            return True

    def holds(self, module: str) -> bool:
        """Return whether the module is installed here, and not in the middle of being replaced."""
        return self.has_module_file(module) and not self.is_set_aside(module)

    def set_aside_modules(self) -> list[str]:
        found = (path.parent for path in self._all_pending.glob("*/*/previous.lua"))
        return list(filter(self.is_set_aside, _modules_at(found)))

    def tried_modules(self) -> list[str]:
        """Return every module of which a build has ever begun here."""
        return _modules_at(self._all_pending.glob("[!.]*/*"))

    def retired_file(self, module: str) -> Path:
        """Return the file with the key of a build that a twin has superseded, for as long as its folder is needed."""
        return self._all_pending / ".retired" / module

    def retired_modules(self) -> list[str]:
        return _modules_at(path for path in self._all_pending.glob(".retired/*/*") if path.suffix != ".partial")

    def hidden_record_file(self, module: str) -> Path:
        """Return where an overlay keeps the record of a published installation that it has hidden for a rebuild."""
        return self._all_pending / ".hidden" / module

    @property
    def under_overlay(self) -> Tree:
        """Return this tree as it is published, with what an overlay has hidden."""
        published = Stack(self.prefix.parents[1]).under_overlay
        return Tree(Stack(published, self.prefix.name).prefix, self.subdir)

    def hidden_modules(self) -> list[str]:
        return _modules_at(path for path in self._all_pending.glob(".hidden/*/*") if path.suffix != ".partial")


def _names_in(folder: Path | str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (several times as fast, among thousands of modules)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _modules_at(paths: Iterable[Path]) -> list[str]:
    return sorted(f"{path.parent.name}/{path.name}" for path in paths)


def installed_trees_in(prefix: Path) -> list[Tree]:
    return trees_holding(prefix, "modules/all")


def trees_holding(prefix: Path, name: str) -> list[Tree]:
    """Return the folders that lie as deep as a tree does, and have a file or folder of that name."""
    base = prefix / "software" / "linux"
    patterns = ("*/*", "*/*/*", accelerator_tree("*/*"), accelerator_tree("*/*/*"))
    found = (path for pattern in patterns for path in base.glob(pattern) if os.access(path / name, os.F_OK))
    return [Tree(prefix, str(path.relative_to(base))) for path in sorted(found)]


def tree_of_module_folder(folder: str) -> Tree | None:
    """Return the tree that an entry of MODULEPATH is of, if it is of one."""
    found = re.fullmatch(r"(.+)/software/linux/(.+)/modules/all/?", folder)
    if not found:
        return None
    return Tree(Path(found[1]), found[2])


def version_order(version: str) -> list[int]:
    """Return a key that sorts versions by their numbers."""
    return list(map(int, re.findall("[0-9]+", version)))


@dataclass(frozen=True)
class Trees:
    """The trees that a build for one target sees."""

    prefix: Path
    target: Target

    def of_kind(self, kind: TreeKind) -> Tree:
        subdirs = {
            # Its programs run during the build, so a cross-build takes the one of the build host's family.
            TreeKind.COMMON: common_tree(build_family()),
            TreeKind.CPU: self.target.cpu.path,
            TreeKind.ACCELERATOR: self.target.path,
        }
        return Tree(self.prefix, subdirs[kind])

    @property
    def visible(self) -> list[Tree]:
        """Return the trees, the most specific first."""
        return list(dict.fromkeys(self.of_kind(kind) for kind in reversed(TreeKind)))


class Place(NamedTuple):
    """Of an installation, or of the init files."""

    version: str
    tree: str
    module: str
    extension: Path | None = None  # the prefix of what archstack-extend has built on top of the stack

    def __str__(self) -> str:
        if self.tree == INIT:
            return f"the init files of {self.version}"
        return f"{self.module} in {self.tree}"

    def tree_in(self, root: Path) -> Tree:
        return Tree(Stack(root, self.version).prefix, self.tree)

    @property
    def folder(self) -> str:
        stack = Stack(Path(), self.version)
        return str(stack.init if self.tree == INIT else self.tree_in(Path()).installation(self.module))

    @property
    def module_file(self) -> str | None:
        if self.tree == INIT:
            return None
        return str(self.tree_in(Path()).module_file(self.module))

    @property
    def paths(self) -> list[str]:
        return [self.folder, *filter(None, [self.module_file])]


def named_version() -> str | None:
    """Return the version that --stack-version or its variable asks for."""
    named = os.environ.get(VERSION_VARIABLE, "").strip()
    return checked_version(named) if named else None


def chosen_version() -> str | None:
    """Return the version that is named, or else the one that the site's repository builds."""
    if named := named_version():
        return named
    repository = site_repository()
    if not repository:
        return None
    return repository.version


@dataclass(frozen=True)
class Stack:
    root: Path
    version: str = STACK_VERSION
    base: str | None = None  # that a command asked for; archstack/stack/base.py knows which one holds

    @classmethod
    def locate(cls, root: str | Path | None = None) -> Stack:
        """Return the stack at `root`, else at $ARCHSTACK_ROOT, else in the user's data directory.

        Its version is the chosen one, or else the live one.
        """
        data_home = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
        chosen = Path(root or os.environ.get("ARCHSTACK_ROOT") or data_home / "archstack")
        # Not resolved: a site's stable path is often a symlink, and it ends up in every RPATH.
        try:
            stack = cls(Path(os.path.normpath(chosen.expanduser().absolute())))
        except RuntimeError as error:
            raise InputError(f"The root {chosen} is in a home directory that does not exist. {_REMEDY}") from error
        if os.access(stack.root / _FORMAT_FILE, os.F_OK):
            raise InputError(
                f"{stack.root} is one version of a stack. Name its root, {stack.root.resolve().parents[1]}."
            )
        repository = site_repository()
        version = chosen_version() or stack.live_version or STACK_VERSION
        stack = cls(stack.root, version, repository.base if repository else None)
        stack.check_layout()
        return stack

    @property
    def live_version(self) -> str | None:
        """Return the version that users get, if the root has one."""
        if os.access(self.latest, os.F_OK) and self.latest.is_symlink():
            return self.latest.resolve().name
        return None

    @property
    def init_for_users(self) -> Path:
        """Return the init folder through `latest` if this is the live version, and otherwise by its own path."""
        if self.live_version == self.version:
            return self.latest / "init"
        return self.init

    def versions(self) -> list[Stack]:
        """Return the root's versions that have init files, oldest first."""
        found = (Stack(self.root, path.name) for path in self.prefix.parent.glob("[0-9]*"))
        by_numbers = sorted(found, key=lambda each: version_order(each.version))
        return [each for each in by_numbers if each.init.is_dir()]

    @property
    def prefix(self) -> Path:
        return self.root / "versions" / self.version

    @property
    def latest(self) -> Path:
        return self.root / "latest"

    @property
    def init(self) -> Path:
        return self.prefix / "init"

    @property
    def host_injections(self) -> Path:
        return self.root / "host_injections"

    @property
    def software_folders(self) -> list[Path]:
        """Return the folders from which an installed program may load files."""
        return [self.prefix, self.host_injections]

    @property
    def log_switch(self) -> Path:
        """Return the file with which a site asks for module loads to be logged."""
        return self.host_injections / "log-module-loads"

    @property
    def site_file(self) -> Path:
        return self.root / "site.yml"

    def injected_software(self, family: str) -> Path:
        return self.host_injections / family / "software"

    def injected_drivers(self, family: str, vendor: str) -> Path:
        return self.host_injections / vendor / family / "host"

    def injected_mpi(self, family: str, mpi_family: str) -> Path:
        site_tree = Tree(self.host_injections / self.version, common_tree(family))
        return site_tree.path / "rpath_overrides" / mpi_family / "system"

    @property
    def work(self) -> Path:
        """Downloads, build directories and logs: nothing that an installed module needs."""
        return self.root / ".work"

    @property
    def under_overlay(self) -> Path:
        """Return where an overlay shows the published root that it lies on."""
        return self.work / "published"

    @property
    def identity(self) -> str | None:
        """Return a word that tells this root from every other in which software is built."""
        path = self.work / "identity"
        return path.read_text().strip() if os.access(path, os.R_OK) else None

    @property
    def source_cache(self) -> Path:
        return self.work / "sources"

    @property
    def logs(self) -> Path:
        return self.work / "logs"

    @property
    def repository_copy(self) -> Path:
        return self.init / "repository"

    @property
    def init_stamp(self) -> Path:
        """Return the file whose time says when a command last wrote the init files."""
        return self.work / "init-written"

    @property
    def is_published(self) -> bool:
        return (self.root / PUBLISHERS_FOLDER).exists()

    @property
    def is_shared(self) -> bool:
        """Return whether the root is a team's: setgid, and writable by its group."""
        wanted = stat.S_ISGID | stat.S_IWGRP
        return os.access(self.root, os.F_OK) and self.root.stat().st_mode & wanted == wanted

    def share_new_files(self) -> None:
        """In a team's root, let the group change whatever this process creates."""
        if self.is_shared:
            os.umask(0o002)

    @property
    def jobs(self) -> Path:
        return self.work / "jobs"

    def trees(self, target: Target) -> Trees:
        return Trees(self.prefix, target)

    def installed_trees(self) -> list[Tree]:
        return installed_trees_in(self.prefix)

    def trees_seen_from(self, subdirs: Iterable[str]) -> list[Tree]:
        """Return those trees, and the less specific ones that their software may be built on."""
        seen = {each for subdir in subdirs for each in trees_seen_from(subdir)}
        return [Tree(self.prefix, subdir) for subdir in sorted(seen)]

    def has_software_for(self, target: Target) -> bool:
        """Return whether the target's own tree is installed, or all that is installed is common to all targets."""
        installed = [tree.subdir for tree in self.installed_trees()]
        return target.path in installed or is_all_common(installed, target.cpu.family)

    def check_root_name(self) -> None:
        if unsafe := _UNSAFE_IN_ROOT.search(str(self.root)):
            raise InputError(f"The root {str(self.root)!r} holds {unsafe[0]!r}, which breaks EasyBuild. {_REMEDY}")
        if len(str(self.root)) > MAX_ROOT_LENGTH:
            raise InputError(
                f"The root {self.root} is longer than the limit of {MAX_ROOT_LENGTH} characters. {_REMEDY}"
            )

    @property
    def layout_marker(self) -> Path:
        return self.prefix / _FORMAT_FILE

    def check_layout(self) -> None:
        """Refuse a stack that a later archstack has laid out."""
        if os.access(self.layout_marker, os.R_OK):
            try:
                stored.refuse_later(int(self.layout_marker.read_bytes()), LAYOUT_FORMAT, self.prefix, "layout format")
            except ValueError as error:
                raise InputError(f"{self.layout_marker} is damaged. Delete it.") from error

    def mark_layout(self) -> None:
        if not self.layout_marker.exists():
            write_atomically(self.layout_marker, f"{LAYOUT_FORMAT}\n")

    def open_for_writing(self) -> None:
        """Create the root if need be, or explain why nothing can be installed in it."""
        self.check_root_name()
        self.check_layout()
        if self.prefix.parent.is_symlink() and self.prefix.parent.readlink().parts[0] == PUBLISHERS_FOLDER:
            raise InputError(
                f"{self.root} is a published stack, which only `publish` changes. Use `archstack overlay`."
            )
        self.share_new_files()
        with trying_to(f"write to the root {self.root}", _REMEDY):
            for directory in (self.prefix, self.work):
                directory.mkdir(parents=True, exist_ok=True)
                if not os.access(directory, os.W_OK):
                    raise InputError(f"Cannot write to the root {self.root}: {directory} is read-only. {_REMEDY}")
            # It holds licensed sources, and logs.
            close_to_others(self.work, self.is_shared)
            self.mark_layout()
            if not self.identity:
                write_atomically(self.work / "identity", os.urandom(8).hex())
