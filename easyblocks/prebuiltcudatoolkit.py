"""Install conda-forge's packages of the whole CUDA toolkit under the name of EasyBuild's module for it."""

import os
from pathlib import Path
from typing import Any

from easybuild.easyblocks.prebuiltcuda import EB_PrebuiltCUDA


class EB_PrebuiltCUDAToolkit(EB_PrebuiltCUDA):
    """The installation gets the folders and variables that NVIDIA's installer and EasyBuild's easyblock give it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.module_load_environment.CPATH = ["include", "nvvm/include"]
        self.module_load_environment.LD_LIBRARY_PATH = ["lib64", "nvvm/lib64"]
        self.module_load_environment.LIBRARY_PATH = ["lib64", "nvvm/lib64", "stubs/lib64"]
        self.module_load_environment.PATH = ["bin", "nvvm/bin"]
        self.module_load_environment.PKG_CONFIG_PATH = ["pkgconfig"]

    def link_packages(self, prefix: Path, cache: Path, final_prefix: Path | None = None) -> None:
        """Unpack the packages, without conda's second set of links to their headers and libraries."""
        super().link_packages(prefix, cache, final_prefix)
        for folder in ("include", "lib"):
            for path in (prefix / folder).glob("*"):
                if path.is_symlink():
                    path.unlink()
        for path in prefix.glob("targets/*/*"):
            # Through these, conda's nvcc finds itself again.
            if path.name in ("bin", "nvvm") and path.is_symlink():
                path.unlink()

    def install_step(self) -> None:
        super().install_step()
        if self.dry_run:
            return
        prefix = Path(self.installdir)
        (target,) = prefix.glob("targets/*")
        self._move_in(prefix / "include", target / "include")
        self._move_in(prefix / "lib", target / "lib")
        links = {"include": target / "include", "lib": target / "lib", "lib64": target / "lib"}
        links |= {"stubs/lib64": target / "lib/stubs", "pkgconfig": target / "lib/pkgconfig"}
        links |= {"extras/CUPTI/include": target / "include", "extras/CUPTI/lib64": target / "lib"}
        for name, folder in links.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).symlink_to(os.path.relpath(folder, (prefix / name).parent))
        # Build systems look for these under their names without a version.
        for file in list((target / "lib/pkgconfig").glob("*-[0-9]*.pc")):
            file.with_name(f"{file.name.rpartition('-')[0]}.pc").symlink_to(file.name)

    @staticmethod
    def _move_in(folder: Path, destination: Path) -> None:
        """Move what the folder holds to the destination, and remove the folder."""
        if folder.is_dir():
            for path in list(folder.iterdir()):
                path.rename(destination / path.name)
            folder.rmdir()

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        text = super().make_module_extra(*args, **kwargs)
        for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
            text += self.module_generator.set_environment(name, self.installdir)
        return text
