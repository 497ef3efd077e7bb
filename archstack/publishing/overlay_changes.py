"""Find what an overlay's builds have done to published software, which no tarball would carry."""

import stat
from collections.abc import Iterator
from pathlib import Path

from archstack.publishing.manifest import TREES
from archstack.publishing.rules import Refusal
from archstack.stack import inventory
from archstack.stack.layout import Stack, Tree

MAX_LISTED = 20


def refuse_outside_changes(stack: Stack, new_files: Path, in_whole_root: bool = False) -> None:
    """Refuse changes in this version of the stack; on request also in other versions and in a site's own files."""
    upper = Stack(new_files, stack.version)
    changes = _outside_changes(stack, upper, new_files if in_whole_root else upper.prefix)
    found = [str(path.relative_to(new_files)) for path in changes]
    if found:
        more = f", and {len(found) - MAX_LISTED} more" if found[MAX_LISTED:] else ""
        raise Refusal(
            "Files outside the new installations were changed, and would not be published with them: "
            f"{', '.join(found[:MAX_LISTED])}{more}. Correct the recipe that wrote them, and build in a new workspace."
        )


def _outside_changes(stack: Stack, upper: Stack, top: Path) -> Iterator[Path]:
    own = {upper.init, upper.work, upper.layout_marker, upper.latest}
    for tree in (Tree(upper.prefix, subdir) for subdir in TREES):
        if tree.path.is_dir():
            own.update(_own_paths(tree, Tree(stack.prefix, tree.subdir)))

    def is_left_out(path: str) -> bool:
        return top / path in own or inventory.is_added_by_use(path)

    for path, status in inventory.walk(top, ".", is_left_out) if top.is_dir() else ():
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
