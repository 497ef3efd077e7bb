"""Read sources.toml, the table of where Debian or PyPI has each recipe's source."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Entry:
    """One recipe's table. The comment at the top of sources.toml describes the fields."""

    source: str
    debian: dict[str, str] = field(default_factory=dict)
    without_patches: list[str] = field(default_factory=list)
    without_extensions: list[str] = field(default_factory=list)
    extensions: dict[str, dict[str, Any]] = field(default_factory=dict)
    tools: list[list[str]] = field(default_factory=list)
    instead: dict[str, list[str]] = field(default_factory=dict)
    prepend: dict[str, str] = field(default_factory=dict)
    append: dict[str, str] = field(default_factory=dict)
    from_host: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)
    set: dict[str, Any] = field(default_factory=dict)

    @property
    def changes_software(self) -> bool:
        """Return whether it leaves out or replaces a part of what the recipe names."""
        return bool(self.instead or self.without_extensions)


# It lies beside the hooks, so that archstack notices a change to it.
_CONTENT = tomllib.loads((FOLDER / "hooks/sources.toml").read_text())
UNSERVED: dict[str, str] = _CONTENT["unserved"]
ENTRIES = {recipe: Entry(**fields) for recipe, fields in _CONTENT["recipes"].items()}


def entry_for(easyconfig: str | Path) -> Entry | None:
    return ENTRIES.get(Path(easyconfig).stem)
