"""Offer the binutils that came with the base's compiler, and a libbfd, as EasyBuild's module."""

import shlex
from pathlib import Path

from easybuild.easyblocks.generic.basepackages import PACKAGES_FOLDER, BasePackages
from easybuild.tools.filetools import apply_regex_substitutions, copy_file, symlink
from easybuild.tools.modules import get_software_root
from easybuild.tools.run import run_shell_cmd

FILES = Path(__file__).resolve().with_suffix(".d")
# By folder of the installation: the pattern of the compiler's files that it links to.
FROM_COMPILER = {
    "bin": "libexec/binutils/*",
    "include": f"{PACKAGES_FOLDER}/lib/gcc/*/*/plugin/include/libiberty.h",
    "lib": f"{PACKAGES_FOLDER}/lib/gcc/*/*/libiberty.a",
}
# By library: what it needs.
SHARED_LIBRARIES = {"bfd": ["-lsframe", "-liberty", "-lz", "-ldl"], "opcodes": ["-liberty", "-lbfd"]}


class EB_PrebuiltBinutils(BasePackages):
    """The recipe's packages supply only the libraries."""

    def arrange(self) -> None:
        for name, pattern in FROM_COMPILER.items():
            folder = Path(self.installdir, name)
            folder.mkdir(exist_ok=True)
            for file in Path(get_software_root("GCCcore")).glob(pattern):
                symlink(str(file), str(folder / file.name))
        copy_file(str(FILES / "demangle.h"), str(Path(self.installdir, "include")))
        self._link_shared_libraries()

    def _link_shared_libraries(self) -> None:
        """Make shared libraries from the static ones, which are all that conda-forge has.

        Those were compiled for programs, so the libraries must bind to their own variables. A program must then use the
        library's table of sections and not a copy of it, which a weak declaration brings about.
        """
        folder = Path(self.installdir, "lib")
        for name, needed in SHARED_LIBRARIES.items():
            file = f"lib{name}-{self.version}.so"
            options = f"-Wl,-soname,{file},-Bsymbolic,--no-undefined,-rpath,{folder}"
            command = ["gcc", "-shared", "-fPIC", str(FILES / "streams.c"), "-o", file, options, "-L."]
            command += ["-Wl,--whole-archive", f"lib{name}.a", "-Wl,--no-whole-archive", *needed]
            run_shell_cmd(shlex.join(command), work_dir=str(folder))
            (folder / f"lib{name}.so").symlink_to(file)
        edit = (r"^(extern asection _bfd_std_section\[\d+\]);", r"\1 __attribute__((weak));")
        apply_regex_substitutions(str(self.packages / "include/bfd.h"), [edit], False, on_missing_match="error")

    def sanity_check_step(self) -> None:
        commands = [
            "echo 'answer: .quad _Z7missingi' | as -o answer.o && ld -r answer.o -o linked.o && "
            f"gcc {FILES}/undefined.c -lbfd -liberty -o undefined && test $(./undefined linked.o) = 'missing(int)'",
        ]
        paths = {"files": ["bin/as", "bin/ld", "include/bfd.h", "lib/libbfd.so"], "dirs": []}
        super().sanity_check_step(custom_paths=paths, custom_commands=commands)
