"""Keep what Lmod reads besides the module files, a tree's spider cache and its list of hidden twins, current."""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from archstack.model import resources
from archstack.model.targets import CPUS
from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Tree

_MARK = "-- written by archstack"


@contextlib.contextmanager
def changing_modules(tree: Tree, lmod: Path | None, sandbox: Sequence[str] = ()) -> Iterator[None]:
    """Lock the tree while its modules change, and then write its cache.

    The tree has no cache while its modules change, so a crash leaves Lmod slower but never wrong.
    """
    tree.lmod.mkdir(parents=True, exist_ok=True)
    with FileLock(tree.lmod / "lock"):
        _cache_file(tree).unlink(missing_ok=True)
        yield
        if tree.is_installed:
            if (rules := _new_rules(tree)) is not None:
                write_atomically(_rules_file(tree), rules)
            if lmod:
                _write_cache(tree, lmod, sandbox)


def refresh(tree: Tree, lmod: Path | None, sandbox: Sequence[str] = ()) -> None:
    """Catch up with module files that were added, edited or removed by hand. Lmod runs them, under `sandbox`."""
    if not is_current(tree):
        with changing_modules(tree, lmod, sandbox):
            pass


def is_current(tree: Tree) -> bool:
    """Return whether a built tree's cache and rules were written for the module files as they are now."""
    try:
        is_signed = _cache_file(tree).exists() and _signature_file(tree).read_text() == _signature(tree)
    except FileNotFoundError:
        return False
    return is_signed and _new_rules(tree) is None


def cached_modules(tree: Tree) -> set[str] | None:
    """Return the modules that the tree's cache lists, if it has one."""
    if not _cache_file(tree).exists():
        return None
    text = _cache_file(tree).read_text(errors="replace")
    return set(re.findall(r'\bfn"?\]? = "[^"]*/modules/all/([^"]+)\.lua"', text))


def _cache_file(tree: Tree) -> Path:
    return tree.lmod / "cache" / "spiderT.lua"


def _rules_file(tree: Tree) -> Path:
    return tree.modules / ".modulerc.lua"


def _signature_file(tree: Tree) -> Path:
    return tree.lmod / "cache" / "signature"


def _signature(tree: Tree) -> str:
    files = sorted(path for path in tree.modules.rglob("*") if path.is_file())
    listing = [(str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _write_cache(tree: Tree, lmod: Path, sandbox: Sequence[str]) -> None:
    signature = _signature(tree)
    spider = [*sandbox, str(lmod.with_name("spider")), "-o", "spiderT", str(tree.modules)]
    # An empty environment: the cache must hold this tree alone, whatever the builder has loaded.
    result = subprocess.run(spider, env={"PATH": os.defpath, "HOME": str(tree.lmod)}, capture_output=True)
    if result.returncode != 0:
        return
    cache = _cache_file(tree).parent
    # Lmod ignores a cache that is older than its timestamp file, and without such a file, one that is a day old.
    if not (timestamp := cache / "timestamp").exists():
        write_atomically(timestamp, "")
        os.utime(timestamp, (1, 1))
    write_atomically(_cache_file(tree), result.stdout)
    write_atomically(_signature_file(tree), signature)
    template = (resources.INIT / "modulefiles" / "lmodrc.lua").read_text()
    write_atomically(tree.lmod / "lmodrc.lua", template.replace("@CACHE@", str(cache)))


def _new_rules(tree: Tree) -> str | None:
    """Return the rules that hide a module's twins in lesser CPU trees from `module avail`; None if they are current."""
    paths = [cpu.path for cpu in CPUS if tree.subdir.startswith(f"{cpu.family}/")]
    if tree.subdir not in paths[:-1]:
        return None
    lesser = [Tree(tree.prefix, path) for path in paths[paths.index(tree.subdir) + 1 :]]
    # Besides its best tree, a host sees the generic one and the one that holds its accelerator tree.
    companions = [other for other in lesser if other == lesser[-1] or (other.path / "accel").is_dir()]
    twins = (other.module_file(module) for module in tree.installed_modules() for other in companions)
    old = _rules_file(tree).read_text() if _rules_file(tree).exists() else None
    by_hand = [line for line in (old or "").splitlines() if not line.endswith(_MARK)]
    new = "".join(f"{line}\n" for line in [*by_hand, *(f'hide_modulefile("{twin}") {_MARK}' for twin in twins)])
    return None if new == old else new
