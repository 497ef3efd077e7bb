"""Build GaspiCxx as a shared library, on the fabric of its GPI-2."""

from pathlib import Path

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gaspiproject import GaspiProject
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds

FILES = Path(__file__).resolve().with_suffix(".d")


class EB_GaspiCxx(CheckPrograms, GaspiProject):
    def definitions(self) -> dict[str, Definition]:
        return {**super().definitions(), "BUILD_SHARED_LIBS": True, "ENABLE_TESTS": False}

    def source_needs(self) -> SourceNeeds:
        edits = [
            # It comes after the user's flags, so no flag can undo it.
            (" -Werror", ""),
            # This reads version.in, which came with a later commit. Nothing uses the version that it finds.
            (r"^(include *\(read_version\)|configure_version *\(.*\))", ""),
        ]
        headers = [f"include/GaspiCxx/{name}.hpp" for name in ("Runtime", "group/Group", "group/Rank")]
        return SourceNeeds(optional_edits={"CMakeLists.txt": edits}, files={header: [] for header in headers})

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
