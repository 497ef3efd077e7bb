"""The bot's one configuration file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, InstanceOf, ValidationInfo

from archstack.errors import InputError
from archstack.model.targets import Target, parse_target
from archstack.plumbing import yamlfile
from archstack.plumbing.sandbox import system_folders
from archstack.plumbing.validation import OneOrMore, T, from_yaml, matching, one_of, parsed_by
from archstack.schedulers.registry import SchedulerName
from archstack.schedulers.site_file import SiteFile

FORMAT = 1
MAX_SECRET_BYTES = 2**16
_PRIVATE = ("signing_key", "token_file", "app_key_file", "webhook_secret_file", "state_folder", "jobs_folder")
_WORD = r"\w[\w.+-]*"


def _from_settings_folder(path: Path, info: ValidationInfo) -> Path:
    try:
        return Path(str(info.context), path.expanduser())
    except RuntimeError as error:
        raise ValueError("that home directory does not exist.") from error


def _existing(path: Path) -> Path:
    try:
        path.stat()
    except OSError as error:
        raise ValueError(f"cannot use {error.filename}: {error.strerror}. Check the path.") from error
    return path


def _destination(text: str, info: ValidationInfo) -> str:
    if text.startswith("cvmfs:"):
        return text
    return str(_from_settings_folder(Path(text), info))


def _split_logins(lines: list[str]) -> list[str]:
    """Return the logins in lower case. As in EESSI's file, several may stand on one line."""
    return [login.lower() for line in lines for login in line.split()]


_Path = Annotated[Path, AfterValidator(_from_settings_folder)]
_ExistingPath = Annotated[_Path, AfterValidator(_existing)]
_Distinct = Annotated[OneOrMore[T], AfterValidator(lambda items: list(dict.fromkeys(items)))]
_Logins = Annotated[
    OneOrMore[Annotated[str, matching(r"(?:[\w.\[\]-]|\s)*", "a login")]], AfterValidator(_split_logins)
]
_Name = Annotated[str, matching(_WORD, "a name of letters, digits and ._+-")]
_AT_LEAST_ONE = Field(min_length=1)


@dataclass(frozen=True)
class Config:
    """bot.example.yml describes each setting."""

    forge: Annotated[str, one_of(("github", "gitea", "forgejo"))]
    api_url: Annotated[
        str, matching(r"https?://[\w.:/\[\]-]+", "the address of an API, such as https://api.github.com")
    ]
    repositories: Annotated[
        _Distinct[Annotated[str, matching(r"\w[\w.-]*/[\w.-]+", "a repository, as OWNER/NAME")]], _AT_LEAST_ONE
    ]
    targets: Annotated[_Distinct[Annotated[InstanceOf[Target], parsed_by(parse_target)]], _AT_LEAST_ONE]
    easystacks: Annotated[_Distinct[_Name], _AT_LEAST_ONE]
    publish_to: Annotated[str, AfterValidator(_destination)]
    signing_key: _ExistingPath
    allowed_signers: _ExistingPath
    state_folder: _Path
    jobs_folder: _Path
    token_file: _ExistingPath | None = None
    app_id: Annotated[str, matching(r"[\w.]+", "an App's id")] | None = None
    app_key_file: _ExistingPath | None = None
    webhook_secret_file: _ExistingPath | None = None
    name: _Name = "archstack"
    listen: Annotated[str, matching(r"[\w.:\[\]-]+:[0-9]{1,5}", "an address and a port, such as 127.0.0.1:3000")] = (
        "127.0.0.1:3000"
    )
    poll_seconds: Annotated[float, Field(ge=0.1, le=86400)] = 60
    command_permission: _Logins = field(default_factory=list)
    build_permission: _Logins = field(default_factory=list)
    deploy_permission: _Logins = field(default_factory=list)
    build_automatically: bool = False
    seconds_to_see: Annotated[float, Field(ge=0, le=3600)] = 10
    prefix: Annotated[str, matching(r"/\S+", "an absolute path")] | None = None
    mirror_to: _Path | None = None
    scheduler: Annotated[str, one_of(list(map(str, SchedulerName)))] = "local"
    site_file: _ExistingPath | None = None
    local_jobs: Annotated[int, Field(ge=1, le=1000)] = 1
    job_hours: Annotated[float, Field(ge=0.0001, le=1000)] = 24
    keep_days: Annotated[float, Field(ge=0, le=10000)] = 14
    accept_eula_for: _Distinct[_Name] = field(default_factory=list)
    allowed_exportvars: _Distinct[Annotated[str, matching(r"[A-Za-z_]\w*=\S*", "a setting, as NAME=value")]] = field(
        default_factory=list
    )
    sandbox_folders: _Distinct[_ExistingPath] = field(default_factory=list)
    sandbox_variables: _Distinct[Annotated[str, matching(r"[A-Za-z_]\w*", "the name of a variable")]] = field(
        default_factory=list
    )
    source_cache: _ExistingPath | None = None
    download_hosts: _Distinct[
        Annotated[str, matching(r"[\w.:-]+(/[0-9]+)?", "a host, or a network as 10.1.0.0/16")]
    ] = field(default_factory=list)
    for_site: bool = False
    closed_to_outsiders: _Distinct[Annotated[str, one_of(("publish_to", "mirror_to"))]] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Config:
        document = yamlfile.load(path.absolute())
        config = from_yaml(cls, document, FORMAT)
        is_app = bool(config.app_id and config.app_key_file and config.forge == "github")
        if is_app == bool(config.token_file):
            raise document.error("give either token_file, or for GitHub app_id and app_key_file.")
        if config.site_file and config.scheduler != "slurm":
            raise document.at(["site_file"]).error("a site file is for Slurm. Add `scheduler: slurm`, or leave it out.")
        visible = [*system_folders(), *config.readable_folders, Path(config.publish_to)]
        for key in _PRIVATE:
            private: Path | None = getattr(config, key)
            if folder := next((each for each in visible if private and _lies_in(private, each)), None):
                raise document.at([key]).error(f"{private} lies in {folder}, which pull requests can read. Move it.")
        return config

    @property
    def readable_folders(self) -> list[Path]:
        return [*self.sandbox_folders, *filter(None, [self.source_cache])]

    @property
    def site(self) -> SiteFile:
        if self.site_file:
            return SiteFile.read(self.site_file)
        return SiteFile()

    def permits(self, login: str, action: str) -> bool:
        """Return whether the account has the permission to command, build or deploy."""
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
