"""Repositories: where recipes, easystacks, easyblocks, hooks and checks come from.

A site's repository comes first, then archstack's own. The hooks import this, so it needs only the standard library.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from archstack.errors import InputError
from archstack.model import resources
from archstack.model.naming import check_path
from archstack.plumbing.stored import load_toml

REPO_VARIABLE = "ARCHSTACK_REPO"
SETTINGS_FILE = "archstack.toml"
# The places, under a folder of recipes, at which EasyBuild finds one.
RECIPE_PATTERNS = ("*.eb", "*/*.eb", "?/*/*.eb")
_CODE_PATTERNS = ("easyblocks/*.py", "easyblocks/?/*.py", "easyblocks/generic/*.py", "toolchains/*.py")
RULES_FORMAT = 1
TUNED, SHARED = "tuned", "shared"


@dataclass(frozen=True)
class ModuleRules:
    """The table [modules] of archstack.toml. Each entry is NAME/VERSION; a notice may also be for a bare NAME."""

    default: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    deprecated: tuple[tuple[str, str], ...] = ()  # each with its notice

    def notice_for(self, module: str) -> str | None:
        notices = dict(self.deprecated)
        return notices.get(module, notices.get(module.partition("/")[0]))

    def as_json(self, hidden_by_hand: Sequence[str] = ()) -> str:
        content = {**asdict(self), "deprecated": dict(self.deprecated)}
        if hidden_by_hand:
            content["hidden_by_hand"] = hidden_by_hand
        return json.dumps({"format": RULES_FORMAT, **content}, indent=1) + "\n"

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "ModuleRules":
        return cls(
            tuple(table.get("default", ())), tuple(table.get("hidden", ())), tuple(table.get("deprecated", {}).items())
        )


@dataclass(frozen=True)
class Repository:
    """A folder, and what its archstack.toml says. docs/guides/repository.md describes each setting."""

    folder: Path
    hooks: tuple[Path, ...] = ()
    external_modules: tuple[Path, ...] = ()
    version: str | None = None
    base: str | None = None
    targets: tuple[str, ...] = ()
    module_rules: ModuleRules = ModuleRules()
    code_patterns: tuple[str, ...] = ()  # only those that match, since EasyBuild refuses any other
    has_own_base: bool = False
    extra_targets: tuple[str, ...] = ()
    sharing: tuple[tuple[str, str], ...] = ()  # each software or module, with TUNED or SHARED

    @property
    def easyconfigs(self) -> Path:
        return self.folder / "easyconfigs"

    @property
    def base_folder(self) -> Path:
        """Return the folder of the site's own recipes of the prebuilt base, which has one folder for each family."""
        return self.easyconfigs / "base"

    @property
    def evidence(self) -> Path:
        return self.folder / "evidence"

    def patterns_in(self, subfolder: str) -> list[str]:
        """Return the patterns of the Python files in `easyblocks` or `toolchains`, for EasyBuild to include."""
        return [f"{self.folder}/{pattern}" for pattern in self.code_patterns if pattern.startswith(subfolder)]

    def recipes(self) -> list[Path]:
        return recipes_in(self.easyconfigs)

    def easystacks(self) -> list[Path]:
        return sorted(path for path in _visible(self.folder, "easystacks/*") if path.suffix in (".yml", ".yaml"))

    def data_files(self) -> list[Path]:
        """Return the files at its top, besides the settings, that a build sees and that its hooks may read."""
        paths = (path for pattern in ("*.json", "*.py", "*.toml") for path in self.folder.glob(pattern))
        return sorted(path for path in paths if path.name not in (SETTINGS_FILE, "pyproject.toml"))

    def known_problems(self) -> list[Path]:
        return _visible(self.easyconfigs, "known_problems/*.toml")

    def checks(self) -> list[Path]:
        return _visible(self.folder, "checks/*.toml")

    def python_files(self) -> list[Path]:
        """Return the easyblocks, toolchains and hooks, with whatever these may import from beside them."""
        folders = ("easyblocks", "toolchains", "hooks")
        return [*(path for name in folders for path in _visible(self.folder, f"{name}/**/*.py")), *self.hooks]


BUNDLED = Repository(resources.SHARE)


def site_repository() -> Repository | None:
    """Return the repository that --repo or $ARCHSTACK_REPO names."""
    named = os.environ.get(REPO_VARIABLE)
    if not named:
        return None
    return read_repository(repository_folder(named))


def repository_folder(named: str) -> Path:
    """Return the absolute folder of a repository that is named by its folder, or by its archstack.toml."""
    folder = Path(os.path.expanduser(named)).resolve()  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if folder.name == SETTINGS_FILE:
        folder = folder.parent
    check_path(folder)
    return folder


@cache
def read_repository(folder: Path) -> Repository:
    # Only a command that is given a repository pays for importing pydantic.
    from archstack.model.repository_file import read_settings

    if not os.access(folder / SETTINGS_FILE, os.F_OK):
        raise InputError(
            f"{folder} has no {SETTINGS_FILE}, so it is no repository. "
            f"Check --repo and {REPO_VARIABLE}, or start one with `archstack new DIR`."
        )
    settings = read_settings(folder / SETTINGS_FILE)
    return Repository(
        folder,
        hooks=tuple(settings.hooks),
        external_modules=tuple(settings.external_modules),
        version=settings.version,
        base=settings.base,
        targets=tuple(settings.targets),
        module_rules=ModuleRules.from_table(asdict(settings.modules)),
        code_patterns=tuple(pattern for pattern in _CODE_PATTERNS if _visible(folder, pattern)),
        has_own_base=Repository(folder).base_folder.is_dir(),
        extra_targets=tuple(settings.extra_targets),
        sharing=(*((name, TUNED) for name in settings.tuned), *((name, SHARED) for name in settings.shared)),
    )


def bundled_module_rules() -> ModuleRules:
    """Return the rules of archstack's own repository, whose file the tests validate."""
    return ModuleRules.from_table(load_toml(BUNDLED.folder / SETTINGS_FILE).get("modules", {}))


def audience_decisions(folder: Path) -> dict[str, str]:
    """Return the table [audiences] of a repository whose file a command has validated. The hooks have no pydantic."""
    return dict(load_toml(folder / SETTINGS_FILE).get("audiences", {}))


def repositories() -> list[Repository]:
    """Return the repositories in the order of look-up."""
    site = site_repository()
    if site:
        return [site, BUNDLED]
    return [BUNDLED]


def own_easyconfigs() -> list[Path]:
    """Return the repositories' recipes. Of two files with one name, only the first in the order of look-up counts."""
    by_name = {path.name: path for repository in reversed(repositories()) for path in repository.recipes()}
    return sorted(by_name.values())


def base_easyconfigs() -> list[Path]:
    """Return the recipes of the prebuilt base, ours and the site's."""
    folders = [resources.BASE, *(repository.base_folder for repository in repositories())]
    return [path for folder in folders for path in _visible(folder, "*/*/*.eb")]


def recipes_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in RECIPE_PATTERNS for path in _visible(folder, pattern))


def find_recipe(file_name: str, folders: Iterable[Path]) -> Path | None:
    """Return the first file of that name, among the places at which EasyBuild looks for a dependency."""
    if "/" in file_name:
        return None
    # The software's name may hold hyphens too.
    names = [file_name[: hyphen.start()] for hyphen in re.finditer("-", file_name)]
    letter = "0"
    if file_name[:1].isalpha():
        letter = file_name[:1].lower()
    places = [*names, *(f"{letter}/{name}" for name in names), "."]
    candidates = (folder / place / file_name for folder in folders for place in places)
    return next((path for path in candidates if os.access(path, os.F_OK)), None)


def file_name_of(module: str) -> str:
    return f"{module.replace('/.', '/').replace('/', '-')}.eb"


def software_of(recipe: Path) -> str:
    """Return the software's name, from the folder of its recipes or else from the file's name."""
    if recipe.name.startswith(f"{recipe.parent.name}-"):
        return recipe.parent.name
    return re.split(r"-(?=\d)", recipe.stem)[0]


def _visible(folder: Path, pattern: str) -> list[Path]:
    """Return the matching files, without the hidden ones that editors and macOS leave beside them."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
