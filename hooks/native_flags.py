"""Neutralise a build system's own -march=native."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.environment import setvar

from hooks import compiler_flags

# Build systems call these whatever the toolchain is.
_USUAL_NAMES = ("cc", "c++", "gcc", "g++", "gfortran", "clang", "clang++")


def wrap_compilers(app: EasyBlock) -> None:
    """Put wrappers that drop -march=native ahead of the compilers.

    A compiler that is called by its full path escapes this, and is left to the audit.
    """
    template = Path(__file__).with_name("compiler_wrapper.sh").read_text()
    folder = tempfile.mkdtemp(prefix="target-flags-")
    c_compilers, fortran_compilers = app.toolchain.compilers()
    for name in filter(None, {*c_compilers, *fortran_compilers, *_USUAL_NAMES}):
        if compiler := shutil.which(name):
            script = template.replace("@TARGET_FLAGS@", compiler_flags.flags(app))
            Path(folder, name).write_text(script.replace("@COMPILER@", shlex.quote(compiler)))
            Path(folder, name).chmod(0o755)
    setvar("PATH", f"{folder}:{os.environ['PATH']}", verbose=False)
