"""The time and peak memory of `archstack compare` on long tmLQCD runs.

Usage: .venv/bin/python -m measurements.compare
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

ROUNDS = 3
# The peak that wait4 reports includes the parent's, so the child reads its own.
_REPORT_PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))\n"
COMPARE = "import runpy; runpy.run_module('archstack.compare', run_name='__main__')"
_SPLIT_ONLY = "for path in sys.argv[1:]:\n    for line in open(path): line.split()"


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


def main() -> None:
    million = range(1_000_000)
    starts = random.Random(1).choices(range(len(million) - 10), k=100_000)
    with tempfile.TemporaryDirectory() as name:
        short = write_run(Path(name, "short"), range(1000))
        long = write_run(Path(name, "long"), million)
        reruns = write_run(Path(name, "reruns"), (start + step for start in starts for step in range(10)))
        print(f"A million lines take {long.stat().st_size / 1e6:.0f} MB.")
        cases = {
            "Python, only splitting 1,000,000 lines of each": (_SPLIT_ONLY, long, long),
            "1,000 lines each": (COMPARE, short, short),
            "1,000,000 lines each": (COMPARE, long, long),
            "1,000,000 lines each; B is 100,000 scattered reruns": (COMPARE, long, reruns),
        }
        rounds = [{case: measure(*arguments) for case, arguments in cases.items()} for _ in range(ROUNDS)]
    seconds = {case: statistics.median(each[case][0] for each in rounds) for case in cases}
    for case, value in seconds.items():
        peak = max(each[case][1] for each in rounds)
        print(f"{case:56}{value:7.2f} s{value / next(iter(seconds.values())):7.2f} x{peak:7.1f} MiB")


if __name__ == "__main__":
    main()
