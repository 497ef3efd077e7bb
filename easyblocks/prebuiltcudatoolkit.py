"""Install conda-forge's packages of the whole CUDA toolkit under the name of EasyBuild's module for it."""

import os
from pathlib import Path
from typing import Any

from easybuild.easyblocks.prebuiltcuda import EB_PrebuiltCUDA
from easybuild.tools.filetools import remove_dir


class EB_PrebuiltCUDAToolkit(EB_PrebuiltCUDA):
    """The installation gets the folders and variables that NVIDIA's installer and EasyBuild's easyblock give it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        libraries = ["lib64", "extras/CUPTI/lib64", "nvvm/lib64"]
        self.module_load_environment.CPATH = ["include", "extras/CUPTI/include", "nvvm/include"]
        self.module_load_environment.LD_LIBRARY_PATH = libraries
        self.module_load_environment.LIBRARY_PATH = [*libraries, "stubs/lib64"]
        self.module_load_environment.PATH = ["bin", "nvvm/bin"]
        self.module_load_environment.PKG_CONFIG_PATH = ["pkgconfig"]

    def link_packages(self, prefix: Path, cache: Path, final_prefix: Path | None = None) -> None:
        """Unpack the packages, and link to their folders in place of conda's links to each of their files."""
        super().link_packages(prefix, cache, final_prefix)
        (target,) = prefix.glob("targets/*")
        (prefix / "lib/pkgconfig").rename(target / "lib/pkgconfig")
        for name in ("__clobbers__", "etc", "include", "lib"):
            remove_dir(prefix / name)
        links = {"include": "include", "lib": "lib", "lib64": "lib", "stubs/lib64": "lib/stubs"}
        links |= {"pkgconfig": "lib/pkgconfig", "extras/CUPTI/include": "include", "extras/CUPTI/lib64": "lib"}
        for name, folder in links.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).symlink_to(os.path.relpath(target / folder, (prefix / name).parent))
        for file in list(target.glob("lib/pkgconfig/*-[0-9]*.pc")):
            # What is linked through these must find the stack's copies of the libraries.
            file.write_text(file.read_text().replace(str(self.toolkit), self.installdir))
            file.with_name(f"{file.name.rpartition('-')[0]}.pc").symlink_to(file.name)

    def install_step(self) -> None:
        super().install_step()
        if self.dry_run:
            return
        # The base class has made an empty folder for each link to one.
        for link in self.toolkit.rglob("*"):
            if link.is_symlink() and link.is_dir():
                copy = Path(self.installdir) / link.relative_to(self.toolkit)
                copy.rmdir()
                copy.symlink_to(link.readlink())

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        text: str = super().make_module_extra(*args, **kwargs)
        for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
            text += self.module_generator.set_environment(name, self.installdir)
        return text
