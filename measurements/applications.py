"""Time the stack's GROMACS and NumPy beside what a user would take instead: conda-forge's build and PyPI's wheel.

Usage: module load SciPy-bundle GROMACS; .venv/bin/python -m measurements.applications FOLDER

FOLDER keeps those two, at the versions of the loaded modules. One that is not loaded is left out.
Run it on an idle machine.
"""

import argparse
import asyncio
import os
import re
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import rattler

from archstack.model import resources

ROUNDS = 7
# 41,472 atoms. The first half of the steps only warms up.
COPIES, STEPS = 4, 300
_BEST_SECONDS = """
import timeit, numpy
random = numpy.random.default_rng(1).random
a, b, signal = random((2000, 2000)), random((2000, 2000)), random((256, 4096)) + 1j * random((256, 4096))
print(min(timeit.repeat(lambda: {}, number=1, repeat={})))
"""


def output_of(*command: object, folder: Path, variables: dict[str, str] | None = None) -> str:
    words = list(map(str, command))
    return subprocess.check_output(words, cwd=folder, env=variables, text=True, stderr=subprocess.STDOUT)


def conda_forges_gromacs(folder: Path) -> Path:
    prefix = folder / "conda"
    if not prefix.exists():
        specs, host = [f"gromacs={os.environ['EBVERSIONGROMACS']}=nompi_h*"], rattler.VirtualPackage.detect()
        records = asyncio.run(rattler.solve(["conda-forge"], specs, virtual_packages=host))
        asyncio.run(rattler.install(records, prefix, show_progress=False))
    return prefix / "bin/gmx"


def python_with_wheel(folder: Path) -> Path:
    """Return the stack's Python in an environment that has PyPI's NumPy, and sees no module's packages."""
    python = folder / "venv/bin/python"
    if not python.exists():
        version = output_of("python", "-c", "import numpy; print(numpy.__version__)", folder=folder).strip()
        output_of("python", "-m", "venv", "venv", folder=folder)
        install = ["-I", "-m", "pip", "install", "--only-binary=:all:", "--ignore-installed", f"numpy=={version}"]
        output_of(python, *install, folder=folder)
    return python


def seconds_of_gromacs(gmx: Path, folder: Path) -> float:
    """Return the time of the steps, on one rank with two threads."""
    options = ["-ntomp", "2", "-pin", "on", "-nb", "cpu", "-notunepme", "-resethway", "-noconfout"]
    if gmx.name != "gmx_mpi":
        options += ["-ntmpi", "1"]
    report = output_of(gmx, "-quiet", "-nobackup", "mdrun", "-deffnm", "water", *options, folder=folder)
    return float(re.findall(r"Time: +\S+ +(\S+)", report)[0])


def seconds_of_numpy(python: list[object], statement: str, repeats: int, folder: Path) -> float:
    variables = {**os.environ, "OMP_NUM_THREADS": "2"}
    return float(output_of(*python, "-c", _BEST_SECONDS.format(statement, repeats), folder=folder, variables=variables))


def compare(name: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    """Run both in turn, so that a busy spell of the machine hits both, and print how many times as fast ours is."""
    pairs = [(ours(), theirs()) for _ in range(ROUNDS)]
    ratios = sorted(other / own for own, other in pairs)
    own, other = (statistics.median(times) for times in zip(*pairs, strict=True))
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"{name:16}{own:9.4f} s against {other:7.4f} s: {statistics.median(ratios):.2f} x ({spread})", flush=True)


def compare_gromacs(folder: Path) -> None:
    ours, theirs = Path(os.environ["EBROOTGROMACS"], "bin/gmx_mpi"), conda_forges_gromacs(folder)
    if not (folder / "water.tpr").exists():
        output_of(resources.SHARE / "checks/applications/water.sh", ours, COPIES, STEPS, folder=folder)
    compare("GROMACS", partial(seconds_of_gromacs, ours, folder), partial(seconds_of_gromacs, theirs, folder))


def compare_numpy(folder: Path) -> None:
    wheel = python_with_wheel(folder)
    for name, statement, repeats in (("matrix product", "a @ b", 8), ("FFT", "numpy.fft.fft(signal)", 60)):
        timed = partial(seconds_of_numpy, statement=statement, repeats=repeats, folder=folder)
        compare(name, partial(timed, ["python"]), partial(timed, [wheel, "-I"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.absolute()
    comparisons = {"EBROOTGROMACS": compare_gromacs, "EBROOTSCIPYMINBUNDLE": compare_numpy}
    loaded = [comparison for variable, comparison in comparisons.items() if variable in os.environ]
    if not loaded:
        parser.error("load the module SciPy-bundle or GROMACS first")
    folder.mkdir(exist_ok=True)
    for comparison in loaded:
        comparison(folder)


if __name__ == "__main__":
    main()
