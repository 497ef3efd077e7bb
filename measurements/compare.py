"""The time and peak memory of `archstack compare` on long tmLQCD runs.

Usage: .venv/bin/python -m measurements.compare
"""

import random
import statistics
import tempfile
from pathlib import Path

from tests.long_runs import COMPARE, measure, write_run

ROUNDS = 3
_SPLIT_ONLY = "for path in sys.argv[1:]:\n    for line in open(path): line.split()"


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
