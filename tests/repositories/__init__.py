"""A site's repository, whose recipes need no compiler."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.support import InstalledStack, succeeded, write_recipe

COMMON = "x86_64/common"
POLICY = 'def module_write_hook(app, path, text):\n    return text + \'setenv("{name}", "on")\\n\'\n'


@dataclass
class SiteRepository:
    folder: Path
    stack: InstalledStack

    def write(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def configure(self, *lines):
        self.write("archstack.toml", "\n".join(["format = 1", *lines, ""]))

    def recipe(self, name, body="", **details):
        (folder := self.folder / "easyconfigs" / name[0].lower() / name).mkdir(parents=True, exist_ok=True)
        return write_recipe(folder, name, body, **details)

    def easystack(self, *entries):
        return self.write("easystacks/site.yml", "easyconfigs:\n" + "".join(f"  - {entry}\n" for entry in entries))

    def archstack(self, command, *arguments, **options):
        return self.stack.archstack(command, "--repo", self.folder, *arguments, **options)

    def build(self, *arguments, **options):
        return succeeded(self.archstack("build", *arguments, **options))

    def planned(self, *arguments, **options):
        return planned(self.stack, "--repo", self.folder, *arguments, **options)

    def states(self):
        return states(self.stack, "--repo", self.folder)


def planned(stack, *arguments, **options):
    """Map each software that would be built to its recipe."""
    jobs = json.loads(stack.build("--dry-run", "--json", *arguments, **options).stdout)["jobs"]
    return {job["module"].partition("/")[0]: Path(job["easyconfig"]) for job in jobs if job["reason"]}


def states(stack, *arguments):
    cells = json.loads(succeeded(stack.archstack("status", "--json", *arguments)).stdout)["cells"]
    return {cell["module"].partition("/")[0]: cell["state"] for cell in cells}
