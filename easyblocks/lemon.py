"""Build lemon, the parallel reader and writer of LIME files."""

from pathlib import Path

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition

FILES = Path(__file__).resolve().with_suffix(".d")


class EB_Lemon(CheckPrograms, CMakeProject):
    def definitions(self) -> dict[str, Definition]:
        return {"CMAKE_POSITION_INDEPENDENT_CODE": True, "CMAKE_SKIP_RPATH": True}

    def install_step(self) -> None:
        super().install_step()
        # They are installed as plain files.
        for program in Path(self.installdir).glob("bin/lemon_*"):
            program.chmod(0o755)
        arguments = [f"-I{self.installdir}/include/lemon", str(FILES / "round_trip.c"), "-llemon", "-lm"]
        self.compile_check("lemon-round-trip", [*self.compiler("MPICC", "CFLAGS"), *arguments])

    def sanity_check_step(self) -> None:
        # Some commits export `clemon`. tmLQCD would overlook that, and clone a lemon of its own.
        files = [("lib/liblemon.a", "lib/liblemon.so"), "include/lemon/lemon.h", "lib/cmake/lemon/lemonConfig.cmake"]
        commands = [
            "mpirun -n 2 lemon-round-trip | grep -cx 'greeting: from lemon' | grep -x 2",
            "mpirun -n 1 lemon_contents greeting.lime | grep -F greeting",
        ]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=[" && ".join(commands)])
