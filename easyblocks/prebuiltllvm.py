"""Install conda-forge's Clang, with the linkers, run-time libraries and Fortran compiler that belong to it."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.condapackages import CondaPackages
from easybuild.easyblocks.generic.linkerwrapper import LinkerWrapper

CHECKS = Path(__file__).resolve().with_suffix(".d")
TRIPLE = "x86_64-conda-linux-gnu"
BINUTILS_FOLDER = "libexec/binutils"
# conda-forge has no run-time libraries for Clang 15's sanitizers. GCC's are built from the same source. By the name of
# each archive that Clang links: GCC's files that stand in for it.
SANITIZER_FILES = {
    "asan": ["libasan_preinit.o", "libasan.so"],
    "lsan": ["liblsan_preinit.o", "liblsan.so"],
    "tsan": ["libtsan_preinit.o", "libtsan.so"],
    "ubsan_standalone": ["libubsan.so"],
    **{name: [] for name in ("asan_cxx", "asan_static", "tsan_cxx", "ubsan_standalone_cxx")},
}


class EB_PrebuiltLLVM(LinkerWrapper, CondaPackages):
    def install_step(self) -> None:
        super().install_step()
        if not self.dry_run:
            self._keep_headers_to_clang()
            self._wrap_linkers()
            self._supply_sanitizers()
            self._supply_binutils()

    def _supply_binutils(self) -> None:
        """EasyBuild's RPATH check and most build systems call these by their plain names."""
        folder = Path(self.installdir, BINUTILS_FOLDER)
        folder.mkdir()
        for name in ("ar", "ranlib", "readelf"):
            (folder / name).symlink_to(f"../../bin/{TRIPLE}-{name}")

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        """The host's own `ar` comes first, since only that can index what the host's GCC compiles with -flto."""
        last_on_path = self.module_generator.append_paths("PATH", [BINUTILS_FOLDER])
        return str(super().make_module_extra(*args, **kwargs) + last_on_path)

    def _keep_headers_to_clang(self) -> None:
        """On CPATH, the host's GCC would take this omp.h too, whose locks do not fit GCC's run-time library."""
        headers = Path(self.installdir, "include")
        for header in list(headers.iterdir()):
            header.replace(Path(self.installdir, "lib/clang", self.version, "include", header.name))
        headers.rmdir()

    def _wrap_linkers(self) -> None:
        """Clang prefers a linker that is named after its target, and tells none of them of its system root."""
        prefix = Path(self.installdir)
        gnu, lld = (prefix / f"bin/{TRIPLE}-ld").replace(prefix / "libexec/ld"), prefix / "bin/ld.lld"
        for name, linker in {"ld": gnu, "ld.bfd": gnu, "ld.lld": lld}.items():
            self.wrap_linker(
                prefix / f"bin/{TRIPLE}-{name}", linker, [prefix / "lib"], prefix / TRIPLE / "sysroot", lld
            )

    def _supply_sanitizers(self) -> None:
        """A linker takes a script in place of an archive."""
        folder = Path(self.installdir, "lib/clang", self.version, "lib/linux")
        folder.mkdir(parents=True)
        for name, files in SANITIZER_FILES.items():
            paths = " ".join(f'"{self.installdir}/{TRIPLE}/lib/{file}"' for file in files)
            (folder / f"libclang_rt.{name}-x86_64.a").write_text(f"INPUT({paths})\n" if files else "!<arch>\n")

    def sanity_check_step(self) -> None:
        commands = [f"sh {CHECKS}/check.sh {self.installdir}"]
        files = ["bin/clang", "bin/clang++", "bin/opt", "lib/libLLVM-15.so", "lib/libomp.so"]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=commands)
