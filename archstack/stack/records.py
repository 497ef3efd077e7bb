"""What each installation records of how it was made, and the key that says whether it is current."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from archstack.errors import InputError
from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Tree

RECORD_FORMAT = 1
FINDINGS_FORMAT = 1
# Set by `archstack build`: rebuild a module that exists, unless it already has the wanted key.
IF_STALE_VARIABLE = "ARCHSTACK_REBUILD_IF_STALE"
# Set by `archstack build --keep-installed`: never replace a module that exists.
KEEP_VARIABLE = "ARCHSTACK_KEEP_INSTALLED"
# Set by `archstack build`: the value of Record.options, as JSON.
OPTIONS_VARIABLE = "ARCHSTACK_RECORDED_OPTIONS"

# Names in a key's inputs. The epoch has the name of what it replaced, because the name is part of every key.
DEPENDENCY = "dependency "
EPOCH_INPUT = "hooks"

HOST_COMPILER = "the host's compiler"
_SORTED_JSON = json.JSONEncoder(sort_keys=True)

# What Python, or a developer who ran make, leaves in a source folder.
BUILD_LEFTOVERS = (".pyc", ".o", ".exe")


@dataclass(frozen=True)
class Exceptions:
    """What a recipe declares to the audit; hooks/parameters.py describes each."""

    runtime_dispatch: list[str] = field(default_factory=list)
    host_libraries: list[str] = field(default_factory=list)
    foreign_files: list[str] = field(default_factory=list)
    host_code_only: bool = False
    external_folders: list[str] = field(default_factory=list)  # of the external modules under it


@dataclass(frozen=True)
class Source:
    """A file that a build really used."""

    name: str
    sha256: str
    is_locked: bool  # by the recipe's checksum, or by a manifest in a source that has one
    commit: str | None = None  # as the archive itself names it


@dataclass(frozen=True)
class Record:
    module: str
    tree: str
    inputs: dict[str, str]  # see key_inputs
    evidence: str  # "tested", "compiled" or "rehearsed"
    evidence_note: str = ""
    audit: str = "passed"  # or "failed", if the user chose to go on, "warned" (see hooks/auditing.py) or "skipped"
    exceptions: Exceptions = field(default_factory=Exceptions)
    sources: list[Source] = field(default_factory=list)
    spdx_license: str | None = None
    publishable: bool = True  # whether it has no restriction
    commit: str | None = None  # of the archstack that built it; see origin.py
    commit_time: int | None = None
    # The rest is not in the key, and is None in a record of the first release.
    easybuild_version: str | None = None
    own_digests: dict[str, str] | None = None  # of each group of input files, without those that came with EasyBuild
    options: dict[str, str] | None = None  # see keys.option_digests; None also after a plain `eb`
    prebuilt_by: str | None = None  # whose binaries these are, if they were not compiled here
    glibc_floor: str | None = None  # the latest glibc that the audit allowed it to need
    glibc_needed: str | None = None  # the latest that its own files do need
    resumed_at: str | None = None  # a step; its build folder may have been changed by hand before that
    repository: str | None = None  # the name of the folder of the site's repository that it was built with
    repository_commit: str | None = None
    repository_commit_time: int | None = None
    repository_hooks: str | None = None  # their digest
    recipe_file: str | None = None  # only if that was named by its path, and no look-up would find it
    site_parts: list[str] = field(default_factory=list)  # the external modules under it, and HOST_COMPILER
    build_only: list[str] | None = None  # the dependencies that it runs without; see hooks/runtime_needs.py
    size: int | None = None  # of its files, in bytes
    description: str | None = None
    homepage: str | None = None
    restrictions: dict[str, list[str]] | None = None  # an audience and a reason, by module; see audiences.py

    @cached_property
    def key(self) -> str:
        return key_of(self.inputs)

    @property
    def remarks(self) -> str:
        audit = "" if self.audit == "passed" else f"audit {self.audit}"
        return "; ".join(filter(None, [self.evidence_note, audit, "" if self.publishable else "not to be published"]))

    @property
    def dependencies(self) -> list[str]:
        return [name.removeprefix(DEPENDENCY) for name in self.inputs if name.startswith(DEPENDENCY)]

    @property
    def runtime_dependencies(self) -> list[str]:
        return [module for module in self.dependencies if module not in (self.build_only or ())]

    @property
    def dependency_keys(self) -> dict[str, str]:
        return {module: self.inputs[f"{DEPENDENCY}{module}"] for module in self.dependencies}

    def standing(self, tree: Tree) -> InstallationState:
        """Return what the build proved, with what `archstack test` has found since."""
        findings = CheckResults.load(tree, self)
        if not (findings.failed or findings.have_passed):
            return InstallationState(self.evidence, self)
        level, note = self.evidence, self.evidence_note
        if findings.failed:
            failure = f"`archstack test` failed: {', '.join(findings.failed)}"
            level, note = (level, f"{note}; {failure}".lstrip("; ")) if level == "rehearsed" else ("compiled", failure)
        # On a tested installation, a note says that it ran only under QEMU.
        elif findings.have_passed and (level == "compiled" or (level == "tested" and note)):
            level, note = "tested", "by `archstack test`"
        return InstallationState(
            "failed" if findings.failed else level, replace(self, evidence=level, evidence_note=note)
        )

    def changed_inputs(self, inputs: Mapping[str, str]) -> list[str]:
        return [name for name in {**self.inputs, **inputs} if self.inputs.get(name) != inputs.get(name)]

    def staleness(self, inputs: Mapping[str, str]) -> str | None:
        """Return why an installation with these inputs would have to be built again, if it would."""
        return self.reason_to_rebuild(self.changed_inputs(inputs))

    def reason_to_rebuild(self, changed: list[str]) -> str | None:
        if changed:
            return f"changed: {', '.join('epoch' if name == EPOCH_INPUT else name for name in changed)}"
        return "its audit failed" if self.audit == "failed" and not audit_only_warns() else None

    def built_with(self, tree: Tree) -> str | None:
        """Return EasyBuild's version. For the first release, only the module file has it."""
        if self.easybuild_version:
            return self.easybuild_version
        text = tree.module_file(self.module).read_text(errors="replace")
        found = re.search(r"^-- Built with EasyBuild version (\S+)", text, re.MULTILINE)
        return found[1] if found else None

    def save(self, tree: Tree) -> None:
        content = {"format": RECORD_FORMAT, "key": self.key, **asdict(self)}
        write_atomically(tree.record_file(self.module), json.dumps(content, indent=2) + "\n")

    @classmethod
    def load(cls, tree: Tree, module: str) -> Record | None:
        """Return the record of an installed module; None if it is not installed, or its record is lost or damaged."""
        if not tree.holds(module):
            return None
        return cls.read(tree.record_path(module))

    @classmethod
    def read(cls, path: Path | str) -> Record | None:
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (making a Path takes longer than reading)
                content = json.loads(file.read())
            if content["format"] > RECORD_FORMAT:
                raise InputError(f"{path} has format {content['format']}, from a later archstack. Upgrade archstack.")
            known = {name: content[name] for name in _RECORD_FIELDS if name in content}
            known["sources"] = [Source(**source) for source in known.get("sources", [])]
            known["exceptions"] = Exceptions(**known["exceptions"])
            known["inputs"] = {sys.intern(name): sys.intern(value) for name, value in known["inputs"].items()}
            # A module's records in different trees are mostly the same, and a plan may hold 45,000 of them.
            earlier = _last_read.get(known["module"], {})
            _last_read[known["module"]] = known = {
                name: earlier[name] if name in earlier and earlier[name] == value else value
                for name, value in known.items()
            }
            return cls(**known)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None


_RECORD_FIELDS = [item.name for item in fields(Record)]
_last_read: dict[str, dict[str, Any]] = {}  # by module


@dataclass(frozen=True)
class InstallationState:
    state: str  # the level, or "failed"
    record: Record  # with the level that it has now; never saved


@dataclass(frozen=True)
class CheckResults:
    """What the value checks of `archstack test` found. They lie in the installation, so a rebuild drops them."""

    have_passed: bool = False  # all in one run, on real hardware
    failed: list[str] = field(default_factory=list)

    def save(self, tree: Tree, record: Record) -> None:
        content = {"format": FINDINGS_FORMAT, "key": record.key, **asdict(self)}
        write_atomically(Path(_findings_file(tree, record)), json.dumps(content, indent=2) + "\n")

    @classmethod
    def load(cls, tree: Tree, record: Record) -> CheckResults:
        """Return what was found; nothing if that is damaged, or was found of another build."""
        path = _findings_file(tree, record)
        if not os.access(path, os.F_OK):
            return cls()
        try:
            content = json.loads(Path(path).read_text())
            if content["format"] > FINDINGS_FORMAT:
                raise InputError(f"{path} has format {content['format']}, from a later archstack. Upgrade archstack.")
            found = cls(content["have_passed"] is True, list(map(str, content["failed"])))
            return found if content["key"] == record.key else cls()
        except (OSError, ValueError, KeyError, TypeError):
            return cls()


def _findings_file(tree: Tree, record: Record) -> str:
    return f"{tree.record_path(record.module).removesuffix('.json')}-test.json"


def key_inputs(digests: Mapping[str, str], flags: str, dependency_keys: Mapping[str, str]) -> dict[str, str]:
    """Everything that an installation depends on, under the name by which a change to it is reported."""
    return {**digests, "flags": flags, **{f"{DEPENDENCY}{module}": key for module, key in dependency_keys.items()}}


def key_of(inputs: Mapping[str, str]) -> str:
    return hashlib.sha256(_SORTED_JSON.encode(inputs).encode()).hexdigest()


def audit_only_warns(by_default: bool = False) -> bool:
    return os.environ.get("ARCHSTACK_AUDIT", "warn" if by_default else "strict") == "warn"


def digest(paths: Iterable[str]) -> str:
    """Hash files and folders by name and content, wherever they lie: a checkout and a wheel give the same."""
    total = hashlib.sha256()
    for top in map(Path, paths):
        for file in _files_under(top):
            name = top.name if file is top else file.relative_to(top.parent)
            total.update(f"{name}\0".encode() + _content_digest(file))
    return total.hexdigest()


def _content_digest(file: Path) -> bytes:
    found = hashlib.sha256(file.read_bytes()).hexdigest()
    return bytes.fromhex(harmless_edits().get(found, found))


@cache
def harmless_edits() -> dict[str, str]:
    """Map the SHA-256 of an easyblock or a recipe to the one that it had before an edit that changes no build."""
    entries = json.loads(Path(__file__).with_name("harmless_edits.json").read_text())
    return {entry["now"]: entry["before"] for entry in entries.values()}


def _files_under(top: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    elif top.exists():
        yield from sorted(path for path in top.rglob("*") if path.is_file() and path.suffix not in BUILD_LEFTOVERS)
