"""The bot's one configuration file."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from archstack import yamlfile
from archstack.errors import InputError, did_you_mean
from archstack.schedulers.site_file import SiteFile
from archstack.targets import Target, parse_target
from archstack.yamlfile import Value
from bot.sandbox import system_folders

FORMAT = 1
MAX_SECRET_BYTES = 2**16


@dataclass(frozen=True)
class Config:
    """bot.example.yml describes each setting."""

    forge: str
    api_url: str
    repositories: list[str]
    targets: list[Target]
    easystacks: list[str]
    publish_to: str
    signing_key: Path
    allowed_signers: Path
    state_folder: Path
    jobs_folder: Path
    token_file: Path | None = None
    app_id: str | None = None
    app_key_file: Path | None = None
    webhook_secret_file: Path | None = None
    name: str = "archstack"
    listen: str = "127.0.0.1:3000"
    poll_seconds: float = 60
    command_permission: list[str] = field(default_factory=list)
    build_permission: list[str] = field(default_factory=list)
    deploy_permission: list[str] = field(default_factory=list)
    build_automatically: bool = False
    seconds_to_see: float = 10
    prefix: str | None = None
    scheduler: str = "local"
    site_file: Path | None = None
    local_jobs: int = 1
    job_hours: float = 24
    keep_days: float = 14
    accept_eula_for: list[str] = field(default_factory=list)
    allowed_exportvars: list[str] = field(default_factory=list)
    sandbox_folders: list[Path] = field(default_factory=list)
    sandbox_variables: list[str] = field(default_factory=list)
    source_cache: Path | None = None

    @classmethod
    def read(cls, path: Path) -> Config:
        document = yamlfile.load(path.absolute())
        given = document.fields("the bot's settings", ["format", *_READERS])
        if "format" in given and (value := given.pop("format")).text("a number") != str(FORMAT):
            raise value.error(f"this archstack reads format {FORMAT}. Upgrade it.")
        settings = {key: _READERS[key](value) for key, value in given.items() if not value.is_empty}
        if missing := [key for key in _REQUIRED if not settings.get(key)]:
            raise document.error(f"{', '.join(missing)} must be given. bot.example.yml shows how.")
        config = cls(**settings)
        is_app = bool(config.app_id and config.app_key_file and config.forge == "github")
        if is_app == bool(config.token_file):
            raise document.error("give either token_file, or for GitHub app_id and app_key_file.")
        if config.site_file and config.scheduler != "slurm":
            raise given["site_file"].error("a site file is for Slurm. Add `scheduler: slurm`, or leave it out.")
        visible = [*system_folders(), *config.readable_folders, Path(config.publish_to)]
        for key in _PRIVATE:
            private: Path | None = settings.get(key)
            if folder := next((each for each in visible if private and _lies_in(private, each)), None):
                raise given[key].error(f"{private} lies in {folder}, which pull requests can read. Move it.")
        return config

    @property
    def readable_folders(self) -> list[Path]:
        return [*self.sandbox_folders, *filter(None, [self.source_cache])]

    @property
    def site(self) -> SiteFile:
        return SiteFile.read(self.site_file) if self.site_file else SiteFile()

    def permits(self, login: str, action: str) -> bool:
        """`action` is command, build or deploy."""
        return login.lower() in getattr(self, f"{action}_permission")


def read_secret(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SECRET_BYTES).strip()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text ({type(error).__name__}). Check that file.") from error
    if not (text and text.isascii()):
        raise InputError(f"{path} is empty, or is not ASCII. Put the secret there, and nothing else.")
    return text


def _lies_in(path: Path, folder: Path) -> bool:
    return folder.is_absolute() and path.resolve().is_relative_to(folder.resolve())


def _matching(pattern: str, what: str) -> Callable[[Value], str]:
    def read(value: Value) -> str:
        if not re.fullmatch(pattern, text := value.text(what), re.ASCII):
            raise value.error(f"{text[:80]!r} is not {what}.")
        return text

    return read


def _one_of(*words: str) -> Callable[[Value], str]:
    def read(value: Value) -> str:
        if (text := value.text(" or ".join(words)).lower()) not in words:
            raise value.error(f"expected {' or '.join(words)}.{did_you_mean(text, words)}")
        return text

    return read


def _list_of(read: Callable[[Value], Any]) -> Callable[[Value], list[Any]]:
    return lambda value: list(dict.fromkeys(map(read, [value] if value.is_text else value.items("values"))))


def _number(least: float, most: float, kind: type = float) -> Callable[[Value], Any]:
    def read(value: Value) -> Any:
        text = value.text("a number")
        if not (re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) and least <= float(text) <= most):
            raise value.error(f"expected a number from {least:g} to {most:g}.")
        return kind(float(text))

    return read


def _boolean(value: Value) -> bool:
    if (answer := value.boolean()) is None:
        raise value.error("expected true or false.")
    return answer


def _path(value: Value) -> Path:
    """A relative one starts from the file's folder."""
    try:
        return value.path.parent / Path(value.text("a path")).expanduser()
    except RuntimeError as error:
        raise value.error("that home directory does not exist.") from error


def _existing(value: Value) -> Path:
    try:
        (path := _path(value)).stat()
    except OSError as error:
        raise value.error(f"cannot use {error.filename}: {error.strerror}. Check the path.") from error
    return path


def _destination(value: Value) -> str:
    return text if (text := value.text("a directory, or cvmfs:NAME")).startswith("cvmfs:") else str(_path(value))


def _logins(value: Value) -> list[str]:
    """As a list, or separated by spaces as in EESSI's file."""
    lines = _list_of(_matching(r"(?:[\w.\[\]-]|\s)*", "a login"))(value)
    return [login.lower() for line in lines for login in line.split()]


def _target(value: Value) -> Target:
    text = value.text("a target")
    try:
        return parse_target(text)
    except InputError as error:
        raise value.error(str(error)) from error


_WORD = r"\w[\w.+-]*"
_READERS: dict[str, Callable[[Value], Any]] = {
    "forge": _one_of("github", "gitea", "forgejo"),
    "api_url": _matching(r"https?://[\w.:/\[\]-]+", "the address of an API, such as https://api.github.com"),
    "repositories": _list_of(_matching(r"\w[\w.-]*/[\w.-]+", "a repository, as OWNER/NAME")),
    "targets": _list_of(_target),
    "easystacks": _list_of(_matching(_WORD, "the name of an easystack")),
    "publish_to": _destination,
    **dict.fromkeys(["state_folder", "jobs_folder"], _path),
    **dict.fromkeys(["signing_key", "allowed_signers", "token_file", "app_key_file", "webhook_secret_file"], _existing),
    **dict.fromkeys(["site_file", "source_cache"], _existing),
    "app_id": _matching(r"[\w.]+", "an App's id"),
    "name": _matching(_WORD, "a name of letters, digits and ._+-"),
    "listen": _matching(r"[\w.:\[\]-]+:[0-9]{1,5}", "an address and a port, such as 127.0.0.1:3000"),
    "poll_seconds": _number(0.1, 86400),
    **dict.fromkeys(["command_permission", "build_permission", "deploy_permission"], _logins),
    "build_automatically": _boolean,
    "seconds_to_see": _number(0, 3600),
    "prefix": _matching(r"/\S+", "an absolute path"),
    "scheduler": _one_of("local", "slurm"),
    "local_jobs": _number(1, 1000, int),
    "job_hours": _number(0.0001, 1000),
    "keep_days": _number(0, 10000),
    "accept_eula_for": _list_of(_matching(_WORD, "the name of a software")),
    "allowed_exportvars": _list_of(_matching(r"[A-Za-z_]\w*=\S*", "a setting, as NAME=value")),
    "sandbox_folders": _list_of(_existing),
    "sandbox_variables": _list_of(_matching(r"[A-Za-z_]\w*", "the name of a variable")),
}
_REQUIRED = list(Config.__annotations__)[:10]
_PRIVATE = ("signing_key", "token_file", "app_key_file", "webhook_secret_file", "state_folder", "jobs_folder")
