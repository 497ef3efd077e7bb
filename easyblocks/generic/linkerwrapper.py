"""Make a compiler link programs that start with no module loaded."""

from pathlib import Path

from easybuild.framework.easyblock import EasyBlock
from easybuild.tools.filetools import copy_file

SHARED_PART = Path(__file__).resolve().with_suffix(".d") / "ld.sh"


class LinkerWrapper(EasyBlock):
    """The wrappers lie where only this compiler looks for its linker, so the host's compilers link as before."""

    def wrap_linker(
        self, wrapper: Path, linker: Path | str, own_folders: list[Path], sysroot: Path | str = "", lld: Path | str = ""
    ) -> None:
        """Write a script that runs `linker`, or `lld` for Clang's -flto. `own_folders` hold the run-time libraries."""
        from archstack.eb import linkers

        linkers.write_wrapper(wrapper, self._with_shared_part(), linker, own_folders, sysroot, lld)

    def wrap_linkers_of_clang(self, gcc: Path) -> None:
        """Give the Clang that was just compiled its linkers. It takes its C++ library from that GCC."""
        from archstack.eb import linkers

        linkers.wrap_for_clang(Path(self.installdir), gcc, self._with_shared_part())

    def _with_shared_part(self) -> Path:
        """Install the script that every wrapper reads, and return the installation's folder."""
        from archstack.eb import linkers

        copy_file(str(SHARED_PART), str(Path(self.installdir, linkers.SHARED_PART)))
        return Path(self.installdir)
