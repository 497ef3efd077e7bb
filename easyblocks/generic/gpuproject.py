"""A CMake project whose GPU back end follows its dependencies, and whose architecture follows the target."""

from easybuild.easyblocks.generic.cmakeproject import CMakeProject
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option


class GpuProject(CMakeProject):
    @property
    def back_end(self) -> str | None:
        """CUDA, HIP or None."""
        found = [name for name in ("CUDA", "HIP") if name in self.cfg.dependency_names()]
        if len(found) > 1:
            raise EasyBuildError(f"{self.name} is built for one kind of GPU. Remove CUDA or HIP from its dependencies.")
        return found[0] if found else None

    @property
    def architecture(self) -> str:
        """Such as sm_80 or gfx90a."""
        is_cuda = self.back_end == "CUDA"
        option = "cuda_compute_capabilities" if is_cuda else "amdgcn_capabilities"
        capabilities = build_option(option) or []
        if len(capabilities) != 1:
            raise EasyBuildError(f"{self.name} is built for exactly one GPU. Choose it with archstack's --target.")
        return f"sm_{capabilities[0].replace('.', '')}" if is_cuda else str(capabilities[0])

    @property
    def runtime_library(self) -> list[str]:
        return {"CUDA": ["-lcudart"], "HIP": ["-lamdhip64"], None: []}[self.back_end]
