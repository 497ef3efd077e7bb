"""A view of the machine that holds the system's programs, and nothing else that was not asked for."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from archstack.plumbing import bubblewrap

# With the value `detect`, builds run without a sandbox.
CONTAINMENT_VARIABLE = "ARCHSTACK_CONTAINMENT"
# A build's own PATH is only the system's.
CALLERS_PATH_VARIABLE = "ARCHSTACK_CALLERS_PATH"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys")
# Not all of /etc, which holds other services' keys and perhaps ours.
_IN_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "magic", "mime.types", "terminfo"),
    *("debian_version", "lsb-release", "os-release", "redhat-release", "dpkg", "rpm"),
    *("group", "passwd", "nsswitch.conf", "host.conf", "hosts", "resolv.conf", "protocols", "services"),
    *("crypto-policies", "pki/ca-trust", "pki/tls/cert.pem", "pki/tls/certs", "pki/tls/openssl.cnf"),
    *("ssl/ca-bundle.pem", "ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf"),
    *("OpenCL", "fonts", "libibverbs.d", "libnl-3", "lmod", "perl"),
)
# EasyBuild asks dpkg or rpm which packages the host has, and the C library asks SSSD or nscd for a user's name.
_IN_VAR = ("lib/ca-certificates", "lib/dpkg", "lib/rpm", "lib/sss/mc", "lib/sss/pipes/nss", "run/nscd")
# Root keeps these, since tar and `make install` set owners. None of them reaches past a read-only mount.
_ROOTS_CAPABILITIES = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_SETGID")
_MOST_LINKS = 40


def system_folders() -> list[Path]:
    names = [*_SYSTEM, *(f"/etc/{name}" for name in _IN_ETC), *(f"/var/{name}" for name in _IN_VAR)]
    return list(map(Path, [*names, sys.prefix, sys.base_prefix]))


def callers_path() -> str:
    return os.environ.get(CALLERS_PATH_VARIABLE) or os.environ.get("PATH", os.defpath)


@dataclass
class Sandbox:
    """Where two paths overlap, the deeper one decides. Of two equal ones, the one in the later field does."""

    readable: list[Path] = field(default_factory=system_folders)
    empty: list[Path] = field(default_factory=lambda: [Path("/tmp"), Path("/var/tmp")])  # writable, and then dropped
    writable: list[Path] = field(default_factory=list)
    replaced: dict[Path, Path] = field(default_factory=dict)  # by another file or folder, which is writable
    devices: list[Path] = field(default_factory=list)
    is_open: bool = False  # then all else is seen as it is, other processes too

    def mounts(self) -> list[str]:
        """Return the arguments with which bwrap makes this view."""
        links: dict[Path, Path] = {}
        options: dict[Path, list[object]] = {}
        for path in self.readable:
            if os.access(path, os.F_OK):
                options[_followed(path, links)] = ["--ro-bind-try", os.path.realpath(path)]
        for path in self.empty:
            options[_followed(path, links)] = ["--tmpfs"]
        for path, source in [*((path, path) for path in self.writable), *self.replaced.items()]:
            options[_followed(path, links)] = ["--bind", os.path.realpath(source)]
        for path in self.devices:
            options[_followed(path, links)] = ["--dev-bind-try", path]
        # Programs find each path as the user wrote it, and by its real name too.
        options |= {link: ["--symlink", target] for link, target in links.items()}
        words: list[object] = ["--dev-bind", "/", "/"] if self.is_open else ["--proc", "/proc", "--dev", "/dev"]
        made = {Path("/"): "--bind" if self.is_open else "--tmpfs"}
        for path in sorted(options, key=lambda path: len(path.parts)):
            option = str(options[path][0])
            above = next((made[folder] for folder in path.parents if folder in made), "--tmpfs")
            # Within one of the host's folders, a link is there already, and nothing must be created.
            is_needless = option == "--symlink" or option == above == "--ro-bind-try" or not os.access(path, os.F_OK)
            if above == "--tmpfs" or not is_needless:
                words += [*options[path], path]
                made[path] = option
        return list(map(str, words))

    def command(
        self, words: Sequence[str], environment: Mapping[str, str], folder: Path
    ) -> tuple[list[str], dict[str, str]]:
        """Return the command that runs those words inside, in that folder, and the environment to start it with."""
        start = [str(usable_bubblewrap()), "--die-with-parent", *self.mounts()]
        if not self.is_open:
            # What was written anywhere else would be lost without a word.
            start += [*_isolation(), "--dir", os.path.realpath(folder), "--remount-ro", "/"]
        start += ["--chdir", os.path.realpath(folder)]
        # The loader's variables are for the command. They might break bubblewrap, or be dropped by a setuid one.
        delayed = {name: value for name, value in environment.items() if name.startswith("LD_") or name == "TMPDIR"}
        for name, value in delayed.items():
            start += ["--setenv", name, value]
        return [*start, "--", *words], {name: value for name, value in environment.items() if name not in delayed}


def usable_bubblewrap() -> str | None:
    """Return the bwrap with which this process can make a sandbox, if it can, and is meant to."""
    if os.environ.get(CONTAINMENT_VARIABLE) == "detect" or obstacle():
        return None
    return bubblewrap.find(bubblewrap.FOR_SANDBOX, callers_path())


@cache
def obstacle() -> str | None:
    """Return why no sandbox can be made here, if none can, with the remedy."""
    bwrap = bubblewrap.find(bubblewrap.FOR_SANDBOX, callers_path())
    if not bwrap:
        return "this host has no bubblewrap, and conda-forge's could not be had. Install it, or go online once."
    probe = subprocess.run([bwrap, *_isolation(), *Sandbox().mounts(), "/bin/true"], capture_output=True, env={})
    if probe.returncode:
        cause = probe.stderr.decode(errors="replace").strip()
        return f"the kernel forbids one ({cause}). {bubblewrap.remedy_for_namespaces()}"
    return None


def program_folders(program: Path) -> list[Path]:
    """Return what a program needs of the prefix that it was installed in. A home folder is no such prefix."""
    real = Path(os.path.realpath(program))
    prefix = real.parent.parent
    if real.parent.name != "bin" or Path.home().resolve().is_relative_to(prefix) or prefix.name == ".local":
        return [program]
    return [program, prefix]


def _isolation() -> list[str]:
    words = ["--unshare-pid", "--unshare-ipc", "--new-session"]
    if os.geteuid() == 0:
        words += ["--cap-drop", "ALL"]
        for name in _ROOTS_CAPABILITIES:
            words += ["--cap-add", name]
    return words


def _followed(path: Path, links: dict[Path, Path]) -> Path:
    """Return the real path, and add the links on the way to it."""
    links.update(_links_on(path.absolute(), _MOST_LINKS))
    return Path(os.path.realpath(path))


def _links_on(path: Path, most: int) -> Iterator[tuple[Path, Path]]:
    for each in (path, *path.parents):
        if most and os.path.islink(each):  # noqa: PTH114 (Path's own raises in a folder that is closed)
            link = Path(os.path.realpath(each.parent), each.name)
            yield link, link.readlink()
            yield from _links_on(link.parent / link.readlink(), most - 1)
            yield from _links_on(each.parent, most - 1)
            return
