"""Who may have a piece of software: anyone, this site, or one of its groups.

A recipe is read here as text, and never run, so that every command can afford to ask.
"""

import ast
import contextlib
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

ANYONE, SITE = "anyone", "site"
_GROUP = "group:"
# With several groups, as in "group:a,b", it is only for those who are in all of them.
AUDIENCE = re.compile(rf"{ANYONE}|{SITE}|{_GROUP}[\w.@][\w.@ ,-]{{0,200}}")

# EasyBuild's easyblocks for these ask for a licence, or for its acceptance, where their recipes say nothing.
LICENSED_BY_EASYBLOCK = {
    *("ABAQUS", "ADF", "ANSYS", "COMSOL", "Gurobi", "MATLAB", "Maple", "Mathematica", "Molpro", "optiSLang"),
    *("Advisor", "Inspector", "VTune", "icc", "ifort", "imkl", "impi", "intel-compilers", "ipp", "itac"),
    *("AOCC", "CUDA", "CUDAcompat", "CUDAcore", "NVHPC", "Sentaurus", "cuDNN", "nvidia-compilers"),
}
_REASON_OF_PARAMETER = {
    "accept_eula": "it has a licence to accept",
    "licence_to_accept": "it has a licence to accept",
    "key": "it has a licence key",
    "license_file": "it has a licence file",
    "license_server": "it has a licence server",
    "download_instructions": "its source cannot be downloaded",
}
_CLOSED_LICENCE = re.compile(r"^NONE$|proprietary|commercial|non-?free|eula|end-user|VeryRestrictive", re.IGNORECASE)
# These know where Python's packages and Rust's crates lie.
_EASYBLOCKS_WITH_ADDRESSES = ("*Python*", "Cargo*", "EB_numpy", "EB_scipy", "EB_sympy")
_RECIPES_AND_PATCHES = (".eb", ".patch", ".diff", ".json")
_ADDRESSES = re.compile(r"^source_urls = \[\s*[^\]\s#]", re.MULTILINE)
_SIGNS = re.compile(
    rf"\b(group|publishable|software_license|spdx_license|{'|'.join(_REASON_OF_PARAMETER)})\b"
    rf"|\bname\s*=\s*['\"]({'|'.join(LICENSED_BY_EASYBLOCK)})['\"]"
)


class Restriction(NamedTuple):
    audience: str
    reason: str


def groups_of(audience: str) -> list[str]:
    """Return the groups that a user must be in to have the software."""
    if audience.startswith(_GROUP):
        return audience.removeprefix(_GROUP).split(",")
    return []


def narrowest(audiences: Iterable[str]) -> str:
    """Return the audience that lies within all of these."""
    restricted = set(audiences) - {ANYONE}
    if groups := sorted({group for audience in restricted for group in groups_of(audience)}):
        return _GROUP + ",".join(groups)
    if restricted:
        return SITE
    return ANYONE


def in_words(audience: str) -> str:
    if groups := groups_of(audience):
        return f"the group {' and the group '.join(groups)}"
    if audience == SITE:
        return "this site"
    return ANYONE


def decision_on(module: str, decisions: Mapping[str, str]) -> str | None:
    """Return the audience that a site's table gives the module, by its full name or by that of its software."""
    visible = module.replace("/.", "/")
    return decisions.get(module) or decisions.get(visible) or decisions.get(module.partition("/")[0])


class RecipeText:
    """What a recipe assigns to its parameters."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.text = path.read_text(errors="replace")
        except OSError:
            self.text = ""

    @cached_property
    def _assigned(self) -> dict[str, list[ast.expr]]:
        """Return the values by the name that they are assigned to. There are none if the recipe cannot be read."""
        assigned: dict[str, list[ast.expr]] = {}
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.walk(ast.parse(self.text.removeprefix("\ufeff"))):
                if isinstance(node, ast.Assign):
                    for target in node.targets:
                        assigned.setdefault(ast.unparse(target), []).append(node.value)
                elif isinstance(node, (ast.AugAssign, ast.AnnAssign)) and node.value:
                    assigned.setdefault(ast.unparse(node.target), []).append(node.value)
        return assigned

    def _is_plainly_open(self) -> bool:
        """Return whether no word in it could restrict it. Every build asks this of each of a site's recipes."""
        has_address = _ADDRESSES.search(self.text) or (self.text and "sources" not in self.text)
        return bool(has_address) and not _SIGNS.search(self.text)

    def value(self, name: str) -> Any:
        """Return the last value that is assigned. One that would have to be computed is returned as its code."""
        if name not in self._assigned:
            return None
        node = self._assigned[name][-1]
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            return ast.unparse(node)

    def code_of(self, name: str) -> list[str]:
        """Return the code of each assignment to the parameter."""
        return list(map(ast.unparse, self._assigned.get(name, ())))

    def texts_in(self, *names: str) -> list[str]:
        """Return every string that stands anywhere in the values of these parameters."""
        nodes = (node for name in names for value in self._assigned.get(name, ()) for node in ast.walk(value))
        return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]

    @property
    def software(self) -> str:
        return str(self.value("name"))

    def restriction(self, settled: Mapping[str, Any] | None = None, is_copy: bool = False) -> Restriction | None:
        """Return why the recipe's own software is not for anyone, if it is not.

        `settled` has the values that a build really used, which a hook may have changed. A copy of a recipe has lost
        the sources that lay beside it.
        """
        if not settled and self._is_plainly_open():
            return None
        values = {name: self.value(name) for name in self._assigned}
        values |= {name: value for name, value in (settled or {}).items() if value is not None}
        if not self._assigned:
            return Restriction(SITE, "its recipe cannot be read")
        if group := values.get("group"):
            # EasyBuild also takes a pair, of a group and a message.
            name = group
            if not isinstance(group, str):
                name = str(group[0])
            return Restriction(_GROUP + name, "its recipe names that group")
        if values.get("publishable") is True:
            return None
        reason = self._reason(values, is_copy)
        if not reason:
            return None
        return Restriction(SITE, reason)

    def _reason(self, values: Mapping[str, Any], is_copy: bool) -> str | None:
        licences = (str(values.get(name)) for name in ("spdx_license", "software_license") if values.get(name))
        if values.get("publishable") is not None or any(map(_CLOSED_LICENCE.search, licences)):
            return "it may not be redistributed"
        for name, reason in _REASON_OF_PARAMETER.items():
            if values.get(name):
                return reason
        if self.software in LICENSED_BY_EASYBLOCK:
            return "it has a licence to accept"
        if "download_instructions" in self.texts_in("sources", "components") or not (is_copy or self._can_be_had()):
            return "its source cannot be downloaded"
        return None

    def _can_be_had(self) -> bool:
        """Return whether the recipe has no source, gives an address for it, or comes with it."""
        texts, easyblock = self.texts_in("sources"), str(self.value("easyblock") or f"EB_{self.software}")
        if not self.value("sources") or self.value("source_urls") or self.value("conda_subdir"):
            return True
        if any("://" in text or text in ("source_urls", "git_config") for text in texts):
            return True
        if any(fnmatchcase(easyblock, pattern) for pattern in _EASYBLOCKS_WITH_ADDRESSES):
            return True
        # A constant such as SOURCE_TAR_GZ begins with the software's name.
        patterns = [re.sub(r"%(\(\w+\))?s", "*", text) for text in texts] + [f"{self.software}*"]
        beside = (path.name for path in self.path.parent.iterdir() if path.suffix not in _RECIPES_AND_PATCHES)
        return any(fnmatchcase(name.lower(), pattern.lower()) for name in beside for pattern in patterns)
