"""Show a writable stack at its final prefix, on top of the published one, with no privilege."""

import contextlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.errors import InputError, first_of
from archstack.model.targets import is_tree
from archstack.plumbing import bubblewrap
from archstack.plumbing.files import remove_tree, write_atomically
from archstack.publishing.directory import live_root
from archstack.publishing.revision import Revision, read_state, write_state
from archstack.publishing.rules import Refusal
from archstack.stack import inventory
from archstack.stack.layout import VERSION_VARIABLE, Stack, Tree, trees_holding

NEW_FILES_VARIABLE = "ARCHSTACK_OVERLAY_NEW_FILES"
MAX_LISTED = 20


@dataclass(frozen=True)
class Overlay:
    stack: Stack  # at the final prefix
    published: Path
    workspace: Path

    @property
    def new_files(self) -> Path:
        return self.workspace / "new"

    @property
    def _lower(self) -> Path:
        if self.published.is_dir():
            return live_root(self.published)
        return self.workspace / "empty"

    def prepare(self) -> None:
        self.stack.check_root_name()
        if not bubblewrap.find(bubblewrap.FOR_OVERLAY):
            raise InputError(
                "An overlay needs bubblewrap 0.11, and conda-forge's could not be had. Install your system's."
            )
        for folder in (self.stack.root, self.published):
            if self.workspace.resolve().is_relative_to(folder.resolve()) or folder.is_relative_to(self.workspace):
                raise InputError(f"The workspace must lie apart from {folder}. Choose another.")
        marker = self.workspace / "workspace.json"
        if not marker.exists() and self.workspace.exists() and any(self.workspace.iterdir()):
            raise InputError(f"{self.workspace} holds other files. Name a new folder as the workspace.")
        for name, known in [(self.workspace, read_state(marker)), (self.published, Revision(self._lower).head)]:
            if known and known["prefix"] not in (None, str(self.stack.root)):
                raise InputError(f"{name} is for the prefix {known['prefix']}. Give that as --root.")
        write_state(marker, prefix=str(self.stack.root))
        # A folder here hides the published link to a site's own files.
        injections = self._new(self.stack.host_injections)
        for folder in (injections, *(self.workspace / name for name in ("empty", "kernel", "work"))):
            folder.mkdir(parents=True, exist_ok=True)
        self._own_folders()

    def _own_folders(self) -> None:
        """The published folders are another user's. Under one of ours of the same name, we may add and remove."""
        lower = Stack(self._lower, self.stack.version)
        folders = [lower.prefix.parent, *(path for path in lower.init.rglob("*") if path.is_dir())]
        for tree in lower.installed_trees():
            folders += [
                tree.software,
                *tree.software.glob("*"),
                tree.modules,
                *tree.modules.glob("*/"),
                *tree.lmod.glob("*/"),
            ]
        for folder in filter(Path.is_dir, folders):
            own = self.new_files / folder.relative_to(lower.root)
            if not any(path.is_char_device() for path in (own, *own.parents)):
                own.mkdir(parents=True, exist_ok=True)

    def hide(self, subdir: str, module: str) -> None:
        """Before a rebuild, since a published installation can be neither moved aside nor emptied."""
        tree, published = (
            Tree(Stack(root, self.stack.version).prefix, subdir) for root in (self.new_files, self._lower)
        )
        if published.module_file(module).exists() and not os.path.lexists(tree.module_file(module)):
            # So that the build still knows it for installed software, which a change may affect.
            record = published.record_file(module)
            write_atomically(tree.hidden_record_file(module), record.read_bytes() if record.exists() else b"")
            for path in (tree.installation(module), tree.module_file(module)):
                if path.is_dir():
                    remove_tree(path)
                if not os.path.lexists(path):
                    os.mknod(path, stat.S_IFCHR, 0)  # the kernel's mark for a removed file

    def mounts(self, work: Path | None) -> list[str | Path]:
        """Arguments of bwrap. `work` is for downloads and logs."""
        mounts: list[str | Path] = ["--overlay-src", self._lower]
        mounts += ["--overlay", self.new_files, self.workspace / "kernel", self.stack.root]
        if not work:
            return mounts
        return [*mounts, "--bind", work, self.stack.work, "--ro-bind", self._lower, self.stack.under_overlay]

    def command(self, command: list[str]) -> list[str]:
        root = self.stack.root
        mounts = [*_with_room_for(root), *self.mounts(self.workspace / "work")]
        variables = ["--setenv", "ARCHSTACK_ROOT", root, "--setenv", NEW_FILES_VARIABLE, self.new_files]
        variables += ["--setenv", VERSION_VARIABLE, self.stack.version]
        return list(
            map(
                str, [bubblewrap.find(bubblewrap.FOR_OVERLAY), "--die-with-parent", *mounts, *variables, "--", *command]
            )
        )

    def _new(self, path: Path) -> Path:
        return self.new_files / path.relative_to(self.stack.root)


def _with_room_for(mount_point: Path) -> list[str | Path]:
    """The whole system. If the mount point is missing, the folder that would hold it is rebuilt from its entries."""
    with contextlib.suppress(OSError):
        mount_point.mkdir()
    if mount_point.is_dir():
        return ["--dev-bind", "/", "/"]
    parent = next(folder for folder in mount_point.parents if folder.is_dir())
    mounts: list[str | Path] = [] if parent == Path("/") else ["--dev-bind", "/", "/", "--tmpfs", parent]
    for entry in parent.iterdir():
        if entry.is_symlink():
            mounts += ["--symlink", entry.readlink(), entry]
        else:
            mounts += ["--dev-bind-try", entry, entry]
    # Read-only, or what is written there would be lost without a word.
    return [*mounts, "--dir", mount_point, "--remount-ro", parent]


def refuse_outside_changes(stack: Stack, new_files: Path, in_whole_root: bool = False) -> None:
    """Refuse changes in this version of the stack; on request also in other versions and in a site's own files."""
    upper = Stack(new_files, stack.version)
    changes = _outside_changes(stack, upper, new_files if in_whole_root else upper.prefix)
    found = [str(path.relative_to(new_files)) for path in changes]
    if found:
        raise Refusal(
            "Files outside the new installations were changed, and would not be published with them: "
            f"{', '.join(first_of(found, MAX_LISTED))}. Correct their recipe, and build in a new workspace."
        )


def _outside_changes(stack: Stack, upper: Stack, top: Path) -> Iterator[Path]:
    own = {upper.init, upper.work, upper.layout_marker, upper.latest}
    for tree in trees_holding(upper.prefix, ""):
        if is_tree(tree.subdir) and tree.path.is_dir():
            own.update(_own_paths(tree, Tree(stack.prefix, tree.subdir)))

    def is_left_out(path: str) -> bool:
        return top / path in own or inventory.is_added_by_use(path)

    if top.is_dir():
        for path, status in inventory.walk(top, ".", is_left_out):
            if not stat.S_ISDIR(status.st_mode):
                yield top / path


def _own_paths(upper: Tree, merged: Tree) -> Iterator[Path]:
    """Yield what builds in the tree rightly write. A removed file is there too, as the kernel's mark for it."""
    yield from (upper.lmod, upper.lock_file.parent, upper.modules / ".modulerc.lua")
    # A failed build leaves a folder of which nothing is published.
    failed = (module for module in upper.tried_modules() if not merged.module_file(module).exists())
    for module in (*upper.installed_modules(), *failed):
        yield from (upper.installation(module), upper.module_file(module))
        yield from filter(Path.is_char_device, (upper.installation(module).parent, upper.module_file(module).parent))
