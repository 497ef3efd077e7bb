"""Build GaspiCxx as a shared library, on the fabric of its GPI-2."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gaspiproject import GaspiProject

FILES = Path(__file__).resolve().with_suffix(".d")


class EB_GaspiCxx(CheckPrograms, GaspiProject):
    def definitions(self) -> dict[str, Definition]:
        return {**super().definitions(), "BUILD_SHARED_LIBS": True, "ENABLE_TESTS": False}

    def configure_step(self, *args: Any, **kwargs: Any) -> Any:
        from hooks import source_edits

        # It comes after the user's flags, so no flag can undo it.
        source_edits.edit(self, Path(self.start_dir, "CMakeLists.txt"), [(" -Werror", "")])
        return super().configure_step(*args, **kwargs)

    def install_step(self) -> None:
        super().install_step()
        libraries = ["-lGaspiCxx", "-lGPI2", *self.fabric_libraries, "-pthread"]
        command = [*self.compiler("CXX", "CXXFLAGS"), "-std=c++17", str(FILES / "ranks.cpp"), *libraries]
        self.compile_check("gaspicxx-ranks", command)

    def sanity_check_step(self) -> None:
        files = ["lib/libGaspiCxx.so", "include/GaspiCxx/Runtime.hpp"]
        run = "timeout 120 gaspi_run_local 2 gaspicxx-ranks >output"
        command = f"{run} && grep -x 'rank 0 of 2' output && grep -x 'rank 1 of 2' output"
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=[command])
