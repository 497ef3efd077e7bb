"""One target of a published stack as a SquashFS image."""

import shutil
import subprocess
from pathlib import Path

from archstack.errors import ArchstackError, InputError
from archstack.model.audience import ANYONE, SITE, in_words
from archstack.model.targets import Target
from archstack.plumbing.console import say
from archstack.plumbing.files import temporary_sibling
from archstack.publishing.cvmfs_files import DEFAULT_INJECTIONS
from archstack.publishing.revision import Revision
from archstack.stack.layout import STACK_VERSION, Stack, Tree, chosen_version


def export(published: Revision, target: Target, image: Path, is_closed: bool) -> str:
    """Write the image, without the software that is not for its readers. Return where it must be mounted."""
    if not shutil.which("mksquashfs"):
        raise InputError("An image needs mksquashfs 4.5 or later. Install the package squashfs-tools.")
    head = published.head
    if not head["number"]:
        raise InputError(f"Nothing was published to {published.root}. Only what has been published is exported.")
    stack = Stack(published.root.resolve(), chosen_version() or published.live_version or STACK_VERSION)
    if not stack.init.is_dir():
        known = ", ".join(each.version for each in published.stacks())
        raise InputError(f"The version {stack.version} is not published. Choose from {known}, with --stack-version.")
    trees = stack.trees(target).visible
    if not stack.has_software_for(target):
        known = ", ".join(tree.subdir for tree in stack.installed_trees())
        raise InputError(f"{target.path} is not published. Choose from {known}.")
    # Not a tree's whole folder, in which other targets' may lie.
    paths = [
        stack.init,
        stack.layout_marker,
        *(each for tree in trees for each in (tree.software, tree.modules, tree.lmod)),
    ]
    links = {stack.latest: stack.prefix.relative_to(stack.root), stack.host_injections: DEFAULT_INJECTIONS}
    partial = temporary_sibling(image.absolute())
    command = ["mksquashfs", *(str(path.relative_to(stack.root)) for path in paths if path.exists()), str(partial)]
    command += ["-no-strip", "-all-root", "-root-mode", "755", "-comp", "zstd", "-Xcompression-level", "9"]
    command += ["-noappend", "-no-xattrs", "-exit-on-error", "-quiet", "-no-progress"]
    for link, destination in links.items():
        command += ["-p", f"{link.name} s 777 0 0 {destination}"]
    if withheld := _withheld_paths(published, stack, trees, is_closed):
        command += ["-e", *withheld]
    try:
        result = subprocess.run(command, cwd=stack.root, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise ArchstackError(f"mksquashfs failed: {(result.stderr or result.stdout).strip()}")
        if published.head != head:
            raise ArchstackError("A revision was published while the image was made. Run this again.")
        partial.replace(image)
    finally:
        partial.unlink(missing_ok=True)
    return str(head["prefix"])


def _withheld_paths(published: Revision, stack: Stack, trees: list[Tree], is_closed: bool) -> list[str]:
    paths: list[str] = []
    for build in published.builds():
        place, tree = build.place, build.place.tree_in(stack.root)
        if tree in trees and build.audience not in (ANYONE, SITE if is_closed else ANYONE):
            say(f"left out {place}: it is only for {in_words(build.audience)}")
            # Lmod's cache and the index would still offer it.
            paths += [*(str(stack.root / path) for path in place.paths), str(tree.lmod)]
    return list(dict.fromkeys(paths))
