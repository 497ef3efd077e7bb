"""Write a stack's init folder, with the copy of our recipes, hooks and settings that archstack-extend builds with."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from archstack.eb import configuration, repository_copy
from archstack.model import resources
from archstack.model.repository import (
    SETTINGS_FILE,
    ModuleRules,
    Repository,
    bundled_module_rules,
    read_repository,
    site_repository,
)
from archstack.stack import base, module_rules
from archstack.stack.initfiles import Files, are_current, names_in, write_init_files
from archstack.stack.layout import Stack, Tree

PACKAGES_OF_HOOKS = ("archstack", "archspec", "filelock")


def write_init(stack: Stack, trees: Iterable[Tree] | None = None) -> None:
    """Bring the stack's init files up to date, and Lmod's caches of those trees or of all."""
    write_init_files(stack, _easybuild_files(stack), trees)


def init_is_current(stack: Stack) -> bool:
    return are_current(stack, _easybuild_files(stack))


def _easybuild_files(stack: Stack) -> Files:
    folders = [resources.SHARE / name for name in resources.RECIPE_FOLDERS]
    folders += [Path(spec.origin).parent for name in PACKAGES_OF_HOOKS if (spec := find_spec(name)) and spec.origin]
    for folder in folders:
        for name in names_in(folder):
            relative = f"{folder.name}/{name}"
            if not relative.startswith(("archstack/share/", "archspec/json/tests/")):
                yield f"easybuild/{relative}", (folder / name).read_bytes()
    repository = site_repository()
    copied = _copied(stack, repository)
    # An earlier release may have copied more.
    if source := repository or copied:
        for path, content in repository_copy.files_of(source, is_copy=repository is None):
            yield stack.repository_copy.name / path, content
    yield from module_rules.init_files(stack, copied.module_rules if copied else ModuleRules(), bundled_module_rules())
    places = {name: f"{{{name}}}" for name in ("share", "root", "work", "prefix", "target", "family")}
    settings = configuration.settings(**places, base=base.chosen_base(stack), repository=copied, version=stack.version)
    rows = (
        [name, value, "user" if name in configuration.USER_CHOICES else "stack"]
        for name, value in settings.items()
        if value
    )
    yield "easybuild/settings.tsv", "".join("\t".join(row) + "\n" for row in rows)


def _copied(stack: Stack, repository: Repository | None) -> Repository | None:
    """Return the stack's copy of the repository. A command that is given none keeps the copy that is there."""
    folder = stack.repository_copy
    if repository is None:
        return read_repository(folder) if (folder / SETTINGS_FILE).exists() else None
    hooks = tuple(folder / path.relative_to(repository.folder) for path in repository.hooks)
    return replace(repository, folder=folder, hooks=hooks)
