"""What a tarball may hold. `pack` applies the rules for the builder's sake, and `publish` trusts nothing else."""

import posixpath
import stat
from pathlib import Path

from archstack.errors import ArchstackError
from archstack.publishing.manifest import MAX_FILE_NAME, MAX_MEMBERS, MAX_PATH, MAX_UNLISTED_MEMBERS, Unit, digest_of
from archstack.stack.inventory import Member
from archstack.stack.layout import INIT, Place, Stack

MODES = {"dir": (0o755,), "file": (0o644, 0o755), "link": (0o777,)}
# OpenSSL and libcurl link to these, so that they trust whom the host trusts today.
HOST_CERTIFICATES = [
    f"{folder}/{name}"
    for folder in ("/etc/ssl", "/etc/pki/tls", "/usr/lib/ssl")
    for name in ("certs", "cert.pem", "certs/ca-certificates.crt")
]


class Refusal(ArchstackError):
    """Nothing was changed."""


class Conflict(Refusal):
    """The builds are sound, but do not fit what is published. The bot gives a remedy of its own."""

    def __init__(self, finding: str, remedy: str) -> None:
        super().__init__(f"{finding}\n{remedy}")
        self.finding = finding


def check_units(units: list[Unit], prefix: str, max_gib: float) -> None:
    places = [unit.build.place for unit in units]
    if len({(place.version, place.tree) for place in places}) != 1 or len({p.folder for p in places}) < len(places):
        raise Refusal("it must hold one tree or the init files, and each installation once")
    if (count := sum(len(unit.members) for unit in units)) > MAX_MEMBERS:
        raise Refusal(f"it lists {count:,} members, and the limit is {MAX_MEMBERS:,}. Pack fewer modules at a time")
    if (count := sum(unit.extent.members for unit in units)) > MAX_UNLISTED_MEMBERS:
        raise Refusal(f"it has {count:,} members, and the limit is {MAX_UNLISTED_MEMBERS:,}. Split the software")
    if (size := sum(unit.extent.size for unit in units)) > max_gib * 2**30:
        raise Refusal(f"it unpacks to {size / 2**30:.3g} GiB, and the limit is {max_gib:g} GiB. See --max-gib")
    for unit in units:
        # Unlisted members meet the same rules as they are packed and unpacked.
        if not unit.unlisted:
            _check_members(unit.build.place, unit.members, prefix)
            if digest_of(unit.members) != unit.build.digest:
                raise Refusal(f"the digest of {unit.build.place} is not that of its members")
        if unit.build.place.tree != INIT and (objection := objection_to_results(unit.results)):
            raise Refusal(f"{unit.build.place} {objection}")


def objection_to_results(results: dict[str, object]) -> str | None:
    if results.get("audit") not in ("passed", "warned"):
        return f"has not passed the audit: it {results.get('audit')}. Rebuild it without ARCHSTACK_AUDIT=warn"
    if results.get("state") == "failed":
        return (
            f"has failed a check ({results.get('note')}). Mend it and test it again, or see `archstack test --dismiss`"
        )
    if results.get("state") not in ("tested", "compiled", "rehearsed"):
        return f"is {results.get('state')}. Build it again"
    return None


def _check_members(place: Place, members: list[Member], prefix: str) -> None:
    checker, seen = MemberChecker(place, prefix), set()
    for member in members:
        checker.check(member)
        if member.path in seen:
            raise Refusal(f"{member.path[:200]!r} is listed twice")
        seen.add(member.path)
    checker.finish()


class MemberChecker:
    """Checks a place's members in turn. Each must lie in an earlier folder, so nothing is written through a link."""

    def __init__(self, place: Place, prefix: str) -> None:
        self._place, self._prefix = place, prefix
        self._folders: set[str] = set()
        self._lacking = set(place.paths)

    def check(self, member: Member) -> None:
        place, path = self._place, member.path
        parent, _, name = path.rpartition("/")
        if member.kind not in MODES:
            raise Refusal(f"{path!r} is a {member.kind}, and only files, folders and symbolic links are published")
        if member.mode & (stat.S_ISUID | stat.S_ISGID):
            raise Refusal(f"{path!r} is setuid or setgid. Take that bit off in the recipe")
        if member.mode not in MODES[member.kind]:
            raise Refusal(f"{path!r} has the mode {member.mode:o}, which no packed {member.kind} has")
        if (path, member.kind) in ((place.folder, "dir"), (place.module_file, "file")):
            self._lacking.discard(path)
        elif parent not in self._folders or name in ("", ".", "..") or "\0" in name:
            raise Refusal(f"{path!r} lies outside {place.folder}, or under something that is not a folder")
        if len(path) > MAX_PATH or len(name.encode(errors="replace")) > MAX_FILE_NAME:
            raise Refusal(f"{path[:200]!r} is longer than {MAX_PATH} characters, or its name than {MAX_FILE_NAME}")
        if member.kind == "dir":
            self._folders.add(path)
        elif member.kind == "link" and "$(" in member.content:
            raise Refusal(
                f"{path!r} links to {member.content!r}, which CernVM-FS's clients would expand to a place outside "
                "the stack. Correct that link in the recipe"
            )
        elif (
            member.kind == "link" and member.content not in HOST_CERTIFICATES and _escapes(member, place, self._prefix)
        ):
            raise Refusal(f"{path!r} links to {member.content!r}, outside the stack and its host_injections")

    def finish(self) -> None:
        if self._lacking:
            raise Refusal(f"{self._place} lacks {min(self._lacking)}")


def _escapes(link: Member, place: Place, prefix: str) -> bool:
    """After a name, which may be another link, `..` could lead anywhere."""
    parts = [part for part in link.content.split("/") if part != "."]
    while parts[:1] == [".."]:
        parts.pop(0)
    if ".." in parts or not link.content or "\0" in link.content:
        return True
    # Not from the prefix: a relative link must stay inside wherever the stack is stored.
    target = posixpath.normpath(posixpath.join(posixpath.dirname(link.path), link.content))
    stack = Stack(Path(prefix if target.startswith("/") else ""), place.version)
    allowed = stack.software_folders if target.startswith("/") else [stack.prefix]
    return not any(target.startswith(f"{folder}/") for folder in allowed)
