"""Write the scripts that stand in a linker's place, for the compilers of the stack."""

import shlex
import subprocess
from pathlib import Path

# Inside a compiler's installation: the copy of easyblocks/generic/linkerwrapper.d/ld.sh that these scripts read.
SHARED_PART = "libexec/archstack-ld.sh"


def write_wrapper(
    wrapper: Path,
    compiler: Path,
    linker: Path | str,
    own_folders: list[Path],
    sysroot: Path | str,
    lld: Path | str = "",
) -> None:
    """Write a script that runs `linker`, or `lld` for Clang's -flto.

    `compiler` is the installation that holds the shared part, and `own_folders` hold the run-time libraries.
    """
    settings = {"linker": linker, "lto_linker": lld, "sysroot": sysroot, "own_folders": ":".join(map(str, own_folders))}
    lines = ["#!/bin/sh"]
    for name, value in settings.items():
        lines.append(f"{name}={shlex.quote(str(value))}")
    lines.append(f". {shlex.quote(str(compiler / SHARED_PART))}")
    wrapper.parent.mkdir(parents=True, exist_ok=True)
    wrapper.unlink(missing_ok=True)
    wrapper.write_text("\n".join(lines) + "\n")
    wrapper.chmod(0o755)


def wrap_for_clang(clang: Path, gcc: Path, compiler: Path) -> None:
    """Add linkers that are named after Clang's target. It prefers them, and no other compiler looks for them."""
    programs = clang / "bin"
    target = subprocess.check_output([programs / "clang", "-dumpmachine"], text=True).strip()
    # Later releases keep their run-time libraries in a folder for each target.
    own_folders = [folder for folder in (clang / "lib", clang / "lib" / target, gcc / "lib64") if folder.is_dir()]
    # A bootstrapped GCC has no system root, and no linker of its own.
    is_prebuilt = (gcc / "sysroot").is_dir()
    sysroot: Path | str = ""
    if is_prebuilt:
        sysroot = gcc / "sysroot"
    lld: Path | str = ""
    if (programs / "ld.lld").exists():
        lld = programs / "ld.lld"
    for name in ("ld", "ld.bfd", "ld.gold"):
        linker: Path | str = name
        if is_prebuilt:
            linker = gcc / "libexec/binutils" / name
        write_wrapper(programs / f"{target}-{name}", compiler, linker, own_folders, sysroot, lld)
    if lld:
        write_wrapper(programs / f"{target}-ld.lld", compiler, lld, own_folders, sysroot)
