"""What a tree's module files are and say, kept in one file so that a change need not read them all again."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from archstack.plumbing import stored
from archstack.plumbing.console import lua_text
from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Tree

FORMAT = 1
RULES_FILE = ".modulerc.lua"
INSTRUCTIONS_LABEL = "Optional instructions"
# By software, or by the name of a file at the top of the tree. Each entry has:
#   files         the size and time of each file, by which an edit by hand is noticed
#   versions      those that are module files
#   aliases       for each version that is another name, the one that it stands for
#   instructions  the optional ones that its modules use; "unknown" among them if a module does not say
#   by_hand       the rules that someone wrote beside the module files, as lines for Lmod
Index = dict[str, dict[str, Any]]

_INSTRUCTIONS = re.compile(rf'^whatis\("{INSTRUCTIONS_LABEL}: ([\w ]+)"\)$', re.MULTILINE)
_ROOT = re.compile(r'^local root = ".*/software/([^/"]+)/([^/"]+)"$', re.MULTILINE)
_TCL_RULE = re.compile(
    r"(?m)^\s*(module-version|module-alias|hide-version|hide-modulefile)[ \t]+([^#;\n$\[]+)(?:[#;]|$)"
)
_TCL_VERSION = re.compile(r'(?m)^\s*set\s+ModulesVersion\s+"?([^\s"]+)')
# Ends each line that the first release wrote among an administrator's own.
_OLD_MARK = "-- written by archstack"


def index_file(tree: Tree) -> Path:
    return tree.lmod / "index.json"


def load(tree: Tree) -> Index | None:
    """Return the index as it was last written. It can always be made again, so a damaged one gives None."""
    return stored.read(index_file(tree), FORMAT, lambda content: dict(content["software"]))


def save(tree: Tree, index: Index) -> None:
    write_atomically(index_file(tree), json.dumps({"format": FORMAT, "software": index}, sort_keys=True))


def changed_names(tree: Tree, index: Index) -> set[str]:
    """Return the software whose files are not as the index says."""
    top = str(tree.modules)
    found = {name: files for name in _names_in(top) if (files := _files_of(top, name))}
    return {name for name in found.keys() | index.keys() if found.get(name) != index.get(name, {}).get("files")}


def updated(tree: Tree, index: Index, names: Iterable[str]) -> Index:
    """Return the index, with that software read again."""
    result, top = dict(index), str(tree.modules)
    for name in names:
        result.pop(name, None)
        if files := _files_of(top, name):
            result[name] = _entry(tree.modules, name, files)
    return result


def drop_old_rules(tree: Tree) -> None:
    """Take the first release's rules out of the file that is now an administrator's alone."""
    path = tree.modules / RULES_FILE
    if path.is_file() and _OLD_MARK in (text := _text(path)):
        if kept := [line for line in text.splitlines() if not line.endswith(_OLD_MARK)]:
            write_atomically(path, "\n".join(kept) + "\n")
        else:
            path.unlink()


def _names_in(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.endswith(".partial")]  # noqa: PTH208
    except FileNotFoundError:
        return []


def _files_of(top: str, name: str) -> dict[str, list[int]]:
    """This runs for every module of every tree, where pathlib would take five times as long."""
    path = f"{top}/{name}"
    try:
        with os.scandir(path) as entries:
            statuses = {entry.name: entry.stat(follow_symlinks=False) for entry in entries}
    except NotADirectoryError:
        statuses = {"": os.lstat(path)}
    except FileNotFoundError:
        return {}
    return {file: [status.st_size, status.st_mtime_ns] for file, status in statuses.items()}


def _entry(top: Path, name: str, files: dict[str, list[int]]) -> dict[str, Any]:
    entry: dict[str, Any] = {"files": files}
    for file in sorted(files):
        path = top / name / file
        if rules := _rules_by_hand(name, path):
            entry.setdefault("by_hand", []).extend(rules)
        elif path.suffix == ".lua" and path.name != RULES_FILE and file:
            text, version = _text(path), path.stem
            entry.setdefault("versions", []).append(version)
            used = ["unknown"]
            if found := _INSTRUCTIONS.search(text):
                used = found[1].split()
            entry["instructions"] = sorted({*entry.get("instructions", ()), *used} - {"none"})
            # An alias is a copy of another version's module file.
            if (root := _ROOT.search(text)) and root[1] == name and root[2] != version.removeprefix("."):
                entry.setdefault("aliases", {})[version] = root[2]
        elif not path.name.startswith(".") and path.name != "default":
            entry["instructions"] = sorted({*entry.get("instructions", ()), "unknown"})
    return entry


def _rules_by_hand(name: str, path: Path) -> list[str]:
    """Return what one of Lmod's files of rules says, with full names, so that it also holds outside this folder."""
    if path.name == RULES_FILE:
        return [re.sub(r"""(?<=[(])\s*(["'])/(?=[^/]*\1)""", rf"\1{name}/", line) for line in _text(path).splitlines()]
    version, rules = None, []
    if path.name == "default" and path.is_symlink():
        version = path.readlink().name.removesuffix(".lua")
    elif path.name in (".version", ".modulerc"):
        rules = [_in_lua(name, command, words) for command, words in _TCL_RULE.findall(_text(path))]
        if found := _TCL_VERSION.search(_text(path)):
            version = found[1]
    if version:
        rules.append(f'module_version({lua_text(f"{name}/{version}")}, "default")')
    return rules


def _in_lua(software: str, command: str, words: str) -> str:
    """Translate one of Tcl's rules. In them, `/1.0` and `./1.0` stand for that version of the folder's software."""
    arguments = (re.sub(r"^\.?/(?=[^/]*$)", f"{software}/", word.strip('"')) for word in words.split())
    return f"{command.replace('-', '_')}({', '.join(map(lua_text, arguments))})"


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
