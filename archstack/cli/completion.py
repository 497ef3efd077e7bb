"""What a shell offers for the values of arguments and options."""

import typer

from archstack.errors import ArchstackError
from archstack.model.repository import software_of
from archstack.model.targets import ACCELERATORS, CPUS
from archstack.stack.layout import Stack


def recipe_names(incomplete: str) -> list[str]:
    from archstack.build.lookup import easystacks
    from archstack.model.repository import own_easyconfigs

    names = [*easystacks(), *sorted({software_of(path) for path in own_easyconfigs()})]
    return [name for name in names if name.startswith(incomplete)]


def software_names(incomplete: str) -> list[str]:
    from archstack.build.lookup import software_folders

    return sorted({*recipe_names(incomplete), *(name for name in software_folders() if name.startswith(incomplete))})


def installed_names(context: typer.Context, incomplete: str) -> list[str]:
    """Offer the modules of the stack that the command line names so far."""
    to = context.params.get("to")
    try:
        stack = Stack.locate(to.replace("cvmfs:", "/cvmfs/") if to else context.params.get("root"))
        modules = {module for tree in stack.installed_trees() for module in tree.installed_modules()}
    except (ArchstackError, OSError):
        return []
    return sorted(module for module in modules if module.startswith(incomplete))


def target_names(incomplete: str) -> list[str]:
    paths = [*(cpu.path for cpu in CPUS), *(accelerator.path for accelerator in ACCELERATORS)]
    names = dict.fromkeys([*(path.rpartition("/")[2] for path in paths), *(cpu.path for cpu in CPUS)])
    return [name for name in names if name.startswith(incomplete)]
