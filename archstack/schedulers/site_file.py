"""Read the site file, which says what Slurm resources a target's builds get."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from archstack import yamlfile
from archstack.errors import InputError
from archstack.targets import Accelerator, Cpu, Target, accelerator_named, parse_target
from archstack.yamlfile import Value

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
class SiteFile:
    defaults: Resources = field(default_factory=dict)
    targets: dict[Cpu | Accelerator | Target, Resources] = field(default_factory=dict)

    @classmethod
    def chosen(cls, named: Path | None, usual: Path) -> SiteFile:
        return cls.read(named or usual) if named or usual.exists() else cls()

    @classmethod
    def read(cls, path: Path) -> SiteFile:
        top = yamlfile.load(path).fields("`format:` and `slurm:`", ["format", "slurm"])
        if "format" in top and top["format"].text("a number") != str(SITE_FORMAT):
            raise top["format"].error(f"this archstack reads format {SITE_FORMAT}. Upgrade it.")
        slurm = top["slurm"].fields("`defaults:` and `targets:`", ["defaults", "targets"]) if "slurm" in top else {}
        site = cls(_resources(slurm["defaults"]) if "defaults" in slurm else {})
        for name, value in (slurm["targets"].fields("targets") if "targets" in slurm else {}).items():
            try:
                subject = accelerator_named(name) or parse_target(name)
            except InputError as error:
                raise value.error(str(error)) from error
            key = subject.cpu if isinstance(subject, Target) and not subject.accelerator else subject
            if key in site.targets:
                raise value.error(f"{name!r} is a target that is already listed. Merge the two.")
            site.targets[key] = _resources(value)
        return site

    def sbatch_arguments(self, target: Target | None) -> list[str]:
        """For each key, the most specific entry wins: CPU with accelerator, then accelerator, CPU and defaults."""
        resources = dict(self.defaults)
        for subject in (target.cpu, target.accelerator, target) if target else ():
            resources.update(self.targets.get(subject, {}) if subject else {})
        return [argument for arguments in resources.values() for argument in arguments]


def _resources(value: Value) -> Resources:
    resources: Resources = {}
    for key, setting in value.fields("resources", [*SBATCH_OPTION_OF_KEY, "options"]).items():
        if setting.is_empty:
            resources[key] = []
        elif key == "options":
            resources[key] = [_option(item) for item in setting.items("sbatch options")]
        else:
            resources[key] = [SBATCH_OPTION_OF_KEY[key] + setting.text(f"a value for {key}")]
    return resources


def _option(item: Value) -> str:
    if not (text := item.text("an sbatch option")).startswith("--"):
        raise item.error(f"{text!r} is not a long sbatch option. Write it as --name or --name=value.")
    return text
