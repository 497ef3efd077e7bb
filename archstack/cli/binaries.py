"""`archstack mirror`, `pull`, `run` and `catalogue`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from archstack.cli.completion import installed_names
from archstack.cli.options import AsJson, Root, Targets, chosen_targets, existing_stack, print_json
from archstack.cli.publishing import (
    AcceptedReplacements,
    AllowedSigners,
    ClosedToOutsiders,
    DryRun,
    MaxGib,
    Wait,
    changes_as_json,
    show_outcome,
)
from archstack.errors import InputError, Interrupted
from archstack.plumbing.console import in_units, say
from archstack.publishing import DEFAULT_MAX_GIB
from archstack.stack.layout import INIT, Stack, named_version

# Options after the command are that command's.
PASS_THROUGH = {"allow_interspersed_args": False}


def mirror(
    to: Annotated[Path, typer.Option("--to", metavar="DIR", help="The folder that a web server will serve.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The OpenSSH private key that signs the index.")],
    allowed_signers: AllowedSigners,
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[TARBALL]...", help="Those of `pack`.")] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="MODULE", help="Take this module out of every tree of the live version.")
    ] = None,
    dry_run: DryRun = False,
    max_gib: MaxGib = DEFAULT_MAX_GIB,
    wait: Wait = 600,
    accept_replacement: AcceptedReplacements = None,
    closed_to_outsiders: ClosedToOutsiders = False,
    valid_days: Annotated[
        int | None,
        typer.Option(min=1, max=36500, metavar="N", help="How long `pull` trusts its index. Default: a year."),
    ] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Verify tarballs, and add them to a signed folder from which others can pull. It includes a catalogue."""
    from archstack.binaries.mirror import Mirror
    from archstack.publishing import signing
    from archstack.publishing.tarballs import verified_tarballs
    from archstack.stack.graph import module_named

    signing.sign(b"Does this key work?", key)
    folder = Mirror(to.expanduser().absolute(), key, allowed_signers, say, wait, closed_to_outsiders, valid_days)
    tarballs = verified_tarballs(paths or [], allowed_signers, max_gib)
    removed = []
    if remove:
        index, contents = folder.read()
        version = named_version() or (index.live_version if index else "")
        places = [build.place for build in contents.builds(version) if build.place.tree != INIT]
        where, offered = f"in version {version} of the mirror", {place.module for place in places}
        unwanted = {module_named(name, offered, where, "Its index.html shows all.") for name in remove}
        removed = [place for place in places if place.module in unwanted]
    show_outcome(folder.update(tarballs, accept_replacement or [], removed, dry_run), str(to), dry_run, as_json)


def pull(
    url: Annotated[str, typer.Argument(metavar="URL", help="The address of a mirror, or its folder.")],
    allowed_signers: AllowedSigners,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Software or modules. Default: all for this host.")
    ] = None,
    target: Targets = None,
    dry_run: DryRun = False,
    max_gib: MaxGib = DEFAULT_MAX_GIB,
    wait: Wait = 600,
    accept_expired: Annotated[
        bool, typer.Option("--accept-expired", help="Use an archived mirror, whose index is no longer valid.")
    ] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Download signed builds for this host, with what they need to run, and update those that the root has."""
    from archstack.binaries.pulling import Pull
    from archstack.binaries.source import Source

    stack = Stack.locate(root)
    targets = []
    if target:
        targets = chosen_targets(stack, target)
    try:
        pulled = Pull(Source.named(url), stack.root, allowed_signers, say, max_gib, wait, accept_expired).run(
            names or [], targets, dry_run
        )
    except KeyboardInterrupt:
        raise Interrupted("Run the same command again to carry on.") from None
    if as_json:
        print_json({**vars(pulled), "dry_run": dry_run, "changes": changes_as_json(pulled.changes)})
        return
    for change in pulled.changes:
        print(f"{change.verb:8} {change.place}")
    if dry_run:
        print(f"{in_units(pulled.size)} would be downloaded.")
        return
    words = ["archstack", "run"]
    if root:
        words += ["--root", str(stack.root)]
    if Stack(stack.root).live_version != pulled.version:
        words += ["--stack-version", pulled.version]
    usage = f"source {Stack(stack.root, pulled.version).init_for_users}/bash"
    if pulled.prefix != str(stack.root):
        usage = shlex.join(words)
    print(f"Version {pulled.version} in {stack.root} is up to date. To use it: {usage}")


def run(
    context: typer.Context,
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")] = None,
    module: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Load this first.", autocompletion=installed_names)
    ] = None,
    root: Root = None,
) -> None:
    """Run a command or a shell with the root, or an exported image, at the path that it was built for."""
    from archstack.binaries.running import become

    if (umask := context.find_root().obj) is not None:
        os.umask(umask)
    become(Stack.locate(root).root, module or [], command or [])


def catalogue(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the pages.")], root: Root = None, as_json: AsJson = False
) -> None:
    """Write web pages that show a stack's users what it offers. They need no server."""
    from archstack.binaries.index import INDEX_FILE
    from archstack.catalogue import listing_of, pages
    from archstack.publishing.revision import Revision

    stack, folder = existing_stack(root), out.expanduser().absolute()
    if (folder / INDEX_FILE).exists():
        raise InputError(f"{folder} is a mirror, which writes its own catalogue. Choose another folder.")
    others = [each for each in stack.versions() if each.version != stack.version]
    # A published folder may be meant to be seen at another path.
    seen_at = Path(Revision(stack.root).head["prefix"] or stack.root)
    count = pages.write(folder, [listing_of(each, seen_at) for each in (stack, *others)], stack.version)
    if as_json:
        print_json({"page": str(folder / "index.html"), "software": count})
    else:
        print(folder / "index.html")
