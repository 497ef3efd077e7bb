"""Pack what a stack has for one target: all of it, or nothing."""

import os
import tempfile
from pathlib import Path

from archstack.eb.init_folder import init_is_current, write_init
from archstack.errors import InputError
from archstack.model.targets import Target
from archstack.publishing import packing
from archstack.publishing.choosing import PackingList, choose, named_modules
from archstack.publishing.manifest import metadata_of, signature_of
from archstack.stack.layout import Stack
from archstack.stack.locks import reading


def pack_target(
    stack: Stack,
    target: Target,
    names: list[str],
    new_files: Path | None,
    out: Path,
    key: Path,
    max_gib: float,
    for_site: bool = False,
) -> tuple[PackingList, list[Path]]:
    """Return what was chosen, and its tarballs. Unless software is named, the init files are packed too."""
    modules = {module for _, module in named_modules(stack, target, names, new_files)}
    # They are signed as this archstack's, so they must be. They also carry the rules that were written by hand.
    if not names and os.access(stack.prefix, os.W_OK) and not stack.is_published:
        write_init(stack)
    elif not names and not init_is_current(stack):
        if not os.access(stack.prefix, os.W_OK):
            raise InputError(
                f"The init files of {stack.root} are not this archstack's, and the root is read-only. "
                "Run `archstack init` where it is writable, or name the software to pack without them."
            )
        write_init(stack)
    has_new_init = not new_files or any(map(Path.is_file, Stack(new_files, stack.version).init.rglob("*")))
    out.mkdir(parents=True, exist_ok=True)
    with reading(stack.trees(target).visible, modules), tempfile.TemporaryDirectory(prefix=".", dir=out) as folder:
        selection = choose(stack, target, names, new_files, modules, for_site)
        staged = []
        for (tree, audience), records in selection.records.items():
            staged += packing.pack_tree(stack, tree, records, Path(folder), key, max_gib, audience)
        if not names and has_new_init:
            staged.append(packing.pack(stack, None, [], Path(folder), key, max_gib))
        for path in (each for tarball in staged for each in (tarball, signature_of(tarball), metadata_of(tarball))):
            path.replace(out / path.name)
    return selection, [out / tarball.name for tarball in staged]
