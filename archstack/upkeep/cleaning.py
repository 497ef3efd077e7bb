"""Find and delete what archstack has made in a root, that nothing needs, and that can be had again."""

import contextlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from archstack.build.bug_report import is_report
from archstack.build.instructions import EXIT_STATUS_FILE, ORDER_FILE
from archstack.build.lookup import default_easystacks, requests_for
from archstack.errors import ArchstackError, InputError, did_you_mean
from archstack.model.repository import file_name_of
from archstack.model.targets import CPUS
from archstack.plumbing.console import say
from archstack.plumbing.files import remove_tree, size_of, status_if_present
from archstack.plumbing.locks import is_held
from archstack.publishing.destination import Destination
from archstack.publishing.directory import Directory
from archstack.stack import downloaded
from archstack.stack.access import is_build_folder
from archstack.stack.graph import Installation, Installed
from archstack.stack.layout import Stack, Tree, trees_holding
from archstack.stack.locks import without_builds
from archstack.stack.module_rules import rules_of
from archstack.stack.records import Record
from archstack.upkeep import CleanKind, removal

_SECONDS_PER_DAY = 86_400
_LOG_OF_EASYBUILD = re.compile(r"easybuild-([\w.+-]+\.log(\.\d+|\.bz2|\.gz)?|.+_test_report(_failed)?\.md)")
# A target's folder may lie in that of its family, its vendor and its CPU, and hold one for a version.
_DEEPEST_BUILD_FOLDER = 8


@dataclass(frozen=True)
class Heap:
    """All that can go of one kind."""

    kind: CleanKind
    sizes: dict[str, int]  # in bytes, by a path or a name
    delete: Callable[[Collection[str]], object]  # takes some of those paths or names


@dataclass(frozen=True)
class RootCleaner:
    stack: Stack
    days: int  # the age at which logs go
    archives: Collection[str]  # the names of files in the source cache that go although they were not downloaded
    lmod: Path | None

    def heap(self, kind: CleanKind) -> Heap:
        """Return what can go now, of any kind but revisions."""
        removal.refuse_published(self.stack)
        if kind == CleanKind.DEPENDENCIES:
            unwanted = {str(each): each for each in unwanted_installations(self.stack)}

            def remove(names: Collection[str]) -> None:
                removal.remove(self.stack, [each for name, each in unwanted.items() if name in names], self.lmod, say)

            return Heap(kind, {name: each.size for name, each in unwanted.items()}, remove)
        if kind == CleanKind.DOWNLOADS:
            paths = self._downloads()
        elif kind == CleanKind.BUILDS:
            paths = [*_build_folders(self.stack), *_half_installed(self.stack)]
        else:
            paths = list(_old_logs(self.stack, time.time() - self.days * _SECONDS_PER_DAY))
        return Heap(kind, {str(path): size_of(path) for path in sorted(paths)}, _delete)

    def delete(self, agreed: list[Heap]) -> list[Heap]:
        """Delete those of the agreed items that can still go once no build can start, and return them."""
        deleted = []
        _refuse_while_building(self.stack)
        with without_builds(self.stack):
            for shown in agreed:
                now = self.heap(shown.kind)
                sizes = {name: size for name, size in now.sizes.items() if name in shown.sizes}
                if sizes:
                    now.delete(sizes)
                deleted.append(Heap(shown.kind, sizes, now.delete))
        return deleted

    def kept_archives(self) -> list[Path]:
        """Return the files of the source cache that stay, because archstack did not download them."""
        going = set(self._downloads())
        return [path for path in downloaded.archives_in(self.stack.source_cache) if path not in going]

    def _downloads(self) -> list[Path]:
        paths = list(downloaded.archives_in(self.stack.source_cache))
        names = {path.name for path in paths}
        for name in self.archives:
            if name not in names:
                raise InputError(f"{self.stack.source_cache} has no archive {name!r}.{did_you_mean(name, names)}")
        return [path for path in paths if path.name in self.archives or downloaded.is_marked(path)]


def old_revisions(destination: Destination, kept: int) -> Heap:
    """Return the builds that only revisions have from which `rollback` is more than that many steps away."""
    if not isinstance(destination, Directory):
        raise InputError("CernVM-FS keeps its own revisions. Delete their tags, and run `cvmfs_server gc`.")
    sizes: dict[str, int] = defaultdict(int)
    # By its number, so that a revision that is published meanwhile makes no more of them go.
    oldest = destination.published.head["number"] - kept
    for folder, build in destination.builds_before(oldest).items():
        sizes[str(build.place)] += size_of(folder)
    return Heap(CleanKind.REVISIONS, sizes, lambda _: destination.drop_revisions_before(oldest))


def _refuse_while_building(stack: Stack) -> None:
    """Refuse, with its name, if a build of any version is running in the root."""
    for version in stack.versions():
        for marker in _markers(version):
            if is_held(marker.with_name("lock")):
                module = "/".join(marker.parts[-3:-1])
                raise ArchstackError(f"{module} is being built, so nothing was cleaned. Wait for that.")


def unwanted_installations(stack: Stack) -> list[Installation]:
    """Return what was built only for other software, and that nothing needs to run. Each comes before what it needs."""
    installed, defaults = removal.with_extensions(stack), rules_of(stack).default
    listed = {Path(request.easyconfig).name for name in default_easystacks() for request in requests_for(name)}

    def is_wanted(each: Installation) -> bool:
        # Of the first release's builds, and of those by a plain `eb`, it is not known who asked for them.
        if not each.record or each.record.build_only is None or each.record.options is None:
            return True
        is_named = file_name_of(each.module) in listed or each.module in defaults or each.module.startswith("Lmod/")
        return is_named or each.tree.request_marker(each.module).exists()

    kept = set(installed.with_needs(filter(is_wanted, installed)))
    # Without such a build, users would get the earlier one that it hides.
    while hiding := {twin for each in kept for twin in installed.twins_that_hide(each.place)} - kept:
        kept.update(installed.with_needs(hiding))
    return installed.in_order(each for each in installed if each not in kept)[::-1]


def _trees_with_builds(stack: Stack) -> list[Tree]:
    """Return every tree in which a build has begun, whether or not one has ended."""
    return trees_holding(stack.prefix, ".pending")


def _markers(stack: Stack) -> Iterator[Path]:
    markers = (tree.change_marker(module) for tree in _trees_with_builds(stack) for module in tree.tried_modules())
    return filter(Path.exists, markers)


def _build_folders(stack: Stack) -> Iterator[Path]:
    """Yield the folders that builds have left. A job that is still queued needs its own."""
    folders = [stack.work / "build" / family for family in {cpu.family for cpu in CPUS}]
    for _ in range(_DEEPEST_BUILD_FOLDER):
        own = set(filter(is_build_folder, folders))
        yield from filter(size_of, own)
        entries = (entry for folder in folders if folder not in own for entry in folder.glob("*"))
        folders = [entry for entry in entries if not entry.is_symlink() and os.path.isdir(entry)]  # noqa: PTH112
    for status_file in stack.jobs.glob(f"*/{EXIT_STATUS_FILE}"):
        if status_file.with_name(ORDER_FILE).exists():
            yield status_file.parent


def _half_installed(stack: Stack) -> Iterator[Path]:
    """Yield what a failed build, or a removal that was cut off, has left of an installation."""
    left = []
    for tree in _trees_with_builds(stack):
        for module in set(tree.tried_modules()) - {*tree.installed_modules(), *tree.retired_modules()}:
            if tree.aside(module).exists():
                yield tree.aside(module)
            if tree.installation(module).exists() and not (tree.is_set_aside(module) or tree.twin_uses_folder(module)):
                left.append((tree, module))
        yield from _unneeded_copies(stack, tree)
    # Somebody may have deleted only the module file of a library, which others still find by their RPATH.
    installed = Installed(stack.installed_trees() if left else [])
    needed = {module for each in installed for module in each.dependencies if module not in each.build_only}
    yield from (tree.installation(module) for tree, module in left if module not in needed)


def _unneeded_copies(stack: Stack, tree: Tree) -> Iterator[Path]:
    """Yield the copies that killed replacements have kept of builds on which nothing stands any more."""
    for module in tree.tried_modules():
        if (kept := tree.for_replaced(module)).prefix.exists() and not is_held(tree.replacing_lock(module)):
            record = Record.load(kept, module)
            keys = {each.dependencies.get(module) for each in Installed(stack.installed_trees())}
            if not record or keys.isdisjoint([record.key, *record.stands_in_for]):
                yield kept.prefix


def _old_logs(stack: Stack, before: float) -> Iterator[Path]:
    """Yield the logs and reports of failures. An installation keeps the log of its own build."""
    logs = [path for path in stack.logs.glob("*") if _LOG_OF_EASYBUILD.fullmatch(path.name)]
    for path in (*logs, *filter(is_report, stack.work.glob("reports/*"))):
        if (status := status_if_present(path)) and status.st_mtime < before:
            yield path


def _delete(names: Collection[str]) -> None:
    for path in map(Path, names):
        if path.is_dir():
            remove_tree(path)
        else:
            with contextlib.suppress(FileNotFoundError):
                path.unlink()
            downloaded.forget(path)
