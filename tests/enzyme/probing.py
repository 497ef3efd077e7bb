"""The small programs of enzyme_probes/, which show what an Enzyme module differentiates."""

import tarfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from scripts.registries.archives import DebianSources
from tests.enzyme.bench import Bench, Outcome, Way

PROBES = Path(__file__).with_name("probes")
# The last five need Debian's packages of these libraries.
GROUPS = ("loops", "library", "openmp", "mpi", "algebra", "eigen", "odeint", "gsl", "minpack")
# The stack's Clang looks into none of the host's folders by itself.
HOST_HEADERS = ["-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu"]
HOST_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


@dataclass(frozen=True)
class Group:
    name: str
    title: str
    headers: list[str]
    flags: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    archive: str = ""  # the SHA-256 of the library's source, as Debian has it
    remedy: str = ""  # a flag to try where a probe fails
    with_mpi: bool = False
    before: str = ""  # each probe's function
    start: str = ""  # of that function
    end: str = ""


@dataclass(frozen=True)
class Probe:
    group: Group
    name: str
    title: str
    body: str  # of the function f that judge.h declares
    before: str = ""  # that function
    headers: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # in the group's archive; Enzyme sees them only when linking
    instead: str | None = None  # the probe of the same group that shows what to write where this one fails

    @property
    def source(self) -> str:
        group = self.group
        headers = [f"#include <{name}>" for name in (*group.headers, *self.headers)]
        function = "double f(const double* x, double* c, int n, int rank, int ranks) {"
        parts = ['#include "judge.h"', group.before, self.before, function, group.start, self.body, group.end, "}"]
        return "\n".join([*headers, *parts, ""])


def all_probes() -> dict[str, Probe]:
    """Return the probes by GROUP.NAME."""
    found: dict[str, Probe] = {}
    for name in GROUPS:
        content = tomllib.loads((PROBES / f"{name}.toml").read_text())
        entries = content.pop("probes")
        found |= {f"{name}.{entry['name']}": Probe(Group(name, **content), **entry) for entry in entries}
    return found


def unpacked(group: Group, downloads: Path) -> Path:
    """Return the folder with the source of the group's library, which is downloaded once."""
    folder = downloads / group.archive
    if not folder.exists():
        DebianSources(downloads / "apt").download(group.archive, downloads, f"{group.name}.tar")
        with tarfile.open(downloads / f"{group.name}.tar") as archive:
            archive.extractall(folder, filter="data")
    (top,) = folder.iterdir()
    return top


def run_probe(
    bench: Bench, probe: Probe, is_forward: bool, way: Way, *flags: str, library: Path | None = None
) -> tuple[Outcome, str]:
    """Return the outcome, and what the compiler and the program said. `library` is the group's unpacked source."""
    group = probe.group
    words = [f"-DFORWARD={int(is_forward)}", f"-I{PROBES}", *HOST_HEADERS, *group.flags, *flags]
    if library:
        words += [f"-I{library}", "-xc", *(str(library / source) for source in probe.sources), "-xnone"]
    if group.libraries:
        # They need a later glibc than the one that the stack's Clang links with.
        words += [*(str(HOST_LIBRARIES / f"lib{name}.so") for name in group.libraries), "-Wl,--allow-shlib-undefined"]
    return bench.judge("probe.cpp", probe.source, way, words, group.with_mpi)


def has_way_out(cell: str) -> bool:
    return cell in (Outcome.RIGHT, Outcome.SERIAL) or "right with `" in cell
