"""Tell from the binaries what other software uses of a library, and whether another build of it still has that."""

import contextlib
import io
import os
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from elftools.common.exceptions import ELFError

from archstack.plumbing.elf import ElfFile, Linkage, archive_members
from archstack.plumbing.files import ELF_MAGIC, is_elf
from archstack.plumbing.symbols import DYNAMIC, FULL, symbols_of

# By the path of each library in its installation: each symbol that is used, and a file that uses it.
# The empty symbol stands for the library itself.
Uses = dict[str, dict[str, str]]

_LIBRARY_FOLDERS = ("lib", "lib64")


class Library:
    """An installation whose files lie in `folder`, and which its dependants know by the path `known_as`."""

    def __init__(self, folder: Path, known_as: Path) -> None:
        self._folder, self._known_as = folder, known_as
        self._exports_of = cache(lambda name: _exports_of(folder / name))

    def note_uses(self, dependant: Path, name: str, uses: Uses) -> None:
        """Add what the installation in that folder, which has that name, uses of this one."""
        for path, elf in _elf_files(dependant):
            user, linkage = f"{path.relative_to(dependant)} of {name}", Linkage.of(elf)
            loaded = self._loaded_by(path, linkage)
            for library in loaded:
                uses.setdefault(library, {}).setdefault("", user)
            wanted = _imports_of(elf, is_program=bool(linkage.interpreter))
            # A plugin counts on libraries that its host has loaded, and does not name them.
            for library in (*loaded, *self._public):
                found = wanted & self._exports_of(library)
                wanted -= found
                for symbol in found:
                    uses.setdefault(library, {}).setdefault(symbol, user)

    def lacks(self, uses: Uses) -> list[str]:
        """Return a line for each library and symbol among these that this installation does not have."""
        lines = []
        for library, users in sorted(uses.items()):
            path = self._folder / library
            if not (path.is_file() and is_elf(path)):
                lines.append(f"{library} is gone, and {next(iter(users.values()))} needs it")
                continue
            for symbol in sorted(users.keys() - self._exports_of(library) - {""}):
                lines.append(f"{library} no longer has {symbol}, which {users[symbol]} uses")
        return lines

    @cached_property
    def can_be_copied(self) -> bool:
        """Return whether its code may end up inside other software."""
        return bool(self._static_functions) or self._has_only_headers

    def is_copied_into(self, dependant: Path, is_direct: bool) -> bool:
        """Return whether the installation in that folder holds code of this one. In doubt, a direct dependant does."""
        for path, elf in _elf_files(dependant):
            if self._has_only_headers:
                return is_direct
            symbols = [*symbols_of(elf, FULL), *symbols_of(elf, DYNAMIC)]
            if any(each.is_defined and each.is_function and each.name in self._static_functions for each in symbols):
                return True
            is_stripped = not any(elf.iter_sections(FULL))
            if is_direct and is_stripped and not self._loaded_by(path, Linkage.of(elf)):
                return True
        return not self._static_functions.isdisjoint(_functions_in_archives(dependant))

    @cached_property
    def _static_functions(self) -> set[str]:
        return _functions_in_archives(self._folder) - {"main"}

    @cached_property
    def _has_only_headers(self) -> bool:
        return any(self._folder.glob("include/*")) and not (self._public or self._static_functions)

    @cached_property
    def _public(self) -> list[str]:
        """Return the shared libraries that a linker would find, each by the name under which it is loaded."""
        names = set()
        for path in (each for folder in _LIBRARY_FOLDERS for each in self._folder.glob(f"{folder}/*.so*")):
            if path.is_file() and is_elf(path):
                loaded = path.with_name(Path(Linkage.read(path).soname or path.name).name)
                if loaded.is_file():
                    names.add(str(loaded.relative_to(self._folder)))
        return sorted(names)

    def _loaded_by(self, path: Path, linkage: Linkage) -> list[str]:
        """Return those of this installation's libraries that the loader would give the file."""
        origin = str(path.parent)
        folders = [Path(each.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)) for each in linkage.search_path]
        # Failing its own search path, it has that of the program which loads it.
        folders += [self._known_as / folder for folder in _LIBRARY_FOLDERS]
        loaded = []
        for name in linkage.needed:
            for candidate in (Path(os.path.normpath(folder / name)) for folder in folders):
                own = self._own_name(candidate)
                if own and (self._folder / own).is_file():
                    loaded.append(own)
                    break
                if not own and os.access(candidate, os.F_OK):
                    break
        return loaded

    def _own_name(self, path: Path) -> str | None:
        """Return the path within the installation, if it leads there. Some linkers record a root's real path."""
        for top in (self._known_as, self._known_as.resolve()):
            if path.is_relative_to(top):
                return str(path.relative_to(top))
        return None


def _elf_files(top: Path) -> Iterator[tuple[Path, ElfFile]]:
    for path in sorted(Path(folder, name) for folder, _, names in os.walk(top) for name in names):
        if not path.is_symlink() and path.is_file() and is_elf(path):
            with path.open("rb") as file:
                try:
                    elf = ElfFile(file)
                    Linkage.of(elf)
                except ELFError:
                    continue  # No loader would take it either.
                yield path, elf


def _exports_of(path: Path) -> set[str]:
    exports = set()
    with path.open("rb") as file, contextlib.suppress(ELFError):
        for symbol in symbols_of(ElfFile(file), DYNAMIC):
            if symbol.is_defined and not symbol.is_local:
                exports.add(symbol.full_name)
                if symbol.is_default_version:
                    exports.add(symbol.name)
    return exports


def _imports_of(elf: ElfFile, is_program: bool) -> set[str]:
    imports = set()
    for symbol in symbols_of(elf, DYNAMIC):
        # A program defines the libraries' variables that it uses, and the loader fills them from the library's.
        is_copied_variable = is_program and not (symbol.is_function or symbol.is_local)
        if (is_copied_variable or not symbol.is_defined) and not symbol.is_weak:
            imports.add(symbol.full_name)
    return imports


def _functions_in_archives(top: Path) -> set[str]:
    """Return the functions that the static libraries in a folder define, and that no other code would."""
    names = set()
    for path in (each for each in top.rglob("*.a") if each.is_file() and not each.is_symlink()):
        for member in (each for each in archive_members(path) if each.startswith(ELF_MAGIC)):
            with contextlib.suppress(ELFError):
                for symbol in symbols_of(ElfFile(io.BytesIO(member)), FULL):
                    if symbol.is_defined and symbol.is_function and not (symbol.is_weak or symbol.is_local):
                        names.add(symbol.name)
    return names
