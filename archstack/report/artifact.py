"""Reads the outputs that the artifact's own scripts write. Their names give the arguments of each run."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from pathlib import Path

from archstack.compare import lulesh, minibude
from archstack.compare.text import NUMBER, read_lines, to_float
from archstack.compare.tolerances import BUDE_ENERGY
from archstack.errors import InputError
from archstack.report.ratios import grouped
from archstack.studies.results import Point
from archstack.studies.running import read_output

JULIA_CYCLES = 10  # LULESH.jl's scripts pass no count
_OMP = "omp(?:Opt)?-single"
# A name, the numbers that follow it, and the codes that write it: the likeliest first.
_NAMES = [
    (f"{_OMP}_(?:forward|gradient)", "threads cycles size", "cpp port"),
    ("ser-mpi_(?:forward|gradient)", "ranks cycles size", "cpp codipack port"),
    ("omp-mpi-(?:forward|gradient)", "ranks threads cycles size", "cpp port"),
    (f"{_OMP}(?:-gradient)?", "threads cycles size", "raja"),
    ("omp-mpi(?:-gradient)?", "ranks threads cycles size", "raja"),
    ("ser-mpi(?:-grad)?", "ranks cycles size", "raja"),
    ("ser-mpi(?:--enzyme)?", "ranks size", "lulesh.jl"),
    (f"{_OMP}-(?:forward|gradient)", "threads cycles size", "minibude"),
    (f"{_OMP}-(?:false|true)", "threads cycles", "minibude.jl"),
]
_FILE_NAME = re.compile(r"([A-Za-z_-]+)((?:_[1-9][0-9]{0,5})+)\.txt")
_GRADIENT = re.compile("grad|enzyme|true")
_FOLDER_WORDS = {"codipack": "codi", "raja": "raja", "minibude": "bude"}
_GRIND = re.compile(rf"Grind time.*?=\s*({NUMBER})\s*\(per dom\)\s*\(\s*({NUMBER})\s*overall")
_PORT = re.compile(r"archstack LULESH port|Elapsed time\s*=\s*[0-9]+\.[0-9]{9}\b")
_RANKS = re.compile(r"MPI tasks\s*=\s*([0-9]{1,10})\b")
_SIZE = re.compile(r"Problem size\s*=\s*([0-9]{1,10})\b")


@dataclass
class Named:
    path: Path
    kind: str  # omp-single, omp-mpi or ser-mpi
    mode: str
    numbers: dict[str, int]
    codes: list[str]  # that may have written it

    def narrow(self, codes: set[str]) -> None:
        self.codes = [code for code in self.codes if code in codes] or self.codes


def named(path: Path) -> Named | None:
    """None for a file that no script of the artifact writes."""
    if not (match := _FILE_NAME.fullmatch(path.name)):
        return None
    stem, numbers = match[1], [int(text) for text in match[2].split("_")[1:]]
    fits = [
        (fields.split(), codes.split())
        for pattern, fields, codes in _NAMES
        if re.fullmatch(pattern, stem) and len(fields.split()) == len(numbers)
    ]
    if not fits:
        return None
    kind = "-".join(re.split("[-_]", stem)[:2])
    mode = "forward"
    if _GRADIENT.search(stem):
        mode = "gradient"
    codes = [code for _, each in fits for code in each]
    return Named(path, kind, mode, dict(zip(fits[0][0], numbers, strict=True)), codes)


def read_folder(files: list[Named]) -> list[Point]:
    """The outputs of one folder. A run that went wrong gives a failed point."""
    texts = [_text(file.path) for file in files]
    for file, text in zip(files, texts, strict=True):
        _narrow_by_content(file, text)
    # A run that crashed says too little, and is taken for the same code as its neighbours.
    certain = {file.codes[0] for file in files if not file.codes[1:]}
    folders = "/".join(files[0].path.absolute().parts[-5:-1]).lower()
    for file in files:
        file.narrow(certain)
        file.narrow({code for code, word in _FOLDER_WORDS.items() if word in folders})
    runs = [(file, _point(file, text)) for file, text in zip(files, texts, strict=True)]
    groups = grouped(runs, lambda run: (run[0].codes[0], run[0].kind, run[0].numbers.get("cycles", JULIA_CYCLES)))
    points = []
    for (code, kind, cycles), group in groups.items():
        suffix = ""
        if sum(key[0] == code for key in groups) > 1:
            suffix = f", {kind}, {cycles} cycles"
        points += _in_series([point for _, point in group], suffix)
    return points


def _text(path: Path) -> str:
    try:
        return "\n".join(line.text[:200] for line in islice(read_lines(str(path)), 100_000))
    except InputError:
        return ""  # read_output says why


def _narrow_by_content(file: Named, text: str) -> None:
    if minibude.SIGNATURE.search(text):
        file.narrow({"minibude", "minibude.jl"})
    elif lulesh.SIGNATURE.search(text):
        file.narrow(set(file.codes) - {"minibude"})
    if _PORT.search(text):
        file.narrow({"port"})
    elif grind := _GRIND.search(text):
        # "overall" is the grind time over the ranks in RAJA and CoDiPack, but the elapsed seconds in the others.
        ranks = int(printed[1]) if (printed := _RANKS.search(text)) else file.numbers.get("ranks", 1)
        shared = math.isclose(to_float(grind[1]), to_float(grind[2]) * ranks, rel_tol=1e-4)
        file.narrow({"raja", "codipack"} if shared else {"cpp"})


def _point(file: Named, text: str) -> Point:
    numbers = {"ranks": 1, "threads": 1, "size": 0, "cycles": JULIA_CYCLES} | file.numbers
    ranks, threads, size, cycles = (numbers[name] for name in ("ranks", "threads", "size", "cycles"))
    point = Point(file.codes[0], "", "none", file.mode, ranks, threads, size, cycles)
    try:
        output = read_output(file.path, "minibude" if point.zones is None else "lulesh")
    except InputError as error:
        return replace(point, failure=str(error).replace(str(file.path), file.path.name).split(" Check that")[0])
    printed = (output.ranks or ranks, int(sizes[-1]) if (sizes := _SIZE.findall(text)) else size)
    if printed != (ranks, size):
        point.failure = "{} reports {} MPI tasks of size {}, unlike its name.".format(file.path.name, *printed)
    elif point.zones is None and file.mode == "forward" and abs(output.value) > 100 * BUDE_ENERGY:
        point.failure = f"{file.path.name} is {output.value:g} % from the deck's energies."
    else:
        point.seconds, point.value, point.cycles = [output.seconds], output.value, output.cycles or cycles
    return point


def _in_series(points: list[Point], suffix: str) -> list[Point]:
    """The sizes tell the series apart, even where a script was edited. One run can be in a strong and a weak one."""
    found, placed = [], set()
    for scaling in ("strong", "weak"):
        groups = grouped(points, _zones_in_all if scaling == "strong" else _zones_per_core)
        curves = {zones: group for zones, group in groups.items() if len({point.cores for point in group}) > 1}
        for zones, group in curves.items():
            series = f"{scaling}{suffix}" + (f", {float(zones):,.0f} zones" if len(curves) > 1 else "")
            found += [replace(point, series=series, scaling=scaling) for point in group]
            placed |= set(map(id, group))
    return found + [replace(point, series=f"single runs{suffix}") for point in points if id(point) not in placed]


def _zones_in_all(point: Point) -> Fraction:
    return Fraction(point.ranks * (point.size or 1) ** 3)


def _zones_per_core(point: Point) -> Fraction:
    return _zones_in_all(point) / point.cores
