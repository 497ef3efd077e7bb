"""What goes into an installation's key, and whether an installation is current.

archstack's own code is not in a key, so upgrading archstack rebuilds nothing. The epochs stand in for that code.
"""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from archstack.model import adaptations
from archstack.model.repository import Repository
from archstack.model.targets import Cpu
from archstack.stack import damage, first_scheme
from archstack.stack.digests import Digests, digest, sha256_of
from archstack.stack.graph import Installation, Installed
from archstack.stack.layout import Tree
from archstack.stack.records import DEPENDENCY, Record, audit_only_warns

# Raise this when a change to the hooks makes every existing installation wrong. It rebuilds every stack.
EPOCH = 1
# Raise one of these, from 1, when a change to the hooks makes the installations of that software wrong.
SOFTWARE_EPOCHS: dict[str, int] = {"ELPA": 2}
# Among the digests of options, that of the file which --hooks names.
HOOKS_FILE = "the file of --hooks"


@dataclass(frozen=True)
class Wanted:
    """What a build of a recipe would be made of now."""

    inputs: dict[str, str]  # of its key
    files: dict[str, list[str]]  # by group
    digests: Digests
    easybuild_version: str | None
    is_base: bool  # so the recipe is one of the prebuilt base
    stand_ins: dict[str, list[str]] = field(default_factory=dict)  # by dependency: the other keys that will do

    def accepts(self, name: str, value: str | None) -> bool:
        """Return whether a build that had that value of an input is as good as one that is made now."""
        if value == self.inputs.get(name):
            return True
        return name.startswith(DEPENDENCY) and value in self.stand_ins.get(name.removeprefix(DEPENDENCY), ())


@dataclass(frozen=True)
class Verdict:
    """How an installation stands to what would be built now."""

    staleness: str | None = None  # why any build would build it
    changed: list[str] = field(default_factory=list)  # the inputs that make it stale
    optional: list[str] = field(default_factory=list)  # those that changed outside the stack's own files
    has_new_checks: bool = False  # which it has not passed yet
    lasting_key: str | None = None  # its own, which a rebuild keeps if no input has changed


def inputs_of(
    software: str, cpu: Cpu | None, digests: Digests, flags: str, dependency_keys: Mapping[str, str]
) -> dict[str, str]:
    """Return everything that a key is made of, by name. `cpu` is None for what is tuned for no CPU."""
    inputs = {**digests.of_build, "epoch": str(EPOCH), "flags": flags}
    if SOFTWARE_EPOCHS.get(software, 1) > 1:
        inputs[f"epoch of {software}"] = str(SOFTWARE_EPOCHS[software])
    if cpu and (setting := adaptations.setting_for(software, cpu)):
        inputs["adaptation"] = setting
    return inputs | {DEPENDENCY + module: key for module, key in dependency_keys.items()}


def judge(graph: Installed, installation: Installation | None, wanted: Wanted, absent: Collection[str] = ()) -> Verdict:
    """Decide whether an installation is current. `absent` names the recipe's dependencies that are not installed."""
    if installation is None or installation.record is None:
        is_there = installation and not installation.tree.is_set_aside(installation.module)
        return Verdict("it has no record" if is_there else "not installed")
    tree, record = installation.tree, installation.record
    if record.scheme == 1:
        record = first_scheme.translated(record, tree, wanted.files, wanted.digests, wanted.inputs)
    different = [name for name in record.inputs | wanted.inputs if not wanted.accepts(name, record.inputs.get(name))]
    optional = [name for name in different if _is_optional(name, record, wanted, tree)]
    passed = record.passed_checks(tree)
    has_new_checks = passed is None or not passed.items() <= wanted.digests.of_checks.items()
    if wanted.is_base and not record.prebuilt_by:
        # It was compiled before the stack had a prebuilt base, and is as good as it was.
        different, optional, has_new_checks = ["recipe"], ["recipe"], False
    # What only its build needed may have been cleaned away, and is built again only when this is.
    gone = [DEPENDENCY + module for module in installation.build_only if module in absent]
    changed = [name for name in different if name not in optional and name not in gone]
    hiding = [twin.tree.subdir for twin in graph.twins_that_hide(installation.place)]
    staleness = damage.described(tree, record.module)
    if changed:
        staleness = f"changed: {', '.join(changed)}"
    elif record.audit == "failed" and not audit_only_warns():
        staleness = "its audit failed"
    elif hiding:
        staleness = f"another build hides it, in {', '.join(hiding)}"
    return Verdict(staleness, changed, optional, has_new_checks, None if different else record.key)


def _is_optional(name: str, record: Record, wanted: Wanted, tree: Tree) -> bool:
    """Return whether an input changed outside the stack's own files, so that it causes a rebuild only on request."""
    if name.startswith(DEPENDENCY):
        # If the recipe itself added or dropped it, the recipe has changed too.
        return name not in wanted.inputs or name not in record.inputs
    own = wanted.digests.own.get(name)
    if own is None or own == wanted.inputs[name]:
        return False
    if record.own_digests is not None:
        return record.own_digests.get(name) == own
    # A record of the first release has one digest over EasyBuild's files and ours.
    return own == digest([]) or record.built_with(tree) != wanted.easybuild_version


def hooks_digest(repository: Repository | None) -> str | None:
    """Return the digest of a repository's hooks, if it has any. They are in no key, but `status` reports a change."""
    if not (repository and repository.hooks):
        return None
    return digest(map(str, [*repository.hooks, repository.folder / "hooks", *repository.data_files()]))


def option_digests(options: Iterable[str]) -> dict[str, str]:
    """Map each of an easystack entry's options to a digest, since records are published and values may be secret."""
    # These only say where the recipe was found.
    chosen = [option for option in options if not option.startswith(("--robot=", "--robot-paths=", "--ignore-index"))]
    digests = {option.partition("=")[0]: hashlib.sha256(option.encode()).hexdigest()[:16] for option in chosen}
    if hooks := [option.removeprefix("--hooks=") for option in chosen if option.startswith("--hooks=")]:
        digests[HOOKS_FILE] = digest(hooks)[:16]
    return digests


def changed_outside(record: Record, tree: Tree, source_folders: Collection[Path] = ()) -> list[str]:
    """Say which files that a build read are no longer the same: external modules, and sources with no checksum."""
    changes = []
    for module_file, sha256 in record.external_files.items():
        module = "/".join(Path(module_file.removesuffix(".lua")).parts[-2:])
        if not os.access(module_file, os.R_OK):
            changes.append(f"its external module {module} is gone")
        elif sha256_of(Path(module_file)) != sha256:
            changes.append(f"its external module {module} has changed")
    software = record.module.partition("/")[0]
    for source in (source for source in record.sources if not source.is_locked):
        own = [folder / place for folder in source_folders for place in (f"{software[0].lower()}/{software}", software)]
        paths = (path for folder in own for path in (folder / source.name, folder / "extensions" / source.name))
        path = next((path for path in paths if os.access(path, os.R_OK)), None)
        # An archive may have gigabytes, so it is read only if it was touched after the build.
        if (
            path
            and path.stat().st_ctime > tree.record_file(record.module).stat().st_mtime
            and sha256_of(path) != source.sha256
        ):
            changes.append(f"its source {source.name} has changed")
    return changes
