"""`archstack site`, and `archstack new`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.options import AcceptedLicences, Root
from archstack.errors import InputError
from archstack.model.repository import REPO_VARIABLE, site_repository
from archstack.model.targets import build_family
from archstack.plumbing.console import say
from archstack.stack.layout import Stack

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Connect a stack to the site's GPU drivers, MPI and CUDA, and pin its base.",
)


@app.command()
def link_drivers(
    folders: Annotated[
        list[Path] | None, typer.Option("--from", metavar="DIR", help="Look here instead of asking ldconfig.")
    ] = None,
    root: Root = None,
) -> None:
    """Link this node's GPU driver libraries into the stack. Repeat it after each driver update."""
    from archstack.site import drivers

    for folder, names in drivers.link_drivers(_existing_stack(root), folders or []).items():
        print(f"{folder}: {' '.join(names)}")


@app.command()
def inject_mpi(
    location: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="The MPI's prefix, or its libmpi.so.")
    ] = None,
    launcher: Annotated[Path | None, typer.Option(metavar="FILE", help="Its mpirun, if not in its bin/.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Go back to the stack's own MPI.")] = False,
    root: Root = None,
    no_wrap: Annotated[bool, typer.Option("--no-wrap", help="Leave MPItrampoline's programs as they are.")] = False,
) -> None:
    """Run the stack's programs on the site's MPI: all if it has the same ABI, else those built on MPItrampoline."""
    from archstack.site import mpi, mpiwrapper

    if remove == (location is not None):
        raise InputError("Give either the path of an MPI, or --remove.")
    if location is None:
        mpi.remove_injected_mpi(_existing_stack(root))
        print("The stack's programs use the stack's own MPI.")
        return
    stack = _existing_stack(root)
    if not no_wrap and mpiwrapper.source_in(stack):
        library, launcher = mpi.wrap_mpi(stack, location, launcher)
        print(f"MPItrampoline's programs now use {library}, started by {launcher}.")
        if not mpi.can_replace_own_mpi(stack, location):
            print("The stack's other programs need another ABI, and are unchanged.")
            return
    library, launcher = mpi.inject_mpi(stack, location, launcher)
    print(f"The stack's programs now use {library}, and mpirun is {launcher}.")


@app.command()
def install_cuda(accept_eula_for: AcceptedLicences = None, root: Root = None) -> None:
    """Add the parts of CUDA that a published stack may not carry. Only compiling needs them."""
    from archstack.site import cuda

    if "cuda" not in [name.lower() for name in accept_eula_for or []]:
        raise InputError(
            "CUDA has a licence: the LICENSE in its installation. To accept it, add --accept-eula-for CUDA."
        )
    for module in cuda.install_cuda(_existing_stack(root)):
        print(f"{module} is complete.")


@app.command()
def lock_base(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODULE]...", help="Software or modules of the base, such as OpenSSL/3."),
    ] = None,
    generation: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One of EasyBuild's generations. With no module, all of its base."),
    ] = None,
    version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="conda-forge's version, to install under the module's name.")
    ] = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="The CPU family. Default: this host's.")] = None,
    root: Root = None,
) -> None:
    """Pin conda-forge's present builds of base modules, or a base for another generation, in your repository."""
    from archstack.site.lock_base import lock

    repository = site_repository()
    if not repository:
        raise InputError("Name the repository that is to get the recipes with --repo. `archstack new DIR` starts one.")
    if not (names or generation):
        raise InputError("Name a module of the base, such as OpenSSL/3, or a generation with --generation.")
    changed = lock(repository, family or build_family(), names or [], generation, version)
    for path in changed:
        print(path)
    if not changed:
        say("Nothing has changed: conda-forge has no other builds than those that are pinned.")


def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or an empty folder, or a fresh git clone.")],
    root: Root = None,
) -> None:
    """Start a repository of your own, with a recipe, a check, a hook and the bot's settings."""
    from archstack.site.new_repository import write_repository

    # Any other repository that is in use has no part in this.
    os.environ.pop(REPO_VARIABLE, None)
    for path in write_repository(folder, Stack.locate(root).version):
        print(path)
    say(f"Next: archstack build --repo {shlex.quote(str(folder))}")


def _existing_stack(root: str | None) -> Stack:
    stack = Stack.locate(root)
    if not stack.prefix.is_dir():
        raise InputError(f"There is no stack in {stack.root}. Name it with --root or ARCHSTACK_ROOT.")
    return stack
