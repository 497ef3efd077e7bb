"""Build Apollo, with the timer of the target's GPU."""

import os
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gpuproject import GpuProject
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.environment import setvar
from easybuild.tools.filetools import copy_dir

FILES = Path(__file__).resolve().with_suffix(".d")
SCENARIOS = ["static", "round-robin", "random", "period", "decision-tree", "random-forest", "policy-net", "trace"]


class EB_Apollo(CheckPrograms, GpuProject):
    """Upstream's own tests print PASSED whatever happens, so they are not built."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "collective_training": [False, "Train over MPI; every program must then call MPI_Init first", CUSTOM],
            "jit": [False, "Compile decision trees at run time; not with OpenCV", CUSTOM],
        }
        return GpuProject.extra_options({**options, **(extra_vars or {})})

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._has_opencv = "OpenCV" in self.cfg.dependency_names()
        if self._has_opencv and self.cfg["jit"]:
            raise EasyBuildError("Apollo's JIT works only with its own models. Remove OpenCV, or set jit = False.")
        self.cfg["usage"] = "\n\n".join(filter(None, [self.cfg["usage"], (FILES / "usage.txt").read_text().strip()]))
        self.cfg["host_code_only"] = True
        if self.back_end:
            self.cfg.update("gpu_check_commands", ["apollo-check apollo-tunable gpu-timer"])

    def source_needs(self) -> SourceNeeds:
        edits = {
            # A node looks for its class in the counts that it has just moved away, so every leaf gives policy 0.
            "src/models/impl/DecisionTreeImpl.cpp": [(r"std::move\(count_per_class\)", "count_per_class")],
            # RAJA puts a GPU's timer into the synchronous context, and that timer may not be ready when it is read.
            "src/Region.cpp": [(r"^( *)(context->timer->isDone\(metric\));", r"\1while (!\2) continue;")],
        }
        return SourceNeeds(edits)

    def definitions(self) -> dict[str, Definition]:
        definitions: dict[str, Definition] = {
            "BUILD_SHARED_LIBS": True,
            "CMAKE_SKIP_RPATH": True,
            "ENABLE_MPI": self.cfg["collective_training"],
            "MPI_CXX_SKIP_MPICXX": True,
            "ENABLE_CUDA": self.back_end == "CUDA",
            "ENABLE_HIP": self.back_end == "HIP",
            "ENABLE_JIT_DTREE": self.cfg["jit"],
            # The documented ENABLE_OpenCV is declared, and never read.
            "ENABLE_OPENCV": self._has_opencv,
            # Upstream leaves it to every user to link the timer's library.
            "CMAKE_CXX_STANDARD_LIBRARIES": " ".join(self.runtime_library),
        }
        if self.back_end == "CUDA":
            definitions["CUDA_TOOLKIT_ROOT_DIR"] = self.root_of("CUDA")
        return definitions

    def configure_step(self, *args: Any, **kwargs: Any) -> Any:
        if self.back_end:
            # Regions offer the timer only under this macro, which the CMake option does not add.
            setvar("CXXFLAGS", f"{os.environ['CXXFLAGS']} -DENABLE_{self.back_end}=")
        return super().configure_step(*args, **kwargs)

    def install_step(self) -> None:
        super().install_step()
        copy_dir(str(FILES / "example"), str(Path(self.installdir, "share/apollo/example")))
        self.install_script(FILES / "apollo-check.sh")
        compiler = self.compiler("MPICXX" if self.cfg["collective_training"] else "CXX", "CXXFLAGS")
        macros = ["-DWITH_MPI"] if self.cfg["collective_training"] else []
        source = str(FILES / "example/tunable.cpp")
        self.compile_check("apollo-tunable", [*compiler, *macros, source, "-lapollo", *self.runtime_library])

    def sanity_check_step(self) -> None:
        # With OpenCV, upstream loads a stored model into an object that it then discards.
        scenarios = SCENARIOS + ["reload"] * (not self._has_opencv) + ["collective"] * self.cfg["collective_training"]
        files = ["lib/libapollo.so", "include/apollo/Region.h", "share/cmake/apollo/apollo.cmake"]
        command = f"apollo-check apollo-tunable {' '.join(scenarios)}"
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=[command])
