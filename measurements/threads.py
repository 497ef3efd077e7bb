"""The port on two threads, beside what the machine gives two copies of it that share nothing.

Usage: module load LULESH-Enzyme; .venv/bin/python -m measurements.threads
"""

import os
import re
import statistics
import subprocess

ROUNDS = 60


def grind_ns(program: str, *copies: list[int]) -> float:
    """Of the slowest copy. They run at once, each with a thread on each of its CPUs."""
    running = []
    for cpus in copies:
        command = ["taskset", "-c", ",".join(map(str, cpus)), program, "-s", "48", "-i", "30"]
        variables = {**os.environ, "OMP_NUM_THREADS": str(len(cpus)), "OMP_PROC_BIND": "true"}
        running.append(subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True))
    return 1000 * max(float(re.findall(r"Grind time.*= *(\S+)", each.communicate()[0])[0]) for each in running)


def main() -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]
    cases = {"one thread": [[first]], "two threads": [[first, second]], "two copies": [[first], [second]]}
    for program in ("omp-single-forward.exe", "omp-single-gradient.exe"):
        rounds = [
            {name: grind_ns(program, *copies) / len(copies) for name, copies in cases.items()} for _ in range(ROUNDS)
        ]
        for summary in (statistics.median, min):
            times = {name: summary(each[name] for each in rounds) for name in cases}
            figures = (f"{name} {time:.1f} ns ({times['one thread'] / time:.2f} x)" for name, time in times.items())
            print(f"{program}, {summary.__name__}: {', '.join(figures)}")


if __name__ == "__main__":
    main()
