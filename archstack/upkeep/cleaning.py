"""Find what a root holds that it can do without, and how much space that takes."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from archstack.build.look_up import file_name_of
from archstack.build.names import default_easystacks, requests_for
from archstack.build.worker import EXIT_STATUS_FILE
from archstack.errors import ArchstackError, InputError
from archstack.plumbing.console import say
from archstack.plumbing.files import remove_tree, size_of, status_if_present
from archstack.publishing.destination import Destination
from archstack.publishing.directory import Directory
from archstack.stack.installed import Installation, rules_of
from archstack.stack.layout import Stack, Tree
from archstack.upkeep import CleanKind, removal

_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Heap:
    """All that can go of one kind."""

    kind: CleanKind
    sizes: dict[str, int]  # in bytes, by a path or a name
    delete: Callable[[], object]


def heap_in_root(stack: Stack, kind: CleanKind, days: int, lmod: Path | None) -> Heap:
    """Return what can go of any kind but revisions. Logs can go once they are that many days old."""
    removal.refuse_published(stack)
    if kind == CleanKind.DEPENDENCIES:
        unwanted = unwanted_installations(stack)
        sizes = {str(each): each.size for each in unwanted}
        return Heap(kind, sizes, lambda: removal.remove(stack, unwanted, lmod, say))
    finders: dict[CleanKind, Callable[[], Iterable[Path]]] = {
        # Never a folder that EASYBUILD_SOURCEPATH names, which others may share.
        CleanKind.DOWNLOADS: lambda: [] if (stack.work / "sources").is_symlink() else stack.work.glob("sources/*/*"),
        CleanKind.BUILDS: lambda: _build_folders(stack),
        CleanKind.LOGS: lambda: _old_logs(stack, time.time() - days * _SECONDS_PER_DAY),
    }
    paths = sorted(finders[kind]())
    return Heap(kind, {str(path): size_of(path) for path in paths}, lambda: _delete(paths))


def old_revisions(destination: Destination, kept: int) -> Heap:
    """Return the builds that only revisions have from which `rollback` is more than that many steps away."""
    if not isinstance(destination, Directory):
        raise InputError("CernVM-FS keeps its own revisions. Delete their tags, and run `cvmfs_server gc`.")
    sizes: dict[str, int] = defaultdict(int)
    for folder, build in destination.builds_before(kept).items():
        sizes[str(build.place)] += size_of(folder)
    return Heap(CleanKind.REVISIONS, sizes, lambda: destination.drop_revisions(kept))


def delete(stack: Stack, heaps: list[Heap]) -> None:
    if any(heap.sizes and heap.kind != CleanKind.REVISIONS for heap in heaps):
        _refuse_while_building(stack)
    for heap in heaps:
        if heap.sizes or heap.kind == CleanKind.REVISIONS:
            heap.delete()


def _refuse_while_building(stack: Stack) -> None:
    """Refuse if a build of any version is running in the root, since it uses downloads and build folders."""
    for version in stack.versions():
        for marker in _markers(version):
            try:
                with FileLock(marker.with_name("lock"), timeout=0):
                    continue
            except Timeout as error:
                module = "/".join(marker.parts[-3:-1])
                raise ArchstackError(f"{module} is being built, so nothing was cleaned. Wait for that.") from error


def unwanted_installations(stack: Stack) -> list[Installation]:
    """Return what was built only for other software, and that nothing needs to run. Each comes before what it needs."""
    installed, defaults = removal.with_sites_own(stack), rules_of(stack).default
    listed = {Path(request.easyconfig).name for name in default_easystacks() for request in requests_for(name)}

    def is_wanted(each: Installation) -> bool:
        # Of the first release's builds, and of those by a plain `eb`, it is not known who asked for them.
        if not each.record or each.record.build_only is None or each.record.options is None:
            return True
        is_named = file_name_of(each.module) in listed or each.module in defaults or each.module.startswith("Lmod/")
        return is_named or each.tree.request_marker(each.module).exists()

    kept = list(filter(is_wanted, installed))
    seen = set(kept)
    for installation in kept:
        new = set(installed.needs_of(installation)) - seen
        seen |= new
        kept += new
    return installed.in_order([each for each in installed if each not in seen])[::-1]


def _trees_with_builds(stack: Stack) -> Iterator[Tree]:
    """Yield every tree in which a build has begun, whether or not one has ended."""
    top = stack.prefix / "software" / "linux"
    for pattern in ("*/*", "*/*/*", "*/*/accel/*/*", "*/*/*/accel/*/*"):
        yield from (Tree(stack.prefix, str(path.parent.relative_to(top))) for path in top.glob(f"{pattern}/.pending"))


def _markers(stack: Stack) -> Iterator[Path]:
    markers = (tree.change_marker(module) for tree in _trees_with_builds(stack) for module in tree.tried_modules())
    return filter(Path.exists, markers)


def _build_folders(stack: Stack) -> Iterator[Path]:
    """Yield the folders that builds have left. A job that is still queued needs its own."""
    yield from (path for path in stack.work.glob("build/*") if size_of(path))
    yield from (path.parent for path in stack.jobs.glob(f"*/{EXIT_STATUS_FILE}"))
    for tree in _trees_with_builds(stack):
        for module in set(tree.tried_modules()) - {*tree.installed_modules(), *tree.retired_modules()}:
            # What a failed build or a removal that was cut off has left of an installation.
            twins = (module.replace("/.", "/"), module.replace("/", "/."))
            is_live = tree.is_set_aside(module) or any(tree.module_file(each).exists() for each in twins)
            if tree.installation(module).exists() and not is_live:
                yield tree.installation(module)


def _old_logs(stack: Stack, before: float) -> Iterator[Path]:
    """Yield the logs and reports of failures. An installation keeps the log of its own build."""
    for path in (*stack.work.glob("logs/*"), *stack.work.glob("reports/*")):
        if (status := status_if_present(path)) and status.st_mtime < before:
            yield path


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        else:
            with contextlib.suppress(FileNotFoundError):
                path.unlink()
