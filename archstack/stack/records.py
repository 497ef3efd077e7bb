"""What each installation records of how it was made, and the key that says whether it is current."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from archstack.errors import first_of
from archstack.plumbing import stored
from archstack.plumbing.console import printable
from archstack.stack.layout import RETEST_FILE, Tree

RECORD_FORMAT = 1
FINDINGS_FORMAT = 1
# How a key is made. Scheme 1 hashed the bytes of recipes and easyblocks, and scheme 2 hashes their syntax.
KEY_SCHEME = 2
# Set by `archstack build`: rebuild a module that exists, unless it already has the wanted key.
IF_STALE_VARIABLE = "ARCHSTACK_REBUILD_IF_STALE"
# Set by `archstack build --keep-installed`: never replace a module that exists.
KEEP_VARIABLE = "ARCHSTACK_KEEP_INSTALLED"
# Set by `archstack build`: the value of Record.options, as JSON.
OPTIONS_VARIABLE = "ARCHSTACK_RECORDED_OPTIONS"

# Set by `archstack build`: JSON that maps the key which the planned inputs give to the one that is to be kept.
LASTING_KEY_VARIABLE = "ARCHSTACK_LASTING_KEY"
# Set by `archstack build`: JSON that maps that key to Record.stands_in_for, which a rebuild keeps with it.
STANDS_IN_VARIABLE = "ARCHSTACK_STANDS_IN_FOR"
# Before a module's name in a key's inputs.
DEPENDENCY = "dependency "

FINDINGS_FILE = "audit-findings.txt"
HOST_COMPILER = "the host's compiler"
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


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
    inputs: dict[str, str]  # see keys.inputs_of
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
    build_only: list[str] | None = None  # the dependencies that it runs without; see hooks/recording.py
    size: int | None = None  # of its files, in bytes
    description: str | None = None
    homepage: str | None = None
    restrictions: dict[str, list[str]] | None = None  # an audience and a reason, by module; see audiences.py
    external_files: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each external module's file
    scheme: int = KEY_SCHEME  # of its inputs
    checks: dict[str, str] | None = None  # the digests of its checks; see digests.py
    inherited_key: str | None = None  # of the build that it replaced, whose inputs were as good as these
    stands_in_for: list[str] = field(default_factory=list)  # the keys of builds that it was proved compatible with

    @cached_property
    def key(self) -> str:
        return self.inherited_key or key_of(self.inputs)

    @property
    def remarks(self) -> str:
        audit = ""
        if self.audit != "passed":
            audit = f"audit {self.audit}"
        return "; ".join(filter(None, [self.evidence_note, audit, "" if self.publishable else "not to be published"]))

    @property
    def dependencies(self) -> list[str]:
        return [name.removeprefix(DEPENDENCY) for name in self.inputs if name.startswith(DEPENDENCY)]

    @property
    def dependency_keys(self) -> dict[str, str]:
        return {module: self.inputs[f"{DEPENDENCY}{module}"] for module in self.dependencies}

    def standing(self, tree: Tree) -> InstallationState:
        """Return what the build proved, with what later runs of its checks and `archstack test` have found."""
        record, findings = self, CheckResults.load(tree, self)
        if retest := Retest.load(tree, self):
            record = replace(self, checks=retest.checks)
            if not retest.has_passed:
                return record._failed("its sanity check failed")
            if self.evidence != "rehearsed":
                record = replace(record, evidence=retest.level, evidence_note=retest.note)
        if findings.failed:
            return record._failed(f"`archstack test` failed: {', '.join(findings.failed)}")
        # On a tested installation, a note says that it ran only under QEMU.
        if findings.have_passed and (
            record.evidence == "compiled" or (record.evidence == "tested" and record.evidence_note)
        ):
            record = replace(record, evidence="tested", evidence_note="by `archstack test`")
        return InstallationState(record.evidence, record)

    def _failed(self, note: str) -> InstallationState:
        if self.evidence == "rehearsed":
            notes = "; ".join(filter(None, [self.evidence_note, note]))
            return InstallationState("failed", replace(self, evidence_note=notes))
        return InstallationState("failed", replace(self, evidence="compiled", evidence_note=note))

    def passed_checks(self, tree: Tree) -> dict[str, str] | None:
        """Return the digests of the checks that were last run on it, unless it failed them."""
        if retest := Retest.load(tree, self):
            if not retest.has_passed:
                return None
            return retest.checks
        return self.checks or {}

    def findings(self, tree: Tree) -> list[str]:
        """Return the first few of the audit's findings that did not fail the build."""
        path = tree.record_file(self.module).with_name(FINDINGS_FILE)
        if self.audit != "warned" or not path.is_file():
            return []
        return first_of([printable(line, 300) for line in path.read_text(errors="replace").splitlines()], 5)

    def built_with(self, tree: Tree) -> str | None:
        """Return EasyBuild's version. For the first release, only the module file has it."""
        if self.easybuild_version:
            return self.easybuild_version
        text = tree.module_file(self.module).read_text(errors="replace")
        found = re.search(r"^-- Built with EasyBuild version (\S+)", text, re.MULTILINE)
        if not found:
            return None
        return found[1]

    def save(self, tree: Tree) -> None:
        stored.write(tree.record_file(self.module), RECORD_FORMAT, {"key": self.key, **asdict(self)}, indent=2)

    @classmethod
    def load(cls, tree: Tree, module: str) -> Record | None:
        """Return the record of an installed module; None if it is not installed, or its record is lost or damaged."""
        if not tree.holds(module):
            return None
        return cls.read(tree.record_path(module))

    @classmethod
    def read(cls, path: Path | str) -> Record | None:
        record = stored.read(path, RECORD_FORMAT, cls._from_json)
        if record:
            stored.refuse_later(record.scheme, KEY_SCHEME, path, "key scheme")
        return record

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> Record:
        known = {name: content[name] for name in _RECORD_FIELDS if name in content}
        known["scheme"] = int(known.get("scheme", 1))
        known["sources"] = [Source(**source) for source in known.get("sources", [])]
        known["exceptions"] = Exceptions(**known["exceptions"])
        known["inputs"] = {sys.intern(name): sys.intern(value) for name, value in known["inputs"].items()}
        # A module's records in different trees are mostly the same, and a plan may hold 45,000 of them.
        for name, value in _last_read.get(known["module"], {}).items():
            if name in known and known[name] == value:
                known[name] = value
        _last_read[known["module"]] = known
        return cls(**known)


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
        stored.write(Path(_findings_file(tree, record)), FINDINGS_FORMAT, {"key": record.key, **asdict(self)})

    @classmethod
    def load(cls, tree: Tree, record: Record) -> CheckResults:
        """Return what was found; nothing if that is damaged, or was found of another build."""

        def convert(content: dict[str, Any]) -> CheckResults:
            if content["key"] != record.key:
                return cls()
            return cls(content["have_passed"] is True, list(map(str, content["failed"])))

        return stored.read(_findings_file(tree, record), FINDINGS_FORMAT, convert) or cls()


@dataclass(frozen=True)
class Retest:
    """How the sanity check ended when it was run again, on an installation that was not rebuilt."""

    key: str
    checks: dict[str, str]
    has_passed: bool
    level: str
    note: str

    def save(self, path: Path) -> None:
        stored.write(path, FINDINGS_FORMAT, asdict(self))

    @classmethod
    def load(cls, tree: Tree, record: Record) -> Retest | None:
        if not tree.has_pending(record.module, RETEST_FILE):
            return None
        found = stored.read(tree.retest_file(record.module), FINDINGS_FORMAT, lambda content: cls(**content))
        if found and found.key == record.key:
            return found
        return None


def _findings_file(tree: Tree, record: Record) -> str:
    return f"{tree.record_path(record.module).removesuffix('.json')}-test.json"


def key_of(inputs: Mapping[str, str]) -> str:
    return hashlib.sha256(_SORTED_JSON.encode(inputs).encode()).hexdigest()


def audit_only_warns(by_default: bool = False) -> bool:
    return os.environ.get("ARCHSTACK_AUDIT", "warn" if by_default else "strict") == "warn"
