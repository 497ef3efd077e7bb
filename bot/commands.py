"""Read the commands in a comment, in EESSI's syntax."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from archstack.errors import InputError, did_you_mean
from archstack.model.targets import Target, accelerator_named, parse_target
from archstack.publishing.manifest import MODULE

MAX_COMMANDS = 40
MAX_LINE_LENGTH = 500
MAX_REPEATS = 3

HELP = """\
bot: build [for:arch=CPU[,accel=GPU[+GPU]]] [on:arch=CPU[,accel=GPU]] [FILTER...]
bot: deploy [for:...] [FILTER...]     or set the label bot:deploy
bot: cancel [jobid:N] [FILTER...]
bot: status [last_build]
bot: show_config
bot: help
A FILTER is architecture:, accelerator:, instance:, repository: or job:, and a regular expression.
The word before the colon may be cut to three letters, as in arc:zen4. With no filter, a command is for every target.
commit:SHA names the commit that you have reviewed. exportvariable:NAME=value sets an allowed variable.
replacement:NAME/VERSION builds with --accept-replacement for that module."""

VERBS = ("build", "cancel", "deploy", "help", "show_config", "status")
_KEYS = (
    "architecture",
    "accelerator",
    "instance",
    "repository",
    "job",
    "exportvariable",
    "commit",
    "jobid",
    "replacement",
)


@dataclass
class Command:
    verb: str
    filters: list[tuple[str, str]] = field(default_factory=list)  # key and pattern
    targets: list[Target] = field(default_factory=list)  # of for:
    node: Target | None = None  # of on:
    commit: str | None = None
    variables: list[str] = field(default_factory=list)
    replacements: list[str] = field(default_factory=list)
    only_last: bool = False

    def passes(self, key: str, value: str) -> bool:
        """In an architecture, - equals /."""
        if key == "architecture":
            value = value.replace("-", "/")
        return all(re.search(pattern, value, re.IGNORECASE) for each, pattern in self.filters if each == key)

    def selects(self, target: Target) -> bool:
        accelerator = None
        if target.accelerator:
            accelerator = target.accelerator.path
        if accelerator is None and any(key == "accelerator" for key, _ in self.filters):
            return False
        is_named = not self.targets or target in self.targets
        return (
            is_named and self.passes("architecture", target.cpu.path) and self.passes("accelerator", accelerator or "")
        )


def command_lines(comment: str) -> list[str]:
    """Those that start in the first column, outside a block of code."""
    lines, is_code = [], False
    for line in comment.removeprefix("\ufeff").splitlines():
        is_code ^= line.startswith(("```", "~~~"))
        if not is_code and line[:4].lower() == "bot:":
            lines.append(line.strip())
    return lines


def parse(line: str) -> Command:
    if len(line) > MAX_LINE_LENGTH:
        raise InputError(f"A command may have {MAX_LINE_LENGTH} characters.")
    verb, *words = line[4:].split() or [""]
    if verb.lower() not in VERBS:
        raise InputError(f"There is no command {verb!r}.{did_you_mean(verb, VERBS)} `bot: help` lists them.")
    command = Command(verb.lower())
    for word in words:
        key, _, value = word.partition(":")
        if (word.lower(), command.verb) == ("last_build", "status"):
            command.only_last = True
        elif not value:
            raise InputError(f"{word!r} is no filter. Write it as key:value, such as arch:zen3.")
        else:
            _add(command, key.lower(), value)
    return command


def _add(command: Command, short_key: str, value: str) -> None:
    key = next((each for each in _KEYS if len(short_key) >= 3 and each.startswith(short_key)), short_key)
    if key == "for":
        command.targets += _targets(value)
    elif key == "on":
        command.node = _targets(value)[0]
    elif key == "commit":
        if not re.fullmatch("[0-9a-f]{12,64}", value.lower()):
            raise InputError("commit: takes at least 12 digits of a commit's hash.")
        command.commit = value.lower()
    elif key == "exportvariable":
        command.variables.append(value)
    elif key == "replacement":
        if not (command.verb == "build" and MODULE.fullmatch(value)):
            raise InputError("replacement: goes with `bot: build`, and takes a module, as in replacement:OpenSSL/3.")
        command.replacements.append(value)
    elif key == "jobid":
        command.filters.append(("job", _pattern(f"^{re.escape(value)}$")))
    elif key in _KEYS:
        command.filters.append((key, _pattern(value if key != "architecture" else _with_slashes(value))))
    else:
        raise InputError(f"There is no filter {key!r}.{did_you_mean(key, [*_KEYS, 'arch', 'accel', 'for', 'on'])}")


def _with_slashes(pattern: str) -> str:
    """Not inside brackets, where - makes a range."""
    return re.sub(r"(\[[^]]*\])|-", lambda found: found[1] or "/", pattern)


def _pattern(text: str) -> str:
    """Python's matching has no time limit, so what could take for ever is refused."""
    if re.search(r"\)[*+{]", text) or len(re.findall(r"[*+?{(]", text)) > MAX_REPEATS:
        raise InputError(
            f"{text!r} is too intricate: it may have {MAX_REPEATS} repeats or groups, and repeat no group."
        )
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise InputError(f"{text!r} is no regular expression: {error}.") from error
    return text


def _targets(text: str) -> list[Target]:
    parts: dict[str, str] = {}
    for part in text.split(","):
        key, _, value = part.partition("=")
        parts[next((each for each in _KEYS[:2] if len(key) >= 3 and each.startswith(key.lower())), "")] = value
    if "" in parts or not parts.get("architecture"):
        raise InputError(f"{text!r} is no target. Write it as arch=x86_64/amd/zen4, or arch=zen4,accel=nvidia/cc90.")
    cpu = parse_target(parts["architecture"].replace("-", "/")).cpu
    names = []
    if "accelerator" in parts:
        names = parts["accelerator"].split("+")
    if unknown := [name for name in names if not accelerator_named(name)]:
        raise InputError(f"There is no accelerator {unknown[0]!r}. Write it as nvidia/cc90 or amd/gfx90a.")
    return [Target(cpu, accelerator_named(name)) for name in names] or [Target(cpu)]
