"""Finds the studies at the paths that a user names."""

import os
from collections.abc import Iterator
from pathlib import Path

from archstack.errors import InputError
from archstack.plumbing.console import printable
from archstack.report import artifact
from archstack.report.ratios import SCALINGS
from archstack.studies.results import FILE_NAME, Point, Results

MAX_POINTS = 2000
MAX_OUTPUT_BYTES = 16 * 2**20  # of one folder
MAX_ENTRIES = 100_000
MAX_DEPTH = 5
MAX_COUNT = 10**9
SECONDS_RANGE = (1e-12, 1e12)
_SOURCE_TREES = ("llvm-project", "Enzyme")  # of the artifact: large, and without outputs
_REMEDY = (
    f"Name a {FILE_NAME}, a folder of `archstack bench`, or a folder of outputs such as ser-mpi_forward_8_100_48.txt."
)


def read_studies(paths: list[Path]) -> list[Results]:
    studies: list[Results] = []
    for path in {os.path.realpath(path): path for path in paths}.values():
        try:
            found = _read(path)
        except OSError as error:
            raise InputError(f"Cannot read {_shown(error.filename or path)}: {error.strerror}. {_REMEDY}") from error
        for results in found:
            for point in results.points:
                _check(point, path)
        studies += found
        _check_count(sum(max(len(results.points), 1) for results in studies))
    return studies


def _read(path: Path) -> list[Results]:
    if not path.is_dir():
        path.stat()
        if file := artifact.named(path):
            return [_outputs(path.parent, [file])]
        if path.suffix in (".txt", ".csv"):
            raise InputError(f"{_shown(path)} is neither a study's results nor named like a run's output. {_REMEDY}")
        return [Results.load(path)]
    stored: list[Results] = []
    gathered: list[Results] = []
    for folder, names in _folders(path):
        if FILE_NAME in names:
            stored.append(Results.load(folder / FILE_NAME))
        elif files := [file for name in names if (file := artifact.named(folder / name))]:
            _gather(gathered, _outputs(folder, files))
        _check_count(sum(len(results.points) for results in stored + gathered))
    if not stored and not gathered:
        summary = ""
        if (path / "results.txt").exists():
            summary = " Its results.txt alone gives no modes or cycles."
        raise InputError(f"{_shown(path)} holds no {FILE_NAME} and no outputs of the artifact.{summary} {_REMEDY}")
    return stored + gathered


def _folders(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its regular files. The raw outputs below a results.json would count twice."""
    pending, seen = [(top, 0)], 0
    while pending:
        folder, depth = pending.pop()
        files, folders = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                if (seen := seen + 1) > MAX_ENTRIES:
                    raise InputError(
                        f"{_shown(top)} holds over {MAX_ENTRIES:,} files. Name the folders of the studies."
                    )
                if entry.is_file():
                    files.append(entry.name)
                elif entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in _SOURCE_TREES:
                    folders.append(entry.name)
        yield folder, sorted(files)
        if FILE_NAME not in files and depth < MAX_DEPTH:
            pending += [(folder / name, depth + 1) for name in sorted(folders, reverse=True)]


def _outputs(folder: Path, files: list[artifact.Named]) -> Results:
    _check_count(len(files))
    if sum(file.path.stat().st_size for file in files) > MAX_OUTPUT_BYTES:
        raise InputError(
            f"The outputs in {_shown(folder)} exceed the limit of {MAX_OUTPUT_BYTES // 2**20} MiB. "
            "Delete the lines of progress from them."
        )
    return Results(folder.resolve().name, artifact.read_folder(files))


def _gather(studies: list[Results], new: Results) -> None:
    """The artifact has a folder of one name for each code of an experiment. A second set of runs stays apart."""
    codes = {point.code for point in new.points}
    for results in studies:
        if results.study == new.study and not any(point.code in codes for point in results.points):
            results.points += new.points
            return
    studies.append(new)


def _check(point: Point, path: Path) -> None:
    counts = (point.ranks, point.threads, point.size, point.cycles, (point.peak_kib or 0) // 1024)
    if point.scaling not in (*SCALINGS, "none"):
        cause = f"the scaling '{printable(point.scaling, 40)}', not strong, weak or none"
    elif not all(0 <= count <= MAX_COUNT for count in counts):
        cause = f"a count that is negative or above {MAX_COUNT:,}"
    elif not all(SECONDS_RANGE[0] <= seconds <= SECONDS_RANGE[1] for seconds in point.seconds):
        cause = "a time outside {:g} to {:g} seconds".format(*SECONDS_RANGE)
    else:
        return
    raise InputError(f"A point in {_shown(path)} has {cause}. Restore the file, or measure again.")


def _check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(f"A report takes at most {MAX_POINTS:,} points. Name fewer studies.")


def _shown(path: str | Path) -> str:
    return printable(str(path))
