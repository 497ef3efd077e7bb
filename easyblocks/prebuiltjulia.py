"""Install the Julia project's own binaries."""

from pathlib import Path

from easybuild.easyblocks.generic.tarball import Tarball


class EB_PrebuiltJulia(Tarball):
    def extract_step(self) -> None:
        """Some libraries of Julia 1.7 ask for an executable stack, which they do not use."""
        from archstack.plumbing.elf import forbid_executable_stacks

        super().extract_step()
        forbid_executable_stacks(Path(self.builddir))
