"""Write a stack's init folder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from archstack.errors import InputError, explained
from archstack.model import resources
from archstack.plumbing.files import write_atomically
from archstack.stack import base, lmodcache, module_index, sharing
from archstack.stack.digests import BUILD_LEFTOVERS
from archstack.stack.layout import Stack, Tree, installed_trees_in
from archstack.stack.promotion import promote_if_first
from archstack.stack.selection import inspect_host, known_targets, target_table

ENTRY_POINTS = {
    "sh": "posix.sh",
    "bash": "posix.sh",
    "zsh": "posix.sh",
    "ksh": "posix.sh",
    "csh": "csh.csh",
    "fish": "fish.fish",
}

Files = Iterator[tuple[str | Path, str | bytes]]


def write_init_files(stack: Stack, easybuild_files: Files, trees: Iterable[Tree] | None) -> None:
    """Bring the init files up to date, and the caches of those trees or of all. A root's first version becomes live."""
    stack.open_for_writing()
    try:
        # Before and after, so that a running build does not take these changes for its own.
        stack.init_stamp.write_bytes(b"")
        # First, since the rules by hand are taken from the trees' indexes.
        _refresh_trees(stack, trees)
        _write_files(stack.init, dict((*easybuild_files, *_selection_files(stack))))
        stack.init_stamp.write_bytes(b"")
        promote_if_first(stack)
    except OSError as error:
        raise InputError(explained(error, stack.init)) from error


def _write_files(init: Path, files: Mapping[str | Path, str | bytes]) -> None:
    for name, content in files.items():
        write_atomically(init / name, content)
    written = set(map(str, files))
    # A folder of copies of which nothing was given stays as it is.
    for folder in {"easybuild", "repository"} & {name.partition("/")[0] for name in written}:
        for name in names_in(init / folder):
            if f"{folder}/{name}" not in written:
                (init / folder / name).unlink(missing_ok=True)


def _refresh_trees(stack: Stack, trees: Iterable[Tree] | None) -> None:
    lmod = inspect_host(stack).lmod
    chosen = set(stack.installed_trees() if trees is None else trees)
    # A site's own trees need rules too, or the stack's defaults would outrank their later versions.
    site_trees = installed_trees_in(stack.host_injections / stack.version)
    for tree in (*stack.installed_trees(), *(each for each in site_trees if os.access(each.path, os.W_OK))):
        if tree in chosen or not module_index.index_file(tree).exists():
            lmodcache.refresh(tree, lmod)


def are_current(stack: Stack, easybuild_files: Files) -> bool:
    """Return whether `write_init_files` would leave every file as it is."""
    for name, content in (*easybuild_files, *_selection_files(stack)):
        data = content
        if isinstance(content, str):
            data = content.encode()
        if not ((stack.init / name).is_file() and (stack.init / name).read_bytes() == data):
            return False
    return True


def _selection_files(stack: Stack) -> Files:
    """Yield the selector's files and the entry points.

    What an entry point needs comes before it, so that a login during the first `init` finds it whole.
    """

    def filled(template: str) -> str:
        text = (resources.INIT / template).read_text()
        for name, value in {"INIT": stack.init, "ROOT": stack.root, "VERSION": stack.version}.items():
            text = text.replace(f"@{name}@", str(value))
        return text

    yield base.choice_file(stack), base.encoded_choice(stack)
    yield sharing.rule_file(stack), sharing.rule_of(stack).as_json() + "\n"
    floor = ""
    if base.chosen_base(stack) == base.Base.PREBUILT:
        floor = base.GLIBC_FLOOR
    yield "glibc.sh", f"glibc_floor={floor}\n"
    yield "targets.sh", target_table(known_targets(stack))
    for script in [*sorted(resources.INIT.glob("l*/*.*")), resources.INIT / "select.sh"]:
        yield script.relative_to(resources.INIT), script.read_bytes()
    yield f"modules/archstack/{stack.version}.lua", filled("modulefiles/archstack.lua")
    yield f"extend/archstack-extend/{stack.version}.lua", filled("modulefiles/archstack-extend.lua")
    for shell, template in ENTRY_POINTS.items():
        yield shell, filled(f"entry/{template}").replace("@SHELL@", shell)


def files_in(folder: Path) -> Iterator[Path]:
    return (folder / name for name in names_in(folder))


def names_in(folder: Path) -> Iterator[str]:
    """Yield the files under a folder, by relative name. Every build lists hundreds, and pathlib is slow at that."""
    for parent, _, names in os.walk(folder):
        subfolder = os.path.relpath(parent, folder)
        for name in names:
            # A ".partial" file is another process's write in progress.
            is_left_over = name.endswith((*BUILD_LEFTOVERS, ".partial"))
            if not is_left_over and os.path.isfile(f"{parent}/{name}"):  # noqa: PTH113
                yield os.path.normpath(f"{subfolder}/{name}")
