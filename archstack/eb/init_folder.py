"""Write a stack's init folder, with the copy of our recipes, hooks and settings that archstack-extend builds with."""

from importlib.util import find_spec
from pathlib import Path

from archstack.eb import configuration
from archstack.model import resources
from archstack.stack import base
from archstack.stack.initfiles import Files, files_in, write_init_files
from archstack.stack.layout import Stack

# With a copy of these in the stack, archstack-extend needs only EasyBuild, and no installed archstack.
RECIPE_FOLDERS = ("base", "benchmarks", "easyblocks", "easyconfigs", "hooks", "init", "toolchains")
PACKAGES_OF_HOOKS = ("archstack", "archspec", "filelock")


def write_init(stack: Stack) -> None:
    """Bring the stack's init files and Lmod's caches up to date."""
    write_init_files(stack, _easybuild_files(stack))


def _easybuild_files(stack: Stack) -> Files:
    folders = [resources.SHARE / name for name in RECIPE_FOLDERS]
    folders += [Path(spec.origin).parent for name in PACKAGES_OF_HOOKS if (spec := find_spec(name)) and spec.origin]
    for folder in folders:
        for path in files_in(folder):
            relative = path.relative_to(folder.parent)
            if not relative.as_posix().startswith(("archstack/share/", "archspec/json/tests/")):
                yield "easybuild" / relative, path.read_bytes()
    places = {name: f"{{{name}}}" for name in ("share", "root", "work", "prefix", "target", "family")}
    settings = configuration.settings(**places, base=base.chosen_base(stack))
    rows = (
        [name, value, "user" if name in configuration.USER_CHOICES else "stack"] for name, value in settings.items()
    )
    yield "easybuild/settings.tsv", "".join("\t".join(row) + "\n" for row in rows)
