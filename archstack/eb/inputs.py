"""The files that decide what a recipe installs."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from easybuild.framework.easyconfig.easyconfig import EasyConfig, get_easyblock_class, resolve_template

from archstack.eb import known_problems
from archstack.model import resources


def input_files(easyconfig: EasyConfig) -> dict[str, list[str]]:
    """Return the recipe's input files, by group.

    Downloads are not among them: the recipe, or its checksums.json, pins their content.
    """
    folder = Path(easyconfig.path).parent
    patches = [*easyconfig["patches"], *easyconfig["postinstallpatches"], *_of_parts(easyconfig, "patches")]
    # Some names, such as that of CUDA's installer, are completed only by the easyblock.
    own = resolve_template(easyconfig.get_ref("sources"), easyconfig.template_values, expect_resolved=False)
    sources = _beside(folder, [*own, *_of_parts(easyconfig, "sources"), "checksums.json"])
    if bundled := easyconfig.get("bundled_source"):
        sources.append(str(resources.BENCHMARKS / bundled))
    easyblock = get_easyblock_class(easyconfig["easyblock"], name=easyconfig.name)
    # The module repeats them when it is loaded.
    problems = [str(problem.path) for problem in known_problems.of(easyconfig)]
    files = {"recipe": [easyconfig.path], "patches": _beside(folder, patches), "sources": sources}
    files["easyblock"] = _class_files(easyblock) + _class_files(type(easyconfig.toolchain))
    if problems:
        files["known problems"] = problems
    return files


def _of_parts(easyconfig: EasyConfig, kind: str) -> Iterator[Any]:
    """Yield the sources or patches of a recipe's extensions, and of a bundle's components."""
    parts = [part for key in ("exts_list", "components") if key in easyconfig for part in easyconfig.get_ref(key)]
    for name, version, options in (part for part in parts if not isinstance(part, str) and len(part) == 3):
        listed = options.get(kind, [])
        templates = {"name": name, "namelower": name.lower(), "version": version}
        yield from resolve_template(listed if isinstance(listed, list) else [listed], templates, expect_resolved=False)


def _beside(folder: Path, entries: list[Any]) -> list[str]:
    """Return the paths that these sources or patches would have in the folder.

    EasyBuild names a file by a string, by a tuple that starts with one, or by a dictionary.
    """
    paths = []
    for entry in entries:
        if isinstance(entry, dict):
            entry = entry.get("filename") or entry["name"]
        paths.append(folder / (entry if isinstance(entry, str) else entry[0]))
    # Also those that are not there, so that it is noticed when they appear.
    return list(map(str, paths))


def _class_files(cls: type) -> list[str]:
    """Return the files that define an easyblock or a toolchain.

    The framework's base classes are left out, or every EasyBuild release would rebuild the whole stack.
    """
    own = (base for base in cls.__mro__ if base.__module__.startswith(("easybuild.easyblocks", "easybuild.toolchains")))
    files = {Path(inspect.getfile(base)).resolve() for base in own}
    # An easyblock keeps its scripts and check programs in a folder beside it.
    files |= {folder for file in files if (folder := file.with_suffix(".d")).is_dir()}
    # The toolchain GCC is made of two files named gcc.py.
    return [str(path) for path in sorted(files, key=lambda path: (path.name, path.parent.name))]
