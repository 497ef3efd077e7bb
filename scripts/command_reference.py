"""Print docs/reference/commands.md, from the commands' own help.

Usage: .venv/bin/python scripts/command_reference.py >docs/reference/commands.md
"""

from collections.abc import Iterator
from typing import Any

import typer
from typer.main import get_command

from archstack.cli.help_pages import examples_of
from archstack.cli.main import app

COMMON = {"--root", "--repo", "--stack-version"}
INTRODUCTION = """# Commands

`archstack --install-completion` adds completion to bash, zsh or fish.

Every command takes `--root DIR`: else the stack is `$ARCHSTACK_ROOT`, else `archstack` in `$XDG_DATA_HOME` or
`~/.local/share`. Every command also takes `--repo DIR`, for [a site's repository](../guides/repository.md), and
`--stack-version V`, for [another version than the live one](../guides/versions.md).

The exit status is 0 for success, 1 if the thing built or checked failed, and 2 for bad input."""


def sections(command: Any, words: list[str]) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from () if each.hidden else sections(each, [*words, name])
        return
    context = typer.Context(command)
    arguments = [
        each.metavar or f"[{each.name.upper()}]" for each in command.params if each.param_type_name == "argument"
    ]
    records = (each.get_help_record(context) for each in command.params if COMMON.isdisjoint(each.opts))
    rows = [f"| `{_cell(name)}` | {_cell(text)} |" for name, text in filter(None, records) if text != "[required]"]
    yield f"## `{' '.join([*words, *arguments])}`"
    yield " ".join(command.help.split())
    yield "\n".join(["```sh", *examples_of(" ".join(words)), "```"])
    if rows:
        yield "\n".join(["| Takes | Meaning |", "|---|---|", *rows])


def _cell(text: str) -> str:
    return " ".join(text.replace("<list[str]>", "").split()).replace("|", "\\|")


if __name__ == "__main__":
    print(INTRODUCTION, *sections(get_command(app), []), sep="\n\n")
