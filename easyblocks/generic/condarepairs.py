"""Mend what conda-forge's packages expect of a conda environment, and a module does not give them."""

import re
from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.filetools import copy_file, remove_dir, write_file

FILES = Path(__file__).resolve().with_suffix(".d")
# Where Debian and Red Hat keep the certificates that the host trusts. The last is the one that libcurl reads.
HOST_CERTIFICATES = {
    "certs": "/etc/ssl/certs",
    "cert.pem": "/etc/pki/tls/cert.pem",
    "cacert.pem": "/etc/ssl/certs/ca-certificates.crt",
}
# First lines that start an interpreter of any path, and that the interpreter itself passes over.
START_FROM_SH = {
    "perl": '#!/bin/sh\nexec "{interpreter}" -x "$0" "$@"\n#!perl{options}\n',
    # After a form feed, the line is a comment to Python, and to sh a command that is not found, and then the exec.
    "python": '#!/bin/sh\n\f# 2>/dev/null; exec "{interpreter}"{options} "$0" "$@"\n',
}
GDB_SCRIPT = """import sys
import gdb
sys.path.insert(0, {printers!r})
from libstdcxx.v6 import register_libstdcxx_printers
register_libstdcxx_printers(gdb.current_objfile())
"""
_THROUGH_ENV = re.compile(rb"#! ?/usr/bin/env +(?P<name>(?P<language>perl|python)[\d.]*)(?P<options>.*)\n")


class CondaRepairs(EasyBlock):
    def repair(self, prefix: Path) -> None:
        """Mend whichever of these the packages in that folder have."""
        _pin_interpreters(prefix)
        _trust_host(prefix)
        _offer_gdb_printers(prefix)
        for sysroot in prefix.glob("*-conda-linux-gnu/sysroot"):
            _mend_sysroot(sysroot)
        for platform in prefix.glob("share/cmake-*/Modules/Platform/Linux.cmake"):
            write_file(str(platform), (FILES / "follow_compiler.cmake").read_text(), append=True)

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        text = str(super().make_module_extra(*args, **kwargs))
        if any(Path(self.installdir).glob("share/cmake-*/Modules")):
            text += (FILES / "certificates.lua").read_text()
        return text


def _pin_interpreters(prefix: Path) -> None:
    """Make each script run the packages' own Perl or Python, and not the first on PATH.

    A #! line holds only 127 bytes on older kernels, so rattler replaces a longer path with /usr/bin/env.
    """
    for script in [*prefix.glob("bin/*"), *prefix.glob("sbin/*"), *prefix.glob("libexec/*")]:
        if script.is_symlink() or not script.is_file():
            continue
        with script.open("rb") as file:
            found = _THROUGH_ENV.fullmatch(file.readline(256))
            if not found or not (interpreter := prefix / "bin" / found["name"].decode()).exists():
                continue
            rest = file.read()
        start = START_FROM_SH[found["language"].decode()]
        _replace(script, start.format(interpreter=interpreter, options=found["options"].decode()).encode() + rest)


def _trust_host(prefix: Path) -> None:
    """Replace the packages' own list of certificates, which would never be updated, and lacks the site's."""
    if (prefix / "ssl").is_dir():
        for name, target in HOST_CERTIFICATES.items():
            link = prefix / "ssl" / name
            if link.is_dir() and not link.is_symlink():
                remove_dir(link)
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def _offer_gdb_printers(prefix: Path) -> None:
    """Write the script that loads libstdc++'s printers where gdb looks for it: beside the library, under its name."""
    for printers in prefix.glob("share/gcc-*/python"):
        (prefix / "lib/-gdb.py").unlink(missing_ok=True)
        library = (prefix / "lib/libstdc++.so.6").resolve()
        write_file(f"{library}-gdb.py", GDB_SCRIPT.format(printers=str(printers)))


def _mend_sysroot(sysroot: Path) -> None:
    # Under -ffast-math, this header renames sqrt to __sqrt_finite and the like. Clang then no longer vectorises such a
    # call. glibc 2.31 dropped the header.
    if (header := sysroot / "usr/include/bits/math-finite.h").exists():
        _replace(header, b"/* Left empty, so that the mathematical functions keep their names. */\n")
    copy_file(str(FILES / "hide_host.cmake"), str(sysroot))


def _replace(path: Path, content: bytes) -> None:
    """Write a new file, since the old one may be read-only, or share its content with other hard links."""
    mode = path.stat().st_mode
    path.unlink()
    path.write_bytes(content)
    path.chmod(mode)
