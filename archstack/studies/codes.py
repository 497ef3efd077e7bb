"""The programs that a study can run: where each is installed, and its command line."""

from collections.abc import Callable
from dataclasses import dataclass

from archstack.studies.results import Point

VARIANTS = ("ser-single", "omp-single", "ompOpt-single", "ser-mpi", "omp-mpi", "ompOpt-mpi")
_RAJA_NAMES = {"ser-single": "seq", "ser-mpi": "seq-mpi", "omp-single": "omp", "ompOpt-single": "ompOpt"}
_RAJA_NAMES |= {"omp-mpi": "omp-mpi"}


@dataclass(frozen=True)
class Code:
    modules: tuple[str, ...]  # patterns, the preferred one first
    variants: tuple[str, ...]
    command: Callable[[str, Point], list[str]]
    program: str = "lulesh"  # whose output it prints
    launcher: str = "mpirun"


def _lulesh_options(point: Point) -> list[str]:
    return ["-s", str(point.size), "-i", str(point.cycles)]


def _lulesh(variant: str, point: Point) -> list[str]:
    return [f"{variant}-{point.mode}.exe", *_lulesh_options(point)]


def _raja(variant: str, point: Point) -> list[str]:
    suffix = ""
    if point.mode != "forward":
        suffix = "-grad" if variant.startswith("ser") else "-gradient"
    return [f"lulesh-v2.0-RAJA-{_RAJA_NAMES[variant]}{suffix}.exe", *_lulesh_options(point)]


def _codipack(variant: str, point: Point) -> list[str]:
    return [f"lulesh2.0-{point.mode}", *_lulesh_options(point)]


def _lulesh_jl(variant: str, point: Point) -> list[str]:
    # Its -s is a switch, and the two numbers are positional.
    return ["lulesh.jl", "-s", str(point.size), str(point.cycles), "--mpi", *["--enzyme"] * (point.mode == "gradient")]


def _bude_options(point: Point) -> list[str]:
    return [*["-n", str(point.size**3)] * bool(point.size), "-i", str(point.cycles)]


def _minibude(variant: str, point: Point) -> list[str]:
    return [f"{variant}-{point.mode}.exe", *_bude_options(point)]


def _minibude_jl(variant: str, point: Point) -> list[str]:
    return ["minibude.jl", *_bude_options(point), "--enzyme", str(point.mode == "gradient").lower()]


CODES = {
    "port": Code(("LULESH-Enzyme/*-clompi-*-port", "LULESH-Enzyme/*-port"), VARIANTS, _lulesh),
    "cpp": Code(("LULESH-Enzyme/*-sc22",), VARIANTS, _lulesh),
    "raja": Code(("LULESH-RAJA/*",), tuple(_RAJA_NAMES), _raja),
    "codipack": Code(("LULESH-CoDiPack/*",), ("ser-mpi",), _codipack),
    "lulesh.jl": Code(("LULESH.jl/*-GCC-*", "LULESH.jl/*"), ("ser-mpi",), _lulesh_jl, launcher="mpiexecjl"),
    "minibude": Code(("miniBUDE-Enzyme/*",), VARIANTS[:3], _minibude, "minibude"),
    "minibude.jl": Code(("miniBUDE.jl/*",), ("omp-single",), _minibude_jl, "minibude"),
}
