"""Become a command, or a shell, that sees a stack at the prefix that it was built for, with init done."""

import errno
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from archstack.errors import ArchstackError, InputError
from archstack.plumbing import bubblewrap, namespace
from archstack.plumbing.console import say
from archstack.plumbing.files import remove_tree, users_cache
from archstack.plumbing.locks import holding
from archstack.stack.layout import Stack

# Any image with bash and glibc 2.28 will do.
APPTAINER_IMAGE = "docker://debian:12"


def become(root: Path, modules: Sequence[str], command: Sequence[str]) -> NoReturn:
    """Replace this process. `root` is a stack's root, or an image of one."""
    if root.is_file():
        root = _unpacked(root)
    stack = Stack.locate(root)
    prefix = _prefix_of(stack)
    setup = _setup(Stack(prefix, stack.version), modules)
    if not (prefix.exists() and prefix.samefile(stack.root)):
        try:
            namespace.show_at(stack.root, prefix)
        except OSError as error:
            cause = error.strerror
            if error.errno == errno.ENOSPC:
                cause = "its limit on them is reached"
            raise ArchstackError(
                f"The stack cannot be shown at {prefix}, since this host forbids user namespaces, or mounting in them "
                f"({cause}). {bubblewrap.remedy_for_namespaces()} Otherwise"
                " Apptainer can do it, with --nv or --rocm for GPUs:\n"
                f"  {shlex.join(apptainer_command(stack.root, prefix, setup, command))}\n"
                "An image has no Lmod, so pull Lmod too."
            ) from error
    os.environ["ARCHSTACK_ROOT"] = str(prefix)
    # Python ignores these, and would pass that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if command:
        os.execvp("bash", _bash_running(setup, command))
    startup = os.memfd_create("bashrc", 0)
    os.write(startup, f"exec {startup}<&-\n[ ! -r ~/.bashrc ] || source ~/.bashrc\n{setup}\n".encode())
    os.execvp("bash", ["bash", "--rcfile", f"/proc/self/fd/{startup}", "-i"])


def apptainer_command(root: Path, prefix: Path, setup: str, command: Sequence[str]) -> list[str]:
    inner = _bash_running(setup, command or ["bash"])
    return ["apptainer", "exec", "--bind", f"{root}:{prefix}", APPTAINER_IMAGE, *inner]


def _bash_running(setup: str, command: Sequence[str]) -> list[str]:
    return ["bash", "-c", f'{setup} && exec -- "$@"', "archstack run", *command]


def _setup(stack: Stack, modules: Sequence[str]) -> str:
    if strange := [module for module in modules if module.startswith("-")]:
        raise InputError(f"{strange[0]!r} is no module. Give --module a name such as LULESH-Enzyme.")
    source = f"ARCHSTACK_SILENT=${{ARCHSTACK_SILENT-1}} source {shlex.quote(str(stack.init / 'bash'))}"
    if not modules:
        return source
    return f"{source} && {shlex.join(['module', 'load', *modules])}"


def _prefix_of(stack: Stack) -> Path:
    """Return the root that the stack was built for, which its entry point names."""
    entry = stack.init / "bash"
    text = ""
    if entry.is_file():
        text = entry.read_text(errors="replace")
    if not (found := re.search(rf" (/\S+)/versions/{re.escape(stack.version)}/init/select\.sh", text)):
        raise InputError(f"{stack.root} holds no stack of version {stack.version}. Pull one, or check --root.")
    return Path(found[1])


def _unpacked(image: Path) -> Path:
    """Return a folder with the image's files. Mounting it would take FUSE, and a process that outlives this one."""
    status = image.stat()
    place = users_cache() / "images" / hashlib.sha256(bytes(image.resolve())).hexdigest()[:16]
    folder = place / f"{status.st_size}-{status.st_mtime_ns}"
    place.mkdir(parents=True, exist_ok=True)
    with holding(place.with_suffix(".lock")):
        if not folder.exists():
            if not shutil.which("unsquashfs"):
                raise InputError("An image needs unsquashfs. Install the package squashfs-tools.")
            say(f"Unpacking {image} into {folder}, once.")
            remove_tree(partial := place / "partial")
            command = ["unsquashfs", "-quiet", "-no-progress", "-no-xattrs", "-dest", str(partial), str(image)]
            if (result := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
                raise InputError(f"Cannot unpack {image}: {result.stderr.strip()} Name an image of `archstack export`.")
            partial.replace(folder)
    return folder
