"""Build QUDA for one GPU, with what tmLQCD needs of it, and download nothing while configuring."""

import shutil
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gpuproject import GpuProject
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_file

FILES = Path(__file__).resolve().with_suffix(".d")
OPERATORS = ["WILSON", "CLOVER", "TWISTED_MASS", "TWISTED_CLOVER", "NDEG_TWISTED_MASS", "NDEG_TWISTED_CLOVER"]
DOWNLOADS = ("EIGEN", "USQCD", "ARPACK", "OPENBLAS", "NVSHMEM")
# It checks each solver's residual with the host's operator.
INVERT = (
    "QUDA_ENABLE_TUNING=0 mpirun -n 1 invert_test --dslash-type twisted-clover --compute-clover true"
    " --dim 2 4 6 8 --niter 1000 --ngcrkrylov 8 --matpc even-even --prec double --tol 1e-10 --enable-testing true"
)


class EB_QUDA(GpuProject):
    """None of its programs starts without the GPU's driver."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "operators": [OPERATORS, "The Dirac operators, as they are named after QUDA_DIRAC_", CUSTOM],
            "multigrid_vectors": [[6, 24, 32], "The numbers of null-space vectors that multigrid can use", CUSTOM],
        }
        return GpuProject.extra_options({**options, **(extra_vars or {})})

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.back_end:
            raise EasyBuildError("QUDA has no build for CPUs. Add CUDA or HIP to the easyconfig's dependencies.")
        # QUDA has build types of its own, and refuses CMake's RelWithDebInfo.
        self.cfg["build_type"] = self.cfg["build_type"] or "RELEASE"
        verdict = r"grep -E '^\[  PASSED  \] [1-9]' output && ! grep -F '[  FAILED  ]' output"
        self.cfg.update("gpu_check_commands", [f"{INVERT} >output && {verdict}"])

    def source_needs(self) -> SourceNeeds:
        edits = {}
        if self.back_end == "HIP":
            # No ROCm since 6 has that folder, so a project that imports QUDA's target would stop.
            edits["lib/targets/hip/target_hip.cmake"] = [(r"PUBLIC( \$\{ROCM_PATH\}/hipfft/include)", r"PRIVATE\1")]
        # The pinned tmLQCD is expected to call this form. A later QUDA adds two arguments.
        force = r"computeTMCloverForceQuda\([^;]*\bdetratio\s*\);"
        return SourceNeeds(
            edits,
            files={"cmake/CPM.cmake": [], "include/quda.h": [force]},
            optional_cmake_options=["AMDGPU_TARGETS", "EIGEN_INCLUDE_DIR"],
        )

    def definitions(self) -> dict[str, Definition]:
        definitions: dict[str, Definition] = {
            "QUDA_TARGET_TYPE": str(self.back_end),
            "QUDA_GPU_ARCH": self.architecture,
            "QUDA_BUILD_SHAREDLIB": True,
            "QUDA_MPI": True,
            "QUDA_QMP": False,
            "QUDA_INTERFACE_QDP": True,
            "QUDA_INTERFACE_MILC": False,
            "QUDA_DIRAC_DEFAULT_OFF": True,
            **{f"QUDA_DIRAC_{operator}": True for operator in self.cfg["operators"]},
            "QUDA_MULTIGRID": True,
            "QUDA_MULTIGRID_NVEC_LIST": ",".join(map(str, self.cfg["multigrid_vectors"])),
            "QUDA_BUILD_ALL_TESTS": True,
            "QUDA_INSTALL_ALL_TESTS": True,
            **{f"QUDA_DOWNLOAD_{name}": False for name in DOWNLOADS},
            "QUDA_BACKWARDS": False,
            "FETCHCONTENT_FULLY_DISCONNECTED": True,
            **dict.fromkeys(("EIGEN_INCLUDE_DIR", "EIGEN_INCLUDE_DIRS"), self.root_of("Eigen") / "include"),
            "CMAKE_SKIP_RPATH": True,
        }
        if self.back_end == "CUDA":
            return definitions | {"QUDA_GPU_ARCH_SUFFIX": "real"}
        # Without these, HIP asks the build host for its GPU.
        targets = dict.fromkeys(("AMDGPU_TARGETS", "GPU_TARGETS", "CMAKE_HIP_ARCHITECTURES"), self.architecture)
        # This compiler links libquda.so. CMake's own choice would pass by the wrapper that sets the RPATH.
        compiler = shutil.which("clang++") or "clang++"
        return {**definitions, **targets, "ROCM_PATH": self.root_of("HIP"), "CMAKE_HIP_COMPILER": compiler}

    def configure_step(self, *args: Any, **kwargs: Any) -> Any:
        copy_file(str(FILES / "CPM.cmake"), str(Path(self.start_dir, "cmake/CPM.cmake")))
        return super().configure_step(*args, **kwargs)

    def make_module_footer(self) -> str:
        lua = (FILES / "tuning_cache.lua").read_text().replace("@ARCHITECTURE@", self.architecture)
        return "".join([super().make_module_footer(), lua])

    def sanity_check_step(self) -> None:
        files = ["lib/libquda.so", "include/quda.h", "lib/cmake/QUDA/QUDAConfig.cmake", "bin/invert_test"]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []})
