"""Read a repository's archstack.toml."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ValidationInfo

from archstack.errors import InputError, did_you_mean
from archstack.model.audience import AUDIENCE
from archstack.model.naming import check_path, checked_version
from archstack.model.targets import CPUS, parse_target
from archstack.plumbing.validation import OneOrMore, from_toml, one_of, parsed_by

FORMAT = 1


def _target(text: str) -> str:
    """Return the text, if --target would take it."""
    if text.strip().lower() != "all":
        parse_target(text, default_cpu=CPUS[0])
    return text


def _extra_target(text: str) -> str:
    """Return the path of a target with that CPU or GPU."""
    return parse_target(text, default_cpu=CPUS[0]).path


def _module_folder(text: str) -> Path:
    check_path(Path(text))
    if not text.startswith("/"):
        raise InputError(f"{text[:80]!r} is not an absolute path. Name the folder as MODULEPATH does.")
    return Path(text)


def _hook_file(text: object, info: ValidationInfo) -> Path:
    folder = Path(str(info.context))
    known = [str(path.relative_to(folder)) for path in folder.glob("hooks/**/*.py")]
    if str(Path(str(text))) not in known:
        raise ValueError(
            f"there is no Python file {text!r:.80} in hooks/.{did_you_mean(str(text), known)} "
            'Put the file there, and name it from the top of the repository, as in "hooks/policy.py".'
        )
    try:
        check_path(Path(str(text)))
    except InputError as error:
        raise ValueError(str(error)) from error
    return folder / str(text)


def _software_or_module(text: str) -> str:
    if not re.fullmatch(r"[\w+.-]{1,200}(/[\w+.-]{1,200})?", text.strip()):
        raise InputError(
            f"{text[:80]!r} is not the name of a module. Write it as `module avail` shows it: NAME/VERSION."
        )
    return text.strip()


def _module(text: str) -> str:
    if "/" not in (module := _software_or_module(text)):
        raise InputError(f"{module!r} has no version. Write it as `module avail` shows it: NAME/VERSION.")
    return module


def _audience(text: str) -> str:
    if not AUDIENCE.fullmatch(text):
        raise InputError(f'{text[:80]!r} is no audience. Write "anyone", "site" or "group:NAME".')
    return text


_SoftwareOrModule = Annotated[str, parsed_by(_software_or_module)]


@dataclass(frozen=True)
class _ModuleRules:
    default: OneOrMore[Annotated[str, parsed_by(_module)]] = field(default_factory=list)
    hidden: OneOrMore[Annotated[str, parsed_by(_module)]] = field(default_factory=list)
    # The bot unpublishes these.
    removed: OneOrMore[Annotated[str, parsed_by(_module)]] = field(default_factory=list)
    deprecated: dict[_SoftwareOrModule, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    version: Annotated[str, parsed_by(checked_version)] | None = None
    base: Annotated[str, one_of(("prebuilt", "source"))] | None = None
    targets: OneOrMore[Annotated[str, parsed_by(_target)]] = field(default_factory=list)
    extra_targets: OneOrMore[Annotated[str, parsed_by(_extra_target)]] = field(default_factory=list)
    hooks: OneOrMore[Annotated[Path, BeforeValidator(_hook_file)]] = field(default_factory=list)
    external_modules: OneOrMore[Annotated[Path, parsed_by(_module_folder)]] = field(default_factory=list)
    modules: _ModuleRules = field(default_factory=_ModuleRules)
    audiences: dict[_SoftwareOrModule, Annotated[str, parsed_by(_audience)]] = field(default_factory=dict)
    tuned: OneOrMore[_SoftwareOrModule] = field(default_factory=list)
    shared: OneOrMore[_SoftwareOrModule] = field(default_factory=list)


def read_settings(path: Path) -> Settings:
    settings = from_toml(Settings, path, FORMAT, needs_format=True)
    if both := set(settings.tuned) & set(settings.shared):
        raise InputError(f"{path} lists {min(both)} both as tuned and as shared. Take it out of one list.")
    return settings
