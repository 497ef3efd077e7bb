"""Read the site file, which says what Slurm resources a target's builds get."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from archstack.errors import InputError
from archstack.model.targets import Accelerator, Cpu, Target, accelerator_named, parse_target
from archstack.plumbing import yamlfile
from archstack.plumbing.validation import from_yaml, matching
from archstack.plumbing.yamlfile import Value

SITE_FORMAT = 1

SBATCH_OPTION_OF_KEY = {
    "account": "--account=",
    "constraint": "--constraint=",
    "cpus": "--cpus-per-task=",
    "gpus": "--gres=gpu:",
    "memory": "--mem=",
    "partition": "--partition=",
    "qos": "--qos=",
    "time": "--time=",
}

Resources = dict[str, list[str]]  # key of the file: sbatch arguments


@dataclass(frozen=True)
class _Resources:
    account: str | None = None
    constraint: str | None = None
    cpus: str | None = None
    gpus: str | None = None
    memory: str | None = None
    partition: str | None = None
    qos: str | None = None
    time: str | None = None
    options: list[Annotated[str, matching("(?s)--.*", "a long sbatch option, such as --name or --name=value")]] = field(
        default_factory=list
    )


@dataclass(frozen=True)
class _Slurm:
    defaults: _Resources = field(default_factory=_Resources)
    targets: dict[str, _Resources] = field(default_factory=dict)


@dataclass(frozen=True)
class _File:
    slurm: _Slurm = field(default_factory=_Slurm)


@dataclass(frozen=True)
class SiteFile:
    defaults: Resources = field(default_factory=dict)
    targets: dict[Cpu | Accelerator | Target, Resources] = field(default_factory=dict)

    @classmethod
    def chosen(cls, named: Path | None, usual: Path) -> SiteFile:
        if named or usual.exists():
            return cls.read(named or usual)
        return cls()

    @classmethod
    def read(cls, path: Path) -> SiteFile:
        document = yamlfile.load(path)
        slurm = from_yaml(_File, document, SITE_FORMAT).slurm
        site = cls(_arguments(slurm.defaults, document.at(["slurm", "defaults"])))
        for name, resources in slurm.targets.items():
            entry = document.at(["slurm", "targets", name])
            try:
                subject = accelerator_named(name) or parse_target(name)
            except InputError as error:
                raise entry.error(str(error)) from error
            key: Cpu | Accelerator | Target = subject
            if isinstance(subject, Target) and not subject.accelerator:
                key = subject.cpu
            if key in site.targets:
                raise entry.error(f"{name!r} is a target that is already listed. Merge the two.")
            site.targets[key] = _arguments(resources, entry)
        return site

    @property
    def clusters(self) -> set[str]:
        """Return the clusters that any entry's options send jobs to."""
        options = (option for each in (self.defaults, *self.targets.values()) for option in each.get("options", ()))
        lists = (option.partition("=")[2] for option in options if option.startswith(("--clusters=", "--cluster=")))
        return {name for listed in lists for name in listed.split(",") if name}

    def sbatch_arguments(self, target: Target | None) -> list[str]:
        """Return sbatch's arguments for a target.

        For each key, the most specific entry wins: CPU with accelerator, then accelerator, CPU and defaults.
        """
        resources = dict(self.defaults)
        if target:
            for subject in (target.cpu, target.accelerator, target):
                if subject:
                    resources.update(self.targets.get(subject, {}))
        return [argument for arguments in resources.values() for argument in arguments]


def _arguments(resources: _Resources, entry: Value) -> Resources:
    """Return sbatch's arguments for each key of the entry. A key with no value takes a less specific one's back."""
    arguments: Resources = {}
    for key in entry.fields("resources"):
        if key == "options":
            arguments[key] = resources.options
        elif key in SBATCH_OPTION_OF_KEY:
            value = getattr(resources, key)
            arguments[key] = [] if value is None else [SBATCH_OPTION_OF_KEY[key] + value]
    return arguments
