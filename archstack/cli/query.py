"""`archstack list`, `search`, `show`, `log` and `sbom`. None of them writes to the stack."""

from __future__ import annotations

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.completion import installed_names, software_names
from archstack.cli.options import AsJson, Root, Targets, chosen_targets, existing_stack, print_json
from archstack.plumbing.console import in_units, print_columns, printable, say
from archstack.stack.layout import Stack, Tree

if TYPE_CHECKING:
    from archstack.upkeep.explaining import BuildStory

Module = Annotated[
    str, typer.Argument(metavar="MODULE", help="NAME/VERSION, or a NAME that has one.", autocompletion=installed_names)
]


def list_modules(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD]...", help="Only names with one of these.", autocompletion=installed_names),
    ] = None,
    target: Targets = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """List what is installed, in which trees, and how large it is. By default, for all targets."""
    from archstack.model.trees import short_name
    from archstack.upkeep.listing import listed

    stack = existing_stack(root)
    modules = listed(stack, _trees(stack, target), words or [])
    if as_json:
        print_json({"version": stack.version, "modules": [asdict(each) for each in modules]})
        return
    print_columns(
        [each.module, in_units(sum(each.sizes.values())), " ".join(map(short_name, each.sizes)), ", ".join(each.marks)]
        for each in modules
    )
    sizes = [size for each in modules for size in each.sizes.values()]
    say(f"{len(modules)} modules in {len(sizes)} installations, {in_units(sum(sizes))}, in version {stack.version}.")


def search(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="WORD...", help="All must be in the name; * is a wildcard.", autocompletion=software_names
        ),
    ],
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Search the site's, archstack's and EasyBuild's recipes by name, and mark those that are installed."""
    from archstack.build.lookup import software_folders
    from archstack.errors import did_you_mean
    from archstack.model.trees import short_name
    from archstack.upkeep import listing

    found = listing.search(Stack.locate(root), words)
    if as_json:
        print_json({"recipes": [asdict(each) for each in found]})
        return
    rows = []
    for each in found:
        trees = " ".join(map(short_name, each.installed_in))
        rows.append([each.recipe, each.origin, f"installed in {trees}" if trees else ""])
    print_columns(rows)
    if not found:
        say(f"No recipe has that in its name.{did_you_mean(words[0], software_folders())}")


def show(module: Module, target: Targets = None, root: Root = None, as_json: AsJson = False) -> None:
    """Explain a module: its recipe, sources, flags, evidence, dependencies, dependants, and why it would be rebuilt."""
    from archstack.upkeep.explaining import story_of

    stack = Stack.locate(root)
    story = story_of(stack, module, _trees(stack, target), chosen_targets(stack, target)[0])
    if as_json:
        print_json({**asdict(story)})
        return
    print(story.module)
    facts = {"recipe": story.recipe, "licence": story.licence, "evidence": story.evidence}
    _print_facts(facts | {"marked as": ", ".join(story.marks), "notice": story.notice})
    for build in story.builds:
        print(f"\nIn {build.tree}:")
        _print_facts(_facts_of(build, story.recipe_problem))


def log(
    module: Module,
    target: Targets = None,
    installed: Annotated[bool, typer.Option("--installed", help="Of the installation, not a later failure.")] = False,
    only_path: Annotated[bool, typer.Option("--path", help="Print where the log is.")] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Print the log of a module's last build, whether that succeeded or failed."""
    from archstack.errors import InputError
    from archstack.plumbing.redaction import without_credentials
    from archstack.upkeep.logs import logs_of

    stack = existing_stack(root)
    trees = None
    if target:
        trees = [tree.subdir for each in chosen_targets(stack, target) for tree in stack.trees(each).visible]
    logs = [each for each in logs_of(stack, module, trees) if not (installed and each.has_failed)]
    if not logs:
        raise InputError(f"{module} has only the log of a failure. Leave out --installed.")
    if as_json:
        print_json({"logs": [{**asdict(each), "path": str(each.path)} for each in logs]})
    elif only_path:
        print(logs[0].path)
    else:
        kind = "build"
        if logs[0].has_failed:
            kind = "failed build"
        say(f"The {kind} of {logs[0].module}{logs[0].tree and f' in {logs[0].tree}'}: {logs[0].path}")
        with logs[0].open() as file:
            # The log of an earlier release may hold credentials, and so may a hook's or a recipe's own lines.
            while lines := file.readlines(2**20):
                sys.stdout.buffer.write(without_credentials(b"".join(lines)))


def sbom(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODULE]...", help="Only these, and what they need.", autocompletion=installed_names),
    ] = None,
    target: Targets = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Print a CycloneDX bill of materials for a vulnerability scanner. It is always JSON."""
    from archstack.publishing.sbom import bill_of_stack
    from archstack.stack.graph import Installed, module_named, modules_meant

    stack = existing_stack(root)
    graph = Installed(_trees(stack, target))
    installed = {each.module for each in graph}
    wanted: set[str] = set()
    for name in names or []:
        wanted.update(modules_meant(name, installed) or [module_named(name, installed, f"in {stack.root}")])
    print_json(bill_of_stack(graph, [each for each in graph if each.module in wanted or not names]))


def _trees(stack: Stack, texts: list[str] | None) -> list[Tree]:
    """Return the installed trees that those targets see; by default, all."""
    seen = None
    if texts:
        seen = {tree for target in chosen_targets(stack, texts) for tree in stack.trees(target).visible}
    return [tree for tree in stack.installed_trees() if seen is None or tree in seen]


def _facts_of(build: BuildStory, recipe_problem: str | None) -> dict[str, str | None]:
    if build.rebuild is None:
        rebuild = f"unknown. {recipe_problem}"
    else:
        rebuild = "no, it is current"
        if build.rebuild:
            rebuild = "\n".join(["yes", *build.rebuild])
    sources = (f"{each.name}  {each.sha256}{'' if each.is_locked else '  (not locked)'}" for each in build.sources)
    return {
        "state": "; ".join(filter(None, [build.state, build.remarks])),
        "folder": build.folder and f"{build.folder} ({in_units(build.size or 0)})",
        "built": build.placement,
        "key": build.key,
        "flags": build.flags,
        "sources": "\n".join(sources),
        "needs": "\n".join(build.dependencies),
        "built with": "\n".join(build.build_dependencies),
        "needed by": "\n".join(build.dependants),
        "to be built": rebuild,
        "on request": build.outdated,
        "failure": build.last_failure,
    }


def _print_facts(facts: dict[str, str | None]) -> None:
    for label, text in facts.items():
        for number, line in enumerate((text or "").splitlines()):
            print(f"  {'' if number else f'{label}:':13}{printable(line)}")
