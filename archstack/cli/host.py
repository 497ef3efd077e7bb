"""The commands about this host and the trees that it can use: `init`, `detect`, `targets` and `doctor`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from archstack.cli.options import AsJson, Root, print_json
from archstack.errors import InputError
from archstack.stack.layout import Stack, Tree

if TYPE_CHECKING:
    from archstack.stack.selection import Selection


def init(root: Root = None) -> None:
    """Write the init files, which users source, into the root. `build` does this too."""
    from archstack.eb.init_folder import write_init

    stack = Stack.locate(root)
    write_init(stack)
    print(stack.init_for_users)


def detect(
    explain: Annotated[bool, typer.Option("--explain", help="Say why each other tree was passed over.")] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Show which trees this host gets."""
    from archstack.stack.selection import select

    stack = Stack.locate(root)
    selection = select(stack)
    best = selection.best_target
    # Before anything is built, the host's own target is still worth knowing.
    if selection.error and not selection.value("nothing_installed"):
        raise InputError(selection.error)
    verdicts = _verdicts(stack, selection)
    notes = [*selection.values("notice"), *selection.values("gpu_reason")]
    notes += [f"{name} is set" for name in selection.values("override")] + selection.values("error")
    facts = {
        "cpu": _installed_choice(stack, selection),
        "accelerator": selection.variable("ACCELERATOR_TARGET"),
        "accelerator_under": selection.variable("ACCEL_SOFTWARE_SUBDIR"),
        "detected_cpu": best.cpu.path,
        "detected_accelerator": selection.value("detected_accelerator"),
        "lmod": selection.value("lmod"),
    }
    if as_json:
        module_path = [entry for entry in selection.pairs("path").get("MODULEPATH", "").split(":") if entry]
        print_json({**facts, "module_path": module_path, "notes": notes, "trees": verdicts})
        return
    for name, value in facts.items():
        if value or name != "accelerator_under":
            print(f"{name.replace('_', ' ') + ':':22}{value or 'none'}")
    for note in notes:
        print(f"note: {note}")
    if explain:
        print()
        for path, verdict in verdicts.items():
            print(f"{path:30}{verdict}")


def _installed_choice(stack: Stack, selection: Selection) -> str | None:
    """With no CPU tree to choose, the selector names the generic one, for archstack-extend to build for."""
    chosen = selection.variable("SOFTWARE_SUBDIR")
    if chosen and Tree(stack.prefix, chosen).is_installed:
        return chosen
    return None


def _verdicts(stack: Stack, selection: Selection) -> dict[str, str]:
    chosen, lacking = _installed_choice(stack, selection), selection.pairs("lacks")
    verdicts = {path: f"ruled out: this CPU lacks {flags}" for path, flags in lacking.items()}
    for cpu in selection.runnable:
        is_installed = Tree(stack.prefix, cpu.path).is_installed
        verdicts[cpu.path] = "runs here, but ranks lower" if is_installed else "runs here, but is not installed"
    if chosen:
        verdicts[chosen] = "chosen"
    return verdicts


def targets(root: Root = None, as_json: AsJson = False) -> None:
    """List the known targets, which of them this host runs, and which are installed."""
    from archstack.model.tuning import ignored_flags, required_flags
    from archstack.stack.selection import inspect_host, known_targets

    stack = Stack.locate(root)
    host, known = inspect_host(stack, with_gpus=True), known_targets(stack)
    runnable = {*host.runnable, *host.runnable_accelerators}
    installed = [tree.subdir for tree in stack.installed_trees()]
    rows: list[dict[str, object]] = [
        {
            "target": cpu.path,
            "runs_here": cpu in runnable,
            "installed": cpu.path in installed,
            "microarchitecture": cpu.microarchitecture,
            "required_flags": required_flags(cpu),
            "ignored_flags": ignored_flags(cpu),
        }
        for cpu in known.cpus
    ]
    rows += [
        {
            "target": accelerator.path,
            "runs_here": accelerator in runnable,
            "installed": any(subdir.endswith(f"/{accelerator.path}") for subdir in installed),
        }
        for accelerator in known.accelerators
    ]
    if as_json:
        print_json({"targets": rows})
        return
    print(f"{'TARGET':30}{'RUNS HERE':11}INSTALLED")
    for row in rows:
        print(f"{row['target']!s:30}{_yes_or_dash(row['runs_here']):11}{_yes_or_dash(row['installed'])}")


def _yes_or_dash(answer: object) -> str:
    if answer:
        return "yes"
    return "-"


def doctor(root: Root = None, as_json: AsJson = False) -> None:
    """Check that this machine has what a build needs. Exits 1 if it does not."""
    from archstack.site.doctor import Level, examine

    findings = examine(Stack.locate(root))
    if as_json:
        print_json({"checks": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            print(f"{finding.level:9}{finding.subject:12}{finding.text}")
    if any(finding.level == Level.PROBLEM for finding in findings):
        raise typer.Exit(1)
