"""Read a source tree's CMake files, Makefiles and submodules, without configuring or compiling anything."""

import os
import re
import subprocess
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

from archstack.eb.sources.edits import read_source

_READ_BY_CMAKE = ("CMAKE_*", "CPACK_*", "CTEST_*", "FETCHCONTENT_*", "BUILD_SHARED_LIBS", "BUILD_TESTING")
_READ_BY_ANY_FINDER = ("_DIR", "_ROOT", "_ROOT_DIR", "_INCLUDE_DIR*", "_LIBRAR*", "_EXECUTABLE", "_USE_STATIC_LIBS")
# By package: what else the finder that comes with CMake reads.
_READ_BY_FINDER = {
    "MPI": ("MPI_*", "MPIEXEC*"),
    "BLAS": ("BLA_*",),
    "LAPACK": ("BLA_*", "BLAS_*"),
    "CUDA": ("CUDA_*",),
    "OPENMP": ("OPENMP_*",),
    "BOOST": ("BOOST_*",),
    "HDF5": ("HDF5_*",),
    **dict.fromkeys(("PYTHON", "PYTHON3", "PYTHONINTERP", "PYTHONLIBS"), ("PYTHON*",)),
}
_VARIABLE = r"\$\{\w+\}"
# A name such as QUDA_DIRAC_${operator} stands for many. One with fewer fixed characters would stand for any.
_FIXED_CHARACTERS = 8
_SECONDS_FOR_MAKE = 60


class CMakeFiles:
    """The names that occur in a tree's CMake code, outside comments."""

    def __init__(self, top: Path) -> None:
        files = [Path(folder, name) for folder, _, names in os.walk(top) for name in names if _is_cmake_input(name)]
        text = "\n".join(_code_of(path) for path in files if path.is_file())
        composed = set(re.findall(rf"(?:[\w.-]|{_VARIABLE})+", text))
        self._names = {*composed, *re.findall(r"\w+", text)}
        patterns = {re.sub(_VARIABLE, "*", name) for name in composed if "$" in name}
        self._patterns = [pattern for pattern in patterns if len(pattern.replace("*", "")) >= _FIXED_CHARACTERS]
        self._packages = {name.upper() for name in re.findall(r"(?i)find_(?:package|dependency)\s*\(\s*(\w+)", text)}

    def has(self, name: str) -> bool:
        return name in self._names or any(fnmatchcase(name, pattern) for pattern in self._patterns)

    def reads(self, option: str) -> bool:
        """Return whether the project, CMake itself, or a finder that the project calls could read the option."""
        patterns = list(_READ_BY_CMAKE)
        for package in self._packages:
            patterns += [*_READ_BY_FINDER.get(package, ()), *(package + ending for ending in _READ_BY_ANY_FINDER)]
        return self.has(option) or any(fnmatchcase(option.upper(), pattern) for pattern in patterns)

    def suggestion(self, name: str) -> str:
        by_capitals = {known.upper(): known for known in sorted(self._names)}
        closest = get_close_matches(name.upper(), by_capitals, n=1, cutoff=0.8)
        if not closest:
            return ""
        return f" Did you mean {by_capitals[closest[0]]}?"


def _is_cmake_input(name: str) -> bool:
    return name == "CMakeLists.txt" or name.endswith((".cmake", ".cmake.in", ".h.in", ".hpp.in"))


def _code_of(path: Path) -> str:
    """Return the text without comments. A template's #cmakedefine reads a variable, so it is none."""
    return re.sub(r'("(?:\\.|[^"\\\n])*")|#(?!\s*cmakedefine).*', r"\1", read_source(path))


def missing_make_targets(folder: Path, targets: list[str]) -> list[str]:
    """Ask make whether it has a rule for each target. Return a sentence for each that it cannot make."""
    # Even with --question, make would rebuild the files that a Makefile includes, so it gets no compiler.
    variables = ["CC=true", "CXX=true", "FC=true", "MAKE=true", f"ENZYME_PATH={os.devnull}"]
    command = ["make", "--question", "--always-make", "--keep-going", *variables, "--", *targets]
    environment = {**os.environ, "LC_ALL": "C"}
    answer = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_SECONDS_FOR_MAKE,
    )
    # An absolute path is that of a dependency, which need not be installed yet.
    return re.findall(r"\*\*\* (No rule to make target [`'][^/].*\.)$", answer.stderr, re.MULTILINE)


def empty_submodules(top: Path, wanted: list[str]) -> list[str]:
    """Return those of the wanted submodules that hold no file."""
    return [path for path in wanted if not any(entry.name != ".git" for entry in top.glob(f"{path}/*"))]


def declared_submodules(top: Path) -> list[str]:
    declarations = top / ".gitmodules"
    text = ""
    if declarations.is_file():
        text = read_source(declarations)
    return re.findall(r"^\s*path\s*=\s*(\w.*?)\s*$", text, re.MULTILINE)


def submodules_that_cmake_needs(top: Path) -> list[str]:
    """Return the declared submodules that the top CMakeLists.txt enters outside any condition."""
    project = top / "CMakeLists.txt"
    calls = re.findall(r"^\s*(\w+)\s*\(\s*\"?([^\s\")]*)", _code_of(project) if project.is_file() else "", re.MULTILINE)
    depth, entered = 0, []
    for command, argument in ((command.lower(), argument) for command, argument in calls):
        if command in ("if", "function", "macro", "foreach"):
            depth += 1
        elif command in ("endif", "endfunction", "endmacro", "endforeach"):
            depth -= 1
        elif command in ("add_subdirectory", "include") and not depth:
            entered.append(Path(re.sub(r"^\$\{\w+_DIR\}/", "", argument)))
    return [path for path in declared_submodules(top) if any(each.is_relative_to(path) for each in entered)]
