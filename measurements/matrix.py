"""What a build with nothing to do costs, how planning grows, and what the audit costs.

Usage: .venv/bin/python -m measurements.matrix
It builds the quick stack for five targets in a temporary root, which takes minutes.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from archstack.eb.configuration import eb_script
from archstack.stack.layout import Stack, Tree
from measurements import median_seconds, print_against

ARCHSTACK = [sys.executable, "-m", "archstack"]
TARGETS = "generic,haswell,skylake_avx512,zen3,zen5"
RECIPE = """\
easyblock = 'Bundle'
name = 'Package{number}'
version = '1.0'
homepage = '(none)'
description = 'Generated'
toolchain = {{'name': 'clompi', 'version': '15.0.7'}}
dependencies = {dependencies}
"""


def timed(command: list[str]) -> tuple[float, str, float]:
    """Return the seconds, the output, and the peak resident megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return time.perf_counter() - start, output, usage.ru_maxrss / 1000


def audit_seconds(stack: Stack, tree: Tree) -> float:
    """Each installation is audited again by the program that its build ran, start-up included."""
    start = time.perf_counter()
    for module in tree.installed_modules():
        request = {
            "path": str(tree.installation(module)),
            "tree": tree.subdir,
            "stack_folders": list(map(str, stack.software_folders)),
            "exceptions": json.loads(tree.record_file(module).read_text())["exceptions"],
        }
        command = [sys.executable, "-m", "archstack.audit"]
        subprocess.run(command, input=json.dumps(request), text=True, check=True, capture_output=True)
    return time.perf_counter() - start


def measure_audit(stack: Stack) -> None:
    stages = {
        "the common tree": ["Lmod", "clompi", "Enzyme"],
        "the port for 5 targets": ["quick", f"--target={TARGETS}"],
    }
    for stage, arguments in stages.items():
        before = stack.installed_trees()
        building, _, _ = timed([*ARCHSTACK, "build", f"--root={stack.root}", *arguments])
        auditing = sum(audit_seconds(stack, tree) for tree in stack.installed_trees() if tree not in before)
        print(f"building {stage}: {building:.0f} s, of which audits {auditing:.1f} s, {auditing / building:.1%}")

    seconds, output, peak = timed([*ARCHSTACK, "audit", "--root", str(stack.root), "--target", "generic", "--json"])
    report = json.loads(output)
    read, decoded = report["bytes_read"] / 1e6, report["bytes_decoded"] / 1e6
    print(f"auditing generic and common: {report['files']} files, {read:.0f} MB, of which {decoded:.0f} MB decoded")
    print(f"  {seconds:.1f} s: {read / seconds:.0f} MB/s of files, {decoded / seconds:.0f} MB/s of code")
    print(f"  {peak:.0f} MB of memory at the peak, mapped files included\n")


def measure_nothing_to_do(stack: Stack, env: dict[str, str]) -> None:
    commands = {
        "eb --version": [str(eb_script()), "--version"],
        "build quick, 5 targets, nothing to do": [
            *ARCHSTACK,
            "build",
            "quick",
            f"--root={stack.root}",
            f"--target={TARGETS}",
        ],
    }
    print_against("eb --version", median_seconds(commands, env, rounds=41))


def measure_planning(stack: Stack, folder: Path, env: dict[str, str]) -> None:
    """Each recipe depends on up to three earlier ones. A root that does not exist remembers nothing."""
    choices = random.Random(1)
    commands: dict[str, dict[str, list[str]]] = {"first time": {}, "again": {}}
    for count in (50, 500):
        recipes = folder / f"recipes-{count}"
        recipes.mkdir()
        names = [f"Package{number}-1.0-clompi-15.0.7.eb" for number in range(count)]
        for number, name in enumerate(names):
            needed = [(f"Package{other}", "1.0") for other in choices.sample(range(number), min(number, 3))]
            (recipes / name).write_text(RECIPE.format(number=number, dependencies=needed))
        (recipes / "all.yml").write_text(json.dumps({"easyconfigs": names}))
        command = [*ARCHSTACK, "build", str(recipes / "all.yml"), "--dry-run", f"--target={TARGETS}"]
        for case, root in {"first time": folder / "absent", "again": stack.root}.items():
            commands[case][f"planning {count} recipes x 5 targets, {case}"] = [*command, f"--root={root}"]
    for pair in commands.values():
        print_against(next(iter(pair)), median_seconds(pair, env, rounds=3))


def main() -> None:
    env = {**os.environ, "EB_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder, "root"))
        measure_audit(stack)
        measure_nothing_to_do(stack, env)
        measure_planning(stack, Path(folder), env)


if __name__ == "__main__":
    main()
