"""One way in which a file does not match its target."""

from dataclasses import dataclass

_WORDS_OF_LINKING = ("RPATH", "loader", "host_libraries")


@dataclass(frozen=True)
class Finding:
    file: str
    wanted: str
    found: str
    # "fault" fails every build. "host" leaves something to the host, which has it or may supply it at run time.
    # "doubt" may well be meant, like a plugin for a richer CPU that another file chooses.
    kind: str = "fault"

    def __str__(self) -> str:
        return f"{self.file}: wanted {self.wanted}; found {self.found}"


def heading(findings: list[Finding], tree: str) -> str:
    """Return the sentences that say which kinds of fault the findings hold."""
    about_linking = [any(word in finding.wanted for word in _WORDS_OF_LINKING) for finding in findings]
    sentences = []
    if not all(about_linking):
        sentences.append(f"The binaries do not match {tree}.")
    if any(about_linking):
        sentences.append("The binaries need libraries that are missing, or that lie outside the stack.")
    return " ".join(sentences)
