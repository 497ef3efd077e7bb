"""Obtain, check and edit the sources of recipes. This file, which needs no EasyBuild, has the reports on them."""

from dataclasses import dataclass, field

VERBOSE_VARIABLE = "ARCHSTACK_VERBOSE"
MAX_PROBLEMS_SHOWN = 3


@dataclass
class SourceFile:
    name: str
    path: str  # where it is, or where to put it
    is_new: bool = False
    problem: list[str] = field(default_factory=list)  # a sentence, then details and the remedy
    is_locked: bool = True
    sha256: str | None = None  # only of a file that is not locked
    commit: str | None = None  # in full, where the recipe pins only its first digits
    addresses: list[str] = field(default_factory=list)  # or commands, from which a missing file can be had


@dataclass
class SourceReport:
    module: str
    easyconfig: str
    files: list[SourceFile]
    lacking_on_host: list[str]  # packages and commands
    # The rest is filled in only where the sources were unpacked and checked.
    tried: dict[str, int] = field(default_factory=dict)  # how many of each kind of thing
    mismatches: list[str] = field(default_factory=list)  # each would fail the build
    warnings: list[str] = field(default_factory=list)  # each may, or may give another product than the recipe means

    @property
    def problems(self) -> list[list[str]]:
        """Return the first few files' problems. A prebuilt recipe has dozens of files, which all go missing at once."""
        problems = [file.problem for file in self.files if file.problem]
        if more := len(problems[MAX_PROBLEMS_SHOWN:]):
            return [*problems[:MAX_PROBLEMS_SHOWN], [f"and {more} more; `archstack sources fetch --json` lists all."]]
        return problems
