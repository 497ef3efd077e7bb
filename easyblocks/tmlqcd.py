"""Build tmLQCD, for CPUs or with its solvers and forces on QUDA."""

import shlex
import sys
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.checkprograms import CheckPrograms
from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gpuproject import GpuProject
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.filetools import copy_dir, copy_file

FILES = Path(__file__).resolve().with_suffix(".d")
PROGRAMS = ("hmc_tm", "invert", "benchmark", "offline_measurement", "deriv_mg_tune")
# `auto` asks the build host, and upstream's mask for 32 bytes aligns to only 16. This suits every target.
ALIGNMENT = "64"


class EB_tmLQCD(CheckPrograms, GpuProject):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        from archstack.model import resources

        super().__init__(*args, **kwargs)
        if ("QUDA" in self.cfg.dependency_names()) != bool(self.back_end):
            raise EasyBuildError("tmLQCD reaches a GPU through QUDA. List both QUDA and its CUDA or HIP, or neither.")
        checks = ["tmlqcd-check reference"]
        if self.back_end:
            python = ["env", f"PYTHONPATH={resources.PACKAGE.parent}", sys.executable, "-P", "-B"]
            compare = shlex.join([*python, "-m", "archstack.compare", "host/output.data", "gpu/output.data"])
            checks.append(f"tmlqcd-check offload && {compare}")
            self.cfg["host_code_only"] = True
        # With QUDA, no program starts without the GPU's driver.
        self.cfg.update("gpu_check_commands" if self.back_end else "sanity_check_commands", checks)

    def source_needs(self) -> SourceNeeds:
        files: dict[str, list[str]] = {"doc/sample-input/sample-hmc-rgmixedcg-tmcloverdetratio.input": []}
        if self.back_end:
            # A later tmLQCD passes two more arguments, which the pinned QUDA does not take.
            files["**/quda_interface.c"] = [r"computeTMCloverForceQuda\([^;]*&inv_param,\s*detratio\s*\);"]
        return SourceNeeds(files=files, optional_cmake_options=["GPU_TARGETS"])

    def definitions(self) -> dict[str, Definition]:
        definitions: dict[str, Definition] = {
            "TM_USE_MPI": True,
            "TM_USE_OMP": True,
            "TM_USE_LEMON": True,
            "lemon_DIR": self.root_of("lemon") / "lib/cmake/lemon",
            "FETCHCONTENT_FULLY_DISCONNECTED": True,
            "TM_ENABLE_ALIGNMENT": ALIGNMENT,
            # Upstream reads this even where it has not detected it.
            "SIMD_ALIGNMENT": ALIGNMENT,
            "TM_ENABLE_TESTS": False,
            "TM_USE_QUDA": bool(self.back_end),
            "TM_USE_CUDA": self.back_end == "CUDA",
            "TM_USE_HIP": self.back_end == "HIP",
            "BLA_VENDOR": "OpenBLAS",
            "CMAKE_SKIP_RPATH": True,
        }
        if self.back_end:
            definitions[f"CMAKE_{self.back_end}_ARCHITECTURES"] = self.architecture.removeprefix("sm_")
        if self.back_end == "HIP":
            # Without it, HIP's CMake package asks the build host for its GPU.
            definitions["GPU_TARGETS"] = self.architecture
        return definitions

    def install_step(self) -> None:
        super().install_step()
        shared = Path(self.installdir, "share/tmlqcd")
        copy_dir(str(Path(self.start_dir, "doc/sample-input")), str(shared / "sample-input"))
        copy_file(str(FILES / "offload.input"), str(shared / "offload.input"))
        self.install_script(FILES / "tmlqcd-check.sh")

    def sanity_check_step(self) -> None:
        super().sanity_check_step(custom_paths={"files": [f"bin/{name}" for name in PROGRAMS], "dirs": []})
