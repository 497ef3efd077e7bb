"""Name each check, and each exception to the audit, that a pull request changes. Nothing of it is run."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from archstack.errors import InputError
from archstack.model.audience import RecipeText
from archstack.plumbing import stored
from archstack.stack.records import Exceptions
from bot.order import JobFolder

MAX_FILE_BYTES = 2**20
_EXCEPTIONS = [each.name for each in fields(Exceptions)]
_CHECKS = ("sanity_check_commands", "sanity_check_paths", "gpu_check_commands", "checks_need", "skipsteps", "runtest")
_AUDIENCE = ("group", "publishable")


def changed_checks(job: JobFolder) -> list[str]:
    found = []
    for name in job.changed.read_text(errors="replace").splitlines():
        before, after = _plain_file(job.base, name), _plain_file(job.checkout, name)
        if name.startswith("checks/"):
            changes = []
            if name.endswith(".toml"):
                changes = list(_changed_tables(before, after))
            found += [f"{name}: {each}" for each in changes] or [name]
        elif name.endswith(".eb") and after:
            found += [f"{Path(name).name}: {each}" for each in _changed_parameters(before, after)]
        elif name.startswith(("archstack/audit/", "archstack/testing/")):
            found.append(name)
    return found


def _plain_file(top: Path, name: str) -> Path | None:
    """Return the file, unless it is missing or huge, or a link leads to it, which could be to one of the bot's."""
    path = top.resolve() / name
    try:
        if path.resolve() == path and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            return path
        return None
    except (OSError, RuntimeError):
        return None


def _changed_parameters(before: Path | None, after: Path) -> list[str]:
    new = RecipeText(after)
    if before is None:
        # A new recipe's own checks replace none.
        return [name for name in (*_EXCEPTIONS, "skipsteps", "publishable") if new.code_of(name)]
    old = RecipeText(before)
    return [name for name in (*_EXCEPTIONS, *_CHECKS, *_AUDIENCE) if old.code_of(name) != new.code_of(name)]


def _changed_tables(before: Path | None, after: Path | None) -> Iterator[str]:
    old, new = _tables_in(before), _tables_in(after)
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"{name} is {'added' if name not in old else 'changed' if name in new else 'removed'}"


def _tables_in(path: Path | None) -> dict[str, list[object]]:
    """Return a file's checks by their names, and what they need by its path. Several may have one name."""
    tables: dict[str, list[object]] = {}
    try:
        content = {}
        if path:
            content = stored.load_toml(path)
        for kind, label in (("check", "name"), ("need", "path")):
            for table in content.get(kind, []):
                tables.setdefault(f"the {kind} {table[label]}", []).append(table)
    except (InputError, *stored.MALFORMED):
        return {}
    return tables
