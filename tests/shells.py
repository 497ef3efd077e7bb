"""Run the same steps in each real shell, from an empty environment."""

import base64
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support import require

ENTRY_POINT = {"dash": "sh", "bash": "bash", "zsh": "zsh", "ksh": "ksh", "tcsh": "csh", "fish": "fish"}
_WITHOUT_USER_FILES = {"zsh": ["-f"], "tcsh": ["-f"], "fish": ["--no-config"]}
# Kept by the shells themselves, or Lmod's own bookkeeping.
_NOT_OURS = ("_", "SHLVL", "A__z", "_AST_FEATURES", "LMOD_", "__LMOD", "_ModuleTable", "LOADEDMODULES", "_LMFILES_")


@dataclass
class Shell:
    name: str
    folder: Path
    variables: dict

    @property
    def is_posix(self):
        return self.name not in ("tcsh", "fish")

    @property
    def status(self):
        return "$?" if self.is_posix else "$status"

    def source(self, path):
        return f"{'.' if self.is_posix else 'source'} {path}"

    def init(self, stack):
        return self.source(stack.root / "latest/init" / ENTRY_POINT[self.name])

    def start_lmod(self, lmod):
        return self.source(lmod / "init" / ("sh" if self.name == "ksh" else ENTRY_POINT[self.name]))

    def save(self, label):
        """A step that records the environment, for `saved` to read."""
        return f"/usr/bin/env -0 > {self.folder / label}.env"

    def saved(self, label):
        entries = (self.folder / f"{label}.env").read_text().split("\0")
        return dict(entry.split("=", 1) for entry in entries if entry)

    def command(self, *steps, options=()):
        script = self.folder / f"script-{len(list(self.folder.glob('script-*')))}"
        script.write_text("\n".join(steps) + "\n")
        return [require(self.name), *_WITHOUT_USER_FILES.get(self.name, []), *options, str(script)]

    def run(self, *steps, env=None, options=()):
        variables = {"HOME": str(self.folder), "PATH": os.defpath, **self.variables, **(env or {})}
        variables = {name: value for name, value in variables.items() if value is not None}
        command = self.command(*steps, options=options)
        return subprocess.run(command, env=variables, cwd="/", capture_output=True, text=True, timeout=120)


def user_visible(environment):
    return {name: value for name, value in environment.items() if name != "_" and not name.startswith(_NOT_OURS[1:])}


def all_text(environment):
    """Every value, with Lmod's encoded table of modules decoded."""
    chunks = range(1, int(environment.get("_ModuleTable_Sz_", 0)) + 1)
    table = "".join(environment[f"_ModuleTable{number:03}_"] for number in chunks)
    return "\n".join([*environment.values(), base64.b64decode(table).decode()])
