"""Combinations of software that are known to be bad. Each is a file in easyconfigs/known_problems/."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.tools.build_log import EasyBuildError

from archstack.eb import placement
from archstack.errors import InputError
from archstack.model.repository import BUNDLED
from archstack.plumbing.stored import load_toml


@dataclass(frozen=True)
class Condition:
    commit: str | None = None
    version: str = "*"  # a shell-style pattern

    def holds_for(self, easyconfig: EasyConfig) -> bool:
        clones = (source.get("git_config", {}) for source in easyconfig.get_ref("sources") if isinstance(source, dict))
        pin = easyconfig["source_commit"] or next((clone.get("commit") for clone in clones), None)
        # Either may be abbreviated.
        is_commit = not self.commit or bool(pin and (pin.startswith(self.commit) or self.commit.startswith(pin)))
        return is_commit and fnmatchcase(easyconfig.version, self.version)


@dataclass(frozen=True)
class Problem:
    path: Path
    text: str
    conditions: dict[str, Condition]  # by software


@cache
def _problems() -> list[Problem]:
    problems = []
    # A site's file replaces ours of the same name.
    repositories = filter(None, (BUNDLED, placement.repository()))
    files = {path.name: path for repository in repositories for path in repository.known_problems()}
    for _, path in sorted(files.items()):
        try:
            content = load_toml(path)
            if not content:
                continue
            conditions = {name: Condition(**condition) for name, condition in content["software"].items()}
            problems.append(
                Problem(path, " ".join(f"{content['problem']} See {content['source']}".split()), conditions)
            )
        except InputError as error:
            raise EasyBuildError("%s", error) from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise EasyBuildError(
                f"{path} cannot be read ({error!r}). It needs `problem`, `source`, and a table `software` "
                "that gives each software's `commit` or `version`."
            ) from error
    return problems


def of(easyconfig: EasyConfig) -> list[Problem]:
    """Return the problems that this recipe is a part of, and whose other parts it depends on."""
    candidates = [problem for problem in _problems() if easyconfig.name in problem.conditions]
    parts = {}
    if candidates:
        parts = {each.name: each for each in placement.closure(easyconfig.path).values()}
    return [
        problem
        for problem in candidates
        if all(name in parts and condition.holds_for(parts[name]) for name, condition in problem.conditions.items())
    ]
