"""Follow a page of the manual: run its `sh` blocks, and hold them to the output that it shows under them."""

import os
import re
import shutil
import sys

from tests.support import (
    MPI_ON_ANY_HOST,
    REPO,
    repository_of_working_tree,
    require_overlays,
    run,
    succeeded,
    write_tool,
)

# A block of commands, and the block of output that may come straight after it.
EXAMPLE = re.compile(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")
# What differs between hosts and runs, and what may be printed in its place. Every other value must be as it is shown.
VARYING = {
    r"<root>|\.\.\.|(?:amd/)?zen5": r"\S*",
    r"(?<= in )\d+ s\b": r"\d+ s",
    r"\b[\d.]+ (?:[kMG]?B|MiB)\b": r"[\d.]+ (?:[kMG]?B|MiB)",
    # How many builds a stack has, and how many it still needs, depends on the host's CPU and on its Lmod.
    r"\[\d+/\d+\]": r"\[\d+/\d+\]",
    r"\d+(?= (?:modules|installations)\b)": r"\d+",
    # Each CPU rounds in its own way, which shows after the seventh decimal.
    r"(?<=\.\d{7})\d+": r"\d+",
}


def commands_of(text):
    return "".join(commands for commands, _ in EXAMPLE.findall(text))


def pattern_for(line):
    pattern, position = "", 0
    for found in re.finditer("|".join(f"({each})" for each in VARYING), line):
        pattern += re.escape(line[position : found.start()]) + list(VARYING.values())[found.lastindex - 1]
        position = found.end()
    return rf"(?<!\S){pattern}{re.escape(line[position:])}(?!\.?\d)"


def lines_missing_from(output, text):
    """Return the lines of output that the text shows and that were not printed."""
    printed = " ".join(output.split())
    shown = (" ".join(line.split()) for _, block in EXAMPLE.findall(text) for line in block.splitlines())
    return [line for line in shown if not re.search(pattern_for(line), printed)]


def text_of(page):
    """Return a page, or for `page#Heading` only that section."""
    path, _, heading = page.partition("#")
    text = (REPO / path).read_text()
    return re.search(rf"(?ms)^## {heading}\n.*?(?=^## |\Z)", text)[0] if heading else text


def lend_packages_to(clone):
    """Give a clone a .venv that leads to the tests' own, so that scripts/venv finds nothing to install."""
    venv = clone / ".venv"
    shutil.copytree(clone / "requirements", venv)
    (venv / "location").write_text(f"{clone.resolve()}\n")
    write_tool(venv / "bin", "python", f'exec {sys.executable} "$@"')
    (venv / "bin/activate").symlink_to(f"{sys.prefix}/bin/activate")


class Reader:
    """Somebody with a new home and a clone, and with only the `archstack` command on PATH."""

    def __init__(self, folder):
        self.home, self.clone, self.tools = folder / "home", folder / "clone", folder / "readers-bin"
        (self.home / ".local/share").mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = test\nemail = test@localhost\n")
        self.clone.mkdir()
        repository_of_working_tree(self.clone)
        lend_packages_to(self.clone)
        write_tool(self.tools, "archstack", f'exec {self.clone}/scripts/archstack "$@"')

    def follow(self, *pages, stack=None, replacing=(), before=""):
        """Run the pages in one shell, on a throwaway overlay of the stack if one is given. Return what they printed."""
        text = "\n".join(map(text_of, pages))
        for old, new in replacing:
            assert old in text
            text = text.replace(old, new)
        variables = {**MPI_ON_ANY_HOST, "HOME": self.home, "XDG_DATA_HOME": "", "XDG_CACHE_HOME": ""}
        variables |= {"PYTHONPATH": self.clone, "PATH": f"{self.tools}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
        if os.geteuid() == 0:
            variables["EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"] = "1"
        command = ["bash", "-eo", "pipefail", "-c", f"exec 2>&1\n{before}\n{commands_of(text)}"]
        usual_root = self.home / ".local/share/archstack"
        if stack:
            overlay = ["--overlay-src", stack.root, "--tmp-overlay", stack.root]
            command = [require_overlays(), "--dev-bind", "/", "/", *overlay, *command]
            variables["ARCHSTACK_ROOT"] = stack.root
            usual_root.symlink_to(stack.root)
        output = succeeded(run(command, cwd=self.clone, env=variables, input="")).stdout
        if stack:
            usual_root.unlink()
        assert not (missing := lines_missing_from(output, text)), f"{missing} is not in\n{output[-5000:]}"
        return output
