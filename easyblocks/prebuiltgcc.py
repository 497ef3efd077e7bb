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


class EB_PrebuiltGCC(LinkerWrapper, BasePackages):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cfg["foreign_files"] = [f"{PACKAGES_FOLDER}/*/sysroot/*"]

    def arrange(self) -> None:
        (sysroot,) = self.packages.glob("*-conda-linux-gnu/sysroot")
        triple = sysroot.parent.name
        for name in COMPILERS:
            self.link(f"bin/{name}", self.packages / "bin" / f"{triple}-{name}")
        for name in ("f77", "f95"):
            self.link(f"bin/{name}", self.packages / "bin" / f"{triple}-gfortran")
        self.link("sysroot", sysroot)
        for tool in (sysroot.parent / "bin").iterdir():
            self.link(f"libexec/binutils/{tool.name}", tool)
            self.link(f"libexec/build-tools/{tool.name}", tool)
        for tool in (path for pattern in BUILD_TOOLS for path in self.packages.glob(f"bin/{pattern}")):
            self.link(f"libexec/build-tools/{tool.name}", tool)
        # Linux distributions have libcrypt beside the C library.
        self.link(sysroot / "usr/include/crypt.h", self.packages / "include/crypt.h")
        for library in self.packages.glob("lib/libcrypt.so.*"):
            self.link(f"lib/{library.name}", library)
        self._show_to_clang(triple)
        self._wrap_linkers(triple)

    def _wrap_linkers(self, triple: str) -> None:
        """Programs get the offered libraries. The packages' own folder also has a zlib, which would hide a module's."""
        libraries, gcc = Path(self.installdir, "lib"), Path("gcc", triple, self.version)
        edit = (r"-rpath [^\s}]+", f"-rpath {libraries}")
        apply_regex_substitutions(str(self.packages / "lib" / gcc / "specs"), [edit], False, on_missing_match="error")
        for linker in self.packages.glob(f"{triple}/bin/ld*"):
            self.wrap_linker(self.packages / "libexec" / gcc / linker.name, linker, [libraries])

    def _show_to_clang(self, triple: str) -> None:
        """Clang, given this as its GCC toolchain, looks only under the usual names of a Linux system."""
        usual, gcc = triple.replace("-conda-", "-unknown-"), self.packages / "lib/gcc" / triple / self.version
        for name in (triple, usual):
            for part in (*gcc.iterdir(), self.packages / "lib/libgcc_s.so.1"):
                self.link(f"lib/gcc/{name}/{self.version}/{part.name}", part)
        headers = gcc / "include/c++"
        self.link(headers / usual, headers / triple)
        self.link(f"include/c++/{self.version}", headers)

    def make_module_req(self, *args: Any, **kwargs: Any) -> Any:
        """As in EasyBuild's GCCcore, the compiler knows where its own libraries and headers are."""
        for name, variable in self.module_load_environment.items():
            if name != "PATH":
                variable.contents = []
        return super().make_module_req(*args, **kwargs)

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
