"""Other users of the machine, and what they can read."""

import bz2
import contextlib
import gzip
import re
import subprocess

import zstandard

from tests.support import require

NOBODY = 65534
# Every Debian has it.
GROUP, GROUP_ID = "staff", 50


def as_user(*groups):
    """The start of a command that runs as somebody who is only in those groups."""
    membership = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return [require("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", membership]


def marks_in(path):
    """The planted marks in a file, which may be compressed."""
    content = path.read_bytes()
    with contextlib.suppress(OSError):
        content = {".bz2": bz2.decompress, ".gz": gzip.decompress}.get(path.suffix, bytes)(content)
    if path.suffix == ".zst":
        content = zstandard.ZstdDecompressor().stream_reader(content).read()
    return set(map(bytes.decode, re.findall(rb"DUMMY-[A-Z-]*[A-Z]", content)))


def readable_marks(folder, *groups):
    """Map each planted mark that such a user can read under the folder to a file that holds it."""
    command = [*as_user(*groups), "find", folder, "-type", "f", "-readable", "-print0"]
    names = subprocess.run(command, capture_output=True, text=True, cwd="/").stdout.split("\0")[:-1]
    assert names
    return {mark: name for name in names for mark in marks_in(folder / name)}
