"""Keep what Lmod and init read besides a tree's module files current: its spider cache, its index and its rules.

Lmod reads only the software that has changed, so the work does not grow with the tree.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.model import resources
from archstack.plumbing.console import lua_text
from archstack.plumbing.files import write_atomically
from archstack.plumbing.locks import holding
from archstack.plumbing.sandbox import Sandbox, program_folders, usable_bubblewrap
from archstack.stack import module_index, module_rules
from archstack.stack.layout import Tree
from archstack.stack.module_index import Index

_ADDITION = Path(__file__).with_name("cache_addition.lua")
_START_OF_ADDITION = "\n-- Read again, in place of what stands above under the same names: "
# Lmod 8.7.60 writes no mrcT, and the versions before it insist on one.
_HEAD = "mrcT = { alias2modT = {}, hiddenT = {}, version2modT = {} }\nmrcMpathT = {}\n"


@dataclass(frozen=True)
class Spider:
    """Lmod, which runs the module files that it lists."""

    lmod: Path
    sandbox: Callable[[Path], list[str]] | None = None  # the start of a command that can read that folder


def cache_file(tree: Tree) -> Path:
    return tree.lmod / "cache" / "spiderT.lua"


def _set_aside_cache(tree: Tree) -> Path:
    """Return where the cache lies while modules change. Lmod does not read it there."""
    return cache_file(tree).with_name("before-change.lua")


@contextlib.contextmanager
def changing_modules(tree: Tree, lmod: Path | None, software: str | None = None) -> Iterator[None]:
    """Lock the tree while its modules change, or only those of that software, and then bring its files up to date.

    The tree has no cache meanwhile, so a crash leaves Lmod slower but never wrong.
    """
    tree.lmod.mkdir(parents=True, exist_ok=True)
    with holding(tree.lmod / "lock"):
        # After a crash, other software may have changed too.
        is_sound = cache_file(tree).exists() and not _set_aside_cache(tree).exists()
        if cache_file(tree).exists():
            # An overlay cannot rename another user's file.
            write_atomically(_set_aside_cache(tree), cache_file(tree).read_bytes())
            cache_file(tree).unlink()
        module_rules.instructions_file(tree).unlink(missing_ok=True)
        yield
        if tree.is_installed:
            spider = None
            if lmod:
                spider = Spider(lmod)
            update(tree, spider, [software] if software and is_sound else None)


def refresh(tree: Tree, lmod: Path | None) -> None:
    """Catch up with module files that were added, edited or removed by hand."""
    if not is_current(tree):
        with changing_modules(tree, lmod):
            pass


def is_current(tree: Tree) -> bool:
    """Return whether a built tree's cache and rules were written for the module files as they are now."""
    index = module_index.load(tree)
    written = (cache_file(tree), module_rules.rules_file(tree), module_rules.instructions_file(tree))
    if index is None or not all(map(Path.exists, written)) or _set_aside_cache(tree).exists():
        return False
    has_same_rules = module_rules.rules_file(tree).read_text() == module_rules.lua_rules(tree, index, tree)
    return has_same_rules and not module_index.changed_names(tree, index)


def update(tree: Tree, spider: Spider | None, names: Collection[str] | None, final_tree: Tree | None = None) -> None:
    """Write the tree's files, after that software has changed; with no names, after anything may have.

    They name `final_tree`, if users will find the tree in another place. If Lmod fails, the tree gets no cache.
    """
    final_tree = final_tree or tree
    index = module_index.load(tree)
    old = None
    if index is not None:
        old = next(filter(Path.exists, (_set_aside_cache(tree), cache_file(tree))), None)
    if index is None:
        module_index.drop_old_rules(tree)
        index, names = {}, None
    changed = module_index.changed_names(tree, index) if names is None else set(names)
    # Rules by hand are in the cache too, but not under their software's name.
    had_rules = _have_rules(index, changed)
    index = module_index.updated(tree, index, changed)
    text = None
    if spider and old and not (had_rules or _have_rules(index, changed)):
        text = _with_addition(old.read_bytes(), tree, spider, changed, final_tree)
    if spider and text is None and (whole := _spider(tree, spider, index, final_tree)):
        text = _HEAD.encode() + whole
    _write_cache(tree, text, final_tree)
    module_rules.write(tree, index, final_tree)
    module_index.save(tree, index)
    _set_aside_cache(tree).unlink(missing_ok=True)


def cached_modules(tree: Tree) -> set[str] | None:
    """Return the modules that the tree's cache lists, if it has one."""
    if not cache_file(tree).exists():
        return None
    modules: set[str] = set()
    for number, part in enumerate(cache_file(tree).read_text(errors="replace").split(_START_OF_ADDITION)):
        if number:
            names = set(re.findall(r'"([^"]*)"', part.partition("\n")[0]))
            modules = {module for module in modules if module.partition("/")[0] not in names}
        modules.update(re.findall(r'\bfn"?\]? = "[^"]*/modules/all/([^"]+)\.lua"', part))
    return {module for module in modules if not module.endswith("/.modulerc")}


def _have_rules(index: Index, names: Collection[str]) -> bool:
    return any(name.startswith(".") or "by_hand" in index.get(name, ()) for name in names)


def _with_addition(old: bytes, tree: Tree, spider: Spider, names: Collection[str], final_tree: Tree) -> bytes | None:
    """Return the cache with that software read again; None if it is time to start afresh."""
    if not names:
        return old
    # Starting afresh once the additions outweigh the rest keeps both the file and the average cost small.
    if 0 <= 2 * old.find(_START_OF_ADDITION.encode()) < len(old) or not (
        new := _spider(tree, spider, names, final_tree)
    ):
        return None
    listed = ", ".join(lua_text(name.removesuffix(".lua")) for name in sorted(names))
    addition = _ADDITION.read_text().replace("@NAMES@", listed).replace("@TREE@", lua_text(str(final_tree.modules)))
    return old + addition.encode().replace(b"@CACHE@", new)


def folders_of_lmod(lmod: Path) -> list[Path]:
    """Return what Lmod needs to run: its own folder, and that of its Lua, which its first line names."""
    with lmod.open("rb") as script:
        interpreter = os.fsdecode(script.readline(4096)).removeprefix("#!").split()[:1]
    folders = [lmod.parents[1], *(folder for each in interpreter for folder in program_folders(Path(each)))]
    # conda-forge's Lmod starts through a shell if its prefix is too long for a first line.
    for prefix in lmod.parents[3:4]:
        if (prefix / "bin/lua").exists():
            folders += program_folders(prefix / "bin/lua")
    return folders


def _spider(tree: Tree, spider: Spider, names: Collection[str], final_tree: Tree) -> bytes | None:
    """Return Lmod's cache of a copy of that software's module files."""
    with tempfile.TemporaryDirectory() as folder:
        part = Tree(Path(folder).resolve(), tree.subdir)
        part.modules.mkdir(parents=True)
        for name in names:
            if (tree.modules / name).is_dir():
                shutil.copytree(tree.modules / name, part.modules / name, ignore_dangling_symlinks=True, symlinks=True)
            elif (tree.modules / name).exists():
                shutil.copy(tree.modules / name, part.modules)
        command = [str(spider.lmod.with_name("spider")), "-o", "spiderT", str(part.modules)]
        # An empty environment: the cache must hold this tree alone, whatever the builder has loaded.
        environment = {"PATH": os.defpath, "HOME": str(part.prefix)}
        # A module file is a recipe's code too.
        if spider.sandbox:
            command = [*spider.sandbox(part.prefix), *command]
        elif usable_bubblewrap():
            sandbox = Sandbox(writable=[part.prefix])
            sandbox.readable += [tree.prefix, *folders_of_lmod(spider.lmod)]
            command, environment = sandbox.command(command, environment, part.prefix)
        result = subprocess.run(command, env=environment, capture_output=True, start_new_session=True)
    if result.returncode:
        return None
    return result.stdout.replace(bytes(part.prefix), bytes(final_tree.prefix))


def _write_cache(tree: Tree, text: bytes | None, final_tree: Tree) -> None:
    if text is None:
        cache_file(tree).unlink(missing_ok=True)
        return
    # Lmod ignores a cache that is older than its timestamp file, and without such a file, one that is a day old.
    if not (timestamp := cache_file(tree).with_name("timestamp")).exists():
        write_atomically(timestamp, "")
        os.utime(timestamp, (1, 1))
    write_atomically(cache_file(tree), text)
    template = (resources.INIT / "modulefiles" / "lmodrc.lua").read_text()
    write_atomically(tree.lmod / "lmodrc.lua", template.replace("@CACHE@", str(cache_file(final_tree).parent)))
