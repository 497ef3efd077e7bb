"""The one order in which recipes are looked for, whatever a command names. docs/guides/repository.md states it."""

from dataclasses import replace
from pathlib import Path

from archstack.build.easystack import Request
from archstack.build.failed import failed_builds
from archstack.build.names import requests_for
from archstack.eb import configuration
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import file_name_of, find_recipe, site_repository
from archstack.model.targets import build_family
from archstack.stack.base import DEFAULT_GENERATION, base_of
from archstack.stack.installed import spellings_of
from archstack.stack.layout import Stack
from archstack.stack.records import Record

_FOLDER_OPTIONS = ("--robot=", "--robot-paths=")


def folders_in(options: tuple[str, ...]) -> list[Path]:
    """Return the folders of recipes that eb options bring."""
    lists = (option.partition("=")[2] for option in options if option.startswith(_FOLDER_OPTIONS))
    return [Path(folder).absolute() for listed in lists for folder in listed.replace(",", ":").split(":") if folder]


def with_one_order(requests: list[Request]) -> list[Request]:
    """Give every request the folders that any of them brings, so that all find the same file for a dependency."""
    # An entry's own list keeps its order. The lists are sorted, so the order of the arguments does not count.
    lists = sorted(tuple(folders_in(options)) for options in {request.options for request in requests})
    folders = dict.fromkeys(str(folder) for listed in lists for folder in listed)
    if not folders:
        return requests
    shared = (f"--robot={':'.join(folders)}", "--ignore-index")
    replaced = (*_FOLDER_OPTIONS, "--ignore-index")
    return [
        replace(request, options=(*(each for each in request.options if not each.startswith(replaced)), *shared))
        for request in requests
    ]


def usual_folders(stack: Stack) -> list[Path]:
    """Return the folders that every command looks in, after those that its arguments bring."""
    ours = configuration.recipe_folders(str(resources.SHARE), base_of(stack), build_family(), site_repository())
    return [*map(Path, [*ours, *configuration.users_recipe_folders()]), *resources.easybuilds_recipe_folders()]


def installed_requests(stack: Stack) -> dict[str, Request]:
    """Map each installed module, and each that an overlay has hidden, to its recipe, where that can be found."""
    folders, found = usual_folders(stack), {}
    for tree in stack.installed_trees():
        for module in (each for each in (*tree.installed_modules(), *tree.hidden_modules()) if each not in found):
            record = Record.load(tree, module) or Record.read(tree.hidden_record_file(module))
            name = file_name_of(module)
            if record and record.recipe_file and Path(record.recipe_file).is_file():
                found[module] = Request.for_file(record.recipe_file, Path())
            elif find_recipe(name, folders):
                found[module] = Request(name)
    return found


def requests_in(stack: Stack, name: str, generation: str = DEFAULT_GENERATION) -> list[Request]:
    """Return the recipes that a name stands for. It may also be one that the stack was once given by its path."""
    try:
        return requests_for(name, generation)
    except InputError:
        wanted = name.lower()
        failures = failed_builds(stack).values()
        files = {each.module: each.recipe_file for each in failures if wanted in spellings_of(each.module)}
        for tree in stack.installed_trees():
            for module in (each for each in tree.installed_modules() if wanted in spellings_of(each)):
                if (record := Record.load(tree, module)) and record.recipe_file:
                    files.setdefault(module, record.recipe_file)
        requests = [Request.for_file(file, Path()) for file in files.values() if Path(file).is_file()]
        if len(requests) != 1:
            raise
        return requests
