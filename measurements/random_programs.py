"""Usage: python -m measurements.random_programs [--root DIR] [--keep DIR] FIRST LAST"""

import argparse
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from archstack.stack.layout import Stack
from tests.enzyme.bench import Bench, Outcome
from tests.enzyme.random_programs.programs import program_for
from tests.enzyme.random_programs.running import file_name, judge


def main() -> int:
    parser = argparse.ArgumentParser(description="Judge the random programs with the seeds from FIRST to LAST.")
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--root", help="the stack")
    parser.add_argument("--keep", type=Path, help="a folder for the programs that are not right")
    arguments = parser.parse_args()
    bench = Bench.of(Stack.locate(arguments.root), "Enzyme", "OpenMPI")
    programs = [program_for(seed) for seed in range(arguments.first, arguments.last + 1)]
    counts: Counter[Outcome] = Counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for program, (outcome, said) in zip(programs, pool.map(lambda each: judge(bench, each), programs), strict=True):
            counts[outcome] += 1
            if outcome.is_right:
                continue
            print(f"{program}: {outcome}", flush=True)
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                (arguments.keep / file_name(program)).write_text(program.source)
                (arguments.keep / f"{program.seed}.log").write_text(said)
    for outcome in Outcome:
        print(f"{counts[outcome]:6,} {outcome}")
    return int(counts[Outcome.WRONG] > 0)


raise SystemExit(main())
