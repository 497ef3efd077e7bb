"""Find which of a recipe's dependencies only its build needed, so that they can be cleaned away or left behind."""

import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock

from archstack.eb import placement
from archstack.stack.records import Record

# Up to the end of NAME/VERSION in the path of any installation.
_INSTALLATION = re.compile(rb"/software/linux/[\w/]{1,80}/software/([\w+.-]{1,200}/[\w+.-]{1,200})")


def build_only(app: EasyBlock, module_text: bytes, record_of: Callable[[str], Record | None]) -> list[str]:
    """Return the dependencies that the module does not load, and that no installed file leads to.

    A file may name the folder of one, or of what that one needs: in an RPATH, a link, a #! line or a setting.
    """
    dependencies = list(placement.dependency_files(app.cfg))
    for_building = {each["full_mod_name"] for each in app.cfg.dependencies(build_only=True)}
    for_building -= {each["full_mod_name"] for each in app.cfg.dependencies() if not each["build_only"]}
    candidates = [
        module for module in dependencies if module in for_building and f'"{module}"'.encode() not in module_text
    ]
    if not candidates:
        return []
    named = {os.fsdecode(found) for text in _texts_of(Path(app.installdir)) for found in _INSTALLATION.findall(text)}
    named.update(map(os.fsdecode, _INSTALLATION.findall(module_text)))
    named -= _folders_under([module for module in dependencies if module not in candidates], record_of)
    return [module for module in candidates if named.isdisjoint(_folders_under([module], record_of))]


def _folders_under(modules: Iterable[str], record_of: Callable[[str], Record | None]) -> set[str]:
    """Return the NAME/VERSION of the folders of those modules, and of all that they need to run."""
    found = list(modules)
    for module in found:
        if record := record_of(module):
            found += [each for each in record.runtime_dependencies if each not in found]
    return {module.replace("/.", "/") for module in found}


def _texts_of(installation: Path) -> Iterator[bytes | mmap.mmap]:
    for folder, subfolders, files in os.walk(installation):
        if Path(folder) == installation and "easybuild" in subfolders:
            subfolders.remove("easybuild")
        for path in (Path(folder, name) for name in (*subfolders, *files)):
            if path.is_symlink():
                yield bytes(path.resolve())
            elif path.is_file() and path.stat().st_size and os.access(path, os.R_OK):
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    yield content
