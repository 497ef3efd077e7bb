"""The files that decide what a recipe installs."""

import contextlib
import inspect
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from easybuild.framework.easyconfig.easyconfig import EasyConfig, get_easyblock_class, letter_dir_for, resolve_template
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option

from archstack.eb import known_problems
from archstack.model import resources
from archstack.stack.digests import ELSEWHERE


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
    if elsewhere := _found_elsewhere(easyconfig, [*files["patches"], *sources]):
        files[ELSEWHERE] = elsewhere
    if of_parts := sorted(
        {path for cls in _easyblocks_of_parts(easyconfig) for path in _class_files(cls)} - {*files["easyblock"]},
        key=lambda path: Path(path).parts[::-1],
    ):
        files["easyblocks of parts"] = of_parts
    if problems:
        files["known problems"] = problems
    return files


def _found_elsewhere(easyconfig: EasyConfig, beside: list[str]) -> list[str]:
    """Return the files that are not beside the recipe, and that EasyBuild would find in another folder of recipes."""
    own, name = Path(easyconfig.path).parent, easyconfig.name
    moved = {
        each.get("name") or each.get("filename"): each.get("alt_location")
        for each in [*easyconfig["patches"], *_of_parts(easyconfig, "patches")]
        if isinstance(each, dict)
    }
    folders = [*(build_option("robot_path") or ()), *resources.easybuilds_recipe_folders()]
    found: list[str] = []
    for path in (Path(path) for path in beside if not os.access(path, os.F_OK)):
        if path.parent == own and path.name != "checksums.json":
            location = moved.get(path.name) or name
            places = (f"{letter_dir_for(location)}/{location}", location, ".")
            candidates = (f"{folder}/{place}/{path.name}" for folder in folders for place in places)
            found += islice(filter(os.path.isfile, candidates), 1)
    return list(map(os.path.normpath, found))


def parts_by_default(easyconfig: EasyConfig) -> dict[str, list[Any]]:
    """Return a recipe's extensions and a bundle's components, each by the parameter that names their easyblock."""
    parts = {"exts_defaultclass": easyconfig.get_ref("exts_list")}
    # Intel's and AMD's easyblocks have `components` too, with another meaning.
    if "default_easyblock" in easyconfig:
        parts["default_easyblock"] = easyconfig.get_ref("components")
    return parts


def _easyblocks_of_parts(easyconfig: EasyConfig) -> Iterator[type]:
    """Yield the easyblocks that a recipe's extensions and a bundle's components are installed with."""
    for default, parts in parts_by_default(easyconfig).items():
        for part in (part for part in parts if not isinstance(part, str)):
            options = part[2] if len(part) == 3 else {}
            named = options.get("easyblock") or easyconfig["exts_classmap"].get(part[0])
            with contextlib.suppress(EasyBuildError):
                found = get_easyblock_class(
                    named, part[0], error_on_failed_import=False, error_on_missing_easyblock=False
                )
                if found or isinstance(easyconfig[default], str):
                    yield found or get_easyblock_class(easyconfig[default])


def _of_parts(easyconfig: EasyConfig, kind: str) -> Iterator[Any]:
    """Yield the sources or patches of a recipe's extensions, and of a bundle's components."""
    parts = [part for listed in parts_by_default(easyconfig).values() for part in listed]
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
