"""Read easystack files, in EasyBuild's format."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from archstack.model.repository import repositories
from archstack.plumbing import yamlfile
from archstack.plumbing.yamlfile import Value

# EasyBuild accepts the last two and acts on neither; dependencies are always resolved.
_TOP_LEVEL_KEYS = ("easyconfigs", "easybuild_version", "robot")


@dataclass(frozen=True)
class Request:
    """An easyconfig, by path or by file name, with the `eb` options to build it with."""

    easyconfig: str
    options: tuple[str, ...] = ()
    is_chosen: bool = field(default=False, compare=False)  # by archstack, out of EasyBuild's recipes for a name

    @property
    def plain_options(self) -> tuple[str, ...]:
        """Return the options without those that force a rebuild."""
        return tuple(option for option in self.options if option not in ("--rebuild", "--force", "-f"))

    @classmethod
    def for_file(cls, name: str, folder: Path, options: Sequence[str] = ()) -> Request:
        """Return the request for a file name or a path.

        A file that exists relative to `folder` is taken from there, and so are the recipes beside it.
        """
        path = (folder / name).absolute()
        if not os.access(path, os.F_OK):  # unlike Path.exists, it does not raise on an overlong name
            return cls(name, tuple(options))
        # Without --ignore-index, EasyBuild walks all of that folder, which may be a home directory.
        return cls(str(path), (f"--robot={path.parent}", "--ignore-index", *options))


def read_easystack(path: Path) -> list[Request]:
    document = yamlfile.load(path)
    entries = document.fields("an `easyconfigs:` list", _TOP_LEVEL_KEYS).get("easyconfigs")
    if entries is None or entries.is_empty or not entries.items("easyconfigs"):
        raise document.error("no easyconfigs are listed. Add `easyconfigs:`, then a `- Name-1.0.eb` line for each.")
    requests = [_request(entry, path.parent) for entry in entries.items("easyconfigs")]
    # An easystack in a folder that is laid out like a repository finds that folder's recipes, even without --repo.
    top = None
    if path.resolve().parent.name == "easystacks":
        top = path.resolve().parents[1]
    if top and (top / "easyconfigs").is_dir() and top not in [each.folder for each in repositories()]:
        return [replace(each, options=(*each.options, f"--robot={top / 'easyconfigs'}")) for each in requests]
    return requests


def _request(entry: Value, folder: Path) -> Request:
    options: list[str] = []
    if entry.is_text:
        name = entry.text("the name of an easyconfig")
    else:
        fields = entry.fields("the name of an easyconfig")
        if len(fields) != 1:
            raise entry.error("expected one easyconfig in this item. Indent its `options:` further than its name.")
        ((name, details),) = fields.items()
        for block in details.fields("`options:`", ["options"]).values():
            for option, value in block.fields("eb options").items():
                options += _eb_arguments(option, value)
    file_name = name
    if not name.endswith(".eb"):
        file_name = f"{name}.eb"
    if len(file_name) > 1000 or file_name.startswith("-"):
        raise entry.error(f"{name[:80]!r} is not the name of an easyconfig.")
    return Request.for_file(file_name, folder, options)


def _eb_arguments(option: str, value: Value) -> list[str]:
    if not re.fullmatch(r"[a-zA-Z][a-z0-9-]*", option):
        raise value.error(f"{option!r} is not an eb option. Write its long name without the leading dashes.")
    if option.startswith("try-") or option == "amend":
        raise value.error(
            f"{option} makes a recipe that no file holds. Write it out with `eb --copy-ec`, and list that."
        )
    flag = f"-{option}" if len(option) == 1 else f"--{option}"
    if value.is_empty or value.boolean():
        return [flag]
    if value.boolean() is False:
        return [f"--disable-{option}"]
    if value.is_text:
        return [f"{flag}={value.text('a value')}"]
    texts = [item.text("an option's value") for item in value.items("values")]
    return [f"{flag}={','.join(texts)}"]
