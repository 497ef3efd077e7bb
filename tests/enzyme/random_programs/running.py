"""Compile and run one random program."""

from pathlib import Path

from tests.enzyme.bench import Bench, Outcome
from tests.enzyme.random_programs.programs import Program


def file_name(program: Program) -> str:
    return f"{program.seed}.{'cpp' if program.is_cxx else 'c'}"


def judge(bench: Bench, program: Program) -> tuple[Outcome, str]:
    flags = [f"-I{Path(__file__).parent}", f"-DFORWARD={int(program.is_forward)}", *program.further_flag.split()]
    if program.with_openmp:
        flags.append("-fopenmp")
    return bench.judge(file_name(program), program.source, program.way, flags, program.with_mpi)
