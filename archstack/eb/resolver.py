"""Have EasyBuild parse easyconfigs and find their dependencies.

This is a program of its own, because EasyBuild's configuration is global to a process.
It reads the names of the easyconfigs as JSON on standard input, and its arguments are the result file and eb options.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from easybuild.framework.easyconfig.easyconfig import process_easyconfig
from easybuild.framework.easyconfig.tools import det_easyconfig_paths
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option
from easybuild.tools.version import VERSION

from archstack.eb import compilers, inputs, known_problems, placement, site_software
from archstack.eb.patches import configure_easybuild
from archstack.eb.recipe import Recipe
from archstack.eb.sources import checking, provenance
from archstack.errors import InputError, did_you_mean
from archstack.model.repository import find_recipe, own_easyconfigs
from archstack.stack.digests import digests_of

# EasyBuild's easyblocks ask for these, where its recipes do not say so.
LICENCES_OF_EASYBLOCKS = {"CUDA": "https://docs.nvidia.com/cuda/eula/index.html"}


def locate(name: str) -> str:
    # EasyBuild would walk every folder that has no index, which may be a home directory.
    if name.startswith("/") and os.access(name, os.F_OK):
        return os.path.normpath(name)
    if found := find_recipe(name, map(Path, build_option("robot_path"))):
        return str(found)
    try:
        return str(det_easyconfig_paths([name])[0])
    except EasyBuildError as error:
        suggestion = did_you_mean(name, [path.name for path in own_easyconfigs()])
        raise InputError(f"No easyconfig {name!r}.{suggestion} `archstack search WORD` finds others.") from error


def describe(path: str, known: dict[str, Recipe]) -> Recipe:
    """Add the recipe to `known`, after everything that it needs."""
    if path not in known:
        easyconfig = process_easyconfig(path)[0]["ec"]
        dependencies = placement.dependency_files(easyconfig)
        for module, file in dependencies.items():
            if not file:
                raise InputError(f"{Path(path).name} needs {module}, which has no easyconfig. Add one beside it.")
            describe(file, known)
        files = inputs.input_files(easyconfig)
        known[path] = Recipe(
            module=easyconfig.full_mod_name,
            path=path,
            dependencies=list(dependencies),
            compiler=compilers.compiler_of(easyconfig),
            support=placement.support_of(easyconfig),
            licence_to_accept=easyconfig["licence_to_accept"] or LICENCES_OF_EASYBLOCKS.get(easyconfig.name),
            input_files=files,
            digests=digests_of(files),
            has_parts=any(inputs.parts_by_default(easyconfig).values()),
            known_problems=[problem.text for problem in known_problems.of(easyconfig)],
            easybuild_version=str(VERSION),
            prebuilt_by=provenance.prebuilt_by(easyconfig),
            has_source_needs=checking.has_something_to_check(easyconfig),
            external_modules=site_software.external_modules(easyconfig),
        )
    return known[path]


def _refuse_rivals(recipes: list[Recipe]) -> None:
    first: dict[str, Recipe] = {}
    for recipe in recipes:
        first.setdefault(recipe.module, recipe).refuse_rival(recipe)


def _resolve(names: list[str]) -> dict[str, object]:
    """Describe each named recipe. One that cannot be described is listed under "problems", with the cause."""
    known: dict[str, Recipe] = {}
    named, problems = [], {}
    for name in names:
        try:
            named.append(describe(locate(name), known))
        except RecursionError:
            problems[name] = f"The dependencies of {name} form a cycle, or a chain of hundreds. Break it."
        except (EasyBuildError, InputError) as error:
            problems[name] = str(error)
        # A recipe, and the easyblock that it names, may raise anything.
        except Exception as error:
            problems[name] = f"EasyBuild failed on {name}: {error!r}. Try it with `archstack eb --dry-run`."
    _refuse_rivals(named)
    recipes = [asdict(recipe) for recipe in known.values()]
    return {"requested": [recipe.module for recipe in named], "recipes": recipes, "problems": problems}


def main() -> None:
    result_file, *options = sys.argv[1:]
    names = json.load(sys.stdin)
    try:
        configure_easybuild(options)
        result = _resolve(names)
    except (EasyBuildError, InputError) as error:
        result = {"error": str(error)}
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
