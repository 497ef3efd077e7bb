"""What it saves to build software once for all CPUs, and what speed that costs.

Usage: .venv/bin/python -m measurements.sharing FOLDER cost|speed [RECIPE...]

FOLDER gets two stacks: one with today's rule, and one that shares nothing. `cost` needs them without those recipes.
"""

import argparse
import contextlib
import ctypes
import math
import os
import random
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from archstack.model import resources
from archstack.model.targets import target_of_tree
from archstack.plumbing.files import size_of, write_atomically
from archstack.stack.layout import Stack, Tree
from archstack.stack.selection import inspect_host
from archstack.stack.sharing import RULE_OF_NEW_VERSIONS, SharingRule, rule_file
from archstack.studies.launching import module_environment
from scripts.registries.building import Job, RegistryBuild

# All that Open MPI stands on.
CHAIN = ["PMIx-4.2.4-GCCcore-12.3.0", "UCX-1.14.1-GCCcore-12.3.0", "libfabric-1.18.0-GCCcore-12.3.0"]
PROGRAMS = {
    "Brotli-1.0.9-GCCcore-12.3.0": "brotli -c -q 9 text",
    "Zopfli-1.0.3-GCCcore-12.3.0": "zopfli -c part",
    "Qhull-2020.2-GCCcore-12.3.0": "rbox 5000 D3 t1 | qdelaunay Qt s",
    "libxml2-2.11.4-GCCcore-12.3.0": "xmllint --noout table.xml",
    "PCRE2-10.42-GCCcore-12.3.0": r"pcre2grep -c '(\w+)\W+\1.*\d\d' text",
}
# Many short runs, since the speed of a shared machine changes within a second.
ROUNDS = 250
_SET_CHILD_SUBREAPER = 36


def stack_with(rule: SharingRule, root: Path, downloads: Path) -> RegistryBuild:
    stack = Stack(root)
    write_atomically(rule_file(stack), rule.as_json())
    return RegistryBuild(stack, downloads)


def cpu_seconds() -> float:
    """Return the CPU time of all descendants that have ended. A sandbox leaves its first process as an orphan."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def built(builder: RegistryBuild, *arguments: str) -> list[Job]:
    jobs = builder.build(*arguments)
    if failed := [job["module"] for job in jobs if job["result"] not in ("built", "current")]:
        raise SystemExit(f"These were not built: {', '.join(failed)}")
    return jobs


def cost_of(builder: RegistryBuild, recipes: list[str]) -> tuple[int, float, int]:
    """Build for three targets. Return the installations, CPU seconds and bytes, all without the prebuilt base."""
    best = inspect_host(builder.stack).runnable[0].path
    arguments = [*(f"{recipe}.eb" for recipe in recipes), f"--target=generic,haswell,{best}"]
    builder.obtain(*arguments)
    planned = builder.build(*arguments, "--dry-run")
    built(builder, *(Path(job["easyconfig"]).name for job in planned if job["prebuilt_by"]))
    before = cpu_seconds()
    jobs = [job for job in built(builder, *arguments) if job["result"] == "built"]
    seconds = cpu_seconds() - before
    folders = [Tree(builder.stack.prefix, job["tree"]).installation(job["module"]) for job in jobs]
    return len(jobs), seconds, sum(map(size_of, folders))


def measure_cost(shared: RegistryBuild, tuned: RegistryBuild, recipes: list[str]) -> None:
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)
    costs = {"shared": cost_of(shared, recipes), "all tuned": cost_of(tuned, recipes)}
    _, all_seconds, all_bytes = costs["all tuned"]
    for name, (installations, seconds, size) in costs.items():
        time, disk = f"{seconds:7.0f} s {seconds / all_seconds:5.2f} x", f"{size >> 20:5} MiB {size / all_bytes:5.2f} x"
        print(f"{name:10}{installations:3} installations{time}{disk}")


def write_inputs(folder: Path) -> None:
    recipes = sorted(resources.easybuilds_recipe_folders()[0].glob("[a-f]/*/*.eb"))
    text = b"".join(path.read_bytes() for path in recipes)
    (folder / "text").write_bytes(text[:1_000_000])
    (folder / "part").write_bytes(text[:20_000])
    dice = random.Random(1)
    rows = (f'<row id="{number}"><value unit="m">{dice.random()}</value></row>\n' for number in range(40_000))
    (folder / "table.xml").write_text(f"<table>{''.join(rows)}</table>")


def environment_with(builder: RegistryBuild, recipe: str) -> dict[str, str]:
    builder.obtain(f"{recipe}.eb")
    job = built(builder, f"{recipe}.eb")[-1]
    return module_environment(builder.stack, target_of_tree(job["tree"]).path, job["module"])


def seconds_of(command: str, environment: dict[str, str], folder: Path) -> float:
    before = cpu_seconds()
    subprocess.run(["bash", "-c", command], env=environment, cwd=folder, check=True, capture_output=True)
    return cpu_seconds() - before


def measure_speed(shared: RegistryBuild, tuned: RegistryBuild, recipes: list[str]) -> None:
    """Print each program's time when shared, as a multiple of its time when it is tuned for this host."""
    environments = {recipe: [environment_with(each, recipe) for each in (shared, tuned)] for recipe in recipes}
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for recipe, (as_shared, as_tuned) in environments.items():
            ratios = []
            for _ in range(ROUNDS):
                seconds = seconds_of(PROGRAMS[recipe], as_shared, Path(folder))
                ratios.append(seconds / seconds_of(PROGRAMS[recipe], as_tuned, Path(folder)))
            # The true median lies between these two ranks, 19 times in 20.
            margin = round(math.sqrt(ROUNDS))
            lower, upper = (sorted(ratios)[ROUNDS // 2 + side] for side in (-margin, margin))
            print(f"{recipe:32}{statistics.median(ratios):6.3f} x, within {lower:.3f} to {upper:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("what", choices=("cost", "speed"))
    parser.add_argument("recipes", nargs="*")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    tuned = stack_with(SharingRule(), folder / "tuned", folder / "downloads")
    if arguments.what == "cost":
        shared = stack_with(RULE_OF_NEW_VERSIONS, folder / "shared", folder / "downloads")
        measure_cost(shared, tuned, arguments.recipes or CHAIN)
    else:
        # Without the exceptions, since this is what decides on them.
        shared = stack_with(SharingRule(RULE_OF_NEW_VERSIONS.toolchains), folder / "shared", folder / "downloads")
        measure_speed(shared, tuned, arguments.recipes or list(PROGRAMS))


if __name__ == "__main__":
    main()
