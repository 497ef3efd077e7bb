"""`archstack remove`, `unpublish` and `clean`. Each shows what would go, and asks first."""

from dataclasses import replace
from typing import Annotated

import typer

from archstack.cli.completion import installed_names
from archstack.cli.options import AsJson, Root, Targets, chosen_targets, confirm, existing_stack, print_json
from archstack.cli.publishing import DryRun, To, Wait, destination_named, show_outcome
from archstack.errors import InputError
from archstack.plumbing.console import in_units, say
from archstack.stack.layout import Stack, named_version
from archstack.upkeep import CleanKind

Modules = Annotated[
    list[str],
    typer.Argument(metavar="MODULE...", help="NAME/VERSION, or a NAME that has one.", autocompletion=installed_names),
]
WithDependants = Annotated[bool, typer.Option("--with-dependants", help="Also take all that needs them.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
MAX_ITEMS_SHOWN = 20


def remove(
    modules: Modules,
    target: Targets = None,
    with_dependants: WithDependants = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Remove modules from the root that they were built in: from every tree, or from those of the named targets."""
    from archstack.stack.selection import inspect_host
    from archstack.upkeep import removal

    stack = existing_stack(root)
    removal.refuse_published(stack)
    named = _named_trees(stack, target)
    trees = [tree for tree in stack.installed_trees() if not named or tree.subdir in named]
    going = removal.chosen(stack, modules, trees, with_dependants)
    sizes = {each: each.size for each in going}
    lines = [f"remove   {each} ({in_units(size)})" for each, size in sizes.items()]
    say(f"In version {stack.version}:")
    if not dry_run:
        confirm(lines, yes)
        removal.remove(stack, going, inspect_host(stack).lmod, say)
    if as_json:
        removed = [{"module": each.module, "tree": each.tree.subdir, "size": size} for each, size in sizes.items()]
        print_json({"dry_run": dry_run, "removed": removed})
        return
    print(*lines, sep="\n")
    _say_freed(sum(sizes.values()), dry_run)


def unpublish(
    modules: Modules,
    to: To,
    target: Targets = None,
    with_dependants: WithDependants = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    wait: Wait = 600,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Take modules out of a published stack, as one revision that `rollback` undoes."""
    from archstack.publishing import changes
    from archstack.publishing.destination import Outcome

    destination = destination_named(to, None, wait, root)
    destination.refresh()
    if not (version := named_version() or destination.published.live_version):
        raise InputError(f"Nothing is published in {to}. Check --to.")
    trees = _named_trees(Stack.locate(root), target)
    removed = changes.to_unpublish(destination.published, version, modules, trees, with_dependants)
    if dry_run:
        outcome = Outcome(destination.published.head["number"], destination.plan([], removed=removed))
    else:
        confirm([f"In version {version}:", *(f"remove   {place}" for place in removed)], yes)
        outcome = destination.publish([], removed=removed)
    show_outcome(outcome, to, dry_run, as_json)


def clean(
    kinds: Annotated[
        list[CleanKind] | None,
        typer.Argument(metavar="[KIND]...", help=f"Any of {', '.join(CleanKind)}. Default: the first three."),
    ] = None,
    to: Annotated[
        str | None, typer.Option("--to", metavar="DEST", help="The published directory whose old revisions go.")
    ] = None,
    archive: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also delete this source, which was not downloaded.")
    ] = None,
    older_than: Annotated[int, typer.Option(min=0, max=10**5, metavar="DAYS", help="The age of logs that go.")] = 30,
    keep_revisions: Annotated[int, typer.Option(min=0, metavar="N", help="How far `rollback` can still go.")] = 1,
    dry_run: DryRun = False,
    yes: Yes = False,
    wait: Wait = 600,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Free disk space: downloads, build folders, old logs, dependencies that nothing needs, and old revisions."""
    from archstack.stack.selection import inspect_host
    from archstack.upkeep import cleaning

    stack = Stack.locate(root) if to else existing_stack(root)
    if not to and stack.is_published:
        to = str(stack.root)
    # Users may have loaded any module, and built on it, so dependencies go only when they are named.
    if to and not kinds:
        kinds = [CleanKind.REVISIONS]
    kinds = kinds or [CleanKind.DOWNLOADS, CleanKind.BUILDS, CleanKind.LOGS]
    if archive:
        kinds += [CleanKind.DOWNLOADS]
    cleaner = cleaning.RootCleaner(stack, older_than, archive or [], inspect_host(stack).lmod)
    in_root = [cleaner.heap(kind) for kind in dict.fromkeys(kinds) if kind != CleanKind.REVISIONS]
    published = []
    if CleanKind.REVISIONS in kinds:
        if not to:
            raise InputError("Only a published stack has revisions. Name it with --to.")
        published.append(cleaning.old_revisions(destination_named(to, None, wait, root), keep_revisions))
    heaps = in_root + published
    if CleanKind.DEPENDENCIES in kinds:
        say(f"Dependencies are cleaned in version {stack.version}.")
    if any(heap.sizes for heap in heaps) and not dry_run:
        confirm([line for heap in heaps for line in _described(heap.kind, heap.sizes)], yes)
        if any(heap.sizes for heap in in_root):
            heaps = cleaner.delete(in_root) + published
        for heap in published:
            heap.delete(heap.sizes)
    if as_json:
        print_json({"dry_run": dry_run, "kinds": {heap.kind: heap.sizes for heap in heaps}})
        return
    for heap in heaps:
        print(*_described(heap.kind, heap.sizes), sep="\n")
    if CleanKind.DOWNLOADS in kinds and (kept := replace(cleaner, archives=[]).kept_archives()):
        say(f"note: archstack did not download {len(kept)} of the sources, such as {kept[0].name}. See --archive.")
    _say_freed(sum(sum(heap.sizes.values()) for heap in heaps), dry_run)


def _say_freed(size: int, dry_run: bool) -> None:
    print(f"{in_units(size)} {'would be' if dry_run else 'were'} freed.")


def _described(kind: str, sizes: dict[str, int]) -> list[str]:
    """Return a line for the kind, and one for each of its largest items."""
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
    lines = [f"{kind}: {in_units(sum(sizes.values()))}"]
    lines += [f"  {in_units(sizes[name]):>9}  {name}" for name in largest[:MAX_ITEMS_SHOWN]]
    if largest[MAX_ITEMS_SHOWN:]:
        lines.append(f"  and {len(largest) - MAX_ITEMS_SHOWN} more, which --json lists")
    return lines


def _named_trees(stack: Stack, texts: list[str] | None) -> list[str]:
    """Return the targets' own trees, and not the ones that they share with others."""
    if not texts:
        return []
    return [target.path for target in chosen_targets(stack, texts)]
