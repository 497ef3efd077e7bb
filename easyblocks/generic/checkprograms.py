"""Install the project's own check programs beside a software."""

import os
import shlex
from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.filetools import copy_file
from easybuild.tools.run import run_shell_cmd


class CheckPrograms(EasyBlock):
    """They go in bin/, where users can repeat a check on their nodes, and where the hooks can put QEMU in front."""

    def install_script(self, script: Path) -> None:
        installed = Path(self.installdir, "bin", script.stem)
        copy_file(str(script), str(installed))
        if not self.dry_run:
            installed.chmod(0o755)

    def compile_check(self, name: str, command: list[str]) -> None:
        """`command` is a compiler, a source and its libraries. The new installation is searched first."""
        compiler, *arguments = command
        prefix = Path(self.installdir)
        folders = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-L{prefix}/lib64"]
        linking = shlex.join([compiler, *folders, *arguments, "-o", str(prefix / "bin" / name)])
        run_shell_cmd(f"mkdir -p {prefix}/bin && {linking}")

    @staticmethod
    def compiler(variable: str, flags_variable: str) -> list[str]:
        return [os.environ[variable], *shlex.split(os.environ[flags_variable])]
