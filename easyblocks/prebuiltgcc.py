"""Lay out conda-forge's GCC, with its binutils and its system root, as EasyBuild's GCCcore."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.basepackages import PACKAGES_FOLDER, BasePackages
from easybuild.easyblocks.generic.linkerwrapper import LinkerWrapper
from easybuild.tools.filetools import apply_regex_substitutions

CHECKS = Path(__file__).resolve().with_suffix(".d")
COMPILERS = (
    *("c++", "cc", "cpp", "g++", "gcc", "gfortran"),
    *("gcc-ar", "gcc-nm", "gcc-ranlib", "gcov", "gcov-dump", "gcov-tool"),
)
# What recipes take from the host without saying so. Only a build has them on its PATH.
BUILD_TOOLS = ("bunzip2", "bzip2", "file", "make", "patch", "perl", "pod2*", "unxz", "unzip", "xz")
STATIC_LIBRARIES = ("asan", "gfortran", "gomp", "quadmath", "stdc++", "stdc++fs", "supc++")


class EB_PrebuiltGCC(LinkerWrapper, BasePackages):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cfg["foreign_files"] = [f"{PACKAGES_FOLDER}/*/sysroot/*"]
        # As in EasyBuild's GCCcore, the compiler knows where its own headers are.
        self.module_load_environment.CPATH = []

    def arrange(self) -> None:
        (sysroot,) = self.packages.glob("*-conda-linux-gnu/sysroot")
        triple = sysroot.parent.name
        self.link("sysroot", sysroot)
        self._offer_programs(triple)
        self._offer_libraries(triple)
        self._wrap_linkers(triple)
        self._show_to_clang(triple)

    def _offer_programs(self, triple: str) -> None:
        programs = self.packages / "bin"
        for name in COMPILERS:
            self.link(f"bin/{name}", programs / f"{triple}-{name}")
        for name in ("f77", "f95"):
            self.link(f"bin/{name}", programs / f"{triple}-gfortran")
        # CMake looks for these with the compiler's major version first, and would take the host's.
        for name in ("gcc-ar", "gcc-nm", "gcc-ranlib"):
            self.link(f"bin/{name}-{self.version.partition('.')[0]}", programs / f"{triple}-{name}")
        for tool in (self.packages / triple / "bin").iterdir():
            self.link(f"libexec/binutils/{tool.name}", tool)
            self.link(f"libexec/build-tools/{tool.name}", tool)
        for tool in (path for pattern in BUILD_TOOLS for path in programs.glob(pattern)):
            self.link(f"libexec/build-tools/{tool.name}", tool)
        # Without it, a configure script quietly leaves out whatever it would have asked pkg-config for.
        self.link("libexec/build-tools/pkg-config", programs / "pkgconf")
        self.link("libexec/patchelf", programs / "patchelf")

    def _offer_libraries(self, triple: str) -> None:
        # Linux distributions have libcrypt beside the C library.
        self.link("sysroot/usr/include/crypt.h", self.packages / "include/crypt.h")
        for library in self.packages.glob("lib/libcrypt.so.*"):
            self.link(f"lib/{library.name}", library)
        for folder in (self.packages / triple / "lib", self.packages / "lib/gcc" / triple / self.version):
            for name in STATIC_LIBRARIES:
                if (archive := folder / f"lib{name}.a").exists():
                    self.link(f"lib/{archive.name}", archive)

    def _wrap_linkers(self, triple: str) -> None:
        """Programs get the offered libraries. The packages' own folder also has a zlib, which would hide a module's."""
        prefix, gcc = Path(self.installdir), Path("gcc", triple, self.version)
        edit = (r"-rpath [^\s}]+", f"%{{!static-pie:-rpath {prefix / 'lib'}}}")
        apply_regex_substitutions(str(self.packages / "lib" / gcc / "specs"), [edit], False, on_missing_match="error")
        for linker in self.packages.glob(f"{triple}/bin/ld*"):
            # GCC looks in the first of these folders, and a Clang that uses this GCC in the second.
            for folder in (self.packages / "libexec" / gcc, prefix / _usual_name(triple) / "bin"):
                self.wrap_linker(folder / linker.name, linker, [prefix / "lib"], prefix / "sysroot")

    def _show_to_clang(self, triple: str) -> None:
        """Give the compiler's files the names that they have in EasyBuild's GCC. Clang looks only for those."""
        usual, gcc = _usual_name(triple), self.packages / "lib/gcc" / triple / self.version
        for part in (*gcc.iterdir(), self.packages / "lib/libgcc_s.so.1"):
            self.link(f"lib/gcc/{usual}/{self.version}/{part.name}", part)
        self.link(f"libexec/gcc/{usual}/{self.version}", self.packages / "libexec/gcc" / triple / self.version)
        headers = gcc / "include/c++"
        self.link(headers / usual, headers / triple)
        self.link(f"include/c++/{self.version}", headers)
        # A Clang that has a system root looks for GCC there, whatever it was told when it was configured.
        self.link("sysroot/usr/lib/gcc", Path(self.installdir, "lib/gcc"))

    def sanity_check_step(self) -> None:
        commands = [
            f"gcc -dumpfullversion | grep -Fx {self.version}",
            f"gcc -O2 -flto -fopenmp {CHECKS}/sum.c -o c -lcrypt && ./c | grep -x 5050",
            f"g++ -O2 -pthread {CHECKS}/sum.cpp -o c++ && ./c++ | grep -x 5050",
            f"{self.installdir}/libexec/binutils/readelf -d c++ | grep 'RPATH.*{self.installdir}/lib]'",
            f"gfortran -O2 {CHECKS}/sum.f90 -o fortran && ./fortran | grep -x 5050",
            f"{self.installdir}/libexec/build-tools/perl -MList::Util=sum -e 'print sum 1..100' | grep -x 5050",
            f"{self.installdir}/libexec/build-tools/file c | grep 'dynamically linked'",
        ]
        paths = {"files": [f"bin/{name}" for name in COMPILERS], "dirs": ["lib64", "sysroot/usr/include"]}
        super().sanity_check_step(custom_paths=paths, custom_commands=commands)


def _usual_name(triple: str) -> str:
    """Return what GCC's own configure script calls the system."""
    return triple.replace("-conda-", "-pc-" if triple.startswith("x86_64") else "-unknown-")
