"""Lay out conda-forge's Python as EasyBuild's."""

import shlex
from pathlib import Path

from easybuild.easyblocks.generic.basepackages import BasePackages
from easybuild.easyblocks.python import SITECUSTOMIZE
from easybuild.tools.filetools import copy_file, write_file
from easybuild.tools.run import run_shell_cmd

SCRIPTS = Path(__file__).resolve().with_suffix(".d")
# By file of ctypes: the line that makes it look in the loaded modules, which set no LD_LIBRARY_PATH.
CTYPES_ADDITIONS = {
    "__init__.py": "from ctypes import _modules\n_modules.teach_to_load(CDLL)\n",
    "util.py": "from ctypes import _modules\nfind_library = _modules.teach_to_find(find_library)\n",
}


class EB_PrebuiltPython(BasePackages):
    def arrange(self) -> None:
        name = f"python{self.version.rpartition('.')[0]}"
        library = self.packages / "lib" / name
        python = str(self._move_interpreter(name))
        self.link("bin/python-config", self.packages / "bin" / f"{name}-config")
        self.link(f"bin/{name.replace('python', 'pip')}", self.packages / "bin/pip")
        # Some of EasyBuild's modules name their packages in EBPYTHONPREFIXES, which this file reads.
        write_file(str(library / "site-packages/sitecustomize.py"), SITECUSTOMIZE)
        copy_file(str(SCRIPTS / "ctypes_modules.py"), str(library / "ctypes/_modules.py"))
        for file, addition in CTYPES_ADDITIONS.items():
            write_file(str(library / "ctypes" / file), f"\n\n# Added by archstack.\n{addition}", append=True)
        run_shell_cmd(shlex.join([python, "-B", "-I", str(SCRIPTS / "tidy_sysconfig.py"), str(self.packages)]))
        # Otherwise Python would compile its library in every run from a read-only stack.
        run_shell_cmd(shlex.join([python, "-I", "-m", "compileall", "-q", "-j0", "-x", "/tests?/", str(library)]))

    def _move_interpreter(self, name: str) -> Path:
        """Put the interpreter itself into the installation's bin/, so that the installation is its sys.prefix."""
        interpreter = Path(self.installdir, "bin", name)
        (self.packages / "bin" / name).replace(interpreter)
        self.link(self.packages / "bin" / name, interpreter)
        # A wheel's libraries have no RPATH, and use this one. The host's older libstdc++, once loaded for a wheel,
        # would also be given to what the stack's compiler has built.
        self.add_rpath(interpreter, self.library_folders())
        return interpreter
