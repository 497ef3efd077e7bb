"""A CMake project on GPI-2, which takes its fabric from the GPI-2 that it depends on."""

from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.framework.easyconfig.easyconfig import process_easyconfig
from easybuild.tools.build_log import EasyBuildError


class GaspiProject(CMakeProject):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        from archstack.eb import placement

        super().__init__(*args, **kwargs)
        files = placement.dependency_files(self.cfg)
        easyconfig = next((file for module, file in files.items() if module.startswith("GPI-2/")), None)
        if easyconfig is None:
            raise EasyBuildError(f"{self.name} needs GPI-2. Add it to the easyconfig's dependencies.")
        gpi = process_easyconfig(easyconfig)[0]["ec"]
        self.is_infiniband = gpi["fabric"] == "infiniband"
        self.cfg["host_libraries"] = [*self.cfg["host_libraries"], *gpi["host_libraries"]]
        self.cfg["checks_need"] = {**self.cfg["checks_need"], **gpi["checks_need"]}

    @property
    def fabric_libraries(self) -> list[str]:
        return ["-libverbs"] if self.is_infiniband else []

    def definitions(self) -> dict[str, Definition]:
        return {
            # Upstream's finder links libibverbs whenever the build host has it.
            "CMAKE_DISABLE_FIND_PACKAGE_IBverbs": not self.is_infiniband,
            "CMAKE_CXX_STANDARD": "17",
            "CMAKE_SKIP_RPATH": True,
        }
