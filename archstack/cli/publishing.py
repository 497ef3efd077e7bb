"""`archstack pack`, `publish`, `rollback`, `promote`, `export` and `cvmfs-client`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.options import AsJson, OneTarget, Root, chosen_target, print_json
from archstack.errors import ArchstackError, InputError, explained
from archstack.model.naming import checked_version
from archstack.plumbing.console import say
from archstack.publishing import DEFAULT_MAX_GIB
from archstack.stack.layout import Stack

if TYPE_CHECKING:
    from archstack.binaries.mirror import Mirror
    from archstack.publishing.changes import Change
    from archstack.publishing.destination import Destination, Outcome


To = Annotated[str, typer.Option("--to", metavar="DEST", help="A directory, or cvmfs:REPOSITORY.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the change.")]
MaxGib = Annotated[float, typer.Option(min=0, metavar="N", help="The most that one tarball may unpack to.")]
Wait = Annotated[int, typer.Option(min=0, metavar="SECONDS", help="For another publisher.")]
AllowedSigners = Annotated[Path, typer.Option(metavar="FILE", help="In OpenSSH's format: NAME PUBLIC-KEY.")]
ClosedToOutsiders = Annotated[
    bool,
    typer.Option("--closed-to-outsiders", help="Declare that only this site can read it, so that it may hold more."),
]
MirrorsKey = Annotated[Path | None, typer.Option("--key", metavar="FILE", help="For a mirror: the key that signs.")]
MirrorsSigners = Annotated[Path | None, typer.Option("--allowed-signers", metavar="FILE", help="For a mirror.")]
AcceptedReplacements = Annotated[
    list[str] | None,
    typer.Option(metavar="MODULE", help="Declare this module compatible with the build that others were built on."),
]


def pack(
    key: Annotated[Path, typer.Option(metavar="FILE", help="The OpenSSH private key that signs.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the tarballs.")],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only this software or module.")
    ] = None,
    target: OneTarget = None,
    for_site: Annotated[
        bool, typer.Option("--for-site", help="Also pack what is only for this site or for a group, apart and marked.")
    ] = False,
    accept_rehearsed: Annotated[
        bool, typer.Option("--accept-rehearsed", help="Also pack builds of other sources than their recipes pin.")
    ] = False,
    max_gib: MaxGib = DEFAULT_MAX_GIB,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Write signed tarballs of a target's trees, of common and of the init files. In an overlay, only what is new."""
    from archstack.publishing import signing
    from archstack.publishing.overlay import NEW_FILES_VARIABLE
    from archstack.publishing.pack import pack_target

    stack = Stack.locate(root)
    signing.sign(b"Does this key work?", key)
    new_files = None
    if folder := os.environ.get(NEW_FILES_VARIABLE):
        new_files = Path(folder)
    try:
        selection, tarballs = pack_target(
            stack, chosen_target(stack, target), names or [], new_files, out, key, max_gib, for_site, accept_rehearsed
        )
    except OSError as error:
        raise ArchstackError(f"Nothing was packed. {explained(error, out)}") from error
    for line in selection.left_out:
        say(f"left out {line}")
    for module, lines in selection.findings.items():
        say("\n  ".join([f"warning: the audit of {module} has findings:", *lines]))
    for module, parts in selection.site_only.items():
        say(f"note: {module} works only at this site, because it is built on {', '.join(parts)}.")
    if as_json:
        print_json(
            {"tarballs": list(map(str, tarballs)), "left_out": selection.left_out, "site_only": selection.site_only}
        )
    elif tarballs:
        print(*tarballs, sep="\n")
    else:
        say("There is nothing new to pack.")


def publish(
    paths: Annotated[list[Path], typer.Argument(metavar="TARBALL...", help="With their metadata beside them.")],
    to: To,
    allowed_signers: AllowedSigners,
    prefix: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where users see a directory, if not at its own path.")
    ] = None,
    dry_run: DryRun = False,
    max_gib: MaxGib = DEFAULT_MAX_GIB,
    wait: Wait = 600,
    root: Root = None,
    as_json: AsJson = False,
    accept_replacement: AcceptedReplacements = None,
    closed_to_outsiders: ClosedToOutsiders = False,
) -> None:
    """Verify tarballs, and publish all of them as one revision, or none."""
    from archstack.publishing.destination import Outcome
    from archstack.publishing.tarballs import verified_tarballs

    destination, accepted = destination_named(to, prefix, wait, root, closed_to_outsiders), accept_replacement or []
    tarballs = verified_tarballs(paths, allowed_signers, max_gib)
    if dry_run:
        destination.refresh()
        outcome = Outcome(destination.published.head["number"], destination.plan(tarballs, accepted))
    else:
        outcome = destination.publish(tarballs, accepted)
    show_outcome(outcome, to, dry_run, as_json)
    if live := destination.published.live_version:
        for version in sorted({change.place.version for change in outcome.changes} - {live}):
            say(f"note: users still get {live}. `archstack promote {version} --to {to}` gives them {version}.")


def rollback(
    to: To,
    revision: Annotated[int | None, typer.Argument(metavar="[REVISION]", help="Default: the one before.")] = None,
    dry_run: DryRun = False,
    wait: Wait = 600,
    root: Root = None,
    as_json: AsJson = False,
    accept_replacement: AcceptedReplacements = None,
    key: MirrorsKey = None,
    allowed_signers: MirrorsSigners = None,
) -> None:
    """Return a published stack or a mirror to an earlier revision. Run it again to go further back."""
    if mirror := _mirror_at(to, key, allowed_signers, wait):
        show_outcome(mirror.roll_back(revision, dry_run), to, dry_run, as_json)
        return
    destination = destination_named(to, None, wait, root)
    show_outcome(destination.roll_back(revision, dry_run, accept_replacement or []), to, dry_run, as_json)


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION", help="One that is built, or published.")],
    to: Annotated[
        str | None, typer.Option("--to", metavar="DEST", help="In this published stack or mirror, and not in the root.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if some hosts would find no tree, or no Lmod.")] = False,
    dry_run: DryRun = False,
    wait: Wait = 600,
    root: Root = None,
    as_json: AsJson = False,
    key: MirrorsKey = None,
    allowed_signers: MirrorsSigners = None,
) -> None:
    """Make a version the one that users get. To undo that, promote the previous one."""
    from archstack.stack.promotion import promote_in_root

    version = checked_version(version.strip())
    if to is None:
        stack = Stack(Stack.locate(root).root, version)
        previous, revision = stack.live_version, None
        promote_in_root(stack, force, dry_run, say)
    elif mirror := _mirror_at(to, key, allowed_signers, wait):
        previous, revision = mirror.promote(version, dry_run)
    else:
        destination = destination_named(to, None, wait, root)
        destination.refresh()
        previous = destination.published.live_version
        revision = destination.promote(version, force, dry_run).revision
    if as_json:
        print_json({"version": version, "previous": previous, "revision": revision, "dry_run": dry_run})
    elif previous == version:
        print(f"Users already get {version}.")
    elif dry_run:
        print(f"Users would get {version}. Nothing was changed.")
    else:
        undo = ""
        if previous:
            undo = f" To undo this, promote {previous}."
        print(f"Users get {version} from their next login.{undo}")


def export(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="The SquashFS file to write.")],
    target: OneTarget = None,
    root: Root = None,
    closed_to_outsiders: ClosedToOutsiders = False,
) -> None:
    """Write one target of the published stack at the root as a SquashFS image."""
    from archstack.publishing.directory import live_root
    from archstack.publishing.image import export as export_image
    from archstack.publishing.revision import STATE, Revision

    stack = Stack.locate(root)
    published = Revision(stack.root if live_root(stack.root) == stack.root else stack.root / STATE / "current")
    prefix = export_image(published, chosen_target(stack, target), image, closed_to_outsiders)
    print(f"Mount {image} at {prefix}")


def cvmfs_client(
    repository: Annotated[str, typer.Argument(metavar="REPOSITORY")],
    server: Annotated[list[str], typer.Option(metavar="URL", help="A mirror. Repeat it for each.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The repository's public key.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Such as /etc/cvmfs.")],
    proxy: Annotated[str, typer.Option(metavar="URLS", help="As CVMFS_HTTP_PROXY takes them.")] = "DIRECT",
    host_injections: Annotated[str, typer.Option(metavar="PATH", help="The site's own files.")] = "/opt/archstack",
    root: Root = None,
) -> None:
    """Write the configuration with which nodes mount a repository."""
    from archstack.plumbing.files import write_atomically
    from archstack.publishing.cvmfs_files import client_files
    from archstack.publishing.cvmfs_host import Mounts

    try:
        with key.open(errors="replace") as file:
            files = client_files(Mounts.of(repository).name, server, file.read(2**16), proxy, host_injections)
        for name, text in files.items():
            write_atomically(out / name, text)
            print(out / name)
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}. Check --key and --out.") from error


def _mirror_at(to: str, key: Path | None, allowed_signers: Path | None, wait: int) -> Mirror | None:
    """Return the mirror that --to names, if it names one."""
    folder = Path(to).expanduser().absolute()
    if not os.access(folder / "index.signed", os.F_OK):
        return None
    from archstack.binaries.mirror import Mirror

    if not (key and allowed_signers):
        raise InputError(f"{to} is a mirror, whose index must be signed again. Add --key and --allowed-signers.")
    return Mirror(folder, key, allowed_signers, say, wait)


def destination_named(to: str, prefix: str | None, wait: int, root: str | None, is_closed: bool = False) -> Destination:
    from archstack.publishing.opening import open_destination
    from archstack.stack.lmodcache import Spider
    from archstack.stack.selection import inspect_host

    if (lmod := inspect_host(Stack.locate(root)).lmod) is None:
        raise InputError(
            "Publishing needs Lmod for its caches. Install it, or name with --root a stack that has its own."
        )
    return open_destination(to, prefix, Spider(lmod), wait, say, is_closed)


def changes_as_json(changes: list[Change]) -> list[dict[str, str]]:
    return [
        {"change": each.verb, "version": each.place.version, "tree": each.place.tree, "module": each.place.module}
        for each in changes
    ]


def show_outcome(outcome: Outcome, to: str, dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "revision": outcome.revision,
                "dry_run": dry_run,
                "changes": changes_as_json(outcome.changes),
                "promoted": outcome.promoted,
            }
        )
        return
    version = None
    for change in sorted(outcome.changes, key=lambda change: change.place.version):
        if change.place.version != version:
            version = change.place.version
            say(f"In version {version}:")
        is_accepted = change.after and change.after.stands_in_for
        if is_accepted:
            print(f"{change.verb:8} {change.place}, declared compatible with an earlier build")
        else:
            print(f"{change.verb:8} {change.place}")
    if outcome.promoted:
        print(f"promote  {outcome.promoted}")
    if dry_run:
        print(f"This was a dry run, so {to} is still at revision {outcome.revision}.")
    else:
        print(f"{to} is at revision {outcome.revision}.")
