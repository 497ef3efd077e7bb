"""Benchmarks of archstack itself. Each prints ratios from one run; docs/reference/figures.md has the latest."""

import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence


def median_seconds(commands: Mapping[str, Sequence[str]], env: Mapping[str, str], rounds: int) -> dict[str, float]:
    """Run the commands in turn, so that a busy spell of the machine hits them all. The first round only warms up."""
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            start = time.perf_counter()
            result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            samples[name].append(time.perf_counter() - start)
            if result.returncode != 0:
                raise SystemExit(f"{name} failed:\n{result.stdout}{result.stderr}")
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def print_against(reference: str, seconds: Mapping[str, float]) -> None:
    for name, value in seconds.items():
        print(f"{name:58}{value * 1000:9.1f} ms{value / seconds[reference]:8.3f} x")
    print()
