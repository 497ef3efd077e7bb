"""Long tmLQCD runs, and what it costs to compare two."""

import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

# The peak that wait4 reports includes the parent's, so the child reads its own.
_REPORT_PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))\n"
COMPARE = "import runpy; runpy.run_module('archstack.compare', run_name='__main__')"


def write_run(path: Path, trajectories: Iterable[int], monomials: int = 8) -> Path:
    counts = "100 14226 " * monomials
    with path.open("w") as file:
        for number in trajectories:
            wobble = number * 7919 % 1000 / 1000
            file.write(f"{number:08d} {0.54 + wobble / 1e4:.12f} {wobble:.12f} 1.000000e+00 {counts}1 ")
            file.write(f"{4000 + wobble:e} {0.308 + wobble / 1e4:e}\n")
    return path


def measure(program: str, a: Path, b: Path) -> tuple[float, float]:
    """Seconds, and peak resident MiB."""
    start = time.perf_counter()
    result = subprocess.run([sys.executable, "-c", _REPORT_PEAK + program, a, b], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise SystemExit(f"The comparison failed:\n{result.stdout}{result.stderr}")
    return seconds, int(result.stderr.partition("VmHWM:")[2].split()[0]) / 1024
