"""What goes into an installation's key, and which differences from it call for a rebuild.

archstack's own code is not in a key, so upgrading archstack rebuilds nothing. The epochs stand in for that code.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from archstack.model import adaptations
from archstack.model.repository import Repository
from archstack.model.targets import Cpu
from archstack.stack.records import DEPENDENCY, EPOCH_INPUT, Record, digest, key_inputs

# Raise this when a change to the hooks makes every existing installation wrong. It rebuilds every stack.
EPOCH = 1
# Raise one of these, from 1, when a change to the hooks makes the installations of that software wrong.
SOFTWARE_EPOCHS: dict[str, int] = {}

# The first release put the digest of its hooks into every key. The first epoch has that value, so those keys hold.
_FIRST_EPOCH = "40d334360f91f4633c1d50136ad81c12f404332a84063239ef42191fcdb93c15"
_NO_FILES = digest([])


def inputs_of(
    software: str, cpu: Cpu | None, digests: Mapping[str, str], flags: str, dependency_keys: Mapping[str, str]
) -> dict[str, str]:
    """Return everything that a key is made of. `cpu` is None for what is tuned for no CPU."""
    parts = {**digests, EPOCH_INPUT: _FIRST_EPOCH if EPOCH == 1 else str(EPOCH)}
    if SOFTWARE_EPOCHS.get(software, 1) > 1:
        parts[f"epoch of {software}"] = str(SOFTWARE_EPOCHS[software])
    if cpu and adaptations.setting_for(software, cpu) != adaptations.first_setting_for(software, cpu):
        parts["adaptation"] = adaptations.setting_for(software, cpu)
    return key_inputs(parts, flags, dependency_keys)


def hooks_digest(repository: Repository | None) -> str | None:
    """Return the digest of a repository's hooks, if it has any. They are in no key, but `status` reports a change."""
    if not (repository and repository.hooks):
        return None
    return digest(map(str, [*repository.hooks, repository.folder / "hooks"]))


def option_digests(options: Iterable[str]) -> dict[str, str]:
    """Map each of an easystack entry's options to a digest, since records are published and values may be secret."""
    # These only say where the recipe was found.
    chosen = [option for option in options if not option.startswith(("--robot=", "--robot-paths=", "--ignore-index"))]
    return {option.partition("=")[0]: hashlib.sha256(option.encode()).hexdigest()[:16] for option in chosen}


@dataclass(frozen=True)
class Changes:
    """The inputs in which an installation differs from what would be built now."""

    pressing: list[str]  # any build rebuilds it for these
    optional: list[str]  # only a build that is asked to


def changes(record: Record, inputs: Mapping[str, str], own_digests: Mapping[str, str], same_easybuild: bool) -> Changes:
    """Sort the differences into those that the stack's own files caused, and those that came with EasyBuild."""

    def is_optional(name: str) -> bool:
        if name.startswith(DEPENDENCY):
            # If the recipe itself added or dropped it, the recipe has changed too.
            return name not in inputs or name not in record.inputs
        if name not in own_digests or own_digests[name] == inputs[name]:
            return False
        if record.own_digests is not None:
            return record.own_digests.get(name) == own_digests[name]
        # A record of the first release has one digest over EasyBuild's files and ours.
        return own_digests[name] == _NO_FILES or not same_easybuild

    changed = record.changed_inputs(inputs)
    return Changes([name for name in changed if not is_optional(name)], list(filter(is_optional, changed)))
