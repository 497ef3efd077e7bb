"""Build the RAJA fork whose policies Apollo chooses."""

import os
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gpuproject import GpuProject
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.tools.build_log import EasyBuildError

CHECK = "apollo-check raja-tunable"
CAMP = "tpl/camp/include/camp/resource"


class EB_ApolloRaja(CheckPrograms, GpuProject):
    """Upstream's Apollo example prints DONE without calling Apollo, unless it is built for HIP."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cfg.update("gpu_check_commands" if self.back_end else "sanity_check_commands", [CHECK])

    def source_needs(self) -> SourceNeeds:
        return SourceNeeds(
            edits={
                # camp's EventProxy takes a resource, not its address, so no loop of Apollo's would compile.
                "include/RAJA/pattern/forall.hpp": [(r"(EventProxy<Res>\()&r\)", r"\1r)")],
                # From GCC 13 on, no other header brings these.
                f"{CAMP}/host.hpp": [(r"\A", "#include <cstdlib>\n#include <stdexcept>\n")],
            },
            # ROCm 6 has renamed it. The commit of camp, a submodule, may be late enough to know.
            optional_edits={f"{CAMP}/hip.hpp": [(r"\.memoryType\b", ".type")]},
            # Earlier commits use a pool of callbacks, which the pinned Apollo lacks.
            files={"include/RAJA/policy/apollo_multi/forall.hpp": ["Apollo::Timer"], "blt/SetupBLT.cmake": []},
            optional_cmake_options=["HIP_*", "ROCM_PATH", "BLT_CLANG_HIP_ARCH"],
        )

    def definitions(self) -> dict[str, Definition]:
        self._require_matching_apollo()
        definitions: dict[str, Definition] = {
            "ENABLE_APOLLO": True,
            "APOLLO_DIR": self.root_of("Apollo"),
            "BUILD_SHARED_LIBS": False,
            "CMAKE_POSITION_INDEPENDENT_CODE": True,
            # These overwrite their namesakes that start with RAJA_.
            "ENABLE_OPENMP": True,
            "ENABLE_CUDA": self.back_end == "CUDA",
            "ENABLE_HIP": self.back_end == "HIP",
            "ENABLE_TESTS": False,
            **{f"RAJA_ENABLE_{part}": False for part in ("TESTS", "EXAMPLES", "EXERCISES")},
        }
        if self.back_end == "CUDA":
            definitions |= {"CUDA_ARCH": self.architecture, "CUDA_TOOLKIT_ROOT_DIR": self.root_of("CUDA")}
        elif self.back_end == "HIP":
            # Which of these BLT reads depends on its commit.
            definitions |= {
                **dict.fromkeys(("HIP_ROOT_DIR", "HIP_PATH", "ROCM_PATH"), self.root_of("HIP")),
                **dict.fromkeys(("CMAKE_HIP_ARCHITECTURES", "BLT_CLANG_HIP_ARCH"), self.architecture),
                "HIP_HIPCC_FLAGS": f"--offload-arch={self.architecture}",
                "ROCPRIM_DIR": self.root_of("rocPRIM"),
            }
        return definitions

    def _require_matching_apollo(self) -> None:
        """An asynchronous policy would link against a timer that this Apollo lacks."""
        from archstack.eb import placement

        for module, apollo in placement.closure(self.cfg.path).items():
            if apollo.name == "Apollo" and self.back_end and self.back_end not in apollo.dependency_names():
                raise EasyBuildError(f"{module} has no {self.back_end} timer. Depend on an Apollo that has.")

    def install_step(self) -> None:
        super().install_step()
        if self.back_end == "CUDA":
            host = ",".join([self.toolchain.options.option("optarch").replace(" ", ","), "-fopenmp", "-no-pie"])
            compiler = ["nvcc", "-ccbin", os.environ["CXX"], f"-Xcompiler={host}", "-x", "cu", "--extended-lambda"]
            compiler += ["--expt-relaxed-constexpr", f"-arch={self.architecture}", "-cudart=shared"]
        else:
            hip = ["-x", "hip", f"--offload-arch={self.architecture}"] if self.back_end else []
            # A region is named after its address, which must not change for its stored model to be found.
            compiler = [*self.compiler("CXX", "CXXFLAGS"), "-fopenmp", "-no-pie", *hip]
        libraries = ["-lRAJA", *["-lcamp"] * any(Path(self.installdir).glob("lib/libcamp.*")), "-lapollo", "-ldl"]
        source = self.root_of("Apollo") / "share/apollo/example/tunable.cpp"
        command = [*compiler, "-std=c++17", "-DWITH_RAJA", str(source), *libraries, *self.runtime_library]
        self.compile_check("raja-tunable", command)

    def sanity_check_step(self) -> None:
        files = ["bin/raja-tunable", "lib/libRAJA.a", "lib/cmake/raja/raja-config.cmake", "include/RAJA/config.hpp"]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []})
