"""Read a user's YAML file within fixed limits, keeping line numbers for messages."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from archstack.errors import InputError, did_you_mean
from archstack.plumbing.files import read_limited

MAX_BYTES = 256 * 1024
MAX_DEPTH = 12
MAX_VALUES = 50_000  # counted with aliases expanded
# The one in C takes a tenth as long, which counts for an easystack of thousands.
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


@dataclass(frozen=True)
class Value:
    """One node of a file. Scalars stay text, so that a version such as 1.10 is not read as a number."""

    path: Path
    node: yaml.Node

    def error(self, problem: str) -> InputError:
        if self.is_text and "\N{NO-BREAK SPACE}" in self.node.value:
            problem += " It has a no-break space. Type an ordinary one."
        return InputError(f"{self.path}, line {self.node.start_mark.line + 1}: {problem}")

    @property
    def is_text(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def is_empty(self) -> bool:
        return self.node.tag.endswith(":null")

    def text(self, what: str) -> str:
        if not self.is_text or self.is_empty or "\0" in self.node.value:
            raise self.error(f"expected {what}.")
        return str(self.node.value).strip()

    def boolean(self) -> bool | None:
        """Return True or False if YAML reads the value as one, else None."""
        if self.node.tag.endswith(":bool"):
            return self.node.value.lower() in ("true", "yes", "on")
        return None

    def items(self, what: str) -> list[Value]:
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.error(f"expected a list of {what}, each on a line that starts with '- '.")
        return [Value(self.path, item) for item in self.node.value]

    def fields(self, what: str, known: Collection[str] | None = None) -> dict[str, Value]:
        if self.is_empty:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error(f"expected {what}, as `key: value` lines.")
        fields: dict[str, Value] = {}
        for key_node, value_node in self.node.value:
            key = Value(self.path, key_node)
            name = key.text("a key")
            if known is not None and name not in known:
                raise key.error(f"unknown key {name!r}.{did_you_mean(name, known)} Known here: {', '.join(known)}.")
            if name in fields:
                raise key.error(f"{name!r} is given twice. Merge the two.")
            fields[name] = Value(self.path, value_node)
        return fields

    def plain(self) -> object:
        """Return the node as dictionaries, lists and texts. A key with no value is left out."""
        if self.is_empty:
            return None
        if self.is_text:
            return self.text("a text without zero bytes")
        if isinstance(self.node, yaml.SequenceNode):
            return [item.plain() for item in self.items("values")]
        return {name: value.plain() for name, value in self.fields("keys").items() if not value.is_empty}

    def at(self, location: Iterable[int | str]) -> Value:
        """Return the node that these keys and indices lead to, or the last one on the way that exists."""
        value = self
        for part in location:
            if isinstance(value.node, yaml.MappingNode):
                value = value.fields("keys").get(str(part), value)
            elif isinstance(value.node, yaml.SequenceNode) and isinstance(part, int) and part < len(value.node.value):
                value = value.items("values")[part]
        return value


def load(path: Path) -> Value:
    data = read_limited(path, MAX_BYTES, "Split it.")
    try:
        _check_limits(path, data)
        node = yaml.compose(data, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        # The parser in C reads ahead, and so may meet its own limit first.
        if "nesting depth" in str(error.problem):
            raise _too_deep(path) from error
        # The parser blames a later line for one of these, and nobody can see it.
        if (space := data.find("\N{NO-BREAK SPACE}".encode())) >= 0:
            number = data.count(b"\n", 0, space) + 1
            raise InputError(f"{path}, line {number}: it has a no-break space. Type an ordinary one.") from error
        line = ""
        if error.problem_mark:
            line = f", line {error.problem_mark.line + 1}"
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}. Check the indentation and quotes.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from error
    if node is None:
        raise InputError(f"{path} is empty.")
    return Value(path, node)


def _too_deep(path: Path) -> InputError:
    return InputError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def _check_limits(path: Path, data: bytes) -> None:
    """Walk the parser's events, which takes neither recursion nor the expansion of any alias."""
    count = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # how many values and levels each has
    open_collections: list[tuple[str | None, int]] = []
    deepest = [0]  # the levels under each of those
    for event in yaml.parse(data, Loader=_LOADER):
        size, levels = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            deepest.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            levels = deepest.pop() + 1
            anchors[anchor] = count - count_at_start, levels
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in open_collections):
                raise InputError(f"{path}: the anchor &{event.anchor} holds itself. Remove that *{event.anchor}.")
            size, levels = anchors.get(event.anchor, (1, 0))
        count += size
        deepest[-1] = max(deepest[-1], levels)
        if len(open_collections) + levels > MAX_DEPTH:
            raise _too_deep(path)
        if count > MAX_VALUES:
            raise InputError(f"{path} holds more than the limit of {MAX_VALUES} values, aliases expanded. Split it.")
